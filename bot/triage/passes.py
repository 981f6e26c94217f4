"""Count the runs in which a test passed. A count is kept, and updated from the index's log."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from bot.model.runs import Trust
from bot.triage.index import Index, Suite, first_since
from bot.triage.records import Record

EVERY_BRANCH = frozenset(Trust)
TRUSTED = EVERY_BRANCH - {Trust.FORK}

_MOST_KEPT = 5000


@dataclass(slots=True)
class _Count:
    runs: Counter[str]  # by setting, failing runs included
    seen: int  # `Index.filings` when it was last updated


class Passes:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._counts: dict[tuple[str, datetime | None, frozenset[Trust]], _Count] = {}

    def count(
        self,
        test: str,
        since: datetime | None = None,
        trusts: frozenset[Trust] = EVERY_BRANCH,
        predecessors: Mapping[str, str] | None = None,
    ) -> Counter[str]:
        """Return, by setting, the runs in which the test ran and no attempt at it failed."""
        index, failing = self._index, self._index.failing[test]
        # A pass that is inferred depends on the test's failures, so no such count is kept.
        if index.with_dots or (failing and failing[-1].prefix_of(test)):
            passes = self._count_anew(test, since, trusts, predecessors)
        else:
            passes = self._updated(test, since, trusts).copy()
        if index.with_dots and not failing and not passes:
            return self._count_unnamed(test, since, trusts)
        for record in failing[first_since(failing, since) :]:
            is_counted = not record.origin.cancelled and record.origin.trust in trusts
            if is_counted and test in record.run.ran:
                passes[record.setting] -= 1
        return +passes

    def _updated(self, test: str, since: datetime | None, trusts: frozenset[Trust]) -> Counter[str]:
        index, key = self._index, (test, since, trusts)
        count = self._counts.get(key)
        if not count or index.filings - count.seen > len(index.log):
            if len(self._counts) >= _MOST_KEPT:
                self._counts.clear()
            count = _Count(self._count_anew(test, since, trusts), index.filings)
            self._counts[key] = count
        for suite, began, runs in islice(reversed(index.log), index.filings - count.seen):
            if suite.trust in trusts and test in suite.ran and (not since or began >= since):
                count.runs[suite.setting] += runs
        count.seen = index.filings
        return count.runs

    def _count_anew(
        self,
        test: str,
        since: datetime | None,
        trusts: frozenset[Trust],
        predecessors: Mapping[str, str] | None = None,
    ) -> Counter[str]:
        return self._sum(self._index.suites_with(test, predecessors, since), since, trusts)

    def _count_unnamed(
        self, test: str, since: datetime | None, trusts: frozenset[Trust]
    ) -> Counter[str]:
        """Count the passes of a test that no run names, since its last failure was forgotten."""
        suites = (
            (suite, records)
            for suite, records in self._index.suite.lists.items()
            if suite.dots and suite.dots.ran_whole_file(f"{test}.")
        )
        return +self._sum(suites, since, trusts)

    def _sum(
        self,
        suites: Iterable[tuple[Suite, list[Record]]],
        since: datetime | None,
        trusts: frozenset[Trust],
    ) -> Counter[str]:
        index = self._index
        runs: Counter[str] = Counter()
        for suite, records in suites:
            if suite.trust in trusts:
                runs[suite.setting] += len(records) - first_since(records, since)
                if index.folded.lists and (folded := index.folded[suite]):
                    recent = folded[first_since(folded, since) :]
                    runs[suite.setting] += sum(record.weight - 1 for record in recent)
        return runs
