"""Normalise test ids into keys, so that a test has one identity however a runner spells it.

A test *id* is `container::name`, with parameters: `tests/test_op.py::TestA::test_b[2]` from a log,
`tests.test_op.TestA::test_b[2]` from XML. Its *key* is dotted and has no parameters, so both are
`tests.test_op.TestA.test_b`. Parameters and subtests are cases of one key.

Keys are stored, so a change to these rules needs a migration.
"""

import re
from functools import lru_cache

_GO_TEST = re.compile(r"(?:Test|Fuzz|Example|Benchmark)\w*(?=/|\Z)")
_GTEST_CASE = re.compile(r"(?:\w+/)?(\w+)::(\w+)/\w+")
_GTEST_TYPED = re.compile(r"(?:\w+/)?(?:(\w+)/\d+|([A-Z]\w*)/\w+)")
_FUNCTION_CASE = re.compile(
    r"""((?:\w+::)*[\w$]+) (?:
        \[.*\](?:@[\w.-]+)?  # pytest, JUnit 4; the rest is an xdist group
      | (?:<[^()]*>|\{[^()]*\})? \((?:[^()"]|"(?:[^"\\]|\\.)*+"|\([^()]*\))*+\) (?:\ ?\[.*\])?
      | \([^)].*\)  # arguments that nest deeper, or hold a lone quote
      | \{(?>[^()]*?\}\[).*\]  # Surefire's spelling of JUnit 5
      | :\d+  # nose2
      | \ with\ data\ set\ .*  # PHPUnit
    )""",
    re.DOTALL | re.VERBOSE,
)
_SUBTEST = re.compile(
    r"([Tt]est\w+|[A-Z](?>\w*?[a-z][A-Z_])\w*) (?:\(.*\)|\[.*\]|\[(?>.*?\] \().*\))", re.DOTALL
)
_TITLE_CASE = re.compile(r"(.*[^\s\]])\[[^\[\]]*\]", re.DOTALL)
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?\Z")


def without_case(test: str) -> str:
    """Return the id without its parameters or subtest."""
    container, mark, name = test.partition("::")
    if not mark:
        return _bare_name("", test)
    if _opens_a_case(container) and test.endswith("]"):
        return test.partition("[")[0]
    if "/" in name and not _is_go(container, name) and (case := _GTEST_CASE.fullmatch(test)):
        return f"{case[1]}::{case[2]}"
    name = _bare_name(container, name)
    if "/" in container and (typed := _GTEST_TYPED.fullmatch(container)):
        is_gtest = name.isidentifier() and (typed[1] or not _GO_TEST.match(name))
        container = (typed[1] or typed[2]) if is_gtest else container
    return f"{container}::{name}"


def parameter_of(test: str) -> str:
    """Return what sets one case of a test apart, such as `[2-3]`, or "" if it has no cases."""
    return test.removeprefix(without_case(test)).lstrip("/")


def with_case(test: str, case: str) -> str:
    """Append a case, such as a browser, to a test's id, unless that would change its key."""
    longer = f"{test}[{case.replace('[', '(').replace(']', ')')}]"
    return longer if case and key_of(longer) == key_of(test) else test


def with_path(test: str, path: str) -> str:
    """Return the pytest node id of a test in this file, unless that would change its key."""
    node = node_id(test, path)
    return node if node.startswith(f"{path}::") and key_of(node) == key_of(test) else test


def node_id(test: str, file: str | None = None) -> str:
    """Convert an id for pytest: `tests.test_op.A::test_b` -> `tests/test_op.py::A::test_b`."""
    container, mark, name = test.partition("::")
    if not mark or container.endswith(".py") or "/" in container:
        return test
    path, classes = module_of(container, file)
    return "::".join([path, *classes, name])


def module_of(container: str, file: str | None) -> tuple[str, list[str]]:
    """Split a dotted container into its file and the classes inside it."""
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


def without_group(test: str) -> str:
    """Strip from a pytest id the `@group` that xdist adds under `--dist loadgroup`."""
    found = re.fullmatch(r"(?s)((?:(?>.*?(?<![^:.])\w++\[).*\]|.*(?<![^:.])\w++))@[^\]@:/]++", test)
    return found[1] if found else test


@lru_cache(maxsize=8192)
def key_of(test: str) -> str:
    container, _, name = test.partition("::")
    function, bracket, _ = name.partition("[")
    # Nearly every id is a plain function, with or without [parameters].
    is_plain = function.isidentifier() and (not bracket or name[-1] == "]")
    if is_plain and (prefix := _plain_prefix(container)):
        return prefix + function
    container, mark, name = without_case(test).partition("::")
    return f"{_dotted(container)}.{name.replace('::', '.')}" if mark else container


def short_name(test: str) -> str:
    """Return the test's bare name, such as `test_b`."""
    return without_case(test).rpartition("::")[2]


def same_test(first: str, other: str) -> bool:
    """Return whether two keys can name one test, seen from different working folders.

    A title of several words counts too, since jest-junit leaves out the file.
    """
    short, long = sorted((first, other), key=len)
    return short == long or (("." in short or " " in short) and long.endswith("." + short))


def without_classes(key: str) -> str:
    """Drop the classes from a Python test's key, to match a crash dump, which shows none."""
    *path, name = key.split(".")
    while path and path[-1].lstrip("_")[:1].isupper():
        path.pop()
    return ".".join([*path, name])


@lru_cache(maxsize=4096)
def _plain_prefix(container: str) -> str | None:
    is_plain = not (_GTEST_TYPED.fullmatch(container) or _opens_a_case(container))
    return _dotted(container) + "." if is_plain else None


def _opens_a_case(start: str) -> bool:
    """Return whether the `::` after this is inside parameters, as in `test_b[std::string]`."""
    return start.count("[") > start.count("]") and bool(re.match(r"[\w.]+\[", start))


def _dotted(container: str) -> str:
    return container.removesuffix(".py").replace("\\", ".").replace("/", ".").strip(".")


def _is_go(container: str, name: str) -> bool:
    """Return whether this is a Go test. Go's packages are lower case; gtest's suites are not."""
    return bool(_GO_TEST.match(name)) and not container.rpartition("/")[2][:1].isupper()


def _bare_name(container: str, name: str) -> str:
    if "/" in name and _is_go(container, name):
        return name.partition("/")[0]
    # In JavaScript `parse(1)` and `parse(2)` are titles, and so are two tests.
    may_have_arguments = container and not _SCRIPT.search(container)
    if may_have_arguments and (case := _FUNCTION_CASE.fullmatch(name) or _SUBTEST.fullmatch(name)):
        return case[1]
    if name.endswith("]") and (case := _TITLE_CASE.fullmatch(name)):
        return case[1]
    return name
