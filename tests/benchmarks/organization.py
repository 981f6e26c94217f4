"""An organization of mostly idle repositories.

    python -m tests.benchmarks.organization [--repositories 2000]

First, in simulated time, the jobs and the calls of an idle week, for a repository with no CI and
for one with an open issue. Calls that the App makes as itself do not count against an
installation's limit, and are left out.

Then, with a real server on SQLite and GitHub's 5,000 calls, the time from the delivery of a green
retry to the flake's issue: while the App is being installed on all the repositories, and when every
timer of theirs has come due at once, as after an outage. The peer is the same server before that.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa

from bot.jobs.dispatch import FOR_THE_SERVER, perform
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables.steps import StepRun
from tests.benchmarks.load import deployed, finished
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import FILE, SOURCE, job
from tests.scenarios.world import World
from tests.standin import contract

FLAKES = 5
APART = 4  # seconds


def idle_week(has_an_issue):
    with tempfile.TemporaryDirectory() as folder:
        with closing(Database(url := f"sqlite:///{folder}/bot.db")) as database:
            database.migrate()
        with World(url) as world:
            repo, jobs = Veteran(world), Counter()
            repo.install()
            if has_an_issue:
                repo.flaky()
            world.wait(days=7)
            before = len(world.github.requests)

            def counting(bot, task):
                jobs[task.job] += task.job not in FOR_THE_SERVER
                perform(bot, task)

            with patch("tests.scenarios.world.perform", counting):
                world.wait(days=7, step=timedelta(hours=1))
            calls = sum("/repos/" in call.path for call in world.github.requests[before:])
    kind = "with an open issue" if has_an_issue else "with no CI"
    print(f"idle, {kind}: {jobs.total() / 7:.1f} jobs and {calls / 7:.1f} calls a day", flush=True)


def seconds_to_issue(github, service, repo):
    repo.ci(job(fails="test_dot")).rerun(job())
    started = time.perf_counter()
    for delivery in finished(github):
        service.deliver(delivery.event, delivery.payload)
    while not any("test_dot" in issue.title for issue in repo.issues):
        assert time.perf_counter() - started < 300, service.log[-3000:]
        time.sleep(0.01)
    return time.perf_counter() - started


def measure(when, github, service, repos):
    times = []
    for repo in repos:
        time.sleep(APART)
        times.append(seconds_to_issue(github, service, repo))
    middle, worst = statistics.median(times), max(times)
    print(f"{when}: {middle:.1f} s, at worst {worst:.1f} s; {github.quota} calls left", flush=True)


def crowd(count):
    with deployed(False) as (github, service):
        service.env["FLAKYBOT_PUBLIC_URL"] = service.url
        service.serve().wait_for_log("is ready")
        repos = [
            github.create_repo(f"acme/r{n}", {FILE: SOURCE}, installed=False) for n in range(count)
        ]
        few = [repos[n * FLAKES : (n + 1) * FLAKES] for n in range(3)]
        github.quota = 5000

        def install(some):
            github.install(*some)
            for delivery in github.take(()):
                service.deliver(delivery.event, delivery.payload)

        install(repos[: 3 * FLAKES])
        time.sleep(20)
        measure(f"{3 * FLAKES} repositories", github, service, few[0])
        install(repos[3 * FLAKES :])
        measure(f"while installing on {count:,}", github, service, few[1])
        url = Settings(data_dir=Path(service.folder, "flakybot-data")).database
        with closing(Database(url)) as database, database.engine.begin() as connection:
            connection.execute(sa.update(StepRun).values(again_at=datetime.now(UTC)))
        measure("with every timer due", github, service, few[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repositories", type=int, default=2000)
    count = parser.parse_args().repositories
    contract.SPEC = Path("none")  # checking each reply would cost more than making it
    idle_week(has_an_issue=False)
    idle_week(has_an_issue=True)
    crowd(count)


if __name__ == "__main__":
    main()
