"""Provide the JavaScript drivers' base classes, which list and run tests and read JSON reports."""

import json
import os
import re
import shlex
import shutil
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bot.markers.files import Files
from bot.markers.tree import WorkingTree
from bot.model.controls import without_colour
from bot.model.frameworks import FRAMEWORKS
from bot.model.names import without_case
from bot.model.reproduce_commands import literal
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds, typed_names
from bot.runner.changes import FROM_OUTSIDE, IN_NODE
from bot.runner.drivers.batching import Batching
from bot.runner.drivers.options import fits, split_paths
from bot.runner.drivers.program import BUILD_SECONDS, Program
from bot.runner.drivers.reloading import INSIDE
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Launch, Setup

NOTHING = "(?!)"  # a pattern that no title fits
_ID = re.compile(r"(?:(.+?\.[cm]?[jt]sx?)(?:::|\Z))?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Reported:
    file: str
    titles: tuple[str, ...]  # none, for an error of the whole file
    outcome: str
    error: str = ""
    case: str = ""


class ScriptRunner(Program):
    can_force = FROM_OUTSIDE | IN_NODE
    package: str  # on npm
    separator = " "
    report_start: str  # a pattern
    kept_options: tuple[str, ...] = ()  # of the package's own script; `=` marks one with a value
    shares_a_process = False  # among files
    # Patterns for the options of a command that starts this runner:
    replaced = replaced_with_value = "(?!)"  # those that spread, repeat or report tests
    switches = "(?!)"  # others that take no value; one that is missing here only costs time
    title_filters: tuple[str, ...] = ("-t", "--testNamePattern")
    subcommands: tuple[str, ...] = ()
    lists_without_running = False  # so the listing can be given the command's title filters
    has_lists = False  # an option may take several words

    @classmethod
    def suits(cls, setup: Setup) -> bool:
        manifests = (
            one for depth in range(3) for one in setup.folder.glob("*/" * depth + "package.json")
        )
        own = (
            one for one in manifests if "node_modules" not in one.relative_to(setup.folder).parts
        )
        above = (folder / "package.json" for folder in setup.folder.parents)
        return any(map(cls._is_named_in, own)) or (
            (setup.folder / "package.json").exists() and any(map(cls._is_named_in, above))
        )

    @classmethod
    def _is_named_in(cls, manifest: Path) -> bool:
        said = manifest_of(manifest)
        needs = {**said.get("dependencies", {}), **said.get("devDependencies", {})}
        return cls.package in needs or bool(cls._script(said))

    @classmethod
    def _script(cls, manifest: dict[str, Any]) -> str:
        """Return the command in package.json's scripts that starts this runner, or ""."""
        scripts = manifest.get("scripts", {})
        for name in sorted(scripts, key=lambda name: (name != "test", not name.startswith("test"))):
            for command in re.split(r"&&|\|\||;", str(scripts[name])):
                if re.search(rf"(?:^|[\s/]){cls.runner}(?:\.js)?(?:\s|$)", command):
                    return command
        return ""

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self.node, self.node_options = "node", list[str]()
        self.kept: list[str] = []
        self.paths: list[str] = []  # by which the project's command chooses files
        self.title_options: list[str] = []  # by which it chooses tests
        written = _ID.fullmatch(name)
        assert written
        self._find(name, written[2], self._file(written[1]))

    def _find(self, name: str, title: str, file: Path | None) -> None:
        setup = self.setup
        if setup.launch:
            self._start_from(setup.launch)
            if file and not self.selects(file):
                raise typed_names.unknown(name, [])
        else:
            self.folder = self._package_of(file) if file else setup.folder
            self._take_from_script()
            self.home = self._installed()
        self._named_file = file
        is_wide = self.shares_a_process and setup.whole_suite
        usual = self._files_of_script() if self.shares_a_process and not setup.launch else []
        listed = self._list([str(file)] if file else usual)
        self._known = {self._id(one): one for one in listed if one.titles}
        self.test, self.cases = self._resolve(name, title, file, listed)
        self.own = self._known[self.cases[0]]
        own_file = Path(self.own.file).resolve()
        if not file and not setup.launch and self._package_of(own_file) != self.folder.resolve():
            self._find(name, title, own_file)  # again, with its own package's options
            return
        if is_wide and file:
            everything = self._list(usual)
            self._known = {self._id(test): test for test in everything if test.titles} | self._known
        self.suite = [t for t, one in self._known.items() if is_wide or one.file == self.own.file]

    def _start_from(self, launch: Launch) -> None:
        self.node, self.node_options = launch.words[0], launch.details["flags"]
        script, words = Path(launch.details["script"]), launch.details["arguments"]
        self.home = next((up for up in script.parents if (up / "package.json").exists()), script)
        words = words[1:] if words and words[0] in self.subcommands else words
        switches = re.compile(f"--no-.*|{self.switches}|{self.replaced}")
        options, self.paths = split_paths(words, switches, self.has_lists)
        for option, *values in options:
            name, _, value = option.partition("=")
            if name in self.title_filters:
                self.title_options += [name, *filter(None, [value]), *values]
            elif not re.fullmatch(f"{self.replaced}|{self.replaced_with_value}", name):
                self.kept += [option, *values]

    def selects(self, file: Path) -> bool:
        """Whether the paths of the project's command take in this file."""
        spellings = (file.as_posix(), "./" + _relative(str(file), self.folder))
        return not self.paths or any(
            fits(f"(?i){path}", spelling) or file.is_relative_to((self.folder / path).resolve())
            for path in self.paths
            for spelling in spellings
        )

    @abstractmethod
    def options(self, files: Sequence[str], pattern: str) -> list[str]:
        """Return the options that run these files' tests matching `pattern`, and print a report."""

    @abstractmethod
    def results(self, report: Any) -> Iterator[Reported]: ...

    def listing(self, files: Sequence[str]) -> list[str]:
        return self.options(files, NOTHING)

    def pattern(self, tests: Sequence[Reported]) -> str:
        # Vitest joins titles with " > " since version 5, and with a space before that.
        titles = ([literal(title) for title in test.titles if title] for test in tests)
        names = dict.fromkeys("(?: >)? ".join(parts).strip() for parts in titles)
        return rf"^\s*(?:{'|'.join(names)})\s*$"

    def seed_flags(self, run_seeds: Sequence[Seed]) -> list[str]:
        return seeds.flags(run_seeds, self.runner)

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        tests = [self._known[test] for test in (*earlier, *self.cases) if test in self._known]
        files = [
            *dict.fromkeys(one.file for one in tests if one.file != self.own.file),
            self.own.file,
        ]
        return [*self.start, *self.options(files, self.pattern(tests)), *self.seed_flags(run_seeds)]

    def hook_variables(self) -> dict[str, str]:
        own = {**self.processes.environment, **self.environment}.get("NODE_OPTIONS", "")
        preload = json.dumps((INSIDE / "node_forcing.cjs").as_posix(), ensure_ascii=False)
        return {"NODE_OPTIONS": f"{own} --require {preload}".strip()}

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        command = FRAMEWORKS[self.runner].command
        if earlier or not command:
            return self.command(1, pinned, earlier)
        file = _relative(self.own.file, self.folder)
        words = command(f"{file}::{self.test.partition('::')[2]}", file, False)
        line = seeds.shell_line(pinned, [*words, *self.kept, *self.seed_flags(pinned)])
        variables = "".join(f"{name}={shlex.quote(v)} " for name, v in self.environment.items())
        return self.from_folder(self.folder, variables + line)

    def judge(self, finished: Finished) -> Execution:
        results = self._read(finished.output)
        return self.died(finished) if results is None else self.verdict(results, finished)

    def verdict(self, results: Sequence[Reported], finished: Finished) -> Execution:
        own = [one for one in results if one.titles and self._id(one) in self.cases]
        failed = [one for one in own if one.outcome == "failed"]
        others_failed = any(one.titles and one.outcome == "failed" for one in results)
        # Such as a hook of the file, or a promise that was rejected after the test had ended.
        failed = failed or [one for one in results if not one.titles and one.error]
        if failed:
            error = without_colour(failed[0].error).strip()
            return failure_from(error, self._id(failed[0]) if failed[0].case else "")
        if not own and finished.code != 0:
            return self.died(finished)
        if not any(one.outcome == "passed" for one in own):
            return Execution("skipped", message=f"{self.runner} skipped it")
        if finished.code and not others_failed:
            said = re.sub(self.report_start + ".*", "", without_colour(finished.output))
            return self.failure(Finished(finished.code, said))
        return self.died(finished) if finished.code is None else Execution("passed")

    def _id(self, test: Reported) -> str:
        title = self.separator.join(filter(None, test.titles)).strip()
        case = f"[{test.case}]" if test.case else ""
        return f"{_relative(test.file, self.setup.folder)}::{title}{case}"

    def report_in(self, output: str) -> Any:
        for start in reversed([found.start() for found in re.finditer(self.report_start, output)]):
            with suppress(ValueError):
                return json.JSONDecoder().raw_decode(output, start)[0]
        return None

    def _read(self, output: str) -> list[Reported] | None:
        return list(self.results(report)) if (report := self.report_in(output)) else None

    def relative(self, file: Path) -> str:
        return _relative(str(file), self.setup.folder)

    def _list(self, files: Sequence[str]) -> list[Reported]:
        command = [*self.start, *self.listing(files)]
        finished = self.processes.run(command, self.folder, self.environment, BUILD_SECONDS)
        if (listed := self._read(finished.output)) is None:
            why = endings.gist(without_colour(finished.output))
            raise CannotRun(Problem.BUILD_FAILED, f"{self.runner} could not list its tests: {why}")
        return [test for test in listed if not test.titles or self._is_selected(test)]

    def _is_selected(self, test: Reported) -> bool:
        titles = (joint.join(test.titles) for joint in (" ", self.separator))
        pattern = "" if self.lists_without_running else "".join(self.title_options[-1:])
        return any(fits(f"(?i){pattern}", title) for title in titles) and self.selects(
            Path(test.file)
        )

    def _resolve(
        self, name: str, title: str, file: Path | None, listed: list[Reported]
    ) -> tuple[str, list[str]]:
        near = {t: one for t, one in self._known.items() if not file or Path(one.file) == file}
        cases = {test: _folded(test.partition("::")[2]) for test in near}
        bare = {t: cases[t].removesuffix(f"[{one.case}]") for t, one in near.items()}
        wanted, is_typed = _folded(title), not self.setup.framework
        found = (
            [test for test in near if cases[test] == wanted]
            or [test for test in near if wanted in (bare[test], without_case(bare[test]))]
            or [test for test in near if bare[test] == without_case(wanted)]
            or [test for test in near if is_typed and wanted and bare[test].endswith(f" {wanted}")]
        )
        tests = list(dict.fromkeys(test.removesuffix(f"[{near[test].case}]") for test in found))
        if len(tests) > 1 or (near and not title):
            raise typed_names.ambiguous(name, tests or list(near))
        if not tests and (errors := [one.error for one in listed if file and one.error]):
            why = without_colour(endings.gist(errors[0]))
            raise CannotRun(Problem.BUILD_FAILED, f"{self.runner} could not load its file: {why}")
        if not tests:
            raise typed_names.unknown(name, list(near))
        return found[0] if cases[found[0]] == wanted else tests[0], found

    def _file(self, written: str | None) -> Path | None:
        files = Files(WorkingTree(self.setup.folder))
        in_id, hinted = files.named(written), files.named(self.setup.file)
        paths = [path for path in in_id if path in hinted] or (in_id if written else hinted)
        if len(paths) > 1:
            raise CannotRun(Problem.AMBIGUOUS, "several files have that path; give one", paths)
        if written and not paths:
            raise CannotRun(Problem.UNKNOWN, f"there is no file {written}")
        return (self.setup.folder / paths[0]).resolve() if paths else None

    def _package_of(self, file: Path) -> Path:
        """Return the nearest folder that configures the runner, or else that depends on it."""
        top = self.setup.folder.resolve()
        folders = [folder for folder in file.parents if folder.is_relative_to(top)]
        for folder in folders:
            said = manifest_of(folder / "package.json")
            configs = (*folder.glob(f"{self.runner}.config.*"), *folder.glob(f".{self.runner}rc*"))
            if configs or self.runner in said or self._script(said):
                return folder
        return next((one for one in folders if self._is_named_in(one / "package.json")), top)

    def _take_from_script(self) -> None:
        """Copy variables and options from the package.json script that starts the runner.

        Such as `NODE_OPTIONS=--experimental-vm-modules` and `--require ts-node/register`.
        """
        before, after = self._script_words()
        settings = (word.partition("=") for word in before if re.match(r"\w+=[^$]*$", word))
        self.environment = {name: value for name, _, value in settings}
        self.node_options = [word for word in before if word.startswith("--") and "node" in before]
        self.kept = []
        for place, word in enumerate(after):
            option, has_value, _ = word.partition("=")
            if word in self.kept_options or f"{option}=" in self.kept_options:
                is_whole = has_value or word in self.kept_options
                self.kept += after[place : place + (1 if is_whole else 2)]

    def _files_of_script(self) -> list[str]:
        """Return the files that the package's script gives the runner; none if it names none.

        By default the runner may load others, such as a server script that lies among the tests.
        """
        _, after = self._script_words()
        named = (word for word in after if not word.startswith("-") and word not in self.kept)
        return [word for word in named if "*" in word or (self.folder / word).exists()]

    def _script_words(self) -> tuple[list[str], list[str]]:
        """Return the words before and after the runner's name in the package's script."""
        try:
            words = shlex.split(self._script(manifest_of(self.folder / "package.json")))
        except ValueError:
            words = []
        at = next((n for n, word in enumerate(words) if Path(word).stem == self.runner), 0)
        return words[:at], words[at + 1 :]

    def _installed(self) -> Path:
        folders = (self.folder, *self.folder.resolve().parents)
        homes = (folder / "node_modules" / self.package for folder in folders)
        home = next((one for one in homes if one.is_dir()), None)
        if not home or not shutil.which("node"):
            missing = self.package if not home else "Node.js"
            raise CannotRun(Problem.ERROR, f"{missing} is not installed; install the project first")
        return home

    @property
    def start(self) -> list[str]:
        if self.setup.launch:
            return [self.node, *self.node_options, self.setup.launch.details["script"]]
        programs = manifest_of(self.home / "package.json")["bin"]
        program = programs if isinstance(programs, str) else programs[self.runner]
        return [self.node, *self.node_options, str(self.home / program)]

    @property
    def version(self) -> tuple[int, ...]:
        written = manifest_of(self.home / "package.json").get("version", "0")
        return tuple(map(int, re.findall(r"\d+", written)))


class BatchedScript(ScriptRunner, Batching):
    """A JavaScript driver that batches runs. By default a batch prints one report for each run."""

    most_runs = 1000  # its reports must fit in the output that is kept

    def batch_variables(self, runs: int) -> dict[str, str]:
        return {"FLAKYBOT_RUNS": str(runs)}

    def batch_arguments(self, arguments: list[str], runs: int) -> list[str]:
        return arguments

    def reports_of_batch(self, output: str) -> Iterator[Any]:
        for start in re.finditer(self.report_start, output):
            with suppress(ValueError):
                yield json.JSONDecoder().raw_decode(output, start.start())[0]

    def judge_batch(self, finished: Finished, runs: int) -> Sequence[Execution]:
        reports = self.reports_of_batch(finished.output)
        results = [self.verdict(list(self.results(part)), Finished(0, "")) for part in reports]
        is_explained = not finished.code or any(run.failed for run in results)
        return results if len(results) == runs and is_explained else ()


def failure_from(error: str, case: str = "") -> Execution:
    """Build a failed result from a JavaScript stack trace, keeping only the project's frames."""
    lines = [
        line
        for line in error.splitlines()
        if not re.match(r"\s+at .*(?:node_modules|node:|<anonymous>\)$)", line)
    ]
    message = re.split(r"\n\s+at ", error, maxsplit=1)[0].removeprefix("Error: ")
    return Execution(
        "failed", message=message or "Failed", excerpt="\n".join(lines[:30]), case=case
    )


def manifest_of(path: Path) -> dict[str, Any]:
    try:
        said = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return said if isinstance(said, dict) else {}


def _folded(title: str) -> str:
    """Normalize a title's separators and spaces, so that all spellings of it compare equal."""
    return " ".join(re.sub("::| [>\u203a] ", " ", title).split())


@lru_cache(maxsize=1000)
def _relative(file: str, folder: Path) -> str:
    return Path(os.path.relpath(file, folder.resolve())).as_posix()
