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

from bot.queue.durable import DurableQueue
from bot.queue.storage import migrate_queue
from bot.queue.tasks import Lane, Task
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tokens import make_token
from tests.scenarios.skipping import disabled
from tests.scenarios.story import Story, job, junit
from tests.scenarios.trials import trials
from tests.scenarios.world import World

FILES = ("flakybot", "flakybot-queue")

# Each job of schema 0001, with its lane and every argument that it takes.
JOBS = {
    "backfill": ("fetch",),
    "check-fix": ("decide", "number"),
    "check-upload": ("fetch", "key"),
    "close-double": ("publish", "number"),
    "close-quiet": ("decide",),
    "delete-double": ("publish", "comment"),
    "describe": ("decide",),
    "digest": ("publish",),
    "file-issues": ("decide", "cause"),
    "follow-installation": ("fetch", "installation", "added"),
    "follow-installations": ("fetch",),
    "follow-issue": ("publish", "number"),
    "follow-issues": ("fetch",),
    "forget-counted": ("decide",),
    "ingest": ("fetch", "run", "attempt", "event"),
    "look-again": ("decide",),
    "look-for-relapse": ("decide", "number"),
    "note-pull": ("decide", "number"),
    "obey": ("decide", "comment"),
    "probe": ("decide",),
    "prune": ("decide", "of"),
    "prune-all": ("fetch",),
    "publish": ("publish",),
    "read-fix-check": ("decide", "trial"),
    "read-jenkins": ("fetch", "url", "sha"),
    "read-probe": ("decide", "trial"),
    "recover-deliveries": ("fetch", "restarted"),
    "recover-runs": ("fetch",),
    "refresh": ("decide",),
    "reply": ("decide", "trial"),
    "review": ("decide",),
    "run-trial": ("fetch", "trial"),
    "settle-new-suspects": ("decide",),
    "settle-suspects": ("decide", "trial"),
    "status": ("decide", "create"),
    "survey": ("fetch", "anew"),
    "take-old-skips": ("decide",),
    "tell-findings": ("decide",),
    "tend-skips": ("publish", "reopened", "again"),
    "tick": ("decide",),
    "trust-pull": ("decide", "number"),
    "watch-trials": ("fetch", "run"),
}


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
    tasks = [task for _, task in world.queue.waiting]
    world.queue.waiting.clear()

    probe, asked, *_ = (trial.id for trial in trials(repo))
    usual = {
        "number": issue.number,
        "trial": probe,
        "cause": "actions:1",
        "installation": repo.installation.id,
        "added": [],
        "of": repo.id,
        "url": "http://127.0.0.1:9/job/shop/1/",
        "sha": repo.head,
        "run": repo.runs[0].id,
        "reopened": None,
    } | dict.fromkeys(("restarted", "create", "anew", "again"), True)
    own = {
        "close-double": {"number": double.number},
        "delete-double": {"comment": extra.id},
        "reply": {"trial": asked},
    } | {name: {"number": pull.number} for name in ("check-fix", "note-pull", "trust-pull")}
    for name in sorted(JOBS.keys() - {task.job for task in tasks}):
        lane, *names = JOBS[name]
        args = own.get(name) or {one: usual[one] for one in names}
        tasks.append(Task(job=name, args=args, lane=Lane(lane), repository=repo.id))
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
