"""When jobs run by themselves: an APScheduler trigger for each period and each digest's time.

A firing only enqueues, under an id made from the time, so that many schedulers make one job.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.store.pages import active_repositories

EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Timer:
    trigger: BaseTrigger
    job: catalog.Job[...]
    seconds: float  # firings within one such stretch of time make one job
    repository: int | None = None  # by default, every active one

    def fire(self, bot: Bot) -> None:
        ids = [self.repository or 0]
        if self.job.for_repository and not self.repository:
            with bot.db.read() as session:
                ids = [one.id for one in active_repositories(session)]
        task, period = self.job(), int(bot.now().timestamp() // self.seconds)
        bot.queue.put(
            *(replace(task, repository=one, id=f"{task.job}:{one}:{period}") for one in ids)
        )


def periodic_timers() -> dict[str, Timer]:
    return {
        name: Timer(IntervalTrigger(seconds=seconds, start_date=EPOCH, timezone=UTC), job, seconds)
        for name, job in catalog.JOBS.items()
        if job.every and (seconds := job.every.total_seconds())
    }


def digest_timers(bot: Bot) -> dict[str, Timer]:
    """A timer for each digest. Its name holds its time, so a change of config makes a new one."""
    with bot.db.read() as session:
        digests = {one.id: one.config.digest for one in active_repositories(session)}
    return {
        f"digest:{id}:{at.day}:{at.hour}:{at.timezone}": Timer(
            CronTrigger(day_of_week=at.day[:3], hour=at.hour, timezone=at.zone),
            catalog.post_digest,
            60,
            id,
        )
        for id, at in digests.items()
        if at.enabled
    }


def fire_timers(bot: Bot) -> None:
    """Queue every periodic job. The queue drops those that have already run in this period."""
    for timer in periodic_timers().values():
        timer.fire(bot)
