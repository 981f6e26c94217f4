"""Creates the queue's tables, and rewrites the tasks that an earlier release stored."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import sqlalchemy as sa
from dbos import DBOS

from bot.errors import BadInput
from bot.logs import cause
from bot.queue.attempts import Attempt
from bot.queue.database import (
    SCHEMA,
    dead_letters,
    execute_when_free,
    metadata,
    queue_file,
    queue_url,
    sqlite_file,
    writing,
)
from bot.queue.durable import RETRY, UNFINISHED, DurableQueue, attempt_of
from bot.queue.tasks import fingerprint
from bot.queue.upkeep import dead_letter_crashed
from migrations import jobs

LOCK = 0x666C616B7971
BATCH = 200  # tasks in a commit


def migrate_queue(database: str) -> None:
    """Bring the queue up to date. Safe from several processes at once, and after a crash."""
    try:
        with closing(DurableQueue(database)) as queue:
            if main := sqlite_file(database):
                main.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with closing(sqlite3.connect(queue_file(main))) as file:
                    execute_when_free(file, "PRAGMA journal_mode=WAL")
            DBOS.migrate(queue_url(database), schema=SCHEMA)
            with writing(queue.engine, LOCK) as connection:
                metadata.create_all(connection)
            upgrade_unfinished(queue)
            dead_letter_crashed(queue)
            upgrade_dead_letters(queue)
    except (OSError, sqlite3.Error, sa.exc.DBAPIError) as error:
        raise BadInput(f"the queue's database cannot be opened: {cause(error)}") from None


def upgrade_unfinished(queue: DurableQueue) -> None:
    """Store each outdated task's replacements, and only then cancel it.

    Their ids come from the old workflow's, so they keep its place in line, and DBOS drops them if
    this runs twice. The cancelled workflow stays, so its id still drops a redelivery.
    """
    workflows = queue.client.list_workflows(status=UNFINISHED, load_output=False)
    seen = set()  # many old tasks can become the same new one
    for start in range(0, len(workflows), BATCH):
        outdated, attempts = [], {}
        for workflow in workflows[start : start + BATCH]:
            if (replacements := upgraded(attempt_of(workflow))) is None:
                continue
            outdated.append(workflow.workflow_id)
            for number, new in enumerate(replacements):
                work = (fingerprint(new.task), new.task.delivery, new.task.delay)
                if work not in seen:
                    seen.add(work)
                    prefix = RETRY if new.failures else ""
                    attempts[f"{prefix}{workflow.created_at}:{workflow.workflow_id}:{number}"] = new
        if outdated:
            with writing(queue.engine, LOCK) as connection:
                queue.enqueue(connection, attempts)
            queue.client.cancel_workflows(outdated)


def upgrade_dead_letters(queue: DurableQueue) -> None:
    with writing(queue.engine, LOCK) as connection:
        for key, stored, error, at in connection.execute(dead_letters.select()).all():
            if (replacements := upgraded(Attempt.loads(stored))) is None:
                continue
            connection.execute(dead_letters.delete().where(dead_letters.c.key == key))
            for new in replacements:
                connection.execute(dead_letters.insert().values((new.key, new.dumps(), error, at)))


def upgraded(old: Attempt) -> list[Attempt] | None:
    """Return what replaces an attempt, or None if it is current.

    All keep its delay, delivery and count of failures. The first also keeps its key and id.
    """
    if (tasks := jobs.upgrade(old.task)) is None:
        return None
    attempts = []
    for number, task in enumerate(tasks):
        key, task_id = (f"{old.key}:{number}", None) if number else (old.key, old.task.id)
        delay = max(task.delay, old.task.delay)
        kept = replace(task, id=task_id, delay=delay, delivery=old.task.delivery)
        attempts.append(replace(old, key=key, task=kept))
    return attempts
