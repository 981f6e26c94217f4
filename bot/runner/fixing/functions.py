"""Find the functions of Python files by their names, so that two versions can be compared."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from bot.errors import BadInput
from bot.markers.files import Files
from bot.markers.python.locating import places_of
from bot.markers.python.module import Function, Module, last_line, spelling, statements
from bot.markers.values import Target
from bot.model.names import without_case


@dataclass(frozen=True)
class Definition:
    """A function or method, with all that is nested in it."""

    module: Module
    node: Function
    classes: tuple[ast.ClassDef, ...] = ()

    @property
    def name(self) -> str:
        """Return its id, as in `test_a.py::Cart::test_total`."""
        return "::".join([self.module.path, *(cls.name for cls in self.classes), self.node.name])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Return the nodes of its body in the order of the source, but none inside an f-string."""
        return [node for statement in self.node.body for node in _walk(statement)]

    @property
    def statements(self) -> list[ast.stmt]:
        return [node for node in self.nodes if isinstance(node, ast.stmt)]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.node) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that hold this one, innermost first, short of the function itself."""
        while (node := self.parents[node]) is not self.node:
            yield node

    def has_line(self, path: str, line: int) -> bool:
        return path == self.module.path and self.node.lineno <= line <= last_line(self.node)

    def statement_at(self, line: int) -> ast.stmt | None:
        """Return the innermost statement that covers a line."""
        covering = [node for node in self.statements if node.lineno <= line <= last_line(node)]
        return covering[-1] if covering else None


class Functions:
    """The functions of one version of a checkout. A file that does not parse has none."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._modules: dict[str, Module | None] = {}
        self._by_file: dict[str, dict[str, Definition]] = {}

    def module(self, path: str) -> Module | None:
        if path not in self._modules:
            self._modules[path] = None
            with suppress(BadInput):
                if path.endswith(".py"):
                    self._modules[path] = Module(self.files.text(path))
        return self._modules[path]

    def of_file(self, path: str) -> dict[str, Definition]:
        if path not in self._by_file:
            module = self.module(path)
            found = [
                Definition(module, node, classes)
                for module in filter(None, [module])
                for classes in ((), *module.classes())
                for node in statements(classes[-1].body if classes else module.tree.body)
                if isinstance(node, Function)
            ]
            self._by_file[path] = {function.name: function for function in found}
        return self._by_file[path]

    def named(self, name: str) -> Definition | None:
        return self.of_file(name.partition("::")[0]).get(name)

    def at(self, place: str) -> Definition | None:
        """Return the function that holds a `file:line`."""
        path, line = split_place(place)
        functions = self.of_file(path).values()
        return next((function for function in functions if function.has_line(path, line)), None)

    def of_test(self, test: str) -> Definition | None:
        """Return a test's function, which its class may have inherited."""
        if found := self.named(without_case(test)):
            return found
        with suppress(BadInput):
            for place in places_of(self.files, Target(test))[:1]:
                return self.at(f"{place.defined_in.path}:{place.function.lineno}")
        return None


def split_place(place: str) -> tuple[str, int]:
    path, _, line = place.rpartition(":")
    return path, int(line) if line.isdecimal() else 0


def called(node: ast.AST) -> str:
    """Return the last name of what a call or a statement of one calls, or "" for another node."""
    while isinstance(node, ast.Expr | ast.Await):
        node = node.value
    return spelling(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def number(module: Module, node: ast.expr) -> float | None:
    """Return the value of a number, or of a name to which the module gives one."""
    match module.assigned(node):
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as value)):
            return -value
    return None


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
        yield from _walk(child)
