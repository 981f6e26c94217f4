import random
import re
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import delete, event, update
from sqlmodel import select

from bot.jobs.context import Bot
from bot.jobs.digest.summary import summarise
from bot.jobs.digest.text import digest_text, links_for
from bot.jobs.dispatch import perform
from bot.jobs.retention import delete_old_rows
from bot.model.runs import Repeats, Trust
from bot.store.health import job_health
from bot.store.runs import add_repeats
from bot.store.tables.health import CountedRun
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from tests.jobs.digest.invented import FLAKES, TESTS, Project, of, store
from tests.scenarios.digests import harms_of, rendered, row_of, rows_under, weeks_of
from tests.scenarios.world import task

FLAKE = TESTS[5]


@pytest.fixture
def repo(repo):
    repo.configure(dry_run=True, disable={"auto": False}, probes={"minutes_per_day": 0})
    return repo


def tell(repo, project, jobs=None):
    repo.world.now = max(repo.world.now, project.now)
    store(repo.bot, row_of(repo), project.jobs if jobs is None else jobs)
    repo.settle()


def assert_as_booked(repo, project, zone="UTC"):
    weeks = weeks_of(repo, 20)
    assert sum(week.runs for week in weeks) == len(project.books)
    for week in weeks:
        span = week.days.first, week.days.last, ZoneInfo(zone)
        assert (week.runs, week.red, week.flaked, week.seconds) == project.totals(*span)
        assert harms_of(repo, week.days) == project.harms(*span)


@pytest.mark.parametrize(
    ("seed", "zone", "day", "order"),
    [
        pytest.param(1, "UTC", "monday", "as they ran", marks=pytest.mark.slow),
        (2, "America/New_York", "friday", "shuffled"),
        pytest.param(3, "Asia/Kathmandu", "sunday", "newest first", marks=pytest.mark.slow),
    ],
)
def test_the_sums_match_the_books_however_runs_arrive(repo, seed, zone, day, order):
    repo.configure(dry_run=True, probes={"suspects": False}, digest={"timezone": zone, "day": day})
    project = Project(repo.world.now, seed).live(days=20)
    jobs = project.jobs[::-1] if order == "newest first" else list(project.jobs)
    if order == "shuffled":
        jobs += jobs[::3]
        random.Random(seed).shuffle(jobs)

    for start in range(0, len(jobs), 41):
        tell(repo, project, jobs[start : start + 41])

    assert_as_booked(repo, project, zone)


def test_the_digest_prints_what_the_books_say(repo):
    project = Project(repo.world.now, seed=4).live(days=14)
    tell(repo, project)
    before, week = (one.days for one in weeks_of(repo, 3)[:2])
    utc = ZoneInfo("UTC")
    runs, _, flaked, lost = project.totals(week.first, week.last, utc)
    runs_before, _, flaked_before, lost_before = project.totals(before.first, before.last, utc)

    with repo.bot.db.read() as session:
        summary = summarise(session, row_of(repo), repo.world.now, week)
    page = rendered(digest_text(summary, links_for(repo.bot.settings, row_of(repo))))

    lead, chart = page.findtext("h2"), page.findtext("pre/code")
    assert lead == "Flake digest, 2026-03-09 to 2026-03-15"
    lead = page.find("p").text_content()
    assert f"turned {100 * flaked / runs:.2g}% of CI runs red ({flaked} of {runs})" in lead
    assert f"from {100 * flaked_before / runs_before:.2g}% the week before" in lead
    assert f"cost {lost / 3600:.1f} h" in lead and f"from {lost_before / 3600:.1f} h" in lead
    assert f"bar [{100 * flaked_before / runs_before:.2f}, {100 * flaked / runs:.2f}]" in chart
    harms = project.harms(week.first, week.last, utc)
    worst = sorted(harms.items(), key=lambda pair: pair[1][2:], reverse=True)
    rows = rows_under(page, "Fix first")
    assert [(re.match(r"test_\d+", row[0])[0], row[1], row[3], row[4]) for row in rows] == [
        (test.partition("::")[2], str(pulls), str(red), str(failures))
        for test, (failures, red, pulls, _) in worst
    ]


@pytest.mark.slow
def test_a_frequent_flake_is_counted_beyond_the_runs_that_it_is_judged_on(repo):
    project = Project(repo.world.now, seed=5)
    for _ in range(130):
        project.retried(FLAKE, pull=None)

    tell(repo, project, project.jobs[3:])
    tell(repo, project, project.jobs[:2])
    tell(repo, project, project.jobs[2:3])  # the oldest failure's retry comes last of all

    assert_as_booked(repo, project)


def test_a_failure_counts_once_its_test_is_known_to_flake(repo):
    project = Project(repo.world.now, seed=6)
    project.green(pull=None)
    project.begin(pull=None)
    project.turned_red({FLAKE: 10}, linux=of(FLAKE))
    project.green(pull=None)
    tell(repo, project)
    assert (weeks_of(repo)[0].red, weeks_of(repo)[0].flaked) == (1, 0)

    project.retried(FLAKE, pull=None)
    tell(repo, project)

    assert_as_booked(repo, project)


def test_a_flake_is_taken_back_when_the_pull_request_turns_out_to_be_at_fault(repo):
    project = Project(repo.world.now, seed=7)
    project.retried(FLAKE, pull=None)
    project.begin(pull=7)
    project.run({"red": True}, linux=of(FLAKE))
    tell(repo, project)
    assert harms_of(repo)[FLAKE][:3] == (2, 2, 1)

    project.run({"red": True}, linux=of(FLAKE))
    tell(repo, project)

    assert_as_booked(repo, project)


def test_the_bots_own_reruns_do_not_count(repo):
    project = Project(repo.world.now, seed=8)
    project.retried(FLAKE, pull=None)
    tell(repo, project)
    facts = {"commit": project.head, "job": "linux", "finished_at": project.now}
    rerun = Repeats(
        id=1, test="tests.test_0.test_5", trust=Trust.DEFAULT, runs=99, failed=9, **facts
    )
    with repo.bot.change(row_of(repo)) as (session, row):
        add_repeats(session, row, rerun)

    tell(repo, project)

    assert_as_booked(repo, project)


def test_a_review_that_runs_twice_counts_once(repo):
    project = Project(repo.world.now, seed=9).live(days=3)
    tell(repo, project)
    with repo.bot.db.write() as session:
        session.exec(update(Repository).values(reviewed=0))
    restarted = Bot(repo.bot.settings, repo.bot.db, repo.bot.queue, repo.bot.now)

    perform(restarted, task("update_repository", repo.id))

    assert_as_booked(repo, project)


def test_the_sums_outlive_the_runs(repo):
    project = Project(repo.world.now, seed=10).live(days=3)
    tell(repo, project)
    with repo.bot.db.write() as session:
        session.exec(delete(RunRow))
    project.now = repo.world.now = project.now + timedelta(days=100)
    project.jobs.clear()
    repo.run_steps(delete_old_rows)

    project.retried(FLAKE, pull=None)
    tell(repo, project)

    assert_as_booked(repo, project)
    with repo.bot.db.read() as session:
        assert len(session.exec(select(CountedRun)).all()) == 2


def test_a_jenkins_build_is_lost_whole(repo):
    project = Project(repo.world.now, seed=11)
    project.retried(FLAKE, pull=None)

    tell(repo, project, [(replace(one, provider="jenkins"), r) for one, r in project.jobs])

    assert weeks_of(repo)[0].seconds == 34 * 60


def test_a_summary_reads_no_run(repo):
    project = Project(repo.world.now, seed=12).live(days=3)
    tell(repo, project)
    statements, row, week = [], row_of(repo), weeks_of(repo)[0].days
    event.listen(repo.bot.db.engine, "before_cursor_execute", lambda *a: statements.append(a[2]))

    with repo.bot.db.read() as session:
        summary = summarise(session, row, repo.world.now, week)

    assert summary.fix_first.total == len(FLAKES)
    tables = {word for sql in statements for word in re.findall(r"(?:FROM|JOIN) (\w+)", sql)}
    assert "ci_days" in tables
    assert not tables & {"runs", "failures", "shared_values", "counted_runs", "counted_flakes"}


@pytest.mark.parametrize(
    ("linux", "other", "today", "stopped_on"),
    [
        (range(14), range(5), 14, 7),  # daily, and then three busy days without it
        (range(14), range(12), 14, None),
        (range(30), [0, 7, 14, 21], 30, None),  # weekly
        (range(40), [0, 7, 14], 40, 28),
        ([0, 1, 2, 3, 20], [0, 1, 2, 3], 21, None),  # everyone was on holiday
        (range(14), [0, 1], 14, None),  # an experiment
    ],
)
def test_a_job_has_stopped_when_its_silence_is_unlike_it(repo, linux, other, today, stopped_on):
    start = repo.world.now
    project = Project(start, seed=13)
    for day in linux:
        project.now = start + timedelta(days=day)
        project.begin(pull=None)
        project.run(linux={}, **{"windows": {}} if day in other else {})
    project.now = start + timedelta(days=today)
    tell(repo, project)

    with repo.bot.db.read() as session:
        jobs = {job.job: job for job in job_health(session, row_of(repo), repo.world.now)}

    assert jobs["linux"].stopped_on is None
    assert jobs["windows"].last_at.date() == start.date() + timedelta(days=other[-1])
    assert jobs["windows"].stopped_on == (stopped_on and start.date() + timedelta(days=stopped_on))
