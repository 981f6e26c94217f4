"""Pauses a thread before a line of the project's code, as a busy machine might.

Under asyncio that stalls the loop, so that timers and replies arrive in another order. The order
in which ready tasks run is asyncio's promise, and is left alone.
"""

from __future__ import annotations

import sys
import threading
from time import sleep
from typing import Any

from .places import Places

MOST_SITES = 3000
TOTAL_SECONDS = 0.3  # of all pauses in a run, unless one alone is longer
_TIMING_NAMES = {"sleep", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "timer"}


class Pauses:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._wanted: dict[tuple[str, str], float] = {}
        self._observing = False
        self._left = 0.0
        self._holds: dict[int, float] = {}
        self._thread_start = threading.Thread.start
        self.made = 0
        # By `file:line` and who ran it: the function, and whether anything else was running.
        self.sites: dict[tuple[str, str], tuple[str, bool]] = {}
        self.is_timed = False

    def start(self, pauses: list[str], observing: bool, tracing: bool) -> None:
        for pause in pauses:
            place, who, seconds = pause.rsplit(",", 2)
            self._wanted[place, who] = float(seconds)
        self._left = max([TOTAL_SECONDS, *self._wanted.values()])
        self._files = {place.rpartition(":")[0] for place, _ in self._wanted}
        self._observing, self._everywhere = observing, observing or tracing
        if self._wanted or self._everywhere:
            self._watch_thread_starts()
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)

    def stop(self) -> None:
        self._wanted, self._observing, self._everywhere, self._files = {}, False, False, set()
        sys.settrace(None)

    def hold(self, seconds: float) -> None:
        """Pauses this thread before its next line."""
        self._holds[threading.get_ident()] = seconds

    def _watch_thread_starts(self) -> None:
        """Patch `Thread.start`, so that a new thread can be paused before it runs.

        A thread may run none of the project's code, so its start is a place to pause too.
        """

        def start(thread: Any) -> None:
            if place := self._places.caller():
                run = thread.run

                def late() -> None:
                    del thread.run
                    self._reach(place, "start", place)
                    run()

                thread.run = late
            self._thread_start(thread)

        threading.Thread.start = start  # type: ignore[method-assign,assignment]

    def _on_call(self, frame: Any, event: str, arg: Any) -> Any:
        code = frame.f_code
        file = self._places.own(code.co_filename)
        if not file or code.co_name == "<module>" or not (self._everywhere or file in self._files):
            return None
        if self._observing and not _TIMING_NAMES.isdisjoint(code.co_names):
            self.is_timed = True
        function = f"{file}:{code.co_firstlineno}"
        who = "main" if threading.get_ident() == threading.main_thread().ident else "worker"

        def on_line(frame: Any, event: str, arg: Any) -> Any:
            if event == "line":
                self._reach(f"{file}:{frame.f_lineno}", who, function)
            return on_line

        return on_line

    def _reach(self, place: str, who: str, function: str) -> None:
        site = place, who
        if self._observing and len(self.sites) < MOST_SITES:
            has_company = site in self.sites and self.sites[site][1]
            self.sites[site] = function, has_company or _has_company()
        seconds = self._holds.pop(threading.get_ident(), 0) or self._wanted.get(site, 0)
        if 0 < seconds <= self._left:
            self._left -= seconds
            self.made += 1
            sleep(seconds)


def _has_company() -> bool:
    events = sys.modules.get("asyncio.events")
    return threading.active_count() > 1 or bool(events and events._get_running_loop())
