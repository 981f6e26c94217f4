"""Narrow a list of earlier tests, by bisection, to those that a failure needs.

Nothing is run here: the caller's `fails` function runs the tests.
"""

from collections.abc import Callable, Sequence

Fails = Callable[[Sequence[str]], bool]

MAX_POLLUTERS = 5


def narrow(tests: Sequence[str], fails: Fails) -> tuple[list[str], bool]:
    """Return the fewer of `tests` that still cause the failure, and whether it is cumulative.

    The test must fail after `tests` and pass alone. Unless the cause is cumulative, each test that
    is returned is needed.
    """
    rest = _halve(list(tests), fails)
    needed: list[str] = []
    while rest and not (needed and fails(needed)):
        if len(needed) == MAX_POLLUTERS:
            return rest + needed, True
        *rest, last = rest[: _shortest_start(rest, needed, fails)]
        needed.insert(0, last)
    # Three culprits that others can stand in for are not culprits, but weight.
    return needed, len(needed) > 2 and fails([test for test in tests if test not in needed])


def _halve(tests: list[str], fails: Fails) -> list[str]:
    """Halve the list while one half still causes the failure, and return what is left.

    This finds a single polluter in at most two passes over the tests.
    """
    while len(tests) > 1:
        middle = len(tests) // 2
        # A polluter is more often near its victim.
        half = next((half for half in (tests[middle:], tests[:middle]) if fails(half)), None)
        if half is None:
            break
        tests = half
    return tests


def _shortest_start(tests: list[str], needed: list[str], fails: Fails) -> int:
    passes, failing = 0, len(tests)
    while failing - passes > 1:
        middle = (passes + failing) // 2
        if fails(tests[:middle] + needed):
            failing = middle
        else:
            passes = middle
    return failing
