"""One run as triage holds it, and whether it shows that a test passed."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from bot.model.results import Ending, Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.triage.fallout import Spread, spread_of

Place = tuple[datetime, int, str, int, str, str, str]


def began(origin: Origin) -> datetime:
    return origin.started_at or origin.finished_at


class Dots(NamedTuple):
    """The passes that a complete run counted and did not name."""

    shard: str
    files: tuple[str, ...]
    skips: int

    def cover(self, test: str, failed: "Record") -> bool:
        """Whether the test is among them, given a run of the same job in which it failed."""
        if self.shard != failed.origin.shard or self.skips > failed.run.unnamed_skips:
            return False  # one more skip may be this very test
        modules = (f.removesuffix(".py").replace("\\", ".").replace("/", ".") for f in self.files)
        return not self.files or any(f".{module}." in f".{test}" for module in modules)


@dataclass(slots=True, eq=False)
class Record:
    run: Run
    origin: Origin
    place: Place  # a total order, so that nothing depends on the order of arrival
    failures: dict[str, list[Failure]]
    spread: Spread
    dots: Dots | None
    began: datetime
    on_default: bool
    trusted: bool
    victim: str | None  # the test in which the process died or ran out of memory

    @classmethod
    def of(cls, run: Run, outage_tests: int) -> "Record":
        o = run.origin
        failures: dict[str, list[Failure]] = {}
        for failure in run.failures:
            failures.setdefault(failure.test, []).append(failure)
        complete = run.ending is Ending.FINISHED and not (run.stopped_early or run.trouble)
        counted = complete and run.unnamed_passes
        dots = Dots(o.shard, run.unnamed_in, run.unnamed_skips) if counted else None
        place = (began(o), len(o.run), o.run, o.attempt, o.provider, o.job, o.shard)
        died = [failure for failure in run.failures if failure.died]
        starved = [failure for failure in run.failures if failure.kind is Kind.OOM]
        return cls(
            run=run,
            origin=o,
            place=place,
            failures=failures,
            spread=spread_of(run, outage_tests),
            dots=dots,
            began=began(o),
            on_default=o.trust is Trust.DEFAULT,
            trusted=o.trust is not Trust.FORK,
            victim=next((f.test for f in died or starved), None),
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
        return f"#{o.pull_request}" if o.pull_request else o.branch or o.commit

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
        if test in self.run.ran:
            return True
        if not self.dots or self.origin.job != failed.origin.job:
            return False
        if self.origin.commit == failed.origin.commit and self._executed() < failed._executed():
            return False  # the same code ran fewer tests, so some were left out
        return self.dots.cover(test, failed)

    def is_attempt_of(self, other: "Record") -> bool:
        return (self.origin.provider, self.origin.run) == (other.origin.provider, other.origin.run)

    def _executed(self) -> int:
        run = self.run
        return run.unnamed_passes + len(run.ran) - len(self.failures) + len(run.failures)
