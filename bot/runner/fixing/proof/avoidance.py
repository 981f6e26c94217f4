"""Refuse a patch that passes under the trigger only by keeping out of the fault's way."""

import ast
import re

from bot.errors import BadInput
from bot.model.diagnoses import FlakeCause
from bot.model.pauses import Pause, pauses_in
from bot.runner.fixing.assertions import assertions_in, words_in
from bot.runner.fixing.functions import Definition
from bot.runner.fixing.proof.triggers import Triggered
from bot.runner.fixing.proof.versions import NOTICEABLE, Refused, Version

_DRAWING = re.compile(r"\b(?:random|rand\w*|rng|choices?|shuffle|uniform|gauss|normal)\b")
_MAKING_DISTINCT = {"sample", "uuid4", "count", "unique", "permutation", "shuffle"}
_WITH_A_MARGIN = re.compile(r"[<>]|approx|close|Almost|Less|Greater")


def check_not_avoided(old: Version, new: Version, triggered: Triggered) -> None:
    """Raise `Refused`, or `BadInput` if only a person can tell."""
    is_tests_only = all(map(old.checkout.is_test_code, new.patch.paths))
    if triggered.trigger.cause is FlakeCause.SEED:
        _check_not_pinned(old, new)
        if is_tests_only:
            _check_same_input(old, new)
    if pauses_in(triggered.trigger.changes):
        _check_not_outwaited(old, new, triggered)
        if is_tests_only:
            _check_threads_meet(old, new, triggered)


def _check_not_pinned(old: Version, new: Version) -> None:
    for path, lines in new.ran.items() if old.draws and not new.draws else ():
        module = new.functions.module(path)
        for line in lines:
            if module and _DRAWING.search(module.text.line(line).partition("#")[0]):
                raise Refused(f"The numbers drawn at {path}:{line} are pinned, which is no fix.")


def _check_same_input(old: Version, new: Version) -> None:
    """Doubt a test that no longer gives the product the input for which it was wrong.

    It may make values distinct that met by chance, or take more samples for a check with a margin.
    """
    if all(map(old.checkout.is_test_code, old.ran)):
        return
    has_margin = any(_WITH_A_MARGIN.search(found.text) for found in assertions_in(old.function))
    is_distinct = _MAKING_DISTINCT & (words_in(new.function.node) - words_in(old.function.node))
    is_narrowed = _draws(old.function) - _draws(new.function) or (
        _draws(old.function) and _filters(new.function) > _filters(old.function)
    )
    if is_narrowed and not has_margin and not is_distinct:
        raise BadInput(
            "the patch changes what is drawn, so the input that failed is no longer tried. Only a "
            "person can tell whether the product may fail on that input"
        )


def _draws(function: Definition) -> set[str]:
    calls = (node for node in function.nodes if isinstance(node, ast.Call))
    return {ast.unparse(call) for call in calls if _DRAWING.search(ast.unparse(call.func))}


def _filters(function: Definition) -> int:
    return sum(isinstance(node, ast.If | ast.IfExp | ast.While) for node in function.nodes)


def _check_not_outwaited(old: Version, new: Version, triggered: Triggered) -> None:
    slower = new.seconds - old.seconds
    runs = (triggered.run(new.patch, longer_by=1.5 * slower + 0.1) for _ in range(2))
    if slower > NOTICEABLE and all(run.failed for run in runs):
        raise Refused(f"It takes {slower:.2f} s longer, and fails again under a longer pause.")


def _check_threads_meet(old: Version, new: Version, triggered: Triggered) -> None:
    """Refuse a test whose threads raced in code that it calls, and now take turns there."""
    for site in triggered.failure.seen.get("met_at", ()) if triggered.failure else ():
        raced = old.functions.at(place := Pause.at(site).place)
        now = raced and raced.name != old.function.name and new.functions.named(raced.name)
        is_unchanged = raced and now and ast.dump(now.node) == ast.dump(raced.node)
        if is_unchanged and not any(triggered.run(new.patch).seen.get("met_at") for _ in range(3)):
            raise Refused(f"Its threads no longer meet at {place}, where the race still is.")
