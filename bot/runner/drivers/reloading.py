"""Speed up reruns by keeping one process alive, which reloads the project's code for each run.

This stands in for a fork where a runtime has none. The process is asked for a run by a file, and
answers with a line of its output. The other ends are in `inside/`.
"""

import json
import math
import re
import subprocess
import threading
import time
from abc import abstractmethod
from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bot.runner import seeds
from bot.runner.drivers.program import Program
from bot.runner.processes import Finished, Processes, tail
from bot.runner.values import Execution, Isolate, RunPlan, Setup

INSIDE = Path(__file__).with_name("inside")
RUNS_A_PROCESS = 100
WORTHWHILE = 5  # runs
_POLL = 0.001
_ANSWER = re.compile(r"FLAKYBOT-RESULT (\w+) (\S*) (\S*)\r?\n")


def answer_in(output: str) -> Execution | None:
    if not (found := _ANSWER.search(output)):
        return None
    message, excerpt = (b64decode(one).decode(errors="replace") for one in found.groups()[1:])
    return Execution(found[1], message=message, excerpt=excerpt)


class _Host:
    def __init__(self, driver: "Reloading") -> None:
        self._processes, self.runs = driver.processes, 0
        self._folder = self._processes.scratch()
        with (self._folder / "output").open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = driver.host_command(self._folder)
            self._child = self._processes.start(
                command, driver.folder, driver.environment, **streams
            )
        self._read = 0

    def ask(self, variables: Mapping[str, str], timeout: float) -> Execution | Finished:
        """Request one run and return its result, or `Finished` if the process ended or hung."""
        (self._folder / "draft").write_text(json.dumps(variables))
        (self._folder / "draft").replace(self._folder / str(self.runs))
        self._child.allow(timeout)
        with (self._folder / "output").open("rb") as file:
            size = self._read
            while True:
                code = self._child.process.poll()
                if (grown := file.seek(0, 2)) > size or code is not None:
                    size, output = grown, tail(file, self._read)
                    if run := answer_in(output):
                        self._read, self.runs = file.tell(), self.runs + 1
                        self._child.allow(math.inf)
                        return run
                    if code is not None:
                        self._processes.check()
                        return Finished(None if self._child.timed_out else code, output)
                time.sleep(_POLL)

    def close(self) -> None:
        self._processes.end(self._child)


class Reloading(Program):
    def __init__(self, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.notes.pop("isolate", None)
        if setup.isolate is Isolate.NONE:
            self.notes["isolate"] = "--isolate none is for pytest. Each run loads the code afresh."
        is_long = setup.runs >= WORTHWHILE and not setup.changes and not setup.diagnosing
        if is_long and setup.isolate is not Isolate.PROCESS and not setup.pinned:
            self.isolate = Isolate.FORK
        self._idle: list[_Host] = []
        self._lock = threading.Lock()

    @abstractmethod
    def host_command(self, requests: Path) -> Sequence[str]:
        """Return the command for a process that makes run N once the file `requests/N` exists."""

    @property
    def forks(self) -> bool:
        return self.isolate is Isolate.FORK

    def stop_forking(self, reason: str) -> None:
        self.isolate, self.notes["isolate"] = Isolate.PROCESS, reason

    def run(self, trial: RunPlan) -> Execution:
        if not self.forks or not trial.is_ordinary:
            self.close()  # what they hold, such as a port, is no fault of this run
            return super().run(trial)
        with self._lock:
            host = self._idle.pop() if self._idle else _Host(self)
        values = self.seed_values(trial)
        run = host.ask(values, self.setup.timeout)
        if isinstance(run, Finished) or run.outcome == "unsure" or host.runs >= RUNS_A_PROCESS:
            host.close()
        else:
            self._idle.append(host)
        if isinstance(run, Finished) and (host.runs or run.code is None):
            run = self.died(run)
        if isinstance(run, Finished) or run.outcome == "unsure":
            self.stop_forking("It could not be repeated in one process, so each run got its own.")
            return super().run(trial)
        return replace(run, seeds=seeds.as_seeds(values))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()
