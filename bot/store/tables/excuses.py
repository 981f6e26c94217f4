"""Tables for the required check and `upload --gate`."""

from datetime import datetime

from sqlalchemy import JSON, Index
from sqlmodel import SQLModel

from bot.model.edits import SuiteEdits
from bot.store.columns import Id, Moment, Value, Words, column, refers_to


class Excuse(SQLModel, table=True):
    """A red job that the check or `upload --gate` let pass."""

    __tablename__ = "excuses"
    __table_args__ = (Index(None, "repository_id", "at"),)

    repository_id: int = refers_to("repositories", primary_key=True)
    run: str = column(Words, primary_key=True)  # provider, run and attempt
    job: str = column(Words, primary_key=True)  # with its shard
    at: datetime = column(Moment)
    seconds: float  # that a retry of it would have taken
    tests: list[str] = column(JSON)  # their keys


class PullEdits(SQLModel, table=True):
    """What a pull request's head changes, so that a gate need not ask GitHub."""

    __tablename__ = "pull_edits"

    repository_id: int = refers_to("repositories", primary_key=True)
    number: int = column(Id, primary_key=True, autoincrement=False)
    head: str = column(Words)
    at: datetime = column(Moment)
    paths: list[str] = column(JSON)
    untouched: list[str] = column(JSON)  # flaky tests in those files whose own lines are the same
    tests: SuiteEdits | None = column(Value(SuiteEdits), None)


class SentCheck(SQLModel, table=True):
    """The required check's last published result for a commit."""

    __tablename__ = "sent_checks"

    repository_id: int = refers_to("repositories", primary_key=True)
    head: str = column(Words, primary_key=True)
    at: datetime = column(Moment)
    conclusion: str = column(Words)  # empty while it is pending
    summary: str = column(Words)  # empty if it is outdated: the check's name or jobs have changed
