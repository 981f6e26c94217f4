from dataclasses import replace
from datetime import timedelta

import pytest
from sqlmodel import func, select

from bot.jobs.intake.results import record
from bot.model.results import Kind, Outcome, Report, Result, Seed
from bot.model.runs import Origin
from bot.store.histories import Histories
from bot.store.runs import find_run
from bot.store.shared import shared
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, RunRow, SharedValue
from bot.triage.facts import to_run


@pytest.fixture
def repository(repo):
    with repo.bot.db.read() as session:
        return session.get_one(Repository, repo.id)


def report(*failing, message="assert 1 == 2"):
    results = [Result(f"test_a.py::test_{n}", Outcome.PASSED) for n in (3, 1, 2)]
    for index in failing:
        facts = {"kind": Kind.ASSERTION, "seeds": (Seed("SEED", "1" * 40),), "message": message}
        results[index] = replace(results[index], outcome=Outcome.FAILED, **facts)
    return Report("junit", results, versions={"numpy": "2.1"})


def store(repo, repository, number, report, **more):
    facts = {"provider": "upload", "run": str(number), "job": "linux", "commit": f"{number:040}"}
    origin = Origin(**facts, finished_at=repo.bot.now(), **more)
    return origin, record(repo.bot, repository, ("upload", str(number), 1), [(origin, report)])


def count(repo, table):
    with repo.bot.db.read() as session:
        return session.exec(select(func.count()).select_from(table)).one()


def test_a_run_comes_back_as_it_went_in(repo, repository):
    red = report(1, message="naïve ☃ \0 '; DROP TABLE runs; --")
    origin, _ = store(repo, repository, 1, red, labels=("gpu",), pull_request=2**33)

    with repo.bot.history(repository) as history:
        assert history.runs_of("upload", "1", 1) == [to_run(origin, red)]
    with repo.bot.db.read() as session:
        order = shared(session, find_run(session, repository.id, origin).order_id)
    assert order == [result.test for result in red.results]


def test_half_a_character_costs_only_itself(repo, repository):
    store(repo, repository, 1, report(1, message="cut \ud83d here"))

    with repo.bot.history(repository) as history:
        assert history.runs_of("upload", "1", 1)[0].failures[0].message == "cut ? here"


def test_passes_are_not_rows_and_are_shared_with_red_runs(repo, repository):
    store(repo, repository, 1, report(0))
    shared = count(repo, SharedValue)

    store(repo, repository, 2, report())
    store(repo, repository, 3, report(2))

    assert count(repo, SharedValue) == shared
    assert count(repo, FailureRow) == 2


def test_a_run_is_stored_once(repo, repository):
    added = [store(repo, repository, 1, report(0))[1] for _ in range(2)]

    assert added == [1, 0]
    assert count(repo, RunRow) == 1


def test_a_process_sees_what_another_stored_and_forgets_what_is_old(repo, repository):
    other = Histories(repo.bot.db)

    def passes(later=timedelta()):
        with other.of(repository.id, repo.bot.now() + later) as recent:
            return sum(tally.passes for tally in recent.history.tally("test_a.test_1").values())

    store(repo, repository, 1, report())
    assert passes() == 1
    store(repo, repository, 2, report())
    assert passes() == 2
    assert passes(timedelta(days=91)) == 0
