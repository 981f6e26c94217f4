"""Several workers, of which one may stall, and one GitHub with its limits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest

from bot.errors import RetryLater
from bot.jobs import write_pace
from bot.jobs.dispatch import perform
from bot.store.posts import want_comment, want_issue
from bot.store.tables.posts import Content
from bot.store.tables.repositories import Repository
from tests.scenarios.story import Story
from tests.scenarios.world import task

NOTICE = Content(title="A notice", body="Words")


def want(repo, content=NOTICE):
    with repo.bot.db.change(repo.id) as (session, _):
        want_issue(session, repo.id, "notice", content)


def want_comments(repo, count):
    issue = repo.open_issue("Talk")
    with repo.bot.db.change(repo.id) as (session, _):
        for number in range(count):
            want_comment(session, repo.id, f"note:{number}", f"Note {number}", on=issue.number)
    return issue


def publish(repo):
    repo.world.queue.put(task("publish", repo.id))
    repo.settle()


def test_workers_take_turns_to_write(repo):
    repo.world.configure(write_interval=1)
    with repo.bot.db.read() as session:
        row = session.get_one(Repository, repo.id)
    waits = []
    workers = [replace(repo.bot, sleep=waits.append) for _ in range(4)]

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda one: one.repo(row).issues.create("A title", ""), workers * 3))

    assert sorted(waits) == list(range(12))


def test_repositories_share_their_installations_limits(world, repo, monkeypatch):
    monkeypatch.setattr(write_pace, "WRITES_AN_HOUR", 85)
    other = Story(world, "acme/tools")
    world.configure(write_interval=1)
    world.github.faults.enforce_write_limits()
    issues = [want_comments(repo, 45), want_comments(other, 45)]

    publish(repo)
    publish(other)
    assert sum(len(issue.comments) for issue in issues) == 85
    world.wait(hours=1)

    assert [len(issue.comments) for issue in issues] == [45, 45]
    assert world.github.faults.struck == []
    assert min(b - a for a, b in pairwise(world.github.faults.write_times)) >= 1


def test_a_limit_that_one_worker_meets_holds_back_the_others(world, repo):
    other = Story(world, "acme/tools")
    world.configure(write_interval=1)
    world.github.faults.limit("POST", "/comments$", retry_after=1800)
    issues = [want_comments(repo, 1), want_comments(other, 1)]

    publish(repo)
    publish(other)
    assert [len(issue.comments) for issue in issues] == [0, 0]

    world.skip(minutes=31)
    world.settle()
    assert [len(issue.comments) for issue in issues] == [1, 1]


def stall(repo, path, after, answer_lost=False):
    """One worker stalls in a create, and another does the job. Then the first wakes."""
    faults = repo.github.faults
    gate = faults.block("POST", path, after=after)
    with ThreadPoolExecutor(1) as thread:
        stalled = thread.submit(perform, replace(repo.bot), task("publish", repo.id))
        assert gate.reached.wait(100)
        publish(repo)
        gate.release()
        stalled.result()
    if answer_lost:  # as if it had died on waking
        repo.world.queue.waiting.clear()
    repo.settle()


@pytest.mark.parametrize("after", [False, True])
def test_a_worker_that_wakes_in_mid_create_leaves_one_open_issue(repo, after):
    want(repo)

    stall(repo, "/issues$", after)

    doubles = [] if after else [("closed", "duplicate")]
    assert [(one.state, one.state_reason) for one in repo.issues] == [("open", None), *doubles]


def test_a_double_that_no_worker_heard_of_is_closed(repo):
    want(repo)
    stall(repo, "/issues$", after=False, answer_lost=True)
    assert [one.state for one in repo.titled("A notice")] == ["open", "open"]

    repo.wait(days=1)

    assert [one.state for one in repo.titled("A notice")] == ["open", "closed"]


@pytest.mark.parametrize("after", [False, True])
def test_a_worker_that_wakes_in_mid_create_leaves_one_comment(repo, after):
    issue = want_comments(repo, 1)

    stall(repo, "/comments$", after)

    assert len(issue.comments) == 1


def test_a_worker_that_wakes_before_its_create_sends_nothing(repo):
    repo.world.configure(write_interval=1)
    want(repo)
    sleeper = replace(repo.bot, sleep=lambda seconds: publish(repo))

    with pytest.raises(RetryLater, match="another worker"):
        perform(sleeper, task("publish", repo.id))

    assert len(repo.issues) == 1


def test_a_create_is_found_in_an_old_repository_with_empty_listings(repo):
    for number in range(110):
        repo.open_issue(f"Old {number}")
    repo.github.outbox.clear()
    repo.world.skip(days=1)
    want(repo)
    repo.github.faults.fail("POST", "/issues$", after=True)
    repo.github.faults.shorten("/issues$", times=8)

    publish(repo)
    repo.wait(minutes=10)

    assert len(repo.titled("A notice")) == 1


def test_a_close_whose_answer_was_lost_is_not_taken_for_a_persons(repo):
    want(repo)
    publish(repo)
    want(repo, replace(NOTICE, open=False))
    repo.github.faults.fail("PATCH", "/issues/1$", after=True)
    with pytest.raises(RetryLater):
        perform(repo.bot, task("publish", repo.id))

    want(repo)
    publish(repo)

    assert repo.issues[0].state == "open"


def test_an_outage_costs_a_few_requests_however_much_is_due(repo):
    want_comments(repo, 20)
    repo.github.faults.fail("POST", "/comments$", times=20)

    with pytest.raises(RetryLater):
        perform(repo.bot, task("publish", repo.id))

    assert len(repo.github.faults.struck) == 5
