"""The queue: stores each task as a DBOS workflow, and keeps failed ones as dead letters."""

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from bot.logs import current_delivery
from bot.queue.attempts import Attempt
from bot.queue.database import SCHEMA, clock, connect, dead_letters, writing
from bot.queue.tasks import Lane, Task, digest, fingerprint, may_share
from bot.store.connections import Connections

# Stored with every job. If one of these changed, an upgrade would strand the waiting jobs.
APPLICATION = "flakybot"
VERSION = "1"
WORKFLOW = "task"
RETRY = "retry:"  # begins the workflow id of a retry

UNFINISHED = ["ENQUEUED", "PENDING", "DELAYED"]
SOON = 360  # seconds: a little over the longest back-off
MAX_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A task that is no longer retried. The manual calls it a job that is set aside."""

    key: str
    task: Task
    error: str
    at: datetime


class DurableQueue:
    """Safe to use from any thread, once `migrate_queue` has run."""

    def __init__(self, database: str, connections: int = Connections.most) -> None:
        self.database, self.connections = database, Connections(connections)
        self.engine = connect(database, self.connections.queue)
        self.client = DBOSClient(
            system_database_engine=self.engine,
            dbos_system_schema=SCHEMA,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )
        self.on_stored: Callable[[Lane], None] = lambda lane: None
        self.latest: dict[str, str] = {}  # the last workflow stored here for each fingerprint

    def put(self, *tasks: Task) -> None:
        """Store all of the tasks in one commit, or none.

        A dead letter runs again if GitHub delivers it again, but not if a timer repeats it.
        """
        shared = {fingerprint(task): task for task in tasks if may_share(task)}
        shared = {work: task for work, task in shared.items() if not self._is_waiting(work)}
        new = [*(task for task in tasks if not may_share(task)), *shared.values()]
        if not new:
            return
        attempts: dict[str, Attempt] = {}
        for task in new:
            key, delivery = key_of(task), task.delivery or current_delivery()
            attempts.setdefault(key, Attempt(key, replace(task, delivery=delivery)))
        delivered = [key_of(task) for task in new if is_delivery(task)]
        with writing(self.engine) as connection:
            for revived in take_dead_letters(connection, delivered):
                attempts[fresh_key()] = attempts.pop(revived.key)
            self.enqueue(connection, attempts)
        if len(self.latest) >= MAX_REMEMBERED:
            self.latest.clear()
        for workflow, attempt in attempts.items():
            if may_share(attempt.task):
                self.latest[fingerprint(attempt.task)] = workflow
            self.on_stored(attempt.task.lane)

    def _is_waiting(self, work: str) -> bool:
        """Whether an equal task has yet to start, and so will see what the caller has committed."""
        workflow = self.latest.get(work)
        return workflow is not None and self.status_of(workflow) == "ENQUEUED"

    def status_of(self, workflow: str) -> str | None:
        found = self.client.list_workflows(
            workflow_ids=[workflow], load_input=False, load_output=False
        )
        return found[0].status if found else None

    def enqueue(self, connection: sa.Connection, attempts: Mapping[str, Attempt]) -> None:
        """Store attempts by workflow id. DBOS drops one whose id it already has."""
        for workflow, attempt in sorted(attempts.items()):  # sorted, against deadlocks
            options: EnqueueOptions = {
                "workflow_id": workflow,
                "workflow_name": WORKFLOW,
                "app_version": VERSION,
                "queue_name": attempt.task.lane.value,
                "queue_partition_key": str(attempt.task.repository),
            }
            if attempt.task.delay > 0:
                options["delay_seconds"] = attempt.task.delay
            self.client.enqueue_in_transaction(connection, options, attempt.dumps())

    def unfinished(self) -> list[Task]:
        """Return the tasks that wait, run or are delayed, oldest first."""
        workflows = self.client.list_workflows(status=UNFINISHED, load_output=False)
        workflows.sort(key=lambda workflow: (workflow.created_at, workflow.workflow_id))
        return [attempt_of(workflow).task for workflow in workflows]

    def put_retry(self, attempt: Attempt, failed_workflow: str) -> None:
        """Store a retry. Its id comes from the failed workflow's, so a crash cannot double it.

        A task with no id shares an equal one's retry, if that comes about as soon. In an outage
        every event would otherwise start another chain of retries of the same pass.
        """
        equal = f"{RETRY}{fingerprint(attempt.task)}:"
        if attempt.task.id is None:
            waiting = self.client.list_workflows(
                workflow_id_prefix=equal, status="DELAYED", load_output=False
            )
            if any(attempt_of(w).task.delay < attempt.task.delay + SOON for w in waiting):
                return
        with writing(self.engine) as connection:
            self.enqueue(connection, {equal + digest(failed_workflow): attempt})

    def put_dead_letter(self, attempt: Attempt, error: str) -> None:
        """Store a dead letter in place of equal ones, so that a failing timed job leaves one.

        A delivery's own dead letter is never replaced, since a redelivery looks for it.
        """
        equal = [
            letter.key
            for letter in ([] if is_delivery(attempt.task) else self.dead_letters())
            if fingerprint(letter.task) == fingerprint(attempt.task)
            and not is_delivery(letter.task)
        ]
        with writing(self.engine) as connection:
            take_dead_letters(connection, [attempt.key, *equal])
            row = {"key": attempt.key, "attempt": attempt.dumps(), "error": error}
            connection.execute(dead_letters.insert().values(**row, at=clock(connection)))

    def dead_letters(self) -> list[DeadLetter]:
        """Return them all, oldest first."""
        with self.engine.connect() as connection:
            rows = connection.execute(dead_letters.select().order_by(dead_letters.c.at)).all()
        return [
            DeadLetter(key, Attempt.loads(attempt).task, error, datetime.fromtimestamp(at, UTC))
            for key, attempt, error, at in rows
        ]

    def retry(self, keys: list[str]) -> list[str]:
        """Queue these dead letters again, and return the keys of those that were found."""
        with writing(self.engine) as connection:
            taken = take_dead_letters(connection, keys)
            self.enqueue(connection, {fresh_key(): Attempt(old.key, old.task) for old in taken})
        return [attempt.key for attempt in taken]

    def drop(self, keys: list[str]) -> list[str]:
        """Delete these dead letters, and return the keys of those that were found."""
        with writing(self.engine) as connection:
            return [attempt.key for attempt in take_dead_letters(connection, keys)]

    def close(self) -> None:
        self.engine.dispose()


def take_dead_letters(connection: sa.Connection, keys: list[str]) -> list[Attempt]:
    """Delete the dead letters with these keys, and return them."""
    taken: list[str] = []
    for start in range(0, len(keys), 1000):
        removal = dead_letters.delete().where(dead_letters.c.key.in_(keys[start : start + 1000]))
        taken += connection.scalars(removal.returning(dead_letters.c.attempt))
    return [Attempt.loads(text) for text in taken]


def attempt_of(workflow: WorkflowStatus) -> Attempt:
    """Read a workflow's attempt. Its task has the delay that is left."""
    assert workflow.input is not None
    attempt = Attempt.loads(workflow.input["args"][0])
    delay = max(0, (workflow.delay_until_epoch_ms or 0) / 1000 - time.time())
    return replace(attempt, task=replace(attempt.task, delay=delay))


def is_delivery(task: Task) -> bool:
    """Whether a webhook delivery stored this very task, so that GitHub can send it again."""
    return bool(task.id and task.delivery)


def key_of(task: Task) -> str:
    """Return the task's id, a hash of it if a database might refuse it, or else a new key."""
    if task.id is None:
        return fresh_key()
    if task.id.strip() and len(task.id) <= 200 and task.id.isprintable():
        return task.id
    return digest(task.id)


def fresh_key() -> str:
    """Return a unique key. Later keys sort later, since DBOS breaks ties between jobs by id."""
    return f"{time.time_ns():x}{secrets.token_hex(4)}"
