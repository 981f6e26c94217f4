"""When a test is called flaky or broken, and yet gets no issue until it fails again.

Runs from before the installation are evidence, but alone they start nothing. Nor do the runs that
a deleted issue told of.
"""

from collections.abc import Sequence

from bot.lifecycle.machine import OPEN
from bot.model.runs import Trust
from bot.model.standing import Event, Standing, State
from bot.model.verdicts import Role, Sighting, Verdict

_EXPLAINED = (Role.OWN, Role.OUTAGE, Role.FALLOUT, Role.CANCELLED)
_ACCUSING = (Event.FLAKED, Event.BROKE, Event.FLAKED_OFTEN)


def unless_old_news(
    events: list[Event], standing: Standing, verdict: Verdict, grounds: Sequence[Sighting]
) -> list[Event]:
    """`events`, without those that would open an issue or propose a skip on old failures alone."""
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
