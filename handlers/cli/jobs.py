import json
from contextlib import closing
from typing import Annotated

import typer
from sqlalchemy.exc import DBAPIError

from bot.errors import BadInput
from bot.logs import cause
from bot.queue.backlog import STATES, Backlog, read_backlog
from bot.queue.database import existing_file
from bot.queue.durable import DeadLetter, DurableQueue
from bot.settings import load_settings

SHOWN = 50
WHICH = "ID|all"


def command(
    retry: Annotated[str | None, typer.Option(metavar=WHICH, help="Run it again.")] = None,
    drop: Annotated[str | None, typer.Option(metavar=WHICH, help="Forget it.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Show the jobs that were set aside, or retry them.

    A job is set aside when it keeps failing. Fix the cause, then retry it.
    """
    if retry is not None and drop is not None:
        raise BadInput("give --retry or --drop, not both")
    database = load_settings().database
    existing_file(database)
    try:
        with closing(DurableQueue(database)) as queue:
            if retry is not None:
                report("retried", queue.retry(pick(queue, retry)), as_json)
            elif drop is not None:
                report("dropped", queue.drop(pick(queue, drop)), as_json)
            else:
                (show_json if as_json else show)(read_backlog(queue), queue.dead_letters())
    except DBAPIError as error:
        raise BadInput(f"the queue cannot be read: {cause(error)}") from None


def pick(queue: DurableQueue, which: str) -> list[str]:
    keys = [job.key for job in queue.dead_letters() if which in ("all", job.key)]
    if not keys and which != "all":
        raise BadInput(f"no job {which!r} is set aside; `flakybot jobs` lists those that are")
    return keys


def report(done: str, keys: list[str], as_json: bool) -> None:
    print(json.dumps({done: keys}) if as_json else f"Jobs {done}: {len(keys)}")


def show(backlog: Backlog, jobs: list[DeadLetter]) -> None:
    states = ", ".join(f"{backlog.count(state)} {state}" for state in STATES)
    print(f"Workers: {backlog.workers}\nJobs: {states}, {len(jobs)} set aside")
    for job in jobs[-SHOWN:]:
        task = job.task
        repository = f", repository {task.repository}" if task.repository else ""
        delivery = f", delivery {task.delivery}" if task.delivery else ""
        print(f"\n{job.key}\n  {task.job}{repository}{delivery}, {job.at:%Y-%m-%d %H:%M} UTC")
        print(f"  {job.error}")
    if len(jobs) > SHOWN:
        print(f"\nThese are the latest {SHOWN}. --json lists them all.")
    if jobs:
        print("\nTo run one again: flakybot jobs --retry ID (or --retry all)")


def show_json(backlog: Backlog, jobs: list[DeadLetter]) -> None:
    aside = [
        {
            "id": job.key,
            "job": job.task.job,
            "args": job.task.args,
            "repository": job.task.repository or None,
            "delivery": job.task.delivery or None,
            "error": job.error,
            "at": job.at.isoformat(timespec="seconds"),
        }
        for job in jobs
    ]
    states = {state: backlog.count(state) for state in STATES}
    print(json.dumps({"workers": backlog.workers, **states, "set_aside": aside}, indent=2))
