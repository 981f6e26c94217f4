"""Wrap a CI run with the facts that triage derives, such as whether a test passed in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from bot.config.triage import Triage
from bot.model.results import Ending, Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.triage.branches import on_release
from bot.triage.containers import has_member, member_prefix
from bot.triage.dots import Dots, counts_passes
from bot.triage.error_sources import Source, source_of
from bot.triage.fallout import Spread, spread_of

Place = tuple[datetime, int, str, int, str, str, str]
_MOST_STACKS_READ = 200  # of one run


def began(origin: Origin) -> datetime:
    return origin.started_at or origin.finished_at


def same_versions(first: Origin, other: Origin) -> bool:
    """Return whether the recorded settings agree. The runner image varies, and is ignored."""
    names = (first.env.keys() & other.env.keys()) - {"runner image"}
    return first.env is other.env or all(first.env[name] == other.env[name] for name in names)


def struck_in(failures: dict[str, list[Failure]], spread: Spread) -> dict[Source, list[str]]:
    """Group the tests that no outage or fallout explains by the source of their error."""
    struck: dict[Source, list[str]] = {}
    unexplained = (test for test in failures if test not in spread.excused)
    for test in islice(unexplained, _MOST_STACKS_READ):
        if source := source_of(failures[test][0]):
            struck.setdefault(source, []).append(test)
    return struck


@dataclass(slots=True, eq=False)
class Record:
    run: Run
    origin: Origin
    place: Place  # a total order, so that nothing depends on the order of arrival
    failures: dict[str, list[Failure]]
    spread: Spread
    struck: dict[Source, list[str]]  # tests, by an error that could strike any test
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
            struck=struck_in(failures, spread),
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
        """Return the tests that failed, other than as fallout or in an outage."""
        return self.failures.keys() - self.spread.excused.keys()

    @property
    def death(self) -> Ending | None:
        """Return how the process died.

        Running out of memory counts as a kill, even if it went on.
        """
        if self.run.ending in (Ending.CRASH, Ending.KILLED, Ending.TIMEOUT):
            return self.run.ending
        return Ending.KILLED if self.victim else None

    @property
    def change(self) -> str:
        """Return the pull request or branch whose code it tested."""
        o = self.origin
        is_pull = o.pull_request and not self.on_release
        return f"#{o.pull_request}" if is_pull else o.branch or o.commit

    @property
    def has_landed(self) -> bool:
        """Return whether its code stands on the default branch or a release branch."""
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
        """Return whether all attempts at the test failed, and not as fallout or in an outage."""
        cases = self.failures.get(test)
        if not cases or test in self.spread.excused:
            return False
        return not all(case.recovered for case in cases)

    def passed(self, test: str, failed: "Record") -> bool:
        """Return whether the test passed here. An unnamed pass is inferred from `failed`."""
        if self.origin.cancelled:
            return False
        if cases := self.failures.get(test):
            return all(case.recovered for case in cases)
        if test not in self.run.ran and not self._ran_unnamed(test, failed):
            return False
        if self.origin.red is False or not self.run.invocations:
            return True
        failure = failed.failures[test][0]
        where = failure.invocation
        if failure.framework == "maven" and where.lstrip().startswith("("):
            return True  # modules are only numbered, and a class runs in one of them
        # A red job may have stopped before the step or session in which the test fails.
        is_cut_short = set(self.run.invocations) < set(failed.run.invocations)
        return not (is_cut_short and where and where not in self.run.invocations)

    def is_attempt_of(self, other: "Record") -> bool:
        return (self.origin.provider, self.origin.run) == (other.origin.provider, other.origin.run)

    def prefix_of(self, test: str) -> str:
        """If what failed here is a whole class or file, return how its tests' keys begin."""
        failure = self.failures[test][0]
        return member_prefix(failure.case, failure.framework)

    def _ran_unnamed(self, test: str, failed: "Record") -> bool:
        """Return whether it ran as a dot, or is a class or file whose tests ran."""
        prefix = failed.prefix_of(test)
        if prefix and self.run.ending is Ending.FINISHED and has_member(self.run.ran, prefix):
            return True
        if not (dots := self.dots):
            return False
        others = [shard for shard in self.beside if shard is not self]
        if any(test in other.failures for other in others):
            return False
        if prefix and dots.files:  # a skip of one of its tests does not bear on the whole
            return dots.file_of(prefix) is not None
        if not dots.file_of(test) and failed.failures[test][0].group in dots.files:
            return True  # a Ginkgo spec, whose whole package has passed
        then = failed.dots or Dots.of(failed.run)
        if self.shard != failed.shard:  # the test has moved here only if its whole file has
            file = dots.file_of(test)
            if not file or any(file in other.run.unnamed_in for other in others):
                return False
        elif dots.executed < then.executed and not dots.ran_as_much_of(test, then):
            # The same code ran fewer tests, so some were left out. Or it is another suite.
            is_other_job = self.setting != failed.setting and not dots.files
            if self.origin.code == failed.origin.code or is_other_job:
                return False
        return dots.cover(test, then)
