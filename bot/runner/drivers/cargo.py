"""Find and rerun Rust tests (`cargo test`, nextest) by building their binary once."""

import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from bot.markers.tree import WorkingTree
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds, typed_names
from bot.runner.drivers.options import split_options
from bot.runner.drivers.program import BUILD_SECONDS, Program
from bot.runner.hooks.report import TEST_PROGRAM
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Launch, Setup

_LIBRARIES = {"win32": "PATH", "darwin": "DYLD_FALLBACK_LIBRARY_PATH"}.get(
    sys.platform, "LD_LIBRARY_PATH"
)
_KINDS = ("bin", "test", "bench", "example")
_NEXTEST = {"NEXTEST": "1", "NEXTEST_EXECUTION_MODE": "process-per-test"}
_WITH_VALUE = ("--format", "--color", "--test-threads", "--logfile", "--shuffle-seed", "-Z")
_REPLACED = re.compile("|".join([*_WITH_VALUE, "-q|--quiet|--shuffle|--report-time"]))
_PANIC = re.compile(r"(?m)^thread '.*' (?:\(\d+\) )?panicked at (?:\S+:\n)?|^Error: ")


class CargoDriver(Program):
    runner = "cargo"

    @staticmethod
    def suits(setup: Setup) -> bool:
        above = any((one / "Cargo.toml").exists() for one in (setup.folder, *setup.folder.parents))
        return bool(shutil.which("cargo")) and (above or any(setup.folder.glob("*/Cargo.toml")))

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        if re.search(r"\.rs - ", name):
            raise CannotRun(Problem.ERROR, "an example in a doc comment needs rerun.command")
        name = re.sub(r"^[^:]*[./]", "", name)  # a monorepo's folder
        self._flags: list[str] = []
        if setup.launch:
            self._start_from(setup.launch, name)
        else:
            self._build_for(name)
        self.cases = [self.test]
        self.suite = list(self._paths)

    def _start_from(self, launch: Launch, name: str) -> None:
        """Use the binary that the command built, if it has the test and would run it."""
        at = max(n for n, word in enumerate(launch.words) if re.search(TEST_PROGRAM["cargo"], word))
        self._program, given = list(launch.words[: at + 1]), list(launch.words[at + 1 :])
        stem = Path(launch.words[at]).stem.rpartition("-")[0]
        self._workspace = launch.folder
        packages = self._packages(launch.folder)
        self._package = next(
            (p for p in packages if Path(p["manifest_path"]).parent == launch.folder), packages[0]
        )
        targets = [t for t in self._package["targets"] if t["name"].replace("-", "_") == stem]
        if not targets:
            raise typed_names.unknown(name, [])
        if "--list" in given:  # nextest, which goes on to give each test a process of its own
            self.runner, given = "nextest", []
            self.environment |= _NEXTEST
        given, _ = split_options(given, _REPLACED, takes_value=_WITH_VALUE.__contains__)
        paths = self._list([*self._program, *given])
        self._flags = [flag for flag in given if flag in ("--ignored", "--include-ignored")]
        # A library and a program of one name get binaries that cannot be told apart.
        named = (target for target in targets if self._path_in(self._package, target, name))
        self._target = next(named, targets[0])
        prefix = self.prefix(self._package, self._target)
        self._paths = {f"{prefix}::{path}": path for path in paths}
        exact = self._path_in(self._package, self._target, name)
        self.test = _choose(name, self._paths, [f"{prefix}::{exact}"] * (exact in paths))
        self._path = self._paths[self.test]
        if self.runner == "nextest":
            self._paths = {self.test: self._path}

    def _build_for(self, name: str) -> None:
        self._find_workspace()
        targets = [(p, t) for p in self._packages(self._workspace) for t in p["targets"]]
        targets = [(package, target) for package, target in targets if target["test"]]
        named = [one for one in targets if self._path_in(*one, name) is not None]
        listed: dict[str, tuple[Any, Any, str, str]] = {}
        exact = []
        for package, target in named or targets:
            binary = self._build(package, target)
            self._enter(package, binary)
            for path in self._list([binary]):
                test = f"{self.prefix(package, target)}::{path}"
                listed[test] = (package, target, binary, path)
                exact += [test] * (path == self._path_in(package, target, name))
        self.test = _choose(name, listed, exact)
        self._package, self._target, binary, self._path = listed[self.test]
        self._paths = {test: where[3] for test, where in listed.items() if where[2] == binary}
        self._program = [binary]
        self._enter(self._package, binary)

    def prefix(self, package: Any, target: Any) -> str:
        return _prefixes(package, target)[self.runner == "nextest"]

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        """Return the command line for the test and `earlier`, which libtest runs in name order."""
        paths = [self._paths[test] for test in (*earlier, self.test)]
        return [
            *self._program,
            *self._flags,
            "--exact",
            "--test-threads=1",
            "--color=never",
            *paths,
        ]

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        options = self.arguments(pinned, earlier)[len(self._program) :]
        options = [
            one for one in options if one != "--color=never" and (earlier or "threads" not in one)
        ]
        selection = _selection(self._package, self._target)
        line = seeds.shell_line(pinned, ["cargo", "test", *selection, "--", *options])
        return self.from_folder(self._workspace, line)

    def judge(self, finished: Finished) -> Execution:
        output, name = finished.output, re.escape(self._path)
        started = re.search(rf"(?m)^test {name}(?: - should panic)? \.\.\. (ignored.*)?", output)
        if not started:
            return self.unreached(finished, others_ran="\ntest " in output)
        if started[1]:
            return Execution("skipped", message=started[1])
        if finished.code is None or not re.search(r"(?m)^test result: ", output):
            return self.died(finished)
        if (
            not re.search(rf"(?m)^    {name}$", output.rpartition("\nfailures:\n")[2])
            or not finished.code
        ):
            return Execution("passed")
        said = re.search(rf"(?ms)^---- {name} stdout ----\n(.*?)^(?:---- |failures:$)", output)
        excerpt = re.sub(
            r"(?m)^note: run with `RUST_BACKTRACE.*", "", said[1] if said else ""
        ).strip()
        message = _PANIC.split(excerpt, maxsplit=1)[-1].partition("\nstack backtrace:")[0]
        return Execution("failed", message=message or "Failed", excerpt=endings.last_lines(excerpt))

    def _find_workspace(self) -> None:
        folders = [self.setup.folder, *self.setup.folder.parents]
        self._workspace = self.setup.folder
        if not any((one / "Cargo.toml").exists() for one in folders):
            paths = [p for p in WorkingTree(self.setup.folder).paths() if p.endswith("/Cargo.toml")]
            holding = [
                p for p in paths if str(self.setup.file).startswith(p.removesuffix("Cargo.toml"))
            ]
            if not paths:
                raise CannotRun(Problem.UNKNOWN, "there is no Cargo.toml in this folder")
            self._workspace = (self.setup.folder / min(holding or paths, key=len)).parent

    def _packages(self, folder: Path) -> list[Any]:
        command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
        printed = self.must_run(command, folder, "cargo cannot read the workspace")
        return list(_messages(printed)[-1]["packages"])

    def _path_in(self, package: Any, target: Any, name: str) -> str | None:
        """Return the name without this target's cargo or nextest prefix, or None if it has none."""
        prefixes = _prefixes(package, target)
        is_known = self.setup.framework and not self.setup.launch
        own = [self.prefix(package, target)] if is_known else prefixes
        return next((name[len(one) + 2 :] for one in own if name.startswith(f"{one}::")), None)

    def _build(self, package: Any, target: Any) -> str:
        options = ["--no-run", "--message-format=json-render-diagnostics"]
        command = ["cargo", "test", *_selection(package, target), *options]
        finished = self.processes.run(command, self._workspace, timeout=BUILD_SECONDS)
        if finished.code != 0:
            said = re.search(r"(?m)^error.*(?:\n +--> .*)?", finished.output)
            why = " ".join(said[0].split()) if said else endings.gist(finished.output)
            raise CannotRun(Problem.BUILD_FAILED, f"{package['name']} does not build: {why}")
        built = [one for one in _messages(finished.output) if one.get("executable")]
        return str(next(one["executable"] for one in built if one["profile"]["test"]))

    def _list(self, program: Sequence[str]) -> list[str]:
        command = [*program, "--list", "--format=terse"]
        printed = self.processes.run(command, self.folder, self.environment, self.setup.timeout)
        return re.findall(r"(?m)^(.+): test\r?$", printed.output)

    def _enter(self, package: Any, binary: str) -> None:
        """Set the working folder and the variables that cargo would give the test."""
        self.folder = Path(package["manifest_path"]).parent
        libraries = [Path(binary).parent, Path(binary).parents[1], os.environ.get(_LIBRARIES)]
        self.environment = {
            "CARGO": shutil.which("cargo") or "cargo",
            "CARGO_MANIFEST_DIR": str(self.folder),
            "CARGO_PKG_NAME": package["name"],
            "CARGO_PKG_VERSION": package["version"],
            _LIBRARIES: os.pathsep.join(map(str, filter(None, libraries))),
        }


class NextestDriver(CargoDriver):
    """Runs a test as nextest does: in a process of its own, which no other test can pollute."""

    runner = "nextest"

    @staticmethod
    def suits(setup: Setup) -> bool:
        return False  # cargo's driver knows its ids too

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(name, setup, processes)
        self.suite = [self.test]
        self.environment |= _NEXTEST


def _choose(name: str, tests: Collection[str], exact: list[str]) -> str:
    found = exact or [test for test in tests if f"::{test}".endswith(f"::{name}")]
    if len(found) > 1:
        raise typed_names.ambiguous(name, found)
    if not found:
        raise typed_names.unknown(name, list(tests))
    return found[0]


def _kind(target: Any) -> str:
    return next((kind for kind in _KINDS if kind in target["kind"]), "lib")


def _prefixes(package: Any, target: Any) -> tuple[str, str]:
    """Return the prefixes that cargo and nextest give the names of this target's tests."""
    kind, name = _kind(target), target["name"]
    binary = {"lib": "", "test": f"::{name}"}.get(kind, f"::{kind}/{name}")
    return name.replace("-", "_"), package["name"] + binary


def _selection(package: Any, target: Any) -> list[str]:
    kind, features = _kind(target), target.get("required-features")
    chosen = ["--lib"] if kind == "lib" else [f"--{kind}", target["name"]]
    return [
        "-p",
        package["name"],
        *chosen,
        *(["--features", ",".join(features)] if features else []),
    ]


def _messages(output: str) -> list[Any]:
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
