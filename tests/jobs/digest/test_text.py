from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

import pytest

from bot.jobs.digest.status_issue import status_content
from bot.jobs.digest.summary import summarise
from bot.jobs.digest.text import digest_text, links_for, slack_text
from bot.jobs.standing import apply_event
from bot.lifecycle.streaks import Streak
from bot.model.runs import Trust
from bot.model.standing import Event
from bot.model.trials import Request
from bot.store.health import Days, Week
from bot.store.tables.health import CiDay, HarmDay, IncidentSeen, JobSeen
from bot.store.tables.skips import Probing, Proposal, Reach
from bot.store.tables.tests import IssueRow, Test
from bot.store.tables.trials import ForSuspect, Trial
from bot.templates import BODY_LIMIT
from tests.jobs.digest.invented import Project, store
from tests.scenarios.digests import march, rendered, row_of, rows_under

WEEK = Days(date(2026, 3, 9), date(2026, 3, 15))
NASTY = "<script>|`@octocat #1 [x](https://example.test) **y** \\| <!-- :tada: $x$\n# z"


def summary_of(repo):
    repo.world.now = march(16)
    with repo.bot.db.read() as session:
        return summarise(session, row_of(repo), march(16), WEEK)


def place(repo):
    return links_for(repo.bot.settings, row_of(repo))


def add_tests(session, repo, names, *events):
    ours = {"repository_id": repo.id, "path": "tests/test_a.py"}
    tests = [Test(key=name, name=f"tests/test_a.py::{name}", **ours) for name in names]
    session.add_all(tests)
    session.flush()
    for number, test in enumerate(tests, 1):
        for event in events:
            apply_event(session, test, event, march(10))
        harm = {"failures": 2, "runs": 1, "seconds": 60 * number, "pulls": str(number)}
        session.add(HarmDay(repository_id=repo.id, day=WEEK.first, test=test.key, **harm))
    return tests


def busy_week(repo, name, many):
    """`many` of everything that a digest lists, each called `name` and a number."""
    ours, days = {"repository_id": repo.id}, [date(2026, 3, day) for day in range(5, 16)]
    with repo.bot.change(row_of(repo)) as (session, row):
        row.codeowners = "* " + " ".join(f"@acme/team-{n}" for n in range(many))
        session.add_all(CiDay(day=d, runs=50, flaked=d.day, seconds=9000, **ours) for d in days)
        names = iter(f"{name}{number}" for number in range(9 * many))
        stories = [(), (Event.CLOSED,), (Event.CLOSED, Event.FLAKED), (Event.BROKE,)]
        for story in [*stories, (Event.MARKED,)]:
            tests = add_tests(session, repo, islice(names, many), Event.FLAKED, *story)
        for number, test in enumerate(tests):
            since = march(10) - timedelta(days=number)
            streak = Streak(greens=20 * (number % 3))
            probing = Probing(test_id=test.id, since=since, heard_at=since, failing=Reach(), **ours)
            probing.streak, probing.trouble = streak, "no-workflow" if number == 2 else ""
            probing.failed_at = march(14) if number == 0 else None
            issue = IssueRow(kind="flaky", lead_id=test.id, opened_at=since, told_at=since, **ours)
            session.add_all([probing, issue])
            session.flush()
            pull = {"number": 100 + number, "opened_at": march(12), "tests": [test.id], "heads": []}
            its = {"issue_id": issue.id, "live_for": issue.id, "kind": "unskip", "branch": "b"}
            hit = {"kind": "outage", "message": name, "over": number > 0, "runs": {days[5]: 4}}
            session.add(Proposal(**pull, **its, **ours))
            session.add(IncidentSeen(key=str(number), **hit, **ours))
            session.add(JobSeen(job=test.key, last_at=march(8), days=tuple(days[:4]), **ours))
        for purpose, day in [("probe", 8), ("probe", 9), ("suspect", 15), ("command", 11)]:
            request = Request(nonce="n", commit="c" * 40, test="t")
            where = {
                "commit": "c",
                "trust": Trust.DEFAULT,
                "job": "",
                "workflow": "",
                "kind": ForSuspect(),
            }
            what = {"test_id": test.id, "key": str(day), "purpose": purpose, "request": request}
            session.add(
                Trial(
                    ordered_at=march(day),
                    seconds=600,
                    finished_at=march(day),
                    **where,
                    **what,
                    **ours,
                )
            )


def test_every_section(repo, snapshot):
    busy_week(repo, "test_", 3)
    summary = summary_of(repo)

    assert repo.steady(digest_text(summary, place(repo))) == snapshot(name="github")
    assert repo.steady(slack_text(summary, place(repo))) == snapshot(name="slack")
    page = rendered(digest_text(summary, place(repo)))
    assert [row[1] for row in rows_under(page, "Skipped tests")] == [
        "2026-03-08",
        "2026-03-09",
        "2026-03-10",
    ]
    assert "Probes used 20 min" in page.text_content()


def test_a_thousand_tests_with_hostile_names_fit_and_stay_text(repo):
    busy_week(repo, NASTY + "`" * 500, 200)
    summary = summary_of(repo)
    with repo.bot.db.read() as session:
        status = status_content(repo.bot, session, row_of(repo)).body

    assert sum(summary.states.values()) + summary.news["fixed"].total > 1000
    assert len(slack_text(summary, place(repo))) < 4000  # beyond that Slack splits a message
    for text in (digest_text(summary, place(repo)), status):
        page = rendered(text)
        assert len(text) < BODY_LIMIT / 3
        assert {len(row) for row in rows_under(page, "Fix first")} == {6}
        assert all(row[0].startswith("<script>|`@octocat") for row in rows_under(page, "Fix first"))
        assert not page.xpath("//script | //h1 | //comment() | //a[contains(@href, 'example')]")
        outside_code = "".join(page.xpath("//text()[not(ancestor::code)]"))
        assert not any(live in outside_code for live in ("@", ":tada:", "$", "**", "|"))


@pytest.mark.parametrize(
    ("before", "week", "lead"),
    [
        (
            {"runs": 100, "flaked": 10, "seconds": 7200},
            {"runs": 200, "flaked": 5, "seconds": 600},
            "Flakes turned 2.5% of CI runs red (5 of 200), down from 10% the week before. "
            "That cost 10 min of CI time, down from 2.0 h.",
        ),
        (
            {"runs": 1001, "flaked": 10, "seconds": 601},
            {"runs": 1000, "flaked": 10, "seconds": 600},
            "Flakes turned 1% of CI runs red (10 of 1,000), the same as the week before. "
            "That cost 10 min of CI time, the same as then.",
        ),
        (
            {"runs": 9},
            {"runs": 4, "flaked": 2, "untimed": 1, "seconds": 600},
            "Flakes turned 50% of CI runs red (2 of 4), up from 0% the week before. "
            "That cost at least 10 min of CI time, up from none.",
        ),
        (
            {},
            {"runs": 4, "flaked": 1, "untimed": 1},
            "Flakes turned 25% of CI runs red (1 of 4). CI did not report the time that this cost.",
        ),
        (
            {"runs": 10, "flaked": 1},
            {"runs": 40},
            "A quiet week (2026-03-09 to 2026-03-15): "
            "flakes turned none of 40 CI runs red, down from 10% the week before.",
        ),
        ({"runs": 10}, {}, "No CI run reported tests from 2026-03-09 to 2026-03-15."),
    ],
)
def test_the_lead_compares_with_the_week_before(repo, before, week, lead):
    weeks = [Week(days=WEEK, **before), Week(days=WEEK, **week)]

    text = digest_text(replace(summary_of(repo), weeks=weeks), place(repo))

    assert rendered(text).find("p").text_content() == lead


def test_a_quiet_week_is_one_line_even_with_skips_and_pull_requests(repo):
    busy_week(repo, "test_", 7)
    summary = summary_of(repo)
    nothing = replace(summary.incidents, first=[], total=0)
    weeks = [Week(days=WEEK, runs=10)] * 2
    quiet = replace(summary, weeks=weeks, news={}, incidents=nothing, stopped=nothing)

    assert digest_text(quiet, place(repo)) == (
        "A quiet week (2026-03-09 to 2026-03-15): flakes turned none of 10 CI runs red. "
        "14 tests are flaky, 7 skipped and 7 broken. "
        "Waiting for review: #100, #101, #102, #103, #104 and 2 more. "
        "Probes used 20 min of runner time."
    )
    assert "\n" not in slack_text(quiet, place(repo))


def test_an_outage_too_short_for_an_issue_is_still_told(repo):
    project = Project(march(10), seed=1)
    project.outage()
    for _ in range(3):
        project.green(pull=None)
    repo.world.now = project.now
    store(repo.bot, row_of(repo), project.jobs)
    repo.settle()

    page = rendered(digest_text(summary_of(repo), place(repo)))

    assert repo.issues == []
    assert page.find("p").text_content() == "Flakes turned none of 5 CI runs red."
    assert page.find("ul/li").text_content() == (
        "An outage hit 1 CI run with ConnectionError: the mirror is down. It is over."
    )
