"""Find GoogleTest tests, and add or remove `GTEST_SKIP()` in them.

That marker keeps the test's name and reports the reason.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence

import tree_sitter_cpp

from bot.markers.braces import put_first, refold, take_out
from bot.markers.files import Files
from bot.markers.reasons import read_skip
from bot.markers.syntax import tree_of
from bot.markers.text import Splice, Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    CannotMark,
    Definition,
    Edit,
    Reason,
    Skip,
    Target,
    already_disabled,
)

# Instance/Suite/Type.Case/Parameter, of which only the case is always there.
_ID = re.compile(r"(?:([\w/]+)(?:::|\.))?(\w+)(/\w+)?")
_TEST = re.compile(
    rb"\b(?:GTEST_TEST|GTEST_TEST_F|TEST|TEST_F|TEST_P|TYPED_TEST|TYPED_TEST_P)"
    rb"\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)\s*\{"
)
_CALL = rb"GTEST_SKIP\s*\(\s*\)[^;]*+;"
_SKIP = re.compile(
    rb"#\s*if(?P<macro>[^\n]*+)\s*+(?:if\s*\((?P<both>[^;{}#]{0,5000})\)\s*\{\s*%s\s*\}|%s)\s*#\s*endif"
    rb"|\bif\s*\((?P<test>[^;{}#]{0,5000})\)\s*(?:\{\s*%s\s*\}|%s)(?!\s*else)|%s" % ((_CALL,) * 5)
)
_MACROS = {"linux": "__linux__", "windows": "_WIN32", "macos": "__APPLE__"}
_INFO = "::testing::UnitTest::GetInstance()->current_test_info()"
_DISABLED = "DISABLED_"
_NOT_CODE = ("comment", "string_literal", "raw_string_literal", "char_literal", "preproc_arg")


def _only_code(text: Text) -> bytes:
    """Return the file with comments, strings and macro bodies blanked.

    Macros keep most real C++ from parsing cleanly, so the tree is trusted for its tokens only.
    """
    code = bytearray(text.data)
    waiting = [tree_of(text, tree_sitter_cpp.language())]
    while waiting:
        node = waiting.pop()
        if node.type in _NOT_CODE:
            code[node.start_byte : node.end_byte] = re.sub(rb"[^\r\n]", b" ", node.text or b"")
        else:
            waiting += node.children
    return bytes(code)


class GoogleTest:
    def __init__(self, text: Text, code: bytes, header: re.Match[bytes]) -> None:
        self._text, self._code, self._header = text, code, header
        self.suite, self.case = (header[n].decode().removeprefix(_DISABLED) for n in (1, 2))
        self.test = f"{self.suite}::{self.case}"
        self.path, self.line = text.path, text.line_at(header.start())

    def body_end(self) -> int:
        depth = 1
        for brace in re.compile(rb"[{}]").finditer(self._code, self._header.end()):
            depth += 1 if brace[0] == b"{" else -1
            if depth == 0:
                return brace.start()
        message = f"{self.path} does not parse: the braces of {self.test} do not close"
        raise CannotMark(Reason.DOES_NOT_PARSE, message)

    def _standing(self) -> Iterator[tuple[Skip, Splice, str]]:
        """Yield each skip, the change that lifts it, and its condition."""
        text, header = self._text, self._header
        for part in (1, 2):
            if header[part].startswith(_DISABLED.encode()):
                comments = text.comments(self.line, text.line_at(header.end() - 1), "//")
                skip = read_skip(self.test, self.line, "", comments, shared=part == 1)
                yield skip, Splice(header.start(part), header.start(part) + len(_DISABLED)), ""
        for found in _SKIP.finditer(self._code, header.end(), self.body_end()):
            before = self._code[header.end() : found.start()]
            in_block = before.count(b"{") > before.count(b"}")
            in_macro = len(re.findall(rb"#\s*if", before)) > len(re.findall(rb"#\s*endif", before))
            if in_block or in_macro or re.search(rb"(?:\)|\belse)\s*$", before):
                continue  # part of the test's own logic
            condition = "".join(text.between(*found.span(g)) for g in ("macro", "both", "test"))
            call = text.between(self._code.index(b"GTEST_SKIP", found.start()), found.end())
            reason = "".join(re.findall(r'(?<!\\)"((?:[^"\\\n]|\\.)*)"', call))
            first, last = text.line_at(found.start()), text.line_at(found.end() - 1)
            comments = text.comments(first, last, "//")
            skip = read_skip(self.test, first, reason, comments, conditional=bool(condition))
            yield skip, take_out(text, *found.span()), condition

    def skips(self) -> list[Skip]:
        return [skip for skip, _, _ in self._standing()]

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        # In `Instance/Suite.Case/0` the id itself names one case.
        asked = [re.split(r"[, ]", case)[0] for case in target.cases or [target.test]]
        cases = asked if all("/" in case and _ID.fullmatch(case) for case in asked) else []
        if target.framework == "ctest":  # which names a case by its value, and not its index
            cases = []
        lines, condition = [f'GTEST_SKIP() << "{reason}";'], ""
        if cases:
            name = f'std::string({_INFO}->test_suite_name()) + "." + {_INFO}->name()'
            condition = " || ".join(f"{name} == {json.dumps(c.replace('::', '.'))}" for c in cases)
            lines = [f"if ({condition}) {{", f"\t{lines[0]}", "}"]
        if target.platform:
            condition = f"def {_MACROS[target.platform]}{condition}"
            lines = [f"#ifdef {_MACROS[target.platform]}", *lines, "#endif"]
        if any("".join(c.split()) == "".join(condition.split()) for _, _, c in self._standing()):
            raise already_disabled(self.test)
        splice = put_first(self._text, (self._header.end() - 1, self.body_end() + 1), lines, "  ")
        notes = [WIDER_THAN_ASKED] * (not cases and any("/" in c or "<" in c for c in asked))
        if not target.framework and any(re.search(r"/\d+$", case) for case in cases):
            notes.append("That number is GoogleTest's index; ctest shows the value in its place.")
        files = {self.path: self._text.saved([splice])}
        return Edit(files, self.test, tuple(cases), target.platform, notes=tuple(notes))

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        splices = [splice for skip, splice, _ in self._standing() if skip in skips]
        text = Text(self.path, self._text.saved(splices))
        return {self.path: text.saved(refold(text))}


def _tests(text: Text) -> list[GoogleTest]:
    code = _only_code(text)
    return [GoogleTest(text, code, header) for header in _TEST.finditer(code)]


def _read_id(test: str) -> tuple[list[str], str] | None:
    written = _ID.fullmatch(re.split(r"[, ]", test)[0])
    if written is None:
        return None
    suites = written[1].split("/") if written[1] else []
    return [s.removeprefix(_DISABLED) for s in suites], written[2].removeprefix(_DISABLED)


def _paths(files: Files, suites: list[str]) -> list[str]:
    paths = files.with_tests("gtest")
    if files.can_read(paths):
        return paths

    def plain(name: str) -> str:
        return re.sub(r"(?:unit)?tests?|[^a-z0-9]", "", name.lower())

    stems = set(map(plain, suites))
    return [p for p in paths if plain(posixpath.basename(p).partition(".")[0]) in stems]


def find(files: Files, target: Target) -> list[GoogleTest]:
    if (written := _read_id(target.test)) is None:
        return []
    suites, case = written
    for paths in (files.named(target.file), _paths(files, suites)):
        tests = (t for path in files.mentioning(paths, case) for t in _tests(files.text(path)))
        if found := [t for t in tests if t.case == case and (not suites or t.suite in suites)]:
            return found
    for path in files.mentioning(files.with_tests("gtest"), case):
        text = files.text(path)
        macro = re.search(rb"\b[A-Z][A-Z_0-9]+\s*\([^()]*\b%s\b" % case.encode(), text.data)
        if macro and any(files.mentions(path, suite) for suite in suites):
            why = f"a macro at {path}:{text.line_at(macro.start())} seems to generate it"
            raise CannotMark(Reason.GENERATED, f"{target.test} has no TEST of its own: {why}")
    return []


def elsewhere(files: Files, target: Target) -> list[GoogleTest]:
    """Return [] if the test is surely deleted, and raise otherwise.

    An id names no file, so `find` has already followed any move.
    """
    suites, case = _read_id(target.test) or ([], "")
    paths = files.with_tests("gtest")
    hidden = (
        re.search(rb"RegisterTest|TEST\w{0,40}+\([^()#]*+##", files.read(path)) for path in paths
    )
    suite_is_here = any(any(files.mentioning(paths, suite)) for suite in suites)
    if not suite_is_here or any(files.mentioning(paths, case)) or any(hidden):
        raise CannotMark(Reason.NOT_FOUND, f"{target.test} has no TEST, but may be generated")
    return []


def survey(text: Text) -> list[Skip]:
    return [skip for test in _tests(text) for skip in test.skips()]


def definitions(files: Files, text: Text) -> list[Definition]:
    return [Definition(t.test, "gtest", t.line, text.line_at(t.body_end())) for t in _tests(text)]
