"""Insert a statement at the start of a `{ ... }` block, or remove it, in any language."""

import re

from bot.markers.reasons import SIGNATURE, UNFOLDED
from bot.markers.text import Splice, Text
from bot.markers.values import by_hand

_ONE_LINE = re.compile(r"\{(?: (\S(?:.*\S)?) )?\}")
_UNFOLDED = re.compile(rb"\{\s+// %s\r?\n(?:[ \t]*(\S[^\r\n]*)\r?\n)??[ \t]*\}" % UNFOLDED.encode())


def put_first(
    text: Text, block: tuple[int, int], lines: list[str], step: str, bare_brace: bool = False
) -> Splice:
    """Return the splice that inserts `lines` at the start of a block.

    `lines` are indented with tabs, each of which becomes the block's own step.

    `bare_brace`: the language's formatter leaves no comment after a brace.
    """
    start, end = block
    line, after = text.line_at(start), text.rest_of_line(start + 1)
    outer, inner = text.indent(line), text.indent(line + 1)
    if len(inner) > len(outer):
        step = inner.removeprefix(outer)
    indented = [
        code if code[0] == "#" else outer + step + code.replace("\t", step) for code in lines
    ]
    if not after or after.startswith("//"):
        return text.insert_lines(line + 1, indented)
    if folded := _ONE_LINE.fullmatch(text.data[start:end].decode(errors="surrogateescape")):
        old = [outer + step + folded[1]] if folded[1] else []
        opening = ["{", f"{outer}{step}// {UNFOLDED}"] if bare_brace else [f"{{ // {UNFOLDED}"]
        new = [*opening, *indented, *old, outer + "}"]
        return Splice(
            start,
            end,
            text.newline(line).join(code.encode(errors="surrogateescape") for code in new),
        )
    if lines[0].startswith("#"):
        raise by_hand(text.path, "the test's body starts on the line of its brace")
    inline = " ".join(code.strip() for code in lines).removesuffix(";")
    return Splice(start + 1, start + 1, f" {inline};".encode())


def take_out(text: Text, start: int, end: int) -> Splice:
    """Return the splice that removes a statement, and its lines if it stands alone."""
    # In a script without semicolons, the one that opens the next line is parsed as this one's end.
    if text.data[end - 1 : end] == b";" and text.starts_a_line(end - 1):
        end = len(text.data[: end - 1].rstrip())
    end += text.data[end : end + 1] == b";"
    after = text.rest_of_line(end)
    if text.starts_a_line(start) and (not after or after.startswith("//")):
        return text.delete_lines(text.line_at(start), text.line_at(end - 1))
    return Splice(start - (text.data[start - 1 : start] == b" "), end)


def refold(text: Text) -> list[Splice]:
    """Return splices that rejoin one-line blocks which were split for a marker now removed."""
    return [
        Splice(*block.span(), b"{ %s }" % block[1] if block[1] else b"{}")
        for block in _UNFOLDED.finditer(text.data)
        if SIGNATURE.encode() not in block[0]
    ]
