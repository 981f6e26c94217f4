"""Take over Django's or unittest's runner, so that it runs tests on flakybot's request.

The runner finds its tests and makes its databases as usual. In place of running the suite, it then
runs whatever flakybot asks for.
"""

from __future__ import annotations

import copy
import faulthandler
import gc
import importlib
import inspect
import os
import re
import signal
import sys
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import forking
from .channel import Channel
from .seeding import Seeding
from .verdicts import MAX_TEXT

if TYPE_CHECKING:
    from .forcing import Forcing


def take_over(
    settings: dict[str, Any], channel: Channel, seeding: Seeding, forcing: Forcing | None
) -> None:
    serve = _Serving(settings, channel, seeding, forcing).serve
    if settings["runner"] == "unittest":
        unittest.TextTestRunner.run = lambda _, suite: serve(suite)  # type: ignore[method-assign,assignment,return-value]
        return
    runner = importlib.import_module("django.test.runner").DiscoverRunner
    set_up = runner.setup_test_environment

    def set_up_for_us(self: Any, **options: Any) -> None:
        vars(self).update(parallel=1, interactive=False, run_suite=lambda suite, **_: serve(suite))
        set_up(self, **options)

    runner.setup_test_environment = set_up_for_us


class _Serving:
    def __init__(
        self, settings: dict[str, Any], channel: Channel, seeding: Seeding, forcing: Forcing | None
    ) -> None:
        self.settings, self.channel, self.seeding = settings, channel, seeding
        self.forcing = forcing
        self.tests: dict[str, Any] = {}

    def serve(self, suite: Any) -> unittest.TestResult:
        uncollected = []
        for test in _flat(suite):
            if type(test).__module__ == "unittest.loader":  # stands for a module that did not load
                uncollected.append(self._uncollected(test))
            else:
                self.tests[_id(test)] = test
        self.seeding.end_of_imports()
        if self.forcing:
            self.forcing.end_of_imports()
        databases = _databases()
        on_disk = [db for db in databases if not getattr(db, "is_in_memory_db", bool)()]
        faulthandler.enable(2)
        if hasattr(signal, "SIGUSR2"):
            faulthandler.register(signal.SIGUSR2, 2, chain=True)
        gc.freeze()
        self.channel.send(
            tests=list(self.tests),
            selected=len(self.tests),
            uncollected=uncollected,
            unsafe=forking.why_not(),
            drawn_at_import=[],
            randomly=False,
            has_database=bool(on_disk),
        )
        while order := self.channel.receive():
            for seed in order["seeds"]:
                order["seed"] = seed
                if order["fork"]:
                    for database in on_disk:  # a fork must not share its parent's connection
                        database.close()
                        getattr(database, "close_pool", bool)()
                    self._run_forked(order)
                else:
                    self.channel.send(result=self._run(order, lambda: None), exit=0)
        return unittest.TestResult()

    def _run_forked(self, order: dict[str, Any]) -> None:
        def work(beat: Callable[[], object]) -> None:
            self.channel.send(group=os.getpid())
            self.channel.send(result=self._run(order, beat))
            for database in _databases():
                database.close()

        code = forking.in_child(work, order["timeout"], self.channel.orders.fileno())
        self.channel.send(exit=code)

    def _run(self, order: dict[str, Any], beat: Callable[[], object]) -> dict[str, Any]:
        number = self.seeding.start_run(order["seed"], order["variables"])
        if not self.forcing:
            return self._run_once(order, beat)
        has_drawn = self.seeding.watch_draws()
        self.forcing.begin(order, *_home_of(self.tests.get(order["cases"][0])))
        self.forcing.seeded(number)
        result = self._run_once(order, beat)
        return {**result, "seen": {**self.forcing.end(), "draws": has_drawn()}}

    def _run_once(self, order: dict[str, Any], beat: Callable[[], object]) -> dict[str, Any]:
        names = [name for name in order["earlier"] if name in self.tests]
        names += order["cases"] * order["times"]
        if lost := [name for name in names if name not in self.tests]:
            return {"outcome": "skipped", "message": f"{lost[0]} was not collected this time"}
        tests = [_as_new(self.tests[name]) for name in names]
        channel, forcing, own = self.channel, self.forcing, tests[-1]

        class Result(unittest.TestResult):
            has_passed = False

            def startTest(self, test: Any) -> None:
                super().startTest(test)
                if len(tests) > 1:
                    beat()
                    channel.send(at=_id(test))
                if forcing and test is own:
                    forcing.before_the_test([*map(_home_of, tests[:-1])])

            def _exc_info_to_string(self, error: Any, test: Any) -> Any:
                if forcing:
                    forcing.failed(error[2])
                return super()._exc_info_to_string(error, test)  # type: ignore[misc]

            def addSuccess(self, test: Any) -> None:
                self.has_passed |= test is own

            addUnexpectedSuccess = addSuccess

        def concerns_it(test: Any) -> bool:
            # An error in setUpClass or setUpModule has a name like `setUpClass (a.B)`.
            scope = re.search(r"\((.*)\)$", str(test)) if not hasattr(test, "setUp") else None
            if scope:
                return f"{own.id()}.".startswith(f"{scope[1]}.")
            return getattr(test, "test_case", test) is own

        result = Result()
        unittest.TestSuite(tests).run(result)
        for test, trace in (*result.errors, *result.failures, *result.expectedFailures):
            if concerns_it(test):
                words = {"message": _message(trace), "excerpt": trace[-MAX_TEXT:]}
                return {"outcome": "failed", "case": names[-1], **words}
        if result.has_passed:
            return {"outcome": "passed"}
        reasons = [reason for test, reason in result.skipped if concerns_it(test)]
        return {"outcome": "skipped", "message": reasons[0] if reasons else "it was not run"}

    def _uncollected(self, test: Any) -> dict[str, Any]:
        test.run(result := unittest.TestResult())
        said = [words for _, words in (*result.errors, *result.skipped)]
        module = test._testMethodName.replace(".", "/")
        file = os.path.relpath(Path(f"{module}.py").resolve(), self.settings["folder"])
        return {"file": file, "skipped": bool(result.skipped), "message": "".join(said)}


def _flat(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from _flat(test) if isinstance(test, unittest.BaseTestSuite) else [test]


def _as_new(test: Any) -> Any:
    new = copy.copy(test)
    new._cleanups = []
    return new


def _home_of(test: Any) -> tuple[str, int]:
    """Return the file and line at which a test is defined, if that can be told."""
    method = getattr(test, getattr(test, "_testMethodName", ""), None)
    code = getattr(inspect.unwrap(method), "__code__", None) if method else None
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)


def _id(test: Any) -> str:
    owner, _, name = test.id().rpartition(".")
    if owner.startswith("__main__."):
        owner = Path(sys.argv[0]).stem + owner.removeprefix("__main__")
    return f"{owner}::{name}"


def _databases() -> list[Any]:
    """Return Django's open database connections."""
    connections = getattr(sys.modules.get("django.db"), "connections", None)
    return [db for db in connections.all() if db.connection is not None] if connections else []


def _message(trace: str) -> str:
    """Return the last exception of a traceback, which follows its indented frames."""
    last = trace.rpartition("Traceback (most recent call last):\n")[2]
    found = re.search(r"(?ms)^\S.*", last)
    return (found[0] if found else last).strip()[:MAX_TEXT]
