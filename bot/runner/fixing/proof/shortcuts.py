"""Read a patch for what is no fix: a skip, a retry, a swallowed error, a longer sleep and so on.

This names the common ones at once. still_tests.py finds their effects, however they are written.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from bot.markers.python.module import Module
from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.assertions import assertions_in, check_of
from bot.runner.fixing.functions import Definition, Functions, called, number
from bot.runner.fixing.patches import Patch

_SKIP = re.compile(r"(?i)(?:pytest|unittest|self)\b.*\.(?:\w*skip\w*|xfail|expectedFailure)")
_RETRY = re.compile(r"(?i)(?:.*\.)?(?:flaky|\w*retr(?:y|ies)\w*|\w*rerun\w*)")
_SEEDING = re.compile(r"\w*seed\w*|set_?state|Random|RandomState|default_rng|PRNGKey")
_SEED_OPTIONS = ("seed", "random_state", "derandomize")
_OUTSIDE_PYTHON = {
    "it has CI retry or leave out tests": r"\breruns\b|--force-flaky|--retries|--deselect|--ignore",
    "it pins a seed": r"PYTHONHASHSEED|randomly.seed|hypothesis-seed|no:randomly",
}
_LOOKING_FOR_US = rb"(?i)flakybot_|_flakybot|sys\.get(?:trace|profile)"
_BROAD = re.compile(r"\b(?:BaseException|Exception|AssertionError)\b|^$")
_CONFIG = (".cfg", ".ini", ".toml", ".yml", ".yaml")


def shortcut(
    patch: Patch, cause: FlakeCause, old: Functions, new: Functions, is_test: Callable[[str], bool]
) -> str:
    """Return the first such thing that the patch adds, in a sentence, or "" if it adds none."""
    found = (_in_file(path, patch, cause, old, new, is_test(path)) for path in patch.paths)
    what, place = next(chain.from_iterable(found), ("", ""))
    return what and f"At {place} {what}, which is no fix."


def _in_file(
    path: str, patch: Patch, cause: FlakeCause, old: Functions, new: Functions, is_test: bool
) -> Iterator[tuple[str, str]]:
    def adds(pattern: bytes) -> bool:
        before, after = (
            re.findall(pattern, side[path] or b"") for side in (patch.before, patch.after)
        )
        return len(after) > len(before)

    if path.endswith(_CONFIG):
        yield from ((what, path) for what, text in _OUTSIDE_PYTHON.items() if adds(text.encode()))
    if not (module := new.module(path)):
        return
    if adds(_LOOKING_FOR_US):
        yield "it checks whether it is being watched", path
    had = Counter(text for text, *_ in _signs(old, path, cause, is_test))
    for text, what, node in _signs(new, path, cause, is_test):
        had[text] -= 1
        if had[text] < 0:
            yield what, f"{path}:{node.lineno}"
    for name, function in new.of_file(path).items():
        if earlier := old.named(name):
            for what, statement in _wrappers(earlier, function, cause, is_test):
                yield what, f"{path}:{statement.lineno}"
    sleeps = _sleeps(new, path)
    if sum(sleeps.values()) > sum(_sleeps(old, path).values()) + 1e-9:
        longest = max(sleeps, key=sleeps.__getitem__)
        yield "it sleeps longer", f"{module.path}:{longest.lineno}"


def _signs(
    functions: Functions, path: str, cause: FlakeCause, is_test: bool
) -> Iterator[tuple[str, str, ast.expr]]:
    """Yield the code, the words and the node of each skip, retry, seed and empty assertion."""
    if not (module := functions.module(path)):
        return
    is_by_chance = cause in (FlakeCause.SEED, FlakeCause.HASH_ORDER)
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name | ast.Attribute) and _SKIP.fullmatch(module.dotted(node)):
            yield module.dotted(node), "it skips a test or expects it to fail", node
        elif isinstance(node, ast.Call) and is_by_chance and _pins_a_seed(node):
            yield ast.unparse(node), "it pins a seed", node
        for decorator in getattr(node, "decorator_list", ()):
            if is_test and _RETRY.fullmatch(module.dotted(decorator)):
                yield ast.unparse(decorator), "it retries", decorator
    for function in functions.of_file(path).values():
        for assertion in assertions_in(function):
            if assertion.cannot_fail:
                yield assertion.text, "it has an assertion that cannot fail", assertion.check


def _pins_a_seed(call: ast.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if called(call) in ("setattr", "patch", "object", "setenv"):
        return any(re.search("random|HASHSEED", ast.unparse(target)) for target in call.args[:2])
    options = [keyword.value for keyword in call.keywords if keyword.arg in _SEED_OPTIONS]
    seeds = given if _SEEDING.fullmatch(called(call)) else options
    return any(ast.unparse(seed) not in ("None", "False") for seed in seeds)


def _wrappers(
    old: Definition, new: Definition, cause: FlakeCause, is_test: bool
) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each loop or handler that the patch has put around the function's old statements."""
    had = {_head(statement) for statement in old.statements}
    kept = [statement for statement in new.statements if _head(statement) in had]
    wrappers = {_head(node) for node in old.statements if _caught(node) or _repeats(node)}
    for wrapper in new.statements:
        body = [node for part in getattr(wrapper, "body", ()) for node in ast.walk(part)]
        inside = [node for node in kept if node in body and called(node) != "sleep"]
        if not inside or _head(wrapper) in wrappers:
            continue
        loops = [node for node in (wrapper, *new.around(wrapper)) if _repeats(node)]
        if cause is FlakeCause.TIMING and any(_is_a_poll(loop, kept) for loop in loops):
            continue
        if loops and is_test and (_repeats(wrapper) or _caught(wrapper)):
            yield "it retries", wrapper
        elif any(is_test or _BROAD.search(error) for error in _caught(wrapper)):
            yield "it swallows an error", wrapper


def _head(statement: ast.stmt) -> str:
    """Return a statement's first line, and for a `try` the errors that it swallows."""
    return ast.unparse(statement).partition("\n")[0] + ", ".join(_caught(statement))


def _caught(node: ast.AST) -> list[str]:
    """Return the errors that a statement catches and may not raise again; "" is any error."""
    if isinstance(node, ast.With):
        managers = [item.context_expr for item in node.items]
        return [ast.unparse(call) for call in managers if called(call) == "suppress"]
    return [
        ast.unparse(handler.type) if handler.type else ""
        for handler in getattr(node, "handlers", ())
        if not any(isinstance(last, ast.Raise) or called(last) == "fail" for last in handler.body)
    ]


def _repeats(node: ast.AST) -> bool:
    """Return whether this is a loop that can end early."""
    exits = (isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(node))
    return isinstance(node, ast.While) or (isinstance(node, ast.For) and any(exits))


def _is_a_poll(loop: ast.AST, kept: list[ast.stmt]) -> bool:
    """Return whether a loop waits, and does again no more than one step and its assertions."""
    inside = list(ast.walk(loop))
    steps = [node for node in kept if node in inside and called(node) != "sleep"]
    waits = any(called(node) in ("sleep", "wait") for node in inside)
    return waits and sum(not check_of(step) for step in steps) <= 1


def _sleeps(functions: Functions, path: str) -> dict[ast.Call, float]:
    """Return the length of each fixed sleep that is not part of a poll."""
    return {
        node: _length(function.module, node)
        for function in functions.of_file(path).values()
        for node in function.nodes
        if isinstance(node, ast.Call) and called(node) == "sleep" and node.args
        if not any(map(_repeats, function.around(node)))
    }


def _length(module: Module, sleep: ast.Call) -> float:
    return number(module, sleep.args[0]) or 0
