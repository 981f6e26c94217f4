"""Picks the runner that knows a test."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pkgutil import resolve_name

from bot.model.frameworks import FRAMEWORKS
from bot.model.trials import Problem
from bot.runner import typed_names
from bot.runner.drivers.base import Driver
from bot.runner.drivers.cmake import Gtest
from bot.runner.drivers.pytest import PytestDriver
from bot.runner.drivers.template import Template
from bot.runner.processes import Processes
from bot.runner.values import COMMAND, CannotRun, Setup

DRIVERS: dict[str, type[Driver]] = {
    row.id: resolve_name(f"bot.runner.drivers.{row.driver}")
    for row in FRAMEWORKS.values()
    if row.driver
} | {COMMAND: Template}


@contextmanager
def driver_for(name: str, setup: Setup, processes: Processes) -> Iterator[Driver]:
    with closing(_find(typed_names.tidy(name), setup, processes)) as driver:
        yield driver


def _find(name: str, setup: Setup, processes: Processes) -> Driver:
    if not name:
        raise CannotRun(Problem.UNKNOWN, "the test's name is empty")
    errors = []
    for runner in _likely(name, setup):
        try:
            make: Callable[..., Driver] = DRIVERS[runner]
            return make(name, setup, processes)
        except CannotRun as error:
            errors.append(error)
            if error.problem in (Problem.AMBIGUOUS, Problem.SKIPPED):
                raise
    # The runner that got furthest says most.
    raise max(errors, key=lambda e: (e.problem is Problem.BUILD_FAILED, bool(e.candidates)))


def _likely(name: str, setup: Setup) -> list[str]:
    if setup.runner:
        return [setup.runner]
    if setup.binaries:
        return [Gtest.runner]
    if setup.config.rerun.command:
        return [COMMAND]
    if name.partition("::")[0].endswith(".py"):
        return [PytestDriver.runner]
    others = [runner for runner, driver in DRIVERS.items() if driver.suits(setup)]
    if others and not any(setup.folder.rglob("*.py")):
        return others
    is_pythonic = typed_names.bare(name).startswith("test")
    return [PytestDriver.runner, *others] if is_pythonic else [*others, PytestDriver.runner]
