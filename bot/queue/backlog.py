"""Counts of workers and unfinished jobs, for /metrics, `flakybot jobs` and `flakybot doctor`."""

from collections import Counter
from dataclasses import dataclass, field

from bot.queue.database import clock, live_workers
from bot.queue.durable import RETRY, UNFINISHED, DurableQueue

STATES = ("waiting", "running", "delayed", "retrying")


@dataclass(slots=True)
class Backlog:
    workers: int
    dead_letters: int
    jobs: Counter[tuple[str, str]] = field(default_factory=Counter)  # by lane and state
    age: dict[str, float] = field(default_factory=dict)  # of a lane's oldest job that is due

    def count(self, *states: str) -> int:
        return sum(jobs for (_, state), jobs in self.jobs.items() if state in states)


def read_backlog(queue: DurableQueue) -> Backlog:
    # One listing, so that a job on its way from one state to another is not missed.
    workflows = queue.client.list_workflows(status=UNFINISHED, load_input=False, load_output=False)
    backlog = Backlog(len(live_workers(queue.engine)), len(queue.dead_letters()))
    with queue.engine.connect() as connection:
        now = clock(connection)
    for workflow in workflows:
        lane = str(workflow.queue_name)
        if workflow.status == "DELAYED":
            state = "retrying" if workflow.workflow_id.startswith(RETRY) else "delayed"
        else:
            state = "running" if workflow.status == "PENDING" else "waiting"
            due = (workflow.delay_until_epoch_ms or workflow.created_at or 0) / 1000
            backlog.age[lane] = max(backlog.age.get(lane, 0), now - due)
        backlog.jobs[lane, state] += 1
    return backlog
