"""Record the class path, options and environment with which Maven or Gradle starts a test's JVM."""

import os
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.model.controls import without_colour
from bot.model.trials import Problem
from bot.runner import endings
from bot.runner.drivers.program import BUILD_SECONDS, Program
from bot.runner.drivers.reloading import INSIDE
from bot.runner.processes import Processes
from bot.runner.values import CannotRun

_NOT_THE_PROJECTS = re.compile(
    r"flakybot-spy|jacoco|org\.gradle|surefire|classworlds|^-agentlib:jdwp"
)
_SET_BY_THE_JVM = re.compile(
    r"(?:java|jdk|sun|os|user|file|line|path|native|stdout|stderr|stdin)\."
)
_ERROR = re.compile(
    r"(?m)^(?:\[ERROR\] (?!COMPILATION)|e: |\* What went wrong:\n|(?=\S+: error: ))(\S.*)"
)


@dataclass(frozen=True)
class TestJvm:
    java: str
    folder: Path
    class_path: list[str]
    options: list[str]
    variables: dict[str, str]


def watch(driver: Program, build: Sequence[str], cls: str) -> TestJvm:
    """Run the build with a Java agent attached, and return how it started the test's JVM.

    The build compiles the project and runs the test, whose result does not count.
    """
    scratch = driver.processes.scratch()
    agent = build_agent(INSIDE / "Spy.java", scratch, driver.processes)
    given = driver.setup.environment
    env = {
        "JAVA_TOOL_OPTIONS": f'{given.get("JAVA_TOOL_OPTIONS", "")} "-javaagent:{agent}"',
        "FLAKYBOT_SPY_CLASS": cls.partition("$")[0],
        "FLAKYBOT_SPY_NOTES": str(scratch / "notes"),
        "FLAKYBOT_SPY_MILLISECONDS": str(
            int(1000 * min(driver.setup.timeout, BUILD_SECONDS)) + 10_000
        ),
    }
    # What the build does after its tests, such as packaging or publishing, is not wanted.
    is_done = (scratch / "notes").exists
    finished = driver.processes.run(build, driver.folder, env, BUILD_SECONDS, until=is_done)
    if not is_done():
        if driver.setup.launch and finished.code == 0:
            raise CannotRun(Problem.UNKNOWN, f"{driver.runner} did not run {cls}")
        said = _ERROR.search(without_colour(output := finished.output))
        why = said[1][:500] if said else endings.gist(output)
        raise CannotRun(
            Problem.BUILD_FAILED,
            f"{driver.runner} did not get to run {cls}: {why}"
            + "\nIf it needs options of its own, give the project's test command after --."
            * (not driver.setup.launch),
        )
    notes = defaultdict(list)
    for note in (scratch / "notes").read_text("utf-8").split("\0"):
        kind, _, value = note.partition(" ")
        notes[kind].append(value)
    properties, variables = (
        {name: value for name, _, value in (one.partition("=") for one in notes[kind])}
        for kind in ("property", "variable")
    )
    options = [
        one
        for one in notes["argument"]
        if not _NOT_THE_PROJECTS.search(one.partition(os.sep)[0] if one.startswith("-D") else one)
    ]
    options += [
        f"-D{name}={value}"
        for name, value in properties.items()
        if not _SET_BY_THE_JVM.match(name) and not _NOT_THE_PROJECTS.search(name)
    ]
    is_its_own = re.compile(r"(?!FLAKYBOT_|JAVA_TOOL_OPTIONS$)\w+").fullmatch
    return TestJvm(
        str(Path(properties["java.home"], "bin", "java")),
        Path(properties["user.dir"]),
        list(filter(None, notes["path"])),
        options,
        {n: v for n, v in variables.items() if is_its_own(n) and given.get(n) != v},
    )


def build_agent(source: Path, folder: Path, processes: Processes) -> Path:
    """Return the jar of an agent that is one class."""
    compile_java(processes, [source], [], folder)
    with zipfile.ZipFile(path := folder / f"flakybot-{source.stem.lower()}.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Premain-Class: flakybot.{source.stem}\n")
        jar.write(folder / f"flakybot/{source.stem}.class", f"flakybot/{source.stem}.class")
    return path


def compile_java(
    processes: Processes, sources: Sequence[Path], jars: Sequence[str], into: Path
) -> None:
    javac = shutil.which("javac", path=Path(processes.environment.get("JAVA_HOME", ""), "bin"))
    quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-nowarn"]
    options = ["-source", "8", "-target", "8", "-cp", os.pathsep.join(jars) or str(into)]
    command = [javac or "javac", *quick, *options, "-d", str(into), *map(str, sources)]
    if (finished := processes.run(command, into, timeout=BUILD_SECONDS)).code != 0:
        why = endings.gist(finished.output)
        raise CannotRun(Problem.BUILD_FAILED, f"flakybot's Java code does not compile here: {why}")


def argument_file(path: Path, words: Sequence[str]) -> str:
    """Write a Java argument file and return `@path`. A class path may not fit on a command line."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): "\\r"}
    path.write_text("\n".join(f'"{word.translate(escapes)}"' for word in words))
    return f"@{path}"
