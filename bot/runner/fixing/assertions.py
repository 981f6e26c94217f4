"""Find the assertions of a Python function, and the values that each one checks."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.markers.python.module import last_line
from bot.runner.fixing.functions import Definition, called

_ASSERTING = re.compile(r"_*assert|fail(?:If|Unless)")
_EXPECTING = re.compile(r"raises|warns|deprecated_call|assert")
_SEEN_THROUGH = {"abs", "all", "any", "bool", "list", "round", "set", "sorted", "tuple", "approx"}


@dataclass(frozen=True)
class Assertion:
    function: Definition
    statement: ast.stmt
    check: ast.expr  # the condition or the call

    @property
    def text(self) -> str:
        return ast.unparse(self.check)

    @property
    def place(self) -> str:
        return f"{self.function.module.path}:{self.statement.lineno}"

    @property
    def lines(self) -> range:
        return range(self.statement.lineno, last_line(self.check) + 1)

    @property
    def is_unconditional(self) -> bool:
        around = self.function.around(self.statement)
        return all(isinstance(node, ast.With | ast.AsyncWith | ast.Try) for node in around)

    @property
    def operands(self) -> list[ast.expr]:
        if isinstance(self.statement, ast.With | ast.AsyncWith):
            return []
        if isinstance(self.statement, ast.Expr):
            return [node for part in _arguments(self.check)[:2] for node in _operands(part)]
        return list(_operands(self.check))

    @property
    def cannot_fail(self) -> bool:
        is_a_call = called(self.check) == "assertTrue"
        conditions = _arguments(self.check)[:1] if is_a_call else [self.check]
        return not isinstance(self.statement, ast.If) and any(map(_is_always_true, conditions))


def assertions_in(function: Definition) -> list[Assertion]:
    checks = ((statement, check_of(statement)) for statement in function.statements)
    return [Assertion(function, statement, check) for statement, check in checks if check]


def check_of(statement: ast.stmt) -> ast.expr | None:
    """Return the condition or the call by which a statement asserts something, if it does."""
    match statement:
        case ast.Assert(test=test):
            return test
        case ast.Expr(value=value) if _ASSERTING.match(called(value)):
            return value
        case ast.If(test=test, body=[only]) if _fails(only):
            return test
        case ast.With(items=items) | ast.AsyncWith(items=items):
            managers = (item.context_expr for item in items)
            return next((call for call in managers if _EXPECTING.match(called(call))), None)
    return None


def words_in(node: ast.AST) -> set[str]:
    """Return the names, attributes and strings in some code, apart from Python's own."""
    words = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.add(word)
    plain = {"self", "pytest", *vars(builtins)}
    return {word for word in words - plain if not _ASSERTING.match(word)}


def _fails(statement: ast.stmt) -> bool:
    is_raised = isinstance(statement, ast.Raise) and "AssertionError" in ast.unparse(statement)
    return is_raised or called(statement) == "fail"


def _arguments(call: ast.expr) -> list[ast.expr]:
    call = call.value if isinstance(call, ast.Await) else call
    return call.args if isinstance(call, ast.Call) else []


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    parts: list[ast.expr] = []
    match node:
        case ast.Compare(left, _, comparators):
            parts = [left, *comparators]
        case ast.BoolOp(values=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            pass
        case ast.BinOp(left, _, right):
            parts = [left, right]
        case ast.UnaryOp(operand=part) | ast.GeneratorExp(elt=part) | ast.ListComp(elt=part):
            parts = [part]
        case ast.Call(args=arguments) if called(node) in _SEEN_THROUGH:
            parts = arguments[:1]
        case ast.Call(args=arguments) if called(node) in ("isclose", "allclose"):
            parts = arguments[:2]
        case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call() | ast.Await():
            yield node
    for part in parts:
        yield from _operands(part)


def _is_always_true(condition: ast.expr) -> bool:
    match condition:
        case ast.Constant(value=value):
            return bool(value)
        case ast.Tuple(elts=[_, *_]):
            return True
        case ast.BoolOp(ast.Or(), values):
            return any(map(_is_always_true, values))
        case ast.Compare(ast.Name(id=left), [ast.Eq() | ast.Is()], [ast.Name(id=right)]):
            return left == right
    return False
