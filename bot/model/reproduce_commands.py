"""Build each test framework's command line for running one test again.

Each takes the test's id, its file if known, and whether the whole file must run for a seed to hold.
It gives no words for a test that it cannot name. A runner that can shuffle has a second function,
for the tests that it shuffles together with that one.
"""

import posixpath
import re

from bot.model.names import module_of, node_id, without_case, without_group
from bot.model.redaction.masks import MASK


def pytest(test: str, file: str | None, whole_file: bool) -> list[str]:
    node = node_id(without_group(test), file)
    return ["python", "-m", "pytest", node.partition("::")[0] if whole_file else node]


def all_of_pytest(test: str, file: str | None) -> list[str]:
    return ["python", "-m", "pytest"]


def unittest(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    if container.partition(".")[0] == "__main__" and file and not file.startswith("-"):
        return ["python", file, ".".join([*container.split(".")[1:], name])]
    path, classes = module_of(container, file)
    module = path.removesuffix(".py").replace("/", ".")
    if path.startswith("/") or ":" in path:
        module = container.removesuffix("." + ".".join(classes))
    if name in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        name = ""
    target = module if whole_file else ".".join(filter(None, [module, *classes, name]))
    return ["python", "-m", "unittest", target]


def django(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the `manage.py test` command for one test.

    Its labels are unittest's dotted names, which need not start at the file's top folder.
    """
    return [*all_of_django(test, file), unittest(test, None, whole_file)[-1]]


def all_of_django(test: str, file: str | None) -> list[str]:
    return ["python", "manage.py", "test"]


def nose(test: str, file: str | None, whole_file: bool) -> list[str]:
    path, *names = node_id(without_case(test), file).split("::")
    target = path if whole_file or not names else f"{path}:{'.'.join(names)}"
    return ["nosetests", "--verbose", "-s", target]


def go(test: str, file: str | None, whole_file: bool) -> list[str]:
    package, mark, name = test.partition("::")
    package, name = (package, name) if mark else ("./...", package)
    run = "/".join(f"^{literal(part)}$" for part in name.split("/"))
    return ["go", "test", package, "-count=1", "-run", run]


def go_package(test: str, file: str | None) -> list[str]:
    return go(test, file, False)[:-2]


def ginkgo(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for a spec like `Cart Suite::Cart adds`.

    Ginkgo matches the spec's text with the suite's name before it.
    """
    spec = test.partition("::")[2] or test
    # Ginkgo 1 puts "[Top Level]" between them. An id drops a last [tag], which looks like labels.
    return [*ginkgo_suite(test, file), rf"-ginkgo.focus= {literal(spec)}( \[.*\])?$"]


def ginkgo_suite(test: str, file: str | None) -> list[str]:
    folder = posixpath.dirname(file or "")
    is_known = file and not posixpath.isabs(file)
    return ["go", "test", f"./{folder}" if is_known else "PACKAGE", "-count=1"]


def gtest(test: str, file: str | None, whole_file: bool) -> list[str]:
    # Neither the log nor the XML names the program.
    return ["./TEST_PROGRAM", f"--gtest_filter={test.replace('::', '.', 1)}"]


def gtest_program(test: str, file: str | None) -> list[str]:
    return gtest(test, file, False)[:-1]


def ctest(test: str, file: str | None, whole_file: bool) -> list[str]:
    return ["ctest", "--output-on-failure", "-R", f"^{literal(test)}$"]


def jest(test: str, file: str | None, whole_file: bool) -> list[str]:
    title = test.partition("::")[2] or test
    paths = [file] if file and not file.startswith("-") else []
    only = [] if title == file else ["-t", f"^{literal(title)}$"]
    return ["npx", "jest", *paths, *only]


def jest_file(test: str, file: str | None) -> list[str]:
    return ["npx", "jest", *_script_and_title(test, file)[0]]


def vitest(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for `src/cart.test.ts::cart > adds`, or for a file that failed to load."""
    path, _, title = test.removesuffix("[namesake]").partition("::")
    # Vitest 5 joins titles with " > ", and older ones with a space. A describe block whose hook
    # failed has an id too, so more may follow.
    only = ["-t", literal(title).replace(" > ", "( >)? ") + "( |$)"] if title else []
    return ["npx", "vitest", "run", path, *only]


def vitest_file(test: str, file: str | None) -> list[str]:
    return ["npx", "vitest", "run", test.partition("::")[0]]


def playwright(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for `cart.spec.ts::cart \u203a adds[chromium]`. The case is a project."""
    bare = without_case(test)
    path, _, title = bare.partition("::")
    words = ["npx", "playwright", "test", path]
    if title:  # it matches against the titles with their tags between them
        parts = map(literal, title.split(" \u203a "))
        words += ["-g", " " + r"( @\S+)* ".join(parts) + r"( @\S+)*$"]
    project = test[len(bare) + 1 : -1]
    return [*words, f"--project={project}"] if project else words


def mocha(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for `test/cart.js::cart adds`, or the console's bare `cart adds`."""
    path, title = _script_and_title(test, file)
    if path and re.search(r"(?:^|/)cypress/|\.cy\.\w+\Z", path[0]):  # its XML is Mocha's
        return cypress(test, file, whole_file)
    title = title.replace("::", " ") if test == title else title  # as its xunit reporter has it
    title, hook, _ = re.split(r'( ?"(?:before|after) (?:all|each)" hook|$)', title, maxsplit=1)
    return ["npx", "mocha", *path, "-g", f"^{literal(title)}{'' if hook else '$'}"]


def node(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `cart > adds`.

    Node names the file only of a failure, so the file is no part of the id.
    """
    path, title = _script_and_title(test, file)
    if re.fullmatch(r"\S+\.[cm]?[jt]sx?", title):  # it failed to load
        return ["node", "--test", *(path or [title])]
    # A subtest runs only if its parent does, and nothing tells a parent from a describe block.
    return ["node", "--test", f"--test-name-pattern=^{literal(title.partition(' > ')[0])}$", *path]


def node_file(test: str, file: str | None) -> list[str]:
    return ["node", "--test", *_script_and_title(test, file)[0]]


def jasmine(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `cart adds`, which may start with its file."""
    path, title = _script_and_title(test, file)
    return ["npx", "jasmine", *path, f"--filter=^{literal(title)}$"]


def all_of_jasmine(test: str, file: str | None) -> list[str]:
    return ["npx", "jasmine"]


def cypress(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for the test's whole file, of whose path the console gives only the end."""
    spec = [f"--spec=**/{path}" for path in _script_and_title(test, file)[0]]
    return ["npx", "cypress", "run", "--config=retries=0", *spec]


def maven(test: str, file: str | None, whole_file: bool) -> list[str]:
    container, _, name = without_case(test).partition("::")
    method = f"#{name}{'*' if test.endswith(']') else ''}" if name.isidentifier() else ""
    return ["mvn", "test", f"-Dtest={container}{method}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def maven_class(test: str, file: str | None) -> list[str]:
    return maven(test.partition("::")[0], file, False)


def gradle(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `shop.CartTest::adds()`, with or without the package."""
    container, _, name = without_case(test).partition("::")
    if case := re.search(r"\[(\w+)\]$", "" if name.isidentifier() else test):
        name = case[1]  # a parameterized test is named by its arguments, and the method is its case
    is_method = name.isidentifier() and name not in ("initializationError", "classMethod")
    # Gradle does not run a test again for a new seed, nor once it has passed.
    anew = ["--no-build-cache", "cleanTest", "test"]
    return ["./gradlew", *anew, "--tests", f"{container}.{name}" if is_method else container]


def gradle_class(test: str, file: str | None) -> list[str]:
    return gradle(test.partition("::")[0], file, False)


def cargo(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `shop::cart::adds`: the target, then the path in it.

    `file` is the target's root.
    """
    name = without_case(test).partition("::")[2] or test
    if doc := re.fullmatch(r"\S+ - (\S*).*", name):
        return ["cargo", "test", "--workspace", "--doc", "--", *filter(None, [doc[1]])]
    if not file:  # with --quiet no target is named, so the first word may be a module
        return ["cargo", "test", "--workspace", "--", name]
    is_apart = re.search(r"(?:^|/)tests/[^/]+(?:/main)?\.rs$", file)
    target = ["--test", test.partition("::")[0]] if is_apart and "src/" not in file else []
    return ["cargo", "test", "--workspace", *target, "--", "--exact", name]


def cargo_target(test: str, file: str | None) -> list[str]:
    words = cargo(test, file, False)
    return words[: words.index("--") + 1]


def nextest(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `shop::cart::adds`.

    The id holds the package, the binary unless that is its library, and the path.
    """
    package, _, name = test.partition("::")
    if not re.fullmatch(r"[\w:/#-]+", name):
        return []
    binary, _, inside = name.partition("::")
    in_binary = f"binary_id({package}::{binary}) & test(={inside})"
    only = in_binary if "/" in binary else f"test(={name})"
    if inside and "/" not in binary:  # the second word is a module, or else a binary
        only += f" | (kind(test) & test(={inside}))"
    return ["cargo", "nextest", "run", "-p", package, "-E", only]


def rspec(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for `spec.cart_spec::Cart adds`, as rspec_junit_formatter names it."""
    title = without_case(test).partition("::")[2] or test
    paths = [file] if file and not file.startswith("-") else []
    return ["bundle", "exec", "rspec", *paths, "-e", title]


def all_of_rspec(test: str, file: str | None) -> list[str]:
    return ["bundle", "exec", "rspec"]


def minitest(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for an id like `CartTest::test_adds`."""
    owner, _, name = test.rpartition("::")
    path = file if file and not file.startswith("-") else "TEST_FILE"
    return ["bundle", "exec", "ruby", "-Itest", path, "-n", f"{owner}#{name}"]


def all_of_minitest(test: str, file: str | None) -> list[str]:
    """Build a command that loads every test file, as Rake's and Rails's test tasks do.

    The shell's own patterns cannot go down folders.
    """
    load = 'Dir["test/**/{*_test,test_*}.rb"].sort.each { |file| require "./#{file}" }'
    return ["bundle", "exec", "ruby", "-Itest", "-e", load, "--"]


def bazel(test: str, file: str | None, whole_file: bool) -> list[str]:
    """Build the command for a target like `//cart:total_test`."""
    return ["bazel", "test", test, "--nocache_test_results", "--test_output=errors"]


def dotnet(test: str, file: str | None, whole_file: bool) -> list[str]:
    name = without_case(test).replace("::", ".")
    is_method = re.fullmatch(r"[\w.+]+", name)
    return ["dotnet", "test", "--filter", f"FullyQualifiedName~{name}"] if is_method else []


def literal(text: str) -> str:
    """Escape text for a regular expression, in the way that every dialect accepts.

    A masked secret matches anything.
    """
    parts = MASK.split(text)
    return ".*".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", part) for part in parts)


def _script_and_title(test: str, file: str | None) -> tuple[list[str], str]:
    """Split a JavaScript test's id into its file, as a list of one or none, and its title."""
    test = test.removesuffix("[namesake]")
    if found := re.fullmatch(r"(\S+\.[cm]?[jt]sx?)::(.*)", test):
        return [found[1]], found[2]
    return [file] if file and not file.startswith("-") else [], test
