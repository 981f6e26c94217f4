"""Maintains the daily totals of CI runs and flake costs. Write inside `Database.change`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from sqlalchemy import delete
from sqlmodel import Session, col, select

from bot.store.tables.health import CiDay, CountedFlake, CountedRun, HarmDay

Attempt = tuple[str, str, int]  # provider, run, attempt: one CI run
Item = TypeVar("Item")

# Verdicts lose their grounds as old runs leave the history; the past must not change with them.
OPEN_FOR = timedelta(days=30)
_STORED = ("day", "pull_request", "red", "flaked", "seconds")


@dataclass(frozen=True, slots=True)
class Share:
    """What one test contributed to the cost of one CI run."""

    failures: int
    turned_red: bool = False
    seconds: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Count:
    """What one CI run adds to its day's totals."""

    day: date
    pull_request: int | None
    red: bool
    flaked: bool
    seconds: int
    shares: Mapping[str, Share]  # by test


def counted_failures(
    session: Session, repository_id: int, tests: Collection[str], now: datetime
) -> dict[str, Counter[Attempt]]:
    """Return each test's flaky failures by CI run, for the runs that can still be recounted."""
    query = select(CountedFlake.test, CountedFlake.failures, CountedRun).join(CountedRun)
    query = query.where(
        CountedRun.repository_id == repository_id, CountedRun.counted_at > now - OPEN_FOR
    )
    found: dict[str, Counter[Attempt]] = defaultdict(Counter)
    for some in _batches(list(tests)):
        for test, failures, row in session.exec(query.where(col(CountedFlake.test).in_(some))):
            found[test][row.provider, row.run, row.attempt] = failures
    return found


def recount(
    session: Session, repository_id: int, counts: Mapping[Attempt, Count | None], now: datetime
) -> None:
    """Replace what each CI run adds to its day's totals. None removes the run's part."""
    rows = _counted(session, repository_id, counts)
    shares = _shares(session, [row.id for row in rows.values()])
    sums, new = _Sums(session, repository_id), []
    for attempt, count in counts.items():
        row, counted_at = rows.get(attempt), now
        if row:
            old, counted_at = _as_count(row, shares[row.id]), row.counted_at
            if old == count or counted_at <= now - OPEN_FOR:
                continue
            sums.add(old, -1)
            session.delete(row)
        if count:
            sums.add(count, 1)
            new.append((_as_row(repository_id, attempt, count, counted_at), count))
    sums.store()
    session.flush()
    session.add_all(row for row, _ in new)
    session.flush()
    session.add_all(
        CountedFlake(run_id=row.id, test=test, **asdict(share))
        for row, count in new
        for test, share in count.shares.items()
    )


def forget_counted(session: Session, repository_id: int, before: date) -> None:
    """Delete the per-run records before a day, keeping the totals. They must be past recounting."""
    ours = col(CountedRun.repository_id) == repository_id
    session.exec(delete(CountedRun).where(ours, col(CountedRun.day) < before))


class _Sums:
    """The daily rows that one recount changes, loaded as they are needed."""

    def __init__(self, session: Session, repository_id: int) -> None:
        self.session, self.repository_id = session, repository_id
        self.days: dict[date, CiDay] = {}
        self.harms: dict[tuple[date, str], HarmDay] = {}

    def add(self, count: Count, sign: int) -> None:
        day = self._day(count.day)
        day.runs += sign
        day.red += sign * count.red
        day.flaked += sign * count.flaked
        day.untimed += sign * (count.flaked and not count.seconds)
        day.seconds += sign * count.seconds
        for test, share in count.shares.items():
            harm = self._harm(count.day, test)
            harm.failures += sign * share.failures
            harm.runs += sign * share.turned_red
            harm.seconds += sign * share.seconds
            if share.turned_red and count.pull_request:
                pulls = Counter(harm.pulls.split())
                pulls[str(count.pull_request)] += sign
                harm.pulls = " ".join(pulls.elements())

    def store(self) -> None:
        self.session.add_all(self.days.values())
        for harm in self.harms.values():
            if harm.failures:
                self.session.add(harm)
            elif harm in self.session:
                self.session.delete(harm)

    def _day(self, day: date) -> CiDay:
        if day not in self.days:
            stored = self.session.get(CiDay, (self.repository_id, day))
            self.days[day] = stored or CiDay(repository_id=self.repository_id, day=day)
        return self.days[day]

    def _harm(self, day: date, test: str) -> HarmDay:
        if (day, test) not in self.harms:
            stored = self.session.get(HarmDay, (self.repository_id, day, test))
            fresh = HarmDay(repository_id=self.repository_id, day=day, test=test)
            self.harms[day, test] = stored or fresh
        return self.harms[day, test]


def _counted(
    session: Session, repository_id: int, attempts: Collection[Attempt]
) -> dict[Attempt, CountedRun]:
    query = select(CountedRun).filter_by(repository_id=repository_id)
    return {
        (row.provider, row.run, row.attempt): row
        for some in _batches(list({run for _, run, _ in attempts}))
        for row in session.exec(query.where(col(CountedRun.run).in_(some)))
    }


def _shares(session: Session, run_ids: Sequence[int]) -> dict[int, dict[str, Share]]:
    shares: dict[int, dict[str, Share]] = defaultdict(dict)
    for some in _batches(run_ids):
        for row in session.exec(select(CountedFlake).where(col(CountedFlake.run_id).in_(some))):
            shares[row.run_id][row.test] = Share(row.failures, row.turned_red, row.seconds)
    return shares


def _as_count(row: CountedRun, shares: Mapping[str, Share]) -> Count:
    return Count(shares=shares, **{name: getattr(row, name) for name in _STORED})


def _as_row(repository_id: int, attempt: Attempt, count: Count, at: datetime) -> CountedRun:
    fields = {name: getattr(count, name) for name in _STORED}
    fields["provider"], fields["run"], fields["attempt"] = attempt
    return CountedRun(repository_id=repository_id, counted_at=at, **fields)


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + 500] for start in range(0, len(items), 500))
