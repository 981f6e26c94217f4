"""Check that a patched test still tests: its assertions count, and it catches the same faults."""

import ast
from collections.abc import Iterator, Sequence

from bot.errors import BadInput
from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.assertions import Assertion, words_in
from bot.runner.fixing.functions import Definition, split_place
from bot.runner.fixing.patches import Patch
from bot.runner.fixing.proof.avoidance import check_not_avoided
from bot.runner.fixing.proof.faults import Fault, failing, faults_in, wrong_operands
from bot.runner.fixing.proof.triggers import Triggered
from bot.runner.fixing.proof.versions import CONFIRMATIONS, NOTICEABLE, Refused, Version
from bot.runner.values import Execution

MOST_ASSERTIONS = 12
FEWEST_FAULTS, MOST_FAULTS = 6, 40
FAULTS_SHARE = 0.15  # of the time that is left
SIZES = [4.0**power for power in range(-20, 7)]  # by which a number is made wrong
LEEWAY = 10  # a patched test may miss an error in a number so many times as large as before


def check_still_tests(old: Version, patch: Patch, triggered: Triggered | None) -> tuple[int, int]:
    """Return how many assertions were checked and how many faults the test caught.

    Raise `Refused` if it no longer tests, and `BadInput` if that cannot be told.
    """
    new = Version(old.checkout, patch, old.test, old.control)
    if not new.passes:
        raise Refused(f"{new.test} does not pass with nothing forced.")
    if not new.ran or new.run((new.function.module.path, _source(new.function))).failed:
        raise BadInput(f"{new.test} fails under the hooks that put faults in")
    if new.cases < old.cases:
        raise Refused(f"{new.test} has lost {old.cases - new.cases} of its {old.cases} cases.")
    if triggered:
        check_not_avoided(old, new, triggered)
    failed_in = (
        triggered.failure.seen.get("failed_in", ()) if triggered and triggered.failure else ()
    )
    pairs = _successors(old, new)
    pairs.sort(
        key=lambda pair: (
            not _is_at(pair[0], failed_in),
            pair[0].text == pair[1][0].text,
            pair[0].function.name != old.function.name,
        )
    )
    pairs = pairs[:MOST_ASSERTIONS]
    may_poll = bool(triggered and triggered.trigger.cause is FlakeCause.TIMING)
    for assertion, successors in pairs:
        always_runs = assertion.function.name == old.function.name and assertion.is_unconditional
        counts = _check_counts(assertion, successors, old, new, may_poll)
        if triggered and counts and (always_runs or _is_at(assertion, failed_in)):
            _check_reached(successors, new, triggered)
    faults = [fault for assertion, _ in pairs for fault in wrong_operands(assertion)]
    faults = list({(fault.function, fault.code): fault for fault in faults}.values())
    faults = [*faults[: MOST_FAULTS // 4], *faults_in(old.functions, old.ran, old.function)]
    return len(pairs), _check_faults(old, new, faults)


def _successors(old: Version, new: Version) -> list[tuple[Assertion, list[Assertion]]]:
    """Pair each assertion that was reached with itself, or with new ones about the same things."""
    before, after = old.reached(), new.reached()
    added = [found for found in after if found.text not in {earlier.text for earlier in before}]
    pairs: list[tuple[Assertion, list[Assertion]]] = []
    for assertion in before:
        same = [found for found in after if found.text == assertion.text]
        same.sort(key=lambda found: found.function.name != assertion.function.name)
        if same:
            rank = sum(a.text == assertion.text and s[0] in same for a, s in pairs)
            pairs.append((assertion, same[min(rank, len(same) - 1) :][:1]))
        elif related := [a for a in added if _subjects(a) & words_in(assertion.check)]:
            pairs.append((assertion, related))
        else:
            raise Refused(
                f"The assertion `{assertion.text[:80]}` of {assertion.place} is no longer reached, "
                "and nothing replaces it."
            )
    return pairs


def _subjects(assertion: Assertion) -> set[str]:
    """Return the words of an assertion, and of the statements that give its names their values."""
    words = words_in(assertion.check)
    for statement in reversed(assertion.function.statements):
        if isinstance(statement, ast.Assign) and words & words_in(statement.targets[0]):
            words |= words_in(statement.value)
    return words


def _is_at(assertion: Assertion, places: Sequence[str]) -> bool:
    path = assertion.function.module.path
    return any(file == path and line in assertion.lines for file, line in map(split_place, places))


def _check_counts(
    assertion: Assertion,
    successors: list[Assertion],
    old: Version,
    new: Version,
    may_poll: bool,
) -> bool:
    """Make an assertion's successors fail, and refuse a test that has begun to pass all the same.

    Return whether their failure fails the test. In a thread, for one, it never did.
    """
    first = successors[0]
    loops = (ast.For, ast.While, ast.FunctionDef, ast.AsyncFunctionDef)
    is_polled = may_poll and any(
        isinstance(n, loops) for n in first.function.around(first.statement)
    )
    for every_time in (True, False)[: 2 - is_polled]:
        if not any(new.run(failing(found, every_time)).failed for found in successors):
            if not old.passes or old.run(failing(assertion, every_time)).failed:
                how = "passes" if every_time else "tries again"
                raise Refused(f"The test {how} when the assertion at {first.place} fails.")
            return not every_time
    return True


def _check_reached(successors: list[Assertion], new: Version, triggered: Triggered) -> None:
    faults = (new.fault(failing(found, every_time=True)) for found in successors)
    if not any(triggered.run(new.patch, fault=fault).failed for fault in faults):
        raise Refused(f"Under the trigger, the assertion at {successors[0].place} is not reached.")


def _check_faults(old: Version, new: Version, faults: list[Fault]) -> int:
    """Return how many faults the patched test catches. Refuse it if the old one catches another."""
    is_late, caught = old.checkout.deadline(FAULTS_SHARE), 0
    missed: list[tuple[Fault, float]] = []
    faults = [fault for fault in faults if fault.nodes(new.functions)][:MOST_FAULTS]
    for done, fault in enumerate(faults):
        if done >= FEWEST_FAULTS and is_late():
            break
        sizes = list(_missed_sizes(new, fault))
        missed += [(fault, size) for size in sizes]
        caught += not sizes or max(map(abs, sizes)) < 1
    for fault, size in missed if old.passes else ():
        source = fault.source(old.functions, size / LEEWAY)
        runs = (old.run(source, attempt) for attempt in range(CONFIRMATIONS))
        is_needed = not old.checkout.is_test_code(split_place(fault.place)[0]) or any(
            node.lineno in new.ran.get(fault.function.partition("::")[0], ())
            for node in fault.nodes(new.functions)
        )
        if all(run.outcome == "failed" and (is_needed or _is_asserted(run)) for run in runs):
            again = fault.source(new.functions, size)
            if not any(new.run(again, attempt).failed for attempt in range(1, CONFIRMATIONS)):
                raise Refused(f"The old test failed when {fault}, and the new one passes.")
    return caught


def _missed_sizes(new: Version, fault: Fault) -> Iterator[float]:
    """Yield the largest error, up and down, with which the test passes. Most faults have no size.

    A fault that only delays the test is not missed: a poll is meant to wait for it.
    """

    def passes(size: float) -> bool:
        run = new.run(fault.source(new.functions, size))
        return not run.failed and run.seen.get("seconds", 0) < 2 * new.seconds + 10 * NOTICEABLE

    if fault.kind != "operand":
        yield from filter(passes, [1.0])
        return
    for sign in (1, -1):
        if not passes(sign * SIZES[0]):
            continue
        low, high = (
            (len(SIZES) - 1, len(SIZES)) if passes(sign * SIZES[-1]) else (0, len(SIZES) - 1)
        )
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if passes(sign * SIZES[middle]) else (low, middle)
        yield sign * SIZES[low]


def _is_asserted(run: Execution) -> bool:
    return run.message.startswith(("assert", "AssertionError", "Failed"))


def _source(function: Definition) -> str:
    return function.module.text.data.decode(errors="replace")
