"""Tests that fail together, for one cause."""

from collections import Counter

from bot.model.runs import Failure
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.fallout import OWN_CHECKS
from bot.triage.index import Index
from bot.triage.signatures import BLANK

_RECENT = 20
_TOGETHER = 2 / 3


def failing_with(index: Index, verdict: Verdict) -> set[str]:
    """The tests that failed in the same way in most of the runs that this verdict rests on."""
    if verdict.breakage and verdict.breakage.tests:  # one commit broke them, whatever they say
        first = index.records[verdict.breakage.first_bad.identity]
        return {test for shard in first.beside or [first] for test in shard.accused} - {
            verdict.test
        }
    sightings = {s.origin.identity: s for s in _grounds(index, verdict)[-_RECENT:]}
    together: Counter[str] = Counter()
    for identity, sighting in sightings.items():
        spread, failure = index.records[identity].spread, sighting.failure
        alike = spread.groups.get(failure.signature, ())
        tests = {other.test for other in alike if len(sightings) > 1 or _one_cause(failure, other)}
        together.update(test for test in tests if test not in spread.excused)
    del together[verdict.test]
    needed = _TOGETHER * len(sightings)
    return {test for test, runs in together.items() if runs >= needed}


def _one_cause(failure: Failure, other: Failure) -> bool:
    """Whether failing alike in one run is enough. Unrelated assertions look alike."""
    neighbours = failure.case.partition("::")[0] == other.case.partition("::")[0]
    return failure.signature != BLANK and (neighbours or failure.kind not in OWN_CHECKS)


def _grounds(index: Index, verdict: Verdict) -> list[Sighting]:
    if verdict.breakage:
        setting, start = (
            index.setting_of(verdict.breakage.job),
            verdict.breakage.first_bad.finished_at,
        )
        steady = (
            s for s in verdict.sightings if s.role is Role.STEADY and s.origin.finished_at >= start
        )
        return [s for s in steady if index.setting_of(s.origin.job) == setting]
    if verdict.call is Call.FLAKY:
        return [s for s in verdict.flakes[-_RECENT:] if s.role is not Role.RERUN]
    return []
