"""Sync the markers in the source and the proposals in one step, since a merge changes both."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bot.github.errors import RateLimited
from bot.github.values import Pull
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.issues.updates import update_issue
from bot.jobs.posts.closed_by_people import follow_issue
from bot.jobs.restore.own_work import look_for_own_work
from bot.jobs.skips.due import (
    FOLLOWED,
    followed_tests,
    needs_a_look,
    pulls_for,
    wanted_pulls,
)
from bot.jobs.skips.kinds import KINDS
from bot.jobs.skips.kinds.fix import FIX
from bot.jobs.skips.proposals import new_proposals, reconcile
from bot.jobs.skips.pull_writes import find_pull
from bot.jobs.skips.source_state import follow_source
from bot.jobs.snapshot import Snapshot
from bot.jobs.source import CommitSource
from bot.jobs.steps import run_all
from bot.lifecycle.machine import OPEN
from bot.store.skips import live_proposals
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.tests import IssueRow
from bot.store.tests import post_of

SECOND_LOOK = 60  # seconds, for GitHub to work out whether a pull request can be merged


def skips_to_sync(snapshot: Snapshot) -> object:
    session, repository = snapshot.session, snapshot.repository
    if not (followed := followed_tests(snapshot.tests(FOLLOWED), snapshot.markers, snapshot.now)):
        return None
    behind = [
        (test.id, test.standing.marked, needs_a_look(test, marker))
        for test, marker in followed
        if needs_a_look(test, marker) or (marker and marker.commit != repository.head)
    ]
    wanted = [
        (kind, [(test.id, test.standing) for test in tests], post and post.number)
        for (_, kind), tests in pulls_for(snapshot.tests(OPEN), snapshot.markers).items()
        for post in [post_of(session, tests[0], even_deleted=True)]
    ]
    live = [(proposal.id, proposal.tests) for proposal in live_proposals(session, repository.id)]
    return (behind or wanted or live) and (repository.head, behind, wanted, live)


def sync_skips(bot: Bot, repository: Repository) -> None:
    bot.confirm(repository)
    with bot.db.read() as session:
        has_unsent = any(not live.tries for live in live_proposals(session, repository.id))
    if has_unsent:
        _look_before_proposing(bot, repository)
    with bot.db.read() as session:
        live = live_proposals(session, repository.id)
    # Each action runs before the next is made, and one proposal's error holds up no other.
    run_all(_actions(bot, repository, live), stop_at=RateLimited)


def _actions(
    bot: Bot, repository: Repository, live: Sequence[Proposal]
) -> Iterator[Callable[[], None]]:
    found: list[tuple[Proposal, Pull | None]] = []

    def find(proposal: Proposal) -> None:
        found.append((proposal, pull := find_pull(bot, repository, proposal)))
        if pull and pull.merged and proposal.kind == FIX.name:
            _follow_its_issue(bot, repository, proposal)

    yield from (partial(find, proposal) for proposal in live)
    repo = bot.repo(repository)
    # Read after the pull requests, so that it holds the merge of any that was seen merged.
    if (head := repo.git.head(repository.default_branch)) is None:
        return
    source = CommitSource(repo, head)
    follow_source(bot, repository, source)

    def sync(proposal: Proposal, pull: Pull | None) -> None:
        update_issue(bot, repository, proposal.issue_id)  # the pull request quotes its evidence
        reconcile(bot, repository, source, proposal, pull)

    for proposal, pull in found:
        yield partial(sync, proposal, pull)
    _look_before_proposing(bot, repository)
    for proposal in new_proposals(bot, repository):
        yield partial(sync, proposal, None)
    if any(pull and pull.state == "open" and pull.mergeable is None for _, pull in found):
        once, task = f"mergeable:{repository.id}:{head}", catalog.update_source(changed=True)
        bot.enqueue(task, repository, id=once, delay=SECOND_LOOK)


def _follow_its_issue(bot: Bot, repository: Repository, proposal: Proposal) -> None:
    """See whether a fix's merge has closed its issue, before a comment says that it stays open."""
    with bot.db.read() as session:
        post = session.get_one(Post, session.get_one(IssueRow, proposal.issue_id).post_id)
    if post.number:
        follow_issue(bot, repository, post.number)


def _look_before_proposing(bot: Bot, repository: Repository) -> None:
    """If a pull request is about to be opened, first look whether the bot has sent it already."""
    with bot.db.read() as session:
        wanted = {KINDS[kind].slot(issue) for issue, kind in wanted_pulls(session, repository.id)}
        opened = {live.live_for for live in live_proposals(session, repository.id) if live.tries}
    if wanted - opened and not repository.config.dry_run:
        look_for_own_work(bot, repository, of_any_age=True)
