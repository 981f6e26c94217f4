"""A queue in one file, for one process that runs a task at a time and then exits.

It keeps the promises of bot/queue/tasks.py and the retry rule of bot/queue/attempts.py. The
server's queue would need threads, leases and a second database for the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from bot.queue.attempts import Attempt, next_attempt
from bot.queue.tasks import Lane, Task, fingerprint, may_share
from bot.queue.timing import Timing
from bot.sync import files
from migrations import jobs


@dataclass(frozen=True, eq=False)
class Waiting:
    attempt: Attempt
    due_at: datetime


class _Stored(BaseModel):
    waiting: list[tuple[str, datetime]] = []  # from `Attempt.dumps`
    ids: dict[str, datetime] = {}  # of recent tasks, and when each was stored


class FileQueue:
    def __init__(self, folder: Path, now: Callable[[], datetime], timing: Timing) -> None:
        self._file, self._now, self._timing = folder / files.QUEUE, now, timing
        stored, oldest = files.load(_Stored, self._file), now() - timedelta(seconds=timing.keep)
        self._ids = {task_id: at for task_id, at in stored.ids.items() if at > oldest}
        self._running: Waiting | None = None
        self.waiting: list[Waiting] = []
        for text, due_at in stored.waiting:
            attempt = Attempt.loads(text)
            upgraded = jobs.upgrade(attempt.task)
            for task in [attempt.task] if upgraded is None else upgraded:
                self.waiting.append(Waiting(replace(attempt, task=task), due_at))

    def put(self, *tasks: Task) -> None:
        now, before = self._now(), len(self.waiting)
        for task in tasks:
            if task.id in self._ids or (may_share(task) and self._equal_to(task, due_by=now)):
                continue
            if task.id:
                self._ids[task.id] = now
            attempt = Attempt(task.id or fingerprint(task), task)
            self.waiting.append(Waiting(attempt, now + timedelta(seconds=task.delay)))
        if len(self.waiting) > before:
            self._save()

    def take(self) -> Attempt | None:
        """Return the next task that is due. It stays in the file until `finish`.

        Lanes go in their order, so runs are read before they are judged, and judged before
        anything is published.
        """
        now, lanes = self._now(), list(Lane)
        due = (entry for entry in self.waiting if entry.due_at <= now)
        self._running = min(due, key=lambda own: lanes.index(own.attempt.task.lane), default=None)
        return self._running.attempt if self._running else None

    def finish(self, error: Exception | None = None) -> bool:
        """End the task that `take` gave. Return whether, after an error, it will be retried."""
        assert self._running
        attempt, now = self._running.attempt, self._now()
        self.waiting.remove(self._running)
        self._running = None
        retry = next_attempt(attempt, error, self._timing, now.timestamp(), 0) if error else None
        if retry:  # it takes the place of equal retries, or each sync would add one in an outage
            outdated = [own for own in self._equal_to(retry.task) if own.attempt.failures]
            self.waiting = [entry for entry in self.waiting if entry not in outdated]
            self.waiting.append(Waiting(retry, now + timedelta(seconds=retry.task.delay)))
        self._save()
        return retry is not None

    def _equal_to(self, task: Task, due_by: datetime | None = None) -> list[Waiting]:
        work = fingerprint(task)
        return [
            entry
            for entry in self.waiting
            if entry is not self._running and entry.attempt.task.job == task.job
            if fingerprint(entry.attempt.task) == work and entry.due_at <= (due_by or entry.due_at)
        ]

    def _save(self) -> None:
        waiting = [(entry.attempt.dumps(), entry.due_at) for entry in self.waiting]
        files.save(_Stored(waiting=waiting, ids=self._ids), self._file)
