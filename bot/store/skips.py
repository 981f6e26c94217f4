"""Queries on skipped tests, their progress towards being enabled, and the bot's pull requests."""

import math
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, or_, select
from sqlmodel.sql.expression import Select

from bot.config.repository import Config
from bot.lifecycle import streaks
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing, Proposal
from bot.store.tables.tests import Change, IssueRow, Test


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    greens: int
    needed: int
    days_to_go: int | None  # if it stays green; None while nothing is counting
    skipped_since: datetime
    failed_at: datetime | None  # the last time that a streak ended
    stalled: bool  # no greens can come in; its issue says why


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenPull:
    number: int
    kind: str  # skip, unskip or fix
    title: str
    opened_at: datetime
    issue_id: int
    test_ids: tuple[int, ...]


def progress_by_test(session: Session, repository: Repository) -> dict[int, Progress]:
    """Return each skipped test's progress, by test id."""
    config = repository.config
    return {
        test.id: progress_of(test, probing, config)
        for test, probing in probings_of(session, repository.id)
    }


def progress_of(test: Test, probing: Probing, config: Config) -> Progress:
    streak = probing.streak
    is_counting = test.state == "disabled" and not (probing.trouble or test.standing.keep_disabled)
    days = streaks.days_to_go(streak, config, probing.greens_a_day or math.inf)
    return Progress(
        greens=streak.greens,
        needed=streaks.greens_needed(streak, config),
        days_to_go=days if is_counting else None,
        skipped_since=probing.since,
        failed_at=probing.failed_at,
        stalled=bool(probing.trouble),
    )


def open_pulls(session: Session, repository_id: int) -> list[OpenPull]:
    """Return the bot's open pull requests, oldest first."""
    return [
        OpenPull(
            number=proposal.number,
            kind=proposal.kind,
            title=proposal.title,
            opened_at=proposal.opened_at,
            issue_id=proposal.issue_id,
            test_ids=tuple(proposal.tests),
        )
        for proposal in live_proposals(session, repository_id)
        if proposal.number and proposal.opened_at
    ]


def live_proposals(session: Session, repository_id: int) -> list[Proposal]:
    query = select(Proposal).filter_by(repository_id=repository_id).order_by(col(Proposal.id))
    return list(session.exec(query.where(col(Proposal.live_for).is_not(None))))


def live_proposal(session: Session, issue_id: int | None) -> Proposal | None:
    query = select(Proposal).filter_by(live_for=issue_id)
    return session.exec(query).first() if issue_id else None


def fix_pull(session: Session, test: Test) -> int | None:
    """Return the number of the open pull request with a rule's fix for the test."""
    query = select(Proposal).filter_by(issue_id=test.issue_id, kind="fix", outcome="")
    return next((row.number for row in session.exec(query) if test.id in row.tests), None)


def probings_of(session: Session, repository_id: int) -> list[tuple[Test, Probing]]:
    return list(session.exec(_skipped(repository_id)))


def _skipped(repository_id: int) -> Select[Test, Probing]:
    query = select(Test, Probing).join(Probing).order_by(col(Test.id))
    return query.where(Probing.repository_id == repository_id, ~col(Probing.over))


def live_probing(session: Session, test: Test) -> Probing | None:
    probing = session.get(Probing, test.id)
    return probing if probing and not probing.over else None


def xfailed_tests(session: Session, repository_id: int) -> list[tuple[Test, Probing]]:
    query = _skipped(repository_id).join(Marker, col(Marker.test_id) == Test.id)
    return list(session.exec(query.where(col(Marker.xfail))))


def issue_numbers(session: Session, test: Test) -> set[int]:
    """Return the number of every issue that the test has had."""
    had = select(Change.issue_id).filter_by(test_id=test.id)
    ours = or_(col(IssueRow.id).in_(had), IssueRow.id == test.issue_id)
    return set(filter(None, session.exec(select(Post.number).join(IssueRow).where(ours))))


def markers_of(session: Session, repository_id: int) -> dict[int, Marker]:
    query = select(Marker).filter_by(repository_id=repository_id)
    return {marker.test_id: marker for marker in session.exec(query)}
