"""Provide the base class for drivers that start a new process for each run of a test."""

import math
import os
import shlex
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from io import BytesIO
from pathlib import Path

from bot.errors import BadInput
from bot.model.results import Outcome, Result, Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds, typed_names
from bot.runner.changes import value_of
from bot.runner.drivers import injected
from bot.runner.drivers.base import Driver
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Isolate, RunPlan, Setup

BUILD_SECONDS = 3600


class Program(Driver):
    def __init__(self, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.folder = setup.launch.folder if setup.launch else setup.folder  # where a run starts
        self.environment: dict[str, str] = {}  # what its runner adds to every run's variables
        if setup.isolate not in (None, Isolate.PROCESS):
            self.notes["isolate"] = "--isolate is for pytest. Each run gets a fresh process."

    @cached_property
    def _unused(self) -> set[str]:
        return {name for name in seeds.KNOWN if self.never_mentions(name)}

    @abstractmethod
    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def judge(self, finished: Finished) -> Execution: ...

    def own_seeds(self, number: str, pinned: Sequence[Seed]) -> dict[str, str]:
        return {}

    def forced(self, arguments: list[str], trial: RunPlan) -> list[str]:
        """Return the command line with the forced changes that only this runner can make."""
        return arguments

    def hook_variables(self) -> dict[str, str]:
        """Return the variables that load flakybot's hooks into the test's process."""
        return {}

    def seed_values(self, trial: RunPlan) -> dict[str, str]:
        number = seeds.pinned_number(self.setup, trial.pinned) or seeds.draw(self.setup)
        values = seeds.variables(self.setup, trial.pinned, number)
        values |= self.own_seeds(number, trial.pinned)
        values = {name: value for name, value in values.items() if name not in self._unused}
        values |= {seed.name: seed.value for seed in trial.pinned}
        return {} if trial.plain else values

    def variables(self, seed_values: dict[str, str]) -> dict[str, str]:
        return self.environment | {
            name: value for name, value in seed_values.items() if not name.startswith("-")
        }

    def run(self, trial: RunPlan) -> Execution:
        values = self.seed_values(trial)
        run_seeds = seeds.as_seeds(values)
        arguments = self.forced(self.arguments(run_seeds, trial.earlier), trial)
        env = self.variables(values)
        if zone := value_of("zone", trial.changes):
            env["TZ"] = zone
        timeout = min(trial.patience or math.inf, self.setup.timeout) * (len(trial.earlier) + 1)
        events = None
        if "pause" in self.can_force and (trial.changes or trial.observe):
            events, number = self.processes.scratch() / "events", values.get(seeds.OURS, "")
            env |= self.hook_variables()
            env |= injected.orders(
                trial, self.setup.folder, number or seeds.draw(self.setup), events
            )
        trial.when_ready()
        run = self.judge(self.processes.run(arguments, self.folder, env, timeout))
        seen = injected.seen_in(events, "sites" in trial.observe) if events else {}
        return replace(run, seeds=run_seeds, seen=seen)

    def reproduce(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        # The runner's own command would skip the test, or lack what the project's gives it.
        if self.setup.lifted or (self.setup.command and self.setup.command.words):
            return self.command(1, pinned, earlier)
        return self.own_command(pinned, earlier)

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        """Return the runner's own shell command for one run."""
        return seeds.shell_line(pinned, self.arguments(pinned, earlier))

    def from_folder(self, folder: Path, line: str) -> str:
        """Prefix a shell line with any `cd` that it needs to work where flakybot was started."""
        path = Path(os.path.relpath(folder.resolve(), self.setup.folder.resolve())).as_posix()
        return line if path == "." else f"cd {shlex.quote(path)} && {line}"

    def died(self, finished: Finished) -> Execution:
        allowed = min(finished.allowed, self.setup.timeout)
        return endings.died(finished.code, finished.output, round(allowed, 1))

    def unreached(self, finished: Finished, others_ran: bool) -> Execution:
        """Return the result of a run that ended before the test began.

        Dying at start-up is the run's failure, but dying in another test is not.
        """
        run = self.died(finished)
        if others_ran:
            return Execution("skipped", message=f"an earlier test ended the run: {run.message}")
        if (finished.code or 0) > 0:  # more likely a wrong flag or a missing service than a flake
            return Execution(
                "skipped", message=f"it did not start: {endings.gist(finished.output)}"
            )
        return run

    def failure(self, finished: Finished, outcome: str = "failed") -> Execution:
        """Return a failed result, with the message that the same output would get in a CI log."""
        for result in self.own_results(finished.output):
            if result.outcome is Outcome.FAILED and result.message:
                return Execution(outcome, message=result.message, excerpt=result.excerpt)
        output = finished.output
        message = endings.gist(output) if output.strip() else f"Exit code {finished.code}"
        return Execution(outcome, message=message, excerpt=endings.last_lines(output))

    def own_results(self, output: str) -> list[Result]:
        name = typed_names.bare(self.test)
        return [result for result in results_in(output) if name in result.test]

    def must_run(self, command: Sequence[str], folder: Path, failing: str) -> str:
        finished = self.processes.run(command, folder, timeout=BUILD_SECONDS)
        if finished.code != 0:
            raise CannotRun(Problem.BUILD_FAILED, f"{failing}: {endings.gist(finished.output)}")
        return finished.output

    def never_mentions(self, *names: str) -> bool:
        return not _may_mention(self.setup.folder, names)


def _may_mention(folder: Path, names: tuple[str, ...]) -> bool:
    is_checkout = any((above / ".git").exists() for above in (folder, *folder.parents))
    where = ["--untracked"] if is_checkout else ["--no-index", "--exclude-standard"]
    patterns = [word for name in names for word in ("-e", name)]
    search = ["git", "grep", "--quiet", "-I", *where, "--fixed-strings", *patterns]
    try:
        done = subprocess.run([*search, "--", ":!*node_modules/*"], cwd=folder, capture_output=True)
    except OSError:
        return True
    return done.returncode != 1


def results_in(output: str) -> list[Result]:
    from bot.reports.reading import read_report  # slow to import, and pytest runs never need it

    try:
        return read_report(BytesIO(output.encode())).results
    except BadInput:
        return []
