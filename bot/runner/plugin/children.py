"""Hear of each process that a test starts, and hold one up as a busy machine might."""

from __future__ import annotations

import contextlib
import functools
import signal
import sys
from _thread import start_new_thread
from collections.abc import Callable
from typing import Any

from .originals import real_os, real_time

# The module, the class and the method after which `pid` is set.
_STARTERS = (
    ("subprocess", "Popen", "_execute_child"),
    ("multiprocessing.process", "BaseProcess", "start"),
)


def on_start(hear: Callable[[int], object]) -> None:
    """Call `hear` with the id of each new process. Windows cannot stop one, so not there."""

    def watched(start: Any) -> Any:
        @functools.wraps(start)
        def started(process: Any, *args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            start(process, *args, **kwargs)
            if isinstance(process.pid, int) and process.pid > 1:  # not if the test mocks it
                hear(process.pid)

        return started

    for module, name, method in _STARTERS if hasattr(signal, "SIGSTOP") else ():
        kind = getattr(sys.modules.get(module), name, None)
        if isinstance(kind, type) and hasattr(kind, method):
            setattr(kind, method, watched(getattr(kind, method)))


def hold(process: int, seconds: float) -> None:
    """Stop a process, and continue it later from a thread that `threading` does not list.

    One outside the run's own session is left alone: a test's double may give any number as its id.
    """

    def resume() -> None:
        real_time.sleep(seconds)
        with contextlib.suppress(OSError):
            real_os.kill(process, signal.SIGCONT)

    with contextlib.suppress(OSError):
        if real_os.getsid(process) == real_os.getsid(0) and process != real_os.getpid():
            real_os.kill(process, signal.SIGSTOP)
            start_new_thread(resume, ())
