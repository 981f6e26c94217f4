"""Group the tests that wait for an issue, and apply the limits on new issues."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.config.repository import Issues


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiting:
    """A test that should have an open issue and has none."""

    test: str
    kind: str  # flaky or broken
    harm: int  # the runs that it turned red
    companions: Collection[str] = ()
    asked: bool = False  # by a person, who is not kept waiting


def next_issues(
    waiting: Sequence[Waiting], opened_today: int, opened_by_run: int, limits: Issues
) -> list[list[Waiting]]:
    """Return the groups that get an issue now, worst first. Each is named after its first test."""
    left = {
        entry.test: entry for entry in sorted(waiting, key=lambda entry: (-entry.harm, entry.test))
    }
    room = min(limits.per_run - opened_by_run, limits.per_day - opened_today)
    groups = []
    while left:
        first = left.pop(next(iter(left)))
        together = [t for t in first.companions if t in left and left[t].kind == first.kind]
        group = [first, *(left.pop(test) for test in sorted(together))]
        if any(entry.asked for entry in group):
            groups.append(group)
        elif room > 0:
            groups.append(group)
            room -= 1
    return groups
