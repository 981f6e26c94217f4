"""Rewrites the queued tasks of earlier releases. `migrate_queue` applies it at every start."""

from bot.queue.tasks import Task


def upgrade(task: Task) -> list[Task] | None:
    """Return the tasks that replace this one, or None if it is current."""
    return None
