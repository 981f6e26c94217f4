"""What the scheduler calls as time passes. Every worker does, and a timed job still runs once."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from sqlmodel import col, or_, select

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.passes import queue_due_passes
from bot.jobs.schedules import DAY, HOUR, QUARTER_HOUR, WEEK
from bot.jobs.steps import run_all
from bot.store.tables.repositories import Repository
from bot.store.tables.steps import StepRun

# Repositories at each firing. After an install or an outage all of them are due, and their jobs
# would otherwise fill the lanes that a red run needs.
MOST_WOKEN = 8


def wake_changed(bot: Bot) -> int:
    """Queue the passes of repositories that changed outside their own jobs. Return how many."""
    with bot.db.read() as session:
        ids = session.exec(select(Repository.id).filter_by(changed=True).limit(MOST_WOKEN)).all()
    run_all(partial(queue_due_passes, bot, repository_id) for repository_id in ids)
    return len(ids)


def wake_scheduled(bot: Bot) -> int:
    """Queue the passes of repositories that have a step whose time has come. Return how many."""
    now = bot.now()
    # No schedule looks further ahead than a week, so a later time came from a wrong clock.
    has_come = or_(col(StepRun.again_at) <= now, col(StepRun.again_at) > now + WEEK + DAY)
    with bot.db.read() as session:
        oldest = select(StepRun.repository_id).where(has_come).order_by(col(StepRun.again_at))
        ids = list(dict.fromkeys(session.exec(oldest.limit(4 * MOST_WOKEN))))[:MOST_WOKEN]
    for repository_id in ids:
        with bot.db.change(repository_id) as (session, repository):
            query = select(StepRun).filter_by(repository_id=repository_id).where(has_come)
            for last in session.exec(query):
                last.digest, last.again_at, repository.changed = "", now + HOUR, True
    run_all(partial(queue_due_passes, bot, repository_id) for repository_id in ids)
    return len(ids)


def queue_server_jobs(bot: Bot) -> None:
    """Queue the jobs that belong to no repository, under ids that let each run once a period."""
    looks_every = DAY if bot.settings.public_url else QUARTER_HOUR  # with no address, no webhooks
    for task, period in (
        (catalog.recover_deliveries(), QUARTER_HOUR),
        (catalog.update_installations(), looks_every),
    ):
        number = int(bot.now().timestamp() // period.total_seconds())
        bot.enqueue(task, id=f"{task.job}:{number}")


def refresh_limits(bot: Bot) -> None:
    """Learn when GitHub's limit has been reset: the steps that wait for it make no calls."""
    if bot.settings.registered:
        bot.github.refresh_low_limits()


TIMERS: dict[Callable[[Bot], object], timedelta] = {
    refresh_limits: timedelta(minutes=5),
    queue_server_jobs: QUARTER_HOUR,
    wake_scheduled: timedelta(seconds=5),
    wake_changed: timedelta(seconds=5),
}
