"""Hold one repository's recent runs, and derive test verdicts and incidents from them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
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
from bot.triage.passes import EVERY_BRANCH, TRUSTED, Passes
from bot.triage.records import Record
from bot.triage.shared_causes import SharedCauses
from bot.triage.successors import successors
from bot.triage.verdicts import verdict_of

WINDOW = timedelta(days=90)  # how far back a history goes


@dataclass(frozen=True, slots=True)
class Tally:
    passes: int = 0
    failures: int = 0

    @property
    def runs(self) -> int:
        return self.passes + self.failures


def counts_against(sighting: Sighting) -> bool:
    """Return whether a failure in CI counts toward the test's failure rate."""
    undecided = sighting.role is Role.OPEN and sighting.origin.trust is Trust.DEFAULT
    return undecided or sighting.role in UNEXPLAINED


class History:
    """A repository's recent runs, and the verdicts on its tests.

    Verdicts depend on which runs were added, never on their order. Not thread-safe.
    """

    def __init__(self, policy: Triage) -> None:
        self.policy = policy
        self.index = Index()
        self.causes = SharedCauses(self.index)
        self.passes = Passes(self.index)
        self._repeats: dict[str, dict[int, Repeats]] = {}  # by test
        self._readings: dict[tuple[str, datetime | None], Episodes] = {}
        self._incidents: list[Incident] | None = None
        self._displaced: dict[
            Record, set[str]
        ] = {}  # tests of the runs that it replaced or changed
        self._replaced: set[Identity] = set()
        self._suites: dict[frozenset[str], frozenset[str]] = {}
        self._flaked: tuple[Verdict | None, set[Record]] = None, set()  # the last one asked for
        self._verdicts: dict[tuple[str, datetime | None], tuple[Verdict, set[str]]] = {}

    def add(self, run: Run, weight: int = 1) -> None:
        """Add a run, in place of any with its identity and of those in `run.replaces`.

        A green run may stand for `weight` identical runs.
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
                tests |= self.causes.update([earlier])
        changed = self.index.add(record)
        changed += reread_masses(self.index, record, self.policy.outage_tests)
        # A retry can show that the error of an earlier run was not its pull request's doing.
        retried = (other for other in self.index.same_code(record) if not other.has_landed)
        tests |= self.causes.update([record, *changed, *retried])
        if tests := tests.union(*(_first_failures(other) for other in changed)):
            self._displaced[record] = tests
        self._verdicts.clear()
        if (changed or self.causes.shared()) or (
            self._incidents is not None and may_change(self.index, self._incidents, record)
        ):
            self._incidents = None

    def add_repeats(self, repeats: Repeats) -> None:
        """Add the result of the bot's reruns, in place of an earlier one with its id."""
        self._repeats.setdefault(repeats.test, {})[repeats.id] = repeats
        self._verdicts.clear()

    def forget_before(self, moment: datetime) -> set[str]:
        """Drop what finished before then, and return the tests that have lost a failure.

        It reads every run, so once a day is enough.
        """
        for batches in self._repeats.values():
            for batch in [batch for batch in batches.values() if batch.finished_at < moment]:
                del batches[batch.id]
        self._verdicts.clear()
        if old := [r for r in self.index.records.values() if r.origin.finished_at < moment]:
            for reading in self._readings.values():
                reading.forget_before(moment)
            settings = {record: record.setting for record in self.index.records.values()}
            for record in old:
                self._remove(record)
            self._suites = {suite.ran: suite.ran for suite in self.index.suite.lists}
            self._replaced = {
                identity for r in self.index.records.values() for identity in r.run.replaces
            }
            is_regrouped = any(record.setting != settings[record] for record in settings)
            self._readings = {
                key: reading
                for key, reading in self._readings.items()
                if self.index.failing[reading.test] and not is_regrouped
            }
            self.index.changes.clear()
        return self.causes.update(old).union(*(record.accused for record in old))

    def affected_by(self, run: Run) -> set[str]:
        """Return the tests whose verdict this run, already added, can change."""
        record = self.index.records.get(run.origin.identity)
        if record is None:
            return set()
        tests = affected_tests(self.index, record, self.policy.mended_after)
        return tests.union(self._displaced.get(record, ()))

    def judge(self, test: str, since: datetime | None = None) -> Verdict:
        """Return a test's verdict. Failures in runs that started before `since` are ignored."""
        verdict, alongside = self._judge_alone(test, since)
        others = (self._judge_alone(other, since) for other in sorted(alongside))
        companions = tuple(
            other.test for other, its in others if other.call is verdict.call and test in its
        )
        return replace(verdict, companions=companions) if companions else verdict

    def judge_whole(self, test: str) -> Verdict:
        """Judge on every failure, not only the latest. Slower, and finds no companions."""
        if self.index.window(test) is None:
            return self._judge_alone(test, None)[0]
        reading = self._readings.setdefault((test, None), Episodes(self.index, test))
        return self._verdict(test, reading.episodes(whole=True), self.repeats_of(test), None)

    def incidents(self) -> list[Incident]:
        if self._incidents is None:
            self._incidents = incidents_in(self.index, self.causes, self.policy)
        return list(self._incidents)

    def tally(
        self,
        test: str,
        since: datetime | None = None,
        jobs: Collection[str] | None = None,
        trusted_only: bool = False,
    ) -> dict[str, Tally]:
        """Count, by setting, the CI runs in which the test passed or flaked.

        With `jobs`, count only their settings, and the successors of those that have stopped.
        """
        since = self.index.window(test, since)
        passes, wanted = self._passes_in(test, since, jobs, trusted_only)
        failed = Counter(
            record.setting
            for record in self._flaked_in(test)
            if (not since or record.began >= since) and (record.trusted or not trusted_only)
        )
        return {
            setting: Tally(passes.get(setting, 0), failed.get(setting, 0))
            for setting in sorted({*passes, *failed})
            if jobs is None or setting in wanted
        }

    def trusted_passes(self, test: str, since: datetime | None, jobs: Collection[str]) -> int:
        """Count the passes that `tally` would, without forks' and without judging the test."""
        passes, wanted = self._passes_in(test, self.index.window(test, since), jobs, True)
        return sum(passes[setting] for setting in wanted)

    def stands_for(self, job: str, jobs: Collection[str]) -> bool:
        """Return whether `job` has the setting of one of `jobs`, or has replaced one."""
        own, settings = self.index.setting_of(job), set(map(self.index.setting_of, jobs))
        return own in settings or any(
            own in successors(self.index, setting) for setting in settings
        )

    def unchecked_for_fix(self, test: str) -> list[Episode]:
        """Return isolated failures not yet checked for a revert or edit that fixed them."""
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
        """Return the run's record. For a run that was not added, build one without adding it."""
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

    def _passes_in(
        self, test: str, since: datetime | None, jobs: Collection[str] | None, trusted_only: bool
    ) -> tuple[Counter[str], set[str]]:
        """Return the passes in every setting, and the settings that stand for `jobs`."""
        settings = set(map(self.index.setting_of, jobs or ()))
        replaced = {new: old for old in settings for new in successors(self.index, old)}
        trusts = TRUSTED if trusted_only else EVERY_BRANCH
        return self.passes.count(test, since, trusts, replaced), settings.union(replaced)

    def _flaked_in(self, test: str) -> set[Record]:
        """Return the runs that go into the test's failure rate."""
        verdict = self._judge_alone(test, None)[0]
        if self._flaked[0] is not verdict:
            origins = (sighting.origin for sighting in filter(counts_against, verdict.sightings))
            self._flaked = verdict, {self.index.records[origin.identity] for origin in origins}
        return self._flaked[1]

    def _verdict(
        self, test: str, episodes: list[Episode], repeats: list[Repeats], start: datetime | None
    ) -> Verdict:
        return verdict_of(
            self.index, self.passes, self.causes, test, episodes, repeats, start, self.policy
        )

    def _judge_alone(self, test: str, since: datetime | None) -> tuple[Verdict, set[str]]:
        """Return the verdict without companions, and the candidates for those."""
        if (test, since) not in self._verdicts:
            if (test, since) not in self._readings:
                self._readings[test, since] = Episodes(self.index, test, since)
            episodes = self._readings[test, since].episodes()
            repeats = [r for r in self.repeats_of(test) if not since or r.finished_at >= since]
            start = self.index.window(test, since)
            verdict = self._verdict(test, episodes, repeats, start)
            self._verdicts[test, since] = verdict, failing_with(self.index, verdict)
        return self._verdicts[test, since]


def _first_failures(record: Record) -> set[str]:
    """Return the run's accused tests, and those that were before it was found an outage."""
    return record.accused.union(islice(record.failures, MOST_ACCUSED))
