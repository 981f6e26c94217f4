"""A suspect need not wait for luck."""

import pytest

from bot.model.trials import Bisected, Problem, Replay
from tests.scenarios.story import FILE, TESTS, job
from tests.scenarios.trials import answer, request_of, seeded, trials, with_workflow


@pytest.fixture
def ready(repo):
    with_workflow(repo, probes={}).greens(2)
    return repo


def suspect(repo, test="test_norm", **options):
    repo.ci(fails=test, **options)
    repo.ci(repo.push())
    assert repo.state_of(test) == "suspect"


def test_a_suspect_that_fails_some_reruns_gets_an_issue(ready):
    repo = ready
    suspect(repo, seed=7)
    repo.wait(hours=1)
    request = answer(repo, failed=6, replays=(Replay(seeded(7)[:1], 5, 5, recorded=True),))

    assert (request.commit, request.company, request.replay) == (
        repo.head,
        "alone",
        (seeded(7)[:1],),
    )
    issue = repo.issue_for("test_norm")
    assert "The seed decides it" in issue.body and "also fails alone" in issue.body
    repo.wait(days=2)
    assert all(one.request.diagnose for one in trials(repo)[1:]) and issue.comments == []


def test_one_that_fails_only_in_its_order_is_bisected(ready):
    repo = ready
    suspect(repo)
    repo.wait(hours=1)
    repo.push()
    alone = answer(repo)
    assert repo.accusations == []
    in_order = answer(repo, failed=10)
    bisection = answer(repo, finding=Bisected.POLLUTERS, polluters=(f"{FILE}::test_add",))

    assert (in_order.commit, len(in_order.earlier), bisection.mode) == (alone.commit, 3, "bisect")
    body = repo.issue_for("test_norm").body
    assert "It passes alone" in body and f"it fails after `{FILE}::test_add`" in body
    assert [request_of(run).diagnose for run in repo.dispatches] == [True]


def test_one_that_never_fails_again_is_left_alone(ready):
    repo = ready
    suspect(repo)
    repo.wait(hours=1)
    answer(repo)
    answer(repo)
    repo.wait(days=3)
    assert (len(trials(repo)), repo.dispatches, repo.accusations) == (2, [], [])


def test_a_newly_flaky_test_is_rerun_once(ready):
    repo = ready
    repo.flaky()
    repo.wait(hours=1)
    answer(repo, problem=Problem.SKIPPED)
    repo.wait(days=2)
    assert len(trials(repo)) == 1


def test_suspects_get_a_quarter_of_the_days_minutes(repo):
    with_workflow(repo, probes={"minutes_per_day": 64}).greens(2)
    for test in TESTS[1:4]:
        suspect(repo, test)
    repo.wait(minutes=61)
    assert [request_of(run).seconds for run in repo.dispatches] == [600, 360]

    for _ in range(2):
        answer(repo, failed=1)
    assert len(trials(repo)) == 4  # they took less than was reserved


def test_a_workflow_that_gives_no_answers_is_soon_left_alone(ready):
    repo = ready
    suspect(repo)
    for _ in range(4):
        repo.wait(days=1)
        for run in repo.dispatches:
            run.finish(conclusion="startup_failure")
        repo.settle()
    assert [trial.state for trial in trials(repo)] == ["unanswered"] * 2


@pytest.mark.parametrize("config", [{"probes": {"minutes_per_day": 0}}, {"dry_run": True}, {}])
def test_nothing_runs_where_it_is_turned_off(repo, config):
    with_workflow(repo, **{"probes": {"suspects": bool(config)}} | config).greens(2)
    suspect(repo)
    repo.wait(hours=1)
    assert trials(repo) == []


def test_without_a_workflow_it_is_silent_and_cheap(repo):
    repo.greens(2)
    suspect(repo)
    repo.wait(hours=3)
    before = len(repo.github.requests)
    for _ in range(4):
        repo.wait(hours=1)
    assert not any("/workflows/" in request.path for request in repo.github.requests[before:])
    assert trials(repo) == []


def test_a_test_that_only_a_fork_has_is_not_rerun(ready):
    repo = ready
    pull = repo.open_pull({"a": "1"}, fork=True)
    repo.retry(repo.run(job(fails="test_theirs"), pull=pull), job(tests=[*TESTS, "test_theirs"]))
    assert repo.state_of("test_theirs") == "suspect"
    repo.wait(hours=1)
    assert trials(repo) == []
