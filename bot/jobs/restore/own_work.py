"""List what the bot has opened on GitHub, and take back into the database whatever is missing.

Nothing tells the bot that it runs on a backup, so it looks before it opens anything, and whenever
it lists the repository's issues anyway.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlmodel import select

from bot.github.values import Comment, Issue
from bot.jobs.context import Bot
from bot.jobs.restore.issues import restore_issue
from bot.jobs.restore.proposals import restore_proposal
from bot.model.hidden_text import begins_with_section
from bot.store.survey import issue_posts, want_backfill
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.survey import Backfill

OVERLAP = timedelta(days=1)  # listings lag, and clocks differ


def unlisted_since(bot: Bot, repository: Repository) -> datetime | None:
    """Return the time from which issues may have changed unseen. None if none was ever listed."""
    return repository.issues_read_at and min(repository.issues_read_at, bot.now()) - OVERLAP


def look_for_own_work(bot: Bot, repository: Repository, of_any_age: bool = False) -> None:
    """`of_any_age`: also what earlier looks saw, and could not place yet."""
    since = None if of_any_age else unlisted_since(bot, repository)
    login = bot.github.identity().login
    listed = bot.repo(repository).issues.list("all", creator=login, since=since, with_pulls=True)
    restore_unknown(bot, repository, listed)


def restore_unknown(bot: Bot, repository: Repository, listed: Iterable[Issue]) -> None:
    with bot.db.read() as session:
        proposed = session.exec(select(Proposal.number).filter_by(repository_id=repository.id))
        known = {*proposed, *issue_posts(session, repository.id)}
    unknown = [
        found for found in listed if found.number not in known and _is_own(bot, repository, found)
    ]
    if any(found.created_at < repository.enrolled_at for found in unknown):
        # The whole database was lost. An event may have enrolled the repository with no backfill.
        with bot.change(repository) as (session, _):
            if session.get(Backfill, repository.id) is None:
                want_backfill(session, repository.id, bot.now())
    # Oldest first, so that a test ends up with its latest issue, and an issue precedes its pulls.
    for found in sorted(unknown, key=lambda found: found.number):
        (restore_proposal if found.is_pull else restore_issue)(bot, repository, found)


def _is_own(bot: Bot, repository: Repository, found: Issue) -> bool:
    """Under a shared login, another workflow may have quoted hidden text that a stranger wrote.

    Then an issue must begin with that text, or have a label that only flakybot's issues get.
    """
    identity, config = bot.github.identity(), repository.config
    if found.author != identity.login or not identity.is_shared:
        return found.author == identity.login
    if found.is_pull:  # its branch decides; this spares a call for each of the others' pulls
        return "flakybot" in found.body
    ours = {*config.labels, *config.broken_labels, config.disabled_label}
    return begins_with_section(found.body) or not ours.isdisjoint(found.labels)


def is_own_comment(bot: Bot, comment: Comment) -> bool:
    identity = bot.github.identity()
    may_be_quoted = identity.is_shared and not begins_with_section(comment.body)
    return comment.author == identity.login and not may_be_quoted
