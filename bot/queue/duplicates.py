"""A job that is asked for again before it has started runs once.

The asker has committed its change by then, so the job that waits will see it. A hundred runs that
end together thus need a review or two, and not a hundred.
"""

import hashlib
import json

import sqlalchemy as sa

from bot.queue.rows import workflows
from bot.queue.tasks import Task

MOST_REMEMBERED = 2000
_STATUS = sa.select(workflows.c.status).where(workflows.c.workflow_uuid == sa.bindparam("id"))


def request_of(task: Task) -> str:
    """The same for tasks that ask for the same work."""
    request = json.dumps([task.job, task.lane, task.repository, dict(task.args)])
    return hashlib.sha256(request.encode()).hexdigest()


def may_share(task: Task) -> bool:
    """An id must be remembered, and a delay must be kept."""
    return task.id is None and task.delay <= 0


class Duplicates:
    """The last workflow that this process stored for each request. Forgetting costs one job."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.latest: dict[str, str] = {}

    def has_one_waiting(self, task: Task) -> bool:
        if not may_share(task) or not (workflow := self.latest.get(request_of(task))):
            return False
        with self.engine.connect() as connection:
            return bool(connection.scalar(_STATUS, {"id": workflow}) == "ENQUEUED")

    def remember(self, workflow: str, task: Task) -> None:
        if may_share(task):
            if len(self.latest) >= MOST_REMEMBERED:
                self.latest.clear()
            self.latest[request_of(task)] = workflow
