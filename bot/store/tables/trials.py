from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlmodel import SQLModel

from bot.model.runs import Trust
from bot.model.trials import Answer, Request
from bot.model.verification import Verification
from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id


class Trial(SQLModel, table=True):
    """One rerun, bisection, probe, diagnosis or verification, on the repository's own CI."""

    __tablename__ = "trials"
    __table_args__ = (
        UniqueConstraint("repository_id", "key"),
        Index(None, "repository_id", "told"),
        Index(None, "repository_id", "ordered_at"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    test_id: int | None = refers_to("tests", index=True, nullable=True)  # None: a verification
    key: str = column(Words)  # one trial for each
    purpose: str = column(Words)  # command, probe, suspect or verify
    then: str = column(Words, "")  # the owner's job, which gets `trial=<id>` once it has ended
    watched: bool = False  # that job also runs once the trial has an address
    context: dict[str, Any] = column(JSON)  # the owner's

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
    told: bool = False  # it has ended, and the owner's job has been queued

    @property
    def verification(self) -> Verification:
        return Verification(self.answer.verified if self.answer else ())
