"""A repository in mid-life, with a job of each name waiting in its queue.

`python -m tests.released.waiting_jobs` keeps its database and its queue, as a release leaves them.
Run it once, at that release: the dumps of earlier ones never change.
"""

import gzip
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import requests

from bot.jobs.catalog import JOBS
from bot.queue.durable import DurableQueue
from bot.queue.migrate import migrate_queue
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tokens import make_token
from tests.scenarios.skipping import disabled
from tests.scenarios.story import Story, job, junit
from tests.scenarios.trials import trials
from tests.scenarios.world import World, task

FILES = ("flakybot", "flakybot-queue")


def tell(world):
    """Returns the repository and the tasks. No task has run, and no delivery is left."""
    repo = Story(world)
    issue = disabled(repo)
    repo.say(issue, "@flakybot rerun 5x")
    double = repo.open_issue("A double", by=repo.github.bot)
    extra = issue.comment("A double", by=repo.github.bot)
    pull = repo.open_pull({"a.txt": "a"}, body=f"Fixes #{issue.number}")
    repo.settle()

    repo.repo.ci(job(fails="test_dot"), pull=pull)
    issue.comment("@flakybot help")
    world.github.deliver()
    with world.bot.db.write() as session:
        token = make_token(session, repo.full_name, True, world.now)
    requests.post(
        f"{world.url}/api/v1/runs",
        data={"commit": repo.runs[0].sha, "branch": "main", "job": "nightly", "run": "77"},
        files={"file": ("junit.xml", junit("test_pad"))},
        headers={"Authorization": f"Bearer {token}"},
        timeout=30,
    ).raise_for_status()
    tasks = [waiting for _, waiting in world.queue.waiting]
    world.queue.waiting.clear()

    usual = {
        "update_trial": {"trial": trials(repo)[0].id},
        "collect_trials": {"run": repo.runs[0].id},
        "read_build": {"url": "http://127.0.0.1:9/job/shop/1/", "sha": repo.head},
        "remove_double": {"issue": double.number, "comment": extra.id},
        "update_pull": {"number": pull.number, "changed": True},
        "update_check": {"head": pull.head},
    }
    for name in sorted(JOBS.keys() - {waiting.job for waiting in tasks}):
        tasks.append(task(name, repo.id, **usual.get(name, {})))
    return repo, tasks


def dump_of(schema, name):
    return Path(__file__).with_name(f"{schema}.{name}.sql.gz")


def main():
    with tempfile.TemporaryDirectory() as folder:
        url = Settings(data_dir=folder).database
        with closing(Database(url)) as database:
            database.migrate()
        migrate_queue(url)
        with World(url) as world, closing(DurableQueue(url)) as queue:
            queue.put(*tell(world)[1])
        main, queue = (sqlite3.connect(f"{folder}/{name}.db") for name in FILES)
        [schema] = main.execute("SELECT version_num FROM alembic_version").fetchone()
        for name, connection in zip(FILES, (main, queue), strict=True):
            sql = "\n".join(connection.iterdump())
            dump_of(schema, name).write_bytes(gzip.compress(sql.encode(), mtime=0))


if __name__ == "__main__":
    main()
