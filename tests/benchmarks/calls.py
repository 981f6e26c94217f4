"""Hours of a large project against a stand-in that enforces GitHub's limit of 5,000 calls.

    python -m tests.benchmarks.calls [--hours 2] [--latency 0.2]

A pull request's run of 100 jobs ends each minute. Each job prints pytest's dots and uploads a JUnit
file, and every fifth run has a known flake, and up to two new failures.
The check is on, and the comment is what explains a run. Someone gives a command every five minutes.
Time is simulated: the bot's own CPU time passes, and `--latency` seconds for each request. One
thread does every job in turn, where a real worker would answer a command beside the downloads.
"""

import argparse
import random
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from bot.jobs import dispatch
from bot.jobs.timers import fire_timers
from bot.store.database import Database
from bot.store.sources import jobs_left_out
from tests.scenarios import world as worlds
from tests.scenarios.story import FILE, TESTS, Story, job
from tests.standin import contract

LIMIT, MINUTE = 5000, timedelta(minutes=1)
DOTS = f"=== test session starts ===\n{FILE} {'.' * len(TESTS)} [100%]\n"
DOTS += f"=== {len(TESTS)} passed in 1s ==="
GREEN = [job(f"test (os-{n}x)", log=DOTS) for n in range(100)]


def with_time_passing(world, latency):
    def perform(bot, task):
        calls, started = len(world.github.requests), time.thread_time()
        try:
            dispatch.perform(bot, task)
        finally:
            calls = len(world.github.requests) - calls
            world.skip(seconds=time.thread_time() - started + latency * calls)

    return perform


def play(world, hours):
    rng, repo, github = random.Random(1), Story(world), world.github
    repo.configure(check={"jobs": ["test"]})
    repo.greens(20, on=GREEN[0].name)
    issue, start = repo.flaky(on=GREEN[0].name), world.now
    red, commands, lowest = [], [], LIMIT
    for minute in range(60 * hours):
        due = start + minute * MINUTE
        world.now = max(world.now, due)
        if minute % 60 == 0:
            github.quota = LIMIT
        pull, jobs = repo.repo.open_pull({f"{minute}.txt": "a"}), list(GREEN)
        if minute % 5 == 0:
            for k, n in enumerate(rng.sample(range(100), rng.randint(1, 3))):
                jobs[n] = job(jobs[n].name, f"test_{minute}" if k else "test_countsketch")
            red.append((due, pull))
        repo.repo.ci(*jobs, pull=pull)
        if minute % 5 == 2:
            commands.append((due, issue.comment("@flakybot status")))
        if minute % 15 == 0:
            fire_timers(world.bot)
        repo.settle()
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
        with worlds.World(url, {"write_interval": 1}) as world:
            worlds.perform, worlds.PATIENCE = with_time_passing(world, options.latency), MINUTE
            play(world, options.hours)


if __name__ == "__main__":
    main()
