"""How a build starts the JVM of a test, learnt by watching it do so once."""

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
class Launch:
    java: str
    folder: Path
    class_path: list[str]
    options: list[str]
    variables: dict[str, str]


def watch(driver: Program, build: Sequence[str], cls: str) -> Launch:
    """The build compiles the project and runs the test, whose result does not count."""
    scratch = driver.processes.scratch()
    compile_java(driver, [INSIDE / "Spy.java"], [], scratch)
    with zipfile.ZipFile(scratch / "flakybot-spy.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: flakybot.Spy\n")
        jar.write(scratch / "flakybot/Spy.class", "flakybot/Spy.class")
    env = {
        "JAVA_TOOL_OPTIONS": f'{os.getenv("JAVA_TOOL_OPTIONS", "")} "-javaagent:{jar.filename}"',
        "FLAKYBOT_SPY_CLASS": cls.partition("$")[0],
        "FLAKYBOT_SPY_NOTES": str(scratch / "notes"),
        "FLAKYBOT_SPY_MILLISECONDS": str(
            int(1000 * min(driver.setup.timeout, BUILD_SECONDS)) + 10_000
        ),
    }
    output = driver.processes.run(build, driver.folder, env, BUILD_SECONDS).output
    if not (scratch / "notes").exists():
        said = _ERROR.search(without_colour(output))
        why = said[1][:500] if said else endings.gist(output)
        raise CannotRun(
            Problem.BUILD_FAILED,
            f"{driver.runner} did not get to run {cls}: {why}\n"
            "If the build needs a profile or options of its own, set rerun.command.",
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
    return Launch(
        str(Path(properties["java.home"], "bin", "java")),
        Path(properties["user.dir"]),
        list(filter(None, notes["path"])),
        options,
        {n: v for n, v in variables.items() if is_its_own(n) and os.environ.get(n) != v},
    )


def compile_java(driver: Program, sources: Sequence[Path], jars: Sequence[str], into: Path) -> None:
    javac = shutil.which("javac", path=str(Path(os.environ.get("JAVA_HOME", ""), "bin")))
    quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-nowarn"]
    options = ["-source", "8", "-target", "8", "-cp", os.pathsep.join(jars) or str(into)]
    command = [javac or "javac", *quick, *options, "-d", str(into), *map(str, sources)]
    driver.must_run(command, into, "flakybot's JUnit runner does not compile here")


def argument_file(path: Path, words: Sequence[str]) -> str:
    """A class path may be longer than a command line."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): "\\r"}
    path.write_text("\n".join(f'"{word.translate(escapes)}"' for word in words))
    return f"@{path}"
