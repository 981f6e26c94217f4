"""A worker's scheduler, which fires the timers of bot/jobs/timers.py."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.timers import TIMERS
from bot.logs import cause

PROXY_SECONDS = 30

log = logging.getLogger(__name__)


def recover_after_restart(bot: Bot) -> None:
    """Look for the deliveries that failed while the server was down, once its proxy is back."""
    try:
        bot.enqueue(catalog.recover_deliveries(restarted=True), delay=PROXY_SECONDS)
    except Exception as error:
        log.warning("Missed deliveries wait for the timer: %s", cause(error))


def start_timers(bot: Bot) -> BackgroundScheduler:
    """Start the timers. Each also fires at once, since its time may have come during downtime."""
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    for timer, period in TIMERS.items():
        scheduler.add_job(
            fire,
            "interval",
            [timer, bot],
            seconds=period.total_seconds(),
            next_run_time=datetime.now(UTC),
        )
    scheduler.start()
    return scheduler


def fire(timer: Callable[[Bot], object], bot: Bot) -> None:
    try:
        timer(bot)
    except Exception as error:
        log.warning("The timer %s failed, and will fire again: %s", timer.__name__, cause(error))
