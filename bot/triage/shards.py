"""Learn which number in a job's name is a shard's, and so is not part of its setting.

`test (3.12, 1)` and `test (3.12, 2)` are shards if they divide a run's tests between them.
`test (node 20)` and `test (node 21)` are two settings, because both run the same tests.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from bot.model.runs import Run

_SLOT = re.compile(r"(?<![\d.])\d{1,3}(?![\d.])|(?<![\w.-])[a-zA-Z](?![\w.-])")
_SAYS_SO = re.compile(
    r"(?i)(?:(?<![a-z])(?:shard|split|partition|chunk)[\s:=_#-]{0,2}|(?<![\w.])(?=\d+(?:/| of )\d))"
    r"(\d{1,3}(?:(?:/| of |-of-)\d{1,3})?)(?![\w.])"
)


class Slot(NamedTuple):
    """A number or lone letter in a job's name."""

    start: int
    end: int
    pattern: str  # the name without it
    neighbours: tuple[str, ...]  # the names with the one before it, and the one after it


class Shards:
    def __init__(self) -> None:
        self._votes: Counter[str] = Counter()  # by pattern; above zero, the slot is a shard's
        self.split = lru_cache(maxsize=4096)(self._split)

    def _split(self, job: str) -> tuple[str, str]:
        """Split a job's name into its setting and its shard."""
        spans = [found.span(1) for found in _SAYS_SO.finditer(job)]
        spans = spans or [slot[:2] for slot in slots_of(job) if self._votes[slot.pattern] > 0]
        shard = " ".join(job[start:end] for start, end in spans)
        for start, end in reversed(spans):
            job = f"{job[:start]}*{job[end:]}"
        return job, shard

    def count(self, run: Run, beside: Collection[Run], sign: int) -> bool:
        """Add a run's evidence, or with `sign` -1 remove it. Return whether any split changed."""
        changed = False
        for slot in slots_of(run.origin.job):
            was_shard = self._votes[slot.pattern] > 0
            for other in beside:
                if other.origin.job in slot.neighbours:
                    self._votes[slot.pattern] += sign * _vote(run, other)
            changed |= was_shard != (self._votes[slot.pattern] > 0)
        if changed:
            self.split.cache_clear()
        return changed


@lru_cache(maxsize=4096)
def slots_of(job: str) -> tuple[Slot, ...]:
    slots = []
    for found in list(_SLOT.finditer(job))[-6:]:
        before, after = job[: found.start()], job[found.end() :]
        neighbours = tuple(f"{before}{value}{after}" for value in _next_to(found[0]))
        slots.append(Slot(*found.span(), f"{before}*{after}", neighbours))
    return tuple(slots)


def _next_to(value: str) -> Iterator[str]:
    for step in (-1, 1):
        if value.isdecimal():
            yield from {str(int(value) + step), f"{int(value) + step:02}"}
        else:
            yield chr(ord(value) + step)


def _vote(run: Run, other: Run) -> int:
    ours, theirs = _tests(run), _tests(other)
    if not (ours and theirs) or bool(run.unnamed_passes) != bool(other.unnamed_passes):
        return 0
    # The cases of one test may be spread over several shards.
    is_apart = ours is not theirs and 2 * len(ours & theirs) < min(len(ours), len(theirs))
    return 1 if is_apart else -1


def _tests(run: Run) -> frozenset[Hashable]:
    """Return the tests that a run ran. For dots, return each file with its number of marks."""
    if run.unnamed_passes:
        return frozenset(zip(run.unnamed_in, run.file_sizes, strict=False))
    return run.ran if len(run.ran) > len(run.failures) else frozenset()
