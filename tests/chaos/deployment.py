"""A server, two workers, their database and a GitHub."""

import itertools
import time
from dataclasses import replace

from sqlalchemy.exc import DBAPIError

from bot.jobs.context import Bot
from bot.jobs.timers import wake_changed
from bot.queue.backlog import read_backlog
from bot.queue.durable import RETRY, DurableQueue
from bot.queue.tasks import Lane, Task
from bot.settings import Settings
from bot.store.database import Database
from tests.chaos.forking import Forked, Released, set_clock
from tests.processes import Service, wait_for
from tests.scenarios.world import START, fire_timers, task
from tests.standin import GitHub

TIMINGS = {
    "FLAKYBOT_QUEUE_POLL": "0.25",
    "FLAKYBOT_QUEUE_LEASE": "3",
    "FLAKYBOT_QUEUE_BACKOFF": "0.02",
    "FLAKYBOT_SETTLE_SECONDS": "3",
    "FLAKYBOT_WRITE_INTERVAL": "0.01",
}


class Deployment:
    def __init__(self, folder, database_url=None, release=None):
        self.folder, self.now, self.release = folder, START, release
        self.github = GitHub(lambda: self.now)
        url = database_url or f"sqlite:///{folder / 'flakybot.db'}"
        service = Service(folder, self.github.environment | TIMINGS | {"DATABASE_URL": url})
        self.env, self.github.hook_url = service.env, f"{service.url}/webhook"
        self.database = Settings(database_url=url).database
        self.queue = DurableQueue(self.database)
        settings = Settings(**self.github.settings | {"database_url": url})
        self.bot = Bot(settings, Database(self.database), self.queue, lambda: self.now)
        self.numbers = itertools.count()
        self.started = []

    def __enter__(self):
        set_clock(self.folder / "clock", self.now)
        try:
            self.server = self.start_server()
            wait_for(lambda: self.server.is_ready)
            self.workers = [self.start("worker"), self.start("worker")]
        except BaseException as error:
            self.__exit__(error)
            raise
        return self

    def __exit__(self, *error):
        for process in self.started:
            process.kill()
        self.queue.close()
        self.bot.db.close()
        self.github.__exit__(*error)

    def start(self, *args):
        log = self.folder / f"{next(self.numbers):03}-{args[0]}.log"
        how = (args, self.env, self.folder / "clock", log)
        self.started.append(Released(self.release, *how) if self.release else Forked(*how))
        return self.started[-1]

    def start_server(self):
        return self.start("serve", "--workers", "0")

    def upgrade(self, killed_after):
        """With jobs of the release waiting. The first new server is killed as it migrates."""
        for worker in self.workers:
            worker.kill()
        self.github.deliver()
        self.server.kill()
        self.release = None
        if killed_after:
            self.server = self.start_server()
            time.sleep(killed_after / 2)
            self.server.kill()
        self.server = self.start_server()
        wait_for(lambda: self.server.is_ready)
        self.workers = [self.start("worker"), self.start("worker")]

    def move_clock(self, length):
        self.now += length
        set_clock(self.folder / "clock", self.now)

    def tick(self):
        """Fire the workers' timers, which go by the real clock."""
        if self.release:
            self.queue.put(Task(job="tick", lane=Lane.DECIDE))
        else:
            fire_timers(self.bot)

    def unacknowledged(self):
        with self.github.lock:
            log = list(self.github.delivery_log)
        return {one.delivery for one in log} - {one.delivery for one in log if one.status == 202}

    def settle(self, deliver, meddle=lambda: False):
        """Until all is done. `meddle` says whether it has something under way."""
        deadline, hurried = time.monotonic() + 600, False
        while True:
            assert time.monotonic() < deadline, f"no rest; see the logs in {self.folder}"
            deliver()
            time.sleep(0.1)
            if meddle() or not all(one.is_ready for one in (self.server, *self.workers)):
                continue
            try:
                if not self.release and wake_changed(self.bot):
                    continue
                backlog = read_backlog(self.queue)
            except DBAPIError:  # a connection from before the database's restart
                continue
            if backlog.count("waiting", "running", "retrying") or self.github.outbox:
                continue
            if self.unacknowledged():
                recover = task("recover_deliveries", restarted=True)  # in place of its timer
                self.queue.put(
                    replace(recover, job="recover-deliveries") if self.release else recover
                )
            elif backlog.count("delayed") and not hurried:
                self.hurry()
                hurried = True
            else:
                return

    def hurry(self):
        """Let the minute pass that a job has asked for."""
        delayed = self.queue.client.list_workflows(status="DELAYED", load_input=False)
        asked = [job.workflow_id for job in delayed if not job.workflow_id.startswith(RETRY)]
        for workflow in asked:
            self.queue.client.set_workflow_delay(workflow, delay_seconds=0)
        wait_for(lambda: "DELAYED" not in map(self.queue.status_of, asked))
