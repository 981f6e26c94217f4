"""Bisect the test order to find and confirm the earlier tests (polluters) that make a test fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bot.model.results import Seed
from bot.model.trials import Bisected, Problem
from bot.runner.drivers.base import Driver
from bot.runner.repeating import redacted_texts, skipped
from bot.runner.ruling_out import blames_forking
from bot.runner.search import narrow
from bot.runner.suspects import likeliest_first
from bot.runner.values import COMMAND, CannotRun, Execution, RunPlan, Stopped

CONFIRMATIONS = 4
NEAREST = 6  # tried one by one before any group
LARGE_SUITE = 100  # tests
GROUPS = (25, 100, 400, 1600)  # so many of its likeliest tests are tried before all of them
PATIENCE = 1.0  # seconds, after which an earlier test is put off as slow
ONE_BY_ONE_SECONDS = 60


@dataclass(frozen=True)
class Bisection:
    finding: Bisected
    tests: tuple[str, ...] = ()  # the polluters, or tests that are enough to add up
    message: str = ""
    reproduce: str = ""
    searched: int = 0
    cleared: int = 0  # of those, the tests after which it was seen to pass
    trials: int = 0

    @property
    def polluters(self) -> tuple[str, ...]:
        return self.tests if self.finding is Bisected.POLLUTERS else ()


def bisect(
    driver: Driver,
    recorded: Sequence[str] | None = None,
    progress: Callable[[int], object] = lambda _: None,
    pinned: tuple[Seed, ...] | None = None,
    confirmations: int = CONFIRMATIONS,
) -> Bisection:
    """Search for the earlier tests that make the driver's test fail.

    `recorded` is what ran before the test in CI. `progress` hears the size of each trial.
    """
    if driver.runner == COMMAND:
        raise CannotRun(Problem.ERROR, "rerun.command runs one test, so it cannot bisect")
    hunt = _Hunt(driver, progress, driver.setup.pinned if pinned is None else pinned)
    hunt.confirmations = confirmations
    try:
        found = hunt.find(recorded)
    except Stopped:
        found = Bisection(Bisected.UNFINISHED)
    message = redacted_texts(hunt.failure)[0] if hunt.failure else ""
    return replace(
        found,
        message=message,
        searched=hunt.searched,
        cleared=len(hunt.cleared),
        trials=hunt.trials,
    )


def _nearest_first(tests: list[str], driver: Driver, is_recorded: bool) -> list[str]:
    """Order the suspects by their distance from the test, nearest first.

    A polluter is most often in the test's own file, and close to it.
    """
    if is_recorded or not tests:
        return tests[::-1]
    places = {test: place for place, test in enumerate(driver.suite)}
    own, file = places[driver.cases[0]], driver.test.partition("::")[0] + "::"
    return sorted(tests, key=lambda test: (not test.startswith(file), abs(places[test] - own)))


class _Hunt:
    def __init__(
        self, driver: Driver, progress: Callable[[int], object], pinned: tuple[Seed, ...]
    ) -> None:
        self.driver, self.progress = driver, progress
        self.pinned = pinned
        self.trials = self.searched = 0
        self.confirmations = CONFIRMATIONS
        self.failure: Execution | None = None
        self.fatal: set[str] = set()  # tests that end the process before ours is reached
        self.cleared: set[str] = set()
        self.slow: set[str] = set()  # left out until the quick ones have been tried
        self.patience: float | None = None

    def find(self, recorded: Sequence[str] | None) -> Bisection:
        driver, began = self.driver, self.driver.processes.seconds
        fails_alone = self.fails([])
        took = driver.processes.seconds - began
        if fails_alone and (found := self._by_import()):
            return found
        if fails_alone and (
            not blames_forking(driver, self._failing_seeds(), ()) or self.fails([])
        ):
            command = driver.reproduce(self._failing_seeds(), ())
            return Bisection(Bisected.FAILS_ALONE, reproduce=command)
        # A shuffled or sharded CI can put any test first, so the later ones are suspects too.
        orders = [list(recorded)] if recorded is not None else [driver.before(), driver.others()]
        self.searched = len(orders[-1])
        suspects = _nearest_first(orders[-1], driver, is_recorded=recorded is not None)
        if driver.runner == "pytest":
            self.patience = max(PATIENCE, 3 * took)
            # Backwards, a test that cleans up comes before the one that it would hide.
            orders.append(orders[-1][::-1])
        found = (
            self._one_by_one(suspects[:NEAREST])
            or self._likeliest(suspects[NEAREST:] * (recorded is None))
            or self._together(orders)
            or self._one_by_one(suspects[NEAREST:])
        )
        if not found and self.slow:
            slow, self.slow, self.patience = [t for t in suspects if t in self.slow], set(), None
            found = self._one_by_one(slow) or self._together(orders[:-1])
        return found or Bisection(Bisected.PASSES)

    def _one_by_one(self, suspects: list[str]) -> Bisection | None:
        """Run each suspect right before the test, and confirm the first that makes it fail.

        That way no other test can clean up after the suspect.
        """
        until = self.driver.processes.seconds + ONE_BY_ONE_SECONDS
        for done, test in enumerate(suspects):
            if self.driver.processes.seconds > until:
                left = len(suspects) - done
                self.driver.notes["pairs"] = f"The {left:,} farthest tests ran only in groups."
                break
            if test not in self.slow | self.fatal and self.fails([test]):
                return self._confirm([test], False, self.fails)
        return None

    def _likeliest(self, suspects: list[str]) -> Bisection | None:
        """In a large suite, try a few tests that look guilty, and then ever larger groups."""
        driver = self.driver
        if driver.runner != "pytest" or len(suspects) < LARGE_SUITE:
            return None
        ranked = likeliest_first(suspects, driver.test, driver.setup.folder)
        places = {test: place for place, test in enumerate(driver.suite)}
        sizes = [size for size in GROUPS if size < len(ranked) / 2]
        groups = (ranked[start:end] for start, end in pairwise([NEAREST, *sizes]))
        return self._one_by_one(ranked[:NEAREST]) or self._together(
            [sorted(group, key=places.__getitem__) for group in groups]
        )

    def _together(self, orders: list[list[str]]) -> Bisection | None:
        for order in dict.fromkeys(map(tuple, orders)):
            if len(order) > 1 and self.fails(order):
                tests = [one for one in order if one not in self.fatal and one not in self.slow]
                self.patience = None
                tests, adds_up = narrow(tests, self.fails)
                if adds_up and len(tests) > 20 and order == tuple(self.driver.before()):
                    tests = list(order)  # which a short command can name
                return self._confirm(tests, adds_up, self.fails)
        return None

    def fails(self, earlier: Sequence[str], whole_suite: bool = True) -> bool:
        patience = self.patience
        while True:
            tests = tuple(one for one in earlier if one not in self.fatal and one not in self.slow)
            self.trials += 1
            self.progress(len(tests))
            run = self.driver.run(RunPlan(self.pinned, tests, True, whole_suite, patience=patience))
            is_hurried = patience and patience < self.driver.setup.timeout
            if is_hurried and run.outcome == "timeout":
                patience = None  # the test itself gets all its time
            elif run.outcome != "skipped" or run.case not in tests:
                break
            elif patience and is_hurried and "Timeout: " in run.message:
                self.slow.add(run.case)
                # Each one costs a new start, so a suite of slow tests soon stops being hurried.
                self.patience = patience = patience * 1.5
            else:
                self.fatal.add(run.case)
                self.driver.notes[run.case] = f"Left out {run.case}, which crashes or hangs."
        if run.outcome == "skipped" and not tests:
            raise skipped(self.driver, run.message)
        if run.failed:
            self.failure = run
        else:
            self.cleared.update(tests)
        return run.failed

    def _by_import(self) -> Bisection | None:
        """Search for test modules whose import alone makes the test fail. Only for pytest."""

        def fails(files: Sequence[str]) -> bool:
            return self.fails(files, whole_suite=False)

        own = self.driver.test.partition("::")[0]
        files = list(dict.fromkeys(test.partition("::")[0] for test in self.driver.suite))
        files = [file for file in files if file != own]
        if self.driver.runner != "pytest" or not files or fails([]):
            return None
        self.searched = len(files)
        return self._confirm(*narrow(files, fails), fails)

    def _confirm(
        self, tests: list[str], adds_up: bool, fails: Callable[[Sequence[str]], bool]
    ) -> Bisection:
        """Recheck that the test fails after `tests` and passes alone, and return the finding.

        Each trial draws afresh the seeds that are not pinned, so chance is unlikely to pass this.
        """
        self.patience = None
        for _ in range(self.confirmations):
            if not fails(tests) or fails([]):
                return Bisection(Bisected.UNSTEADY)
        command = self.driver.proof(self.pinned, tests)
        return Bisection(
            Bisected.CUMULATIVE if adds_up else Bisected.POLLUTERS, tuple(tests), "", command
        )

    def _failing_seeds(self) -> tuple[Seed, ...]:
        return self.failure.seeds if self.failure else self.pinned
