"""Parse a Java or Kotlin file into classes, methods, annotations and imports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module

from tree_sitter import Node

from bot.markers.syntax import code_of, parts, tree_of
from bot.markers.text import Text

_CLASSES = (
    "class_declaration",
    "interface_declaration",
    "record_declaration",
    "object_declaration",
)
_BASES = ("superclass", "super_interfaces", "extends_interfaces", "delegation_specifiers")
_ANNOTATIONS = ("annotation", "marker_annotation")
_STRING = re.compile(r'(?<!\\)"((?:[^"\\\n]|\\.)*)"')
_TESTS = re.compile(r"\w*Test|TestFactory|TestTemplate|Theory")


@dataclass(frozen=True)
class Member:
    """A class or a method."""

    unit: "CompilationUnit"
    node: Node
    outer: "Member | None"

    @property
    def name(self) -> str:
        return code_of(self.node, "name").strip("`")

    @property
    def nesting(self) -> list["Member"]:
        """Return the enclosing classes, outermost first, and then this member."""
        return [*(self.outer.nesting if self.outer else []), self]

    @property
    def binary_name(self) -> str:
        """Return a class's name in reports: `shop.CartTest$WhenEmpty`."""
        name = "$".join(outer.name for outer in self.nesting)
        return f"{self.unit.package}.{name}".lstrip(".")

    @property
    def annotations(self) -> list[Node]:
        return [
            annotation
            for holder in parts(self.node, "modifiers")
            for annotation in parts(holder, *_ANNOTATIONS)
        ]

    def annotated(self, name: str) -> Node | None:
        return next(
            (annotation for annotation in self.annotations if simple_name(annotation) == name), None
        )

    def has(self, *keywords: str) -> bool:
        holders = [self.node, *parts(self.node, "modifiers")]
        return any(
            child.child_count < 2 and code_of(child) in keywords
            for holder in holders
            for child in holder.children
        )

    @property
    def display_name(self) -> str | None:
        return (
            words_in(annotation).strip() if (annotation := self.annotated("DisplayName")) else None
        )

    @property
    def test_annotation(self) -> Node | None:
        return next(
            (
                annotation
                for annotation in self.annotations
                if _TESTS.fullmatch(simple_name(annotation))
            ),
            None,
        )

    @property
    def body(self) -> Node | None:
        holders = [self.node, *parts(self.node, "function_body")]
        kinds = ("class_body", "interface_body", "block")
        return next((body for holder in holders for body in parts(holder, *kinds)), None)

    @property
    def parameters(self) -> list[Node]:
        listed = parts(self.node, "formal_parameters", "function_value_parameters")
        return (
            parts(listed[0], "formal_parameter", "spread_parameter", "parameter") if listed else []
        )

    @property
    def parameter_types(self) -> list[str]:
        """Return the parameter types as reports spell them: no package or type arguments."""
        written = (
            code_of(parameter, "type") or code_of(parts(parameter)[-1])
            for parameter in self.parameters
        )
        return [
            re.sub(r"<.{0,500}>|(?<![\w.])[\w.]*\.|[?\s]", "", type_name) for type_name in written
        ]

    @property
    def bases(self) -> list[str]:
        written = " ".join(map(code_of, parts(self.node, *_BASES)))
        while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}", "", written)) != written:
            written = shorter
        return [
            word for word in re.findall(r"[\w.]+", written) if word not in ("extends", "implements")
        ]

    @cached_property
    def classes(self) -> list["Member"]:
        return [Member(self.unit, node, self) for node in parts(self.body, *_CLASSES)]

    @cached_property
    def methods(self) -> list["Member"]:
        nodes = parts(self.body, "method_declaration", "function_declaration")
        return [Member(self.unit, node, self) for node in nodes]


class CompilationUnit:
    def __init__(self, text: Text) -> None:
        self.text, self.is_kotlin = text, text.path.endswith(".kt")
        grammar = import_module("tree_sitter_kotlin" if self.is_kotlin else "tree_sitter_java")
        self.root = tree_of(text, grammar.language())
        self.header = parts(self.root, "package_declaration", "package_header")[:1]
        named = re.search(r"\bpackage\s+([\w.`]+)", "".join(map(code_of, self.header)))
        self.package = named[1].replace("`", "") if named else ""
        self.imports = parts(self.root, "import_declaration", "import")

    def classes(self) -> Iterator[Member]:
        """Yield every class in the file, including nested ones."""
        waiting = [Member(self, node, None) for node in parts(self.root, *_CLASSES)]
        for found in waiting:
            yield found
            waiting += found.classes

    @cached_property
    def classes_by_name(self) -> dict[str, list[Member]]:
        named: dict[str, list[Member]] = {}
        for cls in self.classes():
            named.setdefault(cls.name.rpartition("$")[2], []).append(cls)
        return named

    def meanings(self, name: str) -> list[str]:
        """Return the full names that a class's name may stand for here."""
        first, dot, rest = name.partition(".")
        if dot and first.islower():
            return [name]
        paths = [imported(node) for node in self.imports]
        own = [path for path, alias in paths if alias == first]
        packages = [self.package, *(path[:-2] for path, alias in paths if alias == "*")]
        full = own or [f"{package}.{first}".lstrip(".") for package in packages]
        return [imported + dot + rest for imported in full]


def imported(node: Node) -> tuple[str, str]:
    """Return an import's full name, and the local name that it binds."""
    found = re.match(r"import\s+(?:static\s+)?([\w.*]+)(?:\s+as\s+(\w+))?", code_of(node))
    return (found[1], found[2] or found[1].rpartition(".")[2]) if found else ("", "")


def written_name(annotation: Node) -> str:
    return re.split(r"[^\w.]", code_of(annotation).lstrip("@ "))[0]


def simple_name(annotation: Node) -> str:
    return written_name(annotation).rpartition(".")[2]


def words_in(node: Node) -> str:
    return re.sub(r"\\(.)", r"\1", "".join(_STRING.findall(code_of(node))))
