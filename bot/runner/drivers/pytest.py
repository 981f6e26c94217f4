"""pytest, and through it unittest and nose-style tests."""

import math
import re
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bot.model.names import without_case
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import endings, pytest_files, seeds, typed_names
from bot.runner.drivers.base import Driver
from bot.runner.drivers.worker import PytestProcess, Start
from bot.runner.processes import Processes
from bot.runner.values import CannotRun, Execution, Isolate, RunPlan, Setup

# Forks share their parent's hash seed, so parents take turns. The first few seconds of starting
# them are free; after that, each must work five times as long as it took to start.
PARENTS = 16
FREE_START_SECONDS = 2.5
WORK_PER_START = 5


class PytestDriver(Driver):
    runner = "pytest"

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.isolate = setup.isolate or Isolate.FORK
        self._python = _find_python(setup)
        self._idle: list[PytestProcess] = []
        self._lock = threading.Lock()
        self._shown = {seeds.OURS, *seeds.configured(setup)}
        self._start_seconds = 0.0

        worker = self._find(name)
        self.suite = worker.hello["tests"]
        self._deselected = set(self.suite[worker.hello["selected"] :])
        self._file = _file_of(self.test)
        if not setup.whole_suite:
            if {_file_of(test) for test in self.suite} != {self._file}:
                worker.close()
                return
            worker.start = Start((self._file,), setup.pinned)
        self._all_files = worker.start.files
        self._idle.append(worker)

    def before(self) -> list[str]:
        return [test for test in super().before() if test not in self._deselected]

    def others(self) -> list[str]:
        return [test for test in super().others() if test not in self._deselected]

    def run(self, trial: RunPlan) -> Execution:
        files = tuple(dict.fromkeys([*map(_file_of, trial.earlier), self._file]))
        worker = self._take(Start(self._all_files if trial.whole_suite else files, trial.pinned))
        isolate = self._isolation(worker, trial)
        # Even a fresh process forks where it safely can: its parent then sees how the test died.
        number, run = worker.run(
            self.cases,
            trial.earlier,
            ahead=trial.more if isolate is Isolate.NONE else 0,
            fork=isolate is not Isolate.NONE and not worker.hello["unsafe"] and self._may_fork,
            keep_fixtures=isolate is Isolate.NONE,
        )
        run = replace(run, seeds=self._seeds(worker, number))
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
        """Plain pytest, if that shows the failure too."""
        options = seeds.flags(pinned)
        if self._randomly or any(option.startswith(seeds.RANDOMLY) for option in options):
            options.append("--randomly-dont-reorganize")
        arguments = ["-m", "pytest", *options, *earlier, self.test]
        if len(earlier) <= 20 and all("::" in test for test in earlier):
            env = {seed.name: seed.value for seed in pinned if not seed.name.startswith("-")}
            command = [self._python, *arguments, "-rfE", "--color=no"]
            allowed = self.setup.timeout * (len(earlier) + 1)
            output = self.processes.run(command, self.setup.folder, env, allowed).output
            inside = re.escape(self.test.partition("::")[2])
            if re.search(rf"^(FAILED|ERROR) \S*::{inside}(\[| - |$)", output, re.MULTILINE):
                python = self.setup.python or Path(self._python).stem
                return seeds.shell_line(pinned, [python, *arguments])
        if not self.run(RunPlan(tuple(pinned), tuple(earlier), isolated=True)).failed:
            self.notes["proof"] = (
                "That command passed when it was tried: the failure also needs something that "
                "another test module does as it is imported."
            )
        return self.reproduce(pinned, earlier)

    @property
    def _may_fork(self) -> bool:
        return self.setup.isolate is not Isolate.PROCESS

    def _find(self, name: str) -> PytestProcess:
        """Looks in the likeliest places first, since importing a whole suite is slow."""
        file = pytest_files.named_file(name, self.setup.folder)
        try:
            return self._find_in(file, name)
        except CannotRun as error:
            is_missing = error.problem in (Problem.UNKNOWN, Problem.BUILD_FAILED)
            is_bare = without_case(name) == typed_names.bare(name)
            if (
                is_missing
                and is_bare
                and (home := pytest_files.defining_file(name, self.setup.folder))
            ):
                with suppress(CannotRun):
                    return self._find_in(home, name)
            raise

    def _find_in(self, file: str | None, name: str) -> PytestProcess:
        pinned = self.setup.pinned
        if file and "::" in name and re.search(r"[/\\]", _file_of(name)):
            name = f"{file}::{name.partition('::')[2]}"
        everywhere, there = Start((), pinned), Start((file or "",), pinned)
        if self.setup.whole_suite:
            starts = [everywhere, there] if file else [everywhere]
        else:
            starts = [there] if file else [replace(everywhere, mentioning=typed_names.bare(name))]
            starts += [everywhere] * (not file or "::" not in name)
        for start in starts[:-1]:
            try:
                return self._look(name, file, start)
            except CannotRun as error:
                may_need_its_root = (
                    file and not start.files and error.problem is Problem.BUILD_FAILED
                )
                if error.problem is not Problem.UNKNOWN and not may_need_its_root:
                    raise
        return self._look(name, file, starts[-1])

    def _look(self, name: str, file: str | None, start: Start) -> PytestProcess:
        worker = self._start(start)
        hidden = list(_uncollected_homes(worker, name, file, self.setup.folder))
        try:
            self.test, self.cases = typed_names.resolve(name, worker.hello["tests"])
            if hidden and name == typed_names.bare(name):
                tests = [self.test, *(f"{module['file']}::{name}" for module in hidden)]
                raise typed_names.ambiguous(name, tests)
        except CannotRun as error:
            worker.close()
            if hidden and error.problem is Problem.UNKNOWN:
                raise _not_collected(hidden[0]) from None
            raise
        return worker

    def _start(self, start: Start) -> PytestProcess:
        worker = PytestProcess(self._python, start, self.setup, self.processes)
        self._start_seconds += worker.start_seconds
        self._randomly = worker.hello["randomly"]
        return worker

    def _take(self, start: Start) -> PytestProcess:
        with self._lock:
            for worker in self._idle:
                if worker.start == start:
                    self._idle.remove(worker)
                    return worker
            # A process that has imported a big project is too heavy to keep for nothing.
            spare = [worker for worker in self._idle if worker.start.files]
            self._idle = [worker for worker in self._idle if worker not in spare]
        for worker in spare:
            worker.close()
        return self._start(start)

    def _isolation(self, worker: PytestProcess, trial: RunPlan) -> Isolate:
        if self.isolate is Isolate.FORK and worker.hello["unsafe"]:
            self._use_processes(f"Forking is unsafe, since {worker.hello['unsafe']}.")
        if self.isolate is Isolate.NONE and trial.isolated:
            return Isolate.PROCESS if worker.hello["unsafe"] else Isolate.FORK
        return self.isolate

    def _is_spent(self, worker: PytestProcess, isolate: Isolate) -> bool:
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
        """The variables that the project read, and all that a replay needs."""
        self._shown |= worker.read_at_import | worker.read_in_runs
        variables = seeds.variables(self.setup, worker.start.pinned, number)
        values = {seed.name: seed.value for seed in worker.start.pinned if seed.name != seeds.HASH}
        values |= {name: value for name, value in variables.items() if name in self._shown}
        return seeds.as_seeds(values | {seeds.HASH: worker.hash_seed})


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _find_python(setup: Setup) -> str:
    for name in [setup.python] if setup.python else ["python", "python3"]:
        if found := shutil.which(name):
            return str(Path(found).absolute())  # not resolved: a venv's python is a link
    raise CannotRun(Problem.ERROR, f"{setup.python or 'python'} was not found; give --python")


def _uncollected_homes(
    worker: PytestProcess, name: str, file: str | None, folder: Path
) -> Iterator[dict[str, Any]]:
    """The modules that may hold the test, but were skipped or did not import."""
    for module in worker.hello["uncollected"]:
        path = folder / module["file"]
        sources = [one for one in (path, *path.rglob("*.py")) if one.is_file()]
        if module["file"] == file or any(pytest_files.defines(one, name) for one in sources):
            yield module


def _not_collected(module: dict[str, Any]) -> CannotRun:
    if module["skipped"]:
        return CannotRun(Problem.SKIPPED, f"{module['file']} is skipped: {module['message']}")
    reason = endings.gist(module["message"])
    return CannotRun(Problem.BUILD_FAILED, f"{module['file']} does not import: {reason}")
