"""Parse source with tree-sitter and walk its nodes: helpers that several languages share."""

from collections import Counter
from collections.abc import Iterator

from tree_sitter import Language, Node, Parser

from bot.markers.limits import MAX_DEPTH, MAX_ON_A_LINE, past_limit, too_deep
from bot.markers.text import Text
from bot.markers.values import CannotMark, Reason

_STATEMENTS = ("_statement", "_declaration", "_definition", "_item")


def tree_of(text: Text, grammar: object) -> Node:
    """Parse a file within the limits. The tree may hold errors, as a grammar may be out of date."""
    root = Parser(Language(grammar)).parse(text.data).root_node
    _check_shape(text, root)
    return root


def _check_shape(text: Text, root: Node) -> None:
    """Refuse deep nesting and minified code. A chain such as `a + b + c` is not nested."""
    on_line = Counter[int]()
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise too_deep(text.path, text.line_at(node.start_byte))
        for child in node.named_children:
            if child.type.endswith(_STATEMENTS) and child.type != "parameter_declaration":
                on_line[text.line_at(child.start_byte)] += 1
            if child.descendant_count > min(MAX_ON_A_LINE, MAX_DEPTH - depth):
                waiting.append((child, depth + (child.start_byte > node.start_byte)))
    for line, count in on_line.most_common(1):
        if count > MAX_ON_A_LINE:
            raise past_limit(text.path, f"line {line} holds more than {MAX_ON_A_LINE} statements")


def does_not_parse(text: Text, root: Node) -> CannotMark:
    broken = next((node for node in walk(root) if node.is_error or node.is_missing), root)
    message = f"{text.path} does not parse: line {text.line_at(broken.start_byte)}"
    return CannotMark(Reason.DOES_NOT_PARSE, message)


def refuse_inside_error(text: Text, node: Node) -> None:
    """Raise if the node lies inside a syntax error.

    An error elsewhere in the file does no harm, but one around a test hides what holds it.
    """
    if broken := next((outer for outer in ancestors(node) if outer.is_error), None):
        raise does_not_parse(text, broken)


def walk(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def ancestors(node: Node) -> Iterator[Node]:
    """Yield the node's ancestors, nearest first."""
    while parent := node.parent:
        yield (node := parent)


def parts(node: Node | None, *kinds: str) -> list[Node]:
    """Return the node's named children of these kinds, or with no kinds all but comments."""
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
    """Return the `//` comments on and right above a byte range, and a `/* */` one above it."""
    first, last = text.line_at(start), text.line_at(max(start, end - 1))
    above = first
    if text.line(first - 1).rstrip().endswith("*/"):
        above -= 1
        while above > max(1, first - 20) and "/*" not in text.line(above):
            above -= 1
    block = (text.line(line).strip().strip("/*").strip() for line in range(above, first))
    return " ".join(filter(None, [*block, text.comments(first, last, "//")]))
