"""What one repository's runs add up to. The server and `flakybot scan` both ask this."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from bot.config.triage import Triage
from bot.model.runs import Identity, Repeats, Run, Trust
from bot.model.verdicts import Incident, Role, Sighting, Verdict
from bot.triage.affected import affected_tests
from bot.triage.companions import failing_with
from bot.triage.episodes import Episode, Episodes
from bot.triage.evidence import UNEXPLAINED
from bot.triage.incidents import incidents_in, may_change
from bot.triage.index import Index
from bot.triage.mass_failures import MOST_ACCUSED, reread_masses
from bot.triage.records import Record, began
from bot.triage.successors import successors
from bot.triage.verdicts import count_passes, verdict_of


@dataclass(frozen=True, slots=True)
class Tally:
    passes: int = 0
    failures: int = 0

    @property
    def runs(self) -> int:
        return self.passes + self.failures


def counts_against(sighting: Sighting) -> bool:
    """Whether a failure in CI goes into the test's failure rate."""
    undecided = sighting.role is Role.OPEN and sighting.origin.trust is Trust.DEFAULT
    return undecided or sighting.role in UNEXPLAINED


class History:
    """Verdicts depend on which runs were added, never on their order. Not thread-safe."""

    def __init__(self, policy: Triage) -> None:
        self.policy = policy
        self.index = Index()
        self._repeats: dict[str, dict[int, Repeats]] = {}  # by test
        self._readings: dict[tuple[str, datetime | None], Episodes] = {}
        self._incidents: list[Incident] | None = None
        self._displaced: dict[
            Record, set[str]
        ] = {}  # tests of the runs that it replaced or changed
        self._replaced: set[Identity] = set()
        self._suites: dict[frozenset[str], frozenset[str]] = {}
        self._verdicts: dict[tuple[str, datetime | None], tuple[Verdict, set[str]]] = {}

    def add(self, run: Run, weight: int = 1) -> None:
        """A run replaces an earlier one with its identity, and those that it says it replaces.

        A green one may stand for `weight` runs that are just like it.
        """
        if run.origin.identity in self._replaced:
            return
        ran = self._suites.setdefault(run.ran, run.ran)
        record = Record.of(run if ran is run.ran else replace(run, ran=ran), self.policy)
        record.weight = weight
        self._replaced.update(run.replaces)
        tests: set[str] = set()
        for identity in (run.origin.identity, *run.replaces):
            if earlier := self.index.records.get(identity):
                tests |= self.affected_by(earlier.run)
                self._remove(earlier)
        changed = self.index.add(record)
        changed += reread_masses(self.index, record, self.policy.outage_tests)
        if tests := tests.union(*(_first_failures(other) for other in changed)):
            self._displaced[record] = tests
        self._verdicts.clear()
        if changed or (
            self._incidents is not None and may_change(self.index, self._incidents, record)
        ):
            self._incidents = None

    def add_repeats(self, repeats: Repeats) -> None:
        """Repeats of a test with the id of earlier ones replace them."""
        self._repeats.setdefault(repeats.test, {})[repeats.id] = repeats
        self._verdicts.clear()

    def forget_before(self, moment: datetime) -> None:
        """Drops what finished before then. It reads every run, so once a day is enough."""
        for batches in self._repeats.values():
            for batch in [batch for batch in batches.values() if batch.finished_at < moment]:
                del batches[batch.id]
        self._verdicts.clear()
        if old := [r for r in self.index.records.values() if r.origin.finished_at < moment]:
            for record in old:
                self._remove(record)
            self._suites = {suite.ran: suite.ran for suite in self.index.suite.lists}
            self._replaced = {one for r in self.index.records.values() for one in r.run.replaces}
            self._readings.clear()
            self.index.changes.clear()

    def affected_by(self, run: Run) -> set[str]:
        """The tests whose verdict this run, already added, can change."""
        record = self.index.records.get(run.origin.identity)
        if record is None:
            return set()
        tests = affected_tests(self.index, record, self.policy.mended_after)
        return tests.union(self._displaced.get(record, ()))

    def judge(self, test: str, since: datetime | None = None) -> Verdict:
        """`since` sets aside the failures of runs that started before then, as after a fix."""
        verdict, alongside = self._judge_alone(test, since)
        others = (self._judge_alone(other, since) for other in sorted(alongside))
        companions = tuple(
            other.test for other, its in others if other.call is verdict.call and test in its
        )
        return replace(verdict, companions=companions)

    def judge_whole(self, test: str) -> Verdict:
        """On every failure, however many: slower than `judge`, and without companions."""
        reading = self._readings.setdefault((test, None), Episodes(self.index, test))
        episodes = reading.episodes(whole=True)
        return verdict_of(self.index, test, episodes, self.repeats_of(test), None, self.policy)

    def incidents(self) -> list[Incident]:
        if self._incidents is None:
            self._incidents = incidents_in(self.index, self.policy)
        return list(self._incidents)

    def tally(
        self,
        test: str,
        since: datetime | None = None,
        jobs: Collection[str] | None = None,
        trusted_only: bool = False,
    ) -> dict[str, Tally]:
        """By setting, the CI runs in which the test passed or flaked.

        With `jobs`, only their settings, and the successors of those that have stopped.
        """
        index = self.index
        since, settings = index.window(test, since), set(map(index.setting_of, jobs or ()))
        heirs = {heir: setting for setting in settings for heir in successors(index, setting)}
        passes = count_passes(index, test, since, trusted_only, heirs)
        failed: dict[str, set[object]] = {setting: set() for setting in passes}
        for sighting in filter(counts_against, self._judge_alone(test, None)[0].sightings):
            origin = sighting.origin
            if not (since and began(origin) < since) and not (
                trusted_only and origin.trust is Trust.FORK
            ):
                failed.setdefault(index.records[origin.identity].setting, set()).add(
                    origin.identity
                )
        wanted = sorted(one for one in failed if jobs is None or one in settings or one in heirs)
        return {setting: Tally(passes[setting], len(failed[setting])) for setting in wanted}

    def stands_for(self, job: str, jobs: Collection[str]) -> bool:
        """Whether a job is in the setting of one of these, or has taken over from one."""
        own, settings = self.index.setting_of(job), set(map(self.index.setting_of, jobs))
        return own in settings or any(own in successors(self.index, one) for one in settings)

    def unasked_mends(self, test: str) -> list[Episode]:
        """Lone failures of landed code, where nobody has looked at what ended them."""
        self._judge_alone(test, None)
        return [
            episode
            for episode in self._readings[test, None].episodes()
            if episode.role is Role.ISOLATED
            and episode.next_good
            and test not in episode.records[0].run.mended
        ]

    def runs_of(self, provider: str, run: str, attempt: int) -> list[Run]:
        return [record.run for record in self.index.attempt[provider, run, attempt]]

    def record_of(self, run: Run) -> Record:
        """Its record, or the one that it would get. That leaves the history as it is."""
        if (record := self.index.records.get(run.origin.identity)) is None:
            self.index.place(record := Record.of(run, self.policy))
        return record

    def repeats_of(self, test: str) -> list[Repeats]:
        batches = self._repeats.get(test, {}).values()
        return sorted(batches, key=lambda batch: (batch.finished_at, batch.id))

    def _remove(self, record: Record) -> None:
        self.index.remove(record)
        self._displaced.pop(record, None)
        self._incidents = None

    def _judge_alone(self, test: str, since: datetime | None) -> tuple[Verdict, set[str]]:
        """The verdict without its companions, and the tests that may be those."""
        if (test, since) not in self._verdicts:
            if (test, since) not in self._readings:
                self._readings[test, since] = Episodes(self.index, test, since)
            episodes = self._readings[test, since].episodes()
            repeats = [r for r in self.repeats_of(test) if not since or r.finished_at >= since]
            start = self.index.window(test, since)
            verdict = verdict_of(self.index, test, episodes, repeats, start, self.policy)
            self._verdicts[test, since] = verdict, failing_with(self.index, verdict)
        return self._verdicts[test, since]


def _first_failures(record: Record) -> set[str]:
    """Its tests that are accused, or were before it was read as an outage."""
    return record.accused.union(islice(record.failures, MOST_ACCUSED))
