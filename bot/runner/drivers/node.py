"""Find and rerun node:test tests by running their file with `node`."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bot.markers.tree import WorkingTree
from bot.model.frameworks import JAVASCRIPT
from bot.model.reproduce_commands import literal
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import typed_names
from bot.runner.drivers.options import split_options
from bot.runner.drivers.reloading import INSIDE
from bot.runner.drivers.scripts import BatchedScript, Reported, manifest_of
from bot.runner.processes import Finished
from bot.runner.values import CannotRun, Execution, Launch, Setup

_IMPORT = re.compile(rb"""["']node:test["']""")
_REPLACED = re.compile(
    r"--test(?!-timeout|-force-exit|-only|-global-setup).*|--experimental-test-(coverage|isolation)"
)
_WITH_VALUE = re.compile(
    r"--test-(reporter.*|name-pattern|skip-pattern|concurrency|shard|isolation)"
)


class NodeDriver(BatchedScript):
    runner = package = "node"
    separator = " > "
    reloads = True
    # A thread cannot change these, where a process can.
    seed_words = ("process.chdir", "process.umask", "env.TZ")

    @classmethod
    def suits(cls, setup: Setup) -> bool:
        return bool(shutil.which("node")) and next(_test_files(setup.folder), None) is not None

    @classmethod
    def _script(cls, manifest: dict[str, Any]) -> str:
        scripts = (str(script) for script in manifest.get("scripts", {}).values())
        commands = (command for script in scripts for command in re.split(r"&&|\|\||;", script))
        return next((line for line in commands if re.search(r"\bnode .*--test\b", line)), "")

    def _find(self, name: str, title: str, file: Path | None) -> None:
        """Find the test, first searching the sources for its title if no file is given.

        Node lists tests only by running them.
        """
        launch = self.setup.launch
        candidates = [Path(launch.details["script"])] if launch else _test_files(self.setup.folder)
        if not file:
            levels = [level.encode() for level in title.split(" > ")]
            counts = {
                path.resolve(): sum(level in path.read_bytes() for level in levels)
                for path in candidates
            }
            best = [path for path, count in counts.items() if 0 < count == max(counts.values())]
            if len(best) > 1:
                homes = [f"{self.relative(path)}::{title}" for path in best]
                raise typed_names.ambiguous(name, homes)
            file = best[0] if best else None
        if not file or (launch and file not in candidates):
            raise typed_names.unknown(name, [])
        self._file_run = str(file)
        self._suites: set[tuple[str, ...]] = set()
        super()._find(name, title, file)

    def _start_from(self, launch: Launch) -> None:
        self.node_options, _ = split_options(
            launch.details["flags"], _REPLACED, _WITH_VALUE.fullmatch
        )
        self.node = launch.words[0]
        own = ("NODE_TEST_CONTEXT", "NODE_TEST_WORKER_ID")
        self.processes.environment = {
            name: value for name, value in launch.environment.items() if name not in own
        }

    def _take_from_script(self) -> None:
        self.kept_options = ("--import=", "--require=", "-r=", "--loader=", "--conditions=")
        super()._take_from_script()
        script = self._script(manifest_of(self.folder / "package.json"))
        flags = re.findall(r"--(?:experimental-(?!test-coverage)|expose-|no-)[\w-]+(?!\S)", script)
        self.node_options = [*flags, *self.kept]

    def _installed(self) -> Path:
        if not shutil.which("node"):
            raise CannotRun(Problem.ERROR, "Node.js is not installed; install the project first")
        return self.folder

    @property
    def start(self) -> list[str]:
        reporter = (INSIDE / "node_reporter.mjs").as_uri()
        return [self.node, *self.node_options, f"--test-reporter={reporter}"]

    def listing(self, files: Sequence[str]) -> list[str]:
        return list(files)

    def pattern(self, tests: Sequence[Reported]) -> str:
        """Return a name pattern that selects the tests and their parents, but no suite.

        A subtest runs only if its parent does. A suite's name would select all its tests.
        """
        paths = (test.titles[:end] for test in tests for end in range(1, len(test.titles) + 1))
        names = dict.fromkeys(path[-1] for path in paths if path not in self._suites)
        return f"^(?:{'|'.join(map(literal, names))})$"

    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        return [f"--test-name-pattern={pattern}", self._file_run]

    def seed_flags(self, run_seeds: Sequence[Seed]) -> list[str]:
        return []  # Node would hand a flag after the file to the file

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        return self.command(1, pinned, earlier)

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return [*arguments[:-1], str(INSIDE / "node_repeat.cjs"), arguments[-1]]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        parts = re.split(r"\nFLAKYBOT-RUN-ENDED (\d+)\n", finished.output)
        ended = zip(parts[1::2], parts[::2], strict=False)
        results = [self.judge(Finished(int(code), output)) for code, output in ended]
        is_whole = len(results) == runs and all(r.outcome in ("passed", "failed") for r in results)
        return results if is_whole else ()

    def report_in(self, output: str) -> Any:
        lines = re.findall(r'(?m)^\{"flakybotNode":.*', output)
        return [json.loads(line)["flakybotNode"] for line in lines]

    def results(self, report: Any) -> Iterator[Reported]:
        for test in report:
            result = Reported(self._file_run, tuple(test["titles"]), test["status"], test["error"])
            if not test.get("isSuite"):
                yield self._with_its_cause(result, test, report)
                continue
            self._suites.add(result.titles)
            # Node 20 also runs the hooks of suites that hold no selected test.
            if self.cases and result.error and test["isOwnError"]:
                is_around = self.own.titles[: len(result.titles)] == result.titles
                yield replace(result, titles=()) if is_around else result

    def _with_its_cause(self, result: Reported, test: Any, report: Any) -> Reported:
        """Replace an error like "1 subtest failed" with the subtest's, or the hook's above it."""
        if not result.error or test.get("isOwnError", True):
            return result
        for other in report:
            shared = min(len(other["titles"]), len(result.titles))
            is_kin = other["titles"][:shared] == test["titles"][:shared]
            if is_kin and other["error"] and other.get("isOwnError"):
                return replace(result, error=other["error"])
        return result


def _test_files(folder: Path) -> Iterator[Path]:
    for path in WorkingTree(folder).paths():
        is_script = path.endswith(JAVASCRIPT.suffixes) and "node_modules/" not in path
        if is_script and (file := folder / path).is_file() and _IMPORT.search(file.read_bytes()):
            yield file
