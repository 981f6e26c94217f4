"""Widen a numeric tolerance to the measured spread of the error, unless the error shows a bug."""

import ast
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from bot.markers.python.module import Module
from bot.runner import seeds
from bot.runner.diagnosis.chance import SWEEP_SECONDS
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.assertions import check_of
from bot.runner.fixing.functions import Definition, called, number
from bot.runner.fixing.proof.still_tests import LEEWAY
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.editor import Editor
from bot.templates.words import count
from bot.triage.tolerances import FEWEST_ERRORS, has_outlier, rounded_up, safe_bound

ENOUGH_FAILURES = 20
SEARCH_SHARE = 0.25  # of the time that is left
FACTORS = [LEEWAY ** (step / 64) for step in range(1, 65)]
_OPTION = re.compile(r"abs|rel|[ar]tol|(?:abs|rel)_tol|delta|tol(?:erance)?|eps(?:ilon)?")
_DEFAULTS = {"approx": ("rel", 1e-6), "assert_allclose": ("rtol", 1e-7), "allclose": ("rtol", 1e-5)}
_AN_ERROR = re.compile(r"(?i)abs|err|diff|norm|dist|dev|delta")

Widening = Callable[[Editor, float], None]


def widen(case: Case) -> Iterator[Candidate]:
    function, statement = case.failing or (None, None)
    check = statement and check_of(statement)
    if not function or not check or not (widenings := list(_widenings(function, check))):
        places = [place for place in case.failed_in[-1:] if not case.is_in_tests(place)]
        case.reasons += [f"The error is raised in the product's code, at {p}." for p in places]
        return

    def widened(factor: float) -> Editor:
        editor = case.editor(function.module.path)
        for widening in widenings:
            widening(editor, factor)
        return editor

    def passes(conditions: Conditions, factor: float) -> bool:
        fault = function.module.path, widened(factor).source(), ()
        return not case.checkout.lab(case.base).run(conditions, fault=fault).failed

    case.checkout.doing = "Measuring the spread of the error"
    failing, runs = _failing_seeds(case)
    errors = []  # in multiples of the tolerance
    for conditions in failing:
        step = bisect_left(FACTORS, True, key=lambda factor: passes(conditions, factor))
        errors.append(FACTORS[step] if step < len(FACTORS) else float("inf"))
        if errors[-1] > LEEWAY:
            break
    errors.sort()
    if errors[-1] > LEEWAY or has_outlier(errors, limit=1):
        size = f"over {LEEWAY}" if errors[-1] > LEEWAY else f"{errors[-1]:.2g}"
        case.reasons.append(
            f"An error of {size} times the tolerance is far outside the spread of the others, so "
            "it is a bug and not rounding or chance. It gets no wider tolerance."
        )
    elif len(errors) < FEWEST_ERRORS:
        case.reasons.append(
            f"{count(len(errors), 'failure')} in {count(runs, 'run')} cannot show the spread of "
            "the error. A larger --budget may."
        )
    elif (factor := safe_bound(errors, runs * len(errors) // len(failing))) > LEEWAY:
        case.reasons.append(f"A tolerance that holds would be {factor:g} times as wide.")
    else:
        does = (
            f"The tolerance is now {factor:g} times as wide. In {count(len(errors), 'failure')} "
            f"the error was at most {errors[-1]:.2g} times the old one. By their tail, the new one "
            "holds in all but one run in a million."
        )
        yield case.candidate(does, widened(factor))


def _failing_seeds(case: Case) -> tuple[list[Conditions], int]:
    """Return seeds with which the test fails in the same way, and how many runs found them."""
    lab, is_late = case.checkout.lab(case.base), case.checkout.deadline(SEARCH_SHARE)
    found, runs = [case.forced], 1
    while len(found) < ENOUGH_FAILURES and not is_late():
        start = case.control.seeded(seeds.OURS, seeds.draw(lab.driver.setup))
        seen = lab.run(start, sweep=SWEEP_SECONDS).seen
        runs += seen.get("swept", 0)
        found += [start.seeded(seeds.OURS, seed) for seed, *_ in seen.get("leads", ())]
    same = [c for c in found if lab.run(c).seen.get("failed_in") == case.failed_in]
    return same or found[:1], runs


def _widenings(function: Definition, check: ast.expr) -> Iterator[Widening]:
    """Yield a way to widen each tolerance that an assertion states or takes by default."""
    module = function.module
    for node in ast.walk(check):
        match node:
            case ast.Call(keywords=keywords, args=arguments):
                options = [k.value for k in keywords if _OPTION.fullmatch(k.arg or "")]
                options += arguments[1:2] * (called(node) == "approx")
                is_less = called(node) in ("assertLess", "assertLessEqual")
                options += arguments[1:2] * (is_less and _is_an_error(function, arguments[0]))
                yield from filter(None, (_scaling(function, option) for option in options))
                places = [k for k in keywords if k.arg == "places" and number(module, k.value)]
                yield from (_as_delta(module, given) for given in places)
                if not options and len(arguments) <= 2 and called(node) in _DEFAULTS:
                    yield _stating(node, *_DEFAULTS[called(node)])
            case ast.Compare(left, [ast.Lt() | ast.LtE()], [limit]) if _is_an_error(function, left):
                yield from filter(None, [_scaling(function, limit)])
            case ast.Compare(low, [ast.Lt() | ast.LtE(), ast.Lt() | ast.LtE()], [_, high]):
                ends = [number(module, end) for end in (low, high)]
                if ends[0] is not None and ends[1] is not None:
                    middle = (ends[0] + ends[1]) / 2
                    yield from filter(
                        None, (_scaling(function, end, middle) for end in (low, high))
                    )


def _is_an_error(function: Definition, node: ast.expr) -> bool:
    return bool(_AN_ERROR.search(ast.unparse(node) + ast.unparse(_local_value(function, node))))


def _local_value(function: Definition, node: ast.expr) -> ast.expr:
    values = [
        statement.value
        for statement in function.statements
        if isinstance(statement, ast.Assign)
        and ast.unparse(statement.targets[0]) == ast.unparse(node)
    ]
    return values[0] if len(values) == 1 else node


def _scaling(function: Definition, node: ast.expr, middle: float = 0) -> Widening | None:
    node = _local_value(function, node)
    if (value := number(function.module, node)) is None or value == middle:
        return None
    side = 1 if value > middle else -1

    def widening(editor: Editor, factor: float) -> None:
        editor.replace(node, f"{middle + side * rounded_up(abs(value - middle) * factor):g}")

    return widening


def _as_delta(module: Module, places: ast.keyword) -> Widening:
    delta = 0.5 * 10 ** -(number(module, places.value) or 0)
    return lambda editor, factor: editor.replace(places, f"delta={rounded_up(delta * factor):g}")


def _stating(call: ast.Call, option: str, default: float) -> Widening:
    return lambda editor, by: editor.add_argument(call, f"{option}={rounded_up(default * by):g}")
