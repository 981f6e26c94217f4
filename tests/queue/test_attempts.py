import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.exc import OperationalError

from bot.errors import BadInput, RetryLater
from bot.queue.attempts import Attempt, next_attempt
from bot.queue.tasks import Lane, Task
from bot.queue.timing import DAY, Timing, load_timing

ODD_TEXT = st.lists(st.sampled_from('a"\\\0\né😀\ud800')).map("".join)
FIRST = Attempt("key", Task(job="ingest", lane=Lane.FETCH))


def delays(error, attempt=FIRST):
    """Every wait of a job that always fails so."""
    waits = []
    while attempt := next_attempt(attempt, error, Timing(), now=sum(waits), jitter=0):
        waits.append(attempt.task.delay)
    return waits


def test_a_bug_is_tried_six_times():
    assert delays(KeyError("x")) == [2, 4, 8, 16, 32]


def test_bad_input_is_not_tried_again():
    assert delays(BadInput("no such test")) == []


@pytest.mark.parametrize(
    "error",
    [RetryLater("502"), ConnectionResetError(), OperationalError("", None, Exception("gone"))],
)
def test_an_outage_is_ridden_out_for_a_day_and_its_end_is_noticed_in_minutes(error):
    waits = delays(error)
    assert DAY < sum(waits) < DAY + 300
    assert max(waits) < 300


def test_an_outage_does_not_use_up_the_tries_for_other_errors():
    attempt = FIRST
    for _ in range(50):
        attempt = next_attempt(attempt, RetryLater("502"), Timing(), now=0, jitter=0)
    assert len(delays(KeyError("x"), attempt)) == 5


def test_a_rate_limit_is_obeyed():
    assert set(delays(RetryLater("limit", 3600))) == {3600}


def test_a_week_with_the_workers_off_is_not_a_week_of_failing():
    second = next_attempt(FIRST, RetryLater("502"), Timing(), now=0, jitter=0)
    assert next_attempt(second, RetryLater("502"), Timing(), now=7 * DAY, jitter=0)


@given(st.dictionaries(ODD_TEXT, st.none() | st.integers() | ODD_TEXT))
def test_any_arguments_are_stored_as_ascii(args):
    attempt = Attempt(
        "k", Task(job="j", lane=Lane.DECIDE, args=args, id="i", delivery="d"), 2, 1, 5
    )
    assert attempt.dumps().isascii()
    assert Attempt.loads(attempt.dumps()) == attempt


def test_a_job_stored_by_the_first_release_is_read():
    stored = (
        '{"version": 1, "key": "k", "job": "ingest", "args": {"run": 7}, "lane": "fetch",'
        ' "repository": 3, "id": null, "delivery": "d", "failures": 0, "errors": 0,'
        ' "failing_since": null}'
    )
    task = Task(job="ingest", args={"run": 7}, lane=Lane.FETCH, repository=3, delivery="d")
    assert Attempt.loads(stored) == Attempt("k", task)


@pytest.mark.parametrize("value", ["0", "soon", "inf"])
def test_a_bad_timing_is_named(monkeypatch, value):
    monkeypatch.setenv("FLAKYBOT_QUEUE_LEASE", value)
    with pytest.raises(BadInput, match="FLAKYBOT_QUEUE_LEASE"):
        load_timing()
