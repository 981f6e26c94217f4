"""The comment commands that need no trial, who may give them, and what they refuse."""

import pytest

from bot.errors import RetryLater
from bot.grammar import read_comment
from bot.jobs.commands import answer
from tests.jenkins import Jenkins, Stage
from tests.jenkins.samples import console
from tests.recorded import origins
from tests.scenarios.story import FILE, SOURCE, job
from tests.standin.rules import Refused


@pytest.fixture
def talk(repo):
    return repo.open_issue("Something is odd", "")


def test_each_refusal_is_one_reply_that_says_what_to_do(repo, talk, snapshot):
    repo.configure(ignore=["test_pad"])
    repo.push({f"tests/test_{name}.py": "def test_twin():\n    pass\n" for name in "ab"})
    repo.ci()
    for line in (
        "help",
        "frobnicate",
        "rerum test_dot",
        "rerun",
        "rerun test_dot 0x",
        "rerun test_dot 20000x",
        "rerun test_dot seed=PYTHONHASHSEED=a",
        "rerun test_countskech",
        "rerun test_twin",
        f"rerun {FILE}",
        "bisect @maintainer `#1` <b>",
        "track test_pad",
        "fixed-by #1",
        "retry",
        "label add Flaky?x",
        "label",
    ):
        repo.say(talk, f"@flakybot {line}")
    repo.say(talk, "@flakybot disable test_dot", by="contributor")

    assert repo.transcript(talk) == snapshot
    assert [comment.author == repo.github.bot for comment in talk.comments] == [False, True] * 17
    assert not any(read_comment(comment.body) for comment in talk.comments[1::2])


def test_edits_bots_and_talk_get_no_reply(repo, talk):
    repo.settle()
    writes = len(repo.github.writes)
    talk.comment("Hello").edit("@flakybot help")
    talk.comment("@flakybot help", by="other[bot]")
    talk.comment("@flakybot opened this.\n> @flakybot help\n\n@maintainer help")
    talk.comment("@flakybot help").delete()
    repo.settle()
    assert [write for write in repo.github.writes[writes:] if write.status < 400] == []


def test_a_comment_counts_as_it_was_first_written(repo, talk):
    talk.comment("@flakybot status test_dot").edit("@flakybot ignore test_dot")
    repo.settle()
    assert repo.state_of("test_dot") == "healthy"


@pytest.mark.parametrize(("role", "state"), [("triage", "healthy"), ("maintain", "ignored")])
def test_write_access_is_asked_of_github(repo, talk, role, state):
    repo.collaborators["member"] = role
    repo.say(talk, "@flakybot ignore test_dot", by="member")
    assert repo.state_of("test_dot") == state


def test_strangers_cannot_make_the_bot_talk_for_ever(repo, talk, monkeypatch):
    monkeypatch.setattr(answer, "FOR_ALL_STRANGERS", answer.FOR_A_STRANGER + 1)
    replies = [repo.say(talk, "@flakybot help", by="visitor") for _ in range(6)]
    assert ["last reply" in reply.body for reply in replies[:5]] == [False] * 4 + [True]
    assert replies[5] is None
    assert repo.say(talk, "@flakybot help", by="second")
    assert repo.say(talk, "@flakybot help", by="third") is None
    assert repo.say(talk, "@flakybot help")
    repo.world.skip(minutes=61)
    assert repo.say(talk, "@flakybot help", by="visitor")


def test_several_commands_share_one_reply_and_a_fault_repeats_none(repo):
    issue = repo.flaky()
    repo.github.faults.fail("GET", "/labels$")
    reply = repo.say(
        issue, "@flakybot track test_dot\n@flakybot label remove flaky\n@flakybot frob"
    )
    assert issue.comments[1:] == [reply]
    assert "now tracks" in reply.body and "Removed `Flaky`" in reply.body and "`frob`" in reply.body
    assert "Flaky" not in issue.labels
    repo.say(issue, "@flakybot label add [FLAKY]")
    assert "Flaky" in issue.labels


def test_a_dry_run_writes_and_changes_nothing(repo, talk):
    repo.configure(dry_run=True)
    writes = len(repo.github.writes)
    repo.say(talk, "@flakybot track test_dot")
    assert (repo.github.writes[writes:], repo.state_of("test_dot")) == ([], "healthy")


def test_status_is_open_to_all(repo, talk, snapshot):
    repo.greens(2)
    issue = repo.flaky()
    names = "", "test_countsketch", "tests.test_operator.test_dot"
    replies = [repo.say(talk, f"@flakybot status {name}", by="visitor") for name in names]
    replies.append(repo.say(issue, "@flakybot status", by="visitor"))
    assert repo.steady("\n\n".join(reply.body for reply in replies)) == snapshot


def test_a_tracked_test_is_ignored_and_tracked_again(repo, talk):
    repo.ci()
    repo.say(talk, "@flakybot track test_dot")
    issue = repo.issue_for("test_dot")
    assert (
        f"already, in #{issue.number}" in repo.say(talk, f"@flakybot track {FILE}::test_dot").body
    )

    repo.say(issue, "@flakybot ignore")
    repo.flake("test_dot")
    assert (issue.state, issue.state_reason) == ("closed", "not_planned")

    repo.say(issue, "@flakybot track")
    assert repo.accusations == [issue] and issue.state == "open"


def test_disable_proposes_a_skip_and_enable_withdraws_it(repo):
    issue = repo.flaky()
    assert "nothing to lift" in repo.say(issue, "@flakybot enable").body
    assert "pull request that skips" in repo.say(issue, "@flakybot disable").body
    assert [pull.state for pull in repo.pulls] == ["open"]
    assert "stays enabled" in repo.say(issue, "@flakybot enable").body
    assert [pull.state for pull in repo.pulls] == ["closed"]


def test_enable_takes_on_a_skip_that_a_person_wrote(repo, talk):
    skipped = SOURCE.replace("def test_dot", '@pytest.mark.skip("flaky")\ndef test_dot')
    skipped = skipped.replace("def test_pad", '@pytest.mark.skip("too slow")\ndef test_pad')
    repo.push({FILE: f"import pytest\n\n\n{skipped}"})
    assert "pull request that enables" in repo.say(talk, "@flakybot enable test_dot").body
    assert [pull.title for pull in repo.pulls] == ["Enable test_dot again"]
    assert "leaves it alone" in repo.say(talk, "@flakybot enable test_pad").body


def test_a_named_fix_must_have_landed_and_then_older_commits_do_not_count(repo):
    before, issue = repo.head, repo.flaky()
    pull = repo.open_pull({"fix": "1"})
    for fix, said in {
        f"#{pull.number}": "not merged yet",
        pull.head: "is not on `main`",
        "abcdef0": "no commit `abcdef0`",
        f"#{issue.number}": f"no pull request {issue.number}",
        "https://github.test/other/library/pull/1": "`other/library`",
    }.items():
        assert said in repo.say(issue, f"@flakybot fixed-by {fix}").body
    assert repo.state_of("test_countsketch") == "flaky"

    merged = pull.merge()
    assert merged in repo.say(issue, f"@flakybot fixed-by #{pull.number}").body
    repo.flake(sha=before)
    assert repo.state_of("test_countsketch") == "watching"
    repo.flake()
    assert repo.state_of("test_countsketch") == "flaky"


def test_an_author_may_retry_and_the_results_are_saved_first(repo):
    pull = repo.open_pull({"a": "1"}, fork=True)
    run = repo.repo.ci(job("linux", fails="test_dot"), job("windows"), pull=pull)
    repo.github.drop()
    assert "write access" in repo.say(pull, "@flakybot retry", by="visitor").body
    assert (run.attempt, origins(repo.world)) == (1, [])

    assert "Running `ci / linux` again" in repo.say(pull, "@flakybot run ci", by="contributor").body
    assert (run.attempt, len(origins(repo.world))) == (2, 2)
    assert "still running" in repo.say(pull, "@flakybot retry", by="contributor").body


def test_retry_takes_the_named_jobs(repo):
    pull = repo.open_pull({"a": "1"})
    run = repo.run(job("linux", "test_dot"), job("mac", "test_dot"), job("windows"), pull=pull)
    docs = repo.run(job("html", "test_pad"), pull=pull, workflow="Docs")
    assert "knows no job named `solaris`" in repo.say(pull, "@flakybot retry mac, solaris").body

    reply = repo.say(pull, "@flakybot run ci [mac, windows]")
    assert [one.name for one in run.jobs] == ["linux", "windows"] and docs.attempt == 1
    assert "`ci / windows` cannot be retried while" in reply.body

    repo.world.skip(days=31)
    assert "too old" in repo.say(pull, "@flakybot retry docs").body


def test_an_author_retries_neither_a_push_nor_a_run_that_needs_approval(repo):
    repo.branch("release")
    repo.push(branch="release")
    pull = repo.open_pull(branch="release", by="visitor")
    deploy = repo.run(job("deploy", "test_dot"), branch="release")
    held = repo.repo.ci(pull=pull, workflow="Held").finish(conclusion="action_required")
    assert "no CI run" in repo.say(pull, "@flakybot retry held", by="visitor").body
    assert (deploy.attempt, held.attempt) == (1, 1)


def test_retry_rebuilds_on_jenkins_once(world, repo):
    pull = repo.open_pull({"a": "1"})
    with Jenkins(now=lambda: world.now) as jenkins:
        world.configure(jenkins=jenkins.setting)
        stages = [Stage("Test", console("test_b"), failed=True)]
        build = (
            jenkins.multibranch("unix").branch(f"PR-{pull.number}").ran(pull.head, stages=stages)
        )
        repo.status(pull.head, "error", context="unix-cpu", target_url=build.display_url)
        repo.status(pull.head, "error", context="unix-gpu", target_url=build.blue_url)
        repo.github.drop()

        assert "Running `unix-" in repo.say(pull, "@flakybot run ci [all]").body
        assert [item.repeats for item in jenkins.waiting] == [build]
        assert len(origins(world)) == 1

        jenkins.canned["replay/rebuild"] = 502, {}, ""
        assert "with no answer" in repo.say(pull, "@flakybot retry cpu").body


def test_a_command_that_is_cut_short_still_tells_what_it_did(repo, monkeypatch):
    issue = repo.flaky()
    deaths = [RetryLater("the worker died")]

    def die_once(asked):
        if deaths:
            raise deaths.pop()
        return ()

    monkeypatch.setattr(answer, "_at_the_limit", die_once)

    reply = repo.say(issue, "@flakybot ignore")

    assert not deaths
    assert "flakybot now ignores" in reply.body


def test_a_command_on_a_locked_issue_is_answered_in_the_status_issue(repo):
    issue = repo.flaky()
    issue.lock()

    repo.say(issue, "@flakybot status")

    [answer] = repo.titled("Test health")[0].comments
    assert f"@maintainer, #{issue.number} is locked" in answer.body
    assert "test_countsketch" in answer.body


@pytest.mark.parametrize("words", ["retry", "retry linux"])
@pytest.mark.parametrize("ends_meanwhile", [False, True])
def test_a_retry_that_got_through_before_a_kill_is_not_sent_again(repo, words, ends_meanwhile):
    pull = repo.open_pull({"a.txt": "a"})
    run = repo.run(job("linux", "test_pad"), job("mac"), pull=pull)
    repo.world.skip(minutes=5)

    def lose_the_answer():
        if ends_meanwhile:
            run.finish(job("linux", "test_pad"))
        raise Refused(502, "Server Error")

    repo.github.faults.call("POST", "rerun", lose_the_answer, after=True)
    answer = repo.say(pull, f"@flakybot {words}")

    assert run.attempt == 2 and "Running `ci / linux` again" in answer.body
