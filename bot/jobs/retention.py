"""Keep the database from growing with time."""

from datetime import timedelta

from sqlmodel import select

from bot.jobs.context import Bot
from bot.jobs.dispatch import DAY, job, task
from bot.lifecycle.machine import OPEN
from bot.queue.tasks import Lane
from bot.store.retention import evidence_of, prune
from bot.store.tables.repositories import Repository
from bot.store.tests import tests_in

BATCHES = 25  # then the repository goes to the back of the queue


@job("prune-all", Lane.FETCH, every=DAY, for_repository=False)
def prune_all(bot: Bot) -> None:
    """Also where the App has been removed, which no job of a repository's own reaches."""
    with bot.db.read() as session:
        known = session.exec(select(Repository.id)).all()
    bot.queue.put(*(task("prune", one, of=one) for one in known))


@job("prune", Lane.DECIDE, for_repository=False)
def prune_repository(bot: Bot, of: int) -> None:
    # A worker's copy of the history can be a day older than its window.
    before = bot.now() - timedelta(days=bot.settings.retention_days + 1)
    with bot.db.read() as session:
        evidence = evidence_of(session, tests_in(session, of, OPEN))
    for _ in range(BATCHES):
        with bot.db.change(of) as (session, repository):
            if not prune(session, repository, before, evidence):
                return
    bot.queue.put(task("prune", of, of=of))
