"""A process that dies in a different test each time is the suite's fault, not those tests'."""

from collections import Counter
from collections.abc import Sequence

from bot.model.results import Ending
from bot.triage.index import NEAR, Index, between
from bot.triage.records import Record


def deaths_near(index: Index, record: Record) -> Sequence[Record]:
    alike = index.deaths[record.setting, record.death] if record.death else ()
    return between(alike, record.began - NEAR, record.began + NEAR)


def suite_is_dying(index: Index, record: Record, test: str | None) -> bool:
    """Whether this run's death, in `test` or in none, is one of many that share no test."""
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
    return len(places) >= needed and 2 * (places[test] if test else 1) <= places.total()
