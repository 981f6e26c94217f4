"""Calls a function in a child process that has limits on CPU time and memory.

Anyone who can open a pull request chooses the reports, logs and archives that the server reads.
A file that passes a limit ends its child and nothing else. A child serves one call at a time and
is reused, since starting one costs as much as reading hundreds of small reports.

The child has the server's rights: this bounds what a file can cost, and is no place to run code.
"""

import gc
import io
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar, cast

from bot.errors import RetryLater
from bot.model.results import Report, Result
from bot.reports.limits import MB, Unreadable
from bot.reports.merging import merge

# The limits, which docs/security.md states. Time is CPU time, so a busy machine stops no read.
BASE_SECONDS = 10.0
SECONDS_PER_MB = 10.0  # of the arguments and files, before they are unpacked
MAX_SECONDS = 300.0
MAX_MEMORY = 2048 * MB

IDLE_SECONDS = 60  # after which an unused child exits
LARGE_CALL = 2.0  # CPU seconds; the child exits after such a call, to give its memory back
MAX_FILES = 8

P = ParamSpec("P")
T = TypeVar("T")

_idle: list["_Child"] = []
_idle_lock = threading.Lock()


class Stopped(Unreadable):
    """The child passed a limit or crashed. The same input would do so again."""


def run_limited(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Return or raise what the function does. Raise Stopped, with the cause, past a limit.

    The function, its arguments and its result must be picklable. An open temporary file may be an
    argument too: the child gets it rewound, and the caller's position in it stays as it was.
    """
    if sys.platform == "win32":  # it has no such limits; only `scan` runs there
        return function(*args, **kwargs)
    request = io.BytesIO()
    pickler = _Pickler(request)
    pickler.dump((function, args, kwargs))
    size = request.tell() + sum(os.fstat(file).st_size for file in pickler.files)
    seconds = min(BASE_SECONDS + SECONDS_PER_MB * size / MB, MAX_SECONDS)
    while True:
        child = _take_idle_child() or _Child()
        if reply := child.call(request.getvalue(), pickler.files, seconds):
            break
        # An idle child may exit just as it is chosen, which says nothing about this call.
        if child.process.returncode or not child.calls_served:
            raise _cause_of_exit(child.process.returncode, seconds)
    with _idle_lock:
        _idle.append(child)
    value, error = reply
    if error:
        raise error
    return cast(T, value)


def merge_limited(reports: Sequence[Report], note: Callable[[str], None]) -> Report:
    """Merge a job's reports. Past a limit, tell `note` why and return a report with no results."""
    try:
        if len(reports) > 1:
            return run_limited(merge, reports)
    except Stopped as error:
        note(f"A job's {len(reports):,} reports and logs could not be read as one: {error}")
        return Report(format="none")
    return reports[0] if reports else Report(format="none")


def _take_idle_child() -> "_Child | None":
    """Take the idle child used last, so that those left from a burst stay idle and exit."""
    with _idle_lock:
        for child in [child for child in _idle if child.process.poll() is not None]:
            child.channel.close()
            _idle.remove(child)
        return _idle.pop() if _idle else None


def _cause_of_exit(code: int, seconds: float) -> Exception:
    if code == -signal.SIGPROF:
        return Stopped(f"reading it was stopped at the limit of {seconds:.0f} s of CPU time")
    if code == _OUT_OF_MEMORY:
        return Stopped(f"reading it was stopped at the limit of {MAX_MEMORY // MB:,} MB of memory")
    if -code in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT):
        return Stopped(f"it crashed the process that read it, with {signal.Signals(-code).name}")
    return RetryLater(f"the process that reads files ended with status {code}")


class _Child:
    """The parent's handle on one child process."""

    def __init__(self) -> None:
        self.calls_served = 0
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # Ctrl-C lets the server finish its jobs
            )

    def call(
        self, request: bytes, files: Sequence[int], seconds: float
    ) -> tuple[Any, Exception | None] | None:
        """Return the function's value and error, or None if the child has ended."""
        positions = [os.lseek(file, 0, os.SEEK_CUR) for file in files]  # both processes share them
        try:
            socket.send_fds(self.channel, [b"\0"], files)
            self.channel.sendall(pickle.dumps((seconds, MAX_MEMORY)))
            self.channel.sendall(request)
            with self.channel.makefile("rb") as replies:
                reply: tuple[Any, Exception | None] = pickle.load(replies)
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            self.channel.close()
            self.process.wait()
            return None
        except BaseException:
            self.process.kill()
            raise
        finally:
            for file, position in zip(files, positions, strict=True):
                os.lseek(file, position, os.SEEK_SET)
        self.calls_served += 1
        return reply


class _Pickler(pickle.Pickler):
    """Sends open files as descriptors, and a report's results by column, which is far quicker."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.files: list[int] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Report):
            state = {field.name: getattr(value, field.name) for field in fields(Report)}
            results = state.pop("results")
            columns = [list(map(attrgetter(field.name), results)) for field in fields(Result)]
            return _rebuild_report, (state, columns)
        if isinstance(value, io.IOBase) and not isinstance(value, io.BytesIO):
            self.files.append(value.fileno())
            value.flush()
            return _received_file, (len(self.files) - 1,)
        return NotImplemented


def _rebuild_report(state: dict[str, Any], columns: list[list[Any]]) -> Report:
    return Report(results=list(map(Result, *columns)), **state)


# The rest runs in the child.

_OUT_OF_MEMORY = 86  # its exit status
_received: list[IO[bytes]] = []


def _received_file(index: int) -> IO[bytes]:
    _received[index].seek(0)
    return _received[index]


def serve() -> None:
    """Answer calls on standard input, a socket, until the parent goes or no call comes."""
    with suppress(OSError):  # if the machine runs out of memory, Linux is to kill this first
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    gc.set_threshold(100_000)  # as in a worker: results stay, and need not be swept often
    with socket.socket(fileno=0) as channel, suppress(ConnectionError, EOFError, TimeoutError):
        while True:
            channel.settimeout(IDLE_SECONDS)
            greeting, files, _, _ = socket.recv_fds(channel, 1, MAX_FILES)
            channel.settimeout(None)
            _received[:] = [open(file, "r+b") for file in files]  # noqa: PTH123, SIM115
            try:
                if not greeting or _answer(channel) > LARGE_CALL:
                    return
            except MemoryError:
                os._exit(_OUT_OF_MEMORY)


def _answer(channel: socket.socket) -> float:
    """Serve one call, and return the CPU seconds that it took."""
    with channel.makefile("rb") as requests, channel.makefile("wb") as replies:
        seconds, memory = pickle.load(requests)
        _limit_memory(memory)
        function, args, kwargs = pickle.load(requests)
        # SIGPROF has no handler, so the kernel ends the process even in the middle of C code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        reply: tuple[Any, Exception | None]
        try:
            reply = function(*args, **kwargs), None
        except MemoryError:
            raise
        except Exception as error:
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            reply = None, error
        while _received:
            _received.pop().close()
        _Pickler(replies).dump(reply)
        return float(seconds) - signal.setitimer(signal.ITIMER_PROF, 0)[0]


def _limit_memory(size: int) -> None:
    import resource  # Windows has none, and the parent's half is imported there

    with suppress(ValueError):  # a lower limit is in force already, or this is macOS
        resource.setrlimit(resource.RLIMIT_AS, (size, resource.getrlimit(resource.RLIMIT_AS)[1]))
