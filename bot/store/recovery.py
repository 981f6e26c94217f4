"""Queries for catching up on webhook deliveries and runs missed during downtime."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import delete
from sqlmodel import Session, col, select

from bot.store.tables.deliveries import MissedDelivery
from bot.store.tables.runs import Reading


def unsettled_deliveries(session: Session, since: datetime) -> list[MissedDelivery]:
    """Return the failed deliveries that still need to be redelivered, oldest first."""
    query = select(MissedDelivery).filter_by(settled=False).where(MissedDelivery.at > since)
    return list(session.exec(query.order_by(col(MissedDelivery.delivery_id))))


def forget_deliveries(session: Session, before: datetime) -> None:
    session.exec(delete(MissedDelivery).where(col(MissedDelivery.at) <= before))


def attempts_read(
    session: Session, repository_id: int, runs: Collection[int]
) -> set[tuple[int, int]]:
    """Return each (run, attempt) of these workflow runs that has been read."""
    wanted, found = list(map(str, runs)), set()
    query = select(Reading.run, Reading.attempt)
    query = query.filter_by(repository_id=repository_id, provider="actions")
    for start in range(0, len(wanted), 500):
        some = query.where(col(Reading.run).in_(wanted[start : start + 500]))
        found |= {(int(run), attempt) for run, attempt in session.exec(some)}
    return found
