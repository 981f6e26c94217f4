"""Open, update and close the bot's skip and unskip pull requests as tests change state."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Session, col, select

from bot.errors import RetryLater
from bot.github.errors import Forbidden, Rejected
from bot.github.values import Pull
from bot.jobs.context import Bot
from bot.jobs.skips import pull_writes
from bot.jobs.skips.drafts import Draft, draft_of
from bot.jobs.skips.due import wanted_pulls
from bot.jobs.skips.kinds import KINDS
from bot.jobs.source import CommitSource
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.markers.values import Reason
from bot.model.standing import Event, State
from bot.store.posts import want_comment
from bot.store.skips import live_proposal, live_proposals
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Proposal
from bot.store.tables.tests import Change, Test
from bot.store.tests import post_of
from bot.templates import say


def new_proposals(bot: Bot, repository: Repository) -> list[Proposal]:
    """Create the proposals that are due.

    Each waits for its issue's number, which its skip marker links to.
    """
    made = []
    with bot.change(repository) as (session, _):
        taken = {test for live in live_proposals(session, repository.id) for test in live.tests}
        for (issue_id, kind), tests in wanted_pulls(session, repository.id).items():
            post = post_of(session, tests[0], even_deleted=True)
            if live_proposal(session, issue_id) or taken & {test.id for test in tests}:
                continue
            if post is None or post.number is None:
                continue
            proposal = Proposal(
                repository_id=repository.id,
                issue_id=issue_id,
                live_for=issue_id,
                kind=kind,
                branch=f"flakybot/{kind}-{post.number}-{secrets.token_hex(3)}",
                tests=[test.id for test in tests],
                heads=[],
            )
            session.add(proposal)
            session.flush()
            made.append(proposal)
    return made


def reconcile(
    bot: Bot, repository: Repository, source: CommitSource, proposal: Proposal, pull: Pull | None
) -> None:
    """Open, update or end a proposal. Needs `follow_source` on a `source` no older than `pull`."""
    if pull and not proposal.number:
        _opened(bot, repository, proposal, pull)
    with bot.db.read() as session:
        tests = _waiting_for(session, proposal)
    if pull and pull.state == "closed":
        _closed(bot, repository, source, proposal, pull, tests)
    elif proposal.withdrawing or not tests:
        _withdraw(bot, repository, source, proposal, pull)
    else:
        try:
            _bring_up_to_date(bot, repository, source, proposal, pull, tests)
        except (Forbidden, Rejected) as error:
            if pull:
                raise
            with bot.change(repository) as (session, _):
                for test in tests:
                    _refuse(session, test.id, proposal, str(error), bot.now(), by_github=True)
            _withdraw(bot, repository, source, proposal, None)


def _waiting_for(session: Session, proposal: Proposal) -> list[Test]:
    wanted = wanted_pulls(session, proposal.repository_id)
    return wanted.get((proposal.issue_id, proposal.kind), [])


def _bring_up_to_date(
    bot: Bot,
    repository: Repository,
    source: CommitSource,
    proposal: Proposal,
    pull: Pull | None,
    tests: Sequence[Test],
) -> None:
    conflicts = pull is not None and pull.mergeable is False and proposal.base != source.commit
    differs = {test.id for test in tests} != set(proposal.tests)
    if pull is None or ((conflicts or differs) and pull.head in proposal.heads):
        draft = _draft(bot, repository, source, proposal, tests)
        if not draft.edits:
            _withdraw(bot, repository, source, proposal, pull)
            return
        try:
            pushed = pull_writes.push(bot, repository, proposal, draft, source.commit)
        except (Forbidden, Rejected):
            if pull is None:
                raise
            # GitHub may refuse to move a branch past a workflow's change. A new one starts there.
            _withdraw(bot, repository, source, proposal, pull)
            return
        if pull is None:
            pull = pull_writes.create(bot, repository, proposal, draft)
            _opened(bot, repository, proposal, pull)
        elif pushed:
            pull_writes.reword(bot, repository, proposal, pull, draft)
    if not proposal.reviewers_asked:
        paths = [test.path for test in tests if test.path]
        pull_writes.request_review(bot, repository, proposal, pull, paths)


def _draft(
    bot: Bot,
    repository: Repository,
    source: CommitSource,
    proposal: Proposal,
    tests: Sequence[Test],
) -> Draft:
    draft = draft_of(bot, repository, source, proposal, tests)
    if draft.refusals:
        with bot.change(repository) as (session, _):
            for test_id, refusal in draft.refusals.items():
                foreign = refusal.reason is Reason.UNSUPPORTED_LANGUAGE
                _refuse(session, test_id, proposal, str(refusal), bot.now(), foreign=foreign)
    return draft


def _refuse(
    session: Session, test_id: int, proposal: Proposal, reason: str, now: datetime, **how: bool
) -> None:
    test, marker = session.get_one(Test, test_id), session.get(Marker, test_id)
    if marker and test.state == State.DISABLING:
        marker.refusal = reason
    _give_up(session, test, Event.CANNOT_EDIT, now, reason=reason, kind=proposal.kind, **how)


def _give_up(session: Session, test: Test, event: Event, now: datetime, **details: object) -> None:
    if test.state == State.DISABLED:  # already skipped, so the proposal was to widen the skip
        session.get_one(Marker, test.id).widening = "declined"
        add_to_timeline(session, test, event, now, **details)
    else:
        apply_event(session, test, event, now, **details)


def _opened(bot: Bot, repository: Repository, proposal: Proposal, pull: Pull) -> None:
    with bot.change(repository) as (session, _):
        row = session.get_one(Proposal, proposal.id)
        if row.number is None:
            row.number, row.opened_at = pull.number, bot.now()
            for test in _tests_in(session, row):
                add_to_timeline(
                    session, test, "proposed", bot.now(), number=pull.number, kind=row.kind
                )
    proposal.number = row.number


def _closed(
    bot: Bot,
    repository: Repository,
    source: CommitSource,
    proposal: Proposal,
    pull: Pull,
    waiting: Sequence[Test],
) -> None:
    """End a closed proposal. A merge that left a test as it was, or was reverted, declines it."""
    git = bot.repo(repository).git
    landed = pull.merged and pull.base_branch == repository.default_branch
    is_fresh = (bot.now() - (pull.closed_at or bot.now())).total_seconds() < 3600
    if landed and waiting and is_fresh and not git.contains(source.commit, pull.merge_commit):
        raise RetryLater(f"the default branch does not show the merge of #{pull.number} yet")
    outcome = "merged" if pull.merged else "withdrawn" if proposal.withdrawing else "declined"
    if outcome != "declined":  # a declined one can be reopened only while it has its branch
        pull_writes.delete_branch(bot, repository, proposal)
    with bot.change(repository) as (session, _):
        if not _end(session, proposal, outcome) or outcome == "withdrawn":
            return
        for test in _waiting_for(session, proposal):
            if test.id in proposal.tests and not asked_since(session, test, proposal, pull):
                _give_up(
                    session, test, KINDS[proposal.kind].declined, bot.now(), number=pull.number
                )


def asked_since(session: Session, test: Test, proposal: Proposal, pull: Pull) -> bool:
    """Return whether someone has asked for the proposal again since `pull` was closed."""
    asks = select(Change).filter_by(test_id=test.id, event=KINDS[proposal.kind].asked)
    return bool(
        pull.closed_at and session.exec(asks.where(col(Change.at) > pull.closed_at)).first()
    )


def _withdraw(
    bot: Bot, repository: Repository, source: CommitSource, proposal: Proposal, pull: Pull | None
) -> None:
    if pull is None:
        pull_writes.delete_branch(bot, repository, proposal)
        with bot.change(repository) as (session, _):
            _end(session, proposal, "withdrawn")
        return
    pulls = bot.repo(repository).pulls
    pull = pulls.get(pull.number)  # read it again: the source may have changed by its own merge
    if pull.state == "open":
        pull_writes.save(bot, repository, proposal, withdrawing=True)
        pull = pulls.edit(pull.number, state="closed")
    if proposal.withdrawing and not pull.merged:
        with bot.change(repository) as (session, _):
            tests, kept = _tests_in(session, proposal), pull.head not in proposal.heads
            body = say("pulls", "withdrawn", kind=proposal.kind, tests=tests, kept=kept)
            want_comment(session, repository.id, f"withdrawn:{proposal.id}", body, on=pull.number)
    _closed(bot, repository, source, proposal, pull, ())


def _end(session: Session, proposal: Proposal, outcome: str) -> bool:
    row = session.get_one(Proposal, proposal.id)
    if row.outcome:
        return False
    row.outcome, row.live_for = outcome, None
    for test in _tests_in(session, row):
        mark_stale(session, test)
    return True


def _tests_in(session: Session, proposal: Proposal) -> list[Test]:
    return list(session.exec(select(Test).where(col(Test.id).in_(proposal.tests))))


def revive(bot: Bot, repository: Repository, number: int) -> None:
    """Revive a declined proposal that someone has reopened: that asks for it after all."""
    with bot.db.read() as session:
        query = select(Proposal).filter_by(repository_id=repository.id, number=number)
        declined = session.exec(query.filter_by(outcome="declined")).first()
    if declined is None or bot.repo(repository).pulls.get(number).state != "open":
        return
    with bot.change(repository) as (session, _):
        proposal = session.get_one(Proposal, declined.id)
        needed = KINDS[proposal.kind].proposed_from
        tests = [test for test in _tests_in(session, proposal) if test.state in needed]
        if tests and not live_proposal(session, proposal.issue_id):
            proposal.outcome, proposal.live_for = "", proposal.issue_id
            for test in tests:
                apply_event(session, test, KINDS[proposal.kind].asked, bot.now(), number=number)
