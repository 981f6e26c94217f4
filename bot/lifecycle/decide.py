"""What a history means for one test's standing. The server and `flakybot scan` share this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol, TypeVar

from bot.config.repository import Config
from bot.lifecycle import evidence
from bot.lifecycle.holding import unless_old_news
from bot.lifecycle.issue_limits import Waiting
from bot.lifecycle.rates import counted, is_news
from bot.lifecycle.when_to_skip import skip_is_due
from bot.model.runs import Failure, Trust
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.model.verdicts import Call, Sighting, Verdict
from bot.triage.excuses import can_be_excused
from bot.triage.history import History
from bot.triage.signatures import BLANK, first_line_of
from bot.triage.successors import successors

_SILENT_RUNS = 3


@dataclass(frozen=True, slots=True)
class Judgement:
    events: list[Event]
    record: FailureRecord
    grounds: Sequence[Sighting]  # the failures that the events rest on
    latest: Failure | None  # tells the test's name and framework

    def signatures_for(self, kind: str) -> tuple[str, ...]:
        """The failures' signatures, if they belong on an issue of this kind."""
        fits = (kind == "broken") == (Event.BROKE in self.events)
        return signatures_of(self.grounds) if fits else ()


class PastIssue(Protocol):
    kind: str
    signatures: tuple[str, ...]


Past = TypeVar("Past", bound=PastIssue)


def judge(
    history: History,
    key: str,
    standing: Standing,
    record: FailureRecord,
    config: Config,
    now: datetime,
    contains: evidence.Contains,
) -> Judgement:
    remembered = record
    if standing.held:  # nothing has been said of it, so the history alone decides
        standing = Standing()
        remembered = replace(record, signatures=(), kinds=(), jobs=(), last_failure=None)
    found = _weigh(history, key, standing, remembered, config, now, contains)
    renewed = counted(history, key, standing, found.record, now)
    return (
        replace(found, record=renewed)
        if found.record != record or is_news(record, renewed)
        else found
    )


def _weigh(
    history: History,
    key: str,
    standing: Standing,
    record: FailureRecord,
    config: Config,
    now: datetime,
    contains: evidence.Contains,
) -> Judgement:
    verdict = history.judge(key, standing.cutoff)
    latest = verdict.sightings[-1].failure if verdict.sightings else None
    if latest is None or evidence.matches(latest.case, config.ignore):
        return Judgement(evidence.events_of(standing, Call.HEALTHY, ()), record, (), latest)
    record = replace(record, package=latest.package or record.package)
    flakes = evidence.flakes_that_count(standing, record, verdict, contains)
    events = evidence.events_of(standing, verdict.call, flakes)
    if standing.state == State.FIXED and (flakes or verdict.call == Call.BROKEN):
        record = replace(record, kinds=())  # the labels describe what has come back
    if verdict.call == Call.BROKEN:
        steady = steady_failures(verdict)
        if not standing.flaky or standing.state == State.FIXED:
            # A breakage's signatures stay out of the record, or they would pass for known flakes.
            record = replace(record, kinds=evidence.remembered(record, steady).kinds)
        return Judgement(unless_old_news(events, standing, verdict, steady), record, steady, latest)
    updated = evidence.remembered(record, flakes)
    harmful = flakes
    if config.disable.unless_excused:
        harmful = [one for one in flakes if not can_be_excused(history, one.origin, key)]
    if skip_is_due(latest.case, harmful, config, now):
        events.append(Event.FLAKED_OFTEN)
    return Judgement(unless_old_news(events, standing, verdict, flakes), updated, flakes, latest)


def steady_failures(verdict: Verdict) -> list[Sighting]:
    """The default branch's failures in the present breakage."""
    if verdict.breakage is None:
        return []
    on_default = [one for one in verdict.sightings if one.origin.trust == Trust.DEFAULT]
    first = verdict.breakage.first_bad
    start = first.started_at or first.finished_at
    return [one for one in on_default if (one.origin.started_at or one.origin.finished_at) >= start]


def kind_of_issue(standing: Standing) -> str:
    return "flaky" if standing.flaky else "broken"


def signatures_of(grounds: Sequence[Sighting]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sighting.failure.signature for sighting in grounds))


def as_waiting(history: History, key: str, standing: Standing) -> Waiting:
    verdict = history.judge(key, standing.cutoff)
    return Waiting(
        test=key,
        kind=kind_of_issue(standing),
        harm=len({one.origin.identity for one in verdict.flakes or steady_failures(verdict)}),
        companions=verdict.companions,
        asked=verdict.call not in (Call.FLAKY, Call.BROKEN) and not standing.relapses,
    )


def passes_since(history: History, key: str, standing: Standing, record: FailureRecord) -> int:
    """Real CI passes since the wait began, in the settings where it failed or their successors."""
    since = evidence.quiet_since(standing, record)
    # Once those settings have left the history, the passes of any other count.
    jobs = record.jobs if history.tally(key, jobs=record.jobs) else None
    return sum(one.passes for one in history.tally(key, since, jobs, trusted_only=True).values())


def why_no_passes(history: History, key: str) -> str:
    """`dots` or `not-run`, where the test's job has gone on running and shown no result for it."""
    failed = next((one for one in reversed(history.index.accused[key])), None)
    if failed is None:
        return ""
    index = history.index
    settings = (failed.setting, *successors(index, failed.setting))
    later = [
        run
        for setting in settings
        for run in (index.default[setting] or index.proposed[setting])[
            -_SILENT_RUNS * max(1, len(failed.beside)) :
        ]
        if run.place > failed.place
    ]
    attempts = {run.origin.identity[:3] for run in later}
    if len(attempts) < _SILENT_RUNS or any(
        key in r.failures or r.passed(key, failed) for r in later
    ):
        return ""
    return "dots" if any(run.dots for run in later) else "not-run"


def issue_to_reopen(latest_first: Iterable[Past], found: Judgement) -> Past | None:
    """When a fixed test fails again: its earlier issue about the same error, if it has one.

    A failure with no error text matches any issue, and so does an issue with no recorded error.
    """
    kind = "broken" if Event.BROKE in found.events else "flaky"
    seen = set(signatures_of(found.grounds)) - {BLANK}
    seen |= set(map(first_line_of, seen))  # all that the issue may have been told of the error
    for issue in latest_first:
        known = set(issue.signatures) - {BLANK}
        if issue.kind == kind and (seen & known or not (seen and known)):
            return issue
    return None
