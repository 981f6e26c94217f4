"""An invented project's CI, with books kept by the inventor, who knows why each run failed.

Nothing here uses the bot's triage or its counting: the books are what those must arrive at.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from bot.jobs import catalog
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Origin, Trust
from bot.store.runs import add_run
from bot.triage.facts import to_run

TESTS = [f"tests/test_{n // 20}.py::test_{n}" for n in range(120)]
FLAKES = {TESTS[5]: "KeyError: 'a'", TESTS[45]: "ValueError: late", TESTS[85]: "OSError: busy"}
POISONER, VICTIMS = TESTS[85], TESTS[86:92]
MINUTES = {"linux": 10, "windows": 24}


@dataclass
class Entry:
    """One CI run, as a maintainer would book it."""

    at: object
    pull: int | None
    red: bool = False
    lost: dict = field(default_factory=dict)  # minutes, by the flakes that turned it red
    failures: tuple = ()  # a flake for each job that it failed in


class Project:
    def __init__(self, start, seed):
        self.now, self.rng, self.ids = start, random.Random(seed), count(1)
        self.jobs, self.books = [], []  # (Origin, Report), and Entry
        self.head = self.commit()

    def live(self, days):
        for flake in FLAKES:  # so that each is beyond doubt
            self.retried(flake, pull=None)
        stories = [self.green] * 6 + [self.retried] * 3
        stories += [self.recovered, self.two_in_a_job, self.one_in_each_job, self.fallout]
        stories += [self.own_fault_too, self.fail_fast, self.cancelled, self.lint]
        stories += [self.unretried, self.outage, self.breakage, self.build_error_too]
        end = self.now + timedelta(days=days)
        while self.now < end:
            self.rng.choice(stories)()
            self.green(pull=None)
        return self

    def commit(self):
        return f"{next(self.ids):040x}"

    def flake(self):
        return self.rng.choice(sorted(FLAKES))

    def begin(self, pull="any"):
        self.now += timedelta(minutes=self.rng.randrange(60, 400))
        pull = self.rng.randrange(1, 9) + self.now.month * 100 if pull == "any" else pull
        if pull is None:
            self.head = self.commit()
        self.attempt, self.pull = 0, pull
        self.where = {
            "provider": "actions",
            "run": str(next(self.ids)),
            "commit": self.commit() if pull else self.head,
            "base": self.head if pull else "",
            "pull_request": pull,
            "trust": Trust.BRANCH if pull else Trust.DEFAULT,
            "started_at": self.now,
        }

    def run(self, book=(), **jobs):
        """An attempt. Each job is its failures, or `cancelled` or `unbuilt`."""
        self.attempt += 1
        self.now += timedelta(minutes=30)
        for name, fails in jobs.items():
            report = report_of(fails)
            origin = Origin(
                **self.where,
                attempt=self.attempt,
                job=name,
                finished_at=self.now,
                seconds=60 * MINUTES.get(name, 1),
                red=bool(fails) and fails != "cancelled" and not isinstance(fails, list),
                cancelled=fails == "cancelled",
            )
            self.jobs.append((origin, report))
        if book is not None:
            self.books.append(Entry(self.now, self.pull, **dict(book)))

    def turned_red(self, lost, **jobs):
        self.run({"red": True, "lost": lost, "failures": tuple(lost)}, **jobs)

    def green(self, pull="any"):
        self.begin(pull)
        self.run(linux={}, windows={})

    def retried(self, flake=None, pull="any"):
        flake, job = flake or self.flake(), self.rng.choice(sorted(MINUTES))
        self.begin(pull)
        self.turned_red({flake: MINUTES[job]}, **{"linux": {}, "windows": {}} | {job: of(flake)})
        self.run(**{job: {}})

    def unretried(self):
        flake = self.flake()
        self.begin(pull=1000 + next(self.ids))
        self.turned_red({flake: 10}, linux=of(flake), windows={})

    def recovered(self):
        flake = self.flake()
        self.begin()
        self.run({"failures": (flake,)}, linux=[flake], windows={})

    def two_in_a_job(self):
        one, other = self.rng.sample(sorted(FLAKES), 2)
        self.begin()
        self.turned_red({one: 12, other: 12}, linux={}, windows=of(one) | of(other))
        self.run(windows={})

    def one_in_each_job(self):
        one, other = self.rng.sample(sorted(FLAKES), 2)
        self.begin()
        self.turned_red({one: 10, other: 24}, linux=of(one), windows=of(other))
        self.run(linux={}, windows={})

    def fallout(self):
        self.begin()
        poisoned = of(POISONER) | dict.fromkeys(VICTIMS, "RuntimeError: the engine is shut down")
        self.turned_red({POISONER: 10}, linux=poisoned, windows={})
        self.run(linux={})

    def own_fault_too(self):
        flake, own = self.flake(), {TESTS[25]: "TypeError: no such argument"}
        self.begin(pull=1000 + next(self.ids))
        self.run({"red": True, "failures": (flake,)}, linux=of(flake) | own, windows={})
        self.run({"red": True}, linux=own)

    def build_error_too(self):
        flake = self.flake()
        self.begin()
        self.run({"red": True, "failures": (flake,)}, linux=of(flake), windows="unbuilt")
        self.run({"red": True}, linux={}, windows="unbuilt")

    def fail_fast(self):
        flake = self.flake()
        self.begin()
        self.turned_red({flake: 34}, linux=of(flake), windows="cancelled")
        self.run(linux={}, windows={})

    def cancelled(self):
        self.begin()
        self.run(None, linux={}, windows="cancelled")

    def lint(self):
        self.begin()
        self.run(None, lint="unbuilt")

    def outage(self):
        self.begin(pull=None)
        down = dict.fromkeys(TESTS[:100], "ConnectionError: the mirror is down")
        self.run({"red": True}, linux=down, windows={})
        self.run(linux={})

    def breakage(self):
        broken = {TESTS[65]: "NameError: name 'np' is not defined"}
        for _ in range(3):
            self.begin(pull=None)
            self.run({"red": True}, linux=broken, windows=broken)

    def totals(self, first, last, zone):
        """Runs, red ones, those turned red by flakes, and the seconds lost."""
        entries = self.between(first, last, zone)
        flaked = [entry for entry in entries if entry.lost]
        lost = sum(60 * minutes for entry in flaked for minutes in entry.lost.values())
        return len(entries), sum(entry.red for entry in entries), len(flaked), lost

    def harms(self, first, last, zone):
        """By test: flaky failures, runs turned red, pull requests blocked and seconds lost."""
        failures, runs, seconds, pulls = Counter(), Counter(), Counter(), defaultdict(set)
        for entry in self.between(first, last, zone):
            failures.update(entry.failures)
            for test, minutes in entry.lost.items():
                runs[test] += 1
                seconds[test] += 60 * minutes
                pulls[test] |= {entry.pull} - {None}
        return {t: (failures[t], runs[t], len(pulls[t]), seconds[t]) for t in failures}

    def between(self, first, last, zone):
        return [entry for entry in self.books if first <= entry.at.astimezone(zone).date() <= last]


def of(flake):
    return {flake: FLAKES[flake]}


def report_of(fails):
    """`fails`: errors by test, a list of tests that a plugin retried, or how the job stopped."""
    if fails == "unbuilt":
        return Report("junit", trouble="The job failed.", trouble_kind=Kind.ERROR)
    results = []
    for test in TESTS[:30] if fails == "cancelled" else TESTS:
        if fails != "cancelled" and test in fails:
            message = FLAKES[test] if isinstance(fails, list) else fails[test]
            kind = Kind.NETWORK if message.startswith("Connection") else Kind.ERROR
            results.append(Result(test, Outcome.FAILED, message, kind=kind))
        if not isinstance(fails, dict) or test not in fails:
            results.append(Result(test, Outcome.PASSED))
    return Report("junit", results)


def store(bot, repository, jobs):
    with bot.change(repository) as (session, row):
        for origin, report in jobs:
            add_run(session, row, to_run(origin, report), list)
        row.last_result_at = bot.now()
    bot.enqueue(catalog.update_repository(), repository)
