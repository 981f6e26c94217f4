"""What one repository's runs add up to. The server and `flakybot scan` both ask this."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from bot.config.triage import Triage
from bot.model.runs import Repeats, Run, Trust
from bot.model.verdicts import Incident, Role, Sighting, Verdict
from bot.triage.affected import affected_tests
from bot.triage.companions import failing_with
from bot.triage.episodes import Episodes
from bot.triage.evidence import UNEXPLAINED
from bot.triage.incidents import incidents_in, may_change
from bot.triage.index import Index
from bot.triage.records import Record, began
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
        self._displaced: dict[Record, set[str]] = {}  # what the run that it replaced bore on
        self._suites: dict[frozenset[str], frozenset[str]] = {}
        self._verdicts: dict[tuple[str, datetime | None], tuple[Verdict, set[str]]] = {}

    def add(self, run: Run) -> None:
        """A run with the identity of an earlier one replaces it."""
        ran = self._suites.setdefault(run.ran, run.ran)
        record = Record.of(
            run if ran is run.ran else replace(run, ran=ran), self.policy.outage_tests
        )
        if earlier := self.index.records.get(run.origin.identity):
            self._displaced[record] = self.affected_by(run)
            self._remove(earlier)
        self.index.add(record)
        self._verdicts.clear()
        if self._incidents is not None and may_change(self.index, self._incidents, record):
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
        """By job, the CI runs in which the test passed or flaked."""
        since = self.index.window(test, since)
        passes = count_passes(self.index, test, since, trusted_only)
        failed: dict[str, set[object]] = {job: set() for job in passes}
        for sighting in filter(counts_against, self._judge_alone(test, None)[0].sightings):
            origin = sighting.origin
            if not (since and began(origin) < since) and not (
                trusted_only and origin.trust is Trust.FORK
            ):
                failed.setdefault(origin.job, set()).add(origin.identity)
        wanted = sorted(job for job in failed if jobs is None or job in jobs)
        return {job: Tally(passes[job], len(failed[job])) for job in wanted}

    def runs_of(self, provider: str, run: str, attempt: int) -> list[Run]:
        return [record.run for record in self.index.attempt[provider, run, attempt]]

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
