"""Install hooks that intercept test runners, and build the environment that loads them.

| Runner | Way in |
|---|---|
| pytest, Django, unittest | `sitecustomize` on PYTHONPATH; for pytest also a conftest |
| Node's runners | `--require` in NODE_OPTIONS |
| Go, cargo | the program through which each runs a test binary |
| Maven, Gradle | an agent in JAVA_TOOL_OPTIONS |
| ctest, the ginkgo program | a script on PATH |

A command may set those variables itself, so scripts on PATH named `python`, `node`, `go` and `mvn`
put them back.
"""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from bot.runner.drivers.jvm_launch import build_agent
from bot.runner.processes import Processes

HOOKS = Path(__file__).with_name("hooks")
LIBRARY_PATH = "FLAKYBOT_LIBRARY_PATH"  # the project's LD_LIBRARY_PATH, while ours stands in for it
# tox draws a hash seed unless it is given one. This one is known not to be the project's choice.
TOX_HASH_SEED = "4042322160"

_SYSTEMS = {
    "linux": ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL"),
    "darwin": ("APPLE_DARWIN",),
    "win32": ("PC_WINDOWS_MSVC", "PC_WINDOWS_GNU"),
}
_SHIMS = {
    "python": "PYTHONPATH",
    "python3": "PYTHONPATH",
    "node": "NODE_OPTIONS",
    "go": "GOFLAGS",
    "mvn": "JAVA_TOOL_OPTIONS",
    "gradle": "JAVA_TOOL_OPTIONS",
}
# It leaves PATH before it looks for the real program, which may be another tool's shim.
_LEAVE_PATH = """#!/bin/sh
ours={folder} rest=:$PATH:
while case $rest in *":$ours:"*) true ;; *) false ;; esac; do
    rest=${{rest%%":$ours:"*}}:${{rest#*":$ours:"}}
done
rest=${{rest#:}}; PATH=${{rest%:}}
"""
_ADD_VARIABLE = """value={value}
case ${name} in *"$value"*) ;; *) export {name}="$value${{{name}:+{separator}${name}}}" ;; esac
exec {program} "$@"
"""
# The ginkgo program has `go` build each suite, and then runs and deletes that binary itself.
_GINKGO = """if [ "$1 $2" = "test -c" ] && ps -o comm= -p $PPID | grep -q ginkgo; then
    go "$@" || exit
    for word; do [ "$last" = -o ] && built=$word; last=$word; done
    [ -f "$built" ] && mv "$built" "$ours/$$.test" || exit 0
    printf '#!/bin/sh\\nexec "%s" "%s" "$@"\\n' {reporter} "$ours/$$.test" >"$built"
    exec chmod +x "$built"
fi
"""
_CTEST = """case " $* " in *" --version "* | *" -N "* | *" --show-only"*) exec ctest "$@" ;; esac
exec {report} ctest '{{}}' ctest "$@"
"""
_LOAD_HOOK = """import importlib.util, sys
if "_flakybot_hook" not in sys.modules:
    spec = importlib.util.spec_from_file_location("_flakybot_hook", {path!r})
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
sys.modules["_flakybot_hook"].{call}()
"""

# By variable: our part of its value, and what separates that from the project's part.
Variables = dict[str, tuple[str, str]]

_own_library_path: str | None = None


def restore_library_path() -> None:
    """Put the project's LD_LIBRARY_PATH back into the environment, and remember ours.

    In a container, our Python may be started with libraries that the project must not get.
    """
    global _own_library_path
    if (theirs := os.environ.pop(LIBRARY_PATH, None)) is not None:
        _own_library_path = os.environ.pop("LD_LIBRARY_PATH", "")
        os.environ.update({"LD_LIBRARY_PATH": theirs} if theirs else {})


def own_python(folder: Path) -> list[str]:
    """Return the command that starts flakybot's Python from the project's environment."""
    if _own_library_path is None:
        return [sys.executable]
    swap = f'{LIBRARY_PATH}="$LD_LIBRARY_PATH" LD_LIBRARY_PATH={shlex.quote(_own_library_path)}'
    line = f'{swap} exec {shlex.quote(sys.executable)} "$@"'
    return [_script(folder / "own-python", f"#!/bin/sh\n{line}\n")]


def write_hooks(folder: Path, processes: Processes, for_jvm: bool) -> None:
    for name in ("report.py", "node_hook.cjs"):
        shutil.copy(HOOKS / name, folder)
    report = [*own_python(folder), "-I", "-S", str(folder / "report.py")]
    variables = {
        **_python_hooks(folder),
        "NODE_OPTIONS": (f'--require "{(folder / "node_hook.cjs").as_posix()}"', " "),
        "GOFLAGS": (f"-exec={_reporter(folder, report, 'go')}", " "),
        **_cargo_hooks(folder, report),
    }
    if for_jvm and shutil.which("javac"):
        (folder / "report.txt").write_text("\n".join(report), "utf-8")
        agent = build_agent(HOOKS / "Hook.java", folder, processes)
        variables["JAVA_TOOL_OPTIONS"] = (f'"-javaagent:{agent}={folder / "report.txt"}"', " ")
    if sys.platform != "win32":
        variables["PATH"] = (_shims(folder / "bin", variables, report), os.pathsep)
    (folder / "listening").touch()
    (folder / "hooks.json").write_text(json.dumps({"report": report, "variables": variables}))


def armed(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that load the hooks, each with our part before its present value."""
    # nextest would end the command at a binary that lists no test.
    defaults = {"NEXTEST_NO_TESTS": "pass"}
    if "PYTHONHASHSEED" not in environment:
        defaults["TOX_HASH_SEED"] = TOX_HASH_SEED
    if "GOFLAGS" not in environment and (go := shutil.which("go")):
        # The variable would hide what `go env -w` has stored.
        stored = subprocess.run([go, "env", "GOFLAGS"], cwd=folder, capture_output=True, text=True)
        environment = {**environment, "GOFLAGS": stored.stdout.strip()}
    return {name: environment.get(name, value) for name, value in defaults.items()} | {
        name: separator.join(filter(None, [ours, environment.get(name)]))
        for name, (ours, separator) in _variables(folder).items()
    }


def disarmed(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that a runner would have had without the hooks."""
    plain = {
        name: value
        for name, value in environment.items()
        if not name.startswith(("FLAKYBOT_CHILD_", "FLAKYBOT_HOOKS", "FLAKYBOT_NODE_OPTIONS"))
        and name != "NODE_V8_COVERAGE"
        and value != TOX_HASH_SEED
    }
    for name, (ours, separator) in _variables(folder).items():
        if ours in plain.get(name, ""):
            rest = plain.pop(name).replace(ours + separator, "").replace(separator + ours, "")
            plain |= {name: rest} if rest and rest != ours else {}
    return plain


def _variables(folder: Path) -> Variables:
    return dict(json.loads((folder / "hooks.json").read_text())["variables"])


def _python_hooks(folder: Path) -> Variables:
    site, pytest = folder / "python", folder / "pytest"
    site.mkdir()
    pytest.mkdir()
    hook = str(shutil.copy(HOOKS / "python_hook.py", site / "_flakybot_hook.py"))
    (site / "sitecustomize.py").write_text(_LOAD_HOOK.format(path=hook, call="install"), "utf-8")
    # pytest loads the conftest of a folder among its arguments, even when PYTHONPATH was replaced.
    (pytest / "conftest.py").write_text(_LOAD_HOOK.format(path=hook, call="report_pytest"), "utf-8")
    return {
        "PYTHONPATH": (str(site), os.pathsep),
        "PYTEST_ADDOPTS": (shlex.quote(pytest.as_posix()), " "),
    }


def _cargo_hooks(folder: Path, report: list[str]) -> Variables:
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(name := platform.machine().lower(), name)
    # cargo splits this at spaces. A shell between would drop variables like CARGO_BIN_EXE_my-tool.
    has_spaces = any(" " in word for word in report)
    runner = _reporter(folder, report, "cargo") if has_spaces else " ".join([*report, "cargo {}"])
    return {
        f"CARGO_TARGET_{machine.upper()}_{system}_RUNNER": (runner, " ")
        for system in _SYSTEMS.get(sys.platform, ())
    }


def _reporter(folder: Path, report: list[str], runner: str) -> str:
    """Write a script that reports its arguments as a launch of `runner`, and return its path."""
    if sys.platform == "win32":
        quoted = " ".join(f'"{word}"' for word in report)
        return _script(folder / f"report-{runner}.cmd", f"@{quoted} {runner} {{}} %*\n")
    line = shlex.join([*report, runner, "{}"])
    return _script(folder / f"report-{runner}", f'#!/bin/sh\nexec {line} "$@"\n')


def _shims(folder: Path, variables: Variables, report: list[str]) -> str:
    folder.mkdir()
    head = _LEAVE_PATH.format(folder=shlex.quote(str(folder)))
    for program, name in _SHIMS.items():
        if name in variables and shutil.which(program):
            value, separator = variables[name]
            body = _ADD_VARIABLE.format(
                program=program, name=name, value=shlex.quote(value), separator=separator
            )
            ginkgo = _GINKGO.format(reporter=shlex.quote(value.removeprefix("-exec=")))
            _script(folder / program, head + ginkgo * (program == "go") + body)
    if shutil.which("ctest"):
        _script(folder / "ctest", head + _CTEST.format(report=shlex.join(report)))
    return str(folder)


def _script(path: Path, text: str) -> str:
    path.write_text(text, "utf-8")
    path.chmod(0o755)
    return str(path)
