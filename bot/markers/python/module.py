"""Look up name bindings, imports and node positions in one parsed Python file."""

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

from bot.markers.python.parsing import parse
from bot.markers.text import Text

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
Placed: TypeAlias = ast.stmt | ast.expr | ast.keyword


class Module:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.path = text.path
        self.tree = parse(text)
        self._scopes: dict[ast.AST, dict[str, list[ast.stmt]]] = {}

    def bindings(self, owner: ast.ClassDef | None = None) -> dict[str, list[ast.stmt]]:
        """Return the statements that bind each name in a class or the module, in order."""
        holder = owner or self.tree
        if holder not in self._scopes:
            scope = self._scopes[holder] = {}
            for statement in statements(holder.body):
                for name in _bound_by(statement):
                    scope.setdefault(name, []).append(statement)
        return self._scopes[holder]

    @cached_property
    def imported(self) -> dict[str, str]:
        """Map local names to what they import. A relative import keeps its leading dots."""
        return {
            name: origin
            for statement in statements(self.tree.body)
            for name, origin in imports_of(statement).items()
        }

    def imports(self, package: str) -> bool:
        return any(origin.partition(".")[0] == package for origin in self.imported.values())

    def dotted(self, node: ast.expr) -> str:
        """Return the full name of a name or call, such as `pytest.mark.skip`, resolving imports."""
        head, dot, rest = spelling(node.func if isinstance(node, ast.Call) else node).partition(".")
        return self.imported.get(head, head) + dot + rest

    def assigned(self, node: ast.expr) -> ast.expr:
        """Return the value of a name that the module binds once, or else the node itself."""
        match self.bindings().get(node.id) if isinstance(node, ast.Name) else None:
            case [ast.Assign(targets=[ast.Name()], value=value)]:
                return value
        return node

    def classes(self) -> list[tuple[ast.ClassDef, ...]]:
        """Return each class as a tuple of its enclosing classes and then itself."""
        return self._all_classes

    @cached_property
    def _all_classes(self) -> list[tuple[ast.ClassDef, ...]]:
        return list(_classes(self.tree.body, ()))

    def start(self, node: Placed) -> int:
        return self.text.start_of(node.lineno) + node.col_offset

    def end(self, node: Placed) -> int:
        return self.text.start_of(last_line(node)) + (node.end_col_offset or 0)

    def source(self, node: Placed) -> str:
        return self.text.between(self.start(node), self.end(node))

    def first_line(self, node: ast.stmt) -> int:
        decorators = getattr(node, "decorator_list", None)
        return self.decorator_lines(decorators[0])[0] if decorators else node.lineno

    def decorator_lines(self, decorator: ast.expr) -> tuple[int, int]:
        """Return a decorator's first and last line, including any brackets around it."""
        first, last = decorator.lineno, last_line(decorator)
        while not self.text.line(first).lstrip().startswith("@"):
            first -= 1
        if first < decorator.lineno and self.text.line(last + 1).lstrip().startswith(")"):
            last += 1
        return first, last

    def stands_alone(self, node: ast.stmt) -> bool:
        after = self.text.rest_of_line(self.end(node))
        return self.text.starts_a_line(self.start(node)) and after[:1] in ("", "#")


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def spelling(node: ast.expr) -> str:
    names = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        names += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(names)])


def keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((given for given in call.keywords if given.arg == name), None)


def statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield one scope's statements, including those inside `if`, `try`, `with` and loops."""
    waiting = list(reversed(body))
    while waiting:
        yield (statement := waiting.pop())
        if not isinstance(statement, Function | ast.ClassDef):
            for part in reversed((statement, *getattr(statement, "handlers", ()))):
                for block in ("finalbody", "orelse", "body"):
                    waiting += reversed(getattr(part, block, ()))


def without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    match body:
        case [ast.Expr(value=ast.Constant(value=str())), *rest]:
            return rest
    return body


def imports_of(statement: ast.stmt) -> dict[str, str]:
    if isinstance(statement, ast.Import):
        names = [(alias.asname, alias.name, alias.name.split(".")[0]) for alias in statement.names]
        return {local or top: name if local else top for local, name, top in names}
    if isinstance(statement, ast.ImportFrom):
        package = "." * statement.level + (f"{statement.module}." if statement.module else "")
        return {alias.asname or alias.name: package + alias.name for alias in statement.names}
    return {}


def rewrapped(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the name and the decorator of `name = decorator(...)(name)`."""
    match statement:
        case ast.Assign(
            targets=[ast.Name(id=name)],
            value=ast.Call(func=ast.Call() as decorator, args=[ast.Name(id=wrapped)]),
        ) if name == wrapped:
            return name, decorator
    return None


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Assign(targets=targets) if not rewrapped(statement):
            names = (node for target in targets for node in getattr(target, "elts", [target]))
            return [node.id for node in names if isinstance(node, ast.Name)]
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
            return [name]
    return list(imports_of(statement))


def _classes(
    body: Sequence[ast.stmt], outer: tuple[ast.ClassDef, ...]
) -> Iterator[tuple[ast.ClassDef, ...]]:
    for statement in statements(body):
        if isinstance(statement, ast.ClassDef):
            yield (*outer, statement)
            yield from _classes(statement.body, (*outer, statement))
