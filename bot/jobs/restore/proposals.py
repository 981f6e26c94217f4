"""Take one of the bot's pull requests back into the database, with what people decided on it."""

import re

from sqlmodel import Session, select

from bot.github.values import Issue, Pull
from bot.jobs.context import Bot
from bot.jobs.skips.kinds import KINDS
from bot.jobs.skips.proposals import asked_since
from bot.jobs.standing import apply_event
from bot.store.skips import live_proposal
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.tests import IssueRow
from bot.store.tests import issue_numbered, tests_of

_BRANCH = re.compile(r"flakybot/([a-z]+)-(\d+)-\w+")  # its kind and its issue's number


def restore_proposal(bot: Bot, repository: Repository, listed: Issue) -> None:
    repo = bot.repo(repository)
    pull = repo.pulls.get(listed.number)
    named = _BRANCH.fullmatch(pull.head_branch)
    with bot.db.read() as session:
        issue = issue_numbered(session, repository.id, int(named[2])) if named else None
        same = session.exec(select(Proposal).filter_by(branch=pull.head_branch)).first()
    if not (named and issue and named[1] in KINDS) or (same and same.tries):
        return  # with tries, skips/pull_writes.py finds it
    outcome = "merged" if pull.merged else ""
    if pull.state == "closed" and not pull.merged:
        by_us = repo.issues.get(pull.number).closed_by == pull.author
        outcome = "withdrawn" if by_us else "declined"
    is_untouched = not outcome and repo.git.commit(pull.head).author == pull.author
    with bot.change(repository) as (session, _):
        if (other := live_proposal(session, issue.id)) and not other.tries:
            session.delete(other)  # it was about to be opened a second time
            session.flush()
        elif other:
            outcome = outcome or "withdrawn"  # a later one has taken its place
        proposal = Proposal(
            repository_id=repository.id,
            issue_id=issue.id,
            live_for=None if outcome else issue.id,
            kind=named[1],
            branch=pull.head_branch,
            tests=[test.id for test in tests_of(session, issue)],
            heads=[pull.head] if is_untouched else [],
            title=pull.title,
            number=pull.number,
            tries=1,
            opened_at=pull.created_at,
            reviewers_asked=True,
            outcome=outcome,
        )
        session.add(proposal)
        if outcome in ("", "declined"):
            _restore_standings(bot, session, proposal, pull)


def _restore_standings(bot: Bot, session: Session, proposal: Proposal, pull: Pull) -> None:
    """Have its tests wait for an open proposal, or remember that it was declined."""
    kind, wanting = KINDS[proposal.kind], []
    for test in tests_of(session, session.get_one(IssueRow, proposal.issue_id)):
        if test.state in kind.proposed_from and not apply_event(session, test, kind.due, bot.now()):
            apply_event(session, test, kind.asked, pull.created_at)  # only a person could have
        if kind.is_wanted(test, None):
            wanting.append(test.id)
            if proposal.outcome and not asked_since(session, test, proposal, pull):
                apply_event(session, test, kind.declined, bot.now(), number=pull.number)
    proposal.tests = wanting
