"""The jobs that a release left in its queue still run."""

import gzip
import sqlite3
from contextlib import closing

import pytest

from bot.jobs.catalog import JOBS
from bot.queue.durable import DurableQueue
from bot.queue.migrate import migrate_queue
from bot.settings import Settings
from bot.store.database import Database
from migrations.jobs import upgrade
from tests.recorded import origins
from tests.released.waiting_jobs import FILES, dump_of, tell
from tests.scenarios.trials import trials


def upgraded(folder, schema):
    """The address of the release's database, its waiting tasks, and its dead letters."""
    folder.mkdir()
    for name in FILES:
        with closing(sqlite3.connect(folder / f"{name}.db")) as connection:
            connection.executescript(gzip.decompress(dump_of(schema, name).read_bytes()).decode())
    url = Settings(data_dir=folder).database
    with closing(Database(url)) as database:
        database.migrate()
    migrate_queue(url)
    with closing(DurableQueue(url)) as queue:
        return url, queue.unfinished(), [letter.task for letter in queue.dead_letters()]


def give_released_ids(repo, tasks):
    """The stand-in counts its ids up, and the release used a few more or fewer on the way."""
    comments = {comment.body: comment for comment in repo.accusations[0].comments}
    for task in tasks:
        if task.job == "answer_comment":
            comments["@flakybot help"].id = task.args["comment"]["id"]
        elif task.job == "remove_double" and "comment" in task.args:
            comments["A double"].id = task.args["comment"]
        elif task.job == "read_workflow_run":
            repo.runs[-1].id = task.args["run"]


@pytest.mark.parametrize("schema", ["0001", "0003"])
def test_a_waiting_job_of_each_name_runs_after_an_upgrade(world, tmp_path, schema):
    repo, _ = tell(world)  # so that GitHub is as the release left it
    url, tasks, _ = upgraded(tmp_path / "released", schema)
    give_released_ids(repo, tasks)
    world.restart(url)
    assert {(task.job, task.lane) for task in tasks} <= {
        (name, job.lane) for name, job in JOBS.items()
    }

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
    assert [trial.kind.name for trial in trials(repo)[:3]] == ["probe", "command", "fix"]


def test_a_dead_letter_keeps_its_command(tmp_path):
    _, _, letters = upgraded(tmp_path / "released", "0003")

    by_job = {task.job: task.args for task in letters}
    assert by_job.keys() == {"answer_comment", "update_repository"}
    assert by_job["answer_comment"]["comment"]["body"] == "@flakybot status"


def test_a_current_task_is_left_alone():
    assert [upgrade(job()) for job in JOBS.values()] == [None] * len(JOBS)
