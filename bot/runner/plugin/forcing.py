"""Apply forced conditions, such as `clock=...`, inside the test's process, and record each run.

The changes are listed in bot/runner/changes.py.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from .channel import Channel
from .clock import MovedClock
from .faults import Coverage, put_in
from .listings import Listings
from .network import Fence
from .originals import real_time
from .pauses import Pauses
from .places import Places, StandIn, is_our_fault
from .resources import Resources
from .sockets import LostPort, ShortReads
from .state import Snapshot, first_value, kind_of, module_of

MOST_NAMES = 60
HOLD_SECONDS = 0.1


class Forcing:
    """Forces a run's changes, and records what the run does.

    It is made before the project is imported, so that it sees every call.
    """

    def __init__(self, settings: dict[str, Any], channel: Channel) -> None:
        self.places = places = Places(settings["folder"])
        self.snapshot: Snapshot | None = None
        self._fenced = "dns" if settings["fenced"] else ""
        self._fence = Fence(places, channel, settings["hosts"])
        self._resources = Resources(places, channel, settings["scratch"])
        self._pauses = Pauses(places)
        self._clock, self._listings = MovedClock(places), Listings(places)
        self._seen: dict[str, Any] = {}
        self._entropy: random.Random | None = None
        self._watch_urandom()
        self._apply(settings["changes"], running=False)

    def end_of_imports(self) -> None:
        self._at_import = {
            "clock_at_import": [place for place, _ in self._clock.reads],
            "listings_at_import": list(self._listings.calls),
            "clock_is_movable": self._clock.is_movable,
        }

    def begin(self, order: dict[str, Any], file: str, line: int) -> None:
        """Start a run of the test that is defined at this file and line."""
        self._seen, self._listings.calls, self.snapshot = {}, [], None
        self._order, changes = order, order["changes"]
        self._apply(changes, running=True)
        if "busy" in self._changes:
            sys.setswitchinterval(1e-5)
        if "switch" in self._changes:
            sys.setswitchinterval(float(self._changes["switch"]))
        self._sockets: list[ShortReads | LostPort] = []
        if "reads" in self._changes:
            self._sockets.append(ShortReads(self.places, int(self._changes["reads"])))
        if "port" in self._changes:
            self._sockets.append(LostPort(self.places, self._changes["port"] == "taken"))
        holds = "copies" in self._changes
        self._resources.watch(lambda: self._pauses.hold(HOLD_SECONDS * holds))
        self._began = real_time.monotonic(), real_time.process_time()
        home = f"{self.places.own(file) or file}:{line}"
        observing = "sites" in order["observe"]
        self._pauses.start(order["pauses"], _values("collect", changes), home, observing, holds)
        self._coverage = Coverage(self.places) if "ran" in order["observe"] else None

    def seeded(self, number: int) -> None:
        """Snapshot the state and seed `os.urandom`, if asked to. Called before any test begins."""
        if "state" in self._order["observe"] or "undo" in self._changes:
            self.snapshot = Snapshot(self.places)
        self._entropy = random.Random(number) if "urandom" in self._changes else None

    def before_the_test(self, earlier: list[tuple[str, int]]) -> None:
        """Record what the tests at these files and lines changed, and revert what `undo=` names."""
        homes = [(self.places.own(file), line) for file, line in earlier[-5:]]
        self._seen["earlier_at"] = [f"{file}:{line}" for file, line in homes if file and line]
        if fault := self._order["fault"]:
            self._order["fault"] = None  # it stays in, and a sweep comes here for each seed
            put_in(self.places, *fault[:2])
            self._resources.confine(fault[2])
        if not self.snapshot:
            return
        changes: list[tuple[str, bool, Callable[[], object]]] = list(self.snapshot.changes())
        for name, (path, copy) in self._resources.files.items():
            if copy or os.path.lexists(path):
                changes.append((f"file {name}", True, lambda n=name: self._resources.put_back(n)))  # type: ignore[misc]
        changes.sort(key=lambda change: not change[1])
        self._seen["state"] = [(name, is_own) for name, is_own, _ in changes[:MOST_NAMES]]
        self._seen["state_kinds"] = {
            name: (kind_of(undo), *module_of(name, self.places), first_value(undo))
            for name, _, undo in changes[:MOST_NAMES]
        }
        undone = _values("undo", self._order["changes"])
        for name, _, undo in changes:
            if name in undone:
                with contextlib.suppress(Exception):
                    undo()

    def failed(self, trace: Any) -> None:
        """Record the project's lines in a failure's traceback, and whether we raised it."""
        self._seen["our_fault"] = self._seen.get("our_fault") or is_our_fault(trace)
        places = []
        while trace:
            if file := self.places.own(trace.tb_frame.f_code.co_filename):
                places.append(f"{file}:{trace.tb_lineno}")
            trace = trace.tb_next
        if places:
            self._seen.update(failed_at=places[-1], failed_in=places[:MOST_NAMES])

    def end(self) -> dict[str, Any]:
        paused = self._pauses.stop()
        self._resources.watch(None)
        if self._coverage:
            covered = list(self._coverage.lines.items())
            self._seen["ran"] = {file: list(lines) for file, lines in covered if lines}
        return {
            **self._seen,
            **self._at_import,
            **paused,
            "seconds": real_time.monotonic() - self._began[0],
            "cpu_seconds": real_time.process_time() - self._began[1],
            "clock": list(self._clock.reads),
            "listings": self._listings.calls,
            "sockets": [place for hook in self._sockets for place in list(hook.places)],
            "resources": dict(list(self._resources.used.items())[:MOST_NAMES]),
        }

    def _apply(self, changes: list[str], running: bool) -> None:
        self._changes = dict(change.split("=", 1) for change in changes)
        self._fence.refuse(self._changes.get("offline", self._fenced))
        self._clock.move(self._changes, running)
        self._listings.arrange(_values("listing", changes))

    def _watch_urandom(self) -> None:
        """Wrap `os.urandom` to record its use, and to seed it on request.

        It feeds `secrets`, `uuid4` and `SystemRandom`, which no seed reaches.
        """
        original = os.urandom

        def urandom(size: int) -> bytes:
            __tracebackhide__ = True
            if self.places.caller(("_pytest", "tempfile", "multiprocessing", "importlib")):
                self._seen["urandom"] = True
                if self._entropy:
                    return self._entropy.randbytes(size)
            return original(size)

        os.urandom = vars(random)["_urandom"] = StandIn(original, urandom)


def _values(kind: str, changes: list[str]) -> list[str]:
    return [change.partition("=")[2] for change in changes if change.startswith(f"{kind}=")]
