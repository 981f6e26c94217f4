"""Sorts a pull request's failures into those that are its author's problem and those that are not.

A doubt goes against the pull request: calling a real failure a flake is the worse mistake.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice, takewhile

from bot.model.results import Ending
from bot.model.runs import Failure, Origin, Run
from bot.model.verdicts import Role
from bot.triage.episodes import Episodes
from bot.triage.history import History
from bot.triage.incidents import is_outage
from bot.triage.index import before, place_of
from bot.triage.records import Record
from bot.triage.signatures import BLANK
from bot.triage.statements import is_elsewhere, statement_of

_IMPROBABLE = 0.05
_MOST_LOOKED_AT = 20  # failures of one run, or runs of one pull request


class Sort(StrEnum):
    FLAKE = "flake"
    FALLOUT = "fallout"
    ON_DEFAULT = "on-default"
    OUTAGE = "outage"
    NEW = "new"


@dataclass(frozen=True, slots=True)
class PullFailure:
    origin: Origin
    failure: Failure
    # For fallout, the key of the flake that caused it. For a known flake that looks new,
    # `new-signature`, `new-statement` or `too-often`.
    because: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class SortedFailures:
    """A pull request's failures by category, with one entry for each test and job."""

    flakes: tuple[PullFailure, ...] = ()
    fallout: tuple[PullFailure, ...] = ()
    on_default: tuple[PullFailure, ...] = ()
    outage: tuple[PullFailure, ...] = ()
    new: tuple[PullFailure, ...] = ()
    lost: tuple[Origin, ...] = ()  # red jobs with no failed test, which an outage explains
    unexplained: tuple[Origin, ...] = ()  # red jobs that no failed test accounts for

    @property
    def any_known(self) -> bool:
        return bool(self.flakes or self.on_default or self.outage or self.lost)

    @property
    def only_flakes(self) -> bool:
        """Return whether every failure is a known flake, so that a retry may be enough."""
        others = self.on_default or self.outage or self.new or self.lost or self.unexplained
        return bool(self.flakes) and not others

    @property
    def runs_with_only_flakes(self) -> list[Origin]:
        """Return one job of each workflow run or build that a retry could make green."""
        others = [failed.origin for failed in (*self.on_default, *self.outage, *self.new)]
        hopeless = {origin.identity[:2] for origin in (*others, *self.lost, *self.unexplained)}
        flaked = {failed.origin.identity[:2]: failed.origin for failed in self.flakes}
        return [origin for run, origin in flaked.items() if run not in hopeless]


def sort_failures(
    history: History, runs: Iterable[Run | Record], known: Mapping[str, Collection[str]]
) -> SortedFailures:
    """Sort the failures of each job's newest run. `known` has each flaky test's signatures."""
    sorts: dict[Sort, list[PullFailure]] = {sort: [] for sort in Sort}
    lost, unexplained = [], []
    for record in (r for r in newest_records(history, runs) if r.origin.can_block):
        outage = is_outage(history.index, record)
        sorted_here: dict[str, Sort] = {}
        for test, cases in record.failures.items():
            if failures := [failure for failure in cases if not failure.recovered]:
                sort, failed = _sort(history, record, failures, known, sorted_here, outage)
                sorted_here[test] = sort
                sorts[sort].append(failed)
        if outage and not sorted_here:
            lost.append(record.origin)
        elif not outage and is_unexplained(record, bool(sorted_here)):
            unexplained.append(record.origin)
    return SortedFailures(
        flakes=tuple(sorts[Sort.FLAKE]),
        fallout=tuple(sorts[Sort.FALLOUT]),
        on_default=tuple(sorts[Sort.ON_DEFAULT]),
        outage=tuple(sorts[Sort.OUTAGE]),
        new=tuple(sorts[Sort.NEW]),
        lost=tuple(lost),
        unexplained=tuple(unexplained),
    )


def newest_records(history: History, runs: Iterable[Run | Record]) -> list[Record]:
    """Return each job's last attempt, for each event. A run need not be in the history yet."""
    records = (
        run if isinstance(run, Record) else history.record_of(run)
        for run in runs
        if not run.origin.cancelled
    )
    in_order = sorted(records, key=place_of)
    return list({(r.origin.job, r.origin.shard, r.origin.event): r for r in in_order}.values())


def is_unexplained(record: Record, tests_failed: bool) -> bool:
    run = record.run
    if not tests_failed and record.origin.red is not None:
        return record.origin.red
    if any(failure.died for failure in run.failures):
        return False
    died = run.ending not in (Ending.FINISHED, Ending.TRUNCATED)
    return died or (bool(run.trouble) and not tests_failed)


def _sort(
    history: History,
    record: Record,
    failures: list[Failure],
    known: Mapping[str, Collection[str]],
    earlier: Mapping[str, Sort],
    outage: bool,
) -> tuple[Sort, PullFailure]:
    origin, first = record.origin, failures[0]
    test = first.test
    if record.mass and any(r.spread.broke and test in r.failures for r in _bases(history, record)):
        return Sort.ON_DEFAULT, PullFailure(origin, first)
    if head := record.spread.blamed_on.get(test):
        sort = earlier.get(head, Sort.NEW)
        if sort is not Sort.NEW and any(r.failed(test) for r in _runs_of_head(history, record)):
            return Sort.NEW, PullFailure(origin, first)  # it also fails with nothing before it
        return Sort.FALLOUT if sort is Sort.FLAKE else sort, PullFailure(origin, first, head)
    if outage and (test in record.spread.excused or test == record.spread.first_hit):
        return Sort.OUTAGE, PullFailure(origin, first)
    if all(map(history.causes.explains, failures)):
        return Sort.OUTAGE, PullFailure(origin, first)
    signatures = known.get(test, ())
    strange = [failure for failure in failures if failure.signature not in signatures]
    inherited = _on_default(history, record, test)
    as_on_default = all(failure.signature in inherited for failure in failures)
    if as_on_default and (strange or history.judge(test).breakage):
        return Sort.ON_DEFAULT, PullFailure(origin, first)
    if strange:
        new_way = test in known and strange[0].signature != BLANK
        return Sort.NEW, PullFailure(origin, strange[0], "new-signature" if new_way else "")
    statements = _known_statements(history, record, test)
    if moved := next((failure for failure in failures if is_elsewhere(failure, statements)), None):
        return Sort.NEW, PullFailure(origin, moved, "new-statement")
    if _too_often(history, record, test):
        return Sort.NEW, PullFailure(origin, first, "too-often")
    return Sort.FLAKE, PullFailure(origin, first)


def _on_default(history: History, record: Record, test: str) -> set[str]:
    """Return the signatures with which the test fails on the pull request's base."""
    bases = Episodes(history.index, test).failing_bases(record)
    return {failure.signature for base in bases for failure in base.failures[test]}


def _bases(history: History, record: Record) -> list[Record]:
    """Return the base runs of a pull request that has a mass failure."""
    return Episodes(history.index, record.mass.test).bases(record) if record.mass else []


def _known_statements(history: History, record: Record, test: str) -> set[str]:
    """Return the statements at which it flaked, but for this pull request's unretried runs."""
    return {
        statement_of(flake.failure)
        for flake in history.judge(test).flakes
        if flake.role is not Role.ISOLATED
        or flake.origin.pull_request != record.origin.pull_request
    }


def passing_only_on_retry(history: History, runs: Iterable[Run]) -> list[PullFailure]:
    """Return the tests that failed in these runs, and then passed on the same code."""
    found = {}
    for run in runs:
        for failure in run.failures[:_MOST_LOOKED_AT]:
            roles = {
                s.role for s in history.judge(failure.test).sightings if s.origin is run.origin
            }
            if Role.RETRIED in roles:
                found[failure.test] = PullFailure(run.origin, failure)
    return list(found.values())


def _runs_of_head(history: History, record: Record) -> list[Record]:
    head = record.origin.head or record.origin.commit
    index = history.index
    line = index.commit[record.origin.commit] if record.on_default else index.change[record.change]
    others = (other for other in line if other.origin.identity != record.origin.identity)
    return [record, *(r for r in others if (r.origin.head or r.origin.commit) == head)]


def _too_often(history: History, record: Record, test: str) -> bool:
    """Return whether it failed more times in a row here than its failure rate explains."""
    tried = _runs_of_head(history, record)
    spared = {r.setting for r in tried if r.passed(test, record)}
    failed = [r for r in tried if r.failed(test) and r.setting not in spared]
    failed += [r for r in _failures_before(history, record, test) if r not in failed]
    if record.setting in spared or len(failed) < 2:
        return False
    tallies = history.tally(test, jobs={r.origin.job for r in failed}).values()
    rate = (sum(t.failures for t in tallies) + 1) / (sum(t.runs for t in tallies) + 2)
    # The first failure is why we are asking, so only the others are a surprise.
    return rate ** (len(failed) - 1) < _IMPROBABLE


def _failures_before(history: History, record: Record, test: str) -> list[Record]:
    """Return the failures in a row on the earlier pushes of its pull request or branch."""
    index = history.index
    line = index.default[record.setting] if record.on_default else index.change[record.change]
    earlier = (r for r in before(line, record) if r.setting == record.setting)
    unbroken = takewhile(lambda r: not r.passed(test, record), islice(earlier, _MOST_LOOKED_AT))
    return [r for r in unbroken if r.failed(test)]
