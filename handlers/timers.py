"""The clock. A tick only enqueues, under ids made from the time, so many clocks act as one."""

import logging
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from bot.jobs.context import Bot
from bot.jobs.dispatch import task
from bot.jobs.timers import tasks_due
from bot.logs import cause

PROXY_SECONDS = 30

log = logging.getLogger(__name__)


def tick(bot: Bot) -> None:
    try:
        bot.queue.put(*tasks_due(bot.now()))
    except Exception as error:
        log.warning("Timed jobs could not be stored, and wait a minute: %s", cause(error))


def catch_up(bot: Bot) -> None:
    """The server is back, so deliveries have failed. Its proxy may need a moment to notice."""
    try:
        bot.queue.put(task("recover-deliveries", delay=PROXY_SECONDS, restarted=True))
    except Exception as error:
        log.warning("Missed deliveries wait for the timer: %s", cause(error))


def start_timers(bot: Bot) -> BackgroundScheduler:
    scheduler = BackgroundScheduler(timezone=UTC)
    scheduler.add_job(
        tick,
        "cron",
        args=[bot],
        minute="*",
        next_run_time=datetime.now(UTC),
        misfire_grace_time=None,
        coalesce=True,
    )
    scheduler.start()
    return scheduler
