"""Check new and edited tests for flakiness within a time budget: repeat each, then diagnose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from bot.model.frameworks import framework_named
from bot.model.names import without_case
from bot.model.sent_fields import MAX_ID
from bot.model.trials import Cause, ChangedTest, Verified
from bot.runner.causes import causes_of
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Lab
from bot.runner.drivers.base import Driver
from bot.runner.processes import Processes, cores
from bot.runner.repeating import Repetition, sendable
from bot.runner.ruling_out import checked_repeat
from bot.runner.values import CannotRun, Isolate, RunPlan, Setup, Stopped

RUNS = 100  # in each of two rounds; one round shows a rate of 5% in 99 cases of 100
ENOUGH_FAILURES = 20
FIRST_ROUND_SHARE = 0.9  # of the budget
SHORTEST_TURN = 2  # seconds
SHORTEST_HANG = 15  # seconds, or ten times as long as a run that passed
SHORTEST_DIAGNOSIS, LONGEST_DIAGNOSIS = 4, 20  # seconds; twice the longest for a test that failed


@dataclass
class _Candidate:
    changed: ChangedTest
    result: Verified
    causes: tuple[Cause, ...] = ()
    earlier: list[str] = field(default_factory=list)  # the tests that it cannot pass without


def verify(
    tests: Sequence[ChangedTest],
    setup: Setup,
    processes: Processes,
    progress: Callable[[str], object] = lambda _: None,
) -> list[Verified]:
    """Repeat and diagnose each changed test, and return the results, partial if it is stopped.

    `progress` is told what is being done.
    """
    turns = _Turns(tests, setup, processes, progress)
    with suppress(Stopped):
        turns.take()
    return [one.result for one in turns.candidates]


class _Turns:
    def __init__(
        self,
        tests: Sequence[ChangedTest],
        setup: Setup,
        processes: Processes,
        progress: Callable[[str], object],
    ) -> None:
        self.candidates = [_Candidate(one, Verified(one.test)) for one in tests]
        self._setup, self._processes, self._progress = setup, processes, progress

    def take(self) -> None:
        at = 0
        while at < len(self.candidates):
            left = self._left - (1 - FIRST_ROUND_SHARE) * self._processes.budget
            turn = max(left / (len(self.candidates) - at), SHORTEST_TURN)
            if cases := self._first_round(self.candidates[at], turn):
                self.candidates[at : at + 1] = cases
            else:
                at += 1
        self._diagnose([one for one in self.candidates if one.result.failed], 2 * LONGEST_DIAGNOSIS)
        passing = [one for one in self.candidates if one.result.runs and not one.result.failed]
        # Forks share the hash seed and all that was done at import. New processes do not.
        until = self._processes.seconds + self._left / 2
        for done, one in enumerate(passing):
            if (left := until - self._processes.seconds) > 0:
                with suppress(CannotRun):
                    self._repeat(one, left / (len(passing) - done), Isolate.PROCESS)
        self._diagnose(sorted(passing, key=lambda one: not one.result.failed), LONGEST_DIAGNOSIS)

    @property
    def _left(self) -> float:
        return self._processes.budget - self._processes.seconds

    def _first_round(self, candidate: _Candidate, turn: float) -> list[_Candidate]:
        """Repeat a test for the first time. Return its cases instead, if its runner expands it."""
        try:
            self._repeat(candidate, turn, None)
        except CannotRun as error:
            changed, known = candidate.changed, {one.changed.test for one in self.candidates}
            fitting = [one for one in error.listed if fnmatchcase(one, changed.pattern)]
            if changed.framework in ("pytest", "playwright"):  # which run a test's cases together
                fitting = list(dict.fromkeys(map(without_case, fitting)))
            if cases := [replace(changed, test=t, pattern="") for t in fitting if t not in known]:
                return [_Candidate(one, Verified(one.test[:MAX_ID])) for one in cases]
            message = sendable(error.detail)
            candidate.result = replace(candidate.result, problem=error.problem, message=message)
        return []

    @contextmanager
    def _driver(self, changed: ChangedTest, seconds: float, setup: Setup) -> Iterator[Driver]:
        self._processes.check()
        has_driver = framework_named(changed.framework).driver and not setup.config.rerun.command
        runner = setup.runner or (changed.framework if has_driver else None)
        setup = replace(setup, runner=runner, framework=changed.framework, file=changed.file)
        with (
            Processes(max(seconds, 0.1), within=self._processes) as own,
            driver_for(changed.test, setup, own) as driver,
        ):
            yield driver

    def _repeat(self, candidate: _Candidate, turn: float, isolate: Isolate | None) -> None:
        """Repeat the test for about `turn` seconds, and add the counts to its result.

        A turn starts once the test is built, and the runs that are under way may outlast it.
        """
        self._progress(f"Repeating {candidate.changed.test}")
        # A test that hangs in its first run must leave time for the others.
        most = self._left if candidate is self.candidates[-1] else max(turn, 0.7 * self._left)
        setup = replace(self._setup, runs=RUNS, isolate=isolate)
        with suppress(Stopped), self._driver(candidate.changed, most, setup) as driver:
            tally = _count(driver, turn, candidate.earlier)
            if tally.failed == tally.runs and not isolate and (earlier := _needed_first(driver)):
                candidate.earlier = earlier
                tally = _count(driver, turn, earlier)
            was, candidate.causes = candidate.result, causes_of(tally, driver)
            now = replace(was, runs=was.runs + tally.runs, failed=was.failed + tally.failed)
            for cause in candidate.causes[:1]:
                now = replace(now, message=cause.message, reproduce=cause.reproduce)
            candidate.result = now

    def _diagnose(self, candidates: Sequence[_Candidate], longest: float) -> None:
        candidates = [one for one in candidates if not one.earlier]
        for done, candidate in enumerate(candidates):
            seconds = min(max(self._left / (len(candidates) - done), SHORTEST_DIAGNOSIS), longest)
            self._progress(f"Trying to make {candidate.changed.test} fail")
            setup, causes = replace(self._setup, diagnosing=True), candidate.causes
            with (
                suppress(Stopped, CannotRun),
                self._driver(candidate.changed, min(seconds, self._left), setup) as driver,
            ):
                signatures = frozenset(cause.signature for cause in causes)
                lab = Lab(driver, signatures, [one for cause in causes for one in cause.seeds][:2])
                found = diagnose(lab).found
                found = found and replace(found, matches_ci=None)  # those errors were not CI's
                candidate.result = replace(candidate.result, weakness=found, diagnosed=True)


def _count(driver: Driver, turn: float, earlier: Sequence[str]) -> Repetition:
    processes = driver.processes
    began, timeout, has_failed = processes.seconds, driver.setup.timeout, False

    def after_a_run(tally: Repetition) -> None:
        nonlocal has_failed
        has_failed |= bool(tally.failed)
        spent = processes.seconds - began
        if tally.runs > tally.failed and driver.setup.timeout == timeout:
            hang = max(SHORTEST_HANG, round(10 * spent))
            driver.setup = replace(driver.setup, timeout=min(hang, timeout))
        # A failure may have to be counted again, to rule out our own way of running the test.
        if spent > turn * (4 if has_failed else 1) or tally.failed >= ENOUGH_FAILURES:
            raise Stopped("its turn is over")

    return checked_repeat(
        driver, RUNS, driver.setup.config.rerun.jobs or cores(), earlier, after_a_run
    )


def _needed_first(driver: Driver) -> list[str]:
    """Return the earlier tests of its file if the test passes after them, as it would in CI."""
    with suppress(Stopped):
        earlier = driver.before_in_its_file()
        if earlier and driver.run(RunPlan(earlier=tuple(earlier))).outcome == "passed":
            return earlier
    return []
