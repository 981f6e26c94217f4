"""Sync the markers in the source and the proposals in one job, since a merge changes both."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from bot.errors import DryRun, RetryLater
from bot.github.errors import GitHubError, RateLimited, Uninstalled
from bot.github.values import Pull
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.skips.due import followed_tests
from bot.jobs.skips.proposals import new_proposals, reconcile, revive
from bot.jobs.skips.pull_writes import find_pull
from bot.jobs.skips.source_state import follow_source
from bot.jobs.source import CommitSource
from bot.store.skips import live_proposals
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal

log = logging.getLogger(__name__)

SECOND_LOOK = 60  # seconds, for GitHub to number an issue or to try a merge


def sync_skips(
    bot: Bot, repository: Repository, reopened: int | None = None, again: bool = False
) -> None:
    if reopened:
        revive(bot, repository, reopened)
    with bot.db.read() as session:
        live = live_proposals(session, repository.id)
        if not (live or followed_tests(session, repository.id, bot.now())):
            return
    bot.confirm(repository)
    troubles: list[Exception] = []
    found: list[tuple[Proposal, Pull | None]] = []
    for proposal in live:
        with _collecting(troubles, proposal):
            found.append((proposal, find_pull(bot, repository, proposal)))
    repo = bot.repo(repository)
    # Read after the pull requests, so that it holds the merge of any that was seen merged.
    if (head := repo.git.head(repository.default_branch)) is None:
        return
    source = CommitSource(repo, head)
    follow_source(bot, repository, source)
    for proposal, pull in found:
        with _collecting(troubles, proposal):
            reconcile(bot, repository, source, proposal, pull)
    made, waiting = new_proposals(bot, repository)
    for proposal in made:
        with _collecting(troubles, proposal):
            reconcile(bot, repository, source, proposal, None)
    untried = any(pull and pull.state == "open" and pull.mergeable is None for _, pull in found)
    if (waiting or untried) and not again:
        bot.enqueue(catalog.sync_skips(again=True), repository, delay=SECOND_LOOK)
    bot.enqueue(catalog.follow_up(), repository)
    if troubles:
        raise troubles[-1]


@contextmanager
def _collecting(troubles: list[Exception], proposal: Proposal) -> Iterator[None]:
    """Collect one proposal's error in `troubles`, so that it holds up no other."""
    try:
        yield
    except (RateLimited, Uninstalled):
        raise
    except DryRun as write:
        log.info("dry run: would %s, for the branch %s", write, proposal.branch)
    except (RetryLater, GitHubError) as error:
        log.warning("%s has to wait: %s", proposal.branch, error)
        troubles.append(error)
