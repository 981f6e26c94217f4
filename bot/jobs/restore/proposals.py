"""Take one of the bot's pull requests back into the database, with what people decided on it."""

import re

from sqlmodel import Session, select

from bot.github.values import Issue, Pull
from bot.jobs.context import Bot
from bot.jobs.skips.kinds import KINDS
from bot.jobs.skips.kinds.fix import FIX
from bot.jobs.skips.proposals import asked_since
from bot.jobs.standing import apply_event
from bot.model.hidden_text import section_of
from bot.model.names import key_of
from bot.store.skips import live_proposal
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.tests import Test
from bot.store.tests import find_test, issue_numbered, tests_of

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
    with bot.change(repository) as (session, _):
        kind = KINDS[named[1]]
        other, tests = live_proposal(session, kind.slot(issue.id)), tests_of(session, issue)
        if kind is FIX:
            tests = _named_in(session, repository, pull) or tests[:1]
        if outcome in ("", "declined"):
            applies = any(t.state in kind.proposed_from or kind.is_wanted(t, None) for t in tests)
            if (other and other.tries) or not applies:
                return  # the source pass is behind, and looks again before it proposes
            if other:
                session.delete(other)  # it was about to be opened a second time
                session.flush()
        proposal = Proposal(
            repository_id=repository.id,
            issue_id=issue.id,
            live_for=None if outcome else kind.slot(issue.id),
            kind=kind.name,
            branch=pull.head_branch,
            tests=[test.id for test in tests],
            heads=[],  # a person may have amended the bot's commit, so the branch is left alone
            title=pull.title,
            body=pull.body if kind is FIX else "",  # it says which patch this is
            number=pull.number,
            tries=1,
            opened_at=pull.created_at,
            reviewers_asked=True,
            outcome=outcome,
        )
        session.add(proposal)
        if kind is FIX and not outcome:
            apply_event(session, tests[0], kind.due, pull.created_at)
        elif kind is not FIX and outcome in ("", "declined"):
            _restore_standings(bot, session, proposal, pull, tests)


def _named_in(session: Session, repository: Repository, pull: Pull) -> list[Test]:
    section = section_of(pull.body)
    names = section.key.tests[:1] if section and section.key else ()
    return list(filter(None, (find_test(session, repository.id, key_of(n)) for n, _ in names)))


def _restore_standings(
    bot: Bot, session: Session, proposal: Proposal, pull: Pull, tests: list[Test]
) -> None:
    """Have its tests wait for an open proposal, or remember that it was declined."""
    kind, wanting = KINDS[proposal.kind], []
    for test in tests:
        if test.state in kind.proposed_from and not apply_event(session, test, kind.due, bot.now()):
            apply_event(session, test, kind.asked, pull.created_at)  # only a person could have
        if kind.is_wanted(test, None):
            wanting.append(test.id)
            if proposal.outcome and not asked_since(session, test, proposal, pull):
                apply_event(session, test, kind.declined, bot.now(), number=pull.number)
    proposal.tests = wanting
