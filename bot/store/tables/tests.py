"""Tables of tests, their aliases, their issues and their state changes."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlmodel import SQLModel

from bot.model.diagnoses import Diagnosed, Weakness
from bot.model.names import with_path
from bot.model.standing import FailureRecord, Standing
from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


class Test(SQLModel, table=True):
    """A test that has been suspected, or that a person named. The others have no row."""

    __tablename__ = "tests"
    __table_args__ = (
        UniqueConstraint("repository_id", "key"),
        Index(None, "repository_id", "state"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    key: str = column(Words)
    name: str = column(Words)  # its id as a runner spells it, without parameters
    framework: str = column(Words, "")
    path: str | None = column(Words, None)  # from the repository's root, once it has been found
    line: int | None = None
    state: str = column(Words, "healthy")  # standing.state again, for queries
    standing: Standing = column(Value(Standing, immutable=True), Standing())
    record: FailureRecord = column(Value(FailureRecord, immutable=True), FailureRecord())
    issue_id: int | None = refers_to("issues", None, index=True)  # its latest
    unjudged: bool = False  # it must be judged again, although it has no new result
    diagnosed: Diagnosed | None = column(Value(Diagnosed), None)

    @property
    def diagnosis(self) -> Diagnosed | None:
        """Return its diagnosis, unless that has yet to be confirmed."""
        return self.diagnosed if self.diagnosed and self.diagnosed.confirmed else None

    @property
    def weakness(self) -> Weakness | None:
        """Return the diagnosed way to make the test fail, if there is one."""
        return self.diagnosis.explanation.found if self.diagnosis else None

    def found_at(self, path: str | None, line: int | None) -> None:
        """Record where its source is, and spell its name with that path."""
        self.path, self.line = path, line
        self.name = with_path(self.name, path) if path else self.name


class Alias(SQLModel, table=True):
    """Another key of a test: from before it moved, or as seen from another folder."""

    __tablename__ = "aliases"

    repository_id: int = refers_to("repositories", primary_key=True)
    key: str = column(Words, primary_key=True)
    test_id: int = refers_to("tests")


class IssueRow(SQLModel, table=True):
    """An issue about the tests that fail for one cause. `post_id` is its text on GitHub."""

    __tablename__ = "issues"

    id: int = row_id()
    repository_id: int = refers_to("repositories", index=True)
    kind: str = column(Words)  # flaky or broken
    lead_id: int = column(Id)  # the test that it is named after
    post_id: int | None = refers_to("posts", None)
    earlier_id: int | None = column(Id, None)  # the issue that this one follows
    opened_at: datetime = column(Moment)
    opened_by: str = column(Words, "")  # the CI run, which may open only so many
    signatures: tuple[str, ...] = column(Value(tuple[str, ...]), ())
    stale: bool = True  # its text must be written again
    evidence: str = column(Words, "")  # the part of its text that outlives the history
    told_at: datetime = column(Moment)  # of the last comment, or of opening


class Change(SQLModel, table=True):
    """An event in a test's timeline, with the test's state before and after it."""

    __tablename__ = "changes"
    __table_args__ = (Index(None, "repository_id", "at"),)

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    test_id: int = refers_to("tests", index=True)
    issue_id: int | None = refers_to("issues", None, index=True)
    at: datetime = column(Moment)
    event: str = column(Words)
    before: str = column(Words)
    after: str = column(Words)
    details: dict[str, Any] = column(JSON)  # by, commit, url, reason, and the event's own numbers
    told: bool = False  # its issue has had the comment, if one was due
