"""Runs from before the installation are evidence, but alone they start nothing."""

from collections.abc import Sequence

from bot.lifecycle.machine import OPEN
from bot.model.runs import Trust
from bot.model.standing import Event, Standing
from bot.model.verdicts import Role, Sighting, Verdict

_EXPLAINED = (Role.OWN, Role.OUTAGE, Role.FALLOUT, Role.CANCELLED)


def unless_only_backfilled(
    events: list[Event], standing: Standing, verdict: Verdict, grounds: Sequence[Sighting]
) -> list[Event]:
    """`events`, unless only backfilled runs back them: those make a suspect, no issue or skip."""
    if not grounds or _has_failed_since(verdict, grounds):
        return events
    if standing.state in OPEN:
        return [event for event in events if event != Event.FLAKED_OFTEN]
    return [Event.SUSPECTED]


def _has_failed_since(verdict: Verdict, grounds: Sequence[Sighting]) -> bool:
    if not all(one.origin.backfilled for one in grounds):
        return True
    known = {one.failure.signature for one in grounds}
    return any(
        one.origin.trust == Trust.DEFAULT or one.failure.signature in known
        for one in verdict.sightings
        if not one.origin.backfilled
        and one.role not in _EXPLAINED
        and one.origin.finished_at >= grounds[-1].origin.finished_at
    )
