"""Finds the earlier tests that make a test fail, and confirms them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bot.model.redaction import redact
from bot.model.results import Seed
from bot.model.trials import MAX_TEXT, Bisected, Problem
from bot.runner.drivers.base import Driver
from bot.runner.repeating import skipped
from bot.runner.search import narrow
from bot.runner.values import COMMAND, CannotRun, Execution, RunPlan, Stopped

CONFIRMATIONS = 4


@dataclass(frozen=True)
class Bisection:
    finding: Bisected
    tests: tuple[str, ...] = ()  # the polluters, or tests that are enough to add up
    message: str = ""
    reproduce: str = ""
    searched: int = 0
    trials: int = 0

    @property
    def polluters(self) -> tuple[str, ...]:
        return self.tests if self.finding is Bisected.POLLUTERS else ()


def bisect(
    driver: Driver,
    recorded: Sequence[str] | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Bisection:
    """`recorded` is what ran before the test in CI. `progress` hears the size of each trial."""
    if driver.runner == COMMAND:
        raise CannotRun(Problem.ERROR, "rerun.command runs one test, so it cannot bisect")
    hunt = _Hunt(driver, progress)
    try:
        found = hunt.find(recorded)
    except Stopped:
        found = Bisection(Bisected.UNFINISHED)
    message = redact(hunt.failure.message)[:MAX_TEXT] if hunt.failure else ""
    return replace(found, message=message, searched=hunt.searched, trials=hunt.trials)


class _Hunt:
    def __init__(self, driver: Driver, progress: Callable[[int], object]) -> None:
        self.driver, self.progress = driver, progress
        self.pinned = driver.setup.pinned
        self.trials = self.searched = 0
        self.failure: Execution | None = None
        self.fatal: set[str] = set()  # tests that end the process before ours is reached

    def find(self, recorded: Sequence[str] | None) -> Bisection:
        driver = self.driver
        if self.fails([]):
            return self._by_import() or Bisection(
                Bisected.FAILS_ALONE, reproduce=driver.reproduce(self._failing_seeds(), ())
            )
        # A shuffled or sharded CI can put any test first, so the later ones are suspects too.
        orders = [recorded] if recorded is not None else [driver.before(), driver.others()]
        for order in dict.fromkeys(map(tuple, orders)):
            self.searched = len(order)
            if order and self.fails(order):
                tests, adds_up = narrow([one for one in order if one not in self.fatal], self.fails)
                if adds_up and len(tests) > 20 and order == tuple(driver.before()):
                    tests = list(order)  # which a short command can name
                return self._confirm(tests, adds_up, self.fails)
        return Bisection(Bisected.PASSES)

    def fails(self, earlier: Sequence[str], whole_suite: bool = True) -> bool:
        while True:
            tests = tuple(test for test in earlier if test not in self.fatal)
            self.trials += 1
            self.progress(len(tests))
            run = self.driver.run(RunPlan(self.pinned, tests, True, whole_suite))
            if run.outcome != "skipped" or run.case not in tests:
                break
            self.fatal.add(run.case)
            self.driver.notes[run.case] = f"Left out {run.case}, which crashes or hangs."
        if run.outcome == "skipped" and not tests:
            raise skipped(self.driver, run.message)
        if run.failed:
            self.failure = run
        return run.failed

    def _by_import(self) -> Bisection | None:
        """pytest imports every test module first, and that alone may do the harm."""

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
        """Every trial has had fresh seeds, so chance would have to hold eight times over."""
        for _ in range(CONFIRMATIONS):
            if not fails(tests) or fails([]):
                return Bisection(Bisected.UNSTEADY)
        command = self.driver.proof(self.pinned, tests)
        return Bisection(
            Bisected.CUMULATIVE if adds_up else Bisected.POLLUTERS, tuple(tests), "", command
        )

    def _failing_seeds(self) -> tuple[Seed, ...]:
        return self.failure.seeds if self.failure else self.pinned
