"""For each framework, the words of the command that runs one test again.

Each takes the test's id, its file if known, and whether the whole file must run for a seed to hold.
It gives no words for a test that it cannot name.
"""

import re

from bot.model.names import without_case


def pytest(test: str, file: str | None, whole_file: bool) -> list[str]:
    node = _node_id(test, file)
    return ["python", "-m", "pytest", node.partition("::")[0] if whole_file else node]


def unittest(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    path, classes = _module_of(container, file)
    module = path.removesuffix(".py").replace("/", ".")
    if path.startswith("/") or ":" in path:
        module = container.removesuffix("." + ".".join(classes))
    if name in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        name = ""
    target = module if whole_file else ".".join(filter(None, [module, *classes, name]))
    return ["python", "-m", "unittest", target]


def nose(test: str, file: str | None, whole_file: bool) -> list[str]:
    path, *names = _node_id(without_case(test), file).split("::")
    target = path if whole_file or not names else f"{path}:{'.'.join(names)}"
    return ["nosetests", "--verbose", "-s", target]


def go(test: str, file: str | None, whole_file: bool) -> list[str]:
    package, mark, name = test.partition("::")
    package, name = (package, name) if mark else ("./...", package)
    run = "/".join(f"^{literal(part)}$" for part in name.split("/"))
    return ["go", "test", package, "-count=1", "-run", run]


def gtest(test: str, file: str | None, whole_file: bool) -> list[str]:
    # Neither the log nor the XML names the program.
    return ["./TEST_PROGRAM", f"--gtest_filter={test.replace('::', '.', 1)}"]


def ctest(test: str, file: str | None, whole_file: bool) -> list[str]:
    return ["ctest", "--output-on-failure", "-R", f"^{literal(test)}$"]


def jest(test: str, file: str | None, whole_file: bool) -> list[str]:
    title = test.partition("::")[2] or test
    paths = [file] if file and not file.startswith("-") else []
    only = [] if title == file else ["-t", f"^{literal(title)}$"]
    return ["npx", "jest", *paths, *only]


def vitest(test: str, file: str | None, whole_file: bool) -> list[str]:
    path, _, title = test.partition("::")
    return ["npx", "vitest", "run", path, "-t", literal(title.replace(" > ", " ")) + "$"]


def maven(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    method = f"#{name}{'*' if test.endswith(']') else ''}" if name.isidentifier() else ""
    return ["mvn", "test", f"-Dtest={container}{method}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def dotnet(test: str, file: str | None, whole_file: bool) -> list[str]:
    name = without_case(test).replace("::", ".")
    is_method = re.fullmatch(r"[\w.+]+", name)
    return ["dotnet", "test", "--filter", f"FullyQualifiedName~{name}"] if is_method else []


def literal(text: str) -> str:
    """Escapes only what every dialect of regular expression lets one escape."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _node_id(test: str, file: str | None = None) -> str:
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
