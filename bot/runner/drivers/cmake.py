"""Find and rerun C and C++ tests in a built project, through GoogleTest binaries or ctest."""

import json
import mmap
import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import seeds, typed_names
from bot.runner.changes import FROM_OUTSIDE, value_of
from bot.runner.drivers.batching import Batching
from bot.runner.drivers.options import split_options
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, RunPlan, Setup

GTEST_SEED = "GTEST_RANDOM_SEED"
# ctest's options that spread, repeat or report the tests.
_WITH_VALUE = re.compile(r"-j|--parallel|--repeat(-until-fail)?|--output-(junit|log)|-O|-T|-D")
_REPLACED = re.compile(rf"{_WITH_VALUE.pattern}|-j\d+|-V+|--(extra-)?verbose|--progress|-Q|--quiet")


def build_folder(setup: Setup) -> Path | None:
    if named := setup.config.rerun.build_folder:
        return setup.folder / named
    for pattern in ("", "build/", "*/", "*/*/"):
        for marker in ("CMakeCache.txt", "CTestTestfile.cmake"):
            if found := sorted(setup.folder.glob(pattern + marker)):
                return found[0].parent
    return None


class Built(Batching):
    seed_words = ("random_seed", GTEST_SEED)

    @staticmethod
    def suits(setup: Setup) -> bool:
        return bool(build_folder(setup) or setup.config.rerun.binaries)

    def __init__(self, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.build = build_folder(setup)
        self.options: list[str] = []  # the command's own, for ctest
        if launch := setup.launch:
            self.options, _ = split_options(launch.words[1:], _REPLACED, _WITH_VALUE.fullmatch)
            self.build = launch.folder
        if setup.lifted and (built := build_folder(setup)) and (built / "CMakeCache.txt").exists():
            self.must_run(["cmake", "--build", "."], built, "the build failed")

    def own_seeds(self, number: str, pinned: Sequence[Seed]) -> dict[str, str]:
        for seed in pinned:
            if seed.name == "--gtest_random_seed":  # ctest hands on variables, but no flags
                return {GTEST_SEED: seed.value, "GTEST_SHUFFLE": "1"}
        return {GTEST_SEED: str(zlib.crc32(number.encode()) % 99_999 + 1)}  # gtest's range

    def ctest_tests(self) -> list[dict[str, object]]:
        if not self.build or not (self.options or (self.build / "CTestTestfile.cmake").exists()):
            return []
        listing = ["ctest", *self.options, "--show-only=json-v1"]
        output = self.must_run(listing, self.build, "ctest failed")
        return list(json.JSONDecoder().raw_decode(output[output.index("{") :])[0]["tests"])

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.setup.folder)


class Gtest(Built):
    runner = "gtest"
    can_force = FROM_OUTSIDE | {"times"}

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        listed = {binary: self._list(binary) for binary in self._binaries()}
        if not listed:
            raise CannotRun(Problem.UNKNOWN, "found no gtest binary; build it, or give --binary")
        # `Prefix/Suite.Name/0` is the case `[Prefix/0]` of `Suite::Name`.
        self._names = {_id(one): one for names in listed.values() for one in names}
        is_spelt_out = "/" in name and re.fullmatch(r"[\w/]+(\.|::)[\w/]+", name)
        name = _id(name.replace("::", ".")) if is_spelt_out else name.replace("DISABLED_", "")
        test, self.cases = typed_names.resolve(name, list(self._names))
        self._wanted = [self._names[case] for case in self.cases]
        self.test = self._wanted[0].replace(".", "::") if typed_names.case_of(test) else test
        homes = [binary for binary, names in listed.items() if self._wanted[0] in names]
        if len(homes) > 1:
            choice = f"{self.test} is in {len(homes)} binaries; give one with --binary"
            raise CannotRun(Problem.AMBIGUOUS, choice, [self.relative(home) for home in homes])
        self._binary = homes[0]
        self.folder = self._folders.get(self._binary, setup.folder)
        self.environment = self._variables.get(self._binary, {})
        self.suite = [_id(one) for one in listed[self._binary]]
        if not setup.lifted and all("DISABLED_" in one for one in self._wanted):
            raise CannotRun(Problem.SKIPPED, f"{self.test} is skipped: it is named DISABLED_")

    def others(self) -> list[str]:
        return [test for test in super().others() if "DISABLED_" not in self._names[test]]

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        company = [self._names[test] for test in earlier if "DISABLED_" not in self._names[test]]
        options = [
            "--gtest_filter=" + ":".join(company + self._wanted),
            *seeds.flags(run_seeds, "gtest"),
        ]
        if any("DISABLED_" in one for one in self._wanted) and self.setup.lifted:
            options.append("--gtest_also_run_disabled_tests")
        return [str(self._binary), *options]

    def forced(self, arguments: list[str], trial: RunPlan) -> list[str]:
        times = value_of("times", trial.changes)
        return self.batch_arguments(arguments, int(times)) if times else arguments

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments, f"--gtest_repeat={runs}"]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        parts = finished.output.split("Repeating all tests (iteration ")[1:]
        results = [self.judge(Finished(0, part)) for part in parts]
        is_explained = not finished.code or any(run.outcome == "failed" for run in results)
        has_crashed = any(run.outcome == "crash" for run in results)
        return results if len(results) == runs and is_explained and not has_crashed else ()

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        binary = os.path.relpath(self._binary, self.folder)
        line = seeds.shell_line(pinned, [f"./{binary}", *self.arguments(pinned, earlier)[1:]])
        if self.folder == self.setup.folder:
            return line
        return f"({seeds.shell_line((), ['cd', self.relative(self.folder)])} && {line})"

    def judge(self, finished: Finished) -> Execution:
        steps = re.findall(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)", finished.output)
        last = {name: step for step, name in steps if name in self._wanted}
        if "FAILED" in last.values():
            return self.failure(finished)
        if "RUN" in last.values():
            return self.died(finished)
        if "OK" in last.values():
            alone = len({name for _, name in steps}) == len(last)
            return self.died(finished) if alone and finished.code != 0 else Execution("passed")
        if last:
            reason = re.search(r": Skipped\n([^\[\n].*)", finished.output)
            return Execution("skipped", message=reason[1] if reason else "GTEST_SKIP")
        if finished.code == 0:
            return Execution("skipped", message="the binary did not run it")
        return self.unreached(finished, others_ran=bool(steps))

    def _binaries(self) -> list[Path]:
        """Return the GoogleTest binaries: those named, else ctest's, else the build folder's."""
        self._folders: dict[Path, Path] = {}
        self._variables: dict[Path, dict[str, str]] = {}
        for test in self.ctest_tests():
            match test:
                case {"command": [str(program), *_], "properties": list(properties)}:
                    for one in properties:
                        if one["name"] == "WORKING_DIRECTORY":
                            self._folders[Path(program).resolve()] = Path(one["value"])
                        elif one["name"] == "ENVIRONMENT":
                            pairs = (pair.partition("=")[::2] for pair in one["value"])
                            self._variables[Path(program).resolve()] = dict(pairs)
        folder = self.setup.folder
        named = [folder / binary for binary in self.setup.binaries] or [
            path for pattern in self.setup.config.rerun.binaries for path in folder.glob(pattern)
        ]
        if self.setup.binaries:
            return [path.resolve() for path in named]
        if not named and not self._folders and self.build:
            named = [path for path in self.build.rglob("*") if "test" in path.name.lower()]
        return sorted({path.resolve() for path in named or self._folders if _is_gtest(path)})

    def _list(self, binary: Path) -> list[str]:
        failing = f"{self.relative(binary)} does not list its tests"
        folder = self._folders.get(binary, self.setup.folder)
        names, suite = [], ""
        for line in self.must_run(
            [str(binary), "--gtest_list_tests"], folder, failing
        ).splitlines():
            if found := re.fullmatch(r"([\w/]+\.)(  #.*)?", line):
                suite = found[1]
            elif suite and (found := re.fullmatch(r"  ([\w/]+)(  #.*)?", line)):
                names.append(suite + found[1])
        return names


class Ctest(Built):
    runner = "ctest"
    reloads = True

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.suite = [str(test["name"]) for test in self.ctest_tests()]
        if not self.build or not self.suite:
            raise CannotRun(Problem.UNKNOWN, "found no ctest tests; set rerun.build_folder")
        plain = name if name in self.suite else name.partition("::")[2] or name
        self.test, self.cases = typed_names.resolve(plain, self.suite)
        if not setup.launch:
            self.options = ["--test-dir", self.relative(self.build)]

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        names = (re.sub(r"([\\.+*?()|\[\]^$])", r"\\\1", test) for test in [*earlier, self.test])
        selection = ["-R", f"^({'|'.join(names)})$", "--no-tests=error", "-j1"]
        return ["ctest", *self.options, *selection, "--output-on-failure"]

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments, "--repeat", f"until-fail:{runs}"]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        """Return one result for each repeat. ctest stops repeating at the first failure."""
        parts = re.split(rf"(?m)^(?= +Start +\d+: {re.escape(self.test)}$)", finished.output)[1:]
        return [self.judge(Finished(finished.code, part)) for part in parts]

    def judge(self, finished: Finished) -> Execution:
        line = rf"Test +#\d+: {re.escape(self.test)} \.* *(?:\*\*\*)?(.*?) +[\d.]+ sec$"
        found = re.search(line, finished.output, re.MULTILINE)
        if not found:
            unrun = Execution("skipped", message="ctest did not run it")
            return self.died(finished) if finished.code is None else unrun
        if found[1] == "Passed":
            return Execution("passed")
        if found[1].startswith(("Skipped", "Not Run")):
            return Execution("skipped", message=f"ctest says {found[1]}")
        outcome = "timeout" if "Timeout" in found[1] else "failed"
        return self.failure(finished, "crash" if "Exception" in found[1] else outcome)


def _id(name: str) -> str:
    suite, _, test = name.replace("DISABLED_", "").partition(".")
    *prefix, suite = suite.split("/")
    if prefix and "/" not in test:  # a typed test: `Suite/0.Name` or `Prefix/Suite/0.Name`
        suite, prefix = prefix[-1], [*prefix[:-1], suite]
    test, *index = test.split("/")
    return f"{suite}::{test}" + (f"[{'/'.join(prefix + index)}]" if prefix or index else "")


def _is_gtest(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.X_OK) or not path.stat().st_size:
        return False
    if path.suffix in (".so", ".dll", ".dylib") or ".so." in path.name:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"MakeAndRegisterTestInfo") >= 0 or data.find(b"GTEST_SHARD_INDEX") >= 0
