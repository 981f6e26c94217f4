"""What a run costs of an installation's hourly calls, and who gets them when they run short."""

from dataclasses import replace
from datetime import timedelta

import pytest

from bot.store.sources import jobs_left_out
from tests.scenarios.story import job
from tests.scenarios.world import START
from tests.standin import Job

LOG = "=== test session starts ===\nt.py::test_{} PASSED\n=== 1 passed in 1s ==="
LINT = [Job(f"lint ({n})", log="clean") for n in range(5)]


def calls(repo, *jobs, **where):
    before = len(repo.github.requests)
    repo.run(*jobs, sha=repo.push(), **where)
    return [one.path for one in repo.github.requests[before:] if "/actions/" in one.path]


def downloads(paths):
    return [path for path in paths if path.endswith(("/logs", "/zip"))]


def ran_by_job(repo, run=None):
    with repo.bot.histories.of(repo.id, repo.world.now) as recent:
        runs = [one.run for one in recent.history.index.records.values()]
    return {one.origin.job: one.ran for one in runs if not run or one.origin.run == str(run.id)}


def left_out(repo):
    with repo.bot.db.read() as session:
        return jobs_left_out(session, repo.id, START)


def test_a_wide_matrix_is_listed_in_small_pages_and_each_job_gets_its_own_log_from_one_zip(repo):
    names = [f"build / test: ({'x' * 90}, {n})" for n in range(120)]

    paths = calls(repo, *(Job(name, log=LOG.format(n)) for n, name in enumerate(names)))

    assert (len(paths), len(downloads(paths))) == (7, 1)
    assert ran_by_job(repo) == {f"ci / {name}": {f"t.test_{n}"} for n, name in enumerate(names)}


def test_namesakes_and_a_missing_zip_fall_back_to_each_job_s_own_log(repo):
    twins = [Job("test", log=LOG.format(system), labels=(system,)) for system in ("a", "b")]

    assert len(downloads(calls(repo, *twins, Job("docs")))) == 3
    assert ran_by_job(repo) == {"ci / test [a]": {"t.test_a"}, "ci / test [b]": {"t.test_b"}}

    repo.github.faults.fail("GET", r"attempts/1/logs", 404)
    assert len(downloads(calls(repo, Job("one", log=LOG.format(1)), *LINT))) == 7
    assert "ci / one" in ran_by_job(repo)


def test_jobs_that_never_held_a_test_are_left_alone_until_something_changes(repo):
    def looks(*jobs):
        return bool(downloads(calls(repo, *jobs or LINT)))

    assert [looks(), looks(), looks()] == [True, True, False]
    assert looks(replace(LINT[0], conclusion="failure"), *LINT[1:])
    assert looks(replace(LINT[0], steps=(("pytest", "success"),)), *LINT[1:])
    assert looks(replace(LINT[0], artifacts={"junit": {"a.txt": "a"}}), *LINT[1:])
    repo.world.skip(hours=6)
    assert looks(replace(LINT[0], log=LOG.format(1)), *LINT[1:])
    assert looks() and looks() and looks(), "one of them has had tests"


def test_an_artifact_with_no_reports_is_left_alone_unless_its_job_is_red(repo):
    def fetched(n, **how):
        own = Job(log=LOG.format(1), artifacts={f"output-{90000 + n}": {"a.txt": "a"}}, **how)
        return sum(path.endswith("/zip") for path in calls(repo, own))

    assert [fetched(1), fetched(2), fetched(3), fetched(4, conclusion="failure")] == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("quota", "read", "skipped"),
    [(3000, {"red", "awaited", "other"}, 0), (1200, {"red", "awaited"}, 1), (500, {"red"}, 2)],
)
def test_a_short_budget_goes_to_red_jobs_and_then_to_the_greens_that_are_awaited(
    repo, quota, read, skipped
):
    repo.ci(fails="test_pad", on="awaited")
    repo.github.quota = quota

    run = repo.run(job("other"), job("awaited"), job("red", "test_pad"), sha=repo.push())

    assert (ran_by_job(repo, run).keys(), left_out(repo)) == ({f"ci / {n}" for n in read}, skipped)


def test_the_last_calls_are_kept_for_commands_and_a_red_run_waits_for_the_next_hour(repo):
    issue = repo.flaky()
    repo.github.quota = 90
    green, red = repo.ci(repo.push(), on="green"), repo.ci(repo.push(), fails="test_pad", on="red")

    assert repo.say(issue, "@flakybot help") and not ran_by_job(repo, red)

    repo.github.quota = 5000
    repo.wait(hours=1)
    assert ran_by_job(repo, red) and not ran_by_job(repo, green) and left_out(repo) == 1


@pytest.mark.parametrize("quota", [90, 400])
def test_a_job_that_timed_out_is_read_like_a_red_one_when_calls_are_short(repo, quota):
    repo.github.quota = quota
    run = repo.run(Job("hung", "timed_out"), sha=repo.push())
    assert bool(ran_by_job(repo, run)) == (quota > 100)

    repo.github.quota = 400
    repo.wait(hours=1)
    assert (list(ran_by_job(repo, run)), left_out(repo)) == (["ci / hung"], 0)


def test_a_log_that_is_late_is_waited_for(repo):
    repo.github.faults.fail("GET", r"jobs/\d+/logs", 404, times=2)

    calls(repo, Job(log=LOG.format(1)))

    assert ran_by_job(repo) == {"ci / test": {"t.test_1"}}


@pytest.mark.parametrize("path", ["/actions/", "/logs|/zip"])
def test_a_run_that_github_cannot_find_for_a_while_is_read_later(repo, path):
    repo.github.faults.fail("GET", path, 404, times=float("inf"))
    run = repo.run(job("red", "test_pad"), sha=repo.push())
    repo.wait(hours=1, step=timedelta(minutes=30))
    repo.github.faults.clear()

    repo.wait(hours=3)

    assert "tests.test_operator.test_pad" in ran_by_job(repo, run)["ci / red"]


def test_a_log_that_never_comes_holds_up_its_run_for_a_few_minutes(repo):
    run = repo.run(Job("lost", log=None), job("red", "test_pad"), sha=repo.push())

    assert list(ran_by_job(repo, run)) == ["ci / red"]
