"""Open, update and close the bot's pull requests as tests change state."""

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
from bot.jobs.skips.kinds.fix import FIX, files_changed, prove_again
from bot.jobs.source import CommitSource
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.lifecycle.when_to_skip import waits_for_fix
from bot.markers.values import Reason
from bot.model.standing import Event, State
from bot.store.posts import want_comment
from bot.store.skips import fix_pull, live_proposal, live_proposals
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
        live = live_proposals(session, repository.id)
        for (issue_id, kind), tests in wanted_pulls(session, repository.id).items():
            post, slot = post_of(session, tests[0], even_deleted=True), KINDS[kind].slot(issue_id)
            tests = tests[:1] if kind == FIX.name else tests  # two patches were not proven together
            rivals = [row for row in live if (row.kind == FIX.name) == (kind == FIX.name)]
            is_taken = any(test.id in row.tests for row in rivals for test in tests)
            if is_taken or live_proposal(session, slot):
                continue
            if post is None or post.number is None:
                continue
            proposal = Proposal(
                repository_id=repository.id,
                issue_id=issue_id,
                live_for=slot,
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
    tests = wanted.get((proposal.issue_id, proposal.kind), [])
    return [test for test in tests if proposal.kind != FIX.name or test.id in proposal.tests]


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
    is_ours, is_fix = pull and pull.head in proposal.heads, proposal.kind == FIX.name
    if is_fix and conflicts and not proposal.heads:  # it was restored, and cannot be written again
        with bot.change(repository) as (session, _):
            _refuse(session, tests[0].id, proposal, "it conflicts with newer changes", bot.now())
        _withdraw(bot, repository, source, proposal, pull)
        return
    if is_ours and is_fix:  # its proof is of those files, and a new skip must be lifted
        differs = files_changed(bot, repository, tests[0], source.commit, since=proposal.base)
    if pull is None or ((conflicts or differs) and is_ours):
        draft = draft_of(bot, repository, source, proposal, tests)
        if is_fix and not draft.edits and files_changed(bot, repository, tests[0], source.commit):
            if prove_again(bot, repository, tests[0], source.commit):
                return
            with bot.change(repository) as (session, _):
                _give_up(session, session.get_one(Test, tests[0].id), Event.FIX_DROPPED, bot.now())
        else:
            _note_refusals(bot, repository, proposal, draft)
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


def _note_refusals(bot: Bot, repository: Repository, proposal: Proposal, draft: Draft) -> None:
    if draft.refusals:
        with bot.change(repository) as (session, _):
            for test_id, refusal in draft.refusals.items():
                foreign = refusal.reason is Reason.UNSUPPORTED_LANGUAGE
                _refuse(session, test_id, proposal, str(refusal), bot.now(), foreign=foreign)


def _refuse(
    session: Session, test_id: int, proposal: Proposal, reason: str, now: datetime, **how: bool
) -> None:
    test, marker = session.get_one(Test, test_id), session.get(Marker, test_id)
    event = Event.FIX_DROPPED if proposal.kind == FIX.name else Event.CANNOT_EDIT
    if marker and test.state == State.DISABLING and event is Event.CANNOT_EDIT:
        marker.refusal = reason
    _give_up(session, test, event, now, reason=reason, kind=proposal.kind, **how)


def _give_up(session: Session, test: Test, event: Event, now: datetime, **details: object) -> None:
    if event in (Event.FIX_DROPPED, Event.FIX_DECLINED):
        test.unjudged |= apply_event(session, test, event, now, **details)  # a skip may be due
    elif test.state == State.DISABLED:  # already skipped, so the proposal was to widen the skip
        session.get_one(Marker, test.id).widening = "declined"
        add_to_timeline(session, test, event, now, **details)
    else:
        apply_event(session, test, event, now, **details)


def _opened(bot: Bot, repository: Repository, proposal: Proposal, pull: Pull) -> None:
    config = repository.config
    with bot.change(repository) as (session, _):
        row = session.get_one(Proposal, proposal.id)
        if row.number is None:
            row.number, row.opened_at = pull.number, bot.now()
            for test in _tests_in(session, row):
                add_to_timeline(
                    session, test, "proposed", bot.now(), number=pull.number, kind=row.kind
                )
                if row.kind == FIX.name and waits_for_fix(test.standing, config, bot.now()):
                    apply_event(session, test, Event.SKIP_REPLACED, bot.now(), number=pull.number)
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
            if landed and proposal.kind == FIX.name:  # GitHub may leave the issue open
                apply_event(session, test, Event.FIX_NAMED, bot.now(), commit=pull.merge_commit)
            elif test.id in proposal.tests and not asked_since(session, test, proposal, pull):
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
            body = say(
                "pulls",
                "withdrawn",
                kind=proposal.kind,
                tests=tests,
                kept=kept,
                fix=tests and fix_pull(session, tests[0]),
                dropped=tests and _why_dropped(session, tests[0]),
            )
            want_comment(session, repository.id, f"withdrawn:{proposal.id}", body, on=pull.number)
    _closed(bot, repository, source, proposal, pull, ())


def _why_dropped(session: Session, test: Test) -> Change | None:
    """Return the event that ended the offer of a fix, if it was not a change of state."""
    events = select(Change).filter_by(test_id=test.id).order_by(col(Change.id).desc())
    ours = events.where(col(Change.event).in_([Event.FIX_PROVEN, Event.FIX_DROPPED]))
    last = session.exec(ours).first()
    return last if last and last.event == Event.FIX_DROPPED else None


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
        slot = KINDS[proposal.kind].slot(proposal.issue_id)
        if tests and not live_proposal(session, slot):
            proposal.outcome, proposal.live_for = "", slot
            for test in tests:
                apply_event(session, test, KINDS[proposal.kind].asked, bot.now(), number=number)
