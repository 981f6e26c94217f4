"""Check whether forked runs can share pytest fixtures wider than a test, and set those up once.

Each fork gets its own copy of memory. So a fixture can be shared if memory is all that it
touches, and if it takes no random numbers, which each run should draw afresh.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Generator
from time import monotonic
from typing import Any

import pytest

from .seeding import Seeding

WRITING = os.O_WRONLY | os.O_RDWR
# By the start of the name of Python's audit event.
OUTSIDE = {
    "uses a socket": ("socket.bind", "socket.connect", "socket.sendto"),
    "starts a process": ("subprocess.", "os.fork", "os.system", "os.posix_spawn", "os.spawn"),
    "writes files": ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "shutil."),
    "maps memory": ("mmap.",),
}


class WideFixtures:
    """A pytest plugin that times wide fixtures, and notes why they cannot be shared."""

    def __init__(self, seeding: Seeding) -> None:
        self._seeding = seeding
        self._watching = self._is_set_up = False
        self._inside: list[str] = []
        self._seconds: dict[str, float] = {}
        self._obstacle = ""

    def watch(self) -> None:
        self._watching = True
        sys.addaudithook(self._hear)

    def report(self) -> dict[str, Any]:
        return {"seconds": self._seconds, "obstacle": self._obstacle}

    def set_up(self, item: Any, twin: Any) -> None:
        """Sets the item up with its wide fixtures alone, and leaves those standing."""
        if self._is_set_up:
            return
        self._is_set_up = True
        names, known = item.fixturenames, item._fixtureinfo.name2fixturedefs
        item.fixturenames = [n for n in names if n in known and known[n][-1].scope != "function"]
        state = item.session._setupstate
        try:
            state.setup(item)
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            twin = None  # each run then sets them up, and meets the error for itself
        with contextlib.suppress(Exception):
            state.teardown_exact(twin)
        item.fixturenames = names
        item._initrequest()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        name, began, held = fixturedef.argname, monotonic(), self._held()
        self._inside.append(name)
        with self._seeding.wide_fixture(lambda: self._object("draws random numbers")):
            yield
        for what, count in self._held().items():
            if count > held[what]:
                self._object(what)
        self._inside.remove(name)
        self._seconds[name] = monotonic() - began
        fixturedef.addfinalizer(lambda: self._inside.append(name))  # the first to be called

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.argname in self._inside:
            self._inside.remove(fixturedef.argname)

    def _held(self) -> dict[str, int]:
        if not self._watching:
            return {}
        return {
            "starts a thread": max(threading.active_count(), _entries("/proc/self/task")),
            "keeps a file open": _entries("/dev/fd"),
        }

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._inside or (args and isinstance(args[0], str) and "__pycache__" in args[0]):
            return
        if (event == "open" and not isinstance(args[0], int) and args[2] & WRITING) or (
            event == "sqlite3.connect" and args[0] != ":memory:"
        ):
            self._object("writes files")
        for what, events in OUTSIDE.items():
            if event.startswith(events):
                self._object(what)

    def _object(self, what: str) -> None:
        self._obstacle = self._obstacle or f"{self._inside[-1]} {what}"


def _entries(folder: str) -> int:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return len(list(entries))
    return 0
