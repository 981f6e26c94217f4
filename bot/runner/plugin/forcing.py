"""Apply forced conditions, such as `clock=...`, inside pytest, and record what each run touched.

The changes are listed in bot/runner/changes.py.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .channel import Channel
from .clock import MovedClock
from .listings import Listings
from .network import Fence
from .pauses import Pauses
from .places import Places, StandIn
from .resources import Resources
from .state import Snapshot

MOST_NAMES = 60
HOLD_SECONDS = 0.1


class Forcing:
    """A pytest plugin that forces a run's changes, and records what the run does.

    It is made before the project is imported, so that it sees every call.
    """

    def __init__(self, settings: dict[str, Any], channel: Channel) -> None:
        self._places = places = Places(settings["folder"])
        self._fenced = "refused" if settings["fenced"] else ""
        self._fence = Fence(places, channel, settings["hosts"])
        self._resources = Resources(places, channel, settings["scratch"])
        self._pauses = Pauses(places)
        self._clock, self._listings = MovedClock(places), Listings(places)
        self._snapshot: Snapshot | None = None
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

    def begin(self, order: dict[str, Any]) -> None:
        self._seen, self._listings.calls, self._snapshot = {}, [], None
        self._order = order
        self._apply(order["changes"], running=True)
        if "busy" in self._changes:
            sys.setswitchinterval(1e-5)
        holds = "copies" in self._changes
        self._resources.watch(lambda: self._pauses.hold(HOLD_SECONDS * holds))
        self._pauses.start(_values("pause", order["changes"]), "lines" in order["observe"], holds)

    def seeded(self, number: int, test: Any) -> None:
        """Snapshot the state and seed `os.urandom`, if asked to. Called before any test begins."""
        if "state" in self._order["observe"] or "undo" in self._changes:
            self._snapshot = Snapshot(self._places)
        self._its_fixtures = getattr(test, "fixturenames", ())
        self._wide_values: dict[str, Any] = {}
        self._entropy = random.Random(number) if "urandom" in self._changes else None

    def before_the_test(self, earlier: list[Any]) -> None:
        """Record what the `earlier` items changed, and revert what `undo=` changes name."""
        homes = [(self._places.own(str(item.path)), item.location[1]) for item in earlier[-5:]]
        self._seen["earlier_at"] = [f"{file}:{line + 1}" for file, line in homes if file and line]
        if not self._snapshot:
            return
        changes = list(self._snapshot.changes())
        for name, (path, copy) in self._resources.files.items():
            if copy or os.path.lexists(path):
                changes.append((f"file {name}", True, lambda n=name: self._resources.put_back(n)))  # type: ignore[misc]
        changes.sort(key=lambda change: not change[1])
        self._seen["state"] = [(name, is_own) for name, is_own, _ in changes[:MOST_NAMES]]
        undone = _values("undo", self._order["changes"])
        for name, _, undo in changes:
            if name in undone:
                with contextlib.suppress(Exception):
                    undo()

    def end(self) -> dict[str, Any]:
        self._pauses.stop()
        self._resources.watch(None)
        return {
            **self._seen,
            **self._at_import,
            "sites": [(*site, *facts) for site, facts in list(self._pauses.sites.items())],
            "is_timed": self._pauses.is_timed,
            "pauses": self._pauses.made,
            "clock": list(self._clock.reads),
            "listings": self._listings.calls,
            "resources": dict(list(self._resources.used.items())[:MOST_NAMES]),
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> None:
        self._its_fixtures = ()  # a test has begun, and may have left something behind
        trace = call.excinfo.tb if call.excinfo else None
        while trace:
            if file := self._places.own(trace.tb_frame.f_code.co_filename):
                self._seen["failed_at"] = f"{file}:{trace.tb_lineno}"
            trace = trace.tb_next

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        outcome = yield
        if self._snapshot and fixturedef.scope != "function" and not outcome.excinfo:
            self._wide_values[f"fixture {fixturedef.argname}"] = outcome.get_result()
            if fixturedef.argname in self._its_fixtures:  # what that sets up, the test needs
                self._snapshot = Snapshot(self._places)
            for name, value in self._wide_values.items():
                self._snapshot.add(name, value)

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
            if self._places.caller(("_pytest", "tempfile", "multiprocessing", "importlib")):
                self._seen["urandom"] = True
                if self._entropy:
                    return self._entropy.randbytes(size)
            return original(size)

        os.urandom = vars(random)["_urandom"] = StandIn(original, urandom)


def _values(kind: str, changes: list[str]) -> list[str]:
    return [one.partition("=")[2] for one in changes if one.startswith(f"{kind}=")]
