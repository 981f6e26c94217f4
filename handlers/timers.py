"""A worker's scheduler, which fires the timers of bot/jobs/timers.py."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.interval import IntervalTrigger

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.timers import digest_timers, periodic_timers
from bot.logs import cause

PROXY_SECONDS = 30
TRY_AGAIN = timedelta(minutes=1)

log = logging.getLogger(__name__)


def catch_up(bot: Bot) -> None:
    """The server is back, so deliveries have failed. Its proxy may need a moment to notice."""
    try:
        bot.enqueue(catalog.recover_deliveries(restarted=True), delay=PROXY_SECONDS)
    except Exception as error:
        log.warning("Missed deliveries wait for the timer: %s", cause(error))


def start_timers(bot: Bot) -> BackgroundScheduler:
    """Each period also fires at once, in case it began while no worker was running."""
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    work = {name: (one.trigger, partial(one.fire, bot)) for name, one in periodic_timers().items()}
    work["schedule digests"] = (
        IntervalTrigger(minutes=15),
        partial(schedule_digests, scheduler, bot),
    )
    for name, (trigger, fire) in work.items():
        args = [scheduler, name, fire]
        scheduler.add_job(insist, trigger, args, id=name, next_run_time=datetime.now(UTC))
    scheduler.start()
    return scheduler


def schedule_digests(scheduler: BaseScheduler, bot: Bot) -> None:
    """Make the scheduler's digest times those of the repositories' configs."""
    wanted = digest_timers(bot)
    known = {job.id for job in scheduler.get_jobs() if job.id.startswith("digest:")}
    for name in known - wanted.keys():
        scheduler.remove_job(name)
    for name in wanted.keys() - known:
        args = [scheduler, name, partial(wanted[name].fire, bot)]
        scheduler.add_job(insist, wanted[name].trigger, args, id=name)


def insist(scheduler: BaseScheduler, name: str, fire: Callable[[], None]) -> None:
    """Fire a timer, and again each minute for as long as the database is away."""
    try:
        fire()
    except Exception as error:
        log.warning("The timer %s failed, and waits a minute: %s", name, cause(error))
        scheduler.add_job(
            insist,
            args=[scheduler, name, fire],
            id=f"again:{name}",
            next_run_time=datetime.now(UTC) + TRY_AGAIN,
            replace_existing=True,
        )
