"""Measure each wait that has a timeout, and note what other threads did while it lasted.

A pause at one of those sites, for longer than the timeout, makes the wait give up.
"""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .originals import real_time
from .places import package_of

MOST_WAITS = 20
MOST_NOTED, MOST_SITES = 50, 3  # for each wait
_PACKAGES = ("threading", "queue", "concurrent", "subprocess", "multiprocessing")
_WAITING = {"wait", "wait_for", "join", "acquire", "get", "put", "result", "communicate", "poll"}
FUNCTIONS = {*_WAITING, "call_at", "_timer_handle_cancelled"}  # all that `on_library_call` needs
_BLOCKING = {"recv", "recv_into", "recvfrom", "connect"}


@dataclass
class _Wait:
    place: str
    limit: float
    thread: int | None  # None for a timer of the event loop, which its own thread can outlast
    began: float = field(default_factory=lambda: real_time.monotonic())
    took: float = 0
    sites: list[tuple[str, int]] = field(default_factory=list)


class Waits:
    def __init__(self) -> None:
        self._open: dict[int, _Wait] = {}  # by the id of the frame or timer
        self._tightest: dict[str, _Wait] = {}  # by place

    def on_library_call(
        self, event: str, frame: Any, result: Any, place_of: Callable[[Any], str]
    ) -> None:
        name = frame.f_code.co_name
        if name in _WAITING and package_of(frame) in _PACKAGES:
            if event == "call":
                self._begin(id(frame), frame.f_locals.get("timeout"), place_of(frame))
            else:
                self._end(id(frame))
        elif package_of(frame) != "asyncio":
            return
        elif (name, event) == ("call_at", "return") and result and not _is_a_sleep(frame):
            limit = frame.f_locals["when"] - real_time.monotonic()
            self._open[id(result)] = _Wait(place_of(frame), float(f"{limit:.2g}"), None)
        elif (name, event) == ("_timer_handle_cancelled", "call"):
            self._end(id(frame.f_locals["handle"]))

    def on_socket_call(self, when: str, frame: Any, method: Any, place: str) -> None:
        if method.__name__ in _BLOCKING and when == "before":
            self._begin(id(frame), getattr(method.__self__, "timeout", None), place)
        elif method.__name__ in _BLOCKING:
            self._end(id(frame))

    def on_site(self, site: str, hit: int) -> None:
        for wait in list(self._open.values())[-MOST_WAITS:]:
            if wait.thread != get_ident() and len(wait.sites) < MOST_NOTED:
                wait.sites.append((site, hit))

    def ended(self) -> list[dict[str, Any]]:
        """Return the waits that ended in time, those with the least to spare first."""
        waits = sorted(self._tightest.values(), key=lambda wait: wait.limit - wait.took)
        return [
            {"place": wait.place, "limit": wait.limit, "took": wait.took, "sites": _steadiest(wait)}
            for wait in waits[:MOST_WAITS]
        ]

    def _begin(self, key: int, limit: object, place: str) -> None:
        is_inner = any(wait.thread == get_ident() for wait in list(self._open.values()))
        if isinstance(limit, (int, float)) and limit > 0 and not is_inner:
            self._open[key] = _Wait(place, float(f"{limit:.3g}"), get_ident())

    def _end(self, key: int) -> None:
        if not (wait := self._open.pop(key, None)):
            return
        wait.took = real_time.monotonic() - wait.began
        known = self._tightest.get(wait.place)
        if wait.took < wait.limit and (not known or wait.took > known.took):
            self._tightest[wait.place] = wait


def _steadiest(wait: _Wait) -> list[tuple[str, int]]:
    """Return a few of a wait's sites, lines first: how often a lock is taken varies by run."""
    lines = [noted for noted in wait.sites if noted[0].endswith(",")][: MOST_SITES - 1]
    return list(dict.fromkeys([*lines, *wait.sites]))[:MOST_SITES]


def _is_a_sleep(frame: Any) -> bool:
    """Return whether `asyncio.sleep` set this timer, through `call_later`."""
    caller = frame.f_back and frame.f_back.f_back
    return bool(caller and caller.f_code.co_name == "sleep")
