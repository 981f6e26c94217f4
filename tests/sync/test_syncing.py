"""What the bot does when a workflow runs it, with GITHUB_TOKEN and no webhook."""

from datetime import timedelta

import pytest

from bot.model import sync_workflow
from bot.model.hidden_text import Key, framed
from tests.scenarios.fixing import ask, fix_pulls
from tests.scenarios.story import FILE, SOURCE, job
from tests.scenarios.trials import answer
from tests.standin import rerun_workflow
from tests.standin.rules import ACTIONS
from tests.sync.serverless import Project

EAGER = {"disable": {"after_flakes": 1}}


def test_a_flake_gets_an_issue_and_a_pull_request_that_it_blocks_gets_a_retry(repo, snapshot):
    issue = repo.flaky()
    assert repo.steady(repo.world.synced[-1].summary) == snapshot

    pull = repo.open_pull({"a.py": "a = 1\n"})
    run = repo.ci(fails="test_countsketch", pull=pull)

    assert (run.attempt, run.attempts[-1].actor) == (2, ACTIONS)
    assert f"#{issue.number}" in pull.comments[0].body
    assert {synced.code for synced in repo.world.synced} == {0}


def test_with_nothing_to_do_it_makes_ten_calls_at_most_and_keeps_two_states(repo):
    repo.flaky()
    for hours in (0, 0.25):
        repo.world.skip(hours=hours)
        idle = repo.sync()
        assert len(idle.calls) <= 10, idle.calls
        assert [call.method for call in idle.calls if call.is_write] == ["DELETE"]
    names = [artifact.name for run in repo.runs for artifact in run.artifacts]
    assert names.count(sync_workflow.STATE_ARTIFACT) == 2


def test_a_fix_is_proposed_once_and_its_merge_ends_the_flake(world):
    repo = Project(world, reruns=True)
    issue = repo.flaky()

    reply = ask(repo, issue)
    repo.sync()

    [pull] = fix_pulls(repo)
    assert "is proven" in reply.body and "Approve workflows to run" in pull.body
    assert not repo.dispatches
    pull.merge()
    repo.sync()
    assert (issue.state, pull.branch in repo.branches) == ("closed", False)
    assert "is fixed" in repo.say(issue, "@flakybot status").body


def test_only_a_persons_mention_takes_a_runner(repo):
    issue, before = repo.open_issue("A question"), len(repo.world.synced)
    repo.say(issue, "Thanks, all")
    repo.say(issue, "@flakybot help", by="renovate[bot]")
    assert len(repo.world.synced) == before

    assert "rerun" in repo.say(issue, "@flakybot help").body
    assert len(repo.world.synced) == before + 1


def test_commands_whose_runs_were_dropped_are_each_answered_once(repo):
    issue = repo.flaky()
    edited = issue.comment("A thought")
    repo.sync()
    edited.edit("@flakybot help")
    issue.comment("@flakybot status")
    issue.comment("@flakybot disable")
    issue.comment("@flakybot ignore", by="stranger")
    issue.comment("@flakybot ignore").delete()
    repo.starts.clear()

    for _ in range(2):
        repo.sync()
        assert (
            len([own for own in issue.comments if own.author == ACTIONS]) == 3 + 1
        )  # and the skip's notice
    (skip,) = repo.pulls
    assert (issue.state, skip.state) == ("open", "open")
    assert "Approve workflows to run" in skip.body


@pytest.mark.slow
def test_what_people_close_and_reopen_is_followed(world):
    repo = Project(world, EAGER)
    issue = repo.flaky()
    (skip,) = repo.pulls
    for act, state in ((skip.close, "flaky"), (skip.reopen, "disabling")):
        act()
        repo.sync()
        assert repo.state_of("test_countsketch") == state

    issue.close("not_planned")
    repo.sync()
    assert (repo.state_of("test_countsketch"), skip.state) == ("ignored", "closed")


@pytest.mark.parametrize("announced", [True, False])
def test_the_retry_of_an_old_run_is_found(repo, announced):
    run = repo.ci(fails="test_countsketch")
    repo.wait(days=3, step=timedelta(days=1.5))
    run.rerun(job())
    if not announced:
        repo.starts.clear()
        repo.wait(days=1.1, step=timedelta(days=2))
    repo.settle()

    assert len(repo.accusations) == 1


@pytest.mark.slow
def test_the_check_is_posted(world):
    repo = Project(world, {"check": {"jobs": ["linux"]}})
    repo.flaky()
    for fails, conclusion in (
        ((), "success"),
        ("test_dot", "failure"),
        ("test_countsketch", "success"),
    ):
        pull = repo.open_pull({"a.py": f"a = {fails!r}\n"})
        repo.ci(fails=fails, pull=pull)
        check = repo.check_runs[-1]
        assert (check["head_sha"], check["conclusion"]) == (pull.head, conclusion)


@pytest.mark.slow
def test_a_rerun_is_answered_although_its_end_starts_no_workflow(world):
    repo = Project(world, reruns=True)
    reply = repo.say(repo.flaky(), "@flakybot rerun 100x")
    (trial,) = repo.dispatches
    answer(repo, failed=7)
    assert "7 of 100" not in reply.body

    repo.wake_from(trial)

    assert "7 of 100" in reply.body


@pytest.mark.slow
def test_where_actions_may_not_open_pull_requests_the_issue_says_so(world):
    repo = Project(world, EAGER)
    repo.actions_may_open_pulls = False
    issue = repo.flaky()
    assert "Allow GitHub Actions to create" in repo.transcript(issue)
    assert "**which failed**" in world.synced[-1].summary
    assert list(repo.branches) == ["main"]

    repo.actions_may_open_pulls = True
    repo.say(issue, "@flakybot disable")
    assert len(repo.pulls) == 1


@pytest.mark.slow
def test_with_an_apps_token_ci_needs_no_approval_and_nothing_loops(world):
    world.as_app = "shop-bot[bot]"
    repo = Project(world, EAGER)
    issue = repo.flaky()
    issue.comment("@flakybot help")
    repo.settle()

    assert {own.author for own in (issue, *repo.pulls, *repo.bot_comments)} == {world.as_app}
    assert "Approve" not in repo.pulls[0].body


@pytest.mark.slow
def test_a_long_past_is_read_within_a_thousand_calls_an_hour(repo):
    for _ in range(8):
        repo.repo.ci(job(fails="test_dot")).rerun(job())
    repo.starts.clear()
    repo.lose_state()
    repo.world.skip(hours=2)
    repo.workflow_calls[:] = [repo.world.now] * 560

    assert "for the next sync" in repo.sync().summary
    assert 0 < 1000 - len(repo.workflow_calls) < 400
    repo.world.skip(hours=1)
    assert "for the next sync" not in repo.sync().summary
    assert "test_dot" in repo.titled("Test health")[0].body


def test_hidden_text_that_another_workflow_quotes_is_not_the_bots(repo):
    key = Key(
        repository=repo.id, kind="flaky", tests=((f"{FILE}::test_dot", "pytest"),), ignored=(0,)
    )
    quoting = repo.open_issue("Nightly failed", f"It said:\n{framed('x', 'abc', key)}", by=ACTIONS)
    repo.open_pull({"VERSION": "2\n"}, "Release 2", by=ACTIONS)
    repo.sync()

    assert repo.flaky("test_dot") is not quoting
    assert quoting.body.startswith("It said:") and not quoting.comments


def test_it_warns_before_github_stops_the_schedule_of_a_quiet_repository(repo):
    repo.repo.ci(job())
    repo.settle()
    repo.wait(days=53, step=timedelta(days=53))
    assert "after 60 days with no activity" in repo.titled("Test health")[0].body

    before = len(repo.world.synced)
    repo.wait(days=8, step=timedelta(days=8))
    assert len(repo.world.synced) == before


def test_a_lasting_error_fails_the_job_and_a_transient_one_waits_for_the_next(repo):
    repo.github.faults.fail("POST", "/issues$", times=100)
    repo.flake()
    assert (repo.world.synced[-1].code, repo.accusations) == (0, [])
    assert "The next sync tries again" in repo.world.synced[-1].summary

    repo.github.faults.clear()
    repo.github.faults.fail("POST", "/issues$", status=403, times=100)
    repo.world.skip(hours=1)
    assert repo.sync().code == 1

    repo.github.faults.clear()
    repo.world.skip(hours=1)
    assert (repo.sync().code, len(repo.accusations)) == (0, 1)


def test_a_mention_of_a_login_that_others_share_is_no_command(repo):
    issue = repo.flaky()
    issue.comment("@github-actions ignore")
    issue.comment("@github-actions benchmark this")
    repo.sync()

    assert (repo.bot_comments, repo.state_of("test_countsketch")) == ([], "flaky")


@pytest.mark.slow
def test_a_workflow_that_closes_stale_issues_silences_nothing(repo):
    theirs = repo.open_issue("Flaky test: test_countsketch", labels=["Flaky"])
    repo.flake()
    assert len(theirs.comments) == 1

    theirs.close("not_planned", by=ACTIONS)
    repo.sync()

    assert repo.state_of("test_countsketch") != "ignored"


@pytest.mark.slow
def test_a_fix_to_the_set_up_is_noticed_at_once(repo):
    first = repo.world.synced[0].summary
    assert "JUnit XML" in first and "flakybot upload" not in first
    repo.ci()
    assert "no rerun workflow" in repo.world.synced[-1].summary

    rerun_workflow.add_to(repo.repo)

    assert "no rerun workflow" not in repo.sync().summary


@pytest.mark.slow
def test_a_repository_with_no_issues_is_synced(repo):
    repo.has_issues = False
    repo.flake()

    assert (repo.sync().code, repo.accusations) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize("fix", ["closes the issue", "enables the test"])
def test_a_relapse_counts_although_it_came_before_the_bot_heard_of_the_fix(world, fix):
    repo = Project(world, EAGER if fix == "enables the test" else {})
    issue = repo.flaky()
    if fix == "enables the test":
        repo.pulls[0].merge()
        repo.ci(skips="test_countsketch")
        repo.commit({FILE: SOURCE})
    else:
        repo.open_pull({"a.py": "a = 1\n"}, body=f"Fixes #{issue.number}").merge()
    world.skip(minutes=30)

    repo.repo.ci(job(fails="test_countsketch")).rerun(job())
    repo.settle()

    assert issue.state == "open"
    assert repo.state_of("test_countsketch") in ("flaky", "disabling")
