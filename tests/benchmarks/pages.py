"""Whether a page gets dearer as runs pile up: 50,000 tests, with 1,000 runs and with 10,000.

python -m tests.benchmarks.pages

Times are CPU seconds over HTTP, on SQLite. Both histories span 80 days and four jobs. The set of
tests changes every ten runs. 200 tests are flaky, and the one shown fails one run in ten. Each
request goes to a new server with a new connection, so nothing that was read before can help.
"""

import random
import tempfile
from collections import defaultdict
from datetime import timedelta

import requests

from bot.jobs.standing import apply_event
from bot.model.results import Kind
from bot.model.runs import Failure, Origin, Run
from bot.model.standing import CurrentEpisode, Event, FailureRecord, SeenError
from bot.store.database import Database
from bot.store.runs import add_run, find_run, note_reading
from bot.store.shared import share
from bot.store.tests import ensure_test
from bot.store.totals import Count, Share, recount
from tests.benchmarks.storing import timed
from tests.scenarios.story import Story
from tests.scenarios.world import World

KEYS = sorted(f"tests.unit.test_module_{n // 50}.test_case_{n}" for n in range(50_000))
JOBS = ("linux", "linux-gpu", "macos", "windows")
PAGES = {
    "index": "/",
    "repository": "/r/acme/shop",
    "search": "/r/acme/shop?q=case&sort=rate",
    "test": "/r/acme/shop/tests/1",
    "test as JSON": "/api/v1/repos/acme/shop/tests/1",
    "failures": "/r/acme/shop/tests/1/failures",
    "badge": "/r/acme/shop/badge.svg",
}


def failure_of(test):
    return Failure(
        test=test.key,
        case=test.name,
        signature="1:key",
        kind=Kind.ERROR,
        message="KeyError: 'a'",
        excerpt="    check()\n" * 40,
        framework="pytest",
    )


def fill(session, repository, runs, now):
    """Rows as ingestion leaves them, but with each set of tests packed only once."""
    rng, counts = random.Random(1), {}
    flaky = [ensure_test(session, repository.id, "::".join(k.rsplit(".", 1))) for k in KEYS[::250]]
    for test in flaky:
        apply_event(session, test, Event.FLAKED, now)
    seen = defaultdict(list)
    for number in range(runs):
        if number % 10 == 0:
            ran_id = share(session, repository.id, [*KEYS, f"tests.unit.test_new.test_{number}"])
        origin = Origin(
            provider="upload",
            run=str(number),
            job=JOBS[number % len(JOBS)],
            commit=f"{number // len(JOBS):040x}",
            pull_request=number // 8 + 1,
            finished_at=now - timedelta(days=80 * (1 - number / runs)),
        )
        chances = ((flaky[0], 0.1), (rng.choice(flaky[1:]), 0.2))
        failures = tuple(failure_of(test) for test, chance in chances if rng.random() < chance)
        for failure in failures:
            seen[failure.test].append(origin)
        add_run(session, repository, Run(origin=origin, failures=failures), list)
        find_run(session, repository.id, origin).ran_id = ran_id
        note_reading(session, repository.id, origin.identity[:3], origin.finished_at, [])
        counts[origin.identity[:3]] = Count(
            day=origin.finished_at.date(),
            pull_request=origin.pull_request,
            red=bool(failures),
            flaked=bool(failures),
            seconds=600 * bool(failures),
            shares={failure.test: Share(1, True, 600) for failure in failures},
        )
    for test in (test for test in flaky if seen[test.key]):
        origins = seen[test.key]
        error = SeenError(
            signature="1:key",
            line="KeyError: 'a'",
            runs=len(origins),
            jobs=JOBS,
            last_at=origins[-1].finished_at,
            example=origins[-1].identity,
            case=test.name,
            seeds=(),
            place="pool.py:take",
        )
        episode = CurrentEpisode(
            is_breakage=False,
            since=None,
            fixed_at=None,
            first_at=origins[0].finished_at,
            last_at=error.last_at,
            errors=(error,),
            parameters=(),
        )
        test.record = FailureRecord(episode=episode, failures=len(origins), runs=runs)
    recount(session, repository.id, counts, now)
    repository.last_result_at = now


def costs_with(runs):
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/flakybot.db"
        Database(url).migrate()
        with World(url) as world:
            with world.bot.db.change(Story(world).id) as (session, repository):
                fill(session, repository, runs, world.now)

            def first_request(path):
                with World(url, world.github.settings) as fresh:
                    return timed(lambda: requests.get(fresh.url + path).raise_for_status())

            return {name: min(map(first_request, [path] * 3)) for name, path in PAGES.items()}


if __name__ == "__main__":
    few, many = costs_with(1_000), costs_with(10_000)
    for name in PAGES:
        times = f"{few[name] * 1000:4.0f} ms with 1,000 runs, {many[name] * 1000:4.0f} with 10,000"
        print(f"{name:13} {times}: ratio {many[name] / few[name]:.2f}")
