"""Tables for what a repository had before the installation: runs, skips and issues."""

from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import SQLModel

from bot.model.survey import Gap, OldIssue, Survey
from bot.store.columns import Id, Moment, Value, Words, column, refers_to


class Backfill(SQLModel, table=True):
    """How far the reading of a repository's past runs has come."""

    __tablename__ = "backfills"

    repository_id: int = refers_to("repositories", primary_key=True)
    began_at: datetime = column(Moment)
    # Each (run, attempt) that is still to be read, in order. None until they have been listed.
    left: tuple[tuple[int, int], ...] | None = column(Value(tuple[tuple[int, int], ...]), None)
    listed: int = 0
    tries: int = 0  # at the listing, or at the first of those
    problem: str = column(Words, "")  # why GitHub would not show them
    paused: bool = False  # it has had to wait for GitHub's limit, so the survey did not wait for it
    finished_at: datetime | None = column(Moment, None)


class SurveyRow(SQLModel, table=True):
    """The latest survey of the default branch's skips and of gaps in the set-up."""

    __tablename__ = "surveys"

    repository_id: int = refers_to("repositories", primary_key=True)
    at: datetime = column(Moment)
    survey: Survey = column(Value(Survey))
    gaps: tuple[Gap, ...] = column(Value(tuple[Gap, ...]), ())
    section: str = column(Words, "")  # of the status issue, as Markdown
    taken: list[str] = column(JSON)  # the keys of old skips that have been dealt with


class OldIssueRow(SQLModel, table=True):
    """A person's issue that seems to be about a flaky or failing test."""

    __tablename__ = "old_issues"

    repository_id: int = refers_to("repositories", primary_key=True)
    number: int = column(Id, primary_key=True, autoincrement=False)
    facts: OldIssue = column(Value(OldIssue))


class IssueListing(SQLModel, table=True):
    __tablename__ = "issue_listings"

    repository_id: int = refers_to("repositories", primary_key=True)
    at: datetime = column(Moment)  # `old_issues` holds what had been written by then
