"""Queries for the backfill of past runs, and for the issues that people wrote about tests."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from bot.model.standing import Event
from bot.model.survey import OldIssue, RerunJob
from bot.store.columns import within
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import Reading, RunRow
from bot.store.tables.survey import Backfill, IssueListing, OldIssueRow, SurveyRow
from bot.store.tables.tests import Change, IssueRow, Test

LATEST_READINGS = 500
OLD_SKIP = "config"  # who tracked a test that `probes.old_skips` brought


def want_backfill(session: Session, repository_id: int, now: datetime) -> None:
    """Start the backfill again. Runs that were read before are not downloaded again."""
    session.merge(Backfill(repository_id=repository_id, began_at=now))


def backfilled_rows(session: Session, repository_id: int, run: int, attempt: int) -> list[RunRow]:
    query = select(RunRow).filter_by(repository_id=repository_id, provider="actions")
    rows = session.exec(query.filter_by(run=str(run), attempt=attempt))
    return [row for row in rows if row.facts.origin.backfilled]


def count_as_news(session: Session, repository: Repository, run: int, attempt: int) -> None:
    """Clear `backfilled` on an attempt that was read just before its webhook arrived."""
    for row in backfilled_rows(session, repository.id, run, attempt):
        repository.revision += 1
        row.revision = repository.revision
        row.facts = replace(row.facts, origin=replace(row.facts.origin, backfilled=False))


def reading_problems(session: Session, repository_id: int, since: datetime) -> list[str]:
    query = select(col(Reading.problems)).where(Reading.repository_id == repository_id)
    query = query.where(Reading.at >= since).order_by(col(Reading.id).desc())
    return [
        problem for problems in session.exec(query.limit(LATEST_READINGS)) for problem in problems
    ]


def first_findings(session: Session, repository_id: int) -> str:
    """Return the status issue's section on past runs and the set-up, as Markdown."""
    query = select(SurveyRow.section).where(SurveyRow.repository_id == repository_id)
    return session.exec(query).first() or ""


def known_rerun_jobs(session: Session, repository_id: int) -> tuple[RerunJob, ...]:
    """Return the jobs of the rerun workflow, as the last survey found them."""
    row = session.get(SurveyRow, repository_id)
    return row.survey.rerun_jobs if row else ()


def old_issues(session: Session, repository_id: int) -> list[OldIssue]:
    """Return the issues that people wrote about tests, newest first."""
    query = select(OldIssueRow).filter_by(repository_id=repository_id)
    return [row.facts for row in session.exec(query.order_by(col(OldIssueRow.number).desc()))]


def note_issues(
    session: Session, repository_id: int, issues: Mapping[int, OldIssue | None], at: datetime
) -> None:
    """Store or update people's issues. None deletes one that is no longer about a test."""
    query = select(OldIssueRow).filter_by(repository_id=repository_id)
    rows = {row.number: row for row in session.exec(query)}
    for number, issue in issues.items():
        if number in rows and issue:
            rows[number].facts = issue
        elif number in rows:
            session.delete(rows[number])
        elif issue:
            session.add(OldIssueRow(repository_id=repository_id, number=number, facts=issue))
    session.merge(IssueListing(repository_id=repository_id, at=at))


def issue_posts(session: Session, repository_id: int) -> dict[int, Post]:
    """Return the issues that the bot has opened, adopted or linked to, by number."""
    query = select(Post).filter_by(repository_id=repository_id, kind="issue")
    return {post.number: post for post in session.exec(query) if post.number}


def was_asked_for(session: Session, test: Test) -> bool:
    """Return whether a person has told the bot to follow this test."""
    asked = col(Change.event).in_([Event.TRACKED, Event.SKIP_ASKED])
    changes = session.exec(select(Change).where(Change.test_id == test.id, asked))
    return any(change.details.get("by") != OLD_SKIP for change in changes)


def issues_today(session: Session, repository_id: int, now: datetime) -> list[IssueRow]:
    query = select(IssueRow).filter_by(repository_id=repository_id)
    return list(session.exec(query.where(within(IssueRow.opened_at, timedelta(days=1), now))))
