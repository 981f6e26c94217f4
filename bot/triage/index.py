"""Index one repository's runs by commit, setting and test, so that a rule reads few of them.

A setting is a job with its matrix values, without the number of a shard.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from bot.model.results import Ending
from bot.model.runs import Identity, Trust
from bot.triage.containers import has_member
from bot.triage.dots import Dots
from bot.triage.error_sources import Source
from bot.triage.fallout import Spread
from bot.triage.records import Record, struck_in
from bot.triage.shards import Shards

Key = TypeVar("Key", bound=Hashable)
NEAR = timedelta(days=7)  # how far from a failure other runs are read, to explain it
_ENOUGH_FAILURES = 100
_LOG_LENGTH = 1000
place_of = attrgetter("place")
began_of = attrgetter("began")


class Shelves(Generic[Key]):
    """A mapping from keys to lists of records, each sorted oldest first."""

    def __init__(self) -> None:
        self.lists: dict[Key, list[Record]] = {}

    def __getitem__(self, key: Key) -> Sequence[Record]:
        return self.lists.get(key, ())

    def put(self, key: Key, record: Record) -> None:
        insort(self.lists.setdefault(key, []), record, key=place_of)

    def take(self, key: Key, record: Record) -> None:
        records = self.lists[key]
        del records[bisect_left(records, record.place, key=place_of)]
        if not records:
            del self.lists[key]


class Suite(NamedTuple):
    """A key for the runs of one setting that ran the same tests, which are counted together."""

    setting: str
    shard: str
    trust: Trust
    ran: frozenset[str]
    dots: Dots | None


class Index:
    def __init__(self) -> None:
        self.records: dict[Identity, Record] = {}
        self.shards = Shards()
        self.attempt: Shelves[tuple[str, str, int]] = Shelves()
        self.commit: Shelves[str] = Shelves()
        self.tree: Shelves[str] = Shelves()
        self.change: Shelves[str] = Shelves()
        self.default: Shelves[str] = Shelves()  # by setting
        self.proposed: Shelves[str] = Shelves()  # by setting: pull requests and other branches
        self.suite: Shelves[Suite] = Shelves()
        self.folded: Shelves[Suite] = Shelves()  # those that stand for several runs
        self.failing: Shelves[str] = Shelves()  # by test
        self.accused: Shelves[str] = Shelves()  # by test: but for fallout and outages
        self.struck: Shelves[Source] = Shelves()  # by an error that could strike any test
        self.deaths: Shelves[Ending] = Shelves()
        self.troubled: Shelves[None] = Shelves()
        self.masses: Shelves[None] = Shelves()  # on the default branch: outages and breakages
        self.changes: list[datetime] = []  # for each run added or removed, how far back it reaches
        # The latest runs that were added or removed, with +weight or -weight, for passes.py.
        self.log: deque[tuple[Suite, datetime, int]] = deque(maxlen=_LOG_LENGTH)
        self.filings = 0  # how many the log has ever had
        self.successors: dict[str, list[str]] = {}  # a cache, which any change clears
        self.with_dots = 0  # how many runs have passes that they do not name
        self._beside: Shelves[tuple[str, str, int, str]] = Shelves()

    def add(self, record: Record) -> list[Record]:
        """Add a record. Return the others whose setting changed, as it showed them to be shards."""
        moved = self._learn_shards(record, 1)
        self.records[record.origin.identity] = record
        self._file(record)
        return moved

    def remove(self, record: Record) -> None:
        del self.records[record.origin.identity]
        self._unfile(record)
        self._learn_shards(record, -1)

    def explain(self, record: Record, spread: Spread) -> None:
        """Replace the classification of a record's failures."""
        self._unfile(record)
        record.spread, record.struck = spread, struck_in(record.failures, spread)
        self._file(record)

    def setting_of(self, job: str) -> str:
        return self.shards.split(job)[0]

    def same_code(self, record: Record) -> Sequence[Record]:
        """Return the runs with the record's tree or its commit."""
        by_commit, by_tree = self.commit[record.origin.commit], self.tree[record.origin.tree]
        return sorted({*by_commit, *by_tree}, key=place_of) if by_tree else by_commit

    def _learn_shards(self, record: Record, sign: int) -> list[Record]:
        beside = [other.run for other in self.attempt[record.origin.identity[:3]]]
        if not self.shards.count(record.run, beside, sign):
            return []
        setting_of = cache(self.setting_of)
        moved = [
            other
            for other in self.records.values()
            if other.setting != setting_of(other.origin.job)
        ]
        for other in moved:
            self._unfile(other)
            self._file(other)
        return moved

    def place(self, record: Record) -> None:
        record.setting, shard = self.shards.split(record.origin.job)
        record.shard = f"{shard} {record.origin.shard}".strip()

    def _file(self, record: Record) -> None:
        self.place(record)
        for shelves, key in self._filing(record):
            shelves.put(key, record)
        record.beside = self._beside[*record.origin.identity[:3], record.setting]
        self._note_change(record, 1)

    def _unfile(self, record: Record) -> None:
        for shelves, key in self._filing(record):
            shelves.take(key, record)
        self._note_change(record, -1)

    def _note_change(self, record: Record, sign: int) -> None:
        self.successors.clear()
        if not record.origin.cancelled:
            self.log.append((_suite_of(record), record.began, sign * record.weight))
            self.filings += 1
            self.with_dots += sign * bool(record.dots)
        same_code = (*self.commit[record.origin.commit][:1], *self.tree[record.origin.tree][:1])
        self.changes.append(min(other.began for other in (record, *same_code)))

    def _filing(self, record: Record) -> Iterator[tuple[Shelves[Any], Hashable]]:
        run, origin, setting = record.run, record.origin, record.setting
        yield self.attempt, origin.identity[:3]
        if record.shard:
            yield self._beside, (*origin.identity[:3], setting)
        for test in record.failures:
            yield self.failing, test
        if origin.cancelled:
            return
        yield self.commit, origin.commit
        if origin.tree:
            yield self.tree, origin.tree
        yield self.suite, (suite := _suite_of(record))
        if record.weight > 1:
            yield self.folded, suite
        yield (self.default if record.on_default else self.proposed), setting
        yield from ((self.accused, test) for test in record.accused if record.trusted)
        yield from ((self.struck, source) for source in record.struck)
        if not record.on_default:
            yield self.change, record.change
        elif record.mass:
            yield self.masses, None
        if record.spread.outage or run.trouble:
            yield self.troubled, None
        if record.trusted and record.death:
            yield self.deaths, record.death

    def window(self, test: str, since: datetime | None = None) -> datetime | None:
        """Return when a test's evidence starts. One that fails often is judged on recent runs."""
        failing = self.accused[test]
        if len(failing) <= _ENOUGH_FAILURES:
            return since
        start = min(failing[-_ENOUGH_FAILURES].began, failing[-1].began - NEAR)
        return max(start, since or start)

    def suites_with(
        self,
        test: str,
        predecessors: Mapping[str, str] | None = None,
        since: datetime | None = None,
    ) -> Iterator[tuple[Suite, list[Record]]]:
        """Yield the suites that ran the test, named or not, each with its runs.

        `predecessors` maps a setting to the one that it replaced. Suites that have not run since
        `since` are left out.
        """
        failing, predecessors = self.failing[test], predecessors or {}
        prefix = failing[-1].prefix_of(test) if failing else ""
        failed_in = {(r.setting, r.shard): r for r in failing} if self.with_dots else {}
        for suite, records in self.suite.lists.items():
            if since and records[-1].began < since:
                continue
            if test in suite.ran or (prefix and has_member(suite.ran, prefix)):
                yield suite, records
            elif suite.dots:
                failed = failed_in.get((suite.setting, suite.shard))
                failed = failed or failed_in.get((predecessors.get(suite.setting, ""), suite.shard))
                if failed and records[-1].passed(test, failed):
                    yield suite, records


def _suite_of(record: Record) -> Suite:
    return Suite(record.setting, record.shard, record.origin.trust, record.run.ran, record.dots)


def before(records: Sequence[Record], record: Record) -> Iterator[Record]:
    """Yield the records that come before `record`, nearest first."""
    at = bisect_left(records, record.place, key=place_of)
    return (records[i] for i in range(at - 1, -1, -1))


def after(records: Sequence[Record], record: Record) -> Iterator[Record]:
    at = bisect_left(records, record.place, key=place_of)
    return (records[i] for i in range(at, len(records)) if records[i] is not record)


def first_since(records: Sequence[Record], moment: datetime | None) -> int:
    return bisect_left(records, moment, key=began_of) if moment else 0


def between(records: Sequence[Record], start: datetime, end: datetime) -> Sequence[Record]:
    return records[first_since(records, start) : first_since(records, end)]
