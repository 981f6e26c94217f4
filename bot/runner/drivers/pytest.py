"""Find and rerun pytest tests (unittest and nose styles too): collect once, fork for each run."""

import math
import os
import re
import shlex
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from bot.model.pauses import as_sent
from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.changes import FROM_OUTSIDE, IN_PYTHON, value_of
from bot.runner.drivers.base import Driver
from bot.runner.drivers.interpreter import find_python
from bot.runner.drivers.pytest_search import CollectedTest, PytestSearch, file_of
from bot.runner.drivers.worker import Interpreter, PytestProcess, Start
from bot.runner.leftovers import Leftovers
from bot.runner.processes import Processes
from bot.runner.values import Execution, Isolate, RunPlan, Setup

# Forks share their parent's hash seed, so parents take turns. The first few seconds of starting
# them are free; after that, each must work five times as long as it took to start.
PARENTS = 16
FREE_START_SECONDS = 2.5
WORK_PER_START = 5
KEPT_PROCESSES = 6
SLOW_FIXTURES = 0.05  # seconds; quicker ones are not worth sharing


class PytestDriver(Driver):
    runner = "pytest"
    collects_by_file = True
    can_force = FROM_OUTSIDE | IN_PYTHON

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.isolate = setup.isolate or Isolate.FORK
        self.entry: Mapping[str, Any] = {}
        self._variables: dict[str, str] = {}
        if launch := setup.launch:
            self._python, self.entry = launch.words[0], launch.details
        else:
            file = setup.folder / name.partition("::")[0]
            near = file.parent if os.path.isfile(file) else setup.folder  # noqa: PTH113 (any length)
            self._python, self._variables = find_python(setup, self.runner, near)
        self._idle: list[PytestProcess] = []
        self._lock = threading.Lock()
        self._leftovers = Leftovers(setup.folder)
        self._shown = {seeds.OURS, *seeds.configured(setup)}
        self._start_seconds = self._fixture_seconds = 0.0
        self._may_fork = setup.isolate is not Isolate.PROCESS
        self._may_share = setup.isolate is None and setup.runs > 2

        found = self._search(name)
        self.test, self.cases, worker = found.test, found.cases, found.worker
        self._package = worker.start.package
        self.suite = worker.hello["tests"]
        self._deselected = set(self.suite[worker.hello["selected"] :])
        self._file = file_of(self.test)
        self._all_files = worker.start.files if setup.whole_suite else (self._file,)
        if not setup.whole_suite and self.collects_by_file:
            if {file_of(test) for test in self.suite} != {self._file}:
                worker.close()
                return
            worker.start = Start((self._file,), setup.pinned, package=self._package)
        self._idle.append(worker)

    def _search(self, name: str) -> CollectedTest:
        return PytestSearch(self.setup, self._start).find(name)

    def before(self) -> list[str]:
        return [test for test in super().before() if test not in self._deselected]

    def others(self) -> list[str]:
        return [test for test in super().others() if test not in self._deselected]

    def run(self, trial: RunPlan) -> Execution:
        with self._leftovers.run():
            return self._run(trial)

    def _run(self, trial: RunPlan) -> Execution:
        files = tuple(dict.fromkeys([*map(file_of, trial.earlier), self._file]))
        files = self._all_files if trial.whole_suite else files
        files = files if self.collects_by_file else ()
        start = Start(files, trial.pinned, package=self._package, plain=trial.plain)
        is_fresh = trial.fresh or trial.plain
        number = None
        if is_fresh or self.isolate is Isolate.PROCESS:
            start = replace(start, changes=trial.changes)
        elif self.setup.diagnosing:  # one process serves all numbers
            number = next((one.value for one in trial.pinned if one.name == seeds.OURS), None)
            pinned = tuple(one for one in trial.pinned if one.name != seeds.OURS)
            start = replace(start, pinned=pinned, changes=trial.changes * trial.from_start)
        is_usual = self.isolate is Isolate.FORK and not (
            is_fresh or trial.isolated or trial.earlier
        )
        share, watch = is_usual and bool(self.shared), is_usual and self._may_share
        worker = self._start(start) if is_fresh else self._take(start, share)
        isolate = Isolate.PROCESS if is_fresh else self._isolation(worker, trial)
        if share and not worker.shares:
            worker.start_seconds += self._fixture_seconds
            self._start_seconds += self._fixture_seconds
        # Even a process of its own forks where it safely can: its parent then sees how it died.
        may_fork = self._may_fork and not is_fresh and not worker.hello["unsafe"]
        trial.when_ready()
        number, run = worker.run(
            self.cases,
            trial.earlier,
            ahead=trial.more if isolate is Isolate.NONE else 0,
            fork=may_fork and isolate is not Isolate.NONE,
            keep_fixtures=isolate is Isolate.NONE,
            number=number,
            changes=trial.changes,
            pauses=as_sent(trial.changes),
            times=int(value_of("times", trial.changes) or 1),
            observe=trial.observe,
            fault=trial.fault,
            sweep=trial.sweep,
            share=share,
            watch_fixtures=watch,
            timeout=min(trial.patience or math.inf, self.setup.timeout),
        )
        if watch and worker.fixtures and run.outcome == "passed":
            with self._lock:
                if self._may_share:
                    self._consider_sharing(**worker.fixtures)
        run = replace(run, seeds=() if trial.plain else self._seeds(worker, number))
        if self._is_spent(worker, isolate):
            worker.close()
        else:
            with self._lock:
                self._idle.append(worker)
        return run

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:
            pool.map(PytestProcess.close, self._idle)
        self._idle.clear()

    def proof(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        """Return a command that reproduces the failure: plain pytest, if that shows it too."""
        options = seeds.flags(pinned)
        if self._randomly or any(option.startswith(seeds.RANDOMLY) for option in options):
            options.append("--randomly-dont-reorganize")
        arguments = ["-m", "pytest", *options, *map(self._from_package, [*earlier, self.test])]
        # Plain pytest would let a connection through, leave its files behind, or skip the test.
        if self.setup.diagnosing or self.entry or self.setup.lifted:
            return self.reproduce(pinned, earlier)
        if len(earlier) <= 20 and all("::" in test for test in earlier):
            env = {seed.name: seed.value for seed in pinned if not seed.name.startswith("-")}
            command = [self._python, *arguments, "-rfE", "--color=no"]
            folder = self.setup.folder / self._package
            allowed = self.setup.timeout * (len(earlier) + 1)
            output = self.processes.run(command, folder, self._variables | env, allowed).output
            inside = re.escape(self.test.partition("::")[2])
            if re.search(rf"^(FAILED|ERROR) \S*::{inside}(\[| - |$)", output, re.MULTILINE):
                python = self.setup.python or Path(self._python).stem
                python = os.path.relpath(self._python) if self._variables else python
                if not self._package:
                    return seeds.shell_line(pinned, [python, *arguments])
                line = seeds.shell_line(
                    pinned, [self._python if "/" in python else python, *arguments]
                )
                return f"(cd {shlex.quote(self._package)} && {line})"
        if not self.run(RunPlan(tuple(pinned), tuple(earlier), isolated=True)).failed:
            self.notes["proof"] = (
                "That command passed when it was tried: the failure also needs something that "
                "another test module does as it is imported."
            )
        return self.reproduce(pinned, earlier)

    @property
    def forks(self) -> bool:
        return self._may_fork and self.isolate is not Isolate.NONE

    def stop_forking(self, reason: str) -> None:
        self._may_fork = False
        self._use_processes(reason)

    def stop_sharing(self) -> bool:
        shared, self.shared, self._may_share = self.shared, [], False
        if shared:
            del self.notes["fixtures"]
        return bool(shared)

    def _consider_sharing(self, seconds: dict[str, float], obstacle: str) -> None:
        """Decide whether later runs share the fixtures that are wider than a test.

        `seconds` and `obstacle` come from a run that set them all up, and watched what they did.
        """
        self._may_share = False
        if sum(seconds.values()) < SLOW_FIXTURES:
            return
        if obstacle:
            self.notes["fixtures"] = f"Each run set up its own fixtures, since {obstacle}."
            return
        self._fixture_seconds = sum(seconds.values())
        self.shared = [name for name in seconds if seconds[name] >= self._fixture_seconds / 10]
        self.notes["fixtures"] = (
            f"The runs shared {', '.join(self.shared)}, which takes "
            f"{self._fixture_seconds:.1f} s to set up and touches only memory. Each run got its "
            "own copy; --isolate fork sets it up each time."
        )

    def _from_package(self, test: str) -> str:
        return test.removeprefix(f"{self._package}/")

    def _start(self, start: Start) -> PytestProcess:
        interpreter = Interpreter(self._python, self.runner, self._variables, self.entry)
        worker = PytestProcess(interpreter, start, self.setup, self.processes, self._leftovers)
        self._start_seconds += worker.start_seconds
        self._randomly = worker.hello["randomly"]
        return worker

    def _take(self, start: Start, share: bool) -> PytestProcess:
        with self._lock:
            for worker in self._idle:
                if worker.start == start and (share or not worker.shares):
                    self._idle.remove(worker)
                    return worker
            # A process that has imported a big project is too heavy to keep for nothing.
            spare = [idle for idle in self._idle if idle.start.files or not self.collects_by_file]
            if self.setup.diagnosing:  # where a change and its control take turns
                spare = spare[:-KEPT_PROCESSES]
            self._idle = [worker for worker in self._idle if worker not in spare]
        for worker in spare:
            worker.close()
        return self._start(start)

    def _isolation(self, worker: PytestProcess, trial: RunPlan) -> Isolate:
        if self.isolate is Isolate.FORK and worker.hello["unsafe"]:
            self.stop_forking(f"Forking is unsafe, since {worker.hello['unsafe']}.")
        if self.isolate is Isolate.NONE and trial.isolated:
            return Isolate.PROCESS if worker.hello["unsafe"] else Isolate.FORK
        return self.isolate

    def _is_spent(self, worker: PytestProcess, isolate: Isolate) -> bool:
        if worker.start.plain:
            return True
        frozen = worker.read_at_import - worker.read_in_runs
        if not seeds.pinned_number(self.setup, worker.start.pinned):
            frozen -= {seed.name for seed in worker.start.pinned}
            if frozen:
                self._use_processes(f"{min(frozen)} is read at import, so forks would share it.")
            elif self._file in worker.hello["drawn_at_import"]:
                self._note_import_draws()
        if not worker.alive or Isolate.PROCESS in (isolate, self.isolate):
            return True
        is_pinned = any(seed.name == seeds.HASH for seed in worker.start.pinned)
        is_pinned |= bool(seeds.own_hash_seed(self.setup))
        if isolate is Isolate.NONE or is_pinned or self.setup.runs == 1:
            return False
        worked = time.monotonic() - worker.ready_at
        return worker.served >= max(5, math.ceil(self.setup.runs / PARENTS)) and (
            self._start_seconds < FREE_START_SECONDS
            or worked > WORK_PER_START * worker.start_seconds
        )

    def _note_import_draws(self) -> None:
        drawn = f"{self._file} draws random numbers at import"
        if self.setup.isolate is None:
            self._use_processes(f"{drawn}, which forks would share (--isolate fork accepts that).")
        elif self.isolate is not Isolate.PROCESS:
            self.notes["draws"] = f"{drawn}; runs from one process share them."

    def _use_processes(self, reason: str) -> None:
        self.isolate = Isolate.PROCESS
        self.notes["isolate"] = f"{reason} Each run gets a fresh process, which is slower."

    def _seeds(self, worker: PytestProcess, number: str) -> tuple[Seed, ...]:
        """Return a run's seeds: the variables that the project read, and all a replay needs."""
        self._shown |= worker.read_at_import | worker.read_in_runs
        variables = seeds.variables(self.setup, worker.start.pinned, number)
        values = {seed.name: seed.value for seed in worker.start.pinned if seed.name != seeds.HASH}
        values |= {name: value for name, value in variables.items() if name in self._shown}
        return seeds.as_seeds(values | {seeds.HASH: worker.hash_seed})
