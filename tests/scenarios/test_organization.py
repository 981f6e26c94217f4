"""Many repositories share one installation's limits, and most of them are idle."""

from datetime import timedelta

import pytest

from bot.github.budget import Need
from bot.jobs.catalog import JOBS
from bot.jobs.dispatch import FOR_THE_SERVER
from bot.jobs.retention import delete_old_rows
from tests.recorded import origins
from tests.scenarios import world as worlds
from tests.scenarios.digests import row_of
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import FILE, SOURCE, job


def install(world, count):
    repos = [
        world.github.create_repo(f"acme/r{n}", {FILE: SOURCE}, installed=False)
        for n in range(count)
    ]
    world.github.install(*repos)
    world.settle()
    return repos


def test_a_repository_with_no_ci_gets_no_issue_until_it_has_some(world):
    [repo] = install(world, 1)
    world.wait(days=15, step=timedelta(days=5))
    assert repo.issues == []

    repo.ci(job())
    world.settle()

    assert [issue.title for issue in repo.issues] == ["Test health"]


@pytest.mark.parametrize("has_a_flake", [False, True])
def test_an_idle_repository_costs_few_jobs_and_calls(world, monkeypatch, has_a_flake):
    old = Veteran(world)
    old.install()
    if has_a_flake:
        old.flaky()
    world.wait(days=1)
    jobs, perform, before = [], worlds.perform, len(world.github.requests)
    monkeypatch.setattr(worlds, "perform", lambda *run: (jobs.append(run[1].job), perform(*run)))

    world.wait(days=1, step=timedelta(hours=1))

    own = [name for name in jobs if name in JOBS.keys() - FOR_THE_SERVER.keys()]
    calls = [call.path for call in world.github.requests[before:] if "/repos/" in call.path]
    assert 0 < len(own) <= 5 and 0 < len(calls) <= 5, (own, calls)


def test_neither_an_install_nor_a_timer_takes_the_calls_kept_for_ci(world):
    world.github.quota = Need.UPKEEP + 30
    repos = install(world, 12)
    world.wait(days=1)
    assert Need.RUN_LOGS < world.github.quota <= Need.UPKEEP

    repos[-1].ci(job(fails="test_dot")).rerun(job())
    world.settle()
    assert [issue.title for issue in repos[-1].issues] == ["Flaky test: test_dot"]

    world.github.quota = 5000
    world.wait(hours=1)
    assert "Test health" in [issue.title for issue in repos[-1].issues]


@pytest.mark.parametrize("error", [timedelta(days=40), timedelta(minutes=40)])
def test_a_clock_that_was_ahead_holds_nothing_back(repo, world, error):
    world.configure(write_interval=1)
    repo.configure(issues={"per_day": 2})
    repo.repo.ci(job(fails="test_add")).rerun(job())
    right = world.now
    world.now += error
    repo.settle()
    world.now = right

    repo.repo.ci(job(fails="test_pad")).rerun(job())
    repo.settle()

    assert (len(repo.accusations), world.retried) == (2, [])


def test_runs_that_a_wrong_clock_made_look_old_count_again(repo, world):
    run = repo.ci(fails="test_dot")
    world.skip(days=200)
    with repo.bot.history(row_of(repo)) as history:
        assert not history.index.records
    world.skip(days=-200)

    repo.retry(run)

    assert "1 of 2 runs" in repo.issue_for("test_dot").body


def test_a_clock_that_is_years_ahead_prunes_nothing(repo, world):
    repo.greens(3)
    world.bot.now = lambda: world.now + timedelta(days=900)
    repo.run_steps(delete_old_rows)

    assert len(origins(world)) == 3


def test_a_config_that_github_briefly_cannot_find_stays_in_force(repo):
    repo.configure(dry_run=True)
    repo.github.faults.fail("GET", "^/repos/acme/shop(/contents/.*|/git/ref/.*)?$", 404, times=8)

    repo.push()
    repo.flake()

    assert (repo.github.faults.struck != [], repo.accusations) == (True, [])
    assert repo.state_of("test_countsketch") == "flaky"


def test_a_pull_request_that_github_briefly_cannot_find_still_gets_its_runs(repo):
    repo.flaky()
    repo.repo.commit({"a.txt": "a"}, "A change", branch="topic")
    repo.ci(branch="topic", fails="test_countsketch")
    repo.github.faults.fail("GET", r"/pulls/\d+$", 404)

    pull = repo.open_pull(branch="topic")
    repo.settle()

    assert repo.github.faults.struck and len(pull.comments) == 1
