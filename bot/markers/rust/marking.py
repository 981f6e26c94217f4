"""Add or remove `#[ignore]` on a Rust test function, or on one of its rstest cases."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from bot.markers.braces import take_out
from bot.markers.files import Files
from bot.markers.reasons import read_skip
from bot.markers.rust.crates import attribute_name, attributes_of
from bot.markers.syntax import code_of, comments_beside, span
from bot.markers.text import Splice, Text
from bot.markers.values import (
    WIDER_THAN_ASKED,
    Edit,
    Skip,
    Target,
    already_disabled,
    not_a_test,
)

_IGNORES = re.compile(r'#\[\s*(?:ignore\b|(cfg_attr)\s*\((?:[^"]|"[^"]*")*?,\s*ignore\b)')
_REASON = re.compile(r'\bignore\s*=\s*r?#*"((?:[^"\\]|\\.)*)"', re.DOTALL)
_WIDTH = 100  # rustfmt's


def is_test(function: Node) -> bool:
    heads = (
        re.sub(r'".*', "", code_of(attribute), flags=re.DOTALL)
        for attribute in attributes_of(function)
    )
    return any(re.search(r"test|quickcheck|bench", h) and not h.startswith("#[cfg(") for h in heads)


class RustTest:
    """A Rust test function. `case` is what a macro such as rstest adds to its path."""

    def __init__(
        self, files: Files | None, text: Text, function: Node, test: str, case: Sequence[str] = ()
    ) -> None:
        self._files, self._text, self.function, self._case = files, text, function, case
        self._attributes = attributes_of(function)
        self.test, self.path, self.line = test, text.path, text.line_at(function.start_byte)
        self.shared_with: list[str] = []  # other targets that build the same function
        # rstest gives each case the attributes that stand before it.
        self._cases = [a for a in self._attributes if re.match(r"case\b", attribute_name(a))]
        number = re.fullmatch(r"case_(\d{1,9})(?:_\w+)?", case[0]) if case else None
        is_known = number and 0 < int(number[1]) <= len(self._cases)
        self._own_case = self._cases[int(number[1]) - 1] if number and is_known else None

    def _standing(self) -> list[tuple[Skip, Node]]:
        found = []
        for node in self._attributes:
            case = next((case for case in self._cases if case.start_byte > node.start_byte), None)
            ignores = _IGNORES.match(code_of(node))
            if ignores and (not case or not self._own_case or case == self._own_case):
                reason = said[1] if (said := _REASON.search(code_of(node))) else ""
                line = self._text.line_at(node.start_byte)
                start = self._attributes[0].start_byte
                comments = comments_beside(self._text, start, self.function.start_byte + 1)
                conditional = bool(ignores[1]) or bool(case and not self._own_case)
                skip = read_skip(self.test, line, reason, comments, conditional=conditional)
                found.append((skip, node))
        return found

    def skips(self) -> list[Skip]:
        return [skip for skip, _ in self._standing()]

    def lift(self, skips: Sequence[Skip]) -> dict[str, bytes]:
        text, splices = self._text, []
        for start, end in (span(node) for skip, node in self._standing() if skip in skips):
            is_followed = re.match(r"[^/]", text.rest_of_line(end)) and text.data[end] == ord(" ")
            splices.append(Splice(start, end + 1) if is_followed else take_out(text, start, end))
        return {self.path: text.saved(splices)}

    def disable(self, target: Target, reason: str, xfail: bool) -> Edit:
        if not is_test(self.function):
            raise not_a_test(self.test, "it has no #[test]")
        text, start = self._text, (self._own_case or self.function).start_byte
        line, ignore = text.line_at(start), f'ignore = "{reason}"'
        lines = [f"#[{ignore}]"]
        if target.platform:
            condition = f'target_os = "{target.platform}"'
            if any(condition in code_of(node) for skip, node in self._standing() if skip.ours):
                raise already_disabled(self.test)
            lines = [f"#[cfg_attr({condition}, {ignore})]"]
            if text.starts_a_line(start) and not self._fits(text.indent(line) + lines[0]):
                step = "\t" if b"\n\t" in text.data else "    "
                lines = ["#[cfg_attr(", f"{step}{condition},", f"{step}{ignore}", ")]"]
        if text.starts_a_line(start):
            splice = text.insert_lines(line, [text.indent(line) + code for code in lines])
        else:
            splice = Splice(start, start, f"{lines[0]} ".encode())
        notes = [WIDER_THAN_ASKED] * (len(self._case) > bool(self._own_case))
        notes += [
            f"{target} has this test too, so the marker holds there." for target in self.shared_with
        ]
        files = {self.path: text.saved([splice])}
        return Edit(files, self.test, platform=target.platform, notes=tuple(notes))

    def _fits(self, line: str) -> bool:
        """Return whether rustfmt would leave this attribute on one line.

        By default rustfmt gives an attribute's arguments less room than any address takes.
        """
        configs = (
            self._files.above(self.path, "rustfmt.toml", ".rustfmt.toml") if self._files else []
        )
        said = self._files.read(configs[0]) if self._files and configs else b""
        width = re.search(rb"(?m)^max_width\s*=\s*(\d+)", said)
        is_roomy = re.search(rb'(?mi)^use_small_heuristics\s*=\s*"(?:max|off)"', said)
        return bool(is_roomy) and len(line.expandtabs(4)) < (int(width[1]) if width else _WIDTH)
