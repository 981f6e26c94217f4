"""Keep the database from growing with time."""

from dataclasses import replace
from datetime import timedelta

from sqlmodel import select

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.lifecycle.machine import OPEN
from bot.store.retention import delete_old, evidence_of
from bot.store.tables.repositories import Repository
from bot.store.tests import tests_in

BATCHES = 25  # then the repository goes to the back of the queue


def prune_all(bot: Bot) -> None:
    """Queue `prune` for every repository, even inactive ones, which no other job reaches."""
    with bot.db.read() as session:
        known = session.exec(select(Repository.id)).all()
    bot.queue.put(*(replace(catalog.prune(of=one), repository=one) for one in known))


def prune(bot: Bot, of: int) -> None:
    # A worker's copy of the history can be a day older than its window.
    before = bot.now() - timedelta(days=bot.settings.retention_days + 1)
    with bot.db.read() as session:
        evidence = evidence_of(session, tests_in(session, of, OPEN))
    for _ in range(BATCHES):
        with bot.db.change(of) as (session, repository):
            if not delete_old(session, repository, before, evidence):
                return
    bot.enqueue(catalog.prune(of=of), repository)
