"""Reads a repository's test health from daily totals. docs/digest.md defines each number."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import Select
from sqlmodel import Session, and_, col, func, select

from bot.config.digest import WEEKDAYS, Digest
from bot.store.tables.health import CiDay, HarmDay, JobSeen
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Alias, Test

HARM_DAYS = 28  # by which the status issue and the pages rank tests
JOBS_FOR = timedelta(days=60)  # then a silent job is taken to have been removed
REGULAR_AFTER = 3  # days with a report
SILENT_AFTER = 3  # days on which other CI ran


@dataclass(frozen=True, slots=True)
class Days:
    """From `first` to `last`, both included, in the digest's time zone."""

    first: date
    last: date

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def moments(self, config: Digest) -> tuple[datetime, datetime]:
        """Return the start of the first day and the end of the last."""
        after = self.last + timedelta(days=1)
        start, end = (
            datetime(*day.timetuple()[:3], tzinfo=config.zone) for day in (self.first, after)
        )
        return start, end


@dataclass(frozen=True, slots=True, kw_only=True)
class Week:
    days: Days
    runs: int = 0
    red: int = 0
    flaked: int = 0  # turned red by flakes alone
    untimed: int = 0  # of `flaked`, those whose time is unknown
    seconds: int = 0  # of CI time lost

    @property
    def share(self) -> float | None:
        return self.flaked / self.runs if self.runs else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Harm:
    failures: int = 0  # flaky ones, a job at a time
    runs: int = 0  # CI runs that it turned red
    blocked: tuple[int, ...] = ()  # the numbers of the pull requests, the newest first
    seconds: int = 0

    @property
    def pulls(self) -> int:
        return len(self.blocked)

    @property
    def rank(self) -> tuple[int, int, int, int]:
        """Return a sort key. A test with a greater one should be fixed sooner."""
        return self.pulls, self.seconds, self.runs, self.failures


@dataclass(frozen=True, slots=True, kw_only=True)
class JobHealth:
    job: str
    last_at: datetime
    url: str
    stopped_on: date | None  # when its silence became too long to be its habit


def day_of(config: Digest, moment: datetime) -> date:
    return moment.astimezone(config.zone).date()


def week_of(config: Digest, day: date) -> Days:
    """Return the digest's week that contains this day."""
    first = day - timedelta(days=(day.weekday() - WEEKDAYS.index(config.day)) % 7)
    return Days(first, first + timedelta(days=6))


def last_days(repository: Repository, now: datetime, count: int) -> Days:
    """Return the last `count` days, ending today."""
    today = day_of(repository.config.digest, now)
    return Days(today - timedelta(days=count - 1), today)


def trend(session: Session, repository: Repository, now: datetime, weeks: int = 12) -> list[Week]:
    """Return weekly totals, oldest first. The last is the current, unfinished week."""
    config = repository.config.digest
    return weeks_to(session, repository.id, week_of(config, day_of(config, now)), weeks)


def weeks_to(session: Session, repository_id: int, last: Days, weeks: int) -> list[Week]:
    first = last.first - timedelta(weeks=weeks - 1)
    names = ("runs", "red", "flaked", "untimed", "seconds")
    query = Select[Any](col(CiDay.day), *(getattr(CiDay, name) for name in names)).where(
        col(CiDay.repository_id) == repository_id, col(CiDay.day).between(first, last.last)
    )
    sums = [dict.fromkeys(names, 0) for _ in range(weeks)]
    for row in session.connection().execute(query).mappings():
        for name in names:
            sums[(row["day"] - first).days // 7][name] += row[name]
    starts = (first + timedelta(weeks=number) for number in range(weeks))
    return [
        Week(days=Days(start, start + timedelta(days=6)), **numbers)
        for start, numbers in zip(starts, sums, strict=True)
    ]


def harm_by_test(
    session: Session, repository_id: int, days: Days, test_id: int | None = None
) -> dict[int, Harm]:
    """Return what each test that flaked in these days cost, by test id."""
    sums = (
        Select[Any](
            col(HarmDay.test),
            func.sum(HarmDay.failures).label("failures"),
            func.sum(HarmDay.runs).label("runs"),
            func.sum(HarmDay.seconds).label("seconds"),
            func.aggregate_strings(col(HarmDay.pulls), " ").label("pulls"),
        )
        .where(col(HarmDay.repository_id) == repository_id)
        .where(col(HarmDay.day).between(days.first, days.last))
        .group_by(col(HarmDay.test))
        .subquery()
    )
    owner = func.coalesce(col(Alias.test_id), col(Test.id))
    query = (
        Select[Any](owner, sums.c.failures, sums.c.runs, sums.c.seconds, sums.c.pulls)
        .select_from(sums)
        .outerjoin(Test, and_(col(Test.repository_id) == repository_id, Test.key == sums.c.test))
        .outerjoin(Alias, and_(col(Alias.repository_id) == repository_id, Alias.key == sums.c.test))
        .where(owner.is_not(None) if test_id is None else owner == test_id)
    )
    spellings = defaultdict(list)
    for row in session.connection().execute(query):
        spellings[row[0]].append(row[1:])
    return {found: _harm(rows) for found, rows in spellings.items()}


def flakes_by_day(
    session: Session, repository_id: int, keys: Collection[str], days: Days
) -> Counter[date]:
    """Return the flaky failures of the test that has these keys."""
    query = select(col(HarmDay.day), func.sum(HarmDay.failures)).filter_by(
        repository_id=repository_id
    )
    query = query.where(col(HarmDay.test).in_(keys), col(HarmDay.day) >= days.first)
    return Counter(dict(session.exec(query.group_by(col(HarmDay.day))).all()))


def worst_first(ids: Iterable[int], harms: Mapping[int, Harm]) -> list[int]:
    """Sort test ids by their harm, the greatest first."""
    return sorted(sorted(ids), key=lambda id: harms.get(id, Harm()).rank, reverse=True)


def _harm(rows: Sequence[Sequence[Any]]) -> Harm:
    failures, runs, seconds, pulls = zip(*rows, strict=True)
    blocked = tuple(sorted(map(int, set(" ".join(pulls).split())), reverse=True))
    lost = int(sum(seconds))  # PostgreSQL adds wide integers up as decimals
    return Harm(failures=sum(failures), runs=sum(runs), seconds=lost, blocked=blocked)


def job_health(session: Session, repository: Repository, now: datetime) -> list[JobHealth]:
    """Return each job that has run tests lately, the one with the oldest report first."""
    query = select(JobSeen).filter_by(repository_id=repository.id)
    query = query.where(JobSeen.last_at > now - JOBS_FOR)
    jobs = sorted(session.exec(query), key=lambda job: (job.last_at, job.job))
    if not jobs:
        return []
    since = min(job.days[0] for job in jobs)
    ran = select(col(CiDay.day)).filter_by(repository_id=repository.id).order_by(col(CiDay.day))
    # Today is left out: a nightly job has not missed it yet.
    today = day_of(repository.config.digest, now)
    busy = session.exec(ran.where(CiDay.runs > 0, CiDay.day >= since, CiDay.day < today)).all()
    return [
        JobHealth(
            job=job.job, last_at=job.last_at, url=job.url, stopped_on=_stopped(job.days, busy)
        )
        for job in jobs
    ]


def _stopped(reported: Sequence[date], busy: Sequence[date]) -> date | None:
    """Return the day by which a job had clearly stopped reporting, if it has.

    Only days on which other CI ran count, so that a holiday does not look like a stop.
    """
    if len(reported) < REGULAR_AFTER:
        return None
    places = [bisect_right(busy, day) for day in reported]
    longest = max(later - earlier for earlier, later in pairwise(places))
    missed = busy[places[-1] :]
    needed = max(SILENT_AFTER, 2 * longest)
    return missed[needed - 1] if len(missed) >= needed else None
