"""The table of comments that gave commands."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Index
from sqlmodel import SQLModel

from bot.store.columns import Id, Moment, Value, Words, column, refers_to


@dataclass(frozen=True, kw_only=True)
class ReplyPart:
    """The reply to one command of a comment: its text, or the trial whose result it awaits."""

    text: str = ""
    trial: int | None = None


class CommandRow(SQLModel, table=True):
    """A comment that gave commands, and how far they have been carried out."""

    __tablename__ = "commands"
    __table_args__ = (Index(None, "repository_id", "at"),)

    repository_id: int = refers_to("repositories", primary_key=True)
    comment_id: int = column(Id, primary_key=True, autoincrement=False)
    number: int = column(Id)  # the issue or pull request that it is on
    author: str = column(Words)
    may_write: bool
    locked: bool = False  # an App cannot comment there, so the reply goes to the status issue
    at: datetime = column(Moment)
    parts: tuple[ReplyPart, ...] = column(Value(tuple[ReplyPart, ...]), ())
