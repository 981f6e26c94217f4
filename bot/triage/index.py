"""The runs of one repository, filed so that each question reads only the runs near it."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from bot.model.results import Ending
from bot.model.runs import Identity, Trust
from bot.triage.dots import Dots
from bot.triage.fallout import Spread
from bot.triage.records import Record
from bot.triage.shards import Shards

Key = TypeVar("Key", bound=Hashable)
NEAR = timedelta(days=7)  # how far from a failure other runs are read, to explain it
_ENOUGH_FAILURES = 100
place_of = attrgetter("place")
began_of = attrgetter("began")


class Shelves(Generic[Key]):
    """Lists of records, each oldest first."""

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
    """Runs that ran the same tests are counted together."""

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
        self.deaths: Shelves[tuple[str, Ending]] = Shelves()  # by setting
        self.troubled: Shelves[None] = Shelves()
        self.masses: Shelves[None] = Shelves()  # on the default branch: outages and breakages
        self.changes: list[datetime] = []  # for each run added or removed, how far back it reaches
        self._beside: Shelves[tuple[str, str, int, str]] = Shelves()

    def add(self, record: Record) -> list[Record]:
        """Returns the other records that it showed to be of another setting."""
        moved = self._learn_shards(record, 1)
        self.records[record.origin.identity] = record
        self._file(record)
        return moved

    def remove(self, record: Record) -> None:
        del self.records[record.origin.identity]
        self._unfile(record)
        self._learn_shards(record, -1)

    def explain(self, record: Record, spread: Spread) -> None:
        """Give a record another reading of its failures."""
        self._unfile(record)
        record.spread = spread
        self._file(record)

    def setting_of(self, job: str) -> str:
        return self.shards.split(job)[0]

    def same_code(self, record: Record) -> Sequence[Record]:
        """The runs of its tree, and of its commit, whose tree may not be known."""
        by_commit, by_tree = self.commit[record.origin.commit], self.tree[record.origin.tree]
        return sorted({*by_commit, *by_tree}, key=place_of) if by_tree else by_commit

    def _learn_shards(self, record: Record, sign: int) -> list[Record]:
        beside = [other.run for other in self.attempt[record.origin.identity[:3]]]
        if not self.shards.count(record.run, beside, sign):
            return []
        setting_of = cache(self.setting_of)
        moved = [one for one in self.records.values() if one.setting != setting_of(one.origin.job)]
        for one in moved:
            self._unfile(one)
            self._file(one)
        return moved

    def place(self, record: Record) -> None:
        record.setting, shard = self.shards.split(record.origin.job)
        record.shard = f"{shard} {record.origin.shard}".strip()

    def _file(self, record: Record) -> None:
        self.place(record)
        for shelves, key in self._filing(record):
            shelves.put(key, record)
        record.beside = self._beside[*record.origin.identity[:3], record.setting]
        self._note_change(record)

    def _unfile(self, record: Record) -> None:
        for shelves, key in self._filing(record):
            shelves.take(key, record)
        self._note_change(record)

    def _note_change(self, record: Record) -> None:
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
        yield (
            self.suite,
            (suite := Suite(setting, record.shard, origin.trust, run.ran, record.dots)),
        )
        if record.weight > 1:
            yield self.folded, suite
        yield (self.default if record.on_default else self.proposed), setting
        yield from ((self.accused, test) for test in record.accused if record.trusted)
        if not record.on_default:
            yield self.change, record.change
        elif record.mass:
            yield self.masses, None
        if record.spread.outage or run.trouble:
            yield self.troubled, None
        if record.trusted and record.death:
            yield self.deaths, (setting, record.death)

    def window(self, test: str, since: datetime | None = None) -> datetime | None:
        """Where the evidence on a test begins. A frequent failer is judged on its latest runs."""
        failing = self.accused[test]
        if len(failing) <= _ENOUGH_FAILURES:
            return since
        start = min(failing[-_ENOUGH_FAILURES].began, failing[-1].began - NEAR)
        return max(start, since or start)

    def suites_with(
        self, test: str, heirs: Mapping[str, str] | None = None
    ) -> Iterator[tuple[Suite, list[Record]]]:
        """The runs that ran the test, by name or as a dot. `heirs` gives a setting's forerunner."""
        failed_in: dict[tuple[str, str], Record] | None = None
        for suite, records in self.suite.lists.items():
            if test in suite.ran:
                yield suite, records
            elif suite.dots:
                if failed_in is None:
                    failed_in = {(r.setting, r.shard): r for r in self.failing[test]}
                failed = failed_in.get((suite.setting, suite.shard))
                failed = failed or failed_in.get(
                    ((heirs or {}).get(suite.setting, ""), suite.shard)
                )
                if failed and records[-1].passed(test, failed):
                    yield suite, records


def before(records: Sequence[Record], record: Record) -> Iterator[Record]:
    """Nearest first."""
    at = bisect_left(records, record.place, key=place_of)
    return (records[i] for i in range(at - 1, -1, -1))


def after(records: Sequence[Record], record: Record) -> Iterator[Record]:
    at = bisect_left(records, record.place, key=place_of)
    return (records[i] for i in range(at, len(records)) if records[i] is not record)


def first_since(records: Sequence[Record], moment: datetime | None) -> int:
    return bisect_left(records, moment, key=began_of) if moment else 0


def between(records: Sequence[Record], start: datetime, end: datetime) -> Sequence[Record]:
    return records[first_since(records, start) : first_since(records, end)]
