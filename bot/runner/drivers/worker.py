"""Start a pytest process that collects once, send it requests to run tests, and read the results.

The other end is bot/runner/plugin/serving.py.
"""

import contextlib
import json
import os
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds
from bot.runner.leftovers import Leftovers
from bot.runner.processes import Processes, tail
from bot.runner.values import CannotRun, Execution, Setup

LAUNCH = Path(__file__).parents[1] / "plugin" / "launch.py"
START_SECONDS = 1800
GRACE_SECONDS = 10
BATCH = 500


@dataclass(frozen=True)
class Start:
    """The settings that a pytest process starts with, and that cannot change afterwards."""

    files: tuple[str, ...]  # none: whatever pytest collects by itself
    pinned: tuple[Seed, ...]
    mentioning: str = ""  # skip modules without this word
    tree: str = ""  # with no files and no `testpaths`, collect only this folder
    package: str = ""  # the subfolder to run in; `files` are still relative to the top
    plain: bool = False  # seed nothing
    changes: tuple[str, ...] = ()  # forced on its imports too


@dataclass(frozen=True)
class Interpreter:
    """The Python, variables and entry point that start the test runner."""

    python: str
    runner: str
    variables: Mapping[str, str]
    entry: Mapping[str, Any]  # a script or module that starts it; see hooks/python_hook.py


class PytestProcess:
    def __init__(
        self,
        interpreter: Interpreter,
        start: Start,
        setup: Setup,
        processes: Processes,
        leftovers: Leftovers,
    ) -> None:
        python, entry = interpreter.python, interpreter.entry
        self._leftovers = leftovers
        self.refused: list[list[str]] = []  # each host and the call, since the last run ended
        self.start, self._setup, self._processes = start, setup, processes
        given = {seed.name: seed.value for seed in start.pinned}
        self.hash_seed = given.get(seeds.HASH) or seeds.own_hash_seed(setup) or seeds.draw(setup)
        # Its first run must have the number that its imports saw.
        self._first_number = seeds.pinned_number(setup, start.pinned) or seeds.draw(setup)
        self.read_at_import: set[str] = set()
        self.read_in_runs: set[str] = set()
        self.served = 0
        self.shares = False  # it holds the test's wide fixtures
        self.fixtures: dict[str, Any] = {}  # what the last run found out about those
        self._ordered: deque[str] = deque()

        began, scratch = time.monotonic(), processes.scratch()
        env = seeds.variables(setup, start.pinned, self._first_number)
        env = {} if start.plain else env | {seeds.HASH: self.hash_seed}
        files = [os.path.relpath(file, start.package or ".") for file in start.files]
        self._log = scratch / "log"
        options = [f"--basetemp={scratch / 'tmp'}", *seeds.flags(start.pinned)]
        with self._log.open("ab") as log:
            self._child = processes.start(
                [python, *entry.get("flags", ()), str(LAUNCH), *options, *([] if entry else files)],
                Path(entry["started_in"]) if entry else setup.folder / start.package,
                {**interpreter.variables, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self._replies = self._lines()
        self._child.allow(START_SECONDS)
        self._send(
            runner=interpreter.runner,
            entry=entry,
            files=start.files,
            watched=[name for name in env if name != seeds.HASH],
            pinned=list(given),
            number=int(self._first_number) if self._first_number.isdecimal() else 0,
            mentioning=start.mentioning,
            tree=start.tree,
            folder=str(setup.folder.resolve()),
            plain=start.plain,
            forcing=(setup.diagnosing or bool(setup.changes)) and not start.plain,
            changes=start.changes,
            fenced=setup.diagnosing,
            hosts=setup.hosts,
            scratch=str(scratch),
        )
        if not (hello := self._receive("tests")):
            self.close()
            raise _not_started(interpreter, self._output(0))
        self._child.allow(float("inf"))
        self.hello = hello
        self.ready_at = time.monotonic()
        self.start_seconds = self.ready_at - began

    @property
    def alive(self) -> bool:
        """Return whether the process is running, or still has ordered runs to report."""
        return bool(self._ordered) or self._child.process.poll() is None

    def run(
        self,
        cases: Sequence[str],
        earlier: Sequence[str],
        ahead: int,
        number: str | None,
        **how: Any,
    ) -> tuple[str, Execution]:
        """Run the cases, and return the run's seed number and its result.

        Up to `ahead` more runs are ordered now, so that the process never waits.
        """
        if not self._ordered:
            self._order(min(ahead + 1, BATCH), number, cases=cases, earlier=earlier, **how)
        self.shares |= how["share"]
        number, run = self._ordered.popleft(), self._outcome(cases, how["fork"], how["timeout"])
        if self.refused:
            run, self.refused = replace(run, seen={**run.seen, "refused": self.refused}), []
        return number, run

    def _order(self, count: int, number: str | None, **order: Any) -> None:
        setup, pinned = self._setup, self.start.pinned
        if number:
            self._ordered.append(number)
        elif self.served:
            fixed = seeds.pinned_number(setup, pinned)
            self._ordered.extend(fixed or seeds.draw(setup) for _ in range(count))
        else:
            self._ordered.append(self._first_number)
        self._logged = self._log.stat().st_size
        fresh = [name for name, value in seeds.variables(setup, pinned, "").items() if not value]
        self._send(seeds=list(self._ordered), variables=fresh, **order)

    def _outcome(self, cases: Sequence[str], forks: bool, timeout: float) -> Execution:
        child = self._child
        child.dumps_stack = not forks
        allowed = timeout + GRACE_SECONDS * forks  # a parent times its own forks
        child.allow(allowed)
        said = self._receive("exit", allowed)
        child.allow(float("inf"))
        self.served += 1
        if "exit" not in said:
            self._ordered.clear()
            code = child.process.wait()
            said["exit"] = None if child.timed_out else code
            self._processes.check()
        child.group = None
        if "result" in said:
            self.fixtures = said.get("fixtures", {})
            return Execution(**said["result"])
        output = said.get("output", "") + "\n" + self._output(self._logged)
        run = endings.died(said["exit"], output, timeout)
        if (at := said.get("at", cases[0])) not in cases:
            message = f"it was not reached, since {at} ended the run: {run.message}"
            return replace(run, outcome="skipped", message=message, case=at)
        return replace(run, case=at)

    def close(self) -> None:
        """End the process, after a short wait in which the project's own clean-up can run."""
        process = self._child.process
        assert process.stdin and process.stdout
        self._child.dumps_stack = False
        self._child.allow(0 if self._ordered else GRACE_SECONDS)
        with contextlib.suppress(OSError):
            process.stdin.close()
        process.wait()
        process.stdout.close()
        self._processes.end(self._child)

    def _send(self, **message: Any) -> None:
        orders = self._child.process.stdin
        assert orders
        with contextlib.suppress(OSError):  # it died, which the next read finds
            orders.write(json.dumps(message).encode() + b"\n")
            orders.flush()

    def _receive(self, last: str, per_test: float = 0) -> dict[str, Any]:
        """Read and merge the process's messages until one has the key `last`, or it dies."""
        said: dict[str, Any] = {}
        for line in self._replies:
            try:
                message = json.loads(line)["flakybot"]
            except (ValueError, KeyError, TypeError):
                continue  # printed before the plugin was loaded
            if "read" in message:
                names = self.read_at_import if message["importing"] else self.read_in_runs
                names.add(message["read"])
            elif "touched" in message:
                self._leftovers.add(*message["touched"])
            elif "refused" in message:
                self.refused.append(message["refused"])
            elif "group" in message:
                self._child.group = message["group"]
            else:
                said |= message
            if "at" in message:
                self._child.allow(per_test)
            if last in message:
                return said
        self._processes.check()
        return said

    def _lines(self) -> Iterator[bytes]:
        assert self._child.process.stdout
        pipe, rest = self._child.process.stdout.fileno(), b""
        while data := os.read(pipe, 1 << 20):
            *lines, rest = (rest + data).split(b"\n")
            yield from filter(None, lines)
            if len(self._ordered) > 20:
                time.sleep(0.005)  # waking us for each reply would slow it more than it gains

    def _output(self, start: int) -> str:
        with self._log.open("rb") as log:
            return tail(log, start)


def _not_started(interpreter: Interpreter, output: str) -> CannotRun:
    python, runner = interpreter.python, interpreter.runner
    if f"No module named '{runner}'" in output:
        return CannotRun(
            Problem.ERROR,
            f"{python} has no {runner}; give the project's test command after --, or --python",
        )
    return CannotRun(Problem.BUILD_FAILED, f"{runner} did not start: {endings.gist(output)}")
