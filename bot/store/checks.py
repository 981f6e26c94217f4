"""Query and change the record of what the required check has said."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, delete, or_, select, update

from bot.store.columns import within
from bot.store.tables.excuses import SentCheck

LONGEST_WAIT = timedelta(days=2)


def unsettled_checks(session: Session, repository_id: int, now: datetime) -> Sequence[SentCheck]:
    """Return the checks that are outdated, and those that are pending and not yet given up."""
    is_pending = (col(SentCheck.conclusion) == "") & within(SentCheck.at, LONGEST_WAIT, now)
    query = select(SentCheck).filter_by(repository_id=repository_id)
    return session.exec(query.where(or_(is_pending, col(SentCheck.summary) == ""))).all()


def outdate_checks(session: Session, repository_id: int) -> None:
    session.exec(update(SentCheck).filter_by(repository_id=repository_id).values(summary=""))


def forget_outdated_checks(session: Session, repository_id: int) -> None:
    session.exec(delete(SentCheck).filter_by(repository_id=repository_id, summary=""))
