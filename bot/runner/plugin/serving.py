"""Collect tests once as a pytest plugin, and then run them on flakybot's request."""

from __future__ import annotations

import contextlib
import copy
import faulthandler
import functools
import gc
import os
import signal
import sys
from collections.abc import Callable, Generator
from os import _exit, getpid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol

from . import forking
from .channel import Channel
from .narrowing import Narrowing
from .originals import real_time
from .seeding import Seeding
from .sharing import WideFixtures
from .verdicts import MAX_TEXT, deciding, verdict_of, words_of

if TYPE_CHECKING:
    from .forcing import Forcing

Wrapper = Generator[None, Any, None]

RETRY_PLUGINS = ("pytest_rerunfailures", "flaky", "pytest_retry", "pytest_flakefinder")
# Options in a project's `addopts` that would spread, cut short, pause or record the runs.
OVERRIDES = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "looponfail": False,
    "maxfail": 0,
    "lf": False,
    "failedfirst": False,
    "stepwise": False,
    "usepdb": False,
    "forked": False,
    "xmlpath": None,
    "htmlpath": None,
    "no_cov": True,
    "showlocals": False,
    "tbstyle": "short",
    "color": "no",
    "report_log": None,
    "json_report": False,
}
MOST_LEADS = 30


class Serving:
    def __init__(
        self, settings: dict[str, Any], channel: Channel, seeding: Seeding, forcing: Forcing | None
    ) -> None:
        self.forcing, self.forcing_hooks = forcing, None
        if forcing:
            from .pytest_forcing import PytestForcing  # a plain rerun does without

            self.forcing_hooks = PytestForcing(forcing)
        self.settings, self.channel, self.seeding = settings, channel, seeding
        self.flags = {name for name in settings["pinned"] if name.startswith("-")}
        self.folder = Path(settings["folder"])
        self.wide = WideFixtures(seeding)
        self.deselected: list[Any] = []
        self.uncollected: list[dict[str, Any]] = []
        self.reports: list[Any] = []
        self.outcomes: dict[str, str] = {}
        self.twins: dict[Any, Any] = {}
        self.log = os.dup(2)
        self.narrowing: Narrowing | None = None
        self.read_capture: Callable[[], object] | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Wrapper:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts this early
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        if self.settings["entry"]:
            self.narrowing = Narrowing([self.folder / file for file in self.settings["files"]])
            config.pluginmanager.register(self.narrowing)
        options = vars(config.option)
        options.update({name: value for name, value in OVERRIDES.items() if name in options})
        options["cov_source"] = []
        self.randomly = "randomly_seed" in options and "--randomly-seed" not in self.flags
        if self.randomly:
            options["randomly_reorganize"] = False
        # A seed among the project's own options stands.
        seeds = not self.settings["plain"]
        self.seeds_randomly = seeds and options.get("randomly_seed") == "default"
        self.seeds_hypothesis = seeds and options.get("hypothesis_seed") is None
        if self.seeds_randomly:
            options["randomly_seed"] = self.settings["number"]
        if "random_order_bucket" in options and "--random-order-seed" not in self.flags:
            options.update(random_order_enabled=False, random_order_bucket="none")
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        if (tree := self.settings["tree"]) and not session.config.getini("testpaths"):
            session.config.args = [str(self.folder / tree)]
        # Not `-p no:`, which would make their options and markers errors.
        plugins = session.config.pluginmanager
        for plugin in plugins.get_plugins():
            module = getattr(plugin, "__name__", None) or type(plugin).__module__
            if module.partition(".")[0] in RETRY_PLUGINS and "conftest" not in module:
                plugins.unregister(plugin)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        word, path = self.settings["mentioning"], collection_path
        if word and path.suffix == ".py" and path.name != "__init__.py" and path.is_file():
            return word.encode() not in path.read_bytes() or None
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        is_module = isinstance(collector, pytest.Module)
        file = self._file(collector)
        with self.seeding.importing(file) if is_module else contextlib.nullcontext():
            report = (yield).get_result()
        if not report.passed:
            self.uncollected.append({"file": file, "skipped": report.skipped, **words_of(report)})

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += items

    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool:
        """Run a test as pytest does, but keep its reports instead of logging them."""
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        self.reports += reports
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Keep the reports of subtests, and of tests that another plugin ran."""
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self.config = session.config
        others = list(self.narrowing.selected) if self.narrowing else self.deselected
        self.items = {self._id(item): item for item in session.items + others}
        self.selected = list(self.items)[: None if self.narrowing else len(session.items)]
        self.seeding.end_of_imports()
        self.config.pluginmanager.register(self.wide)
        if self.forcing:
            self.forcing.end_of_imports()
        self.capture = self.config.pluginmanager.get_plugin("capturemanager")
        # Asked seven times a run; no conftest is loaded from here on.
        session.gethookproxy = functools.cache(session.gethookproxy)
        if temporary := getattr(self.config, "_tmp_path_factory", None):
            temporary._retention_policy = (
                "failed"  # or each run would list all earlier runs' folders
            )
        unsafe = forking.why_not()
        faulthandler.enable(self.log)
        if hasattr(signal, "SIGUSR2"):
            faulthandler.register(signal.SIGUSR2, self.log, chain=True)
        gc.freeze()  # or a child's first collection copies the whole heap
        self.channel.send(
            tests=list(self.items),
            selected=len(self.selected),
            uncollected=self.uncollected,
            unsafe=unsafe,
            drawn_at_import=sorted(self.seeding.drawn_at_import),
            randomly=self.randomly,
        )
        while order := self.channel.receive():
            if order["share"]:
                self.wide.set_up(item := self.items[order["cases"][0]], self._twin(item))
                self._renew(item)
            for seed in order["seeds"]:
                order["seed"] = seed
                if order["fork"]:
                    self._run_forked(order)
                else:
                    self._run_here(order)
        return True

    def _keep_capturing(self) -> None:
        """Leave pytest's output capture on for good.

        Switching capture off and on between phases is a tenth of a quick test's time.
        """
        if self.capture and not self.read_capture:
            self.capture.resume_global_capture()
            self.read_capture = self.capture.read_global_capture
            self.capture.resume_global_capture = lambda: None
            self.capture.suspend_global_capture = lambda in_=False: None
            self.capture.read_global_capture = lambda: ("", "")

    def _run_here(self, order: dict[str, Any]) -> None:
        if order["keep_fixtures"] and len(order["seeds"]) > 1:
            self._keep_capturing()
        self.channel.send(result=self._run(order, lambda: None), exit=0)
        if self.read_capture:
            self.read_capture()  # which empties it

    def _run_forked(self, order: dict[str, Any]) -> None:
        def work(beat: Callable[[], object]) -> None:
            self.channel.send(group=getpid())
            if order["watch_fixtures"]:
                self.wide.watch()
            self.channel.send(result=self._run(order, beat), fixtures=self.wide.report())

        code = forking.in_child(work, order["timeout"], self.channel.orders.fileno())
        # A child that died has left its last words in the files that it shared with us.
        output = self.capture.read_global_capture().err if self.capture and code != 0 else ""
        self.channel.send(exit=code, output=output[-MAX_TEXT:])

    def _run(self, order: dict[str, Any], beat: Callable[[], object]) -> dict[str, Any]:
        if not self.forcing:
            return self._run_once(order, beat)
        test = self.items.get(order["cases"][0])
        self.forcing.begin(order, *(_home_of(test) if test else ("", 0)))
        if order["sweep"]:
            seen, result = self._sweep(order, beat), {"outcome": "passed"}
        else:
            self.seeding.start_run(order["seed"], order["variables"])
            has_drawn = self.seeding.watch_draws()
            result = self._run_once(order, beat)
            tests = [getattr(self.items.get(case), "function", None) for case in order["cases"]]
            has_examples = any(hasattr(test, "hypothesis") for test in tests)
            seen = {"draws": has_examples or has_drawn(), "outcomes": self.outcomes}
        return {**result, "seen": {**seen, **self.forcing.end()}}

    def _sweep(self, order: dict[str, Any], beat: Callable[[], object]) -> dict[str, Any]:
        """Run the test with consecutive seeds for a while, and return the count and the failures.

        Nothing isolates the runs from each other, so the failures are only leads.
        """
        until, runs = real_time.monotonic() + order["sweep"], 0
        failures: list[tuple[str, str, str]] = []
        self._keep_capturing()
        while real_time.monotonic() < until and len(failures) < MOST_LEADS:
            seed = str(int(order["seed"]) + runs)
            result = self._run_once({**order, "seed": seed, "keep_fixtures": True}, beat)
            runs += 1
            beat()
            if result["outcome"] == "failed":
                failures.append((seed, result["message"], result.get("excerpt", "")[-2000:]))
        with contextlib.suppress(Exception):
            self.items[order["cases"][0]].session._setupstate.teardown_exact(None)
        if self.read_capture:
            self.read_capture()
        return {"swept": runs, "leads": failures}

    def _run_once(self, order: dict[str, Any], beat: Callable[[], object]) -> dict[str, Any]:
        number = self.seeding.start_run(order["seed"], order["variables"])
        if self.forcing and self.forcing_hooks:
            self.forcing.seeded(number)
            self.forcing_hooks.begin(self.items.get(order["cases"][0]))
        if self.seeds_randomly:
            self.config.option.randomly_seed = number
        if "hypothesis.core" in sys.modules and self.seeds_hypothesis:
            vars(sys.modules["hypothesis.core"])["global_force_seed"] = number
        if lost := [test for test in order["cases"] if test not in self.items]:
            return {"outcome": "skipped", "message": f"{lost[0]} was not collected this time"}

        tests = [test for test in order["earlier"] if test in self.items]
        if reports_all := "outcomes" in order["observe"]:  # of the files that `earlier` names
            tests = [test for test in self.selected if test.partition("::")[0] in order["earlier"]]
        tests += order["cases"] * order["times"]
        items = [self.items[test] for test in tests]
        last = self._twin(items[0]) if order["keep_fixtures"] else None
        first_case, process, verdicts = len(tests) - len(order["cases"]), getpid(), []
        marked = all(item.get_closest_marker("xfail") for item in items[first_case:])
        for index, (item, following) in enumerate(zip(items, [*items[1:], last])):
            if len(tests) > 1:
                beat()
                self.channel.send(at=tests[index])
            if self.forcing and index == first_case:
                self.forcing.before_the_test([*map(_home_of, items[:index])])
            self._run_item(item, self._twin(item) if following is item else following)
            if getpid() != process:  # the test forked, and its child came back here
                _exit(0)
            if index >= first_case:
                verdicts += [verdict_of(report, tests[index], marked) for report in self.reports]
            elif reports_all:
                its_own = [verdict_of(report, tests[index], False) for report in self.reports]
                self.outcomes[tests[index]] = deciding(its_own)["outcome"]
        return deciding(verdicts)

    def _run_item(self, item: Any, following: Any) -> None:
        self.reports = []
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        collected = dict(parameters)
        try:
            self.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception) as error:
            os.write(self.log, f"The test ended pytest with {error!r}\n".encode())
            _exit(2)
        parameters.update(collected)  # a plugin for lazy fixtures puts their values in
        self._renew(item)
        if following and any(report.failed and report.when == "setup" for report in self.reports):
            with contextlib.suppress(Exception):  # or a wider fixture's error would be cached
                item.session._setupstate.teardown_exact(None)

    def _renew(self, item: Any) -> None:
        """Reset a test item for its next run in this process."""
        item._report_sections.clear()
        item.user_properties.clear()
        if getattr(item, "cls", None):
            vars(item).pop("_instance", None)
            item._obj = None

    def _twin(self, item: Any) -> Any:
        """Return a cached copy of the item, to pass as `nextitem`.

        As the next item, it has pytest tear down the test but not its module.
        """
        if item not in self.twins:
            self.twins[item] = copy.copy(item)
        return self.twins[item]

    def _file(self, node: Any) -> str:
        return os.path.relpath(node.path, self.folder).replace(os.sep, "/")

    def _id(self, item: Any) -> str:
        """Return the item's id relative to our folder; a node id is relative to pytest's root."""
        return f"{self._file(item)}::{item.nodeid.partition('::')[2] or item.name}"


def _home_of(item: Any) -> tuple[str, int]:
    """Return the file and line at which a test is defined."""
    return str(item.path), (item.location[1] or 0) + 1
