"""Moves the clock that Python code sees. It still runs at its real speed."""

from __future__ import annotations

import ctypes
import gc
import importlib.util
import os
import sys
import time
from datetime import date, datetime, timezone
from time import sleep, time_ns
from typing import Any

from .places import Places, StandIn

SECOND = 10**9  # all times are in nanoseconds
TICK = 10_000
MOST_READS = 200
HEAD_START = 60 * SECOND  # imports see a time this long before the test does
_BYSTANDERS = ("logging", "_pytest", "importlib")


class MovedClock:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._offset = self._lead = self._count = 0
        self._moment: int | None = None
        self._last_before: int | None = None  # the last read that comes before the moment
        self._first = 0
        self._running = False
        self.reads: list[tuple[str, float]] = []  # where, and how long after the first
        # That library rewrites these functions in C, and would crash on ours.
        self.is_movable = not importlib.util.find_spec("time_machine")
        if self.is_movable:
            self._install()

    def move(self, changes: dict[str, str], running: bool) -> None:
        if "zone" in changes and hasattr(time, "tzset"):
            os.environ["TZ"] = changes["zone"]
            time.tzset()
        self.reads, self._count, self._running = [], 0, running
        self._moment, self._last_before, self._offset, self._lead = None, None, 0, 0
        if "clock" in changes:
            moment = datetime.fromisoformat(changes["clock"]).replace(tzinfo=timezone.utc)
            self._moment = round(moment.timestamp() * 1000) * 10**6
            if "cross" in changes:
                reads, lead = changes["cross"].split(",")
                self._last_before, self._lead = int(reads), int(float(lead) * SECOND)
            self._offset = self._moment - self._lead - time_ns() - HEAD_START * (not running)

    def now(self) -> int:
        real = time_ns()
        if not (place := self._places.caller(_BYSTANDERS)):
            return real + self._offset
        self._count += 1
        if self._count == 1:
            self._first = real
            if self._moment is not None and self._running:
                self._offset = self._moment - self._lead - real
        if self._count <= MOST_READS:
            self.reads.append((place, (real - self._first) / SECOND))
        if self._running and self._moment and self._last_before is not None:
            if self._count <= self._last_before:  # on a slow machine, the boundary waits for it
                latest = self._moment - (self._last_before - self._count + 1) * TICK
                self._offset = min(self._offset, latest - real)
            elif self._count == self._last_before + 1:
                while (real := time_ns()) + self._offset < self._moment:
                    sleep((self._moment - self._offset - real) / SECOND)
        return real + self._offset

    def _install(self) -> None:
        def seconds() -> float:
            return self.now() / SECOND

        def defaulting(original: Any) -> Any:
            return lambda secs=None: original(seconds() if secs is None else secs)

        local, strftime = time.localtime, time.strftime
        instead = {
            "time": seconds,
            "time_ns": self.now,
            "strftime": lambda form, *when: strftime(form, *(when or [local(seconds())])),
            **{name: defaulting(vars(time)[name]) for name in ("localtime", "gmtime", "ctime")},
        }
        for name, function in instead.items():
            setattr(time, name, StandIn(getattr(time, name), function))

        # Through the class's own methods, since a subclass may have changed what they mean.
        from_timestamp = vars(datetime)["fromtimestamp"]

        def now(cls: Any, tz: Any = None) -> Any:
            return from_timestamp.__get__(None, cls)(seconds(), tz)

        def utcnow(cls: Any) -> Any:
            return datetime.replace(now(cls, timezone.utc), tzinfo=None)

        _set_methods(datetime, now=now, utcnow=utcnow)
        if sys.version_info >= (3, 14):  # until then it calls time.time
            _set_methods(date, today=lambda cls: cls.fromtimestamp(time.time()))


def _set_methods(kind: type, **methods: Any) -> None:
    """Changes a built-in class in place, so that every reference to it sees the change."""
    [members] = gc.get_referents(vars(kind))
    members.update({name: classmethod(method) for name, method in methods.items()})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
