"""Check the database's schema and the job queue's health. Neither is created if it is missing."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import select

import migrations
from bot.doctor.checks import Check, ok, problem, warning
from bot.queue.backlog import read_backlog
from bot.queue.database import queue_file, sqlite_file
from bot.queue.durable import DurableQueue
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables.repositories import Repository
from bot.templates.words import count, duration

LATE = 900  # seconds that a due task may wait before that is a problem
START = "Start `flakybot serve`, or run `flakybot migrate`."


def check_database(settings: Settings, known: dict[int, Repository]) -> Iterator[Check]:
    """Check the database's schema, and fill `known` with the stored repositories."""
    file = sqlite_file(settings.database)
    if file and not file.is_file():
        advice = f"{START} If the server is running, use its folder and settings."
        yield problem("database", f"There is no {file}.", advice)
        return
    scripts = ScriptDirectory(str(Path(migrations.__file__).parent))
    with closing(Database(settings.database)) as db, db.read() as session:
        schema = MigrationContext.configure(session.connection()).get_current_revision()
        if schema == scripts.get_current_head():
            known.update({row.id: row for row in session.exec(select(Repository))})
            yield ok("database", f"{file or db.url} is up to date.")
        elif schema is None or schema in {script.revision for script in scripts.walk_revisions()}:
            state = "are out of date" if schema else "have not been made"
            yield problem("database", f"The tables {state}.", START)
        else:
            advice = "Upgrade flakybot, or restore a backup from before the upgrade."
            yield problem("database", f"A newer flakybot wrote it (schema {schema}).", advice)


def check_queue(settings: Settings) -> Iterator[Check]:
    file = sqlite_file(settings.database)
    if file and not queue_file(file).is_file():
        yield problem("queue", f"There is no {queue_file(file)}.", START)
        return
    try:
        with closing(DurableQueue(settings.database)) as queue:
            backlog = read_backlog(queue)
    except sa.exc.ProgrammingError:
        yield problem("queue", "The queue's tables have not been made.", START)
        return
    if backlog.workers:
        yield ok("workers", f"{count(backlog.workers, 'worker')} alive.")
    else:
        yield problem(
            "workers", "No worker is alive.", "Start `flakybot serve` or `flakybot worker`."
        )
    found = []
    if backlog.dead_letters:
        advice = "`flakybot jobs` shows why. Fix the cause, then run `flakybot jobs --retry all`."
        found.append(problem("queue", f"{count(backlog.dead_letters, 'job')} set aside.", advice))
    if (age := max(backlog.age.values(), default=0)) > LATE:
        advice = "Look for a stuck job in the workers' log, or add workers."
        found.append(problem("queue", f"A job has been due for {duration(age)}.", advice))
    if retrying := backlog.count("retrying"):
        message = f"{count(retrying, 'job')} failed and will be tried again."
        found.append(warning("queue", message, "The workers' log says why."))
    yield from found or [ok("queue", f"{count(backlog.count('waiting'), 'job')} waiting.")]
