"""Edit a source file by byte ranges, keeping its encoding and line endings."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from bot.markers.values import CannotMark, Reason

SIZE_LIMIT = 5_000_000
_BOMS = {
    codecs.BOM_UTF8: None,
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_GENERATED = re.compile(
    rb"^\W*(?:@generated\b|(?:this \w+ (?:is|was) |code )?(?:auto(?:matically)?[- ]?)?generated\b"
    rb"[^\n]*\n?[^\n]*do not (?:edit|modify))",
    re.IGNORECASE | re.MULTILINE,
)


class Splice(NamedTuple):
    start: int
    end: int
    new: bytes = b""


class Lines(Splice):
    """A splice that adds or removes whole lines."""


class Text:
    """A source file's contents as UTF-8.

    Lines count from 1. Offsets are into `data`, which has no byte order mark.
    """

    def __init__(self, path: str, saved: bytes) -> None:
        if len(saved) > SIZE_LIMIT:
            raise CannotMark(Reason.DOES_NOT_PARSE, f"{path} is over {SIZE_LIMIT:,} bytes")
        self.path = path
        self._bom = next((bom for bom in _BOMS if saved.startswith(bom)), b"")
        self._encoding = _BOMS.get(self._bom)
        self.data = saved[len(self._bom) :]
        if not self._bom and path.endswith(".py") and (declared := _CODING.match(saved[:1000])):
            self._encoding = declared[1].decode()
        try:
            if self._encoding:
                self.data = self.data.decode(self._encoding).encode()
                if self._encode(self.data) != saved:
                    raise UnicodeError(f"{self._encoding} would not save it unchanged")
        except (UnicodeError, LookupError) as error:
            raise CannotMark(Reason.DOES_NOT_PARSE, f"{path} does not decode: {error}") from None

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.splitlines(keepends=True)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    def start_of(self, line: int) -> int:
        return self._starts[line - 1]

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self.lines))

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def line(self, line: int) -> str:
        inside = 0 < line <= len(self.lines)
        return self.lines[line - 1].decode(errors="replace").rstrip("\r\n") if inside else ""

    def indent(self, line: int) -> str:
        words = self.line(line)
        return words[: len(words) - len(words.lstrip(" \t"))]

    def starts_a_line(self, offset: int) -> bool:
        return not self.data[self.start_of(self.line_at(offset)) : offset].strip()

    def rest_of_line(self, offset: int) -> str:
        return self.between(offset, self.start_of(self.line_at(offset) + 1)).strip()

    def comments(self, first: int, last: int, sign: str) -> str:
        """Return the comments on these lines, and those that stand right above them."""
        while self.line(first - 1).lstrip().startswith(sign):
            first -= 1
        comment = re.compile(rf"(?:^|\s){sign}(?!\d\S*[\"'])(.*)")
        found = (comment.search(self.line(line)) for line in range(first, last + 1))
        return " ".join(f"#{m[1]}" if m[1][:1].isdigit() else m[1].strip() for m in found if m)

    def newline(self, line: int) -> bytes:
        near = reversed(self.lines[max(line - 3, 0) : line])
        return next(filter(None, map(_ending, near)), b"\n")

    def insert_lines(self, before: int, lines: Sequence[str]) -> Splice:
        newline = self.newline(before)
        new = newline.join(line.encode() for line in lines)
        at = self.start_of(before)
        if at == len(self.data) and not _ending(self.lines[-1]):
            return Lines(at, at, newline + new)
        return Lines(at, at, new + newline)

    def delete_lines(self, first: int, last: int) -> Splice:
        return Lines(self.start_of(first), self.start_of(last + 1))

    def saved(self, splices: Iterable[Splice]) -> bytes:
        """Return the file's bytes with these splices applied, in its original encoding.

        Insertions at one offset keep their order.
        """
        if _GENERATED.search(self.data[:2000]):
            raise CannotMark(
                Reason.GENERATED, f"{self.path} is written by a tool, so an edit would not last"
            )
        data = self.spliced(splices)
        if self.data and not _ending(self.data):
            data = data.removesuffix(b"\n").removesuffix(b"\r")
        return self._encode(data)

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        pieces, done = [], 0
        for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
            pieces += [self.data[done:start], new]
            done = max(done, end)
        return b"".join([*pieces, self.data[done:]])

    def _encode(self, data: bytes) -> bytes:
        return self._bom + (data.decode().encode(self._encoding) if self._encoding else data)


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
