"""Find and rerun JUnit tests: run Maven or Gradle once, and then start JUnit directly."""

import os
import re
import shutil
import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.markers.files import Files
from bot.markers.tree import WorkingTree
from bot.markers.values import CannotMark, Reason, Target
from bot.model.frameworks import FRAMEWORKS, JVM
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import seeds, typed_names
from bot.runner.drivers.jvm_launch import argument_file, compile_java, watch
from bot.runner.drivers.options import split_options
from bot.runner.drivers.reloading import INSIDE, Reloading, answer_in
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Isolate, RunPlan, Setup

_MACHINERY = re.compile(
    r"\s+(?:at (?:org\.junit|flakybot|java\.base/|sun\.|jdk\.|java\.)|\.\.\. \d+ more)"
)
_MAVEN_OPTIONS = (
    *(f"-D{plugin}.failIfNoSpecifiedTests=false" for plugin in ("surefire", "failsafe", "it")),
    *(f"-D{plugin}.useModulePath=false" for plugin in ("surefire", "failsafe")),
    "-DfailIfNoTests=false",
)


class JUnitDriver(Reloading):
    build_files: tuple[str, ...]

    @classmethod
    def suits(cls, setup: Setup) -> bool:
        return any(
            any(setup.folder.glob(at + name)) for at in ("", "*/") for name in cls.build_files
        )

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        self._files = Files(WorkingTree(setup.folder))
        self.test, self._source = self._find(name)
        self.cases = [self.test]
        builds = [setup.folder / one for one in self._files.above(self._source, *self.build_files)]
        if not builds:
            raise CannotRun(Problem.UNKNOWN, f"no {self.build_files[0]} is above {self._source}")
        self._module, self._top = builds[0].parent, builds[-1].parent
        self.folder = setup.launch.folder if setup.launch else self._top
        self.suite = self._neighbours()
        build = self.narrowed(setup.launch.words) if setup.launch else self.build_command()
        self._jvm = watch(self, build, self.test.partition("::")[0])
        self.folder, self.environment = self._jvm.folder, self._jvm.variables
        self._classes = processes.scratch()
        jars = [
            one
            for one in self._jvm.class_path
            if re.search("junit|opentest|apiguard", Path(one).name)
        ]
        is_platform = all(any(part in one for one in jars) for part in ("jupiter-api", "launcher"))
        engine = INSIDE / ("junit5" if is_platform else "junit4") / "Engine.java"
        compile_java(processes, [INSIDE / "Host.java", engine], jars, self._classes)
        # A JVM cannot change its variables, so each seed needs a JVM of its own.
        if self.forks and not self.never_mentions(*seeds.names(setup)):
            self.isolate = Isolate.PROCESS

    @abstractmethod
    def build_command(self) -> list[str]:
        """Return the command that compiles what the test needs, and runs it."""

    @abstractmethod
    def narrowed(self, words: Sequence[str]) -> list[str]:
        """Return the project's own build command, changed to run only this test."""

    def program(self, wrapper: str, installed: str) -> str:
        own = self._top / (
            wrapper + {"mvnw": ".cmd", "gradlew": ".bat"}[wrapper] * (sys.platform == "win32")
        )
        return str(own.resolve()) if own.exists() else shutil.which(installed) or installed

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        flags = [seeds.spelt(seed) for seed in run_seeds if seed.name.startswith("-D")]
        return self._java(self._jvm.class_path, flags, earlier)

    def host_command(self, requests: Path) -> Sequence[str]:
        paths = self._jvm.class_path
        folders = [one for one in paths if not Path(one).is_file()]
        jars = [one for one in paths if one not in folders]
        return [*self._java(jars, [], ()), str(requests), *folders]

    def _java(
        self, paths: Sequence[str], flags: Sequence[str], earlier: Sequence[str]
    ) -> list[str]:
        scratch = self.processes.scratch()
        (scratch / "tests").write_text("\n".join([*earlier, self.test]), "utf-8")
        options = [
            *self._jvm.options,
            *flags,
            "-cp",
            os.pathsep.join([*paths, str(self._classes)]),
        ]
        is_java_8 = Path(self._jvm.java).parents[1].name == "jre"
        given = options if is_java_8 else [argument_file(scratch / "options", options)]
        return [self._jvm.java, *given, "flakybot.Host", str(scratch / "tests")]

    def judge(self, finished: Finished) -> Execution:
        return answer_in(finished.output) or self.died(finished)

    def run(self, trial: RunPlan) -> Execution:
        run = super().run(trial)
        lines = [line for line in run.excerpt.splitlines() if not _MACHINERY.match(line)]
        return replace(run, excerpt="\n".join(lines[:30]))

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        command = FRAMEWORKS[self.runner].command
        if earlier or not command:
            return self.command(1, pinned, earlier)
        program, *words = command(self.test, None, False)
        program = program if self.runner == "maven" or (self._top / program).exists() else "gradle"
        line = seeds.shell_line(pinned, [program, *words, *seeds.flags(pinned, self.runner)])
        return self.from_folder(self._top, line)

    def _find(self, name: str) -> tuple[str, str]:
        from bot.markers.jvm.locating import find, tests_in  # loads tree-sitter

        try:
            found = find(self._files, Target(name, self.setup.framework, self.setup.file))
        except CannotMark as refusal:
            problem = Problem.AMBIGUOUS if refusal.reason is Reason.AMBIGUOUS else Problem.UNKNOWN
            raise CannotRun(problem, str(refusal)) from None
        places = list(dict.fromkeys((one.test, one.path) for one in found))
        if len(places) > 1:
            raise typed_names.ambiguous(name, [f"{test} ({path})" for test, path in places])
        if not places:
            raise typed_names.unknown(name, tests_in(self._files, self._files.with_tests(JVM.id)))
        return places[0]

    def _neighbours(self) -> list[str]:
        from bot.markers.jvm.locating import tests_in

        tree = re.match(r"(?:.*/)?src/[^/]+/|", self._source)
        inside = [p for p in self._files.with_tests(JVM.id) if tree and p.startswith(tree[0])]
        tests = tests_in(self._files, inside if self.setup.whole_suite else [self._source])
        return tests if self.test in tests else [*tests, self.test]


class MavenDriver(JUnitDriver):
    runner = "maven"
    build_files = ("pom.xml",)

    def build_command(self) -> list[str]:
        module = self._module.relative_to(self._top).as_posix()
        return [
            *(self.program("mvnw", "mvn"), "-B", "-q", "test"),
            *(["-pl", module, "-am"] if module != "." else []),
            f"-Dtest={self.test.replace('::', '#')}",
            *(*_MAVEN_OPTIONS, "-Djacoco.skip=true"),
        ]

    def narrowed(self, words: Sequence[str]) -> list[str]:
        """Return the project's Maven command, changed to run only this test.

        `-Dtest` overrides Surefire's includes, so a class named for Failsafe goes to that.
        """
        selection, name = self.test.replace("::", "#"), Path(self._source).stem
        is_late = {"verify", "install", "deploy", "integration-test"}.intersection(words)
        is_failsafes = is_late and re.search(r"^IT|IT(Case)?$", name)
        unit, integration = ("NoSuchTest", selection) if is_failsafes else (selection, "NoSuchTest")
        own = [word for word in words if not word.startswith(("-Dtest=", "-Dit.test="))]
        return [*own, f"-Dtest={unit}", f"-Dit.test={integration}", *_MAVEN_OPTIONS]


class GradleDriver(JUnitDriver):
    runner = "gradle"
    build_files = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")

    def build_command(self) -> list[str]:
        """Return the Gradle command that runs the test, by the task named for its source set."""
        found = re.match(r"(.*?)/?src/(\w*[tT]est)/", self._source)
        task = {"commonTest": "jvmTest"}.get(found[2], found[2]) if found else "test"
        project = (self.setup.folder / found[1] if found else self._module).resolve()
        return [
            *(
                self.program("gradlew", "gradle"),
                "--no-daemon",
                "--no-build-cache",
                "-p",
                str(project),
            ),
            *(f"clean{task[0].upper()}{task[1:]}", task, "--tests", self.test.replace("::", ".")),
        ]

    def narrowed(self, words: Sequence[str]) -> list[str]:
        own, _ = split_options(words, re.compile("--tests|--daemon|--scan"), "--tests".__eq__)
        only = f"-Dflakybot.test={self.test.replace('::', '.')}"
        return [*own, "--no-daemon", only, "--init-script", str(INSIDE / "only_one_test.gradle")]
