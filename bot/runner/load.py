"""Disturb any test's processes from outside: crowd the machine, or stop and continue them."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from subprocess import DEVNULL

from bot.runner.processes import Processes, cores

MOST_SPINNERS = 64
# Seconds. A process runs for as long as it is stopped, so a timeout with half to spare holds.
SHORTEST_STALL, LONGEST_STALL = 0.002, 0.06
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


@contextmanager
def stalling(processes: Processes, seed: str) -> Iterator[None]:
    """Stop and continue the test's processes at moments drawn from the seed, if there is one."""
    if not seed:
        yield
        return
    ended = threading.Event()
    thread = threading.Thread(target=_stall, args=(processes, Random(int(seed)), ended))
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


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
