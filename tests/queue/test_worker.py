"""The real engine, on both databases. These tests share its workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.queue import upkeep
from bot.queue.tasks import Lane
from bot.queue.timing import Timing
from tests.queue.scripted import Stage, job


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def stage(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    on_sqlite = request.param == "sqlite"
    url = f"sqlite:///{folder}/a.db" if on_sqlite else request.getfixturevalue("postgres").create()
    # With a long lease, not even a stalled machine makes a job run twice.
    with Stage(folder, url, FLAKYBOT_QUEUE_LEASE="3600") as stage:
        for worker in [stage.worker(wait=False) for _ in range(1 if on_sqlite else 2)]:
            worker.wait_for_log("is ready")
        yield stage


def test_an_id_runs_once_however_it_is_repeated(stage):
    once = job("once", id="once")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: stage.put(once, once), range(4)))
    stage.wait("end", "once")
    stage.put(once)
    stage.settle()
    assert len(stage.seen("start", "once")) == 1


def test_odd_ids_and_arguments_do_not_spoil_their_batch(stage):
    odd = ["", " ", "\0", "\ud800", "é" * 5000]
    stage.put(*(job("odd", id=text, text=text) for text in odd))
    assert {line["args"]["text"] for line in stage.wait("end", "odd", 5)} == set(odd)


def test_a_batch_is_stored_whole_or_not_at_all(stage):
    with pytest.raises(TypeError):
        stage.put(job("half", id="half-1"), job("half", id="half-2", value=object()))
    stage.settle()
    assert not stage.seen("start", "half")


def test_a_delay_is_kept(stage):
    stage.put(job("tomorrow", delay=86400), job("soon", delay=0.01))
    stage.wait("end", "soon")
    assert not stage.seen("start", "tomorrow")
    assert stage.backlog().jobs["decide", "delayed"] == 1


@pytest.mark.parametrize(
    ("lane", "at_once"),
    [(Lane.DECIDE, 1), (Lane.PUBLISH, 1), (Lane.BACKGROUND, 1), (Lane.FETCH, 4)],
)
def test_a_busy_repository_keeps_to_its_share_and_starves_no_other(stage, lane, at_once):
    busy, quiet, flag = f"busy-{lane}", f"quiet-{lane}", f"go-{lane}"
    stage.put(*(job(busy, lane, repository=10, until=flag, n=n) for n in range(16)))
    stage.wait("start", busy)

    stage.put(job(quiet, lane, repository=11))
    stage.wait("end", quiet)
    assert stage.backlog().jobs[lane, "waiting"] >= 8
    assert lane in stage.backlog().age

    stage.flag(flag)
    stage.wait("end", busy, 16)
    running = most = 0
    for line in stage.journal():
        if line["job"] == busy:
            running += 1 if line["event"] == "start" else -1
            most = max(most, running)
    assert most <= at_once * (len(stage.processes) if lane is Lane.FETCH else 1)


def test_a_job_that_is_asked_for_while_it_runs_runs_once_more(stage):
    again = job("again", repository=30, until="go-again")
    stage.put(again)
    stage.wait("start", "again")
    for _ in range(5):
        stage.put(again)
    stage.flag("go-again")
    stage.settle()
    assert len(stage.seen("end", "again")) == 2


def test_each_job_starts_the_next_without_a_poll(tmp_path):
    with Stage(tmp_path, f"sqlite:///{tmp_path}/a.db", FLAKYBOT_QUEUE_POLL="3600") as stage:
        stage.put(*(job("in line", n=n) for n in range(3)), job("last", then="follower"))
        stage.worker()
        stage.wait("end", "in line", 3)
        stage.wait("end", "follower")


def test_a_chain_carries_its_delivery_into_the_log(stage):
    stage.put(job("first", delivery="abc-123", then="second"))
    assert stage.wait("end", "second")[0]["delivery"] == "abc-123"
    stage.until(lambda: "job=second repository=1 delivery=abc-123" in stage.log)


def test_a_rate_limited_job_waits_without_holding_its_lane(stage):
    stage.put(job("limited", Lane.PUBLISH, fails="limit"))
    stage.wait("start", "limited")
    stage.put(job("next", Lane.PUBLISH))
    stage.wait("end", "next")
    assert len(stage.seen("start", "limited")) == 1
    assert stage.backlog().jobs["publish", "retrying"] == 1


@pytest.mark.slow
def test_a_bug_is_set_aside_and_an_outage_is_ridden_out(stage):
    stage.put(job("buggy", fails="bug"), job("patient", fails="outage", fixed="github-up"))

    [aside] = stage.until(lambda: stage.aside("buggy"))
    assert aside.error == "KeyError: '[hidden]'"
    assert "ghs_" not in stage.log
    assert len(stage.seen("start", "buggy")) == 6

    stage.wait("start", "patient", 6)
    stage.flag("github-up")
    stage.wait("end", "patient")
    assert not stage.aside("patient")


def test_a_redelivery_runs_a_set_aside_job_again_but_a_timer_does_not(stage):
    def refused(**more):
        return job("refused", id="refused", fails="bad input", fixed="test-added", **more)

    stage.put(refused(delivery="d1"))
    stage.until(lambda: stage.aside("refused"))
    stage.flag("test-added")

    stage.put(refused())
    assert stage.aside("refused")

    stage.put(refused(delivery="d1"))
    stage.put(refused(delivery="d1"))
    stage.settle()
    assert len(stage.seen("end", "refused")) == 1
    assert not stage.aside("refused")


def test_a_retried_job_that_fails_again_is_set_aside_under_the_same_id(stage):
    stage.put(job("hopeless", id="hopeless", fails="bad input"))
    stage.until(lambda: stage.aside("hopeless"))

    assert stage.queue.retry(["hopeless", "unknown"]) == ["hopeless"]

    assert [one.key for one in stage.until(lambda: stage.aside("hopeless"))] == ["hopeless"]
    assert len(stage.seen("start", "hopeless")) == 2


def test_pruning_forgets_only_old_finished_jobs(stage):
    stage.put(job("old", id="old"), job("unfinished", repository=20, until="finish"))
    stage.wait("end", "old")
    stage.until(lambda: stage.queue.client.list_workflows(workflow_ids=["old"], status="SUCCESS"))

    upkeep.prune(stage.queue, Timing(keep=3600, lease=3600))
    assert stage.queue.client.list_workflows(workflow_ids=["old"])

    at_once = Timing(keep=1e-9, lease=3600)
    stage.until(lambda: upkeep.prune(stage.queue, at_once) or not stage.queue.status_of("old"))
    stage.flag("finish")
    stage.wait("end", "unfinished")
