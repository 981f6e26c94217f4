"""Tasks and lanes: the queue's interface to the rest of the bot."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol


class Lane(StrEnum):
    FETCH = "fetch"  # downloads and reading: a few at a time per repository
    DECIDE = "decide"  # changes of state: one at a time per repository
    PUBLISH = "publish"  # writes to GitHub: one at a time per repository
    BACKGROUND = "background"  # work that can wait: one at a time per repository


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """A request to run a job. It runs at least once, and in no promised order.

    One with no id and no delay may share its run with an equal one that has not started yet.
    """

    job: str  # stored: to change a name or its arguments, add a rule to migrations/jobs.py
    args: Mapping[str, Any] = field(default_factory=dict)  # JSON
    lane: Lane
    repository: int = 0  # its id; 0 for work that belongs to none
    id: str | None = None  # a second task with the same id is dropped
    delay: float = 0  # seconds
    delivery: str = ""  # the webhook delivery that caused it, for the logs


class Queue(Protocol):
    def put(self, *tasks: Task) -> None:
        """Return once the tasks are stored, or raise."""


Perform = Callable[[Task], None]


def may_share(task: Task) -> bool:
    """Whether an equal task can run in its place. An id must be stored, and a delay kept."""
    return task.id is None and task.delay <= 0


def fingerprint(task: Task) -> str:
    """Return a hash that is the same for tasks that do the same work."""
    work = [task.job, task.lane, task.repository, dict(task.args)]
    return digest(json.dumps(work, sort_keys=True))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
