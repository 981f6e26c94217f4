"""Parse a Go file with tree-sitter, and read its statements, subtests and imports."""

import re
from collections.abc import Iterator

import tree_sitter_go
from tree_sitter import Node

from bot.markers.syntax import code_of, does_not_parse, tree_of, walk
from bot.markers.text import Text


def parse(text: Text) -> Node:
    root = tree_of(text, tree_sitter_go.language())
    if root.has_error:
        # The grammar wants a type after `new`, but Go 1.26 takes any value. Offsets stay the same.
        renamed = Text(text.path, re.sub(rb"\bnew\(", b"neW(", text.data))
        root = tree_of(renamed, tree_sitter_go.language())
    if root.has_error:
        raise does_not_parse(text, root)
    return root


def statements(holder: Node, field: str = "body") -> list[Node]:
    block = holder.child_by_field_name(field)
    nodes = block.named_children if block else []
    flat = (
        n
        for node in nodes
        for n in (node.named_children if node.type == "statement_list" else [node])
    )
    return [node for node in flat if node.type != "comment"]


def subtests(function: Node) -> Iterator[tuple[str | None, Node]]:
    """Yield the name (if a literal) and the closure of each `t.Run` directly in the function."""
    waiting = statements(function)
    while waiting:
        node = waiting.pop()
        listed = node.child_by_field_name("arguments")
        arguments = listed.named_children if listed else []
        if len(arguments) == 2 and code_of(node, "function") == f"{handle_of(function)}.Run":
            literal = re.fullmatch(r'"([^"\\]*)"|`([^`]*)`', code_of(arguments[0]))
            name = (literal[1] or literal[2] or "").replace(" ", "_") if literal else None
            yield name, arguments[1]
        else:
            waiting += node.named_children


def handle_of(function: Node) -> str | None:
    """Return the expression for the function's `*testing.T`, or None if it has no name."""
    if receiver := re.match(r"\((\w+) ", code_of(function, "receiver")):
        return f"{receiver[1]}.T()"
    named = re.match(r"\(\s*(\w+)\s+\*", code_of(function, "parameters"))
    return named[1] if named and named[1] != "_" else None


def is_unused(root: Node, spec: Node, served: set[str]) -> bool:
    name = local_name(spec)
    uses = (n for n in walk(root) if n.type in ("identifier", "package_identifier"))
    return name in served and not any(code_of(n) == name and n.parent != spec for n in uses)


def body_span(function: Node) -> tuple[int, int]:
    body = function.child_by_field_name("body") or function
    return body.start_byte, body.end_byte


def in_loop(node: Node, function: Node) -> bool:
    while node.parent and node != function:
        if (node := node.parent).type == "for_statement":
            return True
    return False


def imports(root: Node) -> list[Node]:
    declarations = [node for node in root.named_children if node.type == "import_declaration"]
    return [
        node
        for declaration in declarations
        for node in walk(declaration)
        if node.type == "import_spec"
    ]


def local_name(spec: Node) -> str:
    return code_of(spec, "name") or code_of(spec, "path").strip('"`').rpartition("/")[2]
