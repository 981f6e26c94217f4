"""One run as triage holds it, and whether it shows that a test passed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.config.triage import Triage
from bot.model.results import Ending, Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.triage.branches import on_release
from bot.triage.dots import Dots, counts_passes
from bot.triage.fallout import Spread, spread_of

Place = tuple[datetime, int, str, int, str, str, str]


def began(origin: Origin) -> datetime:
    return origin.started_at or origin.finished_at


def same_versions(one: Origin, other: Origin) -> bool:
    """Whether no recorded setting or dependency differs. Hosted runners' images come mixed."""
    names = (one.env.keys() & other.env.keys()) - {"runner image"}
    return one.env is other.env or all(one.env[name] == other.env[name] for name in names)


@dataclass(slots=True, eq=False)
class Record:
    run: Run
    origin: Origin
    place: Place  # a total order, so that nothing depends on the order of arrival
    failures: dict[str, list[Failure]]
    spread: Spread
    mass: Failure | None  # a sample, where a great many tests failed at once
    dots: Dots | None  # of a complete run with passes that it does not name
    began: datetime
    on_default: bool
    on_release: bool
    trusted: bool
    victim: str | None  # the test in which the process died or ran out of memory
    # The index keeps these three true, as it learns which jobs are shards.
    setting: str  # its job, without a shard's number
    shard: str
    beside: Sequence["Record"] = ()  # the shards of its attempt, itself among them
    weight: int = 1  # how many equal green runs it stands for

    @classmethod
    def of(cls, run: Run, policy: Triage) -> "Record":
        o = run.origin
        failures: dict[str, list[Failure]] = {}
        for failure in run.failures:
            failures.setdefault(failure.test, []).append(failure)
        place = (began(o), len(o.run), o.run, o.attempt, o.provider, o.job, o.shard)
        died = [failure for failure in run.failures if failure.died]
        starved = [failure for failure in run.failures if failure.kind is Kind.OOM]
        spread = spread_of(run, policy.outage_tests)
        return cls(
            run=run,
            origin=o,
            place=place,
            failures=failures,
            spread=spread,
            mass=spread.outage,
            dots=Dots.of(run) if counts_passes(run) else None,
            began=began(o),
            on_default=o.trust is Trust.DEFAULT,
            on_release=on_release(o, policy),
            trusted=o.trust is not Trust.FORK,
            victim=next((f.test for f in died or starved), None),
            setting=o.job,
            shard=o.shard,
        )

    @property
    def accused(self) -> set[str]:
        """The tests that failed, but for fallout and outages."""
        return self.failures.keys() - self.spread.excused.keys()

    @property
    def death(self) -> Ending | None:
        """How the process died. Running out of memory counts as a kill, even if it went on."""
        if self.run.ending in (Ending.CRASH, Ending.KILLED, Ending.TIMEOUT):
            return self.run.ending
        return Ending.KILLED if self.victim else None

    @property
    def change(self) -> str:
        """The pull request or branch whose code it tested."""
        o = self.origin
        is_pull = o.pull_request and not self.on_release
        return f"#{o.pull_request}" if is_pull else o.branch or o.commit

    @property
    def has_landed(self) -> bool:
        """Whether its code stands on the default branch or a release branch."""
        return self.on_default or self.on_release

    @property
    def lacks_secrets(self) -> bool:
        return self.origin.from_fork or not self.trusted

    def signature(self, test: str) -> str:
        cases = self.failures[test]
        if len(cases) == 1:
            return cases[0].signature
        return next((case for case in cases if not case.recovered), cases[0]).signature

    def failed(self, test: str) -> bool:
        """It failed to the end, and not as part of an outage or of fallout."""
        cases = self.failures.get(test)
        if not cases or test in self.spread.excused:
            return False
        return not all(case.recovered for case in cases)

    def passed(self, test: str, failed: "Record") -> bool:
        """`failed` is a run in which the test failed: it shows what dots would stand for."""
        if self.origin.cancelled:
            return False
        if cases := self.failures.get(test):
            return all(case.recovered for case in cases)
        if test not in self.run.ran and not self._has_dot_for(test, failed):
            return False
        if self.origin.red is False or not self.run.invocations:
            return True
        # A red job may have stopped before the step or session in which the test fails.
        where = failed.failures[test][0].invocation
        is_cut_short = set(self.run.invocations) < set(failed.run.invocations)
        return not (is_cut_short and where and where not in self.run.invocations)

    def is_attempt_of(self, other: "Record") -> bool:
        return (self.origin.provider, self.origin.run) == (other.origin.provider, other.origin.run)

    def _has_dot_for(self, test: str, failed: "Record") -> bool:
        dots, others = self.dots, [one for one in self.beside if one is not self]
        if not dots or any(test in other.failures for other in others):
            return False
        then = failed.dots or Dots.of(failed.run)
        if self.shard != failed.shard:  # the test has moved here only if its whole file has
            file = dots.file_of(test)
            if not file or any(file in other.run.unnamed_in for other in others):
                return False
        elif dots.executed < then.executed:
            # The same code ran fewer tests, so some were left out. Or it is another suite.
            is_other_job = self.setting != failed.setting and not dots.files
            if self.origin.code == failed.origin.code or is_other_job:
                return False
        return dots.cover(test, then)
