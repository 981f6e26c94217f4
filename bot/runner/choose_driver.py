"""Picks the runner that knows a test."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from pkgutil import resolve_name

from bot.markers.tree import WorkingTree
from bot.model.frameworks import (
    FRAMEWORKS,
    JAVASCRIPT,
    JVM,
    LANGUAGES,
    PYTHON,
    RUST,
    framework_named,
)
from bot.model.trials import Problem
from bot.runner import pytest_files, typed_names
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
_FOREIGN = {".scala", ".groovy", ".cs", ".fs", ".rb", ".php", ".swift", ".dart", ".ex", ".exs"}
_SEVERAL_RUNNERS = (JAVASCRIPT, JVM, RUST)


@contextmanager
def driver_for(name: str, setup: Setup, processes: Processes) -> Iterator[Driver]:
    with closing(_find(typed_names.tidy(name), setup, processes)) as driver:
        yield driver


def _find(name: str, setup: Setup, processes: Processes) -> Driver:
    if not name:
        raise CannotRun(Problem.UNKNOWN, "the test's name is empty")
    framework = framework_named(setup.framework)
    has_command = setup.runner or setup.binaries or setup.config.rerun.command
    has_driver = framework.driver or framework.language is PYTHON
    if not has_command and framework.command and not has_driver:
        raise _needs_command(f"{framework.id} tests")
    errors = []
    for runner in _likely(name, setup):
        try:
            make: Callable[..., Driver] = DRIVERS[runner]
            return make(name, setup, processes)
        except CannotRun as error:
            errors.append(error)
            if error.problem in (Problem.AMBIGUOUS, Problem.SKIPPED):
                raise
    is_lost = not has_command and not any(error.candidates for error in errors)
    if is_lost and (tests := _foreign_tests(name, setup)):
        raise _needs_command(tests)
    # The runner that got furthest says most.
    raise max(errors, key=lambda e: (e.problem is Problem.BUILD_FAILED, bool(e.candidates)))


def _needs_command(tests: str) -> CannotRun:
    return CannotRun(
        Problem.ERROR,
        f"rerun.command is not set, and flakybot has no runner of its own for {tests}. "
        "Set it in .github/flakybot.yml to a command that runs one test",
    )


def _foreign_tests(name: str, setup: Setup) -> str | None:
    """What kind of test it is, if the checkout shows that no driver could run it."""
    paths = [Path(path) for path in WorkingTree(setup.folder).paths()]
    if any(p.suffix == ".py" and pytest_files.defines(setup.folder / p, name) for p in paths):
        return None
    driven = {FRAMEWORKS[runner].language for runner in _suiting(setup)}
    foreign = _FOREIGN.union(*(one.suffixes for one in _SEVERAL_RUNNERS if one not in driven))
    words = re.findall(r"\w+", name)
    named = [Path(setup.file or ""), Path(name.partition("::")[0])]
    for path in [*named, *(path for path in paths if path.stem in words[:-1])]:
        if path.suffix in foreign:
            return f"the tests of {path.name}"
    suffixes = {path.suffix for path in paths}
    ours = {suffix for language in LANGUAGES.values() for suffix in language.suffixes} - foreign
    return "this project's tests" if suffixes & foreign and not suffixes & ours else None


def _suiting(setup: Setup) -> list[str]:
    return [runner for runner, driver in DRIVERS.items() if driver.suits(setup)]


def _likely(name: str, setup: Setup) -> list[str]:
    language = framework_named(setup.runner or "").language
    if setup.runner and setup.framework and language in _SEVERAL_RUNNERS:
        # The server named it, and knows only the language of a test that it has never seen run.
        kin = [runner for runner in _suiting(setup) if FRAMEWORKS[runner].language is language]
        is_right = setup.runner in kin or language is RUST
        own = [setup.runner] if is_right or not kin else kin
        return [COMMAND] if setup.config.rerun.command else own
    if setup.runner:
        return [setup.runner]
    if setup.binaries:
        return [Gtest.runner]
    if setup.config.rerun.command:
        return [COMMAND]
    if name.partition("::")[0].endswith(".py"):
        return [PytestDriver.runner]
    others = _suiting(setup)
    if name.partition("::")[0].endswith(JAVASCRIPT.suffixes):
        others = [runner for runner in others if FRAMEWORKS[runner].language is JAVASCRIPT]
        return others or [PytestDriver.runner]
    if others and not any(setup.folder.rglob("*.py")):
        return others
    is_pythonic = typed_names.bare(name).startswith("test")
    return [PytestDriver.runner, *others] if is_pythonic else [*others, PytestDriver.runner]
