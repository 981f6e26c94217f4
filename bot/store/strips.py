"""Builds a test page's strips: the test's outcome in the latest runs of each job."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain, islice, zip_longest

from sqlmodel import Session, col, select

from bot.model.runs import Origin, Run
from bot.store.tables.runs import FailureRow, RunRow, SharedValue
from bot.store.tables.tests import Test
from bot.store.tests import keys_of
from bot.store.trials import StoredFailure
from bot.triage.dots import Dots, counts_passes

MOST_JOBS = 8
MOST_RUNS = 60  # of each job
MOST_SHARDS = 16
JOBS_FROM = 300  # the latest runs, which tell what jobs there are
# Every pull request that adds a test has a set of its own. This much is 25 sets of 50,000 tests.
MOST_UNPACKED = 64 << 20


class RunMark(StrEnum):
    FAILED = "failed"
    RECOVERED = "recovered"  # it failed, and a retry inside the run passed
    PASSED = "passed"
    ABSENT = "absent"  # skipped, not reached, or not named by the report


@dataclass(frozen=True, slots=True)
class Cell:
    origin: Origin
    mark: RunMark


@dataclass(frozen=True, slots=True)
class _Shard:
    run: Run
    ran_id: int
    recovered: list[bool] = field(default_factory=list)  # for each case of the test that failed


def strips_of(
    session: Session, test: Test, failures: Sequence[StoredFailure]
) -> dict[str, list[Cell]]:
    """Return the test's outcomes by job, oldest first. The jobs where it failed come first."""
    keys = keys_of(session, test)
    failed_in = dict.fromkeys([*test.record.jobs, *(stored.run.origin.job for stored in failures)])
    sets = _Sets(session, keys)
    recent = _recent_sets(session, test.repository_id)
    others = (job for job in sorted(recent.keys() - failed_in) if sets.any(recent[job].values()))
    jobs = list(islice(chain(failed_in, others), MOST_JOBS))
    columns = [_latest(session, test, keys, job, len(recent.get(job, ())) or 1) for job in jobs]
    seen = {
        stored.run.origin.job: (stored.run.origin.shard, Dots.of(stored.run))
        for stored in reversed(failures)
    }

    cells: dict[str, list[Cell]] = {job: [] for job in jobs}
    cut_short = set()
    for row in zip_longest(*columns):  # newest first in every job, so that all share the budget
        for job, run in zip(jobs, row, strict=True):
            if run and job not in cut_short:
                if cell := _cell(run, test.key, sets, seen.get(job)):
                    cells[job].append(cell)
                else:
                    cut_short.add(job)
    return {job: strip[::-1] for job, strip in cells.items() if strip}


class _Sets:
    """Looks for one test in stored sets of tests, searching each once without parsing it."""

    def __init__(self, session: Session, keys: Sequence[str]) -> None:
        self._session = session
        self._needles = [json.dumps(key).encode() for key in keys]
        self._known: dict[int, bool] = {}
        self._unpacked = 0

    def has(self, set_id: int, budget: int = MOST_UNPACKED) -> bool | None:
        """Return whether the set has the test, or None once the budget of bytes is spent."""
        if set_id not in self._known and self._unpacked < budget:
            packed = self._session.exec(select(SharedValue.data).filter_by(id=set_id)).one()
            text = zlib.decompress(packed)
            self._unpacked += len(text)
            self._known[set_id] = any(_is_item(needle, text) for needle in self._needles)
        return self._known.get(set_id)

    def any(self, shards: Iterable[Sequence[int]]) -> bool:
        """Return whether a job runs the test.

        Checks two runs a shard, as the last may have died early.
        """
        return any(self.has(set_id, MOST_UNPACKED // 2) for sets in shards for set_id in sets[:2])


def _is_item(needle: bytes, text: bytes) -> bool:
    # Inside another name a quote has a backslash before it, so it cannot follow a comma.
    return text.startswith(needle, 1) or b"," + needle in text


def _recent_sets(session: Session, repository_id: int) -> dict[str, dict[str, list[int]]]:
    """Return the ids of the latest runs' test sets by job and shard, newest first."""
    query = select(RunRow.job, RunRow.shard, RunRow.ran_id).filter_by(repository_id=repository_id)
    query = query.order_by(col(RunRow.finished_at).desc()).limit(JOBS_FROM)
    recent: dict[str, dict[str, list[int]]] = {}
    for job, shard, ran_id in session.exec(query):
        recent.setdefault(job, {}).setdefault(shard, []).append(ran_id)
    return recent


def _latest(
    session: Session, test: Test, keys: Sequence[str], job: str, shards: int
) -> list[list[_Shard]]:
    """Return a job's latest runs, newest first, each as a list of its shards."""
    limit = (MOST_RUNS + 1) * min(shards, MOST_SHARDS)
    query = select(RunRow.id, col(RunRow.facts), RunRow.ran_id)
    query = query.filter_by(repository_id=test.repository_id, job=job)
    query = query.order_by(col(RunRow.finished_at).desc(), col(RunRow.id).desc()).limit(limit)
    by_id = {run_id: _Shard(run, ran_id) for run_id, run, ran_id in session.exec(query)}
    failures = select(FailureRow.run_id, col(FailureRow.facts))
    for run_id, failure in session.exec(
        failures.where(col(FailureRow.run_id).in_(by_id), col(FailureRow.test).in_(keys))
    ):
        by_id[run_id].recovered.append(failure.recovered)
    runs: dict[tuple[str, str, int], list[_Shard]] = {}
    for shard in by_id.values():
        runs.setdefault(shard.run.origin.identity[:3], []).append(shard)
    whole = list(runs.values())
    return (whole[:-1] if len(by_id) == limit else whole)[:MOST_RUNS]  # the limit may split one


def _cell(
    shards: Sequence[_Shard], key: str, sets: _Sets, failed: tuple[str, Dots] | None
) -> Cell | None:
    """Return the test's outcome in one run, or None if the budget is spent.

    `failed` is the shard and the progress dots of a run in which the test failed.
    """
    for shard in sorted(shards, key=lambda shard: all(shard.recovered)):
        if shard.recovered:
            return Cell(
                shard.run.origin, RunMark.RECOVERED if all(shard.recovered) else RunMark.FAILED
            )
    for shard in shards:
        if (ran := sets.has(shard.ran_id)) is None:
            return None
        is_like = failed and failed[0] == shard.run.origin.shard and counts_passes(shard.run)
        if ran or (failed and is_like and Dots.of(shard.run).cover(key, failed[1])):
            return Cell(shard.run.origin, RunMark.PASSED)
    return Cell(shards[0].run.origin, RunMark.ABSENT)
