"""List the Ginkgo specs that a Go file declares: `It` and table entries, in their containers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bot.markers.go.syntax import imports, local_name
from bot.markers.syntax import code_of, parts

ANY = "\ue000"  # stands for the part of a text that only running the code would tell

_GINKGO = re.compile(r'"github\.com/onsi/ginkgo(?P<v2>/v2)?(?:/dsl/core)?"')
_CALL = re.compile(
    r"(?:\w+\.)?(?P<prefix>[FPX]?)"
    r"(?P<name>It|Specify|Entry|Describe|Context|When|DescribeTable(?:Subtree)?)"
)
_OWN_CONTAINER = re.compile(r"[\w.]{0,100}(?:Describe|Context)\w*")  # such as SIGDescribe
_TEXTS = ("interpreted_string_literal", "raw_string_literal")
_ESCAPE = re.compile(r"\\(.)")


@dataclass(frozen=True)
class Dialect:
    """How a file calls Ginkgo."""

    qualifier: str  # `ginkgo.`, or nothing after a dot import
    is_v2: bool


@dataclass(frozen=True)
class Spec:
    calls: tuple[Node, ...]  # its containers from the outermost, then its `It` or `Entry`
    texts: tuple[str, ...]  # theirs, with ANY
    body: Node | None  # the function that runs it
    is_repeated: bool  # a loop or a helper function may declare it many times
    is_entry: bool = False  # it shares its body with the rest of a table

    @property
    def name(self) -> str:
        """Return the spec's full text, with `*` for each computed part."""
        return " ".join(" ".join(self.texts).replace(ANY, "*").split())

    @property
    def known_length(self) -> int:
        return len("".join("".join(self.texts).replace(ANY, "").split()))

    def with_tag(self, full_text: str) -> str:
        """Put back a last `[tag]`, which an id drops because Ginkgo prints labels in that form."""
        text, bracket, tag = self.texts[-1].rpartition(" [")
        is_dropped = text and tag.endswith("]") and not full_text.endswith(bracket + tag)
        return full_text + bracket + tag if is_dropped else full_text

    def may_be(self, full_text: str) -> bool:
        wanted, shape = " ".join(full_text.split()), " ".join(" ".join(self.texts).split())
        first, *others = (piece.strip() for piece in shape.split(ANY))
        if not others:
            return wanted == first
        at = len(first) if wanted.startswith(first) else -1
        for piece in others[:-1]:
            if at < 0 or (at := wanted.find(piece, at)) < 0:
                return False
            at += len(piece)
        return at >= 0 and wanted[at:].endswith(others[-1])


def dialect_of(root: Node) -> Dialect | None:
    for spec in imports(root):
        if found := _GINKGO.fullmatch(code_of(spec, "path")):
            name = "ginkgo" if local_name(spec) == "v2" else local_name(spec)
            return Dialect("" if name == "." else f"{name}.", bool(found["v2"]))
    return None


def specs_in(root: Node, says_when: bool) -> Iterator[Spec]:
    """Yield each spec in the file.

    `says_when`: whether `When` puts "when " before its text, as most versions do.
    """
    waiting = [(root, Spec((), (), None, False))]
    while waiting:
        node, outer = waiting.pop()
        kind, arguments = _kind_of(node), parts(node.child_by_field_name("arguments"))
        if not kind:
            inner = _inside(node, outer)
            waiting += ((child, inner) for child in reversed(node.named_children))
            continue
        text = text_of(arguments[0])
        if kind == "own":  # it may add words of its own
            text = f"{ANY} {text} {ANY}"
        elif kind == "When" and says_when:
            text = f"when {text}"
        functions = [argument for argument in arguments[1:] if argument.type == "func_literal"]
        body = next(iter(functions), None)
        spec = Spec((*outer.calls, node), (*outer.texts, text), body, outer.is_repeated)
        if kind in ("It", "Specify"):
            yield spec
        elif kind == "DescribeTable":
            yield from _entries(spec, arguments)
        elif kind != "Entry" and body:
            if kind == "DescribeTableSubtree":
                spec = Spec(spec.calls, (*spec.texts, ANY), body, True)
            waiting += ((statement, spec) for statement in parts(body, "block"))


def prefix_of(call: Node) -> str:
    """Return `P` or `X` for a pending spec or container, `F` for a focused one, else ""."""
    found = _CALL.fullmatch(code_of(call, "function"))
    return found["prefix"] if found else ""


def text_of(node: Node) -> str:
    if code_of(node, "operator") == "+" and len(node.text or b"") < 500:
        return "".join(map(text_of, parts(node)))
    arguments = parts(node.child_by_field_name("arguments"))
    if code_of(node, "function") == "fmt.Sprintf" and arguments and arguments[0].type in _TEXTS:
        return re.sub(r"%[-+# \d.\[\]]{0,9}[a-zA-Z%]", ANY, text_of(arguments[0]))
    if node.type not in _TEXTS:
        return ANY
    text = code_of(node)[1:-1]
    if node.type == "raw_string_literal":
        return text
    return _ESCAPE.sub(lambda escape: escape[1] if escape[1] in '"\\' else ANY, text)


def _kind_of(node: Node) -> str:
    function = node.child_by_field_name("function") if node.type == "call_expression" else None
    if not function or function.end_byte - function.start_byte > 200:
        return ""
    arguments = parts(node.child_by_field_name("arguments"))
    if arguments and (found := _CALL.fullmatch(code_of(function))):
        return found["name"]
    has_body = len(arguments) > 1 and arguments[-1].type == "func_literal"
    return "own" if has_body and _OWN_CONTAINER.fullmatch(code_of(function)) else ""


def _inside(node: Node, outer: Spec) -> Spec:
    """Return the context for specs under `node`, marked as repeated in a loop or function.

    A function may be called under any containers, and more than once.
    """
    if node.type in ("function_declaration", "method_declaration", "func_literal"):
        return Spec(outer.calls, (*outer.texts, ANY), None, True)
    return Spec(outer.calls, outer.texts, None, True) if node.type == "for_statement" else outer


def _entries(table: Spec, arguments: list[Node]) -> Iterator[Spec]:
    entries = [argument for argument in arguments if _kind_of(argument) == "Entry"]
    for entry in entries:
        text = text_of(parts(entry.child_by_field_name("arguments"))[0])
        yield Spec((*table.calls, entry), (*table.texts, text), table.body, table.is_repeated, True)
    if not entries or arguments[-1] != entries[-1]:  # some are built elsewhere
        yield Spec(table.calls, (*table.texts, ANY), table.body, table.is_repeated, True)
