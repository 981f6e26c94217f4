"""Tell `Forcing` of the failures and the wide fixtures of a pytest run."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from .forcing import Forcing
from .state import Snapshot


class PytestForcing:
    def __init__(self, forcing: Forcing) -> None:
        self._forcing = forcing
        self.begin(None)

    def begin(self, test: Any) -> None:
        self._its_fixtures = getattr(test, "fixturenames", ())
        self._wide_values: dict[str, Any] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        trace, profile = sys.gettrace(), sys.getprofile()
        sys.setprofile(None)  # formatting a failure under them would take seconds
        sys.settrace(None)
        self._its_fixtures = ()  # a test has begun, and may have left something behind
        # pytest keeps a unittest test's errors on its item.
        if error := (getattr(item, "_excinfo", None) or [call.excinfo])[0]:
            self._forcing.failed(error.tb)
        yield
        sys.settrace(trace)
        sys.setprofile(profile)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        outcome, forcing = (yield), self._forcing
        if forcing.snapshot and fixturedef.scope != "function" and not outcome.excinfo:
            self._wide_values[f"fixture {fixturedef.argname}"] = outcome.get_result()
            if fixturedef.argname in self._its_fixtures:  # what that sets up, the test needs
                forcing.snapshot = Snapshot(forcing.places)
            for name, value in self._wide_values.items():
                forcing.snapshot.add(name, value)
