"""Hours of a large project against a stand-in that enforces GitHub's limit of 5,000 calls.

    python -m tests.benchmarks.calls [--hours 2] [--latency 0.2]

A pull request's run of 100 jobs ends each minute. Each job prints pytest's dots and uploads a JUnit
file, and every fifth run has a known flake, and up to two new failures.
The check is on, and the comment is what explains a run. Someone gives a command every five minutes.
Time is simulated. A task takes its real CPU time and `--latency` seconds for each call, and twice
that for a download. Each lane runs as many tasks at once as one worker would.
"""

import argparse
import random
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from bot.errors import RetryLater
from bot.jobs.dispatch import perform
from bot.queue.worker import LIMITS
from bot.store.database import Database
from bot.store.sources import jobs_left_out
from tests.scenarios.story import FILE, TESTS, Story, job
from tests.scenarios.world import World, fire_timers
from tests.standin import contract

LIMIT, MINUTE = 5000, timedelta(minutes=1)
DOTS = f"=== test session starts ===\n{FILE} {'.' * len(TESTS)} [100%]\n"
DOTS += f"=== {len(TESTS)} passed in 1s ==="
GREEN = [job(f"test (os-{n}x)", log=DOTS) for n in range(100)]


class Lanes:
    """Runs the world's tasks in the order in which a worker would start them."""

    def __init__(self, world, latency):
        self.world, self.latency = world, latency
        self.free_at = {
            lane: [world.now] * limits.get("partition_worker_concurrency", 1)
            for lane, limits in LIMITS.items()
        }

    def run_until(self, end):
        world, waiting = self.world, self.world.queue.waiting
        while world.github.deliver() or waiting:
            starts = [max(due, min(self.free_at[task.lane])) for due, task in waiting]
            if (start := min(starts, default=end)) >= end:
                break
            world.now = max(world.now, start)
            self.run(waiting.pop(starts.index(start))[1])
        world.now = max(world.now, end)

    def run(self, task):
        world, waiting = self.world, self.world.queue.waiting
        calls, known, cpu = len(world.github.requests), len(waiting), time.thread_time()
        began = world.now
        try:
            perform(world.bot, task)
        except RetryLater as later:
            world.retried.append(later)
            waiting.append((world.now + timedelta(seconds=max(later.seconds, 10)), task))
        trips = sum(
            1 + one.path.endswith(("/zip", "/logs")) for one in world.github.requests[calls:]
        )
        took = timedelta(seconds=time.thread_time() - cpu + self.latency * trips)
        waiting[known:] = [(due + took, one) for due, one in waiting[known:]]
        slots = self.free_at[task.lane]
        slots[slots.index(min(slots))] = max(began, world.now) + took


def play(world, hours, latency):
    rng, repo, github = random.Random(1), Story(world), world.github
    repo.configure(check={"jobs": ["test"]})
    repo.greens(20, on=GREEN[0].name)
    issue, start = repo.flaky(on=GREEN[0].name), world.now
    red, commands, lowest, lanes = [], [], LIMIT, Lanes(world, latency)
    for minute in range(60 * hours):
        due = start + minute * MINUTE
        if minute % 60 == 0:
            github.quota = LIMIT
        pull, jobs = repo.repo.open_pull({f"{minute}.txt": "a"}), list(GREEN)
        if minute % 5 == 0:
            for k, n in enumerate(rng.sample(range(100), rng.randint(1, 3))):
                jobs[n] = job(jobs[n].name, f"test_{minute}" if k else "test_countsketch")
            red.append((due, pull))
        repo.repo.ci(*jobs, pull=pull)
        if minute % 5 == 0:
            commands.append((due, issue.comment("@flakybot status")))
        if minute % 15 == 0:
            fire_timers(world.bot)
        lanes.run_until(due + MINUTE)
        lowest = min(lowest, github.quota)
    assert all(pull.comments for _, pull in red), "a red run was not explained"
    replies = [
        one for one in issue.comments if one.author == github.bot and one.id > commands[0][1].id
    ]
    explained = max(pull.comments[0].created_at - due for due, pull in red)
    answered = max(
        next(r for r in replies if r.id > said.id).created_at - due for due, said in commands
    )
    with world.bot.db.read() as session:
        left_out = jobs_left_out(session, repo.id, start)
    print(f"{len(red)} red runs, the slowest explained in {explained.total_seconds():.0f} s")
    print(f"{len(commands)} commands, the slowest answered in {answered.total_seconds():.0f} s")
    print(f"fewest calls left: {lowest}; jobs that had to wait or failed: {len(world.retried)}")
    print(f"green jobs read from their log alone, or not at all: {left_out} of {6000 * hours}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=int, default=2)
    parser.add_argument("--latency", type=float, default=0.2)
    options = parser.parse_args()
    contract.SPEC = Path("none")  # checking each reply would cost more than making it
    with tempfile.TemporaryDirectory() as folder:
        Database(url := f"sqlite:///{folder}/flakybot.db").migrate()
        with World(url, {"write_interval": 1}) as world:
            play(world, options.hours, options.latency)


if __name__ == "__main__":
    main()
