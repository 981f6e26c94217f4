"""Equal requests share a job that has not started. No worker runs here, so none does."""

from dataclasses import replace

import pytest

from bot.queue import duplicates
from bot.queue.attempts import Attempt
from bot.queue.backlog import lanes_with_work
from bot.queue.tasks import Lane
from tests.queue.scripted import Stage, job

REVIEW = job("review", number=1)


@pytest.fixture
def stage(tmp_path, database_url):
    with Stage(tmp_path, database_url) as stage:
        yield stage


def test_only_equal_requests_without_an_id_or_a_delay_share_a_job(stage):
    for delivery in "abc":
        stage.put(replace(REVIEW, delivery=delivery))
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
    monkeypatch.setattr(duplicates, "MOST_REMEMBERED", 5)
    stage.put(*(job("review", number=number) for number in range(12)))
    assert len(stage.queue.twins.latest) <= 5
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
        stage.queue.put_aside(Attempt(key, task), "no permission")
    kept = {one.key for one in stage.queue.set_aside()}
    assert kept == {"delivered", "elsewhere", "otherwise", "two o'clock"}


def test_a_lane_has_work_once_a_job_in_it_is_due(stage):
    stage.put(job("later", Lane.FETCH, delay=3600))
    assert lanes_with_work(stage.queue.engine) == []
    stage.put(job("now", Lane.PUBLISH))
    assert lanes_with_work(stage.queue.engine) == [Lane.PUBLISH]
