"""The jobs that a release left in its queue still run."""

import gzip
import inspect
import sqlite3
from contextlib import closing

import pytest

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.dispatch import FUNCTIONS
from bot.queue.durable import DurableQueue
from bot.queue.storage import migrate_queue
from bot.settings import Settings
from bot.store.database import Database
from tests.recorded import origins
from tests.released.waiting_jobs import FILES, JOBS, dump_of, tell


@pytest.mark.parametrize("name", JOBS)
def test_a_job_keeps_its_lane_and_its_arguments(name):
    lane, *arguments = JOBS[name]
    job = catalog.JOBS[name]
    given = [None] * (1 + job.for_repository)

    assert job.lane == lane
    inspect.signature(FUNCTIONS[name]).bind(*given, **dict.fromkeys(arguments))


def upgraded(folder):
    """The address of the release's database, and the tasks that wait in its queue."""
    folder.mkdir()
    for name in FILES:
        with closing(sqlite3.connect(folder / f"{name}.db")) as connection:
            connection.executescript(gzip.decompress(dump_of("0001", name).read_bytes()).decode())
    url = Settings(data_dir=folder).database
    with closing(Database(url)) as database:
        database.migrate()
    migrate_queue(url)
    with closing(DurableQueue(url)) as queue:
        return url, queue.unfinished()


def test_a_waiting_job_of_each_name_runs_after_an_upgrade(world, tmp_path):
    repo, _ = tell(world)  # so that GitHub is as the release left it
    url, tasks = upgraded(tmp_path / "released")
    world.bot.db.close()
    vars(world.bot).update(vars(Bot(world.bot.settings, Database(url), world.queue, world.bot.now)))
    assert {task.job for task in tasks} == JOBS.keys()

    world.queue.seen.clear()
    world.queue.put(*tasks)
    world.settle()

    assert world.retried == []
    assert {"ci / linux", "nightly"} <= {origin.job for origin in origins(world)}
    assert any(origin.pull_request for origin in origins(world))
    [issue] = repo.accusations
    assert any("label add" in comment.body for comment in issue.comments)  # the help
    assert "A double" not in [comment.body for comment in issue.comments]
    assert repo.titled("A double")[0].state == "closed"
    assert repo.titled("Test health")
