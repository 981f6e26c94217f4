"""A task's stored form, and the rule for retrying it after an error."""

import json
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import exc

from bot.errors import BadInput, RetryLater
from bot.queue.tasks import Lane, Task
from bot.queue.timing import Timing

MAX_ERRORS = 6
MAX_DOUBLINGS = 7
TRANSIENT = (
    RetryLater,
    ConnectionError,
    TimeoutError,
    exc.OperationalError,
    exc.InterfaceError,
    exc.TimeoutError,
)
TASK_FIELDS = ("job", "repository", "id", "delivery")
OWN_FIELDS = ("key", "failures", "errors", "failing_since")


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a task, with a count of the failures before it."""

    key: str  # the id that `flakybot jobs` shows, the same for all attempts at a task
    task: Task
    failures: int = 0
    errors: int = 0  # the failures that were not transient
    failing_since: float | None = None

    def dumps(self) -> str:
        stored = {"version": 1, "lane": self.task.lane, "args": dict(self.task.args)}
        stored |= {name: getattr(self.task, name) for name in TASK_FIELDS}
        stored |= {name: getattr(self, name) for name in OWN_FIELDS}
        return json.dumps(stored)

    @classmethod
    def loads(cls, text: str) -> Self:
        stored = json.loads(text)
        fields = {name: stored[name] for name in TASK_FIELDS}
        task = Task(lane=Lane(stored["lane"]), args=stored["args"], **fields)
        return cls(task=task, **{name: stored[name] for name in OWN_FIELDS})


def is_transient(error: BaseException) -> bool:
    return isinstance(error, TRANSIENT) or getattr(error, "connection_invalidated", False)


def next_attempt(
    attempt: Attempt, error: BaseException, timing: Timing, now: float, jitter: float
) -> Attempt | None:
    """Return the delayed retry, or None to give up. `jitter` is a random number from 0 to 1."""
    since = now if attempt.failing_since is None else attempt.failing_since
    errors = attempt.errors + (not is_transient(error))
    # Time alone is not enough: the workers may have been off for most of it.
    out_of_patience = now - since > timing.patience and attempt.failures >= MAX_ERRORS
    if isinstance(error, BadInput) or errors >= MAX_ERRORS or out_of_patience:
        return None
    backoff = timing.backoff * 2 ** min(attempt.failures, MAX_DOUBLINGS) * (1 + jitter / 4)
    delay = max(backoff, error.seconds if isinstance(error, RetryLater) else 0)
    task = replace(attempt.task, delay=delay)
    return Attempt(attempt.key, task, attempt.failures + 1, errors, since)
