"""Parse Python source into an `ast` tree with exact positions, even if its syntax is newer.

The interpreter's own parser is many times quicker than LibCST, which matters for files of ten
thousand lines, but it knows no syntax newer than itself. LibCST reads what it cannot.
"""

import ast
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from bot.markers.text import Splice, Text
from bot.markers.values import CannotMark, Reason

if TYPE_CHECKING:
    from libcst import CSTNode
    from libcst.metadata import CodePosition, CodeRange


def parse(text: Text) -> ast.Module:
    try:
        try:
            return _parse(text.data)
        except SyntaxError:
            if (older := _in_older_syntax(text)) is None:
                raise
            return _parse(older)
    except SyntaxError as error:
        cause = f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    except (ValueError, RecursionError, MemoryError) as error:
        cause = str(error) or "it is nested too deeply"
    raise CannotMark(Reason.DOES_NOT_PARSE, f"{text.path} does not parse: {cause}")


# An edit is parsed to check it, and the tests of one file tend to be asked about together.
@lru_cache(maxsize=4)
def _parse(data: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(data.decode())


def has_libcst() -> bool:
    """Return whether LibCST is installed.

    The light runner does without, since its edits stay in a checkout that is thrown away.
    """
    return find_spec("libcst") is not None


def concrete_places(source: str) -> "Mapping[CSTNode, CodeRange] | None":
    """Return LibCST's nodes with their positions, or None if it cannot read the source."""
    # Its parser recurses in native code, where too much nesting kills the process.
    if _depth(source) > 100 or not has_libcst():
        return None
    import libcst
    from libcst.metadata import MetadataWrapper, PositionProvider

    try:
        module = libcst.parse_module(source)
        return MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, RecursionError):
        return None


def _in_older_syntax(text: Text) -> bytes | None:
    """Return the source with newer constructs blanked out, and every other byte where it was."""
    if (ranges := concrete_places(text.data.decode())) is None:
        return None

    def offset(position: "CodePosition") -> int:
        before = text.line(position.line)[: position.column]
        return text.start_of(position.line) + len(before.encode())

    blanks = []
    for node, place in ranges.items():
        kind = type(node).__name__
        if kind in ("FormattedString", "TemplatedString", "TypeParameters", "TypeAlias"):
            start, end = offset(place.start), offset(place.end)
            blanks.append(Splice(start, end, _blank(kind, text.data[start:end])))
    data = bytearray(text.data)
    for start, end, new in sorted(blanks, key=lambda blank: blank.end - blank.start):
        data[start:end] = new
    return bytes(data)


def _blank(kind: str, old: bytes) -> bytes:
    if kind == "TypeAlias":
        return b"(" + re.sub(rb"[^\r\n]", b" ", old[1:-1]) + b")"
    if kind == "TypeParameters":
        # On a line of its own `[` has no room for a backslash, so it becomes one.
        return re.sub(rb" (?=\r?\n)", rb"\\", re.sub(rb"[^\r\n]", b" ", old))
    quote = b'"""' if b"\n" in old else b'"'
    return quote + re.sub(rb'["\\]', b" ", old[len(quote) : -len(quote)]) + quote


def _depth(source: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[][(){}]", source):
        depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
        deepest = max(deepest, depth)
    return deepest
