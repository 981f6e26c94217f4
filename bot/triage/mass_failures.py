"""Decide whether a commit or an outage made many tests fail at once on the default branch."""

import re
from collections.abc import Iterable, Iterator

from bot.model.results import Kind
from bot.model.runs import Failure
from bot.model.verdicts import Role
from bot.triage.fallout import SURROUNDINGS, Spread, is_a_fault_of_code, spread_of
from bot.triage.incidents import at_same_time
from bot.triage.index import NEAR, Index, after, before, between
from bot.triage.records import Record, same_versions
from bot.triage.signatures import BLANK

MOST_ACCUSED = 50  # the rest are only counted

_OF_THE_MACHINE = SURROUNDINGS | {Kind.TIMEOUT, Kind.OOM, Kind.CRASH}
_OF_A_SERVICE = re.compile(r"\b(?:OS|IO|Permission|Operational|JSONDecode)Error\b|\bCUDA\b")


def reread_masses(index: Index, record: Record, outage_tests: int) -> list[Record]:
    """Reclassify the mass failures that a new run bears on. Return those that changed."""
    masses = index.masses[None]
    if not masses:
        return []
    near = between(masses, record.began - NEAR, record.began + NEAR)
    bearing = {other for other in index.same_code(record) if other.mass and other.on_default}
    if record.mass or record.failures:
        bearing.update(near)
    else:  # a late run, which may be the last good one, or that of a pull request's base
        bearing.update(other for other in near if other.place > record.place)
    changed, seen = [], set[Record]()
    for mass in sorted(bearing, key=lambda run: run.place):
        if mass in seen or not mass.mass:
            continue
        streak, good = _streak(index, mass, mass.mass)
        seen.update(streak)
        broke = good is not None and _is_the_commit(index, streak, good, mass.mass)
        for hit in streak:
            if hit.spread.broke != broke:
                index.explain(hit, _as_breakage(hit) if broke else spread_of(hit.run, outage_tests))
                changed.append(hit)
    return changed


def _streak(index: Index, mass: Record, sample: Failure) -> tuple[list[Record], Record | None]:
    """Return the runs in a row with this mass failure, and the last passing run before them."""

    def walk(line: Iterable[Record]) -> tuple[list[Record], Record | None]:
        hit: list[Record] = []
        for record in line:
            if record.passed(sample.test, mass):
                return hit, record
            if record.mass and record.mass.test == sample.test:
                hit.append(record)
        return hit, None

    line = index.default[mass.setting]
    earlier, good = walk(before(line, mass))
    return [*reversed(earlier), mass, *walk(after(line, mass))[0]], good


def _is_the_commit(index: Index, streak: list[Record], good: Record, sample: Failure) -> bool:
    first = streak[0]
    error = first.mass or sample
    if error.kind in _OF_THE_MACHINE or error.signature == BLANK:
        return False
    if _OF_A_SERVICE.search(error.message[:300]) or not same_versions(good.origin, first.origin):
        return False
    return not any(_signs_of_an_outage(index, streak, error))


def _signs_of_an_outage(index: Index, streak: list[Record], error: Failure) -> Iterator[bool]:
    first, test = streak[0], error.test
    for hit in streak:  # the same code has also passed
        same = (r for r in index.same_code(hit) if r.setting == hit.setting and r.on_default)
        yield any(other.passed(test, first) for other in same)
    for other in at_same_time(index.troubled[None], first):  # code without the commit was hit too
        is_alike = other.mass and other.mass.signature == error.signature
        if not is_alike or not other.trusted or other.on_default:
            continue
        if other.origin.code == first.origin.code:  # the pull request that brought the commit
            continue
        if other.place < first.place:  # it may still be that one, on an older base
            yield not is_a_fault_of_code(error)
        else:
            bases = (r for r in index.commit[other.origin.base] if r.place < first.place)
            yield any(r.setting == first.setting and r.passed(test, first) for r in bases)


def _as_breakage(record: Record) -> Spread:
    tests = list(record.failures)
    excused = dict.fromkeys(tests[MOST_ACCUSED:], Role.INHERITED)
    return Spread(excused=excused, doubtful=set(tests), broke=True)
