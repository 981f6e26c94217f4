"""Chores that DBOS leaves to us: heartbeats, recovery from dead workers, and deleting old jobs."""

import logging
from datetime import UTC, datetime

from dbos import DBOS

from bot.queue.database import clock, heartbeats, live_workers, writing
from bot.queue.durable import DurableQueue, attempt_of
from bot.queue.timing import Timing

BATCH = 500  # workflows deleted in a commit, so that the write lock is never held for long
CRASHED = "its worker died each time that it ran"

log = logging.getLogger(__name__)


def beat(queue: DurableQueue, worker: str, lease: float) -> None:
    """Record that the worker is alive for `lease` more seconds. 0 gives up its jobs."""
    with writing(queue.engine) as connection:
        until = {"alive_until": clock(connection) + lease}
        renewal = heartbeats.update().where(heartbeats.c.worker == worker).values(until)
        if not connection.execute(renewal).rowcount:
            connection.execute(heartbeats.insert().values(worker=worker, **until))


def recover_jobs(queue: DurableQueue) -> None:
    """Put the jobs of dead workers back on the queue."""
    # Jobs are read before heartbeats, since a worker's first heartbeat precedes its first job.
    running = queue.client.list_workflows(status="PENDING", load_input=False, load_output=False)
    for worker in {str(workflow.executor_id) for workflow in running} - live_workers(queue.engine):
        if jobs := DBOS.recover_workflows([worker]):
            log.warning("Worker %s is gone; its jobs will run again: %d", worker, len(jobs))


def dead_letter_crashed(queue: DurableQueue) -> None:
    """Make a dead letter of each job that DBOS gave up on because it kept killing its worker."""
    failed = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
    for workflow in queue.client.list_workflows(status=failed, load_output=False):
        attempt = attempt_of(workflow)
        queue.put_dead_letter(attempt, CRASHED)
        log.error("Set aside %s: %s", attempt.key, CRASHED)
        queue.client.delete_workflow(workflow.workflow_id)


def prune(queue: DurableQueue, timing: Timing) -> None:
    """Delete one batch of old finished jobs, and useless heartbeats."""
    with writing(queue.engine) as connection:
        now = clock(connection)
        # One from the future was written under a wrong clock, and would shield a dead worker.
        plausible = heartbeats.c.alive_until.between(now - timing.keep, now + 10 * timing.lease)
        connection.execute(heartbeats.delete().where(~plausible))
    cutoff = datetime.fromtimestamp(now - timing.keep, UTC).isoformat()
    old = queue.client.list_workflows(
        status=["SUCCESS", "CANCELLED"],
        end_time=cutoff,  # of creation, which lets the database use an index
        completed_before=cutoff,
        limit=BATCH,
        load_input=False,
        load_output=False,
    )
    if old:
        queue.client.delete_workflows([workflow.workflow_id for workflow in old])
