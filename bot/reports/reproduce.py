"""The command that runs a failed test again. It is built from fields, never copied from a log."""

import re
import shlex
from collections.abc import Callable, Sequence

from bot.model.names import without_case
from bot.model.redaction import MARK
from bot.model.results import Seed
from bot.reports.seeds import LINES, Scope, lines_named

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*", re.ASCII)


def reproduce(
    test: str, framework: str, file: str | None, seeds: Sequence[Seed], *, died: bool = False
) -> str | None:
    """None where the runner is not known. Of two seeds with one name, the first counts.

    A test that `died` may have its name from Python's dump, which leaves out any class.
    """
    if MARK in test or "…" in test:
        test = without_case(test)
    if framework not in _COMMANDS or not test or test.startswith(("-", "@")):
        return None
    usable = _usable(seeds, framework)
    whole_file = any(_scope(seed) is Scope.MODULE for seed in usable)
    if not (words := _COMMANDS[framework](test, file, whole_file)):
        return None
    if died and framework == "pytest" and (function := re.fullmatch(r"([^:]+)::(\w+)", words[-1])):
        words[-1:] = [function[1], "-k", function[2]]
    variables = []
    for seed in usable:
        if _VARIABLE.fullmatch(seed.name):
            variables.append(f"{seed.name}={shlex.quote(seed.value)}")
        elif framework != "ctest":  # which hands no flags on to its tests
            words += [flag for line in lines_named(seed.name, framework) for flag in line.needs]
            words.append(f"{seed.name}={seed.value}")
        elif seed.name == "--gtest_random_seed":
            variables.append(f"GTEST_SHUFFLE=1 GTEST_RANDOM_SEED={shlex.quote(seed.value)}")
    return " ".join([*variables, shlex.join(words)])


def node_id(test: str, file: str | None = None) -> str:
    """The id as pytest takes it: `tests.test_op.A::test_b` -> `tests/test_op.py::A::test_b`."""
    container, mark, name = test.partition("::")
    if not mark or container.endswith(".py") or "/" in container:
        return test
    path, classes = _module_of(container, file)
    return "::".join([path, *classes, name])


def _module_of(container: str, file: str | None) -> tuple[str, list[str]]:
    """The file of a dotted container, and the classes inside it."""
    if file and file.endswith(".py"):
        file = file.replace("\\", "/")
        module = file.removesuffix(".py").replace("/", ".")
        # An inherited test's file is that of its base class, and is no use here.
        for end in (found.start() for found in re.finditer(r"\.|\Z", container)):
            classes = container[end:].split(".")[1:]
            is_module = f".{module}".endswith("." + container[:end])
            if is_module and (not classes or classes[0][:1].isupper()):
                return file, classes
        if container.isidentifier() and container[0].isupper():
            return file, [container]
    parts = container.split(".")
    size = len(parts)
    while size > 1 and parts[size - 1].lstrip("_")[:1].isupper():
        size -= 1
    return "/".join(parts[:size]) + ".py", parts[size:]


def _scope(seed: Seed) -> Scope:
    return next((line.scope for line in LINES if line.name == seed.name), Scope.OWN)


def _usable(seeds: Sequence[Seed], framework: str) -> list[Seed]:
    chosen: dict[str, Seed] = {}
    for seed in seeds:
        is_settable = _VARIABLE.fullmatch(seed.name) or _FLAG.fullmatch(seed.name)
        # Any repository may call its own flag --seed.
        is_own = seed.name == "--seed" or _scope(seed) is Scope.OWN
        if is_settable and (is_own or lines_named(seed.name, framework)):
            chosen.setdefault(seed.name, seed)
    if "MXNET_TEST_SEED" in chosen:  # which is all that the module's seed would give
        chosen.pop("MXNET_MODULE_SEED", None)
    return list(chosen.values())


def _pytest(test: str, file: str | None, whole_file: bool) -> list[str]:
    node = node_id(test, file)
    return ["python", "-m", "pytest", node.partition("::")[0] if whole_file else node]


def _unittest(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    path, classes = _module_of(container, file)
    module = path.removesuffix(".py").replace("/", ".")
    if path.startswith("/") or ":" in path:
        module = container.removesuffix("." + ".".join(classes))
    if name in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        name = ""
    target = module if whole_file else ".".join(filter(None, [module, *classes, name]))
    return ["python", "-m", "unittest", target]


def _nose(test: str, file: str | None, whole_file: bool) -> list[str]:
    path, *names = node_id(without_case(test), file).split("::")
    target = path if whole_file or not names else f"{path}:{'.'.join(names)}"
    return ["nosetests", "--verbose", "-s", target]


def _go(test: str, file: str | None, whole_file: bool) -> list[str]:
    package, mark, name = test.partition("::")
    package, name = (package, name) if mark else ("./...", package)
    run = "/".join(f"^{literal(part)}$" for part in name.split("/"))
    return ["go", "test", package, "-count=1", "-run", run]


def _gtest(test: str, file: str | None, whole_file: bool) -> list[str]:
    # Neither the log nor the XML names the program.
    return ["./TEST_PROGRAM", f"--gtest_filter={test.replace('::', '.', 1)}"]


def _ctest(test: str, file: str | None, whole_file: bool) -> list[str]:
    return ["ctest", "--output-on-failure", "-R", f"^{literal(test)}$"]


def _jest(test: str, file: str | None, whole_file: bool) -> list[str]:
    title = test.partition("::")[2] or test
    paths = [file] if file and not file.startswith("-") else []
    only = [] if title == file else ["-t", f"^{literal(title)}$"]
    return ["npx", "jest", *paths, *only]


def _vitest(test: str, file: str | None, whole_file: bool) -> list[str]:
    path, _, title = test.partition("::")
    return ["npx", "vitest", "run", path, "-t", literal(title.replace(" > ", " ")) + "$"]


def _maven(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    method = f"#{name}{'*' if test.endswith(']') else ''}" if name.isidentifier() else ""
    return ["mvn", "test", f"-Dtest={container}{method}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def _dotnet(test: str, file: str | None, whole_file: bool) -> list[str]:
    name = without_case(test).replace("::", ".")
    is_method = re.fullmatch(r"[\w.+]+", name)
    return ["dotnet", "test", "--filter", f"FullyQualifiedName~{name}"] if is_method else []


def literal(text: str) -> str:
    """Escapes only what every dialect of regular expression lets one escape."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


_COMMANDS: dict[str, Callable[[str, str | None, bool], list[str]]] = {
    "pytest": _pytest,
    "unittest": _unittest,
    "nose": _nose,
    "go": _go,
    "gtest": _gtest,
    "ctest": _ctest,
    "jest": _jest,
    "vitest": _vitest,
    "maven": _maven,
    "dotnet": _dotnet,
}
