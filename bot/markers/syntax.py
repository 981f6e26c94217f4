"""What the languages that are read with tree-sitter share."""

from collections.abc import Iterator

from tree_sitter import Language, Node, Parser

from bot.markers.text import Text
from bot.markers.values import CannotMark, Reason


def tree_of(text: Text, grammar: object) -> Node:
    """It may hold errors: a grammar is often older than its language."""
    return Parser(Language(grammar)).parse(text.data).root_node


def does_not_parse(text: Text, root: Node) -> CannotMark:
    broken = next((node for node in walk(root) if node.is_error or node.is_missing), root)
    message = f"{text.path} does not parse: line {text.line_at(broken.start_byte)}"
    return CannotMark(Reason.DOES_NOT_PARSE, message)


def refuse_inside_error(text: Text, node: Node) -> None:
    """An error elsewhere in the file does no harm, but one around a test hides what holds it."""
    if broken := next((outer for outer in ancestors(node) if outer.is_error), None):
        raise does_not_parse(text, broken)


def walk(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def ancestors(node: Node) -> Iterator[Node]:
    """The nearest first."""
    while parent := node.parent:
        yield (node := parent)


def parts(node: Node | None, *kinds: str) -> list[Node]:
    """Its named children of these kinds, or else all but comments."""
    children = node.named_children if node else []
    return [c for c in children if (c.type in kinds if kinds else "comment" not in c.type)]


def code_of(node: Node | None, field: str | None = None) -> str:
    if node and field:
        node = node.child_by_field_name(field)
    return (node.text or b"").decode(errors="replace") if node else ""


def span(node: Node) -> tuple[int, int]:
    return node.start_byte, node.end_byte


def lines_of(text: Text, node: Node) -> tuple[int, int]:
    return text.line_at(node.start_byte), text.line_at(node.end_byte - 1)


def comments_beside(text: Text, start: int, end: int) -> str:
    """The comments on these lines and right above them, of either kind."""
    first, last = text.line_at(start), text.line_at(max(start, end - 1))
    above = first
    if text.line(first - 1).rstrip().endswith("*/"):
        above -= 1
        while above > max(1, first - 20) and "/*" not in text.line(above):
            above -= 1
    block = (text.line(line).strip().strip("/*").strip() for line in range(above, first))
    return " ".join(filter(None, [*block, text.comments(first, last, "//")]))
