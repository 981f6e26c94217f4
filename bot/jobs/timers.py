"""Timers. A tick's id is made from the time, so that many schedulers make one."""

from datetime import datetime, timedelta

from sqlmodel import select

from bot.jobs.context import Bot
from bot.jobs.dispatch import job, jobs, task
from bot.queue.tasks import Lane, Task
from bot.store.tables.repositories import Repository

TICK = timedelta(minutes=15)


def tasks_due(now: datetime) -> list[Task]:
    return [task("tick", id=f"tick:{_period(now, TICK)}")]


@job("tick", Lane.DECIDE, for_repository=False)
def tick(bot: Bot) -> None:
    """Ask for this period's run of every recurring job; the queue drops those it has had."""
    with bot.db.read() as session:
        active = session.exec(select(Repository.id).filter_by(active=True)).all()
    now = bot.now()
    bot.queue.put(
        *(
            task(name, repository, id=f"{name}:{repository}:{_period(now, recurring.every)}")
            for name, recurring in jobs().items()
            if recurring.every
            for repository in (active if recurring.for_repository else [0])
        )
    )


def _period(now: datetime, length: timedelta) -> int:
    return int(now.timestamp() // length.total_seconds())
