"""Queries for the weekly digest: test states, state changes, incidents and trial costs."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlmodel import Session, and_, col, func, select

from bot.model.standing import Event, State
from bot.store.tables.health import IncidentSeen
from bot.store.tables.posts import DELETED, Post
from bot.store.tables.tests import Change, IssueRow, Test
from bot.store.tables.trials import Trial

_UNTRACKED = (State.HEALTHY, State.SUSPECT)


def states_of(session: Session, repository_id: int, states: Collection[State]) -> dict[int, str]:
    """Return the state of each test that is in one of these states, by test id."""
    query = select(Test.id, Test.state).filter_by(repository_id=repository_id)
    return dict(session.exec(query.where(col(Test.state).in_(sorted(states)))).all())


def tests_with_issues(session: Session, ids: Collection[int]) -> list[tuple[Test, int | None]]:
    """Return these tests, each with its issue's number if the issue exists on GitHub."""
    its_post = and_(Post.id == IssueRow.post_id, Post.lost != DELETED)
    query = (
        select(Test, Post.number).select_from(Test).outerjoin(IssueRow).outerjoin(Post, its_post)
    )
    return list(session.exec(query.where(col(Test.id).in_(list(ids)))))


def news_between(
    session: Session, repository_id: int, start: datetime, end: datetime
) -> dict[str, list[int]]:
    """Return the ids of tests that changed state, grouped as templates/digest.md groups them."""
    query = select(Change.test_id, Change.event, Change.before, Change.after).where(
        Change.repository_id == repository_id,
        Change.at >= start,
        Change.at < end,
        Change.before != Change.after,
        col(Change.after).not_in(_UNTRACKED),
    )
    news: dict[str, dict[int, None]] = defaultdict(dict)
    for test_id, *change in session.exec(query.order_by(col(Change.id))):
        if kind := _kind_of_news(*change):
            news[kind][test_id] = None
    return {kind: list(ids) for kind, ids in news.items()}


def _kind_of_news(event: str, before: str, after: str) -> str | None:
    if after == State.FIXED:
        return "fixed"
    if event in (Event.BROKE, Event.BROKE_EARLIER):
        return "broken"
    if event in (Event.FLAKED, Event.FLAKED_EARLIER, Event.FLAKED_RARELY):
        return {"fixed": "reopened", "watching": "relapsed"}.get(before, "new")
    if event == Event.TRACKED and before == State.FIXED:
        return "reopened"
    return {"marked": "skipped", "unmarked": "unskipped"}.get(event)


def incidents_of(session: Session, repository_id: int) -> list[tuple[IncidentSeen, int | None]]:
    """Return the repository's incidents, each with its issue's number if it has one."""
    its_post = and_(Post.repository_id == repository_id, Post.key == "incident:" + IncidentSeen.key)
    query = select(IncidentSeen, Post.number).outerjoin(Post, its_post)
    query = query.where(IncidentSeen.repository_id == repository_id)
    return list(session.exec(query.order_by(col(IncidentSeen.key))))


def trial_costs(
    session: Session, repository_id: int, start: datetime, end: datetime
) -> dict[str, tuple[int, float]]:
    """Return, by purpose, the count and runner seconds of the trials ordered in a period."""
    query = select(Trial.purpose, func.count(), func.sum(Trial.seconds)).where(
        Trial.repository_id == repository_id,
        Trial.ordered_at >= start,
        Trial.ordered_at < end,
        Trial.seconds > 0,
    )
    return {row[0]: (row[1], row[2]) for row in session.exec(query.group_by(Trial.purpose))}
