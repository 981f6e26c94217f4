"""Find the tests that fail for the same reason as another, and so share its issue."""

from collections import Counter

from bot.model.names import short_name
from bot.model.runs import Failure
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.error_sources import file_of_body
from bot.triage.fallout import OWN_CHECKS
from bot.triage.index import Index
from bot.triage.signatures import BLANK

_RECENT = 20
_TOGETHER = 2 / 3


def failing_with(index: Index, verdict: Verdict) -> set[str]:
    """Return the tests that broke with this one, or keep failing with it and with its error."""
    if verdict.breakage and verdict.breakage.tests:  # one commit broke them, whatever they say
        first = index.records[verdict.breakage.first_bad.identity]
        jobs = index.attempt[first.origin.identity[:3]]
        broke = (job for job in jobs if job.spread.broke or job.setting == first.setting)
        return {test for job in broke for test in job.accused} - {verdict.test}
    if verdict.breakage and verdict.breakage.last_good:  # they broke in one run, for one change
        first = index.records[verdict.breakage.first_bad.identity]
        good = index.records.get(verdict.breakage.last_good.identity)
        if others := {test for test in first.accused if good and test not in good.failures}:
            return others - {verdict.test}
    sightings = {s.origin.identity: s for s in _grounds(index, verdict)[-_RECENT:]}
    together: Counter[str] = Counter()
    for identity, sighting in sightings.items():
        spread, failure = index.records[identity].spread, sighting.failure
        alike = spread.groups.get(failure.signature, ())
        tests = {other.test for other in alike if len(sightings) > 1 or _one_cause(failure, other)}
        together.update(test for test in tests if test not in spread.excused)
    del together[verdict.test]
    needed = _TOGETHER * len(sightings)
    companions = {test for test, runs in together.items() if runs >= needed}
    return companions | failing_in_same_method(index, verdict)


def failing_in_same_method(index: Index, verdict: Verdict) -> set[str]:
    """Return the tests that inherit this test's method, and have failed in it with its error."""
    if not (grounds := _grounds(index, verdict)):
        return set()
    failure = grounds[-1].failure
    name = f".{short_name(failure.case)}"
    namesakes = [test for test in index.accused.lists if test.endswith(name)]
    if len(namesakes) < 2 or not (file := file_of_body(failure)):
        return set()
    return {
        test
        for test in namesakes
        for record in index.accused[test][-_RECENT:]
        for other in record.failures[test]
        if other.signature == failure.signature and file_of_body(other) == file
    } - {failure.test}


def _one_cause(failure: Failure, other: Failure) -> bool:
    """Return whether one run shows a common cause. Unrelated assertions often look alike."""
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
