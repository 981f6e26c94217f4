"""Find a Rust test's function from its id, and list a file's tests and skips.

cargo's ids begin with the target, `shop::cart::adds`, and nextest's with the package and the
binary, `shop::api::answers`.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from bot.markers.files import Files, is_the_projects
from bot.markers.rust.crates import CrateRoot, RustModule, attributes_of, module_in, plain, roots_of
from bot.markers.rust.marking import RustTest, is_test
from bot.markers.syntax import code_of, does_not_parse, lines_of, parts
from bot.markers.text import Text
from bot.markers.values import CannotMark, Definition, Reason, Skip, Target, by_hand, generated
from bot.model.frameworks import is_named


def _manifests(files: Files) -> list[str]:
    paths = (path for path in files.paths if posixpath.basename(path) == "Cargo.toml")
    return list(filter(is_the_projects, paths))


def _words(test: str) -> list[str]:
    """Split a test id into normalised path segments.

    A package's folder, which may stand before the first in a monorepo, is dropped.
    """
    first, *rest = test.split("::")
    return [plain(word) for word in (re.split(r"[./]", first)[-1], *rest)]


def _likely(files: Files, target: Target, first: str) -> list[str]:
    """Return the Cargo.toml of each package that may hold the test, judging by paths alone."""
    folder = re.sub(r"[^./]*$", "", target.test.partition("::")[0]).replace(".", "/")
    if folder and (manifest := f"{folder}Cargo.toml") in files.paths:
        return [manifest]
    hinted = {m for path in files.named(target.file) for m in files.above(path, "Cargo.toml")[:1]}
    named = [
        p for p in files.paths if re.search(rf"/{re.escape(first)}(?:/|\.rs$)", plain(f"/{p}"))
    ]
    near = {m for path in named[:200] for m in files.above(path, "Cargo.toml")[:1]}
    return sorted(hinted if len(hinted) == 1 else near)


def _descend(
    files: Files, module: RustModule, rest: Sequence[str], prefix: str, reached: list[RustModule]
) -> Iterator[RustTest]:
    children = list(module.children(files, rest[0])) if rest[1:] else []
    for child in children:
        yield from _descend(files, child, rest[1:], prefix, reached)
    if not children:
        reached.append(module)
        named = [f for f in module.functions if plain(code_of(f, "name")) == rest[0]]
        for function in named:
            if not rest[1:] or is_test(function):
                test = "::".join([prefix, *module.names, *rest])
                yield RustTest(files, module.text, function, test, rest[1:])


def _in_roots(
    files: Files, roots: list[CrateRoot], target: Target, reached: list[RustModule]
) -> list[RustTest]:
    words, found = _words(target.test), list[RustTest]()
    for root in roots:
        cargo, nextest = root.prefixes
        spellings = {"cargo": [cargo], "nextest": [nextest]}.get(target.framework)
        for prefix in spellings or [cargo, nextest]:
            if words[: len(prefix)] == prefix and words[len(prefix) :]:
                written = "::".join(target.test.split("::")[: len(prefix)])
                module = module_in(files.text(root.path))
                found += _descend(files, module, words[len(prefix) :], written, reached)
    return found


def _all_modules(files: Files, module: RustModule) -> Iterator[RustModule]:
    yield module
    for child in module.children(files):
        yield from _all_modules(files, child)


def _search(files: Files, words: Sequence[str]) -> list[RustTest]:
    """Return the tests whose paths end in these words."""
    paths = set(files.mentioning(files.with_tests("rust"), words[-1]))
    manifests = sorted({m for path in paths for m in files.above(path, "Cargo.toml")[:1]})
    return [
        RustTest(files, module.text, function, "::".join(path))
        for manifest in manifests
        for root in roots_of(files, manifest)
        for module in _all_modules(files, module_in(files.text(root.path)))
        for function in module.functions
        if (path := [plain(root.name), *module.names, plain(code_of(function, "name"))])
        and path[-len(words) :] == words
        and is_test(function)
    ]


def _distinct(tests: list[RustTest]) -> list[RustTest]:
    """Merge tests that are the same function, in a file that several targets include."""
    firsts: dict[tuple[str, int], RustTest] = {}
    for test in tests:
        first = firsts.setdefault((test.path, test.function.start_byte), test)
        first.shared_with += [test.test] * (test.test != first.test)
    return list(firsts.values())


def find(files: Files, target: Target) -> list[RustTest]:
    if doc := re.search(r"(\S+\.rs) - ", target.test.rpartition("::src")[2] or target.test):
        raise by_hand(doc[1].lstrip("/"), "it is an example in a doc comment")
    words, reached = _words(target.test), list[RustModule]()
    for manifests in (_likely(files, target, words[0]), _manifests(files)) if words[1:] else ():
        roots = [root for manifest in manifests for root in roots_of(files, manifest)]
        if found := _in_roots(files, roots, target, reached):
            return _distinct(found)
    for module in reached:
        if module.node.has_error:
            raise does_not_parse(module.text, module.node)
        items = parts(module.node, "macro_invocation", "expression_statement", "function_item")
        for item in items:
            macro = re.match(r"[\w:]+!", code_of(item))
            if macro or (is_test(item) and words[-1].startswith(code_of(item, "name") + "_")):
                maker = macro[0] if macro else f"an attribute of {code_of(item, 'name')}"
                raise generated(target.test, f"{maker} in {module.text.path} may make it")
    # A quiet console names no target, and a person may type only the last words.
    return [] if reached and is_named(target.framework) else _distinct(_search(files, words))


def elsewhere(files: Files, target: Target) -> list[RustTest]:
    words = _words(target.test)
    if moved := _distinct(_search(files, words[-1:])):
        message = f"{target.test} is gone, but may now be {moved[0].test}"
        raise CannotMark(Reason.AMBIGUOUS, message, [located.test for located in moved])
    roots = (root for manifest in _manifests(files) for root in roots_of(files, manifest))
    if not any(words[0] == prefix[0] for root in roots for prefix in root.prefixes):
        raise CannotMark(Reason.NOT_FOUND, f"{target.test} is not in a package of this project")
    return []


def _written_tests(text: Text) -> Iterator[tuple[str, Node]]:
    """Yield each test function in a file, with as much of its id as the file's path tells."""
    inside = re.fullmatch(r"(?:.*/)?(?:src(?:/bin)?|tests)/(.*)\.rs", text.path)
    names = (
        [name for name in inside[1].split("/") if name not in ("lib", "main", "mod")]
        if inside
        else []
    )
    modules = [module_in(text, tuple(names))]
    for module in modules:
        modules += module.inline()
        for function in filter(is_test, module.functions):
            yield "::".join([*module.names, code_of(function, "name")]), function


def survey(text: Text) -> list[Skip]:
    tests = (RustTest(None, text, function, test) for test, function in _written_tests(text))
    return [skip for test in tests for skip in test.skips()]


def definitions(files: Files, text: Text) -> list[Definition]:
    if not (written := list(_written_tests(text))):
        return []
    crate, found = _crate_of(files, text.path), []
    for path, function in written:
        test = "::".join(filter(None, (crate, path.replace("-", "_"))))
        first = lines_of(text, [*attributes_of(function), function][0])[0]
        # A macro such as rstest makes a module of the function, with a test for each case.
        found.append(Definition(test, "cargo", first, lines_of(text, function)[1], f"*{test}::*"))
    return found


def _crate_of(files: Files, path: str) -> str:
    """Return the target that a file in src/ belongs to.

    Return "" for any other file, whose path names its target.
    """
    for manifest in files.above(path, "Cargo.toml")[:1]:
        source = posixpath.join(posixpath.dirname(manifest), "src/")
        if path.startswith(source) and not path.startswith(f"{source}bin/"):
            roots = [root for root in roots_of(files, manifest) if root.path.startswith(source)]
            roots.sort(key=lambda root: (root.path != path, root.kind != "lib"))
            return plain(roots[0].name) if roots else ""
    return ""
