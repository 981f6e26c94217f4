"""Define `Driver`, the interface through which flakybot finds and runs a test in any runner."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence

from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.changes import FROM_OUTSIDE
from bot.runner.processes import Processes
from bot.runner.values import Execution, Isolate, RunPlan, Setup


class Driver(ABC):
    """Runs one test in one test runner. The constructor finds the test, or raises `CannotRun`."""

    runner: str  # its framework's id
    can_force = FROM_OUTSIDE  # kinds of change
    test: str
    cases: Sequence[str] = ()
    suite: Sequence[str] = ()  # every test that could share its process, in the runner's order

    def __init__(self, setup: Setup, processes: Processes) -> None:
        self.setup, self.processes = setup, processes
        self.isolate = Isolate.PROCESS
        self.shared: list[str] = []  # fixtures that are set up once for many runs
        self.notes: dict[str, str] = {}  # by subject, so that each is said once

    @staticmethod
    def suits(setup: Setup) -> bool:
        """Whether the checkout shows signs of its framework, where nobody has named one."""
        return False

    @abstractmethod
    def run(self, trial: RunPlan) -> Execution:
        """Run the test once, as `trial` says. May be called from several threads at once."""

    @property
    def may_read_seeds(self) -> bool:
        """Whether the test may take random numbers from the seed variables or flags."""
        return True

    @property
    def forks(self) -> bool:
        return False

    def stop_forking(self, reason: str) -> None:  # noqa: B027
        """Give each run a fresh process from now on."""

    def stop_sharing(self) -> bool:
        """Have each run set up all its fixtures from now on. Return whether any were shared."""
        return False

    def close(self) -> None:  # noqa: B027
        """Lets the runner clean up."""

    def reproduce(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        return self.command(1, pinned, earlier)

    def proof(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        """Like `reproduce`, but may spend a run to find a plainer command."""
        return self.reproduce(pinned, earlier)

    def before(self) -> list[str]:
        first = self.suite.index(self.cases[0]) if self.suite else 0
        return list(self.suite[:first])

    def before_in_its_file(self) -> list[str]:
        file = self.test.partition("::")[0]
        return [test for test in self.before() if test.partition("::")[0] == file]

    def others(self) -> list[str]:
        own = set(self.cases)
        return [test for test in self.suite if test not in own]

    def command(self, runs: int, pinned: Sequence[Seed], earlier: Sequence[str], *more: str) -> str:
        return self.command_for(self.setup, runs, pinned, earlier, *more)

    def command_for(
        self, setup: Setup, runs: int, pinned: Sequence[Seed], earlier: Sequence[str], *more: str
    ) -> str:
        words = [setup.program, "rerun", self.test, f"{runs}x", *more]
        words += [word for seed in pinned for word in ("--seed", seeds.spelt(seed))]
        words += [word for change in setup.changes for word in ("--force", change)]
        if len(earlier) > 5 and list(earlier) == self.before_in_its_file():
            words.append("--after-file")
        elif len(earlier) > 5 and list(earlier) == self.before():
            words.append("--after-earlier")
        else:
            words += [word for test in earlier for word in ("--after", test)]
        words += [word for binary in setup.binaries for word in ("--binary", binary)]
        if setup.python:
            words += ["--python", setup.python]
        project_command = setup.command.words if setup.command else ()
        if (
            setup.runner
            and not project_command
            and (setup.config.rerun.command or self.runner != "pytest")
        ):
            words += ["--runner", self.runner]
        if setup.timeout != setup.config.rerun.timeout:
            words += ["--timeout", f"{setup.timeout:g}"]
        return shlex.join([*words, "--", *project_command] if project_command else words)
