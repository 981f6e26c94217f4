import pytest

from bot.github.budget import Need
from bot.jobs.dispatch import perform
from tests.scenarios.onboarding import Veteran, skip, with_skips
from tests.scenarios.story import FILE, job
from tests.scenarios.world import World, task
from tests.standin import Job, rerun_workflow


@pytest.fixture
def old(world):
    return Veteran(world)


def section(repo):
    body = repo.status.body
    return body[min(at for at in map(body.find, ("### Set-up", "### Found in")) if at >= 0) :]


def test_a_repository_with_a_past_gets_one_status_issue_and_no_duplicate(old, snapshot):
    theirs = old.open_issue("Flaky test: test_operator.test_countsketch", "Seen on Jenkins.")
    about_skip = old.open_issue("Convolution is unreliable")
    old.push(
        with_skips(
            test_conv=skip(f"Flaky: {about_skip.html_url}"),
            test_huge=skip("Takes an hour"),
            test_fork=skip("No fork on Windows", "skipif"),
        )
    )
    old.world.skip(days=800)
    for _ in range(3):  # often enough for a skip
        old.push()
        old.flake("test_countsketch")
    pull = old.open_pull({"a.txt": "a"})
    old.ci(pull=pull, fails="test_countsketch")
    old.ci(fails={"test_norm": "ValueError: nan"})
    old.outage()
    old.breakage("test_pad")

    old.install()
    old.wait(days=2)

    assert old.ours == [old.status]
    assert (old.pulls, pull.comments, theirs.comments) == ([pull], [], [])
    assert not [write for write in old.github.writes if "/actions/" in write.path]
    assert old.steady(section(old)) == snapshot

    old.ci(fails="test_countsketch")

    assert old.ours == [old.status]
    assert (theirs.body, theirs.state) == ("Seen on Jenkins.", "open")
    assert "assert 0.31" in theirs.comments[0].body
    assert "test_countsketch" not in section(old)
    assert f"in one comment each: #{theirs.number}." in section(old)


def test_what_the_past_shows_gets_its_issue_when_it_next_fails(old):
    old.flake("test_dot")
    old.breakage("test_pad")
    old.install()

    old.push()
    old.ci(fails={"test_pad": "KeyError: 'pad'"})
    assert [issue.title for issue in old.accusations] == ["Broken test: test_pad"]

    old.ci(fails="test_dot", on="linux")
    assert old.accusations[-1].title == "Flaky test: test_dot"


def test_a_pull_requests_own_failure_does_not_release_it_but_track_does(old):
    old.flake("test_dot")
    old.install()

    old.ci(pull=old.open_pull({"a.txt": "a"}), fails={"test_dot": "NameError: dot"})
    assert old.accusations == []

    old.say(old.status, "@flakybot track test_dot")
    assert "assert 0.31" in old.issue_for("test_dot").body


@pytest.mark.slow
def test_it_pauses_for_the_rate_limit_resumes_and_treats_new_flakes_as_usual(old):
    old.flake("test_dot")
    old.greens(4)
    old.github.quota = Need.PAST + 20

    old.install()
    assert "of 6 workflow runs" in section(old)
    assert "test_dot" not in section(old)
    assert old.flaky("test_slice")

    old.world.queue.waiting.clear()  # as if its next task were lost
    old.github.quota = None
    old.wait(hours=1)

    assert "read 6 workflow runs" in section(old)
    assert "test_dot" in section(old)
    assert len(old.downloads()) == len(set(old.downloads()))
    assert [issue.title for issue in old.accusations] == ["Flaky test: test_slice"]


def test_a_refusal_midway_is_waited_out(old):
    old.flake("test_dot")
    old.github.faults.limit("GET", "/attempts/2/jobs")
    old.github.faults.fail("GET", "/attempts/1/jobs")

    old.install()
    old.wait(hours=2)

    assert len(old.github.faults.struck) == 2
    assert "| flaky | 1 of 2 |" in section(old)


@pytest.mark.parametrize("path", ["/actions/runs$", "/attempts/1$"])
def test_a_transient_404_loses_nothing(old, path):
    old.flake("test_dot")
    old.github.faults.fail("GET", path, 404, times=2)

    old.install()
    old.wait(hours=1)

    assert len(old.github.faults.struck) == 2
    assert "| flaky | 1 of 2 |" in section(old)


@pytest.mark.slow
def test_a_run_that_is_never_found_holds_up_no_other(old):
    old.flake("test_dot")
    old.github.faults.fail("GET", f"/runs/{old.ci().id}/", 404, times=1000)

    old.install()
    old.wait(hours=1)

    assert "| flaky | 1 of 2 |" in section(old)


@pytest.mark.slow
def test_a_run_that_can_never_be_read_holds_up_no_other(old):
    old.flake("test_dot")
    cursed = old.ci()
    old.github.faults.fail("GET", f"/runs/{cursed.id}/", times=1000)

    old.install()

    assert "test_dot" in section(old)
    assert f"Run {cursed.id}: given up" in section(old)


def test_a_run_that_it_reads_just_before_its_webhook_is_news(old):
    old.github.install(old.repo)
    old.repo.ci(job(fails="test_dot")).rerun(job())
    installed = old.github.outbox[0]
    late, old.github.outbox[:] = old.github.outbox[1:], [installed]
    old.settle()
    assert old.accusations == []

    old.github.outbox += late
    old.settle()

    assert old.issue_for("test_dot")


def test_meeting_a_repository_starts_none_but_its_late_installation_event_does(old):
    old.flake("test_dot")
    old.github.install(old.repo)
    installed = old.github.outbox.pop()

    old.ci()
    assert old.ours == []

    old.github.outbox.append(installed)
    old.settle()
    assert "test_dot" in section(old)


def test_the_daily_check_finds_an_installation_that_was_missed(old):
    old.flake("test_dot")
    old.github.install(old.repo)
    old.github.outbox.clear()

    old.wait(days=1)

    assert "test_dot" in section(old)


def test_coming_back_reads_only_what_was_missed(old):
    old.ci()
    old.install()
    old.github.uninstall(old.repo)
    old.flake("test_dot")

    old.install()

    assert old.ours == [old.status]
    assert "test_dot" in section(old)
    assert len(old.downloads()) == len(set(old.downloads()))


def test_it_leaves_out_old_runs_and_those_that_are_no_tests(old):
    old.flake("test_dot")
    old.world.skip(days=31)
    old.run(job(fails="test_pad"), workflow="flakybot-rerun", event="workflow_dispatch")
    old.run(Job("greet"), workflow="Welcome", event="issues")

    old.install()

    assert (old.downloads(), old.ours) == ([], [])

    old.configure(max_disabled=3)  # a config shows that someone wants to hear from the bot
    assert "found no workflow run" in section(old)
    assert "No test results have been seen" in section(old)


def test_missing_set_up_is_named_until_it_is_mended(old):
    dots = f"=== test session starts ===\n\n{FILE} ... [100%]\n\n=== 3 passed in 0.1s ==="
    old.run(Job("linux", log=dots), Job("mac", artifacts={"junit-mac": b"PK\x03\x04 cut off"}))

    old.install()

    assert "Only a log was found for `ci / linux`" in section(old)
    assert "Some results could not be read: `Artifact junit-mac" in section(old)
    assert "There is no rerun workflow" in section(old)

    rerun_workflow.add_to(old.repo)
    old.settle()
    assert "rerun workflow" not in section(old)


def test_a_red_job_in_which_nothing_could_be_read_is_named(old):
    log = "There was 1 failure:\n##[error]Process completed with exit code 1."
    old.run(*(Job(name, log=log, conclusion="failure") for name in ("php", "lint")), job())

    old.install()

    assert "`ci / php` failed, and no test result could be read in its log" in section(old)
    assert "write JUnit XML" in section(old)
    assert "ci / lint" not in section(old)


def test_a_missing_permission_is_named(migrated_url):
    granted = {"metadata": "read", "contents": "read", "issues": "write"}
    with World(migrated_url, permissions=granted) as world:
        old = Veteran(world)
        old.ci()

        old.install()

        assert "lacks the permissions `actions: write`" in section(old)
        assert "GitHub would not show the past runs" in section(old)
        world.github.violations.clear()  # asking without the permission is the point


def test_very_many_skips_fit_in_the_issue(old):
    marker = skip("Flaky, " + "and @maintainer knows why | " * 20)
    old.push(
        {f"tests/test_{n}.py": with_skips(test_a=marker, test_b=marker)[FILE] for n in range(22)}
    )
    old.ci()

    old.install()

    assert "has 44 skips" in section(old)
    assert len(old.status.body) < 20_000
    assert sum("/git/blobs/" in request.path for request in old.github.requests) == 0


def test_once_it_is_over_its_passes_ask_github_nothing(old):
    rerun_workflow.add_to(old.repo)
    old.ci()
    old.install()
    before = len(old.github.requests)

    for name in ("catch_up", "update_repository"):
        perform(old.bot, task(name, old.id))

    assert old.github.requests[before:] == []
