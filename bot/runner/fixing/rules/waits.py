"""Wait for what a test needs, with a join, a poll or a generous timeout, in place of a sleep."""

import ast
import copy
from collections.abc import Iterator

from bot.markers.python.module import keyword
from bot.model.pauses import Pause, pauses_in
from bot.runner.fixing.assertions import check_of
from bot.runner.fixing.functions import Definition, called, number, split_place
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor

GENEROUS = 10  # seconds
POLL = 0.01
_TIMED = {"wait": 0, "join": 0, "result": 0, "timeout": 0, "wait_for": 1, "get": 9, "acquire": 9}
_OPPOSITES: dict[type, type] = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
_OPPOSITES |= {ast.Is: ast.IsNot, ast.In: ast.NotIn}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_OPERATORS = {
    "assertEqual": "{} == {}",
    "assertNotEqual": "{} != {}",
    "assertIs": "{} is {}",
    "assertIn": "{} in {}",
    "assertNotIn": "{} not in {}",
    "assertGreater": "{} > {}",
    "assertGreaterEqual": "{} >= {}",
    "assertTrue": "{}",
    "assertFalse": "not {}",
    "assertIsNone": "{} is None",
    "assertIsNotNone": "{} is not None",
}


def wait_for_it(case: Case) -> Iterator[Candidate]:
    pauses = pauses_in(case.weakness.trigger.changes)
    if not pauses or not case.failing:
        return
    function, failing = case.failing
    block = _block(function, failing)
    sleeps = [node for node in block[: block.index(failing)] if called(node) == "sleep"]
    if sleeps and function.module.stands_alone(sleeps[-1]):
        yield from _joins(case, function, sleeps[-1])
        yield from _polls(case, function, block[block.index(sleeps[-1]) :], failing)
    yield from _timeouts(case, function)
    met = [Pause.at(site).place for site in case.failure.seen["met_at"]] if case.failure else []
    if places := [place for place in met if not function.has_line(*split_place(place))]:
        case.reasons.append(f"Two threads are at {places[0]} at once, in the code under test.")
    elif places := [pause.place for pause in pauses if not case.is_in_tests(pause.place)]:
        case.reasons.append(f"What makes it fail is a pause in the product's code, at {places[0]}.")


def _joins(case: Case, function: Definition, sleep: ast.stmt) -> Iterator[Candidate]:
    threads = [
        ast.unparse(node.targets[0])
        for node in function.statements
        if isinstance(node, ast.Assign) and node.lineno < sleep.lineno
        if called(node.value) in ("Thread", "Timer", "Process")
    ]
    # One that runs until it is told to stop is joined further down, if at all.
    source = function.module.source(function.node)
    if threads and not any(f"{name}.join(" in source or "daemon" in source for name in threads):
        editor = case.editor(function.module.path)
        editor.replace_statement(sleep, [f"{name}.join(timeout={GENEROUS})" for name in threads])
        yield case.candidate(
            "The test now waits for the thread to end, in place of a sleep.", editor
        )


def _polls(
    case: Case, function: Definition, block: list[ast.stmt], failing: ast.stmt
) -> Iterator[Candidate]:
    """Poll until the failing assertion holds, or else until all those after the sleep do."""
    sleep, *rest = block
    values: dict[str, ast.expr] = {}
    conditions: dict[ast.stmt, ast.expr] = {}
    for statement in rest:
        if condition := _condition(statement):
            conditions[statement] = _Inliner(values).visit(copy.deepcopy(condition))
        elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            values[statement.targets[0].id] = _Inliner(values).visit(copy.deepcopy(statement.value))
        else:
            break
    if failing not in conditions:
        return
    choices = [ast.BoolOp(ast.And(), list(conditions.values()))] * (1 < len(conditions) < 4)
    for condition in (*choices, conditions[failing]):
        editor = case.editor(function.module.path)
        editor.replace_statement(sleep, _poll(editor, sleep, condition))
        does = f"The test now polls for up to {GENEROUS} s until {ast.unparse(condition)}"
        yield case.candidate(f"{does}, in place of a sleep.", editor)


def _poll(editor: Editor, sleep: ast.stmt, condition: ast.expr) -> list[str]:
    now, indent = editor.spell("time.monotonic") + "()", editor.module.text.indent(sleep.lineno)
    pause = ast.unparse(sleep).partition("(")[0]
    unmet = ast.unparse(_negated(condition))
    unmet = unmet if '"' in unmet else unmet.replace("'", editor.style.quote)
    lines = [f"while {unmet} and {now} < deadline:"]
    if not editor.style.fits(indent + lines[0]):
        terms = [f"    {unmet} and {now} < deadline"]
        if not editor.style.fits(indent + terms[0]):
            terms = [f"    {unmet}", f"    and {now} < deadline"]
        lines = ["while (", *terms, "):"]
    return [f"deadline = {now} + {GENEROUS}", *lines, f"    {pause}({POLL})"]


def _timeouts(case: Case, function: Definition) -> Iterator[Candidate]:
    """Raise one short timeout at a time: the test may expect another to run out."""
    for holder in {test.name: test for test in filter(None, [function, case.test])}.values():
        for call in holder.nodes:
            if not isinstance(call, ast.Call):
                continue
            given = keyword(call, "timeout")
            positional = call.args[_TIMED.get(called(call), len(call.args)) :][:1]
            for node in [given.value] if given else positional:
                if 0 < (seconds := number(holder.module, node) or 0) < GENEROUS:
                    editor = case.editor(holder.module.path)
                    editor.replace(node, str(GENEROUS))
                    does = (
                        f"The test now allows {called(call)} {GENEROUS} s in place of {seconds:g}"
                    )
                    yield case.candidate(f"{does}. It waits no longer than it has to.", editor)


def _condition(statement: ast.stmt) -> ast.expr | None:
    match check_of(statement):
        case ast.Call(ast.Attribute(mock, name)) if name.startswith("assert_called"):
            return ast.Attribute(mock, "called")
        case ast.Call(args=arguments) as call if isinstance(statement, ast.Expr):
            form = _OPERATORS.get(called(call), "")
            operands = [f"({ast.unparse(argument)})" for argument in arguments]
            is_known = form and len(operands) >= form.count("{}")
            return ast.parse(form.format(*operands), mode="eval").body if is_known else None
        case condition if isinstance(statement, ast.Assert):
            return condition
    return None


def _negated(condition: ast.expr) -> ast.expr:
    match condition:
        case ast.UnaryOp(ast.Not(), inner) if not isinstance(inner, ast.BoolOp):
            return inner
        case ast.Compare(left, [operator], right) if type(operator) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(operator)]()], right)
    return ast.UnaryOp(ast.Not(), condition)


def _block(function: Definition, statement: ast.stmt) -> list[ast.stmt]:
    parent = function.parents[statement]
    blocks = (getattr(parent, name, []) for name in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if statement in block)


class _Inliner(ast.NodeTransformer):
    """Puts the expressions that give names their values in place of those names."""

    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)
