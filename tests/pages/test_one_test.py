import re

import pytest

from bot.jobs.intake.results import record
from bot.jobs.standing import add_to_timeline
from bot.model.results import Ending, Kind, Outcome, Report, Result
from bot.model.runs import Origin
from bot.model.standing import Event
from bot.store import strips
from bot.store.tables.repositories import Repository
from bot.store.tests import add_alias, ensure_test
from tests.pages.visiting import get, html_of, json_of, path_of, words_of
from tests.scenarios import trials
from tests.scenarios.story import ERROR, FILE, SOURCE, Story, job

NAME = f"{FILE}::test_countsketch"
PASS = Result(NAME, Outcome.PASSED)
FAIL = Result(NAME, Outcome.FAILED, ERROR, kind=Kind.ASSERTION)
OTHER = Result(f"{FILE}::test_countsketch_too", Outcome.PASSED)


def upload(repo, run, *results, dots=0, report=None, **origin):
    repo.world.skip(minutes=1)
    usual = {"provider": "upload", "job": "linux", "commit": repo.head}
    where = Origin(run=str(run), finished_at=repo.world.now, **usual | origin)
    with repo.bot.db.change(repo.id) as (session, repository):
        ensure_test(session, repo.id, NAME)
    report = report or Report("junit", list(results), unnamed_passes=dots)
    record(repo.bot, repository, ("upload", where.run, 1), [(where, report)])


def strips_of(repo):
    return {
        strip["job"]: " ".join(run["outcome"] for run in strip["runs"])
        for strip in json_of(repo, path_of(repo))["strips"]
    }


def test_an_issue_links_to_all_that_is_known_of_its_test(world):
    repo = Story(world, files={FILE: SOURCE, "CODEOWNERS": "* @acme/kernels\n"})
    trials.with_workflow(repo, disable={"auto": False})
    issue = repo.flaky(seed=11)
    repo.flake(seed=12)
    repo.flake({"test_countsketch": "TimeoutError: timed out"})
    repo.say(issue, "@flakybot rerun 100x")
    trials.answer(repo, failed=7)

    address = re.search(r"\[Full history\]\((.*?)\)", issue.body)[1]
    page = html_of(world, address.removeprefix(world.url))
    text, causes = words_of(page), json_of(repo, path_of(repo))["causes"]

    assert [(one["failures"], one["example"]["message"]) for one in causes] == [
        (2, ERROR),
        (1, "TimeoutError: timed out"),
    ]
    assert re.fullmatch(f"MXNET_TEST_SEED=12 .*pytest {NAME}", causes[0]["example"]["reproduce"])
    assert [words_of(one) for one in page.find_class("seed")[:3]] == [
        "MXNET_TEST_SEED=12",
        "MXNET_TEST_SEED=11",
        "MXNET_TEST_SEED=100 FLAKYBOT_SEED=100",
    ]
    for fact in (
        causes[0]["example"]["reproduce"],
        "Owners@acme/kernels",
        f"flakybot opened issue #{issue.number}.",
        "It was found flaky",
        "7 of 100 runs failed",
    ):
        assert fact in text

    second = json_of(repo, path_of(repo) + "/failures", per_page=2, page=2)
    assert [one["seeds"][0]["value"] for one in second["failures"]] == ["11"]
    assert second["next"] is None


def test_a_skipped_test_shows_its_pull_request_and_then_its_probes(world, repo):
    trials.with_workflow(repo, green_runs=200)
    repo.say(repo.flaky(), "@flakybot disable")
    (pull,) = repo.pulls
    assert f"Pull request to skip#{pull.number}" in words_of(html_of(world, f"/r{path_of(repo)}"))
    assert f"Waiting for review #{pull.number}" in words_of(html_of(world, "/r/acme/shop"))

    pull.merge()
    repo.wait(days=1)
    trials.answer(repo, failed=5)
    repo.wait(days=1)
    trials.answer(repo, runs=20)

    text = words_of(html_of(world, f"/r{path_of(repo)}"))
    assert "20 of 200 green runs" in text
    assert "maintainer asked for it to be skipped" in text
    assert "20 of 200 green" in words_of(html_of(world, "/r/acme/shop"))


def test_a_strip_for_each_job_that_runs_it(repo):
    repo.run(job("linux"), job("macos"), job("docs", tests=["test_links"]))
    repo.flake(on="windows")
    repo.ci(skips="test_countsketch")

    assert list(strips_of(repo).items()) == [
        ("ci / windows", "failed passed"),
        ("ci / linux", "passed absent"),
        ("ci / macos", "passed"),
    ]


def test_a_strip_joins_shards_and_counts_dots_and_retries(repo):
    for run, (first, second) in enumerate([([PASS], [OTHER]), ([OTHER], [FAIL])]):
        upload(repo, run, *first, shard="1")
        upload(repo, run, *second, shard="2")
    upload(repo, 2, OTHER, Result(f'x"{NAME}', Outcome.PASSED), shard="1")
    upload(repo, 3, FAIL, PASS, job="dots", dots=5)
    upload(repo, 4, job="dots", dots=6)

    assert strips_of(repo) == {"linux": "passed failed absent", "dots": "recovered passed"}


def test_a_strip_follows_a_test_that_moved(repo):
    upload(repo, 1, FAIL)
    with repo.bot.db.change(repo.id) as (session, _):
        repository = session.get_one(Repository, repo.id)
        add_alias(session, repository, ensure_test(session, repo.id, NAME), "new.test_b")
    upload(repo, 2, Result("new.py::test_b", Outcome.PASSED))
    upload(repo, 3, Result("new.py::test_b", Outcome.FAILED))

    assert strips_of(repo) == {"linux": "failed passed failed"}
    assert len(json_of(repo, path_of(repo) + "/failures")["failures"]) == 2


def test_a_strip_is_cut_short_rather_than_unpack_every_set(repo):
    filler = Result("x" * (strips.MOST_UNPACKED // 4), Outcome.PASSED)
    upload(repo, 0, FAIL)
    for run in range(1, 7):
        upload(repo, run, PASS, filler, Result(f"test_new_{run}", Outcome.PASSED))

    assert strips_of(repo) == {"linux": "passed passed passed passed"}


@pytest.mark.parametrize("details", [{}, {"at": None, "url": 3, "by": "", "commit": None}])
def test_the_timeline_has_a_sentence_for_any_event(world, repo, details):
    upload(repo, 1, PASS)
    with repo.bot.db.change(repo.id) as (session, _):
        test = ensure_test(session, repo.id, NAME)
        for event in [*Event, "proposed", "moved", "stalled", "failed-anew", "not-yet-invented"]:
            add_to_timeline(session, test, event, world.now, **details)

    unknown, *known = json_of(repo, path_of(repo) + "/timeline")["timeline"]

    assert unknown["text"] == "Not yet invented."
    for change in known:
        assert re.fullmatch(r"\w+( \S+){2,}\.", change["text"]) and "None" not in change["text"]
        assert change["text"].lower() != change["event"].replace("-", " ") + "."
    assert "Whole timeline" in words_of(html_of(world, f"/r{path_of(repo)}"))
    assert len(html_of(world, f"/r{path_of(repo)}/timeline").xpath("//li")) == len(known) + 1


def test_what_ci_reports_is_only_ever_text(world, repo):
    markup = '"><script>alert(1)</script>'
    failure = Result(f"{FILE}::{markup}", Outcome.FAILED, markup + "\u202e\ud800", markup)
    for attempt, result in enumerate([failure, Result(failure.test, Outcome.PASSED)], 1):
        upload(repo, markup, result, attempt=attempt, job=markup, url="javascript:alert(1)")
    repo.settle()
    path = path_of(repo, markup)

    for address in (f"/r{path}", f"/r{path}/failures", f"/r/acme/shop?q={markup}"):
        page, policy = html_of(world, address), get(world, address).headers
        assert markup in words_of(page) and "\u202e" not in words_of(page)
        assert not page.xpath("//script[text() or not(starts-with(@src, '/static/'))]")
        assert not page.xpath("//*[starts-with(@href, 'javascript')]")
        assert policy["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in policy["Content-Security-Policy"]
    assert json_of(repo, path)["name"].endswith(markup)


def test_the_page_and_the_issue_give_one_command_for_a_crash(repo):
    crash = Result(f"{FILE}::test_method", Outcome.FAILED, "Segmentation fault", kind=Kind.CRASH)
    crash.framework = "pytest"
    died = Report("pytest", [crash], ending=Ending.CRASH, died_in=crash.test)
    passed = Report("pytest", [Result(crash.test, Outcome.PASSED)])
    for attempt, report in enumerate((died, passed), 1):
        upload(repo, 1, report=report, attempt=attempt)
    repo.settle()

    [cause] = json_of(repo, path_of(repo, "test_method"))["causes"]

    assert f"do python -m pytest {FILE} -k test_method ||" in cause["example"]["reproduce"]
    assert cause["example"]["reproduce"] in repo.issue_for("test_method").body
