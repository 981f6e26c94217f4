"""Write the bot's pull requests to GitHub: push the branch, open, edit, and delete the branch."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from bot.errors import RetryLater
from bot.github.codeowners import owners_of
from bot.github.errors import GitHubError, Rejected
from bot.github.values import Pull
from bot.jobs.context import Bot
from bot.jobs.once import record_try, wait_for_last_try
from bot.jobs.skips.drafts import Draft
from bot.jobs.skips.kinds.fix import FIX
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Proposal

log = logging.getLogger(__name__)

MOST_REVIEWERS = 10
MERGE_METHODS = ("squash", "merge", "rebase")  # a repository may allow only one


def save(bot: Bot, repository: Repository, proposal: Proposal, **fields: Any) -> None:
    with bot.change(repository) as (session, _):
        session.get_one(Proposal, proposal.id).sqlmodel_update(fields)
    proposal.sqlmodel_update(fields)


def find_pull(bot: Bot, repository: Repository, proposal: Proposal) -> Pull | None:
    """Return the proposal's pull request. None only if it surely was never opened."""
    pulls = bot.repo(repository).pulls
    if proposal.number:
        return pulls.get(proposal.number)
    if not proposal.tries:
        return None
    login = bot.github.identity().login
    if ours := [pull for pull in pulls.list("all", proposal.branch) if pull.author == login]:
        return pulls.get(ours[-1].number)
    wait_for_last_try(bot, proposal)
    return None


def push(bot: Bot, repository: Repository, proposal: Proposal, draft: Draft, base: str) -> bool:
    """Make the branch one commit on `base`. False where that would drop a person's work."""
    git = bot.repo(repository).git

    def is_ours() -> bool:
        with bot.db.read() as session:
            heads = session.get_one(Proposal, proposal.id).heads
        return git.head(proposal.branch) in (None, *heads)

    def last_check() -> None:
        if not is_ours():
            raise RetryLater(f"someone has just pushed to {proposal.branch}")

    if proposal.heads and not is_ours():
        return False
    commit = git.commit_files(base, draft.files, draft.message, draft.sign_off)
    with bot.change(repository) as (session, _):
        row = session.get_one(Proposal, proposal.id)
        row.heads = proposal.heads = [*row.heads[-20:], commit]
        for test_id, reach in draft.reaches.items():
            if marker := session.get(Marker, test_id):
                marker.reach, marker.refusal = reach, ""
    try:
        bot.repo(repository, last_check).git.set_branch(proposal.branch, commit, force=True)
    except Rejected as error:
        if "already exists" in str(error):
            raise RetryLater(f"another worker is making {proposal.branch}") from None
        raise
    save(bot, repository, proposal, base=base, tests=list(draft.edits))
    return True


def create(bot: Bot, repository: Repository, proposal: Proposal, draft: Draft) -> Pull:
    """Open the pull request, once: GitHub refuses a second open one from the same branch."""
    words = {"title": draft.title, "body": draft.body}
    record = partial(record_try, bot, repository, proposal, "number", "outcome", **words)
    pulls = bot.repo(repository, record).pulls
    try:
        return pulls.create(draft.title, draft.body, proposal.branch, repository.default_branch)
    except Rejected as error:
        if "already exists" in str(error):
            raise RetryLater(f"{proposal.branch} has a pull request that is not listed") from None
        raise


def reword(bot: Bot, repository: Repository, proposal: Proposal, pull: Pull, draft: Draft) -> None:
    """Update the pull request's title and body, except for one that a person has edited."""
    title = draft.title if pull.title == proposal.title != draft.title else None
    body = draft.body if pull.body == proposal.body != draft.body else None
    if title or body:
        bot.repo(repository).pulls.edit(pull.number, title=title, body=body)
    save(bot, repository, proposal, title=draft.title, body=draft.body)


def request_review(
    bot: Bot, repository: Repository, proposal: Proposal, pull: Pull, paths: Sequence[str]
) -> None:
    """Ask the owners for a review and, where the repository wants it, turn on auto-merge.

    A fix is never merged automatically: its patch came from a trial.
    """
    pulls = bot.repo(repository).pulls
    owners = dict.fromkeys(
        owner for path in paths for owner in owners_of(repository.codeowners, path)
    )
    try:
        pulls.request_reviewers(pull.number, list(owners)[:MOST_REVIEWERS])
    except GitHubError as error:
        log.warning("no review of #%s could be asked for: %s", pull.number, error)
    merges_itself = repository.config.disable.auto_merge and proposal.kind != FIX.name
    for method in MERGE_METHODS if merges_itself else ():
        try:
            pulls.enable_auto_merge(pull, method)
            break
        except GitHubError as error:
            log.warning("#%s will not %s by itself: %s", pull.number, method, error)
            if "method" not in str(error).lower():
                break
    save(bot, repository, proposal, reviewers_asked=True)


def delete_branch(bot: Bot, repository: Repository, proposal: Proposal) -> None:
    """Delete the proposal's branch, unless it holds a person's work."""
    git = bot.repo(repository).git
    try:
        if proposal.heads and git.head(proposal.branch) in proposal.heads:
            git.delete_branch(proposal.branch)
    except GitHubError as error:
        log.warning("%s was not deleted: %s", proposal.branch, error)
