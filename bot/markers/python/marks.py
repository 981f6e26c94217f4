"""Recognise skips and xfails in Python source, whether the bot or a person wrote them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bot.markers.python.module import Function, Module, keyword, last_line, rewrapped, spelling
from bot.markers.reasons import read_skip
from bot.markers.values import Skip

_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest")


@dataclass(frozen=True)
class Mark:
    skip: Skip
    node: ast.expr | ast.stmt  # a decorator, a statement, or one of a parameter's marks
    condition: str = ""
    parameter: ast.Call | None = None  # the `pytest.param` that holds it
    only_class: str | None = None  # from `if type(self) is Class`

    def seen_from(self, test: str, shared: bool) -> "Mark":
        return replace(self, skip=replace(self.skip, test=test, shared=shared))


class _Meaning(NamedTuple):
    reason: str
    condition: str
    xfail: bool


def on_function(module: Module, function: Function, test: str) -> list[Mark]:
    return [
        *_on_decorators(module, function.decorator_list, test),
        *_on_parameters(module, function, test),
        *_in_body(module, function.body, test),
    ]


def on_scope(module: Module, owner: ast.ClassDef | None, name: str) -> list[Mark]:
    """Return the skips that cover the class `owner`, or the whole file if it is None."""
    if owner:
        marks = list(_on_decorators(module, owner.decorator_list, name))
    else:
        marks = list(_in_body(module, module.tree.body, name))
    for statement in module.bindings(owner).get("pytestmark", []):
        if isinstance(statement, ast.Assign):
            marks += _on_decorators(module, _listed(statement.value), name)
    return [mark.seen_from(name, shared=True) for mark in marks]


def on_names(module: Module) -> Iterator[Mark]:
    """Yield the skips written as `test_a = unittest.skip(...)(test_a)`."""
    for statement in module.tree.body:
        if (found := rewrapped(statement)) and (meaning := _meaning(module, found[1])):
            yield _mark(module, statement, f"{module.path}::{found[0]}", meaning)


def _listed(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _mark(module: Module, node: ast.expr | ast.stmt, test: str, meaning: _Meaning) -> Mark:
    comments = module.text.comments(node.lineno, last_line(node), "#")
    reason, condition, xfail = meaning
    skip = read_skip(test, node.lineno, reason, comments, conditional=bool(condition), xfail=xfail)
    return Mark(skip, node, condition)


def _on_decorators(module: Module, nodes: Sequence[ast.expr], test: str) -> Iterator[Mark]:
    for node in nodes:
        if meaning := _meaning(module, node):
            yield _mark(module, node, test, meaning)


def _on_parameters(module: Module, function: Function, test: str) -> Iterator[Mark]:
    for decorator in function.decorator_list:
        if module.dotted(decorator).endswith("parametrize"):
            for node in ast.walk(decorator):
                if isinstance(node, ast.Call) and (marks := keyword(node, "marks")):
                    for mark in _on_decorators(module, _listed(marks.value), test):
                        yield replace(
                            mark, skip=replace(mark.skip, conditional=True), parameter=node
                        )


def _meaning(module: Module, node: ast.expr) -> _Meaning | None:
    node = module.assigned(node)
    name = module.dotted(node).rpartition(".")[2].lower()
    xfail = name in ("xfail", "expectedfailure")
    if not (xfail or name.startswith("skip")):
        return None
    arguments = list(node.args) if isinstance(node, ast.Call) else []
    if isinstance(node, ast.Call) and (given := keyword(node, "condition")):
        arguments.insert(0, given.value)
    if name == "skip" or (xfail and not arguments):
        condition = ""
    elif name in ("skipif", "xfail") and arguments:
        condition = ast.unparse(arguments.pop(0))
    else:
        condition = name
    return _Meaning(
        _reason(module, node, arguments), "" if condition == "True" else condition, xfail
    )


def _reason(module: Module, node: ast.expr, arguments: Sequence[ast.expr]) -> str:
    given = isinstance(node, ast.Call) and (keyword(node, "reason") or keyword(node, "msg"))
    said = [given.value] if given else arguments[-1:]
    parts = (part for argument in said for part in ast.walk(module.assigned(argument)))
    strings = [p for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
    return "".join(str(p.value) for p in sorted(strings, key=lambda p: (p.lineno, p.col_offset)))


def _in_body(module: Module, body: Sequence[ast.stmt], test: str) -> Iterator[Mark]:
    for statement in body:
        terms, inner = [], statement
        if isinstance(statement, ast.If) and len(statement.body) == 1 and not statement.orelse:
            inner, terms = statement.body[0], [statement.test]
            if isinstance(statement.test, ast.BoolOp) and isinstance(statement.test.op, ast.And):
                terms = statement.test.values
        if (call := _skipping_call(module, inner)) is None:
            continue
        only_class = next(filter(None, map(_only_class, terms)), None)
        condition = " and ".join(
            ast.unparse(term)
            for term in terms
            if not _only_class(term) and not ast.unparse(term).startswith("self.id().endswith(")
        )
        reason = _reason(module, call, getattr(call, "args", []))
        meaning = _Meaning(reason, condition, module.dotted(call).endswith("xfail"))
        yield replace(_mark(module, statement, test, meaning), only_class=only_class)


def _skipping_call(module: Module, statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Expr(value=ast.Call() as call) if module.dotted(call) in _CALLS:
            return call
        case ast.Raise(exc=ast.expr() as error) if module.dotted(error).endswith("SkipTest"):
            return error
    return None


def _only_class(term: ast.expr) -> str | None:
    match term:
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="type")), ops=[ast.Is()], comparators=[named]
        ):
            return spelling(named)
    return None
