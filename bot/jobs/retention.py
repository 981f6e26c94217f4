"""Keep the database from growing with time."""

from datetime import timedelta

from bot.jobs.context import Bot
from bot.lifecycle.machine import OPEN
from bot.store.retention import delete_old, evidence_of
from bot.store.tables.repositories import Repository
from bot.store.tests import tests_in
from bot.store.totals import forget_counted
from bot.triage.history import WINDOW


def delete_old_rows(bot: Bot, repository: Repository) -> None:
    """Delete what is past retention, in short transactions. Inactive repositories get this too."""
    # If our clock is ahead, everything looks old. GitHub's is a second opinion.
    now = min(bot.now(), bot.github.time()) if repository.last_result_at else bot.now()
    # A worker's copy of the history can be a day older than its window.
    before = now - timedelta(days=bot.settings.retention_days + 1)
    with bot.db.read() as session:
        evidence = evidence_of(session, tests_in(session, repository.id, OPEN))
    while True:
        with bot.change(repository) as (session, repository):
            if not delete_old(session, repository, before, evidence):
                forget_counted(session, repository.id, (now - WINDOW - timedelta(days=7)).date())
                return
