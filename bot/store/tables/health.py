"""Daily totals of what flakes cost, which spare readers the runs and are kept longer."""

from datetime import date, datetime

from sqlalchemy import Date, Index, UniqueConstraint
from sqlmodel import SQLModel

from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


class CiDay(SQLModel, table=True):
    __tablename__ = "ci_days"

    repository_id: int = refers_to("repositories", primary_key=True)
    day: date = column(Date, primary_key=True)  # in the digest's time zone
    runs: int = 0
    red: int = 0
    flaked: int = 0  # red by flakes alone
    untimed: int = 0  # of `flaked`: CI did not say how long they took
    seconds: int = column(Id, 0)


class HarmDay(SQLModel, table=True):
    __tablename__ = "harm_days"

    repository_id: int = refers_to("repositories", primary_key=True)
    day: date = column(Date, primary_key=True)
    test: str = column(Words, primary_key=True)  # its key
    failures: int = 0
    runs: int = 0  # that it turned red
    seconds: int = column(Id, 0)
    pulls: str = column(Words, "")  # numbers between spaces, one for each such run


class CountedRun(SQLModel, table=True):
    """What one CI run added to its day's totals, so that a new verdict can subtract it."""

    __tablename__ = "counted_runs"
    __table_args__ = (
        UniqueConstraint("repository_id", "run", "provider", "attempt"),
        Index(None, "repository_id", "day"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    provider: str = column(Words)
    run: str = column(Words)
    attempt: int
    counted_at: datetime = column(Moment)  # for the first time
    day: date = column(Date)
    pull_request: int | None = column(Id, None)
    red: bool
    flaked: bool
    seconds: int


class CountedFlake(SQLModel, table=True):
    """What one flaky test contributed to a `CountedRun`."""

    __tablename__ = "counted_flakes"
    __table_args__ = (Index(None, "test"),)

    run_id: int = refers_to("counted_runs", primary_key=True)
    test: str = column(Words, primary_key=True)
    failures: int
    turned_red: bool
    seconds: int


class JobSeen(SQLModel, table=True):
    """A job that runs tests, on code that is not a fork's."""

    __tablename__ = "jobs_seen"

    repository_id: int = refers_to("repositories", primary_key=True)
    job: str = column(Words, primary_key=True)
    last_at: datetime = column(Moment)
    url: str = column(Words, "")  # of that last run
    days: tuple[date, ...] = column(Value(tuple[date, ...]), ())  # the latest, oldest first


class IncidentSeen(SQLModel, table=True):
    """An incident, whether or not it lasted long enough to get an issue."""

    __tablename__ = "incidents_seen"

    repository_id: int = refers_to("repositories", primary_key=True)
    key: str = column(Words, primary_key=True)
    kind: str = column(Words)
    message: str = column(Words)
    over: bool
    runs: dict[date, int] = column(Value(dict[date, int]))  # the CI runs that it hit


class SentDigest(SQLModel, table=True):
    """A week's digest. The row keeps it from being sent twice."""

    __tablename__ = "digests"

    repository_id: int = refers_to("repositories", primary_key=True)
    week: date = column(Date, primary_key=True)  # the Monday of the week in which it was due
    at: datetime = column(Moment)
    for_slack: str = column(Words, "")  # cleared before it is sent, so that it never goes twice
