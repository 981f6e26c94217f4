"""Find and rerun Go tests by compiling their package once and running its test binary."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bot.model.reproduce_commands import literal
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import seeds, typed_names
from bot.runner.changes import FROM_OUTSIDE, IN_GO, value_of
from bot.runner.drivers.batching import Batching
from bot.runner.drivers.options import fits, split_options
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Launch, RunPlan, Setup

_LISTING = (
    "{{range .TestGoFiles}}{{$.ImportPath}}\t{{$.Dir}}\t{{.}}\n{{end}}"
    "{{range .XTestGoFiles}}{{$.ImportPath}}\t{{$.Dir}}\t{{.}}\n{{end}}"
)
_FUNCTION = re.compile(r"^func ((?!TestMain\b)(?:Test|Fuzz|Example)\w*) *\(", re.MULTILINE)
_SHUFFLE = ("-shuffle", "-test.shuffle")
# Of the flags that `go test` gives a binary, those that choose, repeat or record the tests.
REPLACED_FLAGS = re.compile(
    r"--?test\.(?:run|skip|count|v|shuffle|timeout|failfast|paniconexit0|testlogfile|gocoverdir"
    r"|bench\w*|fuzz\w*|\w*profile|outputdir|trace)"
)
# Of the words of `go test`, each between NULs: the flags that decide what it builds.
_BUILD_FLAG = (
    r"\0(--?(?:(?:race|trimpath|msan|asan)(?=\0)"
    r"|(?:tags|(?:ld|gc|asm)flags|mod|modfile)[=\0][^\0]*))"
)
PASSED = Execution("passed")


class Go(Batching):
    runner = "go"
    can_force = FROM_OUTSIDE | IN_GO

    @staticmethod
    def suits(setup: Setup) -> bool:
        folders = (setup.folder, *setup.folder.parents)
        return bool(shutil.which("go")) and any((one / "go.mod").exists() for one in folders)

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self._flags: list[str] = []
        self._build_flags: list[str] = []
        self._builds: dict[tuple[bool, bool], str] = {}  # by whether they race, and pause
        subtest = re.search(r"(?:^|[.:])(?:Test|Fuzz)\w*(/.*)$", name)
        self.case = subtest[1] if subtest else ""
        function = name.removesuffix(self.case)
        folders = self._tests_of(setup.launch, function) if setup.launch else self._tests()
        parent, self.cases = typed_names.resolve(function, list(folders))
        self.test = parent + self.case.replace(" ", "_")
        self.folder = folders[parent]
        self.suite = [test for test, folder in folders.items() if folder == self.folder]
        self._name = self.test.partition("::")[2]
        if not setup.launch:
            self._binary = str(processes.scratch() / "package.test.exe")
            build = ["go", "test", "-c", "-vet=off", "-o", self._binary, "."]
            self.must_run(build, self.folder, f"{parent.partition('::')[0]} does not build")

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        options = ["-v", "-paniconexit0", *self._options(run_seeds, earlier)]
        return [self._binary, *(f"-test.{option[1:]}" for option in options), *self._flags]

    def forced(self, arguments: list[str], trial: RunPlan) -> list[str]:
        races = bool(value_of("race", trial.changes))
        pauses = "pause" in self.can_force and bool(
            value_of("pause", trial.changes) or trial.observe
        )
        if races or pauses:
            arguments = [self._rebuilt(races, pauses), *arguments[1:]]
        if cpus := value_of("cpus", trial.changes):
            arguments = [*arguments, f"-test.cpu={cpus}"]
        return self.batch_arguments(arguments, int(value_of("times", trial.changes) or 1))

    def _rebuilt(self, races: bool, pauses: bool) -> str:
        """Return a test binary with the race detector, or with calls to pause, or both."""
        if (races, pauses) in self._builds:
            return self._builds[races, pauses]
        scratch = self.processes.scratch()
        binary, flags = str(scratch / "package.test.exe"), [*self._build_flags, *["-race"] * races]
        try:
            if pauses:
                from bot.runner.drivers.go_pauses import write_overlay  # which needs tree-sitter

                flags.append(f"-overlay={write_overlay(self.folder, self.setup.folder, scratch)}")
            build = ["go", "test", "-c", "-vet=off", *flags, "-o", binary, "."]
            self.must_run(
                build, self.folder, f"it does not build with {'-race' if races else 'pauses'}"
            )
        except (CannotRun, ImportError) as error:
            if races or not self.setup.diagnosing:
                raise CannotRun(Problem.BUILD_FAILED, str(error)) from None
            self.can_force -= {"pause"}
            self.notes["pauses"] = f"No goroutine was paused, since {error}."
            binary = self._binary
        return self._builds.setdefault((races, pauses), binary)

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [arguments[0], f"-test.count={runs}", *arguments[1:]]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        start, passed = f"=== RUN   {self._name.partition('/')[0]}\n", f"--- PASS: {self._name} ("
        results = [
            PASSED if passed in part else self.judge(Finished(1, start + part))
            for part in finished.output.split(start)[1:]
        ]
        is_explained = not finished.code or any(run.outcome == "failed" for run in results)
        has_crashed = any(run.outcome == "crash" for run in results)
        return results if len(results) == runs and is_explained and not has_crashed else ()

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        package = Path(os.path.relpath(self.folder, self.setup.folder)).as_posix()
        options = ["-count=1", *self._options(pinned, earlier)]
        return seeds.shell_line(pinned, ["go", "test", *options, f"./{package}".removesuffix("/.")])

    def judge(self, finished: Finished) -> Execution:
        name, output = re.escape(self._name), finished.output
        ending = re.search(rf"--- (FAIL): {name} \(", output)
        ending = ending or re.search(rf"--- (PASS|SKIP): {name} \(", output)
        started = re.search(rf"=== RUN +{name}$", output, re.MULTILINE)
        if ending and ending[1] == "FAIL":
            return self.failure(finished, "crash" if "\npanic: " in output else "failed")
        if ending and ending[1] == "SKIP":
            reason = re.findall(r"\.go:\d+: (.*)", output[: ending.start()])
            return Execution("skipped", message=reason[-1] if reason else "t.Skip")
        # A leak check in TestMain, or a late race, fails the package after the test has passed.
        if ending and (finished.code == 0 or output.count("=== RUN") > 1):
            return Execution("passed")
        if ending:
            return self.died(finished) if finished.code is None else self.failure(finished)
        if started:
            is_panic = finished.code and re.search(r"^(panic|fatal error): ", output, re.MULTILINE)
            return self.failure(finished, "crash") if is_panic else self.died(finished)
        if finished.code == 0:
            return Execution("skipped", message=f"go test ran nothing named {self._name}")
        return self.unreached(finished, others_ran="=== RUN" in output)

    def _options(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        parent, *levels = self._name.split("/")
        names = "|".join([*(test.partition("::")[2] for test in earlier), parent])
        # With company, whole tests: a subtest's name would filter the others' subtests too.
        patterns = [f"({names})"] if earlier else [parent, *map(literal, levels)]
        shuffle = [f"-shuffle={seed.value}" for seed in run_seeds if seed.name in _SHUFFLE]
        return ["-run=" + "/".join(f"^{pattern}$" for pattern in patterns), *shuffle]

    def _tests(self) -> dict[str, Path]:
        """Map each test's id to its package's folder.

        Names are read from the source, since `go test -list` would compile every package.
        """
        listing = ["go", "list", "-e", "-f", _LISTING, "./..."]
        tests: dict[str, Path] = {}
        for line in self.must_run(listing, self.setup.folder, "go list failed").splitlines():
            if line.count("\t") == 2:
                package, folder, file = line.split("\t")
                source = Path(folder, file).read_text(errors="replace")
                tests |= {f"{package}::{name}": Path(folder) for name in _FUNCTION.findall(source)}
        if not tests:
            raise CannotRun(Problem.UNKNOWN, "go list found no tests in this folder")
        return tests

    def _tests_of(self, launch: Launch, function: str) -> dict[str, Path]:
        """Map each test that the command compiled and chose to run to its package's folder."""
        self._binary, *given = launch.words
        self._flags, replaced = split_options(given, REPLACED_FLAGS, takes_value=lambda _: False)
        if "test" in (go_command := launch.details.get("parent", [])):
            flags = re.finditer(_BUILD_FLAG, "\0".join(["", *go_command, ""]))
            self._build_flags = [flag[1].replace("\0", "=") for flag in flags]
        else:
            self.can_force -= {"race", "pause"}  # a second build would lack the command's flags
        sources = (path.read_text(errors="replace") for path in launch.folder.glob("*_test.go"))
        names = [name for source in sources for name in _FUNCTION.findall(source)]
        if typed_names.bare(function) not in names:
            raise typed_names.unknown(function, names)
        compiled = Path(self._binary).read_bytes()
        wanted, unwanted = (replaced.get(f"-test.{flag}", "") for flag in ("run", "skip"))
        listing = ["go", "list", "-e", "-find", "."]
        package = self.must_run(listing, launch.folder, "go list failed").split()[-1]
        return {
            f"{package}::{name}": launch.folder
            for name in names
            if f".{name}\0".encode() in compiled  # its file may need a build tag
            and fits(wanted.partition("/")[0], name)
            and not (unwanted and "/" not in unwanted and fits(unwanted, name))
        }
