"""When a step runs again although its work has not changed. Each function gives the next time.

Periods start at a minute taken from the repository's id, so that repositories do not all wake at
once. They divide each other, so that one repository's steps do.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from bot.jobs.snapshot import Snapshot

Schedule = Callable[[Snapshot], datetime]

QUARTER_HOUR, HOUR, DAY = timedelta(minutes=15), timedelta(hours=1), timedelta(days=1)
WEEK = 7 * DAY
BUSY_FOR = 3 * HOUR  # after a CI result
_EPOCH = datetime.fromtimestamp(0, UTC)


def every(period: timedelta) -> Schedule:
    def next_time(snapshot: Snapshot) -> datetime:
        start = _EPOCH + timedelta(minutes=snapshot.repository.id) % period
        trigger = IntervalTrigger(seconds=period.total_seconds(), start_date=start, timezone=UTC)
        return _next(trigger, snapshot.now)

    return next_time


def while_busy(period: timedelta) -> Schedule:
    """Use this period while CI is running or no webhook can come, and a day otherwise."""

    def next_time(snapshot: Snapshot) -> datetime:
        last = snapshot.repository.last_result_at
        is_busy = last is not None and snapshot.now - last < BUSY_FOR
        return every(period if is_busy or not snapshot.settings.public_url else DAY)(snapshot)

    return next_time


def at_digest_time(snapshot: Snapshot) -> datetime:
    digest = snapshot.config.digest
    trigger = CronTrigger(day_of_week=digest.day[:3], hour=digest.hour, timezone=digest.zone)
    return _next(trigger, snapshot.now)


def _next(trigger: BaseTrigger, now: datetime) -> datetime:
    found: datetime = trigger.get_next_fire_time(None, now + timedelta(milliseconds=1))
    return found.astimezone(UTC)
