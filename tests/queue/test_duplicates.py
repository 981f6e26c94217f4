"""Equal requests share a job that has not started. No worker runs here, so none does."""

from dataclasses import replace

import pytest

from bot.queue import durable
from bot.queue.attempts import Attempt
from tests.queue.scripted import Stage, job

REVIEW = job("review", number=1)


@pytest.fixture
def stage(tmp_path, database_url):
    with Stage(tmp_path, database_url) as stage:
        yield stage


def test_only_equal_requests_without_an_id_or_a_delay_share_a_job(stage):
    for delivery in "abc":
        stage.put(replace(REVIEW, delivery=delivery), REVIEW)
    assert stage.backlog().count("waiting") == 1

    changes = [{"job": "other"}, {"repository": 2}, {"args": {"number": 2}}, {"id": "a"}]
    for change in [*changes, {"id": "b"}, {"delay": 60}, {"delay": 60}]:
        stage.put(replace(REVIEW, **change))
    assert (stage.backlog().count("waiting"), stage.backlog().count("delayed")) == (6, 2)


def test_a_request_that_was_not_stored_stands_in_for_none(stage):
    with pytest.raises(TypeError):
        stage.put(REVIEW, job("spoilt", id="spoilt", value=object()))
    stage.put(REVIEW)
    assert stage.backlog().count("waiting") == 1


def test_what_is_remembered_is_bounded(stage, monkeypatch):
    monkeypatch.setattr(durable, "MAX_REMEMBERED", 5)
    for number in range(12):
        stage.put(job("review", number=number))
    assert len(stage.queue.latest) <= 5
    assert stage.backlog().count("waiting") == 12


def test_a_job_that_fails_every_hour_is_set_aside_once(stage):
    failed = {
        "delivered": replace(REVIEW, id="delivered", delivery="a"),
        "one o'clock": replace(REVIEW, id="one o'clock"),
        "elsewhere": replace(REVIEW, repository=2),
        "otherwise": replace(REVIEW, args={"number": 2}),
        "follower": replace(REVIEW, delivery="a"),
        "two o'clock": replace(REVIEW, id="two o'clock"),
    }
    for key, task in failed.items():
        stage.queue.put_dead_letter(Attempt(key, task), "no permission")
    kept = {letter.key for letter in stage.queue.dead_letters()}
    assert kept == {"delivered", "elsewhere", "otherwise", "two o'clock"}


def test_equal_jobs_that_fail_share_one_chain_of_retries(stage):
    for failed, (number, delay) in enumerate([(1, 3600), (1, 300), (1, 2), (1, 4), (2, 2)]):
        retry = Attempt(str(failed), job("review", number=number, delay=delay), failures=1)
        stage.queue.put_retry(retry, f"workflow {failed}")

    assert sorted(task.args["number"] for task in stage.queue.unfinished()) == [1, 1, 2]
