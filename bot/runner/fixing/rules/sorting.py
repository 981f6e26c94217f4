"""Sort a listing or a set where the test depends on its order."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.assertions import check_of, words_in
from bot.runner.fixing.functions import Definition, called, split_place
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor

MOST_GUESSES = 6
_LISTINGS = ("listdir", "glob", "iglob", "rglob", "iterdir")
_ORDERING = ("list", "tuple", "join", "iter", "zip", "enumerate")


def sort(case: Case) -> Iterator[Candidate]:
    is_listing = case.weakness.cause is FlakeCause.FILE_ORDER
    in_product = [place for place in case.weakness.where if not case.is_in_tests(place)]
    caution = ""
    if is_listing and in_product:
        caution = f" If its users need an order too, sort at {in_product[0]} instead."
        case.reasons.append(f"The folder is listed in the product's code, at {in_product[0]}.")
    elif is_listing:
        yield from _listings(case)
    if not case.failing:
        return
    function, statement = case.failing
    if editor := _in_any_order(case, function, statement):
        yield case.candidate(f"The assertion now holds for any order.{caution}", editor)
    for node in list(_iterated(function, statement))[:MOST_GUESSES]:
        _sort(editor := case.editor(function.module.path), function, node)
        yield case.candidate(f"The test now sorts {ast.unparse(node)}.{caution}", editor)


def _listings(case: Case) -> Iterator[Candidate]:
    """Sort each listing that the diagnosis names, and the test's other ones."""
    functions = filter(None, [*map(case.functions.at, case.weakness.where), case.test])
    editors: dict[str, Editor] = {}
    lines = set(map(split_place, case.weakness.where))
    for function in {function.name: function for function in functions}.values():
        path = function.module.path
        for node in function.nodes:
            if isinstance(node, ast.Call) and called(node) in _LISTINGS:
                is_sorted = called(function.parents[node]) in ("sorted", "set", "len")
                if not is_sorted and ((path, node.lineno) in lines or function == case.test):
                    _sort(editors.setdefault(path, case.editor(path)), function, node)
    if editors:
        yield case.candidate("The test now sorts the listing of the folder.", *editors.values())


def _in_any_order(case: Case, function: Definition, statement: ast.stmt) -> Editor | None:
    editor = case.editor(function.module.path)
    match check_of(statement):
        case ast.Call(ast.Attribute(holder, "assertEqual" | "assertListEqual") as method):
            editor.replace(method, f"{function.module.source(holder)}.assertCountEqual")
        case ast.Compare(left, [ast.Eq()], [right]) if not any(map(_is_scalar, (left, right))):
            for side in (left, right):
                if not _is_sorted(side):
                    _sort(editor, function, side)
        case _:
            return None
    return editor


def _iterated(function: Definition, failing: ast.stmt) -> Iterator[ast.expr]:
    """Yield what the test takes an order from, nearest to the failure first."""
    for statement in reversed([s for s in function.statements if s.lineno <= failing.lineno]):
        for node in ast.walk(statement) if not hasattr(statement, "body") else [statement]:
            match node:
                case ast.For(iter=source) | ast.comprehension(iter=source):
                    yield source
                case ast.Call(args=[source, *_]) if called(node) in _ORDERING:
                    yield from [source] * (not isinstance(source, ast.GeneratorExp))
                case ast.Subscript(ast.Call() as source, ast.Constant(value=int())):
                    yield from [source] * (called(source) not in _ORDERING)
                case ast.Assign([target], ast.Call() as source) if called(source) not in _ORDERING:
                    yield from [source] * bool(words_in(target) & words_in(failing))


def _sort(editor: Editor, function: Definition, node: ast.expr) -> None:
    parent = function.parents[node]
    for call in (parent, node):
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "list":
            return editor.replace(call.func, "sorted")
    return editor.wrap(node, "sorted")


def _is_scalar(node: ast.expr) -> bool:
    """Return whether sorting it would lose something, such as a string's spelling."""
    return isinstance(node, ast.Constant | ast.JoinedStr | ast.Dict)


def _is_sorted(node: ast.expr) -> bool:
    with suppress(ValueError, TypeError):
        return isinstance(value := ast.literal_eval(node), list) and value == sorted(value)
    return called(node) == "sorted"
