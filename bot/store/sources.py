"""Tracks which CI jobs and artifacts hold tests, so that the others need not be downloaded."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlmodel import Session, case, col, func, select

from bot.lifecycle.machine import OPEN
from bot.model.standing import State
from bot.store.tables.runs import Reading, RunRow, SourceSeen
from bot.store.tests import tests_in

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
FEWEST_LOOKS = 2


def sources_to_skip(session: Session, repository_id: int, now: datetime) -> set[str]:
    """Return the sources that never had tests. Each empty read adds an hour's wait, up to a day."""
    query = select(SourceSeen).filter_by(repository_id=repository_id, had_tests=False)
    return {
        row.source
        for row in session.exec(query.where(SourceSeen.at > now - DAY))
        if row.looks >= FEWEST_LOOKS and now < row.at + row.looks * HOUR
    }


def note_sources(
    session: Session, repository_id: int, sources: Mapping[str, bool], now: datetime
) -> None:
    """Record whether each source had tests.

    A source that ever had them is always read, since a job may run tests only for some changes.
    """
    query = select(SourceSeen).filter_by(repository_id=repository_id)
    known = {
        row.source: row for row in session.exec(query.where(col(SourceSeen.source).in_(sources)))
    }
    for source, had_tests in sources.items():
        if (row := known.get(source)) is None:
            session.add(
                SourceSeen(
                    repository_id=repository_id, source=source, had_tests=had_tests, looks=1, at=now
                )
            )
        elif not row.had_tests or now - row.at > DAY:
            row.had_tests, row.looks, row.at = row.had_tests or had_tests, row.looks + 1, now


def awaited_jobs(session: Session, repository_id: int, now: datetime) -> set[str]:
    """Return the jobs whose green runs matter: last seen red, or where an open test has failed."""
    last_red = func.max(case((col(RunRow.red), RunRow.finished_at)))
    red = select(RunRow.job).filter_by(repository_id=repository_id)
    red = red.where(RunRow.finished_at > now - DAY).group_by(RunRow.job)
    tests = tests_in(session, repository_id, OPEN | {State.SUSPECT})
    return {job for test in tests for job in test.record.jobs}.union(
        session.exec(red.having(last_red == func.max(RunRow.finished_at)))
    )


def jobs_left_out(session: Session, repository_id: int, since: datetime) -> int:
    query = select(func.sum(Reading.left_out)).filter_by(repository_id=repository_id)
    return session.exec(query.where(Reading.at >= since)).one() or 0
