"""Bytes -> text, in pieces, whatever the encoding."""

import re
from codecs import getincrementaldecoder
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding

from bot.model.controls import UNSTORABLE, without_colour
from bot.reports.limits import MAX_FILE, MB, NotAReport, Unreadable, check_lines, lines_in

PIECE = 256 * 1024

# The Unicode forms and the commonest Windows code pages. A log is nearly all ASCII, so among
# every encoding there is, its few other words would fit a rare one as well as their own.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"),
]
_BINARY = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")  # not even a terminal's output holds these
# A colour code whose escape the XML reader had to replace.
_XML_COLOUR = re.compile(r"\ue01b(?:\[[0-?]*[@-~])?")


def decode(stream: BinaryIO) -> Iterator[str]:
    decoder, size, lines = None, 0, 0
    encodings = _ENCODINGS
    for data in _pieces(stream):
        if not size and data.startswith(b"<?xml"):
            declared = any_specified_encoding(data.partition(b">")[0]) or "utf"
            encodings = _ENCODINGS if declared.startswith("utf") else [declared]
        if _is_utf8(data):
            text = data.decode(errors="replace")
        else:
            if decoder is None:
                even = data + b" " * (len(data) % 2)  # UTF-16 may be cut off inside a character
                found = from_bytes(even, cp_isolation=encodings).best()
                decoder = getincrementaldecoder(found.encoding if found else "utf_8")("replace")
            text = decoder.decode(data)
        text = text.replace("\ufeff", "").replace("\0", "")
        if not size and len(_BINARY.findall(text, 0, 4096)) > 3 + min(len(text), 4096) / 20:
            raise NotAReport("it is a binary file")
        if (size := size + len(data)) > MAX_FILE:
            raise Unreadable(f"it is larger than {MAX_FILE // MB:,} MB")
        check_lines(lines := lines + lines_in(data), size)
        yield text


def printable(text: str) -> str:
    """Text that every database and terminal takes."""
    return UNSTORABLE.sub("", _XML_COLOUR.sub("", without_colour(text)))


@lru_cache(maxsize=4096)
def seconds_in(text: str | None) -> float | None:
    """A duration as any locale writes it: `0.5`, `0,5`, `1,234.5` or `1.234,5`."""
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


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    """Full pieces, even from a pipe, that end between two characters. The last may be empty."""
    data = bytearray()
    while more := stream.read(PIECE - len(data)):
        data += more
        if len(data) == PIECE:
            # Four ASCII bytes in step with the start end a character in every encoding.
            end = next((n for n in range(PIECE, 0, -4) if data[n - 4 : n].isascii()), PIECE)
            yield bytes(data[:end])
            del data[:end]
    yield bytes(data)


def _is_utf8(data: bytes) -> bool:
    """charset-normalizer takes UTF-8 with ticks and rules, or one bad byte, for a code page."""
    if data.isascii() and 0 not in data:
        return True
    text = data.decode(errors="ignore")
    valid, plain = len(text.encode()), len(text.encode("ascii", "ignore"))
    return len(data) - valid <= valid - plain and data.count(0) <= len(data) / 20
