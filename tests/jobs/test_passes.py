"""When steps run, and when they do not."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest
from sqlmodel import select

from bot.errors import RetryLater
from bot.jobs import catalog, passes
from bot.jobs.dispatch import FOR_A_REPOSITORY, FOR_THE_SERVER, perform
from bot.jobs.schedules import DAY, HOUR, every
from bot.jobs.steps import Step
from bot.jobs.timers import MOST_WOKEN, wake_changed, wake_scheduled
from bot.store.tables.steps import StepRun
from handlers.timers import fire
from tests.scenarios.story import FILE, SOURCE, job
from tests.scenarios.world import fire_timers, task


@dataclass
class Chore:
    """A step's function and its work, both under the test's control."""

    __name__: str
    work: object = None
    error: Exception | None = None
    ran_at: list[datetime] = field(default_factory=list)

    def __call__(self, bot, repository):
        self.ran_at.append(bot.now())
        if self.error:
            raise self.error

    def step(self, again):
        return Step(self, lambda snapshot: self.work, again)


@pytest.fixture
def chores(monkeypatch):
    """The repository's pass has only these two steps, the first hourly and the second daily."""
    first, second = Chore("first"), Chore("second")
    steps = (first.step(every(HOUR)), second.step(every(DAY)))
    monkeypatch.setattr(passes, "REPOSITORY", steps)
    monkeypatch.setattr(passes, "PASSES", ((catalog.update_repository(), steps),))
    return first, second


def test_each_job_is_named_as_its_function_is():
    functions = FOR_A_REPOSITORY | FOR_THE_SERVER

    assert {name: function.__name__ for name, function in functions.items()} == {
        name: name for name in catalog.JOBS
    }


def test_no_two_steps_share_a_stored_name():
    names = [step.name for _, steps in passes.PASSES for step in steps]

    assert sorted(set(names)) == sorted(names)


def test_a_step_runs_when_its_work_changes_and_then_on_its_schedule(repo, chores):
    hourly, idle = chores
    for hourly.work in ("a", "a", "b", "b"):
        repo.run_steps()
    assert len(hourly.ran_at) == 2

    repo.world.skip(hours=5)
    repo.run_steps()
    assert len(hourly.ran_at) == 2  # only a timer makes it due by time

    repo.wait(hours=3, step=timedelta(minutes=1))
    assert [at.minute for at in hourly.ran_at[3:]] == [repo.id % 60] * 3
    assert idle.ran_at == []


def test_work_that_went_away_and_came_back_is_new(repo, chores):
    chore, _ = chores
    for chore.work in ("a", None, "a"):
        repo.run_steps()

    assert len(chore.ran_at) == 2


def test_one_steps_error_stops_no_other_and_starts_no_second_chain_of_retries(repo, chores):
    failing, other = chores
    failing.work = other.work = True
    failing.error = RetryLater("GitHub is down", 600)

    for _ in range(3):
        repo.run_steps()

    assert (len(failing.ran_at), len(other.ran_at), len(repo.world.queue.waiting)) == (1, 1, 1)
    failing.error = None
    repo.world.skip(minutes=10)
    repo.settle()
    assert (len(failing.ran_at), len(other.ran_at), repo.world.queue.waiting) == (2, 1, [])


def test_a_step_that_is_made_due_while_it_runs_runs_again(repo, chores, monkeypatch):
    chore, _ = chores
    chore.work, run = True, Chore.__call__

    def overtaken(self, bot, repository):
        run(self, bot, repository)
        if len(self.ran_at) == 1:
            repo.world.make_due(repo.id, self)

    monkeypatch.setattr(Chore, "__call__", overtaken)
    repo.run_steps()

    assert len(chore.ran_at) == 2


def test_a_pass_whose_job_was_lost_runs_within_the_hour(repo, chores):
    chore, _ = chores
    chore.work = True
    repo.world.make_due(repo.id)
    wake_changed(repo.bot)
    repo.world.queue.waiting.clear()

    repo.wait(hours=1)

    assert len(chore.ran_at) == 1


def test_a_job_queues_the_pass_that_its_change_made_due(repo):
    run = repo.repo.ci(job())

    perform(repo.bot, task("read_workflow_run", repo.id, run=run.id, attempt=1))

    assert "update_repository" in [queued.job for _, queued in repo.world.queue.waiting]


def test_the_server_s_jobs_run_once_a_period_however_many_workers_there_are(world):
    for minutes in (0, 1, 14):
        world.skip(minutes=minutes)
        fire_timers(world.bot)

    assert [queued.job for _, queued in world.queue.waiting] == [
        "recover_deliveries",
        "update_installations",
        "recover_deliveries",
    ]


def test_the_digest_wakes_at_its_own_time(repo):
    repo.ci()
    repo.configure(digest={"day": "friday", "hour": 9, "timezone": "Asia/Kolkata"})

    with repo.bot.db.read() as session:
        due = session.get_one(StepRun, (repo.id, "post_digest")).again_at

    assert due == datetime(2026, 3, 6, 3, 30, tzinfo=UTC)


def test_repositories_wake_at_their_own_minutes_and_a_few_at_a_time(world):
    count = MOST_WOKEN + 2
    world.github.install(
        *(
            world.github.create_repo(f"acme/r{n}", {FILE: SOURCE}, installed=False)
            for n in range(count)
        )
    )
    world.settle()
    with world.bot.db.read() as session:
        times = session.exec(select(StepRun.again_at).filter_by(step="recover_runs")).all()
    world.skip(days=2)

    assert len(set(times)) == count
    assert [wake_scheduled(world.bot) for _ in range(3)] == [MOST_WOKEN, 2, 0]


def test_a_timer_that_fails_is_logged_and_raises_nothing(world, caplog):
    def wake(bot):
        raise ConnectionError("the database is away")

    fire(wake, world.bot)

    assert "The timer wake failed, and will fire again" in caplog.text
