"""`migrate_queue` rewrites an earlier release's tasks, here by a rule of the test's own."""

import gzip
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from dbos import DBOSClient

from bot.queue import migrate
from bot.queue.attempts import Attempt
from bot.queue.durable import DurableQueue
from bot.queue.migrate import migrate_queue
from bot.queue.tasks import Lane
from migrations import jobs
from tests.queue.scripted import Stage, job

RELEASED = sorted(Path(__file__).parents[1].glob("released/*-queue.sql.gz"))


def rule(task):
    return {
        "old": [job("new", Lane.FETCH, task.repository, **task.args)],
        "split": [job("left"), job("right")],
        "gone": [],
    }.get(task.job)


@pytest.fixture
def stage(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(jobs, "upgrade", rule)
    with Stage(tmp_path, database_url) as stage:
        stage.migrate = lambda: migrate_queue(stage.queue.database)
        yield stage


def names(stage):
    return Counter(task.job for task in stage.queue.unfinished())


def test_tasks_are_replaced_with_their_delays_and_deliveries(stage):
    delivered = job("old", id="d1", delivery="d1", n=1)
    stage.put(delivered, job("old", delay=3600, n=2), job("split"), job("gone"), job("current"))
    stage.queue.put_retry(Attempt("k", job("old", delay=7200, delivery="d3", n=3), 2), "failed")

    stage.migrate()
    stage.migrate()
    stage.put(delivered)  # still a duplicate

    assert names(stage) == {"new": 3, "left": 1, "right": 1, "current": 1}
    new = {task.args["n"]: task for task in stage.queue.unfinished() if task.job == "new"}
    kept = {n: (task.delivery, round(task.delay / 3600)) for n, task in new.items()}
    assert kept == {1: ("d1", 0), 2: ("", 1), 3: ("d3", 2)}
    backlog = stage.backlog()
    assert [backlog.jobs["fetch", state] for state in ("waiting", "delayed", "retrying")] == [1] * 3
    assert backlog.dead_letters == 0


def test_replacements_keep_their_order(stage):
    for n in range(20):
        stage.put(job("old", n=n))
    stage.migrate()
    assert [task.args["n"] for task in stage.queue.unfinished()] == list(range(20))


def test_equal_replacements_are_stored_once_for_each_delivery(stage):
    stage.put(*(job("old", id=f"timer-{n}") for n in range(5)), job("old", id="d", delivery="d"))
    stage.migrate()
    assert sorted(task.delivery for task in stage.queue.unfinished()) == ["", "d"]


def test_dead_letters_are_replaced_and_a_redelivery_still_finds_its_own(stage):
    for key in ("split", "gone", "current"):
        stage.queue.put_dead_letter(Attempt(key, job(key, id=key, delivery=key)), f"{key} broke")
    before = {letter.key: letter.at for letter in stage.queue.dead_letters()}

    stage.migrate()
    stage.migrate()

    after = {(row.key, row.task.job, row.error, row.at) for row in stage.queue.dead_letters()}
    assert after == {
        ("split", "left", "split broke", before["split"]),
        ("split:1", "right", "split broke", before["split"]),
        ("current", "current", "current broke", before["current"]),
    }
    stage.put(job("left", id="split", delivery="split"))
    assert (names(stage), stage.backlog().dead_letters) == ({"left": 1}, 2)


@pytest.mark.parametrize("step", [(DBOSClient, "cancel_workflows"), (DurableQueue, "enqueue")])
def test_a_crash_midway_loses_and_doubles_nothing(stage, monkeypatch, step):
    monkeypatch.setattr(migrate, "BATCH", 2)
    stage.put(*(job("old", n=n) for n in range(5)))
    real, calls = getattr(*step), []

    def crash_the_second_time(*args):
        calls.append(args)
        if len(calls) == 2:
            raise KeyboardInterrupt
        real(*args)

    monkeypatch.setattr(*step, crash_the_second_time)
    with pytest.raises(KeyboardInterrupt):
        stage.migrate()
    stage.migrate()
    assert names(stage) == {"new": 5}


def test_several_may_migrate_at_once(stage, monkeypatch):
    monkeypatch.setattr(migrate, "BATCH", 7)
    stage.put(*(job("old", n=n) for n in range(30)))
    stage.queue.put_dead_letter(Attempt("k", job("split")), "it broke")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: stage.migrate(), range(4)))
    assert (names(stage), stage.backlog().dead_letters) == ({"new": 30}, 2)


@pytest.mark.slow
def test_a_dead_workers_task_is_replaced_and_runs(stage):
    first = stage.worker()
    stage.put(job("old", until="go", delivery="d"))
    stage.wait("start", "old")
    first.kill()

    stage.migrate()
    stage.flag("go")
    stage.worker()

    assert stage.wait("end", "new")[0]["delivery"] == "d"
    stage.settle()
    assert (len(stage.seen("start", "old")), stage.backlog().dead_letters) == (1, 0)


@pytest.mark.parametrize("dump", RELEASED, ids=lambda dump: dump.name[:4])
def test_every_task_of_a_released_queue_is_rewritten(dump, tmp_path, monkeypatch):
    def rename(task):
        return None if task.job.isupper() else [replace(task, id=None, job=task.job.upper())]

    with closing(sqlite3.connect(tmp_path / "a-queue.db")) as file:
        file.executescript(gzip.decompress(dump.read_bytes()).decode())
    with closing(DurableQueue(f"sqlite:///{tmp_path}/a.db")) as queue:
        before = {(task.job.upper(), str(task.args), task.delivery) for task in queue.unfinished()}
        monkeypatch.setattr(jobs, "upgrade", rename)
        migrate_queue(queue.database)
        after = {(task.job, str(task.args), task.delivery) for task in queue.unfinished()}
    assert len(before) > 30
    assert after == before
