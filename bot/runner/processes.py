"""Run child processes with timeouts and a time budget, and kill whatever they leave running."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from bot.model.trials import Problem
from bot.runner.values import CannotRun, Stopped

POLL = 0.05
MAX_OUTPUT = 8_000_000


class Child:
    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], **streams: Any
    ) -> None:
        # Inherited by all that it starts, so that even a daemon is known to be its own.
        self._mark = f"FLAKYBOT_CHILD_{uuid.uuid4().hex}"
        self._older = running()
        try:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**env, self._mark: "1"},
                start_new_session=True,
                **streams,
            )
        except OSError as error:
            raise CannotRun(Problem.ERROR, f"cannot start {command[0]}: {error.strerror}") from None
        self.deadline = math.inf
        self.timed_out = False
        self.is_done: Callable[[], bool] = bool
        self.dumps_stack = False  # on SIGUSR2
        self.group: int | None = None  # a second process group that is its own just now
        self._killed = False
        self._killing = threading.Lock()

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def check(self) -> None:
        if self.process.poll() is not None or self.is_done():
            self.kill()  # what it left running may hold our pipe open
        elif time.monotonic() > self.deadline:
            asked_already, self.timed_out = self.timed_out, True
            if self.dumps_stack and not asked_already and sys.platform != "win32":
                self.process.send_signal(signal.SIGUSR2)
                self.allow(1)
            else:
                self.kill()

    def kill(self) -> None:
        with self._killing:
            if self._killed:
                return
            self._killed = True
            if sys.platform == "win32":
                tree = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
                subprocess.run(tree, capture_output=True)
            else:
                for group in filter(None, (self.process.pid, self.group)):
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(group, signal.SIGKILL)
                # Again, since one may have forked meanwhile; not for ever, since one may be stuck.
                for _ in range(200):
                    if not self._kill_strays():
                        break
                    time.sleep(0.005)
            self.process.wait()

    def _kill_strays(self) -> bool:
        found = False
        for process in running() - self._older:
            with contextlib.suppress(OSError):
                if self._mark.encode() in Path(f"/proc/{process}/environ").read_bytes():
                    os.kill(int(process), signal.SIGKILL)
                    found = True
        return found


def running() -> set[str]:
    """Return the names in /proc, which include every process's id. Empty except on Linux."""
    return set(os.listdir("/proc")) if sys.platform == "linux" else set()  # noqa: PTH208 (speed)


@dataclass(frozen=True)
class Finished:
    code: int | None  # None: it hung; below zero: a signal
    output: str
    allowed: float = math.inf  # seconds


class Processes:
    """Owns every child. Once stopped, by a signal or the budget, whoever waits gets `Stopped`."""

    def __init__(self, budget: float | None = None, within: "Processes | None" = None) -> None:
        self._within = within  # it stops when that does
        self.started = time.monotonic()
        self._clock_stopped_at: float | None = None
        self.environment: Mapping[str, str] = dict(os.environ)  # that every child starts from
        self.budget = budget or math.inf
        self.stopped = ""
        self._children: set[Child] = set()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="flakybot-", ignore_cleanup_errors=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._watcher.join()
        for child in self._children:
            child.kill()
        self._scratch.cleanup()

    @property
    def seconds(self) -> float:
        return (self._clock_stopped_at or time.monotonic()) - self.started

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """Pause the budget's clock for the length of the `with` block."""
        self._clock_stopped_at = began = time.monotonic()
        try:
            with self._within.clock_stopped() if self._within else contextlib.nullcontext():
                yield
        finally:
            self.started += time.monotonic() - began
            self._clock_stopped_at = None

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch.name))

    @contextlib.contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        def stop(*_: object) -> None:
            self.stopped = "interrupted"

        names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        numbers = [getattr(signal, name) for name in names]
        if signal.getsignal(numbers[-1]) == signal.SIG_IGN:  # under nohup
            numbers.pop()
        before = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def groups(self) -> list[int]:
        """Return the process group in which each child's work is done just now."""
        return [child.group or child.process.pid for child in list(self._children)]

    def check(self) -> None:
        if self.stopped:
            raise Stopped(self.stopped)

    def start(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], **streams: Any
    ) -> Child:
        self.check()
        variables = {**self.environment, **env}
        variables.pop("FLAKYBOT_REQUEST", None)
        child = Child(command, folder, variables, **streams)
        self._children.add(child)
        return child

    def end(self, child: Child) -> None:
        child.kill()
        self._children.discard(child)

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        env: Mapping[str, str] | None = None,
        timeout: float = math.inf,
        until: Callable[[], bool] = bool,
    ) -> Finished:
        """Run a command to its end, or kill it on a timeout or once `until` is true."""
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = self.start(command, folder, env or {}, **streams)
            child.allow(timeout)
            child.is_done = until
            code = child.process.wait()
            self.end(child)
            self.check()
            return Finished(None if child.timed_out else code, tail(output), timeout)

    def _watch(self) -> None:
        while not self._closed.wait(POLL):
            if self._within:
                self.stopped = self.stopped or self._within.stopped
            if self.seconds > self.budget:
                self.stopped = self.stopped or "out of time"
            for child in self._children.copy():
                if self.stopped:
                    child.kill()
                else:
                    child.check()


def tail(file: IO[bytes], start: int = 0) -> str:
    file.seek(max(start, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
    return file.read().decode(errors="replace")


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
