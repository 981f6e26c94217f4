"""Send the required check's result to GitHub, and end the check runs that it replaces."""

import logging
from contextlib import suppress

from bot.errors import DryRun
from bot.github.actions import Actions
from bot.github.errors import Forbidden
from bot.jobs.context import Bot
from bot.store.tables.excuses import SentCheck
from bot.store.tables.repositories import Repository
from bot.templates import say

log = logging.getLogger(__name__)


def send_check(bot: Bot, repository: Repository, check: SentCheck, title: str, rerun: bool) -> bool:
    """Send the result if it is news. Return whether GitHub has it. Sending twice does no harm."""
    with bot.db.read() as session:
        last = session.get(SentCheck, (check.repository_id, check.head))
    # After Re-run, GitHub shows the check as queued until it gets an answer, even the same one.
    if not (rerun or _is_news(check, last)):
        return True
    try:
        _write(bot.repo(repository).actions, repository.config.check.name, check, title, last)
    except DryRun as write:
        log.info("dry run: would %s", write)
        return False
    except Forbidden:
        log.warning("%s wants a check, and the App lacks `checks: write`", repository.full_name)
        return False
    with bot.change(repository) as (session, current):
        if current.config.check != repository.config.check:
            check.summary = ""
        session.merge(check)
    return True


def _is_news(check: SentCheck, last: SentCheck | None) -> bool:
    if not (last and last.summary and last.conclusion == check.conclusion):
        return True
    # A pending check is not sent again for each job that ends: writes are scarce.
    return bool(check.conclusion) and last.summary != check.summary


def _write(
    actions: Actions, name: str, check: SentCheck, title: str, last: SentCheck | None
) -> None:
    """The newest check run of a name decides, so one is added unless ours is known to be that."""
    is_shown = False
    for run in () if last and last.conclusion else actions.pending_checks(check.head):
        with suppress(Forbidden):  # it is of another installation of flakybot
            if run.name == name:
                actions.edit_check(run, check.conclusion, title, check.summary)
                is_shown = last is not None
            else:  # `neutral` would satisfy a ruleset that still requires the old name
                actions.edit_check(run, "cancelled", "Renamed", say("check", "renamed", name=name))
    if not is_shown:
        actions.post_check(name, check.head, check.conclusion, title, check.summary)
