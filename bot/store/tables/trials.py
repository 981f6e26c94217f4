"""The table of trials, and the kinds of trial."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import SQLModel

from bot.model.runs import Trust
from bot.model.trials import Answer, Request
from bot.model.verification import Verification
from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


@dataclass(frozen=True, kw_only=True)
class ForCommand:
    """Someone asked for a rerun, a bisection, a diagnosis or a fix."""

    name: Literal["command"] = "command"
    comment: int
    purpose: ClassVar[str] = "command"


@dataclass(frozen=True, kw_only=True)
class ForSuspect:
    """A trial that finds out whether, or why, a test is flaky."""

    name: Literal["suspect"] = "suspect"
    purpose: ClassVar[str] = "suspect"


@dataclass(frozen=True, kw_only=True)
class ForNewProof:
    """A trial that writes and proves a rule's fix again, since its files have changed."""

    name: Literal["new-proof"] = "new-proof"
    purpose: ClassVar[str] = "suspect"


@dataclass(frozen=True, kw_only=True)
class ForProbe:
    """A trial that counts a skipped test's green runs."""

    name: Literal["probe"] = "probe"
    scout: bool = False  # it only finds out whether the test fails alone
    purpose: ClassVar[str] = "probe"


@dataclass(frozen=True, kw_only=True)
class ForFix:
    """A trial of a pull request that says it fixes the test."""

    name: Literal["fix"] = "fix"
    pull: int
    purpose: ClassVar[str] = "probe"


@dataclass(frozen=True, kw_only=True)
class ForVerification:
    """A trial of the tests that a pull request adds or edits."""

    name: Literal["verification"] = "verification"
    pull: int
    comment: int | None = None  # the one that asked for it
    left_out: tuple[str, ...] = ()  # tests that did not fit in the request
    unread: tuple[str, ...] = ()  # why some of the changed files could not be read

    @property
    def purpose(self) -> str:
        return "command" if self.comment else "verify"


@dataclass(frozen=True, kw_only=True)
class ForRehearsal:
    """A trial that proves a job of the rerun workflow can run a test that CI passes."""

    name: Literal["rehearsal"] = "rehearsal"
    purpose: ClassVar[str] = "rehearsal"


# Why a trial runs. Its `purpose` names the budget that pays for it.
TrialKind = (
    ForCommand | ForSuspect | ForNewProof | ForProbe | ForFix | ForVerification | ForRehearsal
)


class Trial(SQLModel, table=True):
    """One rerun, bisection, probe, diagnosis or verification, on the repository's own CI."""

    __tablename__ = "trials"
    __table_args__ = (
        UniqueConstraint("repository_id", "key"),
        Index(None, "repository_id", "finished_at"),
        Index(None, "repository_id", "ordered_at"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    test_id: int | None = refers_to("tests", index=True, nullable=True)  # None: of no one test
    key: str = column(Words)  # one trial for each
    kind: TrialKind = column(Value(TrialKind))
    purpose: str = column(Words)  # `kind.purpose` again, for queries

    commit: str = column(Words)
    trust: Trust = column(Value(Trust))
    job: str = column(Words)  # the kind of job that it stands in for; empty if none is known
    labels: tuple[str, ...] = column(Value(tuple[str, ...]), ())
    request: Request = column(Value(Request))
    workflow: str = column(Words)  # its file, or the address of a Jenkins job
    on_jenkins: bool = False

    state: str = column(Words, "ordered")  # a TrialState
    tries: int = 0  # dispatches that were begun
    run: int | None = column(Id, None)  # the workflow run, or the Jenkins build's number
    queue_item: int | None = column(Id, None)  # Jenkins's, until there is a build
    url: str = column(Words, "")
    answer: Answer | None = column(Value(Answer), None)  # of all shards; only when ANSWERED
    detail: str = column(Words, "")  # what went wrong, in anybody's words
    # Why its answer counts for nothing: `set-up`, or for its passes `elsewhere` or `unverified`.
    fault: str = column(Words, "")
    seconds: float = 0  # of runner time, set-up included

    ordered_at: datetime = column(Moment)
    sent_at: datetime | None = column(Moment, None)  # of the last dispatch
    finished_at: datetime | None = column(Moment, None)

    @property
    def verification(self) -> Verification:
        return Verification(self.answer.verified if self.answer else ())
