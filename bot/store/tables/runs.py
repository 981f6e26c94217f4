"""Tables of CI runs, their failures, and what has been read from CI."""

from datetime import datetime

from sqlalchemy import JSON, Index, LargeBinary, UniqueConstraint
from sqlmodel import SQLModel

from bot.model.runs import Failure, Repeats, Run
from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


class SharedValue(SQLModel, table=True):
    """What many runs have in common (a set of tests, an order, an environment), stored once."""

    __tablename__ = "shared_values"
    __table_args__ = (UniqueConstraint("repository_id", "digest"),)

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    digest: str = column(Words)
    data: bytes = column(LargeBinary)  # JSON, compressed with zlib


class RunRow(SQLModel, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("repository_id", "provider", "run", "attempt", "job", "shard"),
        Index(None, "repository_id", "revision"),
        Index(None, "repository_id", "finished_at"),
        Index(None, "repository_id", "pull_request"),
        Index(None, "repository_id", "job", "finished_at"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    revision: int
    provider: str = column(Words)
    run: str = column(Words)
    attempt: int
    job: str = column(Words)
    shard: str = column(Words)
    pull_request: int | None = column(Id, None)
    finished_at: datetime = column(Moment)
    red: bool
    seconds: float
    likeness: str = column(Words, "")  # see store/thinning.py
    facts: Run = column(Value(Run))  # without what the references and `failures` hold
    ran_id: int = column(Id, index=True)
    env_id: int = column(Id, index=True)
    order_id: int | None = column(Id, None, index=True)


class FailureRow(SQLModel, table=True):
    __tablename__ = "failures"
    __table_args__ = (Index(None, "repository_id", "test"),)

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    run_id: int = refers_to("runs", index=True)
    test: str = column(Words)  # the key as it was reported; see Alias
    facts: Failure = column(Value(Failure))


class RepeatsRow(SQLModel, table=True):
    __tablename__ = "repeats"
    __table_args__ = (UniqueConstraint("repository_id", "trial"),)

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    revision: int
    trial: int = column(Id)
    finished_at: datetime = column(Moment)
    facts: Repeats = column(Value(Repeats))


class Reading(SQLModel, table=True):
    """An attempt of a CI run that has been read, and any problems in reading it."""

    __tablename__ = "readings"
    __table_args__ = (
        UniqueConstraint("repository_id", "provider", "run", "attempt"),
        Index(None, "repository_id", "at"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    provider: str = column(Words)
    run: str = column(Words)
    attempt: int
    at: datetime = column(Moment, index=True)
    artifacts: list[int] = column(JSON)
    problems: list[str] = column(JSON)
    left_out: int = 0  # jobs of which something was not read, to spare GitHub's limit


class SourceSeen(SQLModel, table=True):
    """A job or an artifact of Actions, and whether it has ever held a test."""

    __tablename__ = "sources_seen"

    repository_id: int = refers_to("repositories", primary_key=True)
    source: str = column(Words, primary_key=True)  # a digest of its names
    had_tests: bool
    looks: int
    at: datetime = column(Moment)  # of the last look


class Rebuild(SQLModel, table=True):
    """A Jenkins build that the bot retried. Jenkins cannot be asked whether it did."""

    __tablename__ = "rebuilds"

    repository_id: int = refers_to("repositories", primary_key=True)
    run: str = column(Words, primary_key=True)
