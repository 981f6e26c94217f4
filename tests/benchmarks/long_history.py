"""Triage on ten times as many job runs as it holds one by one, beside holding them all.

    python -m tests.benchmarks.long_history [--runs 200000]

100 jobs run for 30 days, with three flaky tests, a breakage and failing pull requests. Each way
loads them from SQLite in a process of its own, and judges those tests.
"""

import argparse
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

from bot.store import histories
from bot.store.database import Database
from tests.benchmarks.load import SPAWN, megabytes
from tests.benchmarks.storing import fresh_bot
from tests.store.test_thinning import month, store

KEYS = [f"t.test_{n}" for n in range(6)]


def judge(url, repository, now, whole):
    histories.MOST_WHOLE = whole
    before, started = megabytes(os.getpid()), time.process_time()
    with histories.Histories(Database(url)).of(repository, now) as recent:
        history, loaded = recent.history, time.process_time()
        found = [(history.judge(key).call, history.tally(key)) for key in KEYS]
        roles = {(k, s.origin.identity): s.role for k in KEYS for s in history.judge(k).sightings}
    memory = megabytes(os.getpid()) - before
    print(
        f"{len(history.index.records):,} held in {memory:.0f} MB: loaded in "
        f"{loaded - started:.1f} s, judged in {time.process_time() - loaded:.1f} s",
        flush=True,
    )
    return found, roles


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200_000)
    runs = parser.parse_args().runs
    with fresh_bot() as (world, repository):
        start = world.now - timedelta(days=30)
        store(world.bot.db, repository.id, month(random.Random(1), start, runs // 100, jobs=100))
        answers = []
        for whole in (histories.MOST_WHOLE, 2 * runs):
            with ProcessPoolExecutor(1, SPAWN) as process:
                where = (str(world.bot.db.url), repository.id, world.now)
                answers.append(process.submit(judge, *where, whole).result())
    (thin, thin_roles), (whole, roles) = answers
    alike = sum(thin_roles.get(one) == role for one, role in roles.items())
    print(f"failures read alike: {alike} of {len(roles)}")
    for key, *both in zip(KEYS, thin, whole, strict=True):
        said = (
            f"{call} in {sum(one.runs for one in tally.values()):,} runs" for call, tally in both
        )
        print(f"{key}: {'; whole, '.join(said)}")


if __name__ == "__main__":
    main()
