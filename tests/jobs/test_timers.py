from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler

from bot.jobs import catalog
from bot.jobs.dispatch import FUNCTIONS
from bot.jobs.timers import digest_timers, periodic_timers
from handlers.timers import insist, schedule_digests


def test_every_job_has_a_function():
    assert FUNCTIONS.keys() == catalog.JOBS.keys()


def test_a_period_fires_once_however_many_workers_there_are(repo):
    timer, queue = periodic_timers()["tend-skips"], repo.world.queue
    first = timer.trigger.get_next_fire_time(None, repo.world.now + timedelta(minutes=1))
    second = timer.trigger.get_next_fire_time(first, first)

    for moment in (first, first + timedelta(seconds=3), second):
        repo.world.now = moment
        timer.fire(repo.bot)

    assert (first.hour, second.hour) == (18, 0)
    assert [(when, task.repository) for when, task in queue.waiting] == [
        (first, repo.id),
        (second, repo.id),
    ]


def test_the_digest_fires_at_its_own_time(repo):
    repo.configure(digest={"day": "friday", "hour": 9, "timezone": "Asia/Kolkata"})

    [timer] = digest_timers(repo.bot).values()

    due = timer.trigger.get_next_fire_time(None, repo.world.now)
    assert due == datetime(2026, 3, 6, 3, 30, tzinfo=UTC)
    timer.fire(repo.bot)
    assert [(task.job, task.repository) for _, task in repo.world.queue.waiting] == [
        ("digest", repo.id)
    ]


def test_the_scheduler_follows_the_config(repo):
    scheduler = BackgroundScheduler(timezone=UTC)

    def triggers(**digest):
        repo.configure(digest=digest)
        schedule_digests(scheduler, repo.bot)
        return [str(job.trigger) for job in scheduler.get_jobs()]

    assert triggers(hour=7) == ["cron[day_of_week='mon', hour='7']"]
    assert triggers(day="sunday") == ["cron[day_of_week='sun', hour='9']"]
    assert triggers(enabled=False) == []


def test_a_firing_that_fails_is_tried_again():
    scheduler, tries = BackgroundScheduler(timezone=UTC), []

    def fire():
        tries.append(len(tries))
        if len(tries) == 1:
            raise ConnectionError("the database is away")

    insist(scheduler, "prune-all", fire)
    [again] = scheduler.get_jobs()
    again.func(*again.args)

    assert tries == [0, 1]
