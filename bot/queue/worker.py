"""Runs stored tasks through DBOS, which allows one worker in a process."""

import logging
import math
import os
import random
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer
from dbos import error as dbos_errors
from sqlalchemy.exc import SQLAlchemyError

from bot.logs import about, cause
from bot.queue import upkeep
from bot.queue.attempts import Attempt, is_passing, next_attempt
from bot.queue.backlog import lanes_with_work
from bot.queue.durable import DurableQueue
from bot.queue.rows import APPLICATION, VERSION, WORKFLOW
from bot.queue.storage import SCHEMA, queue_file, queue_url, sqlite_file
from bot.queue.tasks import Lane, Perform
from bot.queue.timing import Timing
from bot.queue.write_lock import workers_engine

MAX_CRASHES = 20
OWN_POLL = 5  # seconds between DBOS's looks at a lane that nothing wakes
# A repository is a partition, and DBOS picks among them at random. No repository can fill a
# worker's threads, so a busy one leaves room for the rest.
LIMITS: dict[Lane, dict[str, Any]] = {
    Lane.FETCH: {"worker_concurrency": 8, "partition_worker_concurrency": 4},
    Lane.DECIDE: {"worker_concurrency": 4, "partition_concurrency": 1},
    Lane.PUBLISH: {"worker_concurrency": 8, "partition_concurrency": 1},
    Lane.BACKGROUND: {"worker_concurrency": 2, "partition_concurrency": 1},
}

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, queue: DurableQueue, perform: Perform, timing: Timing) -> None:
        self.queue = queue
        self.perform = perform
        self.timing = timing
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.ended: dict[str, Lane] = {}  # by workflow, until DBOS has freed its place
        self.draining = threading.Event()
        self.stopped = threading.Event()
        self.heart = threading.Thread(target=self._keep_up, daemon=True)

    def start(self) -> None:
        main = sqlite_file(self.queue.database)
        dbos = DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self.name,
                "system_database_url": queue_url(self.queue.database),
                "system_database_engine": workers_engine(queue_file(main)) if main else None,
                "dbos_system_schema": SCHEMA,
                "sys_db_pool_size": self.queue.connections.worker,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_CRASHES)
        def run(stored: str) -> None:
            # Jobs are idempotent, so a step's checkpoint would be a wasted commit.
            self._run(Attempt.loads(stored), str(DBOS.workflow_id))

        for lane, limits in LIMITS.items():
            self.queue.client.register_queue(
                lane.value,
                polling_interval_sec=max(self.timing.poll, OWN_POLL),
                on_conflict="always_update",
                **limits,
            )
        upkeep.beat(self.queue, self.name, self.timing.lease)
        # No public call tells when a job's place is free. A test fails if this one stops.
        dbos._active_workflows_set.on_idle = self._follow_up
        DBOS.launch()
        self.queue.on_stored = wake
        self.heart.start()
        threading.Thread(target=self._look_out, daemon=True).start()

    def stop(self) -> None:
        """Take no more jobs and let the running ones end. Any that do not are given up to other
        workers, so the process must exit at once."""
        self.draining.set()
        DBOS.destroy(workflow_completion_timeout_sec=math.ceil(self.timing.drain))
        self.stopped.set()
        self.heart.join()
        with suppress(SQLAlchemyError):  # the lease runs out by itself
            upkeep.beat(self.queue, self.name, lease=0)

    def _run(self, attempt: Attempt, workflow: str) -> None:
        task = attempt.task
        with about(job=task.job, repository=task.repository, delivery=task.delivery):
            started = time.monotonic()
            try:
                self.perform(task)
            except (Exception, SystemExit) as error:
                self._fail(attempt, workflow, error)
            else:
                level = logging.INFO if task.delivery or attempt.failures else logging.DEBUG
                log.log(level, "Done in %.2f s", time.monotonic() - started)
        self.ended[workflow] = task.lane

    def _fail(self, attempt: Attempt, workflow: str, error: BaseException) -> None:
        """A retry is a new, delayed workflow: waiting holds neither a thread nor the lane."""
        again = next_attempt(attempt, error, self.timing, time.time(), random.random())
        if again:
            trace = None if is_passing(error) or attempt.errors else error
            log.warning("Retrying in %.0f s: %s", again.task.delay, cause(error), exc_info=trace)
        else:
            log.error("Set aside, see `flakybot jobs`: %s", cause(error))
        while True:
            try:
                if again:
                    return self.queue.put_retry(again, workflow)
                return self.queue.put_aside(attempt, cause(error))
            except SQLAlchemyError:
                # Nothing else can run without the database either.
                time.sleep(self.timing.backoff)

    def _follow_up(self, workflow: str) -> None:
        """Start the lane's next job without waiting for a poll."""
        if lane := self.ended.pop(workflow, None):
            wake(lane)

    def _look_out(self) -> None:
        """Notice jobs that other processes store, at far less cost than DBOS's own polls."""
        while not self.draining.is_set():
            with suppress(SQLAlchemyError):  # the heartbeat reports it
                for lane in lanes_with_work(self.queue.engine):
                    wake(lane)
            self.draining.wait(self.timing.poll)

    def _keep_up(self) -> None:
        lease = self.timing.lease
        last_beat = judge_from = time.monotonic()
        while not self.stopped.is_set():
            try:
                upkeep.beat(self.queue, self.name, lease)
                now = time.monotonic()
                if now - last_beat > lease / 2:
                    # What kept us silent, such as a database outage, silenced the others too.
                    judge_from = now + lease
                last_beat = now
                if now >= judge_from and not self.draining.is_set():
                    upkeep.take_over(self.queue)
                    upkeep.set_aside_crashed(self.queue)
                    upkeep.prune(self.queue, self.timing.keep)
            except Exception as error:
                log.warning("The queue cannot be reached: %s", cause(error))
            self.stopped.wait(lease / 8)


def wake(lane: Lane) -> None:
    with suppress(dbos_errors.DBOSException):  # it has shut down
        DBOS.wake_queue(lane.value)
