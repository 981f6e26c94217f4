"""Detect a dying suite: a test process that crashes or hangs in a different test each time."""

from collections import Counter
from collections.abc import Sequence

from bot.model.results import Ending
from bot.triage.index import NEAR, Index, between
from bot.triage.records import Record
from bot.triage.statistics import dominant


def deaths_near(index: Index, record: Record) -> Sequence[Record]:
    """Return the deaths of the same kind within a week, in the jobs that run the same suite."""
    alike = index.deaths[record.death] if record.death else ()
    near = between(alike, record.began - NEAR, record.began + NEAR)
    return [other for other in near if _run_one_suite(other, record)]


def _run_one_suite(first: Record, second: Record) -> bool:
    return (
        first.setting == second.setting
        or not first.run.ran.isdisjoint(second.run.ran)
        or not set(first.run.unnamed_in).isdisjoint(second.run.unnamed_in)
    )


def suite_is_dying(index: Index, record: Record, test: str | None) -> bool:
    """Return whether the process died here in `test` (or in none), and in several others too."""
    if record.victim != test:
        return False
    places: Counter[object] = Counter()
    for other in deaths_near(index, record):
        if other.victim not in other.spread.excused:
            # Deaths in no test are each a place, but one pull request is one piece of evidence.
            unnamed = other.origin.identity if other.on_default else other.change
            places[other.victim or unnamed] += 1
    # Memory runs out wherever the suite has got to, so kills need less proof than crashes.
    needed = 2 if record.death is Ending.KILLED else 3
    guilty = dominant(places, places.total())
    return len(places) - len(guilty) >= needed and test not in guilty
