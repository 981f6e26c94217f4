"""Disturb any test's processes from outside: crowd the machine, stop them, or hold one up."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from random import Random
from subprocess import DEVNULL

from bot.model.pauses import LATE_SECONDS
from bot.runner.processes import Processes, cores, running

MOST_SPINNERS = 64
# Seconds. A process runs for as long as it is stopped, so a timeout with half to spare holds.
SHORTEST_STALL, LONGEST_STALL = 0.002, 0.06
BIRTH_POLL = 0.001
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


@contextmanager
def crowded(processes: Processes, folder: Path, per_core: int) -> Iterator[None]:
    """Keep so many spinning processes on each core."""
    command = [sys.executable, "-I", "-S", "-c", _SPIN]
    spinners = [
        processes.start(command, folder, {}, stdin=DEVNULL, stdout=DEVNULL)
        for _ in range(min(per_core * cores(), MOST_SPINNERS))
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            processes.end(spinner)


def stalling(processes: Processes, seed: str) -> AbstractContextManager[None]:
    """Stop and continue the test's processes at moments drawn from the seed, if there is one."""
    return _meanwhile(partial(_stall, processes, Random(int(seed)))) if seed else nullcontext()


def delaying(processes: Processes, nth: str, born: list[int]) -> AbstractContextManager[None]:
    """Hold up the nth process that the test starts, at any depth, and list them all in `born`."""
    return _meanwhile(partial(_delay, processes, int(nth), born)) if nth else nullcontext()


@contextmanager
def _meanwhile(disturb: Callable[[threading.Event], None]) -> Iterator[None]:
    ended = threading.Event()
    thread = threading.Thread(target=disturb, args=(ended,))
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _delay(processes: Processes, nth: int, born: list[int], ended: threading.Event) -> None:
    known = running()
    while not ended.wait(BIRTH_POLL):
        new = running() - known
        known |= new
        for process in sorted(int(name) for name in new if name.isdecimal()):
            with suppress(OSError):
                # A run's own first process leads its group.
                if (group := os.getpgid(process)) != process and group in processes.groups():
                    born.append(process)
                    if len(born) == nth:
                        os.kill(process, signal.SIGSTOP)
                        ended.wait(LATE_SECONDS)
                        os.kill(process, signal.SIGCONT)


def _stall(processes: Processes, random: Random, ended: threading.Event) -> None:
    while not ended.wait(random.uniform(SHORTEST_STALL, LONGEST_STALL)):
        # A group's leader alone, or all but it, so that a parent and its children get out of step.
        groups, victims = processes.groups(), random.choice(("all", "all", "leader", "others"))
        for group in groups:
            with suppress(OSError):
                (os.kill if victims == "leader" else os.killpg)(group, signal.SIGSTOP)
                if victims == "others":
                    os.kill(group, signal.SIGCONT)
        ended.wait(random.uniform(SHORTEST_STALL, LONGEST_STALL))
        for group in groups:
            with suppress(OSError):
                os.killpg(group, signal.SIGCONT)
