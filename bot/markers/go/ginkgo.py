"""Find a Ginkgo spec, and put `Skip` first in its body.

`PIt` would also keep its `BeforeEach` from running, but fails a suite under `--fail-on-pending`.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from bot.markers.braces import put_first
from bot.markers.files import Files, language_of, likeliest_first
from bot.markers.go.marking import GOOS, lift_statements, runtime_in, skip_statements
from bot.markers.go.specs import ANY, Dialect, Spec, dialect_of, prefix_of, specs_in, text_of
from bot.markers.go.syntax import body_span, parse
from bot.markers.reasons import read_skip
from bot.markers.syntax import code_of, comments_beside, parts, walk
from bot.markers.text import Splice, Text
from bot.markers.values import CannotMark, Edit, Reason, Skip, Target, already_disabled, by_hand

ORDERED = "It is in an Ordered container, whose later specs may rely on what it does."
_NAMES = ("identifier", "selector_expression")  # as a decorator such as `Ordered` is written
_SUITE = re.compile(rb'\bRunSpecs\w*\(\s*\w+,\s*"([^"\\\n]{1,300})"')
_NAMES_A_SPEC = re.compile(r"\.(FullText\(\)|FullTestText|LeafNodeText|TestText) == ")


class GinkgoSpec:
    def __init__(self, text: Text, root: Node, dialect: Dialect, spec: Spec, test: str) -> None:
        self._text, self._root, self._dialect, self.spec = text, root, dialect, spec
        self.test, self._full_text = test, spec.with_tag(test.partition("::")[2] or test)
        self.path, self.line = text.path, text.line_at(spec.calls[-1].start_byte)

    def skips(self) -> list[Skip]:
        return [skip for skip, _ in self._standing()]

    def _standing(self) -> Iterator[tuple[Skip, Node]]:
        """Yield each skip that reaches this spec, with its statement or its pending call."""
        spec, text = self.spec, self._text
        for node, condition, skip in skip_statements(text, spec.body, self.test):
            if not _NAMES_A_SPEC.search(condition):
                yield replace(skip, shared=spec.is_entry or spec.is_repeated), node
            elif self._is_named_by(node):
                yield replace(skip, conditional="&&" in _without_strings(node)), node
        for call in spec.calls:
            arguments = map(code_of, parts(call.child_by_field_name("arguments"), *_NAMES))
            if prefix_of(call) in ("P", "X") or any(a.endswith("Pending") for a in arguments):
                comments = comments_beside(text, call.start_byte, 0)
                line, shared = text.line_at(call.start_byte), call != spec.calls[-1]
                yield read_skip(self.test, line, "", comments, shared=shared), call

    def _is_named_by(self, guard: Node) -> bool:
        condition = guard.child_by_field_name("condition") or guard
        strings = [node for node in walk(condition) if node.type.endswith("string_literal")]
        name = text_of(strings[-1]) if strings else None
        own = self._full_text if "Full" in _without_strings(guard) else self.spec.texts[-1]
        return name is not None and name.replace(ANY, " ").split() == own.replace(ANY, " ").split()

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        spec, text = self.spec, self._text
        if spec.body is None:
            raise by_hand(self.path, f"the spec at line {self.line} has no body of its own")
        runtime, import_runtime = runtime_in(text, self._root)
        terms = [f'{runtime}.GOOS == "{GOOS[target.platform]}"'] if target.platform else []
        if spec.is_entry or spec.is_repeated:
            terms.append(self._is_this_spec())
        condition, call = " && ".join(terms), f'{self._dialect.qualifier}Skip("{reason}")'
        if condition and any(code_of(n, "condition") == condition for _, n in self._standing()):
            raise already_disabled(self.test)
        lines = [f"if {condition} {{", f"\t{call}", "}"] if condition else [call]
        splices = [put_first(text, body_span(spec.body), lines, "\t")]
        files = {self.path: text.saved(splices + (import_runtime if target.platform else []))}
        lists = (call.child_by_field_name("arguments") for call in spec.calls)
        words = [code_of(word) for arguments in lists for word in parts(arguments, *_NAMES)]
        notes = (ORDERED,) if any(word.endswith("Ordered") for word in words) else ()
        return Edit(files, self.test, platform=target.platform, notes=notes)

    def _is_this_spec(self) -> str:
        """Return a Go condition that tells this spec from others with the same body."""
        spec, dialect = self.spec, self._dialect
        by_entry = not spec.is_repeated and ANY not in spec.texts[-1]
        if dialect.is_v2:
            name = "CurrentSpecReport()." + ("LeafNodeText" if by_entry else "FullText()")
        else:
            name = "CurrentGinkgoTestDescription()." + ("TestText" if by_entry else "FullTestText")
        # A report folds white space, so the source's own spelling is better where it has one.
        texts = [text for text in spec.texts if text or not dialect.is_v2]
        written = spec.texts[-1] if by_entry else " ".join(texts)
        wanted = self._full_text if ANY in written else written
        return f"{dialect.qualifier}{name} == {json.dumps(wanted, ensure_ascii=False)}"

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        nodes = [node for skip, node in self._standing() if skip in skips]
        call = self.spec.calls[-1]
        if call not in nodes:
            return {self.path: lift_statements(self._text, nodes)}
        if prefix_of(call) not in ("P", "X"):
            raise by_hand(self.path, f"the spec at line {self.line} has the decorator Pending")
        at = call.start_byte + code_of(call, "function").find(".") + 1
        return {self.path: self._text.saved([Splice(at, at + 1)])}


def _without_strings(guard: Node) -> str:
    return re.sub(r'(?<!\\)"(?:[^"\\]|\\.)*+"', "", code_of(guard, "condition"))


def is_in_use(files: Files) -> bool:
    """Return whether the first few modules or test files mention Ginkgo."""
    manifests = [path for path in files.paths if posixpath.basename(path) == "go.mod"]
    tests = sorted(files.with_tests("go"), key=lambda path: not path.endswith("suite_test.go"))
    return any(files.mentions(path, "onsi/ginkgo") for path in [*manifests[:5], *tests[:3]])


def find(files: Files, target: Target) -> list[GinkgoSpec]:
    """Return the specs that match the target.

    Search the file that the report names, then its folder. With none named, search everywhere.
    """
    test = next(iter(target.cases), target.test)
    suite, _, full_text = test.partition("::") if "::" in test else ("", "", test)
    hinted = [p for p in files.named(target.file) if language_of(p) == "go"]
    folders = set(map(posixpath.dirname, hinted))
    everywhere = likeliest_first(files.with_tests("go"), full_text)
    beside = [path for path in everywhere if posixpath.dirname(path) in folders]
    found: list[GinkgoSpec] = []
    for paths in (hinted, beside) if hinted else (everywhere,):
        if not found:
            found = [s for p in files.mentioning(paths, "ginkgo") for s in _in(files, p, test)]
    if len(found) > 1 and suite:
        found = [spec for spec in found if suite_of(files, spec.path) == suite] or found
    # A spec whose text is written out beats one that could have any.
    most = max((spec.spec.known_length for spec in found), default=0)
    return [spec for spec in found if spec.spec.known_length == most and most]


def elsewhere(files: Files, target: Target) -> list[GinkgoSpec]:
    """Return where a spec has moved, or [] if it is surely deleted; otherwise raise.

    Specs may stand in any Go file, with any computed text, so absence is rarely certain.
    """
    if found := find(files, replace(target, file=None)):
        return found
    ending = " ".join(target.test.split()[-2:])
    may_remain = any(
        files.mentions(path, ending)
        or not (specs := list(specs_in(parse(files.text(path)), says_when=True)))
        or any(not spec.texts[-1].strip(ANY + " ") for spec in specs)
        for path in files.named(target.file)
    )
    if may_remain or not (target.file or "").endswith("_test.go"):
        raise CannotMark(Reason.NOT_FOUND, f"nothing shows where {target.test} was declared")
    return []


def _in(files: Files, path: str, test: str) -> list[GinkgoSpec]:
    text, full_text = files.text(path), test.partition("::")[2] or test
    words = re.findall(r"\w{3,}", full_text, re.ASCII)
    if words and not any(word.encode() in text.data for word in words):
        return []
    try:
        root = parse(text)
    except CannotMark:
        if not words or all(word.encode() in text.data for word in words):
            raise
        return []
    if not (dialect := dialect_of(root)):
        return []
    for says_when in (True, False):
        declared = specs_in(root, says_when)
        if specs := [spec for spec in declared if spec.may_be(spec.with_tag(full_text))]:
            return [GinkgoSpec(text, root, dialect, spec, test) for spec in specs]
    return []


def suite_of(files: Files, path: str) -> str:
    """Return the name that `RunSpecs` gives the suite in this file's folder, or ""."""
    folder = posixpath.dirname(path)
    beside = [other for other in files.with_tests("go") if posixpath.dirname(other) == folder]
    likeliest = sorted(beside, key=lambda other: (not other.endswith("suite_test.go"), other))
    for other in likeliest[: min(10, files.left)]:
        if found := _SUITE.search(files.read(other)):
            return found[1].decode(errors="replace")
    return ""
