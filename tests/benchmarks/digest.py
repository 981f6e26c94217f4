"""Whether a digest or a page costs more after ten times the runs, at 50,000 tests.

python -m tests.benchmarks.digest [RUNS]

Both histories span the same 84 days, so the larger has ten times the runs in each week. Times are
CPU seconds, on SQLite. Cold is the first answer of a new process, without its imports; warm is
the median of the next 20.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta

import requests
from sqlmodel import col, func, select

from bot.jobs import catalog
from bot.jobs.digest.status_issue import status_content
from bot.jobs.digest.summary import summarise
from bot.jobs.digest.text import digest_text, links_for
from bot.model.results import Kind
from bot.model.runs import Failure, Origin, Run, Trust
from bot.store.database import Database
from bot.store.health import week_of
from bot.store.runs import add_run
from bot.store.tables.health import HarmDay
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.triage.signatures import signature
from tests.scenarios.story import Story
from tests.scenarios.world import START, World

TESTS = 50_000
JOBS = 10  # each runs a tenth of the tests
FLAKY = 200
RED = 0.1  # of first attempts
SPAN = timedelta(days=84)
NOW = START + SPAN + timedelta(hours=12)
SUBJECTS = {
    "digest": None,
    "status issue": None,
    "repository page": "/r/acme/shop",
    "test page": "/r/acme/shop/tests/{worst}",
    "tests as JSON": "/api/v1/repos/acme/shop/tests",
    "badge": "/r/acme/shop/badge.svg",
}


def simulated(total):
    """Half of the runs are of pull requests. A few flakes do most harm; each red run is retried."""
    rng = random.Random(1)
    keys = [f"tests.test_{n // 50}.test_{n}" for n in range(TESTS)]
    suites = [frozenset(keys[job::JOBS]) for job in range(JOBS)]
    made = 0
    while made < total:
        job, pull = rng.randrange(JOBS), 1 + made // 20 if rng.random() < 0.5 else None
        at = START + SPAN * made / total
        where = {"run": str(made), "job": f"job {job}", "commit": f"{made:040x}", "seconds": 900}
        where |= {"pull_request": pull, "trust": Trust.BRANCH if pull else Trust.DEFAULT}
        origin = Origin(provider="actions", started_at=at, finished_at=at, **where)
        if rng.random() < RED:
            flaky = keys[job:FLAKY:JOBS]
            (key,) = rng.choices(flaky, [1 / rank for rank in range(1, len(flaky) + 1)])
            case, error = "::".join(key.rsplit(".", 1)), f"KeyError: '{key}'"
            failure = Failure(
                test=key, case=case, signature=signature(error), kind=Kind.ERROR, message=error
            )
            yield Run(origin=origin, ran=suites[job], failures=(failure,))
            origin, made = replace(origin, attempt=2), made + 1
        yield Run(origin=origin, ran=suites[job])
        made += 1


def build(url, total):
    """Runs go through the real triage and counting, a week at a time."""
    Database(url).migrate()
    with World(url) as world:
        repo = Story(world, private=False)
        repo.configure(dry_run=True, disable={"auto": False}, probes={"minutes_per_day": 0})
        runs = list(simulated(total))
        for start in range(0, len(runs), total // 12):
            with world.bot.db.change(repo.id) as (session, repository):
                for run in runs[start : start + total // 12]:
                    add_run(session, repository, run, list)
                world.now = repository.last_result_at = run.origin.finished_at
            world.bot.enqueue(catalog.update_repository(), repository)
            world.settle()


def measure(url, subject):
    """In a process of its own. A page asks GitHub whether its repository is still public."""
    with World(url) as world:
        world.now = NOW
        repo = world.github.create_repo(private=False)
        with world.bot.db.read() as session:
            repository = session.get_one(Repository, repo.id)
            tests = select(Test.id).join(HarmDay, col(HarmDay.test) == Test.key).group_by(Test.id)
            worst = session.exec(tests.order_by(func.sum(HarmDay.failures).desc())).first()
        times = []
        for _ in range(21):
            started = time.process_time()
            if path := SUBJECTS[subject]:
                requests.get(world.url + path.format(worst=worst)).raise_for_status()
            else:
                write(world.bot, repository, subject)
            times.append(time.process_time() - started)
    return times[0], statistics.median(times[1:])


def write(bot, repository, subject):
    week = week_of(repository.config.digest, NOW.date() - timedelta(weeks=1))
    with bot.db.read() as session:
        if subject == "status issue":
            text = status_content(bot, session, repository).body
        else:
            summary = summarise(session, repository, NOW, week)
            text = digest_text(summary, links_for(bot.settings, repository))
    assert "Fix first" in text


def in_new_process(url, subject):
    command = [sys.executable, "-m", __spec__.name, "measure", url, subject]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(total=10_000):
    with tempfile.TemporaryDirectory() as folder:
        urls = {runs: f"sqlite:///{folder}/{runs}.db" for runs in (total // 10, total)}
        for runs, url in urls.items():
            build(url, runs)
        print(f"{TESTS:,} tests; {total // 10:,} runs against {total:,}")
        for subject in SUBJECTS:
            few, many = (in_new_process(url, subject) for url in urls.values())
            figures = (
                f"{name} {a * 1000:.1f} -> {b * 1000:.1f} ms, ratio {b / a:.2f}"
                for name, a, b in zip(("cold", "warm"), few, many, strict=True)
            )
            print(f"{subject}: {'; '.join(figures)}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(*map(int, sys.argv[1:]))
