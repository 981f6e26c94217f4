"""Find a Go test's function from its id, and list a Go file's tests and skips."""

import posixpath
import re
from collections.abc import Sequence

from bot.markers.files import Files, likeliest_first
from bot.markers.go import ginkgo
from bot.markers.go.marking import GOOS, TEST_ID, GoTest
from bot.markers.go.syntax import parse
from bot.markers.syntax import code_of, lines_of
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition, Located, Reason, Skip, Target
from bot.model.frameworks import is_named


def _tests(text: Text, package: str) -> list[GoTest]:
    root = parse(text)
    functions = [node for node in root.named_children if node.type == "function_declaration"]
    return [
        GoTest(text, root, f, package) for f in functions if TEST_ID.fullmatch(code_of(f, "name"))
    ]


def _package_of(files: Files, path: str) -> str:
    """Return a file's import path, by the nearest go.mod."""
    top = folder = posixpath.dirname(path)
    while top and f"{top}/go.mod" not in files.paths:
        top = posixpath.dirname(top)
    manifest = posixpath.join(top, "go.mod")
    data = files.read(manifest) if manifest in files.paths else b""
    if module := re.search(rb'(?m)^[^\w\n]*+module\s++"?([^\s"]+)', data):
        return f"{module[1].decode(errors='replace')}/{folder[len(top) :].strip('/')}".strip("/")
    return folder


def _files_of(files: Files, package: str) -> list[str]:
    paths = files.with_tests("go")
    one_each = {posixpath.dirname(path): path for path in paths}
    names = {
        folder: _package_of(files, path)
        for folder, path in one_each.items()
        if _may_be(files, folder, package)
    }
    package = package.removeprefix("./")
    folders = [f for f, name in names.items() if package in (name, f)] or [
        f
        for f, name in names.items()
        if name == f and package.endswith(f"/{f}")  # no go.mod tells
    ]
    return [path for path in paths if posixpath.dirname(path) in folders]


def _may_be(files: Files, folder: str, package: str) -> bool:
    same_end = posixpath.basename(folder) == posixpath.basename(package)
    return same_end or not folder or f"{folder}/go.mod" in files.paths


def _named(files: Files, paths: Sequence[str], name: str) -> list[GoTest]:
    found = []
    for path in files.mentioning(likeliest_first(paths, name), name):
        text = files.text(path)
        if re.search(rb"\bfunc\s+%s\b" % name.encode(), text.data):
            found += [
                t for t in _tests(text, _package_of(files, path)) if t.test.split("::")[-1] == name
            ]
            # One package cannot declare a name twice, unless build tags choose between files.
            if found and _is_always_built(text) and len(set(map(posixpath.dirname, paths))) == 1:
                break
    return found


def _is_always_built(text: Text) -> bool:
    tagged = re.search(r"_(?:linux|windows|darwin|amd64|arm64)_test\.go$", text.path)
    return not tagged and not re.search(rb"(?m)^//\s*(?:go:build|\+build)", text.data)


def _is_a_spec(files: Files, target: Target) -> bool:
    if is_named(target.framework):
        return target.framework == "ginkgo"
    is_text = " " in target.test and not TEST_ID.fullmatch(target.test)
    return is_text and ginkgo.is_in_use(files)


def find(files: Files, target: Target) -> Sequence[Located]:
    if _is_a_spec(files, target):
        return ginkgo.find(files, target)
    if (written := TEST_ID.fullmatch(target.test)) is None:
        return []
    package, name, _ = written.groups()
    paths = _files_of(files, package) if package else files.with_tests("go")
    # Go prints the file of the failing line, which may be a helper's.
    hinted = [path for path in files.named(target.file) if path in paths]
    found = _named(files, hinted, name) or _named(files, paths, name)
    suffix = f"_{GOOS.get(target.platform or '')}_test.go"
    return [test for test in found if test.path.endswith(suffix)] or found


def elsewhere(files: Files, target: Target) -> Sequence[Located]:
    if _is_a_spec(files, target):
        return ginkgo.elsewhere(files, target)
    written = TEST_ID.fullmatch(target.test)
    modules = (_package_of(files, p) for p in files.paths if posixpath.basename(p) == "go.mod")
    if not written or (
        written[1] and not any(f"{written[1]}/".startswith(f"{m}/") for m in modules)
    ):
        raise CannotMark(Reason.NOT_FOUND, f"{target.test} is not in a Go module of this project")
    return _named(files, files.with_tests("go"), written[2])


def survey(text: Text) -> list[Skip]:
    """Return the skips in a Go file.

    The import path needs go.mod, so an id starts with the folder instead.
    """
    folder = posixpath.dirname(text.path)
    return [skip for test in _tests(text, folder) for skip in test.skips()]


def definitions(files: Files, text: Text) -> list[Definition]:
    return [
        Definition(test.test, "go", *lines_of(text, test.function))
        for test in _tests(text, _package_of(files, text.path))
        if re.search(r"(?:^|::)(?!TestMain$)(?:Test|Fuzz|Example)(?![a-z])\w*$", test.test)
        # Go runs only the examples that say what they print.
        and ("::Example" not in test.test or re.search(r"(?i)output:", code_of(test.function)))
    ]
