"""Whether known flakes alone explain a red run. The check and `upload --gate` both ask this.

It starts from the sorting that a pull request's comment shows, and refuses more: whatever could
hide a real failure stays red.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.model.results import Ending, Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.triage.dots import Dots
from bot.triage.history import History
from bot.triage.index import before
from bot.triage.pulls import PullFailure, newest_records, sort_failures
from bot.triage.records import Record
from bot.triage.signatures import BLANK

_HUNG = re.compile(r"Timeout \(?>|(?i:test timed out|timeout of \d+ ?m?s|exceeded timeout of)")
_NOT_COLLECTED = re.compile(r"collection failure|failed to run|\[(?:build|setup) failed\]")
_MOST_OF_THE_SUITE = 0.9  # a change may delete a few tests
_ALL_CASES = 3  # so many cases of a test do not all fail by chance

Veto = Callable[[Failure], str]  # a reason that the history cannot know, such as `edited`


@dataclass(frozen=True)
class Ruling:
    """Each reason is a word that templates/check.md explains."""

    excused: list[PullFailure] = field(default_factory=list)
    blocking: list[PullFailure] = field(default_factory=list)  # `because` holds the reason
    jobs: list[tuple[Origin, str]] = field(default_factory=list)  # red for another reason

    @property
    def is_green(self) -> bool:
        return not (self.blocking or self.jobs)


def rule(
    history: History, runs: Sequence[Run], known: Mapping[str, Collection[str]], veto: Veto
) -> Ruling:
    """`runs` are red jobs of one head. `known`: the signatures of each test's flakes."""
    # A job that is asked about is required, even if its workflow lets it fail.
    records = [
        replace(record, origin=replace(record.origin, optional=False, red=True))
        for record in newest_records(history, runs)
    ]
    found, ruling = sort_failures(history, records, known), Ruling()
    for sort in ("new", "fallout", "on_default", "outage"):
        failures: Sequence[PullFailure] = getattr(found, sort)
        for one in failures:
            reason = one.because if sort == "new" and one.because else sort.replace("_", "-")
            ruling.blocking.append(replace(one, because=reason))
    by_identity = {record.origin.identity: record for record in records}
    for one in found.flakes:
        record = by_identity[one.origin.identity]
        reason = why_not_this_failure(record, one.failure.test) or _why_not_known(history, one)
        if reason := reason or veto(one.failure):
            ruling.blocking.append(replace(one, because=reason))
        else:
            ruling.excused.append(one)
    for record in records:
        if reason := why_not_this_run(history, record):
            ruling.jobs.append((record.origin, reason))
    return ruling


def can_be_excused(history: History, origin: Origin, test: str) -> bool:
    """Whether a flake in this run is of the kind that harms nobody."""
    record = history.index.records.get(origin.identity)
    if record is None or test not in record.failures or test in record.spread.blamed_on.values():
        return False
    return not (why_not_this_failure(record, test) or why_not_this_run(history, record))


def why_not_this_failure(record: Record, test: str) -> str:
    cases = [case for case in record.failures[test] if not case.recovered]
    for case in cases:
        if case.died or case.kind in (Kind.CRASH, Kind.OOM) or _HUNG.search(case.message):
            return "died"
        if _NOT_COLLECTED.search(case.message):
            return "not-collected"
        if case.signature == BLANK:
            return "no-error"
    return "too-often" if cases and len(cases) == cases[0].cases >= _ALL_CASES else ""


def why_not_this_run(history: History, record: Record) -> str:
    run = record.run
    if run.ending is not Ending.FINISHED:
        return "cut-off" if run.ending is Ending.TRUNCATED else "died"
    if all(failure.recovered for failure in run.failures):
        return "no-failed-test"
    if run.trouble:
        return "trouble"
    return "stopped" if run.stopped_early or _is_short(history, record) else ""


def _why_not_known(history: History, failed: PullFailure) -> str:
    """A pull request cannot teach the bot its own error, and no fork can teach it any."""
    own = failed.origin.pull_request
    is_known = any(
        flake.failure.signature == failed.failure.signature
        and flake.origin.trust is not Trust.FORK
        and (not own or flake.origin.pull_request != own)
        for flake in history.judge(failed.failure.test).flakes
    )
    return "" if is_known else "not-seen-elsewhere"


def _is_short(history: History, record: Record) -> bool:
    """Whether it ran less than its job usually does. XML does not show `-x` or a skipped step."""
    index, setting = history.index, record.setting
    lines = (index.default[setting], index.proposed[setting])
    whole = (
        other
        for line in lines
        for other in (*before(line[-200:], record), *line[-20:])
        if other.trusted
        and other.shard == record.shard
        and not (other.failures or other.run.trouble)
        and (other.run.ran or other.dots)
    )
    if (usual := next(whole, None)) is None:
        return False
    if set(record.run.invocations) < set(usual.run.invocations) and record.run.invocations:
        return True
    ran, wanted = (Dots.of(one.run).executed for one in (record, usual))
    ended_in_a_failure = (
        record.run.failures[-1].position + 1 >= ran and not record.run.unnamed_passes
    )
    # Tests move between shards, so a shard's size says less.
    share = (
        1
        if ended_in_a_failure and not record.shard
        else _MOST_OF_THE_SUITE - 0.3 * bool(record.shard)
    )
    return ran < share * wanted
