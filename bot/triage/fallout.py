"""Classify one run's failures by their order and errors: fallout, an outage, or unrelated.

Fallout is a chain of failures that an earlier test, the chain's head, caused.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from statistics import median_low

from bot.model.results import RETRIED, Kind
from bot.model.runs import Failure, Run
from bot.model.verdicts import Role
from bot.triage.signatures import BLANK

SURROUNDINGS = frozenset({Kind.NETWORK, Kind.INFRASTRUCTURE})
OWN_CHECKS = frozenset({Kind.ASSERTION, Kind.TOLERANCE})

_REACH = 5  # a chain goes on over a few tests that do not touch what was poisoned
_SHORTEST_CHAIN = 4  # where no error tells the first failure from the rest
_CROWD = 3
_MOST_CHAINS = 200  # bounds the work on a run with thousands of failures
_OF_CODE = re.compile(
    r"\b(?:(?:Type|Attribute|Name|UnboundLocal|Syntax|Import|NotImplemented|Reference|NoSuchMethod"
    r"|NoMethod|Argument)Error|(?:NullPointer|NullReference|ClassCast)Exception)\b|nil pointer"
)
_position = attrgetter("position")


@dataclass(slots=True)
class Spread:
    excused: dict[str, Role] = field(default_factory=dict)  # tests whose failure is no evidence
    blamed_on: dict[str, str] = field(default_factory=dict)  # fallout, and the head of its chain
    doubtful: set[str] = field(default_factory=set)  # one pass on retry does not convict these
    first_hit: str | None = None  # may have caused the outage: only the bot's reruns can tell
    groups: dict[str, list[Failure]] = field(default_factory=dict)  # by shared signature
    outage: Failure | None = None  # a sample of it
    broke: bool = False  # what looked like an outage is one commit's doing; see mass_failures.py


def spread_of(run: Run, outage_tests: int) -> Spread:
    spread = Spread()
    if run.origin.cancelled:
        spread.excused = {failure.test: Role.CANCELLED for failure in run.failures}
    if run.origin.cancelled or len(run.failures) < 2:
        return spread
    failures = sorted(run.failures, key=_position)
    executed = len(run.ran) + run.unnamed_passes
    # Where passes are not named, each failure seems to follow the last.
    in_order = not run.unnamed_passes and len(run.ran) > _tests(failures)
    spread.groups = _shared_signatures(failures)
    for number, group in enumerate(spread.groups.values()):
        if group[0].test in spread.excused:
            continue
        if all(failure.message == RETRIED for failure in group):  # nothing says they are alike
            if _tests(group) >= _CROWD:
                spread.doubtful.update(failure.test for failure in group)
            continue
        head = _head(group, failures) if number < _MOST_CHAINS else None
        if head and not in_order and not _seems_adjacent(head, group):
            head = None
        if head is not None and not spread.outage:
            _follow_chain(head, group, failures, spread)
            if group[0].kind in SURROUNDINGS:
                spread.doubtful.add(head.test)
        elif _is_mass(group, executed, outage_tests):
            _note_outage(group, spread)
        elif _tests(group) >= _CROWD and _files(group) >= min(_CROWD, _tests(group) - 1):
            spread.doubtful.update(failure.test for failure in group)
    _note_death(failures, spread)
    if in_order:
        _note_long_rows(failures, outage_tests, spread)
    rest = [failure for failure in failures if failure.test not in spread.excused]
    if _tests(rest) >= max(5 * outage_tests, executed / 20):
        _note_outage(rest, spread)
    if spread.outage:
        spread.doubtful.update(failure.test for failure in rest)
        spread.excused |= {f.test: Role.OUTAGE for f in rest if f.kind in SURROUNDINGS}
    return spread


def is_a_fault_of_code(failure: Failure) -> bool:
    """Return whether the error comes from code, and not from the machine or the network."""
    return failure.kind in OWN_CHECKS or bool(_OF_CODE.search(failure.message[:300]))


def _shared_signatures(failures: Sequence[Failure]) -> dict[str, list[Failure]]:
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.signature].append(failure)
    return {signature: group for signature, group in groups.items() if _tests(group) > 1}


def _tests(failures: Sequence[Failure]) -> int:
    return len({failure.test for failure in failures})


def _files(failures: Sequence[Failure]) -> int:
    return len({failure.case.partition("::")[0] for failure in failures})


def _usual_gap(group: Sequence[Failure]) -> int:
    return median_low(b.position - a.position for a, b in pairwise(group))


def _first_in_row(last: Failure, failures: list[Failure]) -> int:
    at = bisect_left(failures, last.position, key=_position)
    while at and failures[at].position - failures[at - 1].position <= _REACH:
        at -= 1
    return at


def _head(group: list[Failure], failures: list[Failure]) -> Failure | None:
    """Return the failure that started this row of similar failures, if there is one."""
    if _usual_gap(group) > (3 if _tests(group) >= _SHORTEST_CHAIN else 2):
        return None
    head = failures[_first_in_row(group[0], failures)]
    if head is group[0]:
        unexplained = head.signature == BLANK and _tests(group) >= _SHORTEST_CHAIN
        return head if unexplained else None
    if head.kind in SURROUNDINGS and group[0].kind in SURROUNDINGS:
        return None  # a connection is reset, and then the rest are refused
    if group[0].kind in OWN_CHECKS and _tests(group) < _SHORTEST_CHAIN:
        return None  # a few assertions look alike by chance
    return head


def _seems_adjacent(head: Failure, group: list[Failure]) -> bool:
    return _tests(group) >= _CROWD and _files([head, group[0]]) == 1


def _follow_chain(
    head: Failure, group: list[Failure], failures: list[Failure], spread: Spread
) -> None:
    culprit = spread.blamed_on.get(head.test, head.test)
    last = head
    for failure in failures[bisect_left(failures, head.position, key=_position) + 1 :]:
        alike = failure.signature == group[0].signature
        if alike or failure.died or failure.position - last.position <= _REACH:
            last = failure
            if failure.test != culprit:
                spread.excused[failure.test] = Role.FALLOUT
                spread.blamed_on[failure.test] = culprit


def _is_mass(group: list[Failure], executed: int, outage_tests: int) -> bool:
    if group[0].kind in SURROUNDINGS or _tests(group) >= executed * 2 / 3:
        return _tests(group) >= max(_CROWD, outage_tests / 2)
    if group[0].kind in OWN_CHECKS:  # in a huge suite, many assertions look alike by chance
        return _tests(group) >= max(outage_tests, executed / 100)
    return _tests(group) >= outage_tests


def _note_outage(group: list[Failure], spread: Spread) -> None:
    first = group[0]
    spread.excused |= {failure.test: Role.OUTAGE for failure in group}
    if spread.outage:
        return
    spread.outage = first
    began_midway = _usual_gap(group) <= 2 and first.position > _REACH
    if began_midway and first.kind not in SURROUNDINGS:
        spread.first_hit = first.test
        del spread.excused[first.test]


def _note_long_rows(failures: list[Failure], length: int, spread: Spread) -> None:
    """Treat `length` or more adjacent failures as one chain, even if their errors differ."""
    rows: list[list[Failure]] = []
    for failure in (failure for failure in failures if failure.test not in spread.excused):
        if not rows or failure.position - rows[-1][-1].position > 1:
            rows.append([])
        rows[-1].append(failure)
    for row in rows:
        if _tests(row) >= length:
            _follow_chain(row[0], row, row, spread)


def _note_death(failures: list[Failure], spread: Spread) -> None:
    """Treat a row of failures that ends in a crash as one chain, even if their errors differ."""
    death = failures[-1]
    if death.died and death.test not in spread.excused:
        row = failures[_first_in_row(death, failures) :]
        if _tests(row) >= _SHORTEST_CHAIN:
            _follow_chain(row[0], [death], failures, spread)
