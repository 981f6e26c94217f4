"""Random histories, in any order of arrival: every surface shows a plain count of the facts."""

import random
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from bot.jobs.verdicts import LATE
from bot.settings import Settings
from bot.store.database import Database
from bot.templates.words import duration
from tests.pages.surfaces import agreed, counts_in, label_counts, posted_rate, rates
from tests.pages.visiting import json_of, path_of
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import job
from tests.scenarios.world import World

JOBS = ("linux", "macos")
FLAKES = {"test_dot": "KeyError: 'dot'", "test_add": "ValueError: odd", "test_slice": "OSError: 5"}
GREEN = st.tuples(st.just("green"), st.booleans())
FLAKE = st.tuples(
    st.just("flake"), st.booleans(), st.sampled_from(sorted(FLAKES)), st.sampled_from(JOBS)
)
OWN_FAULT = st.just(("own_fault",))
BREAKAGE = st.tuples(st.just("breakage"), st.sampled_from(sorted(FLAKES)))
OUTAGE = st.tuples(st.just("outage"), st.booleans())
STORIES = st.lists(GREEN | FLAKE | OWN_FAULT | BREAKAGE | OUTAGE, min_size=2, max_size=6)
# Hypothesis starts with its plainest stories, so one with everything in it is always told.
EVERYTHING = {
    "before": [("flake", False, "test_dot", "linux"), ("outage", False), ("own_fault",)],
    "after": [
        ("flake", False, "test_add", "macos"),
        ("breakage", "test_add"),
        ("flake", True, "test_add", "linux"),
        ("green", True),
    ],
    "seed": 0,
}


@dataclass
class Attempt:
    at: datetime
    jobs: tuple
    pull: int | None = None
    flake: str | None = None
    failed_in: str | None = None
    excused: tuple = ()  # tests that failed through no flake, so the run is no part of their rate


class Project:
    """It keeps its own books, and tells the bot nothing until `deliver`."""

    def __init__(self, world):
        self.world, self.repo, self.books = world, Veteran(world), []
        self.ci = self.repo.repo.ci

    def begin(self, on_pull):
        self.world.skip(hours=2)
        change = {f"{len(self.books)}.txt": "x"}
        if on_pull:
            return self.repo.open_pull(change, branch=f"b{len(self.books)}")
        self.repo.commit(change, "Change something")
        return None

    def green(self, on_pull):
        pull = self.begin(on_pull)
        self.ci(*map(job, JOBS), pull=pull)
        self.books.append(Attempt(self.world.now, JOBS))

    def flake(self, on_pull, test, where):
        pull = self.begin(on_pull)
        run = self.ci(
            *(job(one, {test: FLAKES[test]} if one == where else ()) for one in JOBS), pull=pull
        )
        self.books.append(Attempt(self.world.now, JOBS, pull and pull.number, test, where))
        self.world.skip(minutes=30)
        run.rerun(job(where))
        self.books.append(Attempt(self.world.now, (where,)))

    def own_fault(self):
        pull = self.begin(on_pull=True)
        self.ci(
            *(job(one, {"test_norm": f"NameError: {'n' * pull.number}"}) for one in JOBS), pull=pull
        )
        self.books.append(Attempt(self.world.now, JOBS))

    def breakage(self, test):
        for _ in range(3):
            self.begin(on_pull=False)
            self.ci(*(job(one, {test: "ImportError: cannot import 'pad'"}) for one in JOBS))
            self.books.append(Attempt(self.world.now, JOBS, excused=(test,)))
        for _ in range(3):
            self.green(on_pull=False)

    def outage(self, on_pull):
        pull, tests = self.begin(on_pull), (*FLAKES, *(f"test_download_{n}" for n in range(12)))
        errors = dict.fromkeys(tests, "ConnectionError: Name or service not known")
        self.ci(*(job(one, errors) for one in JOBS), pull=pull)
        self.books.append(Attempt(self.world.now, JOBS, excused=tests))

    def deliver(self, order):
        outbox = self.world.github.outbox
        waiting, outbox[:] = list(outbox), []
        order.shuffle(waiting)
        for delivery in waiting:
            outbox.append(delivery)
            if order.random() < 0.6:
                self.world.settle()
        self.world.settle()

    def flakes_of(self, test):
        return [one for one in self.books if one.flake == test]

    def is_flaky(self, test):
        """A retry on one pull request makes only a suspect."""
        pulls = [one.pull for one in self.flakes_of(test)]
        return None in pulls or len(pulls) > 1

    def rate(self, test, until):
        books = [one for one in self.books if one.at <= until and test not in one.excused]
        jobs = {one.failed_in for one in self.flakes_of(test)}
        return len(self.flakes_of(test)), sum(len(jobs & set(one.jobs)) for one in books)


def play(url, before, after, order):
    with World(url) as world:
        project = Project(world)
        repo = project.repo
        repo.configure(fixed={"passes": 1000, "slow_passes": 1000})
        project.green(on_pull=False)
        for story, *details in before:
            getattr(project, story)(*details)
        repo.install()
        check(project, is_counted=True)

        for story, *details in after:
            getattr(project, story)(*details)
            if order.random() < 0.3:
                project.deliver(order)
        project.deliver(order)
        repo.wait(hours=1)
        check(project, is_counted=False)

        repo.wait(days=15, step=timedelta(days=5))
        check(project, is_counted=True)
        check_weeks(project)


def check(project, is_counted):
    """Pages are exact. A text on GitHub may lack a week's greens, and says when it counted."""
    repo = project.repo
    flaky = set(filter(project.is_flaky, FLAKES))
    assert agreed(label_counts(repo, repo.status)) == ({"flaky": len(flaky)} if flaky else {})
    for test in flaky:
        flakes, (failures, runs) = project.flakes_of(test), project.rate(test, project.world.now)
        assert agreed(rates(repo, test, repo.status, on_github=is_counted)) == (failures, runs)
        text, at = posted_rate(repo, test, repo.status)
        posted = tuple(map(int, re.search(r"(\d+) of (\d+)", text).groups()))
        assert project.rate(test, at - LATE) <= posted <= project.rate(test, at)
        assert json_of(repo, path_of(repo, test))["error"] == FLAKES[test] and FLAKES[test] in text
        listed = json_of(repo, path_of(repo, test) + "/failures")["failures"]
        listed = [one for one in listed if one["message"] == FLAKES[test]]
        times = [datetime.fromisoformat(one["finished_at"]) for one in listed]
        assert times == [one.at for one in reversed(flakes)]
        harm, pulls = (
            json_of(repo, path_of(repo, test))["harm"],
            {one.pull for one in flakes} - {None},
        )
        assert (harm["red_runs"], harm["pull_requests"]) == (failures, len(pulls))
        assert re.search(
            rf"{test}`.*\| {len(pulls)} \| {duration(600 * failures)} \| {failures} \|",
            repo.status.body,
        )
    first = [one["name"].rpartition("::")[2] for one in json_of(repo)["fix_first"]]
    assert first == re.findall(r"^\| \[`(\w+)`", repo.status.body, re.MULTILINE)
    assert set(first) == flaky


def check_weeks(project):
    repo = project.repo
    weeks = json_of(repo)["trend"]
    total = sum((Counter(runs=one["runs"], red=one["red_by_flakes"]) for one in weeks), Counter())
    assert total["runs"] == len(project.books)
    assert total["red"] == sum(one.flake is not None for one in project.books)
    digest = [
        one.body for one in repo.status.comments if re.search("digest|No CI run|quiet", one.body)
    ]
    assert counts_in(digest[-1]) == agreed(label_counts(repo))


@pytest.mark.parametrize("examples", [1, pytest.param(15, marks=pytest.mark.slow)])
def test_every_surface_shows_a_plain_count(tmp_path, tmp_path_factory, examples):
    template = tmp_path / "flakybot.db"
    database = Database(Settings(database_url=f"sqlite:///{template}").database)
    database.migrate()
    database.close()

    @settings(max_examples=examples, phases=[Phase.generate])
    @example(**EVERYTHING)
    @given(before=STORIES, after=STORIES, seed=st.integers(0, 2**32))
    def holds(before, after, seed):
        order = random.Random(seed)
        play(
            f"sqlite:///{shutil.copy(template, tmp_path_factory.mktemp('life'))}",
            before,
            after,
            order,
        )

    holds()
