"""Decode a file's bytes into pieces of text, and parse the plain values in that text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import BinaryIO

import webencodings

from bot.model.controls import UNSTORABLE, without_colour
from bot.reports.limits import MAX_FILE, MB, NotAReport, Unreadable, check_lines, lines_in

PIECE = 256 * 1024

_BINARY = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")  # not even a terminal's output holds these
# A colour code whose escape the XML reader had to replace.
_XML_COLOUR = re.compile(r"\ue01b(?:\[[0-?]*[@-~])?")


def decode(stream: BinaryIO) -> Iterator[str]:
    """Yield the text in pieces, without the BOMs and NULs that joined or cut logs hold.

    It is read as UTF-8, or as UTF-16 if it starts with that BOM. An invalid byte becomes U+FFFD.
    """
    texts, _ = webencodings.iter_decode(_pieces(stream), "utf-8")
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
