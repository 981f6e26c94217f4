"""Tables for skipping tests: their markers, probes and the bot's pull requests."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import SQLModel

from bot.lifecycle.streaks import Streak
from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


@dataclass(frozen=True, kw_only=True)
class Reach:
    """What a skip covers. Empty: the whole test, everywhere."""

    platform: str | None = None
    cases: tuple[str, ...] = ()
    gtest_case: str | None = None


class Marker(SQLModel, table=True):
    """Return whether, and how, the default branch's source skips a tracked test."""

    __tablename__ = "markers"

    test_id: int = refers_to("tests", primary_key=True)
    repository_id: int = refers_to("repositories", index=True)
    commit: str = column(Words, "")  # what follows holds at this one; empty: look again
    blobs: dict[str, str | None] = column(JSON)  # by path; while these stay, so does the rest
    looked_at: datetime = column(Moment)
    present_at: str = column(Words, "")  # the last commit that is known to have the test
    doubt: str = column(Words, "")  # why it could not be found
    skipped: bool = False
    xfail: bool = False
    conditional: bool = False
    ours: bool = False
    bystander: str | None = column(Words, None)  # a skip's reason; the test flaked in spite of it
    reach: Reach | None = column(Value(Reach), None)  # of the skip that the bot last proposed
    widening: str = column(Words, "")  # due or declined, once it has flaked outside the skip
    refusal: str = column(Words, "")  # why the bot could not add a skip, or cannot lift it


class Probing(SQLModel, table=True):
    """A skipped test's probes. The row outlives the skip, so that the next streak gets a number."""

    __tablename__ = "probings"

    test_id: int = refers_to("tests", primary_key=True)
    repository_id: int = refers_to("repositories", index=True)
    since: datetime = column(Moment)  # when it was found skipped
    over: bool = False
    failing: Reach = column(Value(Reach))  # where all its failures were
    streak: Streak = column(Value(Streak))
    trial_id: int | None = column(Id, None)  # the probe that is under way
    probed_at: datetime | None = column(Moment, None)  # when the last one began
    heard_at: datetime = column(Moment)  # of the last green or failure, or else `since`
    failed_at: datetime | None = column(Moment, None)
    failed_url: str = column(Words, "")
    again: bool = False  # the next probe need not wait for tomorrow
    pace: float | None = None  # seconds a run
    setup: float = 0  # the seconds that the last probe spent on anything but the test
    greens_a_day: float | None = None  # where the time allowed cut the last probe short
    misses: int = 0  # probes in a row that gave no result
    trouble: str = column(Words, "")  # why no greens come in, as templates/skips.md names it
    detail: str = column(Words, "")
    trouble_url: str = column(Words, "")


class Proposal(SQLModel, table=True):
    """One of the bot's pull requests. It is stored, with its branch name, before it opens."""

    __tablename__ = "proposals"

    id: int = row_id()
    repository_id: int = refers_to("repositories", index=True)
    issue_id: int = refers_to("issues", index=True)
    live_for: int | None = column(Id, None, unique=True)  # its kind's `slot`, until it has ended
    kind: str = column(Words)  # skip, unskip or fix
    branch: str = column(Words)
    tests: list[int] = column(JSON)  # that the branch edits
    heads: list[str] = column(JSON)  # the bot's own commits; any other head is a person's
    base: str = column(Words, "")  # the commit that the last of them was made on
    title: str = column(Words, "")
    body: str = column(Words, "")
    number: int | None = column(Id, None)
    tries: int = 0  # creates that were begun; any of them may have worked
    sent_at: datetime | None = column(Moment, None)  # of the last
    opened_at: datetime | None = column(Moment, None)
    reviewers_asked: bool = False
    withdrawing: bool = False  # so its closing is not a person's
    outcome: str = column(Words, "")  # merged, declined or withdrawn


class FixCheck(SQLModel, table=True):
    """A skipped test, run on a pull request that says it fixes the test's issue."""

    __tablename__ = "fix_checks"
    __table_args__ = (UniqueConstraint("repository_id", "pull", "test_id"),)

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    pull: int = column(Id)
    test_id: int = refers_to("tests")
    commit: str = column(Words, "")
    trial_id: int | None = column(Id, None)  # while it is under way
    rounds: int = 0
    text: str = column(Words, "")  # its part of the comment
