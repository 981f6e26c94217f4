"""Turns a file's bytes into pieces of text, and reads the plain values in that text."""

import re
from codecs import iterdecode, register_error
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any, BinaryIO

import cchardet

from bot.model.controls import UNSTORABLE, without_colour
from bot.reports.limits import MAX_FILE, MB, NotAReport, Unreadable, check_lines, lines_in

PIECE = 256 * 1024
EXAMINED_PIECES = 16

# The encodings that CI machines write besides UTF-8, by cchardet's names. The Latin code pages are
# not among them: one stray byte makes it take UTF-8 for one, which would garble the runner's marks.
# Instead, each byte that is not valid UTF-8 is read as cp1252.
_CODECS = {
    "UTF-16": "utf-16",
    "UTF-32": "utf-32",
    "WINDOWS-1251": "cp1251",
    "SHIFT_JIS": "cp932",
    "GB18030": "gb18030",
    "UHC": "cp949",
}
_BINARY = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")  # not even a terminal's output holds these
# A colour code whose escape the XML reader had to replace.
_XML_COLOUR = re.compile(r"\ue01b(?:\[[0-?]*[@-~])?")


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


register_error("cp1252", _as_cp1252)


def decode(stream: BinaryIO) -> Iterator[str]:
    """Yield the text in pieces, without the BOMs and NULs that joined or cut logs hold."""
    pieces = _pieces(stream)
    head = list(islice(pieces, EXAMINED_PIECES))
    codec = _CODECS.get(str(cchardet.detect(b"".join(head))["encoding"]), "utf-8")
    texts = iterdecode(chain(head, pieces), codec, errors="cp1252")
    opening = next(texts, "")
    if len(_BINARY.findall(opening, 0, 4096)) > 3 + min(len(opening), 4096) / 20:
        raise NotAReport("it is a binary file")
    for text in chain([opening], texts):
        yield text.replace("\ufeff", "").replace("\0", "")


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    size = lines = 0
    while data := stream.read(PIECE):
        if (size := size + len(data)) > MAX_FILE:
            raise Unreadable(f"it is larger than {MAX_FILE // MB:,} MB")
        check_lines(lines := lines + lines_in(data), size)
        yield data


def printable(text: str) -> str:
    """Strip colour codes, and the characters that a database may refuse."""
    return UNSTORABLE.sub("", _XML_COLOUR.sub("", without_colour(text)))


@lru_cache(maxsize=4096)
def seconds_in(text: str | None) -> float | None:
    """Parse a duration as any locale writes it: `0.5`, `0,5`, `1,234.5` or `1.234,5`."""
    if not text:
        return None
    try:
        seconds = float(text)
    except ValueError:
        whole, _, fraction = text.replace(",", ".").rpartition(".")
        digits = re.sub(r"[.\s']", "", whole)
        if not (digits + fraction).isdecimal():
            return None
        seconds = float(f"{digits}.{fraction}")
    return seconds if 0 <= seconds < 1e9 else None
