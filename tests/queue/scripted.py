"""A real worker whose jobs do as their arguments say, and write down what they did."""

import json
import os
import signal
import sys
import time
from pathlib import Path

from bot.errors import BadInput, RetryLater
from bot.logs import start_logging
from bot.queue import worker
from bot.queue.backlog import read_backlog
from bot.queue.durable import DurableQueue
from bot.queue.migrate import migrate_queue
from bot.queue.tasks import Lane, Task
from bot.queue.timing import load_timing
from bot.settings import Settings, load_settings
from tests.processes import Service, wait_for

JOURNAL = "journal.jsonl"
ERRORS = {
    "bug": lambda: KeyError("ghs_" + "x" * 36),
    "bad input": lambda: BadInput("no such test"),
    "outage": lambda: RetryLater("GitHub is down"),
    "limit": lambda: RetryLater("rate limited", 3600),
}


def job(name, lane=Lane.DECIDE, repository=1, id=None, delay=0, delivery="", **args):
    """`until` is a flag to wait for. `fails` names an error to raise, until the flag `fixed`.
    `then` is a job to store."""
    return Task(
        job=name, args=args, lane=lane, repository=repository, id=id, delay=delay, delivery=delivery
    )


def note(event, task):
    line = {"event": event, "job": task.job, "pid": os.getpid(), "delivery": task.delivery}
    with Path(JOURNAL).open("a") as journal:
        journal.write(json.dumps(line | {"args": task.args}) + "\n")


def perform(queue, task):
    note("start", task)
    while not Path(task.args.get("until", ".")).exists():
        time.sleep(0.02)
    if "fails" in task.args and not Path(task.args.get("fixed", "never")).exists():
        if task.args["fails"] == "fatally":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ERRORS[task.args["fails"]]()
    if "then" in task.args:
        queue.put(job(task.args["then"], Lane.PUBLISH))
    note("end", task)


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    settings = load_settings()
    start_logging(settings)
    worker.MAX_CRASHES = int(os.environ.get("MAX_CRASHES", worker.MAX_CRASHES))
    queue = DurableQueue(settings.database)
    running = worker.Worker(queue, lambda task: perform(queue, task), load_timing())
    running.start()
    print("is ready", flush=True)
    signal.sigwait([signal.SIGTERM])
    print("draining", flush=True)
    running.stop()
    os._exit(0)


class Stage(Service):
    """A queue, its scripted workers and their journal."""

    def __init__(self, folder, url, **env):
        top = str(Path(__file__).parents[2])
        super().__init__(folder, {"DATABASE_URL": url, "PYTHONPATH": top} | env)
        database = Settings(database_url=url).database
        migrate_queue(database)
        self.queue = DurableQueue(database)
        self.put = self.queue.put
        (self.folder / JOURNAL).touch()

    def __exit__(self, *_):
        super().__exit__()
        self.queue.close()

    def worker(self, env=None, wait=True):
        process = self.start(sys.executable, "-m", __name__, env=env)
        if wait:
            process.wait_for_log("is ready")
        return process

    def flag(self, name):
        (self.folder / name).touch()

    def journal(self):
        whole_lines = (self.folder / JOURNAL).read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def seen(self, event, name):
        return [line for line in self.journal() if (line["event"], line["job"]) == (event, name)]

    def wait(self, event, name, times=1):
        self.until(lambda: len(self.seen(event, name)) >= times)
        return self.seen(event, name)

    def until(self, condition):
        return wait_for(condition, lambda: self.log)

    def backlog(self):
        return read_backlog(self.queue)

    def aside(self, name):
        return [letter for letter in self.queue.dead_letters() if letter.task.job == name]

    def settle(self):
        self.until(lambda: not self.backlog().count("waiting", "running"))


if __name__ == "__main__":
    main()
