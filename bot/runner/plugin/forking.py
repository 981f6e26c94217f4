"""Run a test in a forked child with a timeout, so that a crash or hang spares the parent."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from os import _exit, write
from time import monotonic
from types import SimpleNamespace
from typing import Any

POLL = 0.05
DUMP_SECONDS = 1
ENDING_SECONDS = 0.2  # that a thread of the imports gets to end


def why_not() -> str:
    """Return why forking this process would be unsafe, or "" if it is safe."""
    if not hasattr(os, "fork"):
        return "this system cannot fork"
    until = monotonic() + ENDING_SECONDS
    for thread in threading.enumerate():
        owner = getattr(getattr(thread, "_target", None), "__module__", "")
        # That plugin's thread only serves xdist workers, and there are none.
        if thread is threading.main_thread() or owner == "pytest_rerunfailures" or _pool_of(thread):
            continue
        with contextlib.suppress(AssertionError, RuntimeError):  # a C library's cannot be joined
            thread.join(max(until - monotonic(), 0))
        if thread in threading.enumerate() and not _pool_of(thread):
            return f"a thread ({thread.name}) was started at import"
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if (cuda and cuda.is_initialized()) or _holds_a_gpu():
        return "CUDA was started at import"
    return ""


def _pool_of(thread: Any) -> Any:
    """Return the `ThreadPoolExecutor` whose only thread this is, if that waits for work."""
    frame = sys._current_frames().get(thread.ident)
    if frame and frame.f_code is getattr(_executors()._worker, "__code__", None):
        pool = thread._args[0]()
        return pool if pool and len(pool._threads) == 1 and pool._work_queue.empty() else None
    return None


def _executors() -> Any:
    return sys.modules.get("concurrent.futures.thread", SimpleNamespace(_worker=None))


def _restart(pool: Any) -> None:
    """Give a pool a new thread in the child, in place of the one that a fork leaves behind."""
    _executors()._threads_queues.pop(pool._threads.pop(), None)
    pool._work_queue, pool._idle_semaphore = type(pool._work_queue)(), threading.Semaphore(0)
    pool.submit(bool).result()


def _holds_a_gpu() -> bool:
    with contextlib.suppress(OSError), os.scandir("/proc/self/fd") as entries:
        return any(os.path.realpath(entry).startswith("/dev/nvidia") for entry in entries)
    return False


def in_child(
    work: Callable[[Callable[[], object]], None], timeout: float, orders: int
) -> int | None:
    """Run `work` in a forked child, and return its exit code, or None if it hung.

    `work` is given a function that restarts the timeout.
    """
    alive, beat = os.pipe()
    pools = list(filter(None, map(_pool_of, threading.enumerate())))
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of native threads, such as an idle BLAS pool
        child = os.fork()
    if not child:
        try:
            os.setpgid(0, 0)
            os.close(alive)
            for pool in pools:
                _restart(pool)
            work(lambda: write(beat, b"."))
            _exit(0)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            _exit(1)
    os.close(beat)
    try:
        code = _wait(child, alive, timeout, orders)
        if code is None:
            os.kill(child, signal.SIGUSR2)  # makes it print where it is
            if _wait(child, alive, DUMP_SECONDS, orders) is None:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        return code
    finally:
        os.close(alive)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)


def _wait(child: int, alive: int, timeout: float, orders: int) -> int | None:
    deadline, watched, pause = monotonic() + timeout, [alive, orders], POLL
    while monotonic() < deadline:
        ready = select.select(watched, [], [], pause)[0]
        if orders in ready:  # no order comes during a run, so flakybot is gone
            return None
        pause = min(POLL, pause * 1.5)
        if ready and os.read(alive, 4096):
            deadline = monotonic() + timeout
        elif ready:  # it is exiting, unless it closed the pipe itself
            watched, pause = [orders], 0.0001
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
    return None
