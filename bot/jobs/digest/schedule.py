"""Decide when a weekly digest is due.

Each belongs to a calendar week, whatever the configured day is.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from bot.config.digest import Digest
from bot.store.health import Days, day_of, week_of

WEEK = timedelta(weeks=1)
LEAST_GAP = timedelta(days=3)  # between digests, even if one is late or the day is changed


@dataclass(frozen=True, slots=True)
class Edition:
    day: date  # on which it is due

    @property
    def week(self) -> date:
        return self.day - timedelta(days=self.day.weekday())

    @property
    def key(self) -> str:
        return f"digest:{self.day:%G-W%V}"

    @property
    def covers(self) -> Days:
        return Days(self.day - WEEK, self.day - timedelta(days=1))


def latest_edition(config: Digest, now: datetime) -> Edition:
    day = week_of(config, day_of(config, now)).first
    # Compared in UTC: an hour that the clocks skip or repeat is then one moment like any other.
    due = datetime.combine(day, time(config.hour), config.zone).astimezone(UTC)
    return Edition(day if due <= now else day - WEEK)


def edition_due(
    config: Digest, now: datetime, enrolled_at: datetime, sent: Iterable[tuple[date, datetime]]
) -> Edition | None:
    """Return the digest due now, if any.

    Of missed ones, only the last is due. `sent` has the week and time of past digests.
    """
    edition = latest_edition(config, now)
    if not config.enabled or edition.covers.moments(config)[0] < enrolled_at:
        return None
    for week, at in sent:
        # A digest dated in the future came from a wrong clock, and must not block those before it.
        if week == edition.week or (week > edition.week and at <= now) or abs(now - at) < LEAST_GAP:
            return None
    return edition
