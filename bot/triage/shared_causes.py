"""Detect errors with a shared cause, so that the tests they strike are not blamed.

An error is shared when it strikes a different test from run to run, or several tests in one run, as
when a flag that one test left set fails the rest of its class.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bot.model.runs import Failure
from bot.triage.error_sources import Source, failed_outside_the_test, source_of
from bot.triage.index import Index, after, before
from bot.triage.records import Record
from bot.triage.retried import passed_on_retry
from bot.triage.statistics import dominant

FEWEST_TESTS = 4  # in one run, or each in a run of its own


@dataclass(frozen=True, slots=True)
class Cause:
    """What the history shows of one source of errors."""

    has_spread: bool = False  # to a second test in another CI run, which `may_explain` goes by
    wanders: bool = False  # it strikes a different test from run to run
    strikes_many: bool = False  # in one run
    owners: frozenset[str] = frozenset()  # tests that it strikes so often that it is theirs

    @property
    def is_shared(self) -> bool:
        return self.wanders or self.strikes_many


class SharedCauses:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._causes: dict[Source, Cause] = {}

    def shared(self) -> dict[Source, Cause]:
        return {source: cause for source, cause in self._causes.items() if cause.is_shared}

    def update(self, records: Iterable[Record]) -> set[str]:
        """Recount the errors of these runs. Return the tests whose verdict that can change."""
        tests: set[str] = set()
        for source in {source for record in records for source in record.struck}:
            earlier, cause = self._causes.pop(source, Cause()), self._count(source)
            if cause != Cause():
                self._causes[source] = cause
            if cause != earlier:
                tests.update(*(record.struck[source] for record in self._index.struck[source]))
        return tests

    def explains(self, failure: Failure) -> bool:
        """Return whether the failure is a shared cause's, and so says nothing of its test."""
        if not self._causes or (source := source_of(failure)) not in self._causes:
            return False
        cause = self._causes[source]
        return cause.is_shared and failure.test not in cause.owners

    def may_explain(self, failure: Failure) -> bool:
        """Return whether the error may yet prove shared, so that one failure proves no flake."""
        if (source := source_of(failure)) is None:
            return False
        return source in self._causes or failed_outside_the_test(failure)

    def strikes(self, source: Source) -> list[Record]:
        """Return the runs that it struck, without those that a pull request may have broken."""
        return [
            record
            for record in self._index.struck[source]
            if record.trusted
            and (record.has_landed or _passed_later(self._index, record, record.struck[source][0]))
        ]

    def _count(self, source: Source) -> Cause:
        strikes = self.strikes(source)
        runs = {record.origin.identity[:2] for record in strikes}
        # For each CI run, the first test that it struck in a job where it struck only a few.
        first_struck = {
            record.origin.identity[:2]: record.struck[source][0]
            for record in strikes
            if len(record.struck[source]) < FEWEST_TESTS
        }
        times = Counter(first_struck.values())
        has_spread, owners = len(times) > 1, dominant(times, len(runs))
        wanders = len(times) - len(owners) >= FEWEST_TESTS
        strikes_many = any(len(record.struck[source]) >= FEWEST_TESTS for record in strikes)
        return Cause(
            has_spread, wanders, strikes_many, frozenset(owners if wanders or strikes_many else ())
        )


def came_and_went(index: Index, record: Record, test: str) -> bool:
    """Return whether the test passed on a retry, or in the runs before and after this one."""
    if _passed_later(index, record, test):
        return True
    line = index.default[record.setting] if record.on_default else ()
    neighbours = (
        next((run for run in side(line, record) if _has_result(run, test, record)), None)
        for side in (before, after)
    )
    return all(run and run.passed(test, record) for run in neighbours)


def _has_result(run: Record, test: str, failed: Record) -> bool:
    return test in run.failures or run.passed(test, failed)


def _passed_later(index: Index, record: Record, test: str) -> bool:
    return record.passed(test, record) or passed_on_retry(index, test, record)
