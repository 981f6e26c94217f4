"""Bytes -> text, in pieces, whatever the encoding."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from bot.model.controls import UNSTORABLE, without_colour
from bot.reports.limits import MAX_FILE, MB, NotAReport, Unreadable

PIECE = 256 * 1024

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED = re.compile(
    rb"<\?xml[^>]{0,80}encoding=[\"']"
    rb"((?:windows|cp)-?(?:125[013-8]|9\d\d)|iso-8859-(?:[2-9]|1\d)|shift.jis|euc-\w+|gb\w+|big5|koi8-\w)",
    re.IGNORECASE,
)
_WESTERN = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
# A colour code whose escape the XML reader had to replace.
_XML_COLOUR = re.compile(r"\ue01b(?:\[[0-?]*[@-~])?")


def decode(stream: BinaryIO) -> Iterator[str]:
    data = _first_piece(stream)
    encoding = _encoding_of(data)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    size = 0
    while data:
        text = _mended(decoder.decode(data))
        if not size and len(_CONTROL.findall(text, 0, 4096)) > 3 + min(len(text), 4096) / 20:
            raise NotAReport("it is a binary file")
        if (size := size + len(data)) > MAX_FILE:
            raise Unreadable(f"it is larger than {MAX_FILE // MB:,} MB")
        yield text
        data = stream.read(PIECE)
    yield _mended(decoder.decode(b"", final=True))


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


def _first_piece(stream: BinaryIO) -> bytes:
    """A pipe may hand over a few bytes at a time, too few to tell the format by."""
    data = bytearray()
    while len(data) < PIECE and (more := stream.read(PIECE - len(data))):
        data += more
    return bytes(data)


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[:400:2].count(0), head[1:400:2].count(0)
    if abs(even - odd) > len(head[:400]) / 3:
        return "utf-16-be" if even > odd else "utf-16-le"
    if declared := _DECLARED.match(head):
        try:
            return codecs.lookup(declared[1].decode("latin-1")).name
        except (LookupError, ValueError):
            pass
    return "utf-8"


def _mended(text: str) -> str:
    """A log mixes the output of many programs, so only the bytes that are not UTF-8 are Latin-1."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.translate(_WESTERN)
        text = text.replace("\ufeff", "")
    return text.replace("\0", "")
