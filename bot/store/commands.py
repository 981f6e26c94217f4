"""The comments that gave commands."""

from datetime import datetime

from sqlmodel import Session, select

from bot.store.tables.commands import CommandRow


def commands_since(session: Session, repository_id: int, moment: datetime) -> list[CommandRow]:
    query = select(CommandRow).where(
        CommandRow.repository_id == repository_id, CommandRow.at > moment
    )
    return list(session.exec(query))
