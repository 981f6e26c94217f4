"""Which jobs and artifacts hold tests, and which green runs a verdict waits for."""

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
    """Those that never had tests. Each empty look adds an hour to the wait, up to a day."""
    query = select(SourceSeen).filter_by(repository_id=repository_id, had_tests=False)
    return {
        one.source
        for one in session.exec(query.where(SourceSeen.at > now - DAY))
        if one.looks >= FEWEST_LOOKS and now < one.at + one.looks * HOUR
    }


def note_sources(
    session: Session, repository_id: int, sources: Mapping[str, bool], now: datetime
) -> None:
    """One that has had tests is always read: a job may run them only when some files change."""
    query = select(SourceSeen).filter_by(repository_id=repository_id)
    known = {
        one.source: one for one in session.exec(query.where(col(SourceSeen.source).in_(sources)))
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
    """Those whose latest run was red, and those in which a suspect or a tracked test has failed."""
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
