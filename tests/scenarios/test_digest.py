import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import SecretStr

from bot.github.errors import GitHubError
from bot.jobs.context import Bot
from bot.jobs.digest.slack import send_to_slack, webhook_of
from bot.jobs.digest.weekly import post_digest
from bot.settings import Settings
from tests.scenarios.digests import (
    at,
    chat,
    digests,
    march,
    rendered,
    row_of,
    rows_under,
    status_issue,
    weeks_of,
)
from tests.scenarios.story import ERROR, Story, job
from tests.scenarios.world import task


@pytest.fixture
def repo(repo):
    """It has had one green run, in its first full week."""
    repo.configure(disable={"auto": False}, probes={"suspects": False})
    repo.world.now = march(10)
    repo.ci()
    return repo


def test_a_maintainer_reads_two_weeks(repo, snapshot):
    repo.push({".github/CODEOWNERS": "tests/ @acme/operators\n"})
    repo.flake("test_countsketch")
    fixed = repo.flaky({"test_dot": "TimeoutError: no answer"})
    at(repo, march(16))
    repo.merge_fix(closes=fixed)
    for number in range(2):
        pull = repo.open_pull({f"change{number}.txt": "x"})
        repo.retry(repo.run(job("linux", "test_countsketch"), job("windows"), pull=pull))
    repo.flake({"test_pad": "KeyError: 'pad'"})
    repo.greens(2)

    at(repo, march(23))

    assert repo.transcript(status_issue(repo)) == snapshot
    page = rendered(digests(repo)[1])
    assert [row[1:] for row in rows_under(page, "Fix first")] == [
        ["2", "20 min", "2", "2", "@acme/operators"],
        ["0", "10 min", "1", "1", "@acme/operators"],
    ]


def test_nothing_is_opened_before_the_first_full_week_has_passed(repo):
    at(repo, march(16, 8, 59))
    assert repo.issues == []

    at(repo, march(16))

    assert digests(repo) == [
        "A quiet week (2026-03-09 to 2026-03-15): flakes turned none of 1 CI run red."
    ]


def test_a_repository_without_ci_hears_nothing(world):
    idle = Story(world, "acme/notes")

    at(idle, march(30))

    assert idle.issues == []


def test_the_timers_post_one_a_week(repo):
    repo.wait(days=15, step=timedelta(hours=40))

    assert [text[:30] for text in digests(repo)] == [
        "A quiet week (2026-03-09 to 20",
        "No CI run reported tests from ",
    ]


def test_several_workers_and_restarts_post_one(repo):
    repo.world.now = march(16)
    bot = repo.bot
    with chat() as (url, received), ThreadPoolExecutor(4) as pool:
        repo.world.configure(slack_webhooks={"*": url})
        workers = [Bot(bot.settings, bot.db, bot.queue, bot.now) for _ in range(4)]
        for step in (post_digest, send_to_slack):
            list(pool.map(step, workers, [row_of(repo)] * len(workers)))
        at(repo, march(16, 10))

    assert (len(digests(repo)), len(received)) == (1, 1)


def test_a_comment_that_github_made_and_denied_is_not_made_again(repo):
    repo.github.faults.fail("POST", "/comments", after=True)

    repo.world.now = march(16)
    repo.world.queue.put(task("publish", repo.id))
    with suppress(GitHubError):
        repo.settle()
    repo.wait(hours=1)

    assert len(digests(repo)) == 1


def test_after_a_long_downtime_only_the_last_week_is_posted(repo):
    at(repo, march(16))

    at(repo, datetime(2026, 4, 22, tzinfo=UTC))

    assert len(digests(repo)) == 2
    assert "2026-04-13 to 2026-04-19" in digests(repo)[1]


def test_green_runs_never_write_to_the_status_issue(repo):
    repo.flake()
    at(repo, march(16))
    writes = len(repo.github.writes)

    for day in (17, 18):
        repo.greens(1)
        at(repo, march(day))
    requests = len(repo.github.requests)
    at(repo, march(19))

    assert (len(repo.github.writes), len(repo.github.requests)) == (writes, requests)


def test_the_body_follows_the_present_and_keeps_what_people_add(repo):
    at(repo, march(16))
    issue = status_issue(repo)
    issue.edit(title="Test health, pinned", body=f"Read this on Mondays.\n\n{issue.body}")

    repo.flake()
    at(repo, march(17))

    assert issue.body.startswith("Read this on Mondays.")
    assert "**1 test is flaky.**" in issue.body and "test_countsketch" in issue.body
    assert issue.title == "Test health, pinned"


@pytest.mark.parametrize(("reason", "heard"), [("completed", False), ("not_planned", True)])
def test_closing_the_issue_stops_the_digest_until_it_is_reopened(repo, reason, heard):
    at(repo, march(16))
    issue = status_issue(repo)
    issue.close(reason)
    if not heard:
        repo.github.outbox.clear()
    repo.flake()
    body = issue.body

    at(repo, march(23))
    assert (issue.state, issue.body, len(digests(repo))) == ("closed", body, 1)

    issue.reopen()
    at(repo, march(30))
    assert len(digests(repo)) == 2 and "1 test is flaky" in issue.body


def test_a_deleted_issue_is_not_opened_again(repo):
    at(repo, march(16))
    status_issue(repo).delete()
    writes = len(repo.github.writes)

    at(repo, march(23))

    assert len(repo.github.writes) == writes


@pytest.mark.parametrize("config", [{"dry_run": True}, {"digest": {"enabled": False}}])
def test_nothing_goes_out(repo, config):
    repo.configure(**config)
    with chat() as (url, received):
        repo.world.configure(slack_webhooks={"*": url})
        at(repo, march(16))

    assert (repo.issues, received) == ([], [])


def test_slack_gets_its_own_markup(repo, snapshot):
    repo.flake({"test_countsketch": ERROR})
    odd = "test_a <!channel> & `b` @here http://x"
    repo.retry(repo.ci(fails={odd: "KeyError: 'a'"}), job(tests=[odd]))
    with chat() as (url, received):
        repo.world.configure(slack_webhooks={"Acme/*": url})
        at(repo, march(16))

    (message,) = received
    assert repo.steady(message["text"]) == snapshot
    assert "&lt;!channel&gt; &amp;" in message["text"]
    assert not any(live in message["text"] for live in ("<!", "@here", "http://x", "**"))


@pytest.mark.parametrize(("answer", "posts"), [(429, 2), (404, 2), (500, 1), (None, 1), (307, 1)])
def test_slack_is_tried_again_only_if_the_message_surely_did_not_arrive(
    repo, caplog, answer, posts
):
    caplog.set_level(logging.INFO)
    with chat(answer) as (url, received):
        repo.world.configure(slack_webhooks={"acme/shop": url})
        for hour in (9, 10, 11):
            at(repo, march(16, hour))

    assert (len(received), len(digests(repo))) == (posts, 1)
    assert "webhook for acme/shop" in caplog.text and "hunter2" not in caplog.text


def test_a_webhook_that_is_down_or_mistyped_gets_the_digest_once_mended(repo, caplog):
    with socket.socket() as deaf, chat() as (url, received):
        deaf.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{deaf.getsockname()[1]}/hunter2"
        for hour, address in enumerate([down, "hunter2", url, url], 9):
            repo.world.configure(slack_webhooks={"*": address})
            at(repo, march(16, hour))

    assert len(received) == 1
    assert "could not be reached" in caplog.text and "not an http" in caplog.text
    assert "hunter2" not in caplog.text


def test_the_most_specific_webhook_wins():
    hooks = {"*": "all", "acme/*": "acme", "ACME/shop": "shop", "acme/secret": ""}
    settings = Settings(slack_webhooks={name: SecretStr(url) for name, url in hooks.items()})
    names = ("acme/Shop", "acme/other", "acme/secret", "else/where")

    assert [webhook_of(settings, name) for name in names] == ["shop", "acme", "", "all"]


@pytest.mark.slow
def test_the_preview_prints_this_week_and_posts_nothing(repo, cli, migrated_url):
    now = datetime.now(UTC)
    repo.world.now = now - timedelta(weeks=3)
    repo.flake()
    weeks = (now.date() - weeks_of(repo)[0].days.first).days // 7
    env, requests = {"DATABASE_URL": migrated_url}, len(repo.github.requests)

    so_far = cli("digest", "Acme/Shop", env=env)
    facts = json.loads(cli("digest", "acme/shop", "--weeks-ago", weeks, "--json", env=env).stdout)

    assert so_far.returncode == 0 and so_far.stdout.startswith("No CI run has reported tests since")
    assert sum(week["flaked"] for week in facts["weeks"]) == 1
    assert len(repo.github.requests) == requests


@pytest.mark.slow
def test_the_preview_names_what_is_wrong(cli, migrated_url, tmp_path):
    unknown = cli("digest", "acme/other", env={"DATABASE_URL": migrated_url})
    nowhere = cli("digest", "acme/shop")

    assert (unknown.returncode, nowhere.returncode) == (2, 2)
    assert "acme/other is not in the database" in unknown.stderr
    assert "there is no database at" in nowhere.stderr
    assert not (tmp_path / "flakybot-data").exists()
