"""Decide whether known flakes alone explain a red run, for the check and `upload --gate`.

An excuse needs three proofs: each failure is a known flake's (same_failure.py), every test has a
result (completeness.py), and the runner reports nothing else. Without one the run stays red.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.model.edits import SuiteEdits
from bot.model.results import Ending, Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.model.tracebacks import Frame
from bot.model.verdicts import Role
from bot.triage.completeness import Doubt, doubt_about
from bot.triage.history import History
from bot.triage.pulls import PullFailure, newest_records, sort_failures
from bot.triage.records import Record
from bot.triage.same_failure import can_be_compared, difference
from bot.triage.signatures import BLANK

_HUNG = re.compile(r"Timeout \(?>|(?i:test timed out|timeout of \d+ ?m?s|exceeded timeout of)")
_NOT_COLLECTED = re.compile(r"collection failure|failed to run|\[(?:build|setup) failed\]")
_ALL_CASES = 3  # so many cases of a test do not all fail by chance
MOST_COMPARED = 200  # of a test's latest flakes


class CodeChange:
    """What the history cannot know of the code under test. This one changes nothing."""

    def edits(self, failure: Failure) -> bool:
        """Return whether the change edits the test that failed."""
        return False

    def own(self, commit: str) -> SuiteEdits:
        return SuiteEdits()

    def since(self, commit: str) -> SuiteEdits:
        return SuiteEdits()

    def same_line(self, commit: str, then: Frame, now: Frame, failure: Failure) -> bool | None:
        return None


@dataclass(frozen=True)
class RedJob:
    """A job that stays red for something other than a failed test."""

    origin: Origin
    reason: str
    details: tuple[str, ...] = ()
    framework: str = ""  # of its failed tests, for advice on its flags


@dataclass(frozen=True)
class Ruling:
    """The decision on a commit's red jobs.

    Each reason is a word that templates/check.md explains.
    """

    excused: list[PullFailure] = field(default_factory=list)
    blocking: list[PullFailure] = field(default_factory=list)  # `because` holds the reason
    jobs: list[RedJob] = field(default_factory=list)

    @property
    def is_green(self) -> bool:
        return not (self.blocking or self.jobs)


def rule(
    history: History,
    runs: Sequence[Run],
    known: Mapping[str, Collection[str]],
    change: CodeChange,
    protected: Collection[str] = (),
) -> Ruling:
    """Rule on the red jobs of one commit.

    `known` has the signatures of each flaky test. The tests in `protected` are never excused.
    """
    # A job that is asked about is required, even if its workflow lets it fail.
    records = [
        replace(record, origin=replace(record.origin, optional=False, red=True))
        for record in newest_records(history, runs)
    ]
    found, ruling = sort_failures(history, records, known), Ruling()
    for sort in ("new", "fallout", "on_default", "outage"):
        failures: Sequence[PullFailure] = getattr(found, sort)
        for failed in failures:
            reason = failed.because if sort == "new" and failed.because else sort.replace("_", "-")
            ruling.blocking.append(replace(failed, because=reason))
    by_identity = {record.origin.identity: record for record in records}
    for failed in found.flakes:
        record, test = by_identity[failed.origin.identity], failed.failure.test
        if reason := _why_never(record, test) or "never-disable" * (test in protected):
            ruling.blocking.append(replace(failed, because=reason))
        elif change.edits(failed.failure):
            ruling.blocking.append(replace(failed, because="edited"))
        elif other := _unknown_failure(history, record, test, change):
            ruling.blocking.append(other)
        else:
            ruling.excused.append(failed)
    for record in records:
        doubt = _trouble_in(record.run)
        # Completeness may cost calls to GitHub, and is moot where a test's failure is real.
        if doubt := doubt or (None if ruling.blocking else doubt_about(history, record, change)):
            framework = next((failure.framework for failure in record.run.failures), "")
            ruling.jobs.append(RedJob(record.origin, doubt.reason, doubt.details, framework))
    return ruling


def can_be_excused(history: History, origin: Origin, test: str) -> bool:
    """Return whether a flake like the one in this run would block nobody."""
    record = history.index.records.get(origin.identity)
    if record is None or test not in record.failures or test in record.spread.blamed_on.values():
        return False
    return all(map(can_be_compared, _final_failures(record, test))) and not (
        _why_never(record, test)
        or _trouble_in(record.run)
        or doubt_about(history, record, CodeChange())
    )


def _final_failures(record: Record, test: str) -> list[Failure]:
    return [case for case in record.failures[test] if not case.recovered]


def _why_never(record: Record, test: str) -> str:
    """Return why no history could excuse this failure."""
    cases = _final_failures(record, test)
    for case in cases:
        if case.died or case.kind in (Kind.CRASH, Kind.OOM) or _HUNG.search(case.message):
            return "died"
        if _NOT_COLLECTED.search(case.message):
            return "not-collected"
        if case.signature == BLANK:
            return "no-error"
    return "too-often" if cases and len(cases) == cases[0].cases >= _ALL_CASES else ""


def _trouble_in(run: Run) -> Doubt | None:
    if run.ending is not Ending.FINISHED:
        return Doubt("cut-off" if run.ending is Ending.TRUNCATED else "died")
    if all(failure.recovered for failure in run.failures):
        return Doubt("no-failed-test")
    if trouble := run.trouble or run.other_error:
        return Doubt("trouble", (trouble.strip().partition("\n")[0],))
    return None


def _unknown_failure(
    history: History, record: Record, test: str, change: CodeChange
) -> PullFailure | None:
    """Return the first of the test's failures that no known flake matches.

    A pull request cannot teach the bot its own error, and no fork can teach it any. Nor does a
    failure on another pull request, unless that same code passed.
    """
    origin = record.origin
    flakes = [
        flake
        for flake in history.judge(test).flakes
        if flake.origin.trust is not Trust.FORK
        and flake.origin.identity != origin.identity
        and (not origin.pull_request or flake.origin.pull_request != origin.pull_request)
        and (flake.role is not Role.ISOLATED or flake.origin.trust is Trust.DEFAULT)
    ][-MOST_COMPARED:]
    for case in _final_failures(record, test):
        if all(flake.failure.signature != case.signature for flake in flakes):
            return PullFailure(origin, case, "not-seen-elsewhere")
        if reason := difference(case, flakes, change.same_line):
            return PullFailure(origin, case, reason)
    return None
