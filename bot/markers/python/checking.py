"""Check with LibCST that an edit adds or removes only whole statements or decorators.

That the file still parses is not enough: a line that lands inside a string parses too. LibCST keeps
lines as they are written, which `ast` does not. It is given only the statements around the edit,
since it takes seconds to read ten thousand lines.
"""

import ast
from collections.abc import Iterable, Iterator

from bot.markers.python.module import Module, last_line
from bot.markers.python.parsing import concrete_places, has_libcst
from bot.markers.text import Lines, Splice, Text
from bot.markers.values import CannotMark, by_hand


def edited(module: Module, splices: list[Splice]) -> Module:
    """Apply the splices and return the new module.

    Raise if it does not parse, or if added or removed lines are not whole statements.
    """
    text = Text(module.path, module.text.saved(splices))
    try:
        after = Module(text)
    except CannotMark:
        after = None
    changes = _changes(module, after, splices) if after and has_libcst() else ()
    if after is None or not all(_is_whole(*change) for change in changes):
        raise by_hand(module.path, "its lines are laid out too unusually")
    return after


def _changes(
    before: Module, after: Module, splices: Iterable[Splice]
) -> Iterator[tuple[Module, list[int]]]:
    """Yield the code lines that each splice adds or removes, with the module that has them."""
    shift = 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        start, end, new = splice
        if isinstance(splice, Lines):
            module = after if new else before
            start, end = (start + shift, start + shift + len(new)) if new else (start, end)
            text = module.text
            # At the end of a file with no newline, the new lines begin with one.
            first = text.line_at(start) + (text.start_of(text.line_at(start)) < start)
            lines = range(first, text.line_at(end - 1) + 1)
            yield module, [n for n in lines if text.line(n).strip()[:1] not in ("", "#")]
        shift += len(new) - (splice.end - splice.start)


def _is_whole(module: Module, lines: list[int]) -> bool:
    import libcst

    around = _statements_at(module, module.tree.body, lines[0], lines[-1])
    first, last = module.first_line(around[0]), last_line(around[-1])
    opening = "if True:" if module.text.indent(first) else ""
    source = "\n".join([opening, *map(module.text.line, range(first, last + 1)), ""])
    left = {line - first + 2 for line in lines}
    low, high = min(left), max(left)
    for node, place in (concrete_places(source) or {}).items():
        is_unit = isinstance(node, libcst.BaseStatement | libcst.Decorator)
        if is_unit and low <= place.start.line and place.end.line <= high:
            left -= set(range(place.start.line, place.end.line + 1))
    return not left


def _statements_at(module: Module, body: list[ast.stmt], first: int, last: int) -> list[ast.stmt]:
    """Return the innermost statements that these lines touch."""
    touched = [s for s in body if last_line(s) >= first and module.first_line(s) <= last]
    inner = getattr(touched[0], "body", None) if len(touched) == 1 else None
    if inner and module.first_line(inner[0]) <= first and last <= last_line(inner[-1]):
        return _statements_at(module, inner, first, last)
    return touched
