"""Pause a thread at chosen sites, as a busy machine might, and list the sites that a run reaches.

A site is `FILE:LINE,WHO,POINT`. The point is empty for the line itself, and otherwise lies before
or after a call at which threads, sockets, the event loop and the clock meet, as in `after:recv`.
Under asyncio a pause stalls the loop, so that timers and replies arrive in another order. The order
in which ready tasks run is asyncio's promise, and is left alone.
"""

from __future__ import annotations

import gc
import sys
import threading
from _thread import get_ident
from collections.abc import Callable
from itertools import count
from typing import Any

from . import children
from .originals import real_time
from .places import PACKAGE, Places, package_of
from .sync_calls import NAMES, sync_call
from .waits import FUNCTIONS, Waits

MOST_SITES = 3000
MOST_LINES = 60  # of the test's own file, to collect garbage at
MOST_OBSERVING = 5  # CPU seconds; then it stops, since it slows a test that computes a lot
TOTAL_SECONDS = 0.7  # of all pauses in a run, unless one alone is longer
LATE_PROCESS = "late:process"
_BYSTANDERS = (
    "_pytest",
    "pluggy",
    "logging",
    "importlib",
    "_frozen_importlib",
    "tempfile",
    PACKAGE,
)
_WHEN = {"c_call": "before", "c_return": "after", "c_exception": "after"}
_threads: dict[int, Any] = vars(threading)["_active"]  # `active_count` would take a lock

Hook = Callable[[Any, str, Any], Any]
Wait = Callable[[float], object]


class Pauses:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._thread_start = threading.Thread.start
        self._watches_processes = False
        self._holds: dict[int, float] = {}
        self.start([], [], home="", observing=False, holding=False)

    def start(
        self, pauses: list[Any], collect_at: list[str], home: str, observing: bool, holding: bool
    ) -> None:
        """Install the hooks that this run needs.

        Each pause is a site, its seconds, and the one hit of it to pause at, or 0 for all. `home`
        is the test's own `file:line`.
        """
        self._wanted = {site: (seconds, hit) for site, seconds, hit in pauses}
        self._left = max([TOTAL_SECONDS, *(seconds for _, seconds, _ in pauses)])
        self._collect_at, self._observing, self._holding = set(collect_at), observing, holding
        self._home, self._main = home, get_ident()
        self._observes_until = real_time.process_time() + MOST_OBSERVING
        self._hits: dict[str, int] = {}
        self._last_place: dict[int, str] = {}  # by thread
        self._made: dict[str, None] = {}
        self._pausing: list[str] = []  # the sites at which a thread is paused just now
        self._met: dict[str, None] = {}  # those that another thread reached meanwhile
        self._lines: dict[str, None] = {}
        self._waits = Waits()
        lines = [
            site.rsplit(",", 2)[0] for site in self._wanted if site.endswith(("main,", "worker,"))
        ]
        self._files = {place.rpartition(":")[0] for place in (*lines, *collect_at)}
        self._watches_calls = observing or not all(
            site.endswith((",", LATE_PROCESS)) for site in self._wanted
        )
        if pauses or observing:
            self._watch_thread_starts()
        if (pauses or observing) and not self._watches_processes:
            self._watches_processes = True
            children.on_start(self._process_started)
        if self._files or observing or holding:
            threading.settrace(trace := self._trace_function())
            sys.settrace(trace)
        if self._watches_calls:
            threading.setprofile(profile := self._profile_function())
            sys.setprofile(profile)

    def stop(self) -> dict[str, Any]:
        """Remove the hooks, and return what they did and saw."""
        sys.setprofile(None)
        sys.settrace(None)
        seen: dict[str, Any] = {"pauses": list(self._made), "met_at": list(self._met)}
        if self._observing:
            seen.update(sites=dict(self._hits), lines=list(self._lines), waits=self._waits.ended())
        self.start([], [], home="", observing=False, holding=False)
        return seen

    def hold(self, seconds: float) -> None:
        """Pause this thread before its next line."""
        self._holds[get_ident()] = seconds

    def _watch_thread_starts(self) -> None:
        """Patch `Thread.start`, so that a new thread can be paused before it runs.

        A thread may run none of the project's code, so its start is a place to pause too.
        """

        def start(thread: Any) -> None:
            __tracebackhide__ = True
            place, run = self._places.caller() or self._home, thread.run

            def late() -> None:
                __tracebackhide__ = True
                if is_its_own:
                    thread.run = run
                else:
                    del thread.run
                self._last_place[get_ident()] = place
                self._reach(f"{place},start,")
                run()

            is_its_own, thread.run = "run" in vars(thread), late
            self._thread_start(thread)

        threading.Thread.start = start  # type: ignore[method-assign,assignment]

    def _process_started(self, process: int) -> None:
        site = f"{self._places.caller() or self._home},start,{LATE_PROCESS}"
        self._reach(site, wait=lambda seconds: children.hold(process, seconds))

    def _trace_function(self) -> Hook:
        own = self._places.own

        def on_call(frame: Any, event: str, arg: Any) -> Any:
            file = own(frame.f_code.co_filename)
            return self._line_tracer(file) if file and frame.f_code.co_name != "<module>" else None

        return on_call

    def _line_tracer(self, file: str) -> Hook | None:
        """Return the function that follows the lines of a call in this file, if those matter."""
        is_home = self._home.startswith(f"{file}:")
        is_observed = self._observing and (is_home or len(_threads) > 1) and self._goes_on()
        if not (is_observed or self._holding or file in self._files):
            return None
        who = self._who()

        def on_line(frame: Any, event: str, arg: Any) -> Any:
            if event != "line":
                return on_line
            place = f"{file}:{frame.f_lineno}"
            if is_home and self._observing and len(self._lines) < MOST_LINES:
                self._lines[place] = None
            if place in self._collect_at:
                self._collect_at.discard(place)
                self._made[place] = None
                gc.collect()
            if (seconds := self._holds.pop(get_ident(), 0)) and self._spend(seconds):
                real_time.sleep(seconds)
            self._reach(f"{place},{who},", counts=len(_threads) > 1)
            return on_line if self._goes_on() else None

        return on_line

    def _profile_function(self) -> Hook:
        """Return the hook that sees calls of C functions, which a trace function does not.

        It runs at every call and return, so each common case leaves it at once.
        """
        own, last_place = self._places.own, self._last_place
        waiting = FUNCTIONS if self._observing else ()
        events = count()

        def on_event(frame: Any, event: str, arg: Any) -> None:
            if event in _WHEN:
                if arg.__name__ in NAMES:
                    self._on_c_function(frame, _WHEN[event], arg)
                elif not next(events) & 0xFFF and not (self._watches_calls and self._goes_on()):
                    sys.setprofile(None)
            elif event == "return" and (file := own(frame.f_code.co_filename)):
                last_place[get_ident()] = f"{file}:{frame.f_lineno}"
            elif frame.f_code.co_name in waiting:
                self._waits.on_library_call(event, frame, arg, self._place_of)

        return on_event

    def _on_c_function(self, frame: Any, when: str, function: Any) -> None:
        name = sync_call(function, has_company=len(_threads) > 1)
        if name and not _is_bystander(frame):
            place = self._place_of(frame)
            if self._observing:
                self._waits.on_socket_call(when, frame, function, place)
            self._reach(f"{place},{self._who()},{when}:{name}")

    def _goes_on(self) -> bool:
        return not self._observing or real_time.process_time() < self._observes_until

    def _who(self) -> str:
        return "main" if get_ident() == self._main else "worker"

    def _place_of(self, frame: Any) -> str:
        """Return the project's line that leads to this frame.

        For the event loop's own work, or a library's thread, that is the last one to have run.
        """
        while frame and frame.f_code.co_name != "_run_once":
            if file := self._places.own(frame.f_code.co_filename):
                return f"{file}:{frame.f_lineno}"
            frame = frame.f_back
        return self._last_place.get(get_ident(), self._home)

    def _reach(self, site: str, counts: bool = True, wait: Wait = real_time.sleep) -> None:
        hit = 0
        if counts and (site in self._hits or site in self._wanted or len(self._hits) < MOST_SITES):
            hit = self._hits[site] = self._hits.get(site, 0) + 1
            if self._observing:
                self._waits.on_site(site, hit)
        seconds, only = self._wanted.get(site, (0, 0))
        if site in (pausing := self._pausing):
            self._met[site] = None
        if seconds and only in (0, hit) and self._spend(seconds):
            self._made[site] = None  # now, since the test may end while this thread is paused
            pausing.append(site)
            wait(seconds)
            pausing.remove(site)

    def _spend(self, seconds: float) -> bool:
        if seconds > self._left + 1e-9:
            return False
        self._left -= seconds
        return True


def _is_bystander(frame: Any) -> bool:
    """Return whether a call is pytest's, logging's or our own, and so none of the test's affair."""
    while frame.f_back and frame.f_globals.get("__name__") in (
        f"{PACKAGE}.clock",
        f"{PACKAGE}.places",
    ):
        frame = frame.f_back  # the moved clock stands in for the real one
    return package_of(frame) in _BYSTANDERS
