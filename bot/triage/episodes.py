"""A test's failures, grouped and explained by the runs around them.

This is the first look, which does not yet know whether the test is a flake.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from bot.model.results import Ending, Kind
from bot.model.verdicts import Role, Sighting
from bot.triage.deaths import suite_is_dying
from bot.triage.incidents import shares_outage
from bot.triage.index import NEAR, Index, after, before, between, first_since
from bot.triage.records import Record

_NIGHT = timedelta(hours=12)
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True, eq=False)
class Episode:
    """One failing run, or a streak of them in one job of the default branch."""

    records: list[Record]
    role: Role
    signature: str
    conclusive: bool = False  # enough by itself to call the test flaky
    commits: int = 0  # in a streak
    echoes: int = 0  # failures of the same code in other jobs and in pull requests
    last_good: Record | None = None
    next_good: Record | None = None
    _sightings: dict[Role, list[Sighting]] = field(default_factory=dict)

    def sightings(self, test: str, role: Role) -> list[Sighting]:
        if role not in self._sightings:
            self._sightings[role] = [
                Sighting(record.origin, failure, role)
                for record in self.records
                for failure in record.failures[test]
            ]
        return self._sightings[role]


class Episodes:
    """Reads the failures of one test, and remembers the episodes that new runs cannot change."""

    def __init__(self, index: Index, test: str, since: datetime | None = None) -> None:
        self.index = index
        self.test = test
        self.since = since
        self._read: dict[Record, Episode] = {}
        self._by_settling: list[Record] = []
        self._changes_seen = len(index.changes)

    def episodes(self, whole: bool = False) -> list[Episode]:
        self._drop_outdated()
        failing = self.index.failing[self.test]
        episodes, told = [], set()
        start = self.since if whole else self.index.window(self.test, self.since)
        for record in failing[first_since(failing, start) :]:
            if record not in told:
                episode = self._read.get(record) or self._read_anew(record)
                episodes.append(episode)
                if episode.commits:
                    told.update(episode.records)
        return episodes

    def _settled(self, record: Record) -> datetime:
        """No run that starts after this can change the record's episode."""
        episode = self._read[record]
        if not episode.commits:
            return record.began + NEAR
        return episode.next_good.began + NEAR if episode.next_good else _NEVER

    def _drop_outdated(self) -> None:
        changed_from = min(self.index.changes[self._changes_seen :], default=None)
        self._changes_seen = len(self.index.changes)
        records = self._by_settling
        while changed_from and records and self._settled(records[-1]) >= changed_from:
            del self._read[records.pop()]

    def _read_anew(self, record: Record) -> Episode:
        self._read[record] = self._alone(record) or self._in_context(record)
        insort(self._by_settling, record, key=self._settled)
        return self._read[record]

    def _in_context(self, record: Record) -> Episode:
        if record.on_default:
            return self._streak(record)
        return Episode([record], self._role_in_change(record), record.signature(self.test))

    def _alone(self, record: Record) -> Episode | None:
        """The failures that their own run, or a retry of it, explains."""
        test, spread = self.test, record.spread
        signature = record.signature(test)
        if role := spread.excused.get(test):
            return Episode([record], role, signature)
        if suite_is_dying(self.index, record, test) or shares_outage(self.index, record, test):
            return Episode([record], Role.OUTAGE, signature)
        if record.failed(test) and not (self._passed_on_retry(record) or self._lapsed(record)):
            return None
        if test == spread.first_hit:
            return Episode([record], Role.OPEN, signature)
        killed = any(
            failure.died and (record.run.ending is Ending.KILLED or failure.kind is Kind.OOM)
            for failure in record.failures[test]
        )
        conclusive = record.on_default and not killed and test not in spread.doubtful
        return Episode([record], Role.RETRIED, signature, conclusive)

    def _passes_of_same_code(self, record: Record) -> list[Record]:
        origin = record.origin
        return [
            other
            for other in self.index.commit[origin.commit]
            if other.origin.job == origin.job
            and other.on_default == record.on_default
            and (other.trusted or not record.trusted)
            and (not origin.base or other.origin.base in ("", origin.base))
            and other.passed(self.test, record)
        ]

    def _passed_on_retry(self, record: Record) -> bool:
        return any(
            other.place > record.place and (other.is_attempt_of(record) or not record.on_default)
            for other in self._passes_of_same_code(record)
        )

    def _passed_anew(self, record: Record) -> bool:
        """A later run of the same commit passed, with nothing else changed."""
        passes = self._passes_of_same_code(record)
        return any(r.place > record.place and r.origin.env == record.origin.env for r in passes)

    def _lapsed(self, record: Record) -> bool:
        """It passed, then failed on a re-run. A new dependency does that too, but keeps it up."""
        if not any(
            other.is_attempt_of(record) and other.origin.env == record.origin.env
            for other in self._passes_of_same_code(record)
        ):
            return False
        line = after(self.index.default[record.origin.job], record)
        later = (r for r in line if not r.is_attempt_of(record))
        return not any(r.failed(self.test) for r in self._nearest(later, record))

    def _nearest(self, records: Iterable[Record], failed: Record) -> list[Record]:
        """The first of them in which the test passed or failed, if that is near enough."""
        near = takewhile(lambda r: abs(r.began - failed.began) < NEAR, records)
        ran = (r for r in near if r.failed(self.test) or r.passed(self.test, failed))
        return list(islice(ran, 1))

    def _walk(self, line: Iterable[Record], start: Record) -> tuple[list[Record], Record | None]:
        """The failures up to the next pass, and that pass."""
        failures: list[Record] = []
        for record in line:
            if record.passed(self.test, start):
                return failures, record
            if record.failed(self.test) and not self._alone(record):
                failures.append(record)
        return failures, None

    def _streak(self, record: Record) -> Episode:
        line = self.index.default[record.origin.job]
        earlier, last_good = self._walk(before(line, record), record)
        later, next_good = self._walk(after(line, record), record)
        earlier = [r for r in reversed(earlier) if not self.since or r.began >= self.since]
        records = [*earlier, record, *later]
        first = records[0]
        streak = Episode(records, Role.STEADY, records[-1].signature(self.test))
        streak.last_good, streak.next_good = last_good, next_good
        streak.commits, streak.echoes = _commits(records), self._echoes(streak)
        if next_good is None or self.test == first.spread.first_hit:
            streak.role = Role.OPEN
        elif streak.commits == 1 and not streak.echoes and self._passed_anew(records[-1]):
            streak.role, streak.conclusive = Role.RETRIED, self.test not in first.spread.doubtful
        elif len(records) == 1 and not streak.echoes:
            streak.role = Role.ISOLATED
        return streak

    def _echoes(self, streak: Episode) -> int:
        """Chance seldom strikes one commit twice, and a bad commit fails wherever it runs."""
        first, test = streak.records[0], self.test
        job, commit = first.origin.job, first.origin.commit
        others = [r for r in self.index.commit[commit] if r.on_default and r.origin.job != job]
        end = min(first.began + NEAR, streak.next_good.began if streak.next_good else _NEVER)
        built_on_it = [
            r
            for r in between(self.index.proposed[job], first.began, end)
            if r.trusted and r.origin.base in ("", commit)
        ]
        echoes = len(self._failing_alike(others, first))
        inherited = len(self._failing_alike(built_on_it, first))
        spared = sum(r.passed(test, first) for r in built_on_it)
        return echoes + (inherited if inherited >= spared else 0)

    def _failing_alike(self, records: Iterable[Record], like: Record) -> list[Record]:
        test, signature = self.test, like.signature(self.test)
        alike = (r for r in records if r.failed(test) and r.signature(test) == signature)
        return [record for record in alike if not self._passed_on_retry(record)]

    def _role_in_change(self, record: Record) -> Role:
        if self._failing_alike(self.failing_bases(record), record):
            return Role.INHERITED
        change = self.index.change[record.change]
        again = [r for r in self.index.commit[record.origin.commit] if r is not record]
        for side in (before, after):
            same_job = (r for r in side(change, record) if r.origin.job == record.origin.job)
            again += self._nearest(same_job, record)
        return Role.OWN if self._failing_alike(again, record) else Role.OPEN

    def failing_bases(self, record: Record) -> list[Record]:
        """Of the default-branch runs nearest to what a change was built on, those that failed."""
        default = self.index.default
        job = record.origin.job
        jobs = [job] if next(before(default[job], record), None) else list(default.lists)
        near = [
            base
            for base in self.index.commit[record.origin.base]
            if base.on_default and base.origin.job in jobs and base.began < record.began + NEAR
        ]
        for line in (default[name] for name in jobs):
            near += self._nearest(before(line, record), record)
            near += self._nearest(after(line, record), record)
        return [r for r in near if r.failed(self.test) and not self._passed_on_retry(r)]


def _commits(streak: Sequence[Record]) -> int:
    """A nightly run of an unchanged commit counts as another: what it installs has moved on."""
    counted: dict[str, Record] = {}
    count = 0
    for record in streak:
        last = counted.get(record.origin.commit)
        if not last or (not record.is_attempt_of(last) and record.began - last.began >= _NIGHT):
            counted[record.origin.commit] = record
            count += 1
    return count
