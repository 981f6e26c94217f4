"""Group a test's failures into episodes, and explain each by the runs around it.

verdicts.py then decides from the episodes whether the test is flaky or broken.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bot.model.results import Ending, Kind
from bot.model.verdicts import Role, Sighting
from bot.triage.deaths import suite_is_dying
from bot.triage.error_sources import source_of
from bot.triage.fallout import OWN_CHECKS, is_a_fault_of_code
from bot.triage.incidents import SAME_TIME, shares_outage
from bot.triage.index import NEAR, Index, after, before, between, first_since
from bot.triage.records import Record
from bot.triage.retried import (
    NIGHT,
    lapsed,
    nearest,
    passed_anew,
    passed_on_a_newer_base,
    passed_on_retry,
)

_LONGEST_LAPSE = 2  # commits: a new release of a dependency fails for longer
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True, eq=False)
class Episode:
    """One failing run, or a streak of them in one setting of the default branch."""

    records: list[Record]
    role: Role
    signature: str
    conclusive: bool = False  # enough by itself to call the test flaky
    commits: int = 0  # in a streak
    echoes: int = 0  # failures of the same code in other jobs and in pull requests
    spared: int = 0  # passes of its first commit in other jobs
    at_once: bool = False  # its first commit broke so many tests that chance is ruled out
    last_good: Record | None = None
    next_good: Record | None = None
    final_at: datetime = _NEVER  # no run that starts after this can change it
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
    """Builds one test's episodes, and caches those that new runs cannot change."""

    def __init__(self, index: Index, test: str, since: datetime | None = None) -> None:
        self.index = index
        self.test = test
        self.since = since
        self._read: dict[Record, Episode] = {}
        self._stayed: dict[Record, bool] = {}  # a wide matrix asks this of each job for each job
        self._by_final_at: list[Record] = []
        self._changes_seen = len(index.changes)

    def episodes(self, whole: bool = False) -> list[Episode]:
        self._drop_outdated()
        self._stayed.clear()
        failing = self.index.failing[self.test]
        episodes, in_streaks = [], set()
        start = self.since if whole else self.index.window(self.test, self.since)
        for record in failing[first_since(failing, start) :]:
            if record not in in_streaks:
                episode = self._read.get(record) or self._read_anew(record)
                episodes.append(episode)
                if episode.commits:
                    in_streaks.update(episode.records)
        return episodes

    def forget_before(self, moment: datetime) -> None:
        """Drop the episodes that rest on runs from before then, which the index is about to lose.

        The caller then clears `index.changes`.
        """
        self._drop_outdated()
        self._changes_seen = 0
        for record, episode in list(self._read.items()):
            if (episode.last_good or episode.records[0]).began < moment + NEAR:
                del self._read[record]
        self._by_final_at = [record for record in self._by_final_at if record in self._read]

    def _final_at(self, record: Record) -> datetime:
        return self._read[record].final_at

    def _drop_outdated(self) -> None:
        changed_from = min(self.index.changes[self._changes_seen :], default=None)
        self._changes_seen = len(self.index.changes)
        records = self._by_final_at
        while changed_from and records and self._final_at(records[-1]) >= changed_from:
            del self._read[records.pop()]

    def _read_anew(self, record: Record) -> Episode:
        episode = self._read[record] = self._alone(record) or self._in_context(record)
        if not episode.commits:
            episode.final_at = record.began + NEAR
        elif episode.next_good:
            # Later runs bear on an ended streak only through an outage, or a dying suite.
            has_died = any(run.victim == self.test for run in self.index.failing[self.test])
            episode.final_at = episode.next_good.began + (NEAR if has_died else SAME_TIME)
        insort(self._by_final_at, record, key=self._final_at)
        return episode

    def _in_context(self, record: Record) -> Episode:
        if record.on_default:
            return self._streak(record)
        episode = Episode([record], self._role_in_change(record), record.signature(self.test))
        if episode.role is not Role.OPEN:
            return episode
        if record.on_release:
            episode.last_good, episode.next_good = (
                next((r for r in self._in_change(side, record) if not r.failed(self.test)), None)
                for side in (before, after)
            )
            if episode.next_good:
                episode.role = Role.STEADY if record.run.mended.get(self.test) else Role.ISOLATED
        elif passed_on_a_newer_base(self.index, self.test, record):
            episode.role = Role.ISOLATED
        return episode

    def _alone(self, record: Record) -> Episode | None:
        """Return the episode of a failure that its own run or a retry explains, else None."""
        test, spread = self.test, record.spread
        signature = record.signature(test)
        if role := spread.excused.get(test):
            return Episode([record], role, signature)
        if suite_is_dying(self.index, record, test) or shares_outage(self.index, record, test):
            return Episode([record], Role.OUTAGE, signature)
        if self._stayed_failed(record) and not lapsed(self.index, test, record):
            return None
        if test == spread.first_hit:
            return Episode([record], Role.OPEN, signature)
        killed = any(
            failure.died and (record.run.ending is Ending.KILLED or failure.kind is Kind.OOM)
            for failure in record.failures[test]
        )
        conclusive = record.has_landed and not killed and test not in spread.doubtful
        return Episode([record], Role.RETRIED, signature, conclusive)

    def _stayed_failed(self, record: Record) -> bool:
        if record not in self._stayed:
            retried = record.failed(self.test) and passed_on_retry(self.index, self.test, record)
            self._stayed[record] = record.failed(self.test) and not retried
        return self._stayed[record]

    def _walk(self, line: Iterable[Record], start: Record) -> tuple[list[Record], Record | None]:
        """Return the failures in `line` up to the first pass, and that pass."""
        failures: list[Record] = []
        for record in line:
            if record.passed(self.test, start):
                return failures, record
            if record.failed(self.test) and not self._alone(record):
                failures.append(record)
        return failures, None

    def _streak(self, record: Record) -> Episode:
        test, line = self.test, self.index.default[record.setting]
        earlier, last_good = self._walk(before(line, record), record)
        later, next_good = self._walk(after(line, record), record)
        earlier = [r for r in reversed(earlier) if not self.since or r.began >= self.since]
        records = [*earlier, record, *later]
        first = records[0]
        streak = Episode(records, Role.STEADY, records[-1].signature(test))
        streak.last_good, streak.next_good = last_good, next_good
        streak.commits, streak.echoes = _commits(records), self._echoes(streak)
        if streak.echoes:
            others = (r for r in self.index.commit[first.origin.commit] if r.on_default)
            streak.spared = sum(
                r.setting != first.setting and r.passed(test, first) for r in others
            )
        if first.spread.broke:
            streak.at_once = bool(last_good) and _needs_no_repeat(first, test)
        elif next_good is None or test == first.spread.first_hit:
            streak.role = Role.OPEN
        elif streak.echoes and not self._moved_to_another_job(records[-1], next_good):
            pass
        elif streak.commits == 1 and passed_anew(self.index, test, records[-1]):
            streak.role, streak.conclusive = Role.RETRIED, test not in first.spread.doubtful
        elif streak.commits <= _LONGEST_LAPSE and _changed_nothing(last_good, first):
            streak.role = Role.ISOLATED
        elif len(records) == 1 and not first.run.mended.get(test):
            # To go back to the very code that passed before is a revert.
            reverted = last_good and last_good.origin.code == next_good.origin.code
            if not reverted or next_good.origin.code == first.origin.code:
                streak.role = Role.ISOLATED
        return streak

    def _moved_to_another_job(self, failed: Record, passed: Record) -> bool:
        """Return whether the same code passed here next, as a job that had passed failed alike.

        A bad commit or an outage fails the same jobs until it ends. A frequent flake moves about.
        """
        if failed.origin.code != passed.origin.code:
            return False
        then, now = (self.index.attempt[run.origin.identity[:3]] for run in (failed, passed))
        spared = {job.setting for job in then if job.passed(self.test, failed)}
        return any(job.setting in spared for job in self._failing_alike(now, failed))

    def _echoes(self, streak: Episode) -> int:
        """Count the same failure in the commit's other jobs, and in pull requests built on it."""
        first, test = streak.records[0], self.test
        setting, commit = first.setting, first.origin.commit
        failing = (r for r in self.index.commit[commit] if test in r.failures)
        others = [r for r in failing if r.on_default and r.setting != setting]
        end = min(first.began + NEAR, streak.next_good.began if streak.next_good else _NEVER)
        built_on_it = [
            r
            for r in between(self.index.proposed[setting], first.began, end)
            if r.trusted and r.origin.base in ("", commit) and not (r.on_release or r.origin.target)
        ]
        echoes = len(self._failing_alike(others, first))
        inherited = len(self._failing_alike(built_on_it, first))
        spared = sum(r.passed(test, first) for r in built_on_it)
        return echoes + (inherited if inherited >= spared else 0)

    def _failing_alike(self, records: Iterable[Record], like: Record) -> list[Record]:
        test, signature = self.test, like.signature(self.test)
        alike = (r for r in records if r.failed(test) and r.signature(test) == signature)
        return list(filter(self._stayed_failed, alike))

    def _role_in_change(self, record: Record) -> Role:
        if self._failing_alike(self.failing_bases(record), record):
            return Role.INHERITED
        again = [r for r in self.index.same_code(record) if r is not record]
        again += [*self._in_change(before, record), *self._in_change(after, record)]
        return Role.OWN if self._failing_alike(again, record) else Role.OPEN

    def _in_change(
        self, side: Callable[[Sequence[Record], Record], Iterator[Record]], record: Record
    ) -> list[Record]:
        """Return the previous or next run of its pull request or branch, if there is one."""
        line = side(self.index.change[record.change], record)
        return nearest(self.test, (r for r in line if r.setting == record.setting), record)

    def failing_bases(self, record: Record) -> list[Record]:
        return list(filter(self._stayed_failed, self.bases(record)))

    def bases(self, record: Record) -> list[Record]:
        """Return the nearest runs of what a change was built on: a branch or a queue entry."""
        index, own = self.index, record.setting
        if record.on_release:
            return []
        if target := record.origin.target:
            lines = {own: [r for r in index.change[target] if r.setting == own]}
        elif next(before(index.default[own], record), None):
            lines = {own: index.default.lists[own]}
        else:
            lines = index.default.lists
        near = [
            base
            for base in index.commit[record.origin.base]
            if (base.setting in lines if base.on_default else base.origin.in_queue)
            and base.began < record.began + NEAR
        ]
        for line in lines.values():
            near += nearest(self.test, before(line, record), record)
            near += nearest(self.test, after(line, record), record)
        return near


def _changed_nothing(good: Record | None, bad: Record) -> bool:
    """Return whether both runs had the same code and the same recorded settings."""
    return bool(good and (good.origin.code, good.origin.env) == (bad.origin.code, bad.origin.env))


def _needs_no_repeat(mass: Record, test: str) -> bool:
    """Return whether one mass failure shows that its commit broke this test.

    One assertion in shared code fails many tests just as well when an earlier test left a flag set.
    """
    failure = mass.failures[test][0]
    if failure.kind in OWN_CHECKS and source_of(failure):
        return False
    # A flake that happens to fail in the same run has an error of its own.
    is_alike = sum(other.signature == failure.signature for other in mass.run.failures) > 1
    return is_alike and is_a_fault_of_code(failure)


def _commits(streak: Sequence[Record]) -> int:
    """Count a streak's commits. A run 12 hours later counts again: dependencies may differ."""
    counted: dict[str, Record] = {}
    count = 0
    for record in streak:
        last = counted.get(record.origin.code)
        if not last or (not record.is_attempt_of(last) and record.began - last.began >= NIGHT):
            counted[record.origin.code] = record
            count += 1
    return count
