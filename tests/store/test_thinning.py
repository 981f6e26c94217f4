"""A history that is too long to hold gives the verdicts and counts of the whole."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Origin, Trust
from bot.store import histories
from bot.store.runs import add_run
from bot.triage.facts import to_run

TESTS = [f"t.py::test_{n}" for n in range(30)]


def month(rng, start, pushes, jobs=2, days=30):
    """Tests 0 to 2 flake, 3 is broken for a while, and 4 fails on some pull requests."""
    for push in range(pushes):
        at, pull = start + timedelta(days=days * push / pushes), push // 3 + 1 if push % 3 else None
        code = {"commit": f"c{push}", "pull_request": pull, "started_at": at}
        code["trust"] = Trust.BRANCH if pull else Trust.DEFAULT
        steady = {3} if 0.3 < push / pushes < 0.32 else {4} if pull and pull % 40 == 0 else set()
        for job in range(jobs):
            for attempt in (1, 2):
                failing = steady | {n for n in range(3) if rng.random() < 0.008 / jobs}
                results = [Result(test, Outcome.PASSED) for test in TESTS]
                for n in failing:
                    results[n] = Result(TESTS[n], Outcome.FAILED, f"E{'x' * n}", kind=Kind.ERROR)
                where = {"run": str(push), "attempt": attempt, "job": f"os-{job}x", **code}
                end = at + timedelta(seconds=attempt)
                origin = Origin(provider="actions", finished_at=end, red=bool(failing), **where)
                yield to_run(origin, Report("junit", results))
                if not failing or rng.random() < 0.5:
                    break


def store(db, repository_id, runs):
    with db.change(repository_id) as (session, repository):
        for run in runs:
            add_run(session, repository, run, list)


def judged(repo):
    with histories.Histories(repo.bot.db).of(repo.id, repo.world.now) as recent:
        history, keys = recent.history, [f"t.test_{n}" for n in range(6)]
        roles = [[(s.origin.identity, s.role) for s in history.judge(k).sightings] for k in keys]
        found = [history.judge(key).call for key in keys], roles, list(map(history.tally, keys))
        return found, len(history.index.records)


@pytest.mark.parametrize("seed", [1, 2])
def test_thinning_changes_no_verdict_and_no_count(repo, monkeypatch, seed):
    store(
        repo.bot.db,
        repo.id,
        month(random.Random(seed), datetime(2026, 2, 1, tzinfo=UTC), 700, days=28),
    )
    whole, size = judged(repo)
    monkeypatch.setattr(histories, "MOST_WHOLE", 50)

    thin, thin_size = judged(repo)

    assert thin == whole and "flaky" in whole[0] and thin_size < size / 3

    monkeypatch.setattr(histories, "MOST_THINNED", 100)
    assert judged(repo)[1] == 150
