"""The table that schedules the steps of each pass."""

from datetime import datetime

from sqlmodel import SQLModel

from bot.store.columns import Moment, Words, column, refers_to


class StepRun(SQLModel, table=True):
    """What a step of a pass last worked on, and when it is next due. See bot/jobs/steps.py."""

    __tablename__ = "step_runs"

    repository_id: int = refers_to("repositories", primary_key=True)
    step: str = column(Words, primary_key=True)  # the name of its function
    digest: str = column(Words, "")  # of that work; empty while the step is waiting to run
    failed: bool = False  # it raised an error, and the queue is retrying its pass
    again_at: datetime = column(Moment, index=True)
