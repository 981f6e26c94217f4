"""What storing a run costs, and whether a long history makes it dearer.

python -m tests.benchmarks.storing [large] [history]

Times are CPU seconds, on SQLite. Jobs that follow from a run (triage, issues) are included.
"""

import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

from bot.config.repository import Config
from bot.jobs import catalog
from bot.jobs.intake.results import record
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Origin
from bot.reports.reading import read_report
from bot.scan.scan import Scan
from bot.store.database import Database
from bot.store.runs import add_run
from bot.store.tables.repositories import Repository
from bot.triage.facts import order_of, to_run
from tests.benchmarks.reading import junitparser, write_xml
from tests.scenarios.story import Story
from tests.scenarios.world import World

RUNS_A_DAY = 48
JOBS = ("linux", "windows")


@contextmanager
def fresh_bot():
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/flakybot.db"
        Database(url).migrate()
        with World(url) as world:
            repo = Story(world)
            repo.configure(dry_run=True, disable={"auto": False}, probes={"minutes_per_day": 0})
            with world.bot.db.read() as session:
                repository = session.get_one(Repository, repo.id)
            yield world, repository


def origin(world, number, attempt=1):
    return Origin(
        provider="upload",
        run=str(number),
        attempt=attempt,
        job=JOBS[number % 2],
        commit=f"{number // 2:040x}",
        finished_at=world.now,
    )


def ingest(world, repository, where, report):
    record(world.bot, repository, ("upload", where.run, where.attempt), [(where, report)])
    world.settle()


def timed(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def size_of(world):
    with world.bot.db.engine.connect() as connection:
        pages = (connection.exec_driver_sql(f"PRAGMA page_{n}").scalar() for n in ("count", "size"))
        return next(pages) * next(pages)


def large():
    with tempfile.TemporaryDirectory() as folder:
        write_xml(path := Path(folder, "report.xml"), 100_000)

        def read():
            with path.open("rb") as stream:
                return read_report(stream)

        def triage(world):
            scan = Scan(Config())
            scan.read([to_run(origin(world, 0), read())])
            scan.issues()

        rounds = []
        for _ in range(3):
            with fresh_bot() as (world, repository):
                store = partial(ingest, world, repository, origin(world, 0))
                works = (partial(junitparser(), path), partial(triage, world))
                rounds.append([*map(timed, works), timed(lambda store=store: store(read()))])
        peer, triaged, stored = map(min, zip(*rounds, strict=True))
        print(f"junitparser reads 100,000 results in {peer:.2f} s")
        print(f"reading and triage: {triaged:.2f} s, {triaged / peer:.2f} of junitparser")
        print(f"with storing: {stored:.2f} s, {stored / triaged:.2f} of reading and triage")

        green = read()
        green.results = [one for one in green.results if one.outcome != Outcome.FAILED]
        with fresh_bot() as (world, repository):
            ingest(world, repository, origin(world, 0), green)
            before = size_of(world)
            for number in range(1, 21):
                ingest(world, repository, origin(world, number), green)
            print(f"a repeat green run adds {(size_of(world) - before) / 20 / 1000:.1f} kB")


def simulated(world, rng, numbers):
    """2,000 tests, of which 20 fail one run in a hundred. Each red run is retried."""
    passed = [Result(f"tests/test_{n // 50}.py::test_{n}", Outcome.PASSED) for n in range(2000)]
    for number in numbers:
        for attempt in (1, 2, 3):
            world.skip(seconds=86400 / RUNS_A_DAY if attempt == 1 else 60)
            results, failing = list(passed), [n for n in range(20) if rng.random() < 0.01]
            for n in failing:
                error = {"message": f"KeyError: '{chr(97 + n)}'", "kind": Kind.ERROR}
                results[n * 100] = Result(passed[n * 100].test, Outcome.FAILED, **error)
            yield origin(world, number, attempt), Report("junit", results)
            if not failing:
                break


def cost_after(days):
    past = days * RUNS_A_DAY
    with fresh_bot() as (world, repository):
        with world.bot.change(repository) as (session, row):
            for where, report in simulated(world, random.Random(1), range(past)):
                add_run(session, row, to_run(where, report), partial(order_of, report))
        world.bot.enqueue(catalog.update_repository(), repository)
        cold = timed(world.settle)
        world.wait(days=2)  # until every issue that was waiting has been written
        world.wait(hours=12, step=timedelta(hours=1))
        runs = simulated(world, random.Random(2), range(past, past + 200))
        costs = [timed(partial(ingest, world, repository, *run)) for run in runs]
    return statistics.mean(costs), cold


def history():
    (week, _), (year, cold) = cost_after(7), cost_after(365)
    print(f"recording a run after a week: {week * 1000:.0f} ms; after a year: {year * 1000:.0f} ms")
    print(f"ratio {year / week:.2f}; the first review of the whole year took {cold:.1f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("large", "history"):
        {"large": large, "history": history}[name]()
