"""Choose the driver (pytest, Go, Jest and so on) that can find and run a named test."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from bot.markers.tree import WorkingTree
from bot.model.frameworks import (
    FRAMEWORKS,
    JAVASCRIPT,
    LANGUAGES,
    PYTHON,
    framework_named,
)
from bot.model.trials import Problem
from bot.runner import pytest_files, typed_names
from bot.runner.drivers.base import Driver
from bot.runner.drivers.cmake import Gtest
from bot.runner.drivers.pytest import PytestDriver
from bot.runner.drivers.template import Template
from bot.runner.drivers.unittest import DjangoDriver, UnittestDriver
from bot.runner.processes import Processes
from bot.runner.values import COMMAND, CannotRun, Launch, ProjectCommand, Setup

DRIVERS: dict[str, type[Driver]] = {
    row.id: resolve_name(f"bot.runner.drivers.{row.driver}")
    for row in FRAMEWORKS.values()
    if row.driver
} | {COMMAND: Template}
_FOREIGN = {".scala", ".groovy", ".cs", ".fs", ".rb", ".php", ".swift", ".dart", ".ex", ".exs"}
_SEVERAL_RUNNERS = [language for language in LANGUAGES.values() if language.has_several_drivers]


@contextmanager
def driver_for(name: str, setup: Setup, processes: Processes) -> Iterator[Driver]:
    with closing(_find(typed_names.tidy(name), setup, processes)) as driver:
        yield driver


def _find(name: str, setup: Setup, processes: Processes) -> Driver:
    if not name:
        raise CannotRun(Problem.UNKNOWN, "the test's name is empty")
    if setup.command:
        return _through_command(name, setup, setup.command, processes)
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
    raise _most_telling(errors)


def _through_command(
    name: str, setup: Setup, command: ProjectCommand, processes: Processes
) -> Driver:
    """Return a driver for the first of the project command's runners that has the test."""
    errors, own_environment = [], processes.environment
    for launch in command.launches(processes):
        for make in _drivers_of(launch, setup):
            processes.environment = launch.environment
            try:
                driver = make(name, replace(setup, launch=launch), processes)
            except CannotRun as error:
                errors.append(error)
                if error.problem is Problem.AMBIGUOUS:
                    raise
            else:
                command.used = launch
                return driver
    processes.environment = own_environment
    if not errors and Gtest.suits(setup) and setup.framework in ("", "gtest", "ctest"):
        driver = _find(name, replace(setup, command=None), processes)
        driver.notes["command"] = (
            "A test binary that the command starts itself cannot be hooked, so these runs lack "
            "any options and variables that the command gives it."
        )
        return driver
    raise command.unreached(_most_telling(errors) if errors else None)


def _drivers_of(launch: Launch, setup: Setup) -> list[Callable[..., Driver]]:
    wanted = framework_named(setup.framework or setup.runner or "")
    if launch.runner == "ctest":
        runners = [wanted.id] if wanted.id in ("gtest", "ctest") else ["ctest", "gtest"]
    elif launch.runner == "go":
        runners = ["ginkgo"] if wanted.id == "ginkgo" else ["go", "ginkgo"]
    else:
        runners = [launch.runner]
    # A report may name the wrong runner of a language, but not the wrong language.
    return [
        UnittestDriver if runner == "unittest" else DRIVERS[runner]
        for runner in runners
        if wanted.language in (None, FRAMEWORKS[runner].language)
    ]


def _most_telling(errors: list[CannotRun]) -> CannotRun:
    """Return the error of the runner that got furthest."""
    order = {Problem.SKIPPED: 2, Problem.BUILD_FAILED: 1}
    return max(errors, key=lambda error: (order.get(error.problem, 0), bool(error.candidates)))


def _needs_command(tests: str) -> CannotRun:
    return CannotRun(
        Problem.ERROR,
        f"rerun.command is not set, and flakybot has no runner of its own for {tests}. "
        "Set it in .github/flakybot.yml to a command that runs one test",
    )


def _foreign_tests(name: str, setup: Setup) -> str | None:
    """Describe the kind of test if the checkout shows that no driver can run it."""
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


def _is_djangos(name: str, setup: Setup) -> bool:
    """Whether it looks like a Python test, in a project with a manage.py and no pytest set-up."""
    if framework_named(setup.framework).language not in (None, PYTHON):
        return False
    is_python = typed_names.bare(name).startswith("test")
    return is_python and DjangoDriver.suits(setup) and not pytest_files.is_set_up(setup.folder)


def _likely(name: str, setup: Setup) -> list[str]:
    language = framework_named(setup.runner or "").language
    if setup.runner and setup.framework and language and language.has_several_drivers:
        # The server named it, and knows only the language of a test that it has never seen run.
        kin = [runner for runner in _suiting(setup) if FRAMEWORKS[runner].language is language]
        is_right = setup.runner in kin or language.frameworks_are_alike
        own = [setup.runner] if is_right or not kin else kin
        return [COMMAND] if setup.config.rerun.command else own
    is_open = setup.runner is None or (setup.framework and setup.runner == PytestDriver.runner)
    is_said = setup.runner == setup.framework == DjangoDriver.runner  # its pytest plugin may run it
    if not setup.config.rerun.command and (is_said or (is_open and _is_djangos(name, setup))):
        return [DjangoDriver.runner, PytestDriver.runner]
    if setup.runner:
        return [setup.runner]
    if setup.binaries:
        return [Gtest.runner]
    if setup.config.rerun.command:
        return [COMMAND]
    if name.partition("::")[0].endswith(".py"):
        return [PytestDriver.runner]
    others = [runner for runner in _suiting(setup) if runner != DjangoDriver.runner]
    if name.partition("::")[0].endswith(JAVASCRIPT.suffixes):
        others = [runner for runner in others if FRAMEWORKS[runner].language is JAVASCRIPT]
        return others or [PytestDriver.runner]
    if others and not any(setup.folder.rglob("*.py")):
        return others
    is_pythonic = typed_names.bare(name).startswith("test")
    return [PytestDriver.runner, *others] if is_pythonic else [*others, PytestDriver.runner]
