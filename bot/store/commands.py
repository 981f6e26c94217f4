"""Queries on the comments that gave commands."""

from datetime import datetime, timedelta

from sqlmodel import Session, select

from bot.store.columns import within
from bot.store.tables.commands import CommandRow


def recent_commands(session: Session, repository_id: int, now: datetime) -> list[CommandRow]:
    """Return the commands of the last hour."""
    query = select(CommandRow).filter_by(repository_id=repository_id)
    return list(session.exec(query.where(within(CommandRow.at, timedelta(hours=1), now))))
