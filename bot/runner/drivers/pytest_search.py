"""Finds a pytest test, and the folder to run it in, by collecting as little as it can."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bot.model.names import without_case
from bot.model.trials import Problem
from bot.runner import endings, pytest_files, typed_names
from bot.runner.drivers.worker import PytestProcess, Start
from bot.runner.values import CannotRun, Launch, Setup

_MISSING = (Problem.UNKNOWN, Problem.BUILD_FAILED)


@dataclass(frozen=True)
class CollectedTest:
    test: str
    cases: list[str]
    worker: PytestProcess


class PytestSearch:
    def __init__(self, setup: Setup, start: Callable[[Start], PytestProcess]) -> None:
        self.setup, self._start = setup, start

    def find(self, name: str) -> CollectedTest:
        """Collect the named test, trying likely places first: a whole suite imports slowly."""
        folder = self.setup.folder
        if self.setup.launch:
            return self._in_launch(name, self.setup.launch)
        if file := pytest_files.named_file(name, folder):
            return self._in_its_package(file, name)
        try:
            found = self._in(None, name)
        except CannotRun as error:
            is_bare = without_case(name) == typed_names.bare(name)
            may_be_there = error.problem in _MISSING and is_bare
            if may_be_there and (home := pytest_files.defining_file(name, folder)):
                with suppress(CannotRun):
                    return self._in_its_package(home, name)
            raise
        if not pytest_files.package_of(file := file_of(found.test), folder):
            return found
        found.worker.close()
        return self._in_its_package(file, found.test)

    def _in_its_package(self, file: str, name: str) -> CollectedTest:
        """Collect the test from its package's folder, as its CI would, or else from the top."""
        if not (package := pytest_files.package_of(file, self.setup.folder)):
            return self._in(file, name)
        try:
            return self._in(file, name, package)
        except CannotRun as error:
            if error.problem is Problem.BUILD_FAILED:
                with suppress(CannotRun):
                    return self._in(file, name)
            raise

    def _in(self, file: str | None, name: str, package: str = "") -> CollectedTest:
        if file and "::" in name and re.search(r"[/\\]", file_of(name)):
            name = f"{file}::{name.partition('::')[2]}"
        everywhere = Start((), self.setup.pinned, package=package)
        there = replace(everywhere, files=(file or "",))
        if self.setup.whole_suite:
            if self.setup.diagnosing and file and not self.setup.launch:
                # The project's command is not known, and other folders may hold scripts.
                top, is_nested, _ = file.removeprefix(f"{package}/").partition("/")
                tree = f"{package}/{top}".lstrip("/") if is_nested else ""
                everywhere = replace(everywhere, tree=tree)
            starts = [everywhere, there] if file else [everywhere]
        else:
            starts = [there] if file else [replace(everywhere, mentioning=typed_names.bare(name))]
            starts += [everywhere] * (not file or "::" not in name)
        for start in starts[:-1]:
            try:
                return look(self._start(start), name, file, self.setup.folder)
            except CannotRun as error:
                may_need_its_root = (
                    file and not start.files and error.problem is Problem.BUILD_FAILED
                )
                if error.problem is not Problem.UNKNOWN and not may_need_its_root:
                    raise
        return look(self._start(starts[-1]), name, file, self.setup.folder)

    def _in_launch(self, name: str, launch: Launch) -> CollectedTest:
        """Find the test among those that the project's command selects."""
        top = self.setup.folder
        if file := pytest_files.named_file(name, launch.folder):
            file = Path(os.path.relpath(launch.folder / file, top.resolve())).as_posix()
        try:
            return self._in(file or pytest_files.named_file(name, top), name)
        except CannotRun as error:
            if error.problem is not Problem.UNKNOWN or "--pyargs" not in launch.words:
                raise
        return self._in(None, name.removeprefix("src/"))  # in the installed copy


def look(worker: PytestProcess, name: str, file: str | None, folder: Path) -> CollectedTest:
    """Find the test among those that the worker collected, or else close the worker."""
    hidden = list(_uncollected_homes(worker, name, file, folder))
    try:
        test, cases = typed_names.resolve(name, worker.hello["tests"])
        if hidden and name == typed_names.bare(name):
            tests = [test, *(f"{module['file']}::{name}" for module in hidden)]
            raise typed_names.ambiguous(name, tests)
    except CannotRun as error:
        worker.close()
        if hidden and error.problem is Problem.UNKNOWN:
            raise _not_collected(hidden[0]) from None
        raise
    return CollectedTest(test, cases, worker)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def _uncollected_homes(
    worker: PytestProcess, name: str, file: str | None, folder: Path
) -> Iterator[dict[str, Any]]:
    """Yield the modules that may hold the test, but were skipped or failed to import."""
    for module in worker.hello["uncollected"]:
        path = folder / module["file"]
        sources = [one for one in (path, *path.rglob("*.py")) if one.is_file()]
        if module["file"] == file or any(pytest_files.defines(one, name) for one in sources):
            yield module


def _not_collected(module: dict[str, Any]) -> CannotRun:
    if module["skipped"]:
        return CannotRun(Problem.SKIPPED, f"{module['file']} is skipped: {module['message']}")
    reason = endings.gist(module["message"])
    return CannotRun(Problem.BUILD_FAILED, f"{module['file']} does not import: {reason}")
