"""Move the clock that Python code sees, or make it tick coarsely. It keeps its real speed."""

from __future__ import annotations

import ctypes
import gc
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from datetime import date, datetime, timezone
from typing import Any

from .originals import real_time
from .places import Places, StandIn

SECOND = 10**9  # all times are in nanoseconds
TICK = 10_000
MOST_READS = 200
HEAD_START = 60 * SECOND  # imports see a time this long before the test does
_BYSTANDERS = ("logging", "_pytest", "importlib")


class MovedClock:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._offset = self._lead = self._count = self._tick = 0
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
        if "tick" in changes and not running:  # before any module takes a reference
            self._install_monotonic()
        self._tick = round(float(changes.get("tick", 0)) * SECOND)
        self.reads, self._count, self._running = [], 0, running
        self._moment, self._last_before, self._offset, self._lead = None, None, 0, 0
        if "clock" in changes:
            moment = datetime.fromisoformat(changes["clock"]).replace(tzinfo=timezone.utc)
            self._moment = round(moment.timestamp() * 1000) * 10**6
            if "cross" in changes:
                reads, lead = changes["cross"].split(",")
                self._last_before, self._lead = int(reads), int(float(lead) * SECOND)
            self._offset = (
                self._moment - self._lead - real_time.time_ns() - HEAD_START * (not running)
            )

    def now(self) -> int:
        return self._coarse(self._moved())

    def _coarse(self, nanoseconds: int) -> int:
        return nanoseconds - nanoseconds % self._tick if self._tick else nanoseconds

    def _moved(self) -> int:
        real: int = real_time.time_ns()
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
                while (real := real_time.time_ns()) + self._offset < self._moment:
                    real_time.sleep((self._moment - self._offset - real) / SECOND)
        return real + self._offset

    def _install_monotonic(self) -> None:
        """Make `monotonic` tick like `time`, as on Windows before Python 3.13."""

        def clock_info(name: str) -> Any:
            __tracebackhide__ = True
            info = real_time.get_clock_info(name)
            if name in ("time", "monotonic"):  # asyncio allows for it
                info.resolution = max(info.resolution, self._tick / SECOND)
            return info

        instead: dict[str, Callable[..., Any]] = {
            "monotonic_ns": lambda: self._coarse(real_time.monotonic_ns()),
            "monotonic": lambda: self._coarse(real_time.monotonic_ns()) / SECOND,
            "get_clock_info": clock_info,
        }
        for name, function in instead.items():
            setattr(time, name, StandIn(getattr(time, name), function))

    def _install(self) -> None:
        def seconds() -> float:
            return self.now() / SECOND

        def defaulting(original: Any) -> Any:
            def converted(secs: Any = None) -> Any:
                __tracebackhide__ = True
                return original(seconds() if secs is None else secs)

            return converted

        def strftime(form: str, *when: Any) -> Any:
            __tracebackhide__ = True
            return real_time.strftime(form, *(when or [real_time.localtime(seconds())]))

        instead = {
            "time": seconds,
            "time_ns": self.now,
            "strftime": strftime,
            **{name: defaulting(vars(time)[name]) for name in ("localtime", "gmtime", "ctime")},
        }
        for name, function in instead.items():
            setattr(time, name, StandIn(getattr(time, name), function))

        # Through the class's own methods, since a subclass may have changed what they mean.
        from_timestamp = vars(datetime)["fromtimestamp"]

        def now(cls: Any, tz: Any = None) -> Any:
            __tracebackhide__ = True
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
