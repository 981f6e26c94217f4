"""Decide when a flaky or broken test is held: it gets no issue until it fails again.

Runs from before the installation do not open an issue by themselves. Nor do the runs that a
deleted issue reported. And in a repository with many flakes, a rare one has to come back first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.lifecycle.machine import OPEN
from bot.lifecycle.rare_flakes import earlier_alike
from bot.model.runs import Trust
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.model.verdicts import Role, Sighting, Verdict

_EXPLAINED = (Role.OWN, Role.OUTAGE, Role.FALLOUT, Role.SHARED, Role.CANCELLED)
_ACCUSING = (Event.FLAKED, Event.BROKE, Event.FLAKED_OFTEN)

FEW_FLAKES = 3  # until a repository has this many, each gets its issue at once
MANY_ISSUES = 10
MANY_PASSES = 200
ENOUGH_RUNS = 3  # a test that has flaked in this many CI runs is never held


@dataclass(frozen=True, slots=True)
class Backlog:
    """What a repository's maintainers have on their hands already."""

    tests: int = 0  # that are flaky, broken, skipped or watched, with an issue or without
    issues: int = 0  # about those


def is_too_rare(
    standing: Standing,
    before: FailureRecord,
    now: FailureRecord,
    flakes: Sequence[Sighting],
    passes: int,
    backlog: Backlog,
) -> bool:
    """Return whether a flaky test that has no open issue should wait for its next failure."""
    in_ci = [flake for flake in flakes if flake.role is not Role.RERUN]
    runs = len({flake.origin.identity[:2] for flake in in_ci}) + len(earlier_alike(now, in_ci))
    if runs >= ENOUGH_RUNS or backlog.tests < FEW_FLAKES:
        return False
    if standing.held:
        known = before.last_failure
        is_back = any(not known or flake.origin.finished_at > known for flake in in_ci)
        has_past = any(flake.origin.backfilled for flake in in_ci)
        return not has_past and (runs < 2 or not is_back)
    if backlog.issues >= MANY_ISSUES:
        return True
    return passes >= MANY_PASSES


def unless_old_news(
    events: list[Event], standing: Standing, verdict: Verdict, grounds: Sequence[Sighting]
) -> list[Event]:
    """Return `events` without those that would open an issue or a skip for old failures alone."""
    if not grounds:
        return events
    if standing.deleted_at and all(s.origin.finished_at <= standing.deleted_at for s in grounds):
        return [event for event in events if event not in _ACCUSING]
    if _has_failed_since(verdict, grounds):
        return events
    if standing.state in OPEN:
        return [event for event in events if event != Event.FLAKED_OFTEN]
    if standing.state not in (State.HEALTHY, State.SUSPECT):
        return []
    return [Event.BROKE_EARLIER if Event.BROKE in events else Event.FLAKED_EARLIER]


def _has_failed_since(verdict: Verdict, grounds: Sequence[Sighting]) -> bool:
    if not all(sighting.origin.backfilled for sighting in grounds):
        return True
    known = {sighting.failure.signature for sighting in grounds}
    return any(
        sighting.origin.trust == Trust.DEFAULT or sighting.failure.signature in known
        for sighting in verdict.sightings
        if not sighting.origin.backfilled
        and sighting.role not in _EXPLAINED
        and sighting.origin.finished_at >= grounds[-1].origin.finished_at
    )
