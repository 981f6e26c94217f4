"""Make small faults for the code that a test runs, in a form that fits its patched version too.

They are put in by bot/runner/plugin/faults.py, which also defines the functions that they call.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from bot.markers.python.module import Module
from bot.markers.text import Splice
from bot.runner.fixing.assertions import Assertion, assertions_in, check_of, words_in
from bot.runner.fixing.functions import Definition, Functions, called

# For each kind: what goes before and after an expression, and the words for it.
_KINDS = {
    "negate": ("not (", ")", "the condition `{}` is negated"),
    "spoil": ("_flakybot_spoil((", "), {size!r})", "`{}` gives a wrong value"),
    "drop": ("None and (", ")", "the call `{}` is left out"),
    "raise": ("FloatingPointError if True else (", ")", "another error is raised for `{}`"),
    "operand": ("_flakybot_spoil((", "), {size!r})", "`{}` has a wrong value"),
}
# Leaving these out changes only when things happen, or what is printed.
_NOT_DROPPED = re.compile(
    r"sleep|join|wait\w*|acquire|release|(?:manual_)?seed|print|debug|info|warning|log|__init__"
)
_SETS_UP = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down)|pytest_")

Ran = Mapping[str, Sequence[int]]  # lines by file, in the order in which they were first reached
Source = tuple[str, str]  # a file, and what is to run in its place


@dataclass(frozen=True)
class Fault:
    function: str
    kind: str
    code: str  # the expression that it changes
    place: str  # in the old version
    occurrence: int = 0  # among the function's faults of that kind and code

    def __str__(self) -> str:
        code = self.code if len(self.code) <= 60 else f"{self.code[:57]}..."
        return f"{_KINDS[self.kind][2].format(code)} at {self.place}"

    def nodes(self, functions: Functions) -> list[ast.expr]:
        """Return what it changes in this version; nothing if a patch has taken that away."""
        if not (function := functions.named(self.function)):
            return []
        if self.kind == "operand":
            return _uses(function, self.code)
        same = [
            node
            for kind, node in _targets(function)
            if kind == self.kind and ast.unparse(node) == self.code
        ]
        return same[self.occurrence :][:1]

    def source(self, functions: Functions, size: float) -> Source:
        """`size` is how far a wrong number is off, as a share of itself."""
        before, after, _ = _KINDS[self.kind]
        function = functions.named(self.function)
        assert function
        return _wrapped(function.module, self.nodes(functions), before, after.format(size=size))


def failing(assertion: Assertion, every_time: bool) -> Source:
    """Return the source in which an assertion fails: every time, or only the first."""
    before = f"(_flakybot_fail({every_time}) or ("
    return _wrapped(assertion.function.module, [assertion.check], before, "))")


def wrong_operands(assertion: Assertion) -> list[Fault]:
    codes = dict.fromkeys(map(ast.unparse, assertion.operands))
    return [Fault(assertion.function.name, "operand", code, assertion.place) for code in codes]


def faults_in(functions: Functions, ran: Ran, test: Definition) -> list[Fault]:
    """Return faults for the lines that ran, taking turns among the functions that hold them.

    Functions that the test names come first. Fixtures get none.
    """
    reached = {
        function.name: function
        for path, lines in ran.items()
        for function in functions.of_file(path).values()
        if any(function.has_line(path, line) for line in lines) and not _sets_up(function)
    }
    named = words_in(test.node)
    ordered = sorted(reached.values(), key=lambda function: function.node.name not in named)
    each = (_faults_of(function, ran[function.module.path], test) for function in ordered)
    return list(filter(None, chain.from_iterable(zip_longest(*each))))


def _faults_of(function: Definition, lines: Sequence[int], test: Definition) -> Iterator[Fault]:
    targets = [(kind, ast.unparse(node), node) for kind, node in _targets(function)]
    for index, (kind, code, node) in reversed(list(enumerate(targets))):  # results come last
        is_nested = any(
            isinstance(outer, ast.FunctionDef | ast.AsyncFunctionDef)
            for outer in function.around(node)
        )
        is_under_test = (
            function.name != test.name or is_nested or (called(node) and kind == "spoil")
        )
        if node.lineno in lines and is_under_test:
            earlier = sum(other[:2] == (kind, code) for other in targets[:index])
            yield Fault(function.name, kind, code, f"{function.module.path}:{node.lineno}", earlier)


def _targets(function: Definition) -> Iterator[tuple[str, ast.expr]]:
    for statement in function.statements:
        match statement:
            case _ if check_of(statement):
                pass
            case ast.If(test=test):
                yield "negate", test
            case ast.Raise(exc=ast.Call() as error):
                yield "raise", error
            case ast.Expr(value=call) if called(call) and not _NOT_DROPPED.fullmatch(called(call)):
                yield "drop", call
            case ast.Return() | ast.Assign() | ast.AugAssign() | ast.AnnAssign() if statement.value:
                yield "spoil", statement.value


def _uses(function: Definition, code: str) -> list[ast.expr]:
    """Return where assertions use an expression or, if none does, where the function does."""
    uses = [
        node
        for node in function.nodes
        if isinstance(node, ast.expr)
        and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        and ast.unparse(node) == code
    ]
    asserted = {node for found in assertions_in(function) for node in ast.walk(found.check)}
    return [node for node in uses if node in asserted] or uses


def _sets_up(function: Definition) -> bool:
    decorators = map(function.module.dotted, function.node.decorator_list)
    return bool(_SETS_UP.match(function.node.name)) or any("fixture" in d for d in decorators)


def _wrapped(module: Module, nodes: Sequence[ast.expr], before: str, after: str) -> Source:
    splices = [
        Splice(at, at, text.encode())
        for node in nodes
        for at, text in ((module.start(node), before), (module.end(node), after))
    ]
    return module.path, module.text.spliced(splices).decode(errors="replace")
