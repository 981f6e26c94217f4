"""Stores tasks as DBOS workflows, and keeps those that were set aside."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sa

from bot.logs import current_delivery
from bot.queue.attempts import Attempt
from bot.queue.duplicates import Duplicates, request_of
from bot.queue.rows import APPLICATION, enqueue
from bot.queue.storage import SCHEMA, clock, connect, queue_file, set_aside, sqlite_file, writing
from bot.queue.tasks import Lane, Task
from bot.queue.write_lock import Rush
from bot.store.connections import Connections

if TYPE_CHECKING:
    from dbos import DBOSClient

RETRY = "retry:"
CROWD = 3  # deliveries in one commit, which piled up during the one before


@dataclass(frozen=True, slots=True)
class SetAside:
    key: str
    task: Task
    error: str
    at: datetime


def fresh_key() -> str:
    """In order of time, since DBOS breaks ties between jobs by their ids."""
    return f"{time.time_ns():x}{secrets.token_hex(4)}"


def key_of(task: Task) -> str:
    """The task's own id, unless a database could refuse it along with the rest of its batch."""
    if task.id is None:
        return fresh_key()
    if task.id.strip() and len(task.id) <= 200 and task.id.isprintable():
        return task.id
    return digest(task.id)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def can_be_redelivered(task: Task) -> bool:
    return bool(task.id and task.delivery)


def equals_set_aside(connection: sa.Connection, task: Task) -> list[str]:
    """Their keys. A delivery's own job keeps its place, as a redelivery looks for it there."""
    if can_be_redelivered(task):
        return []
    same_job = set_aside.c.attempt.contains(json.dumps({"job": task.job})[1:-1], autoescape=True)
    stored = map(Attempt.loads, connection.scalars(sa.select(set_aside.c.attempt).where(same_job)))
    return [
        one.key
        for one in stored
        if request_of(one.task) == request_of(task) and not can_be_redelivered(one.task)
    ]


class DurableQueue:
    """Call `migrate_queue` first. Safe from any thread."""

    def __init__(self, database: str, connections: int = Connections.most) -> None:
        self.database, self.connections = database, Connections(connections)
        self.engine = connect(database, self.connections.queue)
        self.on_stored: Callable[[Lane], None] = lambda lane: None
        self.twins = Duplicates(self.engine)
        main = sqlite_file(database)
        self.rush = Rush(queue_file(main)) if main else None

    @cached_property
    def client(self) -> "DBOSClient":
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        return DBOSClient(
            system_database_engine=self.engine,
            dbos_system_schema=SCHEMA,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def put(self, *tasks: Task) -> None:
        """Store all of the tasks in one commit, or none.

        One that was set aside runs again if it is delivered again, but not if a timer repeats it.
        """
        tasks = tuple(task for task in tasks if not self.twins.has_one_waiting(task))
        if not tasks:
            return
        if self.rush and len({task.delivery for task in tasks}) >= CROWD:
            self.rush.announce()
        by_key = {key_of(task): task for task in reversed(tasks)}
        delivered = [key for key, task in by_key.items() if task.delivery]
        attempts = {
            key: Attempt(key, task if task.delivery else replace(task, delivery=current_delivery()))
            for key, task in by_key.items()
        }
        with writing(self.engine) as connection:
            for revived in self._take(connection, delivered):
                attempts[fresh_key()] = attempts.pop(revived.key)
            enqueue(connection, attempts)
        for workflow, attempt in attempts.items():
            self.twins.remember(workflow, attempt.task)
        for lane in {task.lane for task in tasks}:
            self.on_stored(lane)

    def put_retry(self, attempt: Attempt, failed_workflow: str) -> None:
        """Named after the failed one, so that a crash just after this does not make two."""
        with writing(self.engine) as connection:
            enqueue(connection, {RETRY + digest(failed_workflow): attempt})

    def put_aside(self, attempt: Attempt, error: str) -> None:
        """In place of equal ones, or a timed job that keeps failing would add one every hour."""
        with writing(self.engine) as connection:
            self._take(connection, [attempt.key, *equals_set_aside(connection, attempt.task)])
            row = {"key": attempt.key, "attempt": attempt.dumps(), "error": error}
            connection.execute(set_aside.insert().values(**row, at=clock(connection)))

    def set_aside(self) -> list[SetAside]:
        """Oldest first."""
        with self.engine.connect() as connection:
            rows = connection.execute(set_aside.select().order_by(set_aside.c.at)).all()
        return [
            SetAside(key, Attempt.loads(attempt).task, error, datetime.fromtimestamp(at, UTC))
            for key, attempt, error, at in rows
        ]

    def retry(self, keys: list[str]) -> list[str]:
        """Run these set-aside jobs again, and return the keys of those that were found."""
        with writing(self.engine) as connection:
            taken = self._take(connection, keys)
            enqueue(connection, {fresh_key(): Attempt(one.key, one.task) for one in taken})
        return [attempt.key for attempt in taken]

    def drop(self, keys: list[str]) -> list[str]:
        with writing(self.engine) as connection:
            return [attempt.key for attempt in self._take(connection, keys)]

    def close(self) -> None:
        self.engine.dispose()

    def _take(self, connection: sa.Connection, keys: list[str]) -> list[Attempt]:
        """Remove these from the jobs that are set aside, and return those that were."""
        taken: list[str] = []
        for start in range(0, len(keys), 1000):
            removal = set_aside.delete().where(set_aside.c.key.in_(keys[start : start + 1000]))
            taken += connection.scalars(removal.returning(set_aside.c.attempt))
        return [Attempt.loads(text) for text in taken]
