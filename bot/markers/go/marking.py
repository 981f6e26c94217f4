"""Add or remove `t.Skip` at the start of a Go test or subtest."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from bot.markers.braces import put_first, refold, take_out
from bot.markers.go.specs import dialect_of
from bot.markers.go.syntax import (
    body_span,
    handle_of,
    imports,
    in_loop,
    is_unused,
    local_name,
    parse,
    statements,
    subtests,
)
from bot.markers.reasons import ADDED, read_skip
from bot.markers.syntax import code_of, walk
from bot.markers.text import Splice, Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    Edit,
    Skip,
    Target,
    already_disabled,
    by_hand,
    not_a_test,
)

TEST_ID = re.compile(
    r"(?:(.+?)(?:::|\.))??((?:Test|Fuzz|Example|Benchmark)\w*)(?:/(.*))?", re.DOTALL
)
_SKIP = re.compile(r"(?:\w+(?:\.T\(\))?\.)?Skip(?:f|Now)?\(")
_RUNS_SPECS = re.compile(r"\b(?:RunSpecs\w*|RegisterFailHandler)\(")
_STRING = re.compile(r'(?<!\\)"((?:[^"\\\n]|\\.)*)"|`([^`]*)`')
GOOS = {"linux": "linux", "windows": "windows", "macos": "darwin"}


@dataclass(frozen=True)
class _GoSkip:
    skip: Skip
    node: Node
    function: Node
    condition: str


class GoTest:
    def __init__(self, text: Text, root: Node, function: Node, package: str) -> None:
        self._text, self._root, self.function = text, root, function
        self._name = code_of(function, "name")
        self.test = f"{package}::{self._name}" if package else self._name
        self.path, self.line = text.path, text.line_at(function.start_byte)

    def skips(self) -> list[Skip]:
        return [standing.skip for standing in self._standing(self.function)]

    def _inner(self, function: Node) -> list[tuple[str | None, Node]]:
        """Return the function's subtests, and the methods of a testify suite that it runs."""
        inner = list(subtests(function))
        if function == self.function and "suite.Run(" in code_of(function):
            words = set(re.findall(r"\w+", code_of(function, "body")))
            for node in self._root.named_children:
                kind = re.search(r"\b(\w++)\)", code_of(node, "receiver"))
                if kind and kind[1] in words and code_of(node, "name").startswith("Test"):
                    inner.append((code_of(node, "name"), node))
        return inner

    def _standing(self, function: Node) -> Iterator[_GoSkip]:
        for node, condition, skip in skip_statements(self._text, function, self.test):
            partly = skip.conditional or function != self.function
            yield _GoSkip(replace(skip, conditional=partly), node, function, condition)
        for _, closure in self._inner(function):
            yield from self._standing(closure)

    def _closure_of(self, function: Node, path: str) -> tuple[Node, bool] | None:
        """Return the closure that runs a subtest, and whether other subtests run through it too."""
        inner = self._inner(function)
        named = [(n, node) for n, node in inner if n and f"{path}/".startswith(f"{n}/")]
        fitting = named or [("", node) for n, node in inner if n is None]
        if len(fitting) != 1 or not handle_of(fitting[0][1]):
            return None
        name, closure = fitting[0]
        shared = not name or in_loop(closure, function)
        rest = path[len(name) + 1 :] if name else path.partition("/")[2]
        if not rest or (not name and ".Run(" not in code_of(closure)):
            return closure, shared
        deeper = self._closure_of(closure, rest)
        return (deeper[0], deeper[1] or shared) if deeper else None

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        if re.search(r"\bM\s*+,?\s*+\)", code_of(self.function, "parameters")):
            raise not_a_test(self.test, "it runs all the tests of its package")
        if self._runs_specs():
            raise not_a_test(self.test, "it runs a whole Ginkgo suite, so name one of its specs")
        paths = {found[3] if (found := TEST_ID.fullmatch(case)) else None for case in target.cases}
        # A subtest's failure fails its parents too, and they are not to blame.
        leaves = sorted(
            p for p in paths if p and not any(f"{q}".startswith(f"{p}/") for q in paths)
        )
        closures = [(path, self._closure_of(self.function, path)) for path in leaves]
        narrowed = bool(closures) and all(found for _, found in closures)
        spots = [(path, *found) for path, found in closures if found and narrowed]
        runtime, import_runtime = runtime_in(self._text, self._root)
        platform = [f'{runtime}.GOOS == "{GOOS[target.platform]}"'] if target.platform else []
        lines: dict[Node, list[str]] = {}
        for path, function, shared in spots or [("", self.function, False)]:
            subtest = f"{self._name}/{path}" if shared else None
            lines.setdefault(function, []).extend(self._skip(function, platform, subtest, reason))
        splices = [
            put_first(self._text, body_span(f), new, "\t") for f, new in lines.items() if new
        ]
        if not splices:
            raise already_disabled(self.test)
        files = {self.path: self._text.saved(splices + (import_runtime if platform else []))}
        cases = tuple(f"{self.test}/{path}" for path, _, _ in spots)
        notes = (WIDER_THAN_ASKED,) if leaves and not narrowed else ()
        return Edit(files, self.test, cases, target.platform, notes=notes)

    def _runs_specs(self) -> bool:
        """Return whether the test calls Ginkgo's RunSpecs, or is the one test of a Ginkgo file."""
        is_alone = len(re.findall(rb"(?m)^func Test(?!Main\()", self._text.data)) == 1
        has_specs = re.search(rb"\bIt\(", self._text.data)
        is_direct = _RUNS_SPECS.search(code_of(self.function))
        return bool(is_direct or (is_alone and dialect_of(self._root) and not has_specs))

    def _skip(
        self, function: Node, terms: list[str], subtest: str | None, reason: str
    ) -> list[str]:
        """Return the lines of the skip statement, or none if it is there already."""
        if (handle := handle_of(function)) is None:
            raise by_hand(self.path, f"{self._name} has no named *testing.T to skip with")
        if subtest:
            terms = [*terms, f"{handle}.Name() == {json.dumps(subtest, ensure_ascii=False)}"]
        condition, call = " && ".join(terms), f'{handle}.Skip("{reason}")'
        standing = self._standing(function)
        if any(s.function == function and s.condition in ("", condition) for s in standing):
            return []
        return [f"if {condition} {{", f"\t{call}", "}"] if condition else [call]

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        nodes = [s.node for s in self._standing(self.function) if s.skip in skips]
        return {self.path: lift_statements(self._text, nodes)}


def skip_statements(
    text: Text, function: Node | None, test: str
) -> Iterator[tuple[Node, str, Skip]]:
    """Yield each statement of the function that skips, with its condition and what it says."""
    for node in statements(function) if function else ():
        call, condition = node, ""
        if node.type == "if_statement" and not node.child_by_field_name("alternative"):
            body = statements(node, "consequence")
            call, condition = body[0] if len(body) == 1 else node, code_of(node, "condition")
        if _SKIP.match(code_of(call)):
            reason = "".join(a or b for a, b in _STRING.findall(code_of(call)))
            first, last = map(text.line_at, (node.start_byte, node.end_byte - 1))
            comments = text.comments(first, last, "//")
            skip = read_skip(test, first, reason, comments, conditional=bool(condition))
            yield node, condition, skip


def runtime_in(text: Text, root: Node) -> tuple[str, list[Splice]]:
    """Return the name of the package `runtime` in this file, and the import that it may need."""
    specs = imports(root)
    for spec in specs:
        if code_of(spec, "path") == '"runtime"' and local_name(spec) not in (".", "_"):
            return local_name(spec), []
    taken = re.search(rb'/runtime"|(?<![\w"/])runtime(?:\.\w| :?=| ")', text.data)
    name, new = ("goruntime", 'goruntime "runtime"') if taken else ("runtime", '"runtime"')
    later = next((spec for spec in specs if code_of(spec, "path") > '"runtime"'), None)
    if later and text.starts_a_line(later.start_byte):
        line = text.line_at(later.start_byte)
        return name, [text.insert_lines(line, [f"{text.indent(line)}{new} // {ADDED}"])]
    first = next(n for n in root.named_children if n.type.endswith("_declaration"))
    return name, [text.insert_lines(text.line_at(first.start_byte), [f"import {new} // {ADDED}"])]


def lift_statements(text: Text, nodes: Sequence[Node]) -> bytes:
    """Return the file without these statements, or the imports that only they used."""
    splices = [take_out(text, node.start_byte, node.end_byte) for node in nodes]
    text = Text(text.path, text.saved(splices))
    # Go refuses to compile a file with an import that nothing uses.
    root = parse(text)
    served = {code_of(n, "operand") for node in nodes for n in walk(node)}
    unused = [spec for spec in imports(root) if is_unused(root, spec, served)]
    alone = (s.parent if s.parent and s.parent.type != "import_spec_list" else s for s in unused)
    splices = [take_out(text, node.start_byte, node.end_byte) for node in alone]
    return text.saved(splices + refold(text))
