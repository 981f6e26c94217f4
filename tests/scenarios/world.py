"""The bot, its server and a GitHub, with jobs run one at a time by the test's own thread."""

import asyncio
import json
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from aiohttp import web

from bot.errors import RetryLater
from bot.jobs.catalog import JOBS
from bot.jobs.context import Bot
from bot.jobs.dispatch import perform
from bot.jobs.steps import make_due
from bot.jobs.timers import TIMERS, wake_changed
from bot.settings import Settings
from bot.store.database import Database
from handlers.server import make_app
from tests.standin import GitHub

START = datetime(2026, 3, 2, 12, tzinfo=UTC)  # a Monday
PATIENCE = timedelta(minutes=5)  # `settle` lets this much time pass for a retry or a delay


def task(name, repository=0, **args):
    return replace(JOBS[name](**args), repository=repository)


def fire_timers(bot):
    """Fire every timer, and the ones that take a few repositories at a time until none is left."""
    for timer in TIMERS:
        while timer(bot):
            pass


class InlineQueue:
    def __init__(self, clock):
        self.clock = clock
        self.waiting = []  # (when, task)
        self.seen = set()

    def put(self, *tasks):
        for task in tasks:
            stored = replace(task, args=json.loads(json.dumps(task.args)))
            now = self.clock()
            is_waiting = any(when <= now and other == stored for when, other in self.waiting)
            if task.id not in self.seen if task.id else not is_waiting:
                self.seen.add(task.id)
                self.waiting.append((self.clock() + timedelta(seconds=task.delay), stored))


class World:
    def __init__(self, database_url, settings=None, **github):
        self.now = START
        self.github = GitHub(lambda: self.now, **github)
        self.queue = InlineQueue(lambda: self.now)
        self.retried = []  # each RetryLater
        self._settings = {"database_url": database_url, "write_interval": 0} | (settings or {})

    def __enter__(self):
        self.github.__enter__()
        settings = Settings(**self.github.settings | self._settings)
        self.bot = Bot(settings, Database(settings.database), self.queue, lambda: self.now)
        self.bot.sleep = lambda seconds: self.skip(seconds=seconds)
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(make_app(self.bot), access_log=None, shutdown_timeout=1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.github.hook_url = f"{self.url}/webhook"
        self.configure(public_url=settings.public_url or self.url)
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.bot.db.close()
        self.github.__exit__(*error)

    def configure(self, **settings):
        """Change the operator's settings."""
        self.bot.settings = Settings(**dict(self.bot.settings) | settings)

    def restart(self, database_url):
        """Run the bot on another database from now on, as a new process would."""
        self.bot.db.close()
        database, sleep = Database(Settings(database_url=database_url).database), self.bot.sleep
        vars(self.bot).update(
            vars(Bot(self.bot.settings, database, self.queue, self.bot.now, sleep))
        )

    def skip(self, **length):
        """Move the clock, and let nothing happen."""
        self.now += timedelta(**length)

    def make_due(self, repository_id, *steps):
        """Let the time of these steps come, and of no others."""
        with self.bot.db.change(repository_id) as (session, repository):
            repository.changed = True
            for step in steps:
                make_due(session, repository, step)

    def settle(self):
        """Deliver webhooks and run jobs until nothing is left to do. No schedule comes due."""
        limit = self.now + PATIENCE
        for _ in range(5000):
            if self.github.outbox:
                assert set(self.github.deliver()) == {202}
            if all(when > self.now for when, _ in self.queue.waiting) and wake_changed(self.bot):
                continue
            if not self.queue.waiting:
                return
            entry = min(self.queue.waiting, key=lambda entry: max(entry[0], self.now))
            if entry[0] > max(limit, self.now):
                return
            self.queue.waiting.remove(entry)
            self.now = max(self.now, entry[0])
            try:
                perform(self.bot, entry[1])
            except RetryLater as later:
                self.retried.append(later)
                wait = timedelta(seconds=max(later.seconds, 10))
                self.queue.waiting.append((self.now + wait, entry[1]))
        raise AssertionError(f"the bot never comes to rest: {self.queue.waiting[:3]}")

    def wait(self, *, step=timedelta(days=1), **length):
        """Let time pass, with the timers firing once each `step`."""
        end = self.now + timedelta(**length)
        while self.now < end:
            self.now = min(end, self.now + step)
            fire_timers(self.bot)
            self.settle()
