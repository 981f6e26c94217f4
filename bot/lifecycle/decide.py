"""Turn a test's verdict into lifecycle events, and an updated record of its failures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol, TypeVar

from bot.config.repository import Config
from bot.lifecycle import evidence
from bot.lifecycle.holding import Backlog, is_too_rare, unless_old_news
from bot.lifecycle.issue_limits import Waiting
from bot.lifecycle.machine import is_tracked, step
from bot.lifecycle.rare_flakes import earlier_alike, with_unexplained
from bot.lifecycle.rates import until_last_flake
from bot.lifecycle.when_to_skip import skip_is_due
from bot.model.runs import Failure, Trust
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.companions import failing_in_same_method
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
    undecided: Sequence[Sighting] = ()  # failures that may yet turn out to be flakes

    @property
    def last_seen(self) -> dict[str, str]:
        """The link and commit of the latest failure, for the test's timeline."""
        origins = (sighting.origin for sighting in (*self.undecided, *self.grounds)[::-1])
        last = max(origins, key=lambda origin: origin.finished_at, default=None)
        return {"url": last.url, "at": last.commit} if last else {}

    def signatures_for(self, kind: str) -> tuple[str, ...]:
        """Return the failures' signatures, if they belong on an issue of this kind."""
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
    backlog: Callable[[], Backlog] = Backlog,
) -> Judgement:
    """Return the events that the history amounts to for one test, and its updated record."""
    judged_as, remembered = standing, record
    if standing.held:  # nothing has been said of it, so the history alone decides
        judged_as = Standing(cutoff=standing.cutoff, fix=standing.fix)
        remembered = replace(record, signatures=(), kinds=(), jobs=(), last_failure=None)
    found = _weigh(history, key, judged_as, remembered, config, now, contains)
    if Event.FLAKED in found.events and _is_new_flake(standing, record, found):
        passes = sum(tally.passes for tally in history.tally(key).values())
        if is_too_rare(standing, record, found.record, found.grounds, passes, backlog()):
            renewed = found.record
            if standing.state == State.FIXED:  # the check must not excuse the error that was fixed
                renewed = replace(renewed, signatures=signatures_of(found.grounds))
            found = replace(found, events=[Event.FLAKED_RARELY], record=renewed)
    if found.record == record:
        return found
    until = until_last_flake(history, key, judged_as, found.record)
    return replace(found, record=replace(found.record, until_last_flake=until))


def _is_new_flake(standing: Standing, record: FailureRecord, found: Judgement) -> bool:
    """Return whether a flake would take a new issue, and is no relapse."""
    if Event.FLAKED_OFTEN in found.events:
        return False
    if standing.state != State.FIXED:
        return not is_tracked(standing)
    if not standing.flaky:  # it was only broken
        return True
    seen = set(signatures_of(found.grounds))
    return bool(record.signatures) and not {BLANK, *record.signatures} & seen


def _is_bystander(
    standing: Standing, record: FailureRecord, verdict: Verdict, now: datetime
) -> bool:
    """Return whether every error that the test was accused of has proved to be a shared cause."""
    if step(standing, Event.NOT_TO_BLAME, now) == standing or not record.signatures:
        return False
    shared = {s.failure.signature for s in verdict.sightings if s.role == Role.SHARED}
    return verdict.call in (Call.HEALTHY, Call.SUSPECT) and shared.issuperset(record.signatures)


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
    record = with_unexplained(record, verdict.flakes, now)
    if not is_tracked(standing):
        witnesses = len(earlier_alike(record, verdict.flakes)) + 1
        if verdict.call == Call.SUSPECT and witnesses >= config.triage.flaky_after:
            verdict = replace(verdict, call=Call.FLAKY)
    latest = verdict.sightings[-1].failure if verdict.sightings else None
    if latest is None or evidence.matches(latest.case, config.ignore):
        return Judgement(evidence.events_of(standing, Call.HEALTHY, ()), record, (), latest)
    record = replace(record, package=latest.package or record.package)
    if _is_bystander(standing, record, verdict, now):
        cleared = FailureRecord(package=record.package)
        return Judgement([Event.NOT_TO_BLAME], cleared, verdict.sightings, latest)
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
        harmful = [flake for flake in flakes if not can_be_excused(history, flake.origin, key)]
    if skip_is_due(latest.case, harmful, config, now):
        events.append(Event.FLAKED_OFTEN)
    events = unless_old_news(events, standing, verdict, flakes)
    undecided = [
        sighting
        for sighting in verdict.sightings
        if sighting.role is Role.OPEN
        and (
            sighting.origin.trust is Trust.DEFAULT
            or sighting.failure.signature in updated.signatures
        )
    ]
    return Judgement(events, updated, flakes, latest, undecided)


def steady_failures(verdict: Verdict) -> list[Sighting]:
    """Return the default branch's failures in the current breakage."""
    if verdict.breakage is None:
        return []
    on_default = [s for s in verdict.sightings if s.origin.trust == Trust.DEFAULT]
    first = verdict.breakage.first_bad
    start = first.started_at or first.finished_at
    return [s for s in on_default if (s.origin.started_at or s.origin.finished_at) >= start]


def kind_of_issue(standing: Standing) -> str:
    return "flaky" if standing.flaky else "broken"


def signatures_of(grounds: Sequence[Sighting]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sighting.failure.signature for sighting in grounds))


def as_waiting(history: History, key: str, standing: Standing) -> Waiting:
    verdict = history.judge(key, standing.cutoff)
    # Another class's issue about the method may be open, though few of its failures are recent.
    companions = failing_in_same_method(history.index, verdict).union(verdict.companions)
    return Waiting(
        test=key,
        kind=kind_of_issue(standing),
        harm=len({s.origin.identity for s in verdict.flakes or steady_failures(verdict)}),
        companions=sorted(companions),
        asked=verdict.call not in (Call.FLAKY, Call.BROKEN) and not standing.relapses,
    )


def passes_since(history: History, key: str, standing: Standing, record: FailureRecord) -> int:
    """Count CI passes since the test went quiet, in the settings where it failed."""
    since = evidence.quiet_since(standing, record)
    passes = history.trusted_passes(key, since, record.jobs)
    if passes or history.tally(key, jobs=record.jobs):
        return passes
    # Once those settings have left the history, the passes of any other count.
    return sum(tally.passes for tally in history.tally(key, since, trusted_only=True).values())


def why_no_passes(history: History, key: str) -> str:
    """Return `dots` or `not-run` if the test's job keeps running with no result for it."""
    failed = next((record for record in reversed(history.index.accused[key])), None)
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
    seen |= set(map(first_line_of, seen))  # an issue may have recorded only the first line
    for issue in latest_first:
        known = set(issue.signatures) - {BLANK}
        if issue.kind == kind and (seen & known or not (seen and known)):
            return issue
    return None
