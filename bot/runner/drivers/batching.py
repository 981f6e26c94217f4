"""Speed up reruns by repeating a test many times in one start of its runner, as `-count` does."""

import math
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bot.model.redaction import redact
from bot.runner import seeds
from bot.runner.drivers.program import Program
from bot.runner.processes import Finished, Processes, cores
from bot.runner.values import Execution, Isolate, Recount, RunPlan, Setup

# A repeat in one process cannot show a failure that only a process's first run has. So this many
# runs are never batched, and a longer count starts with some that each have their own process.
SHORT_COUNT = 100
SINGLE_SECONDS = 0.1
BATCH_SECONDS = 20  # aimed at, since a batch that is stopped counts for nothing
FEWEST_RUNS, MOST_RUNS = 5, 20_000
STICKY_FAILURES = 3  # in a row at its end: something was left behind in that process


class Batching(Program):
    reloads = False  # each run of a batch loads the project's code afresh
    seed_words: tuple[str, ...] = ()  # by which a project's code asks its runner for a seed
    most_runs = MOST_RUNS  # in a batch

    def __init__(self, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.notes.pop("isolate", None)
        is_long = setup.runs > (4 if self.reloads else SHORT_COUNT)
        is_plain = not (setup.changes or setup.diagnosing or setup.pinned)
        self._may_batch = is_long and is_plain and setup.isolate is not Isolate.PROCESS
        self._ready: deque[Execution] = deque()
        self._turn = threading.Condition()
        self._left, self._under_way, self._starts = setup.runs, 0, 0
        self._has_batched = False
        self.lanes = 1  # how many runs may overlap
        self._single_seconds = self._start_seconds = self._run_seconds = 0.0

    @abstractmethod
    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        """Turn the command line of one run into that of several."""

    def batch_variables(self, runs: int) -> dict[str, str]:
        return {}

    @abstractmethod
    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        """Return one result for each run, or none if the process did not end as it should."""

    @cached_property
    def may_read_seeds(self) -> bool:
        """Return whether the project's files mention a seed variable.

        The runs of a batch share their variables, so a seed needs a process of its own.
        """
        return not self.never_mentions(*seeds.names(self.setup), *self.seed_words)

    @property
    def forks(self) -> bool:
        return self._may_batch and not self.may_read_seeds

    def stop_forking(self, reason: str) -> None:
        self._may_batch = False
        self.isolate, self.notes["isolate"] = Isolate.PROCESS, reason

    def stop_sharing(self) -> bool:
        """Discard batched results and restart the count. Return False: no fixture is shared."""
        self._ready.clear()
        self._left = self.setup.runs
        return False

    def run(self, trial: RunPlan) -> Execution:
        if not self.forks or not trial.is_ordinary:
            return super().run(trial)
        with self._turn:
            self._turn.wait_for(lambda: self._ready or self._left > 0 or not self._under_way)
            if self._ready:
                return self._ready.popleft()
            self.lanes = 1 if trial.more else cores()
            size = self._next_size() if self.forks else 1
            self._has_batched |= size > 1
            self._left, self._under_way = self._left - size, self._under_way + 1
        runs: Sequence[Execution] = ()
        try:
            runs = self._batch(trial, size) if size > 1 else [self._single(trial)]
            return runs[0]
        finally:
            with self._turn:
                self._ready.extend(runs[1:])
                self._left, self._under_way = self._left + size - len(runs), self._under_way - 1
                self._turn.notify_all()

    def _next_size(self) -> int:
        single_runs = SHORT_COUNT * (self.setup.takes_its_time and not self.reloads)
        if self._single_seconds < SINGLE_SECONDS or self._starts < single_runs:
            return 1
        wanted = max(BATCH_SECONDS, FEWEST_RUNS * self._run_seconds)
        seconds = min(wanted, (self.processes.budget - self.processes.seconds) / 4)
        share = math.ceil(self._left / max(self.lanes - self._under_way, 1))
        return max(1, min(int(seconds / self._run_seconds), share, self.most_runs))

    def _single(self, trial: RunPlan) -> Execution:
        began = time.monotonic()
        run = super().run(trial)
        self._start_seconds = time.monotonic() - began
        self._run_seconds = self._run_seconds or self._start_seconds
        self._single_seconds += self._start_seconds
        self._starts += 1
        if run.outcome == "skipped" or (run.failed and not self.reloads):
            self._give_up([run])
        return run

    def _batch(self, trial: RunPlan, size: int) -> Sequence[Execution]:
        began, values = time.monotonic(), self.seed_values(trial)
        arguments = self.batch_arguments(self.arguments(seeds.as_seeds(values), ()), size)
        timeout = self.setup.timeout + 5 * size * self._run_seconds
        variables = self.variables(values) | self.batch_variables(size)
        finished = self.processes.run(arguments, self.folder, variables, timeout)
        runs = self.judge_batch(finished, size) if finished.code is not None else ()
        is_sticky = all(run.outcome != "passed" for run in runs[-STICKY_FAILURES:])
        if not runs or (not self.reloads and (runs[0].failed or is_sticky)):
            self._give_up(runs or [self.died(finished)])
            return [super().run(trial)]
        # Most of a first run may have been the start, which a batch pays once.
        spent = time.monotonic() - began
        self._run_seconds = max(spent - self._start_seconds, spent / 20) / len(runs)
        self._starts += 1
        self.isolate = Isolate.FORK if self.forks else Isolate.PROCESS
        if self.forks and not self.reloads:
            self.notes["isolate"] = (
                f"The runs were made in {self._starts:,} processes, so a failure that only a "
                "process's first run has may be missed. --isolate process gives each its own."
            )
        run_seeds = seeds.as_seeds(values)
        return [replace(run, seeds=run_seeds) if run.failed else run for run in runs]

    def _give_up(self, runs: Sequence[Execution]) -> None:
        """Stop batching, and raise `Recount` if earlier runs shared a process."""
        was_batching, self._may_batch, self.isolate = self._may_batch, False, Isolate.PROCESS
        if was_batching and self._has_batched:
            said = next((run.message for run in runs if run.outcome != "passed"), "")
            headline = redact(said).strip().partition("\n")[0][:200]
            self.notes["isolate"] = (
                f"Not counted: a first try with many runs in each process, which ended at: "
                f"{headline}\nThe runs above each had their own process."
            )
            raise Recount
