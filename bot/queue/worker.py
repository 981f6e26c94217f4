"""Runs stored tasks through DBOS, which allows one worker in a process."""

import contextvars
import logging
import math
import os
import random
import secrets
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer
from dbos import error as dbos_errors
from sqlalchemy.exc import SQLAlchemyError

from bot.logs import about, cause
from bot.queue import upkeep
from bot.queue.attempts import Attempt, is_transient, next_attempt
from bot.queue.database import SCHEMA, connect_worker, live_workers, queue_url
from bot.queue.durable import APPLICATION, VERSION, WORKFLOW, DurableQueue
from bot.queue.tasks import Lane, Perform
from bot.queue.timing import Timing

MAX_CRASHES = 20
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
        self.draining = threading.Event()
        self.stopped = threading.Event()
        self.heartbeat = threading.Thread(target=self._beat, daemon=True)
        self.waker = ThreadPoolExecutor(1, "waker")

    def start(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self.name,
                "system_database_url": queue_url(self.queue.database),
                "system_database_engine": connect_worker(self.queue.database),
                "dbos_system_schema": SCHEMA,
                "sys_db_pool_size": self.queue.connections.worker,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_CRASHES)
        def run(stored: str) -> None:
            # Jobs are idempotent, and must run from the start after a crash. In an empty
            # context DBOS records nothing of what they do, such as queuing other jobs.
            contextvars.Context().run(self._run, Attempt.loads(stored), str(DBOS.workflow_id))

        for lane, limits in LIMITS.items():
            self.queue.client.register_queue(
                lane.value, polling_interval_sec=60, on_conflict="always_update", **limits
            )
        upkeep.beat(self.queue, self.name, self.timing.lease)
        DBOS.launch()
        self.queue.on_stored = wake
        self.heartbeat.start()
        threading.Thread(target=self._poll, daemon=True).start()

    def stop(self) -> None:
        """Take no more jobs, and wait for the running ones. Any that overrun go to other
        workers, so the process must exit at once."""
        self.draining.set()
        DBOS.destroy(workflow_completion_timeout_sec=math.ceil(self.timing.drain))
        self.stopped.set()
        self.heartbeat.join()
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
        self.waker.submit(self._wake_after, workflow, task.lane)

    def _fail(self, attempt: Attempt, workflow: str, error: BaseException) -> None:
        """Store a dead letter, or a retry. A retry is a delayed task, and so blocks no lane."""
        again = next_attempt(attempt, error, self.timing, time.time(), random.random())
        if again:
            trace = None if is_transient(error) or attempt.errors else error
            log.warning("Retrying in %.0f s: %s", again.task.delay, cause(error), exc_info=trace)
        else:
            log.error("Set aside, see `flakybot jobs`: %s", cause(error))
        while True:
            try:
                if again:
                    return self.queue.put_retry(again, workflow)
                return self.queue.put_dead_letter(attempt, cause(error))
            except SQLAlchemyError:
                # Nothing else can run without the database either.
                time.sleep(self.timing.backoff)

    def _wake_after(self, workflow: str, lane: Lane) -> None:
        """Start the lane's next job once DBOS has recorded this one's end, sooner than a poll."""
        deadline = time.monotonic() + self.timing.poll
        while self.queue.status_of(workflow) == "PENDING" and time.monotonic() < deadline:
            time.sleep(0.003)
        wake(lane)

    def _poll(self) -> None:
        """Look for other processes' jobs. DBOS's own polls slow to minutes after contention."""
        while not self.draining.is_set():
            for lane in Lane:
                wake(lane)
            self.draining.wait(self.timing.poll)

    def _beat(self) -> None:
        """Send heartbeats, and do the queue's chores between them."""
        lease = self.timing.lease
        last_beat = chores_from = next_scan = time.monotonic()
        were_alive: set[str] = set()
        while not self.stopped.is_set():
            try:
                upkeep.beat(self.queue, self.name, lease)
                now = time.monotonic()
                if now - last_beat > lease / 2:
                    # What kept us silent, such as a database outage, silenced the others too.
                    chores_from = now + lease
                last_beat = now
                if now >= chores_from and not self.draining.is_set():
                    upkeep.prune(self.queue, self.timing)
                    alive = live_workers(self.queue.engine)
                    # Not every time, since SQLite reads through all finished jobs for these.
                    if alive != were_alive or now >= next_scan:
                        upkeep.recover_jobs(self.queue)
                        upkeep.dead_letter_crashed(self.queue)
                        were_alive, next_scan = alive, now + 3 * lease
            except Exception as error:
                log.warning("The queue cannot be reached: %s", cause(error))
            self.stopped.wait(lease / 8)


def wake(lane: Lane) -> None:
    with suppress(dbos_errors.DBOSException):  # it has shut down
        DBOS.wake_queue(lane.value)
