"""Move a trial on, and report to whoever is waiting for it."""

from bot.jobs import catalog
from bot.jobs.commands.replies import write_reply
from bot.jobs.context import Bot
from bot.jobs.trials.progress import advance
from bot.store.tables.repositories import Repository
from bot.store.tables.trials import ForCommand, ForFix, ForVerification, Trial


def update_trial(bot: Bot, repository: Repository, trial: int) -> None:
    """The other kinds of trial need no report: the repository's pass sees that they have ended."""
    with bot.db.read() as session:
        row = session.get(Trial, trial)
    if row is None:
        return
    if not row.finished_at:
        advance(bot, repository, row)
        with bot.db.read() as session:
            row = session.get_one(Trial, trial)
    kind = row.kind
    if isinstance(kind, ForCommand | ForVerification) and kind.comment:
        write_reply(bot, repository, kind.comment)
    if isinstance(kind, ForFix | ForVerification) and row.finished_at:
        bot.enqueue(catalog.update_pull(number=kind.pull), repository)
    if isinstance(kind, ForVerification):
        bot.enqueue(catalog.update_check(head=row.commit), repository)
