"""Bad configs, bad artifacts and a GitHub that fails."""

import logging

import pytest
from sqlmodel import select

from bot.config.repository import Config
from bot.config.section import MAX_NUMBER, Section
from bot.store.tables.runs import Reading
from tests.scenarios.skipping import bot_pulls, merge
from tests.scenarios.story import FILE, SOURCE, Story, job, junit
from tests.standin import Job


def test_a_bad_config_keeps_the_last_good_one_and_says_which_key(repo, snapshot):
    repo.configure(labels=["intermittent"])
    repo.configure(lables=["oops"], issues={"per_day": "many"})

    [notice] = repo.titled("flakybot cannot use")
    assert repo.transcript(notice) == snapshot
    assert "intermittent" in repo.flaky().labels

    repo.configure(labels=["flake"])
    assert notice.state == "closed"


def first_config_with_a_typo(world, since_install):
    files = {".github/flakybot.yml": "lables: [flaky]"}
    repo = Story(world, files={FILE: SOURCE} | (files if since_install else {}))
    repo.push(files | {"NEWS": "news"})
    for _ in range(3):
        repo.push()
        repo.flake()
    [notice] = repo.issues
    return repo, notice


@pytest.mark.parametrize("since_install", [True, False])
def test_a_config_that_was_never_valid_gets_an_issue_and_nothing_else(world, since_install):
    repo, notice = first_config_with_a_typo(world, since_install)
    pull = repo.open_pull({"a": "a"})
    repo.ci(pull=pull, fails="test_countsketch")
    repo.wait(days=1)

    assert "writes nothing else here" in notice.body
    assert len(repo.github.writes) == 1

    repo.push({".github/flakybot.yml": "# nothing"})
    assert notice.state == "closed" and len(repo.accusations) == 1


@pytest.mark.parametrize(
    ("config", "issues"),
    [({"dry_run": True}, 0), ({"ignore": ["tests/*"]}, 0), ({"never_disable": ["tests/*"]}, 1)],
)
def test_what_the_pause_held_back_meets_the_mended_config(world, config, issues):
    repo, notice = first_config_with_a_typo(world, since_install=True)
    repo.configure(**config)
    repo.wait(days=1)

    assert notice.state == "closed"
    assert len(repo.accusations) == issues and not bot_pulls(repo)


def largest(section):
    """Every number of a config's section at its limit."""
    keys = section.model_json_schema()["properties"].items()
    return {key: shape["maximum"] for key, shape in keys if "maximum" in shape}


@pytest.mark.slow
def test_the_largest_numbers_that_a_config_may_hold_crash_nothing(repo):
    sections = {key: value for key, value in Config() if isinstance(value, Section)}
    config = largest(Config) | {key: largest(value) for key, value in sections.items()}
    config["disable"]["after_flakes"] = 1
    repo.configure(**config, green_runs=MAX_NUMBER)

    issue = repo.flaky()
    merge(repo, bot_pulls(repo)[0])
    repo.wait(days=2)

    assert "Disabled test" in issue.labels and not repo.titled("flakybot cannot use")


def test_a_dry_run_logs_and_writes_nothing(repo, caplog):
    repo.configure(dry_run=True)
    before = len(repo.github.writes)
    with caplog.at_level(logging.INFO):
        for _ in range(3):
            repo.push()
            repo.flake()
        repo.wait(days=8)

    assert repo.github.writes[before:] == []
    assert "dry run: would post issue 'Flaky test: test_countsketch'" in caplog.text

    repo.configure(dry_run=False)
    assert len(repo.accusations) == 1


def test_an_ignored_test_gets_no_issue(repo):
    repo.configure(ignore=["test_count*"])
    repo.flake()

    assert repo.accusations == []


def test_a_corrupt_artifact_is_recorded_and_the_rest_counts(repo):
    damaged = Job("windows", artifacts={"junit-windows": b"PK\x03\x04 cut short"}, log=None)
    repo.retry(repo.run(job(fails="test_countsketch"), damaged))

    assert len(repo.accusations) == 1
    with repo.bot.db.read() as session:
        problems = "\n".join(session.exec(select(Reading)).first().problems)
    assert "junit-windows" in problems
    assert "log" in problems


def test_repeated_and_reordered_deliveries_change_nothing(repo):
    repo.world.skip(hours=1)
    run = repo.repo.ci(job(fails="test_countsketch"))
    repo.world.skip(hours=1)
    run.rerun(job())
    deliveries = list(repo.github.outbox)
    repo.github.deliver(*reversed(deliveries))
    repo.settle()
    writes = len(repo.github.writes)

    repo.world.queue.seen.clear()  # as if the queue had long forgotten them
    repo.github.deliver(*deliveries)
    repo.settle()

    assert "1 of 2 runs" in repo.issue_for("test_countsketch").body
    assert len(repo.github.writes) == writes


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("short", [False, True])
def test_a_failed_create_never_makes_a_second_issue(repo, after, short):
    run = repo.ci(fails="test_countsketch")
    repo.github.faults.fail("POST", "/issues$", after=after)
    if short:
        repo.github.faults.shorten("/issues$")
        repo.github.faults.shorten("/issues$")

    repo.retry(run)

    assert repo.github.faults.struck
    assert len(repo.accusations) == 1


def test_a_failed_comment_is_posted_once(repo):
    issue = repo.flaky()
    repo.merge_fix(closes=issue)
    repo.github.faults.fail("POST", "/comments$", after=True)

    repo.flake()

    assert repo.github.faults.struck
    assert len(issue.comments) == 1


def test_a_copied_marker_is_not_adopted(repo):
    run = repo.ci(fails="test_countsketch")

    def copy_it(request):
        repo.open_issue("Mine now", request.json["body"], by="contributor")

    repo.github.faults.fail("POST", "/issues$")
    repo.world.skip(hours=1)
    run.rerun(job())
    repo.world.configure(settle_seconds=3600)
    repo.settle()
    copy_it(repo.github.faults.struck[0])
    repo.wait(hours=2)

    [issue] = repo.accusations
    assert issue.author == repo.github.bot


def test_a_rate_limit_is_waited_out(repo):
    run = repo.ci(fails="test_countsketch")
    repo.github.faults.limit("POST", "/issues$", status=429)

    repo.retry(run)

    assert repo.world.retried[0].seconds > 0
    assert len(repo.accusations) == 1


def test_a_renamed_repository_keeps_its_history(repo):
    run = repo.ci(fails="test_countsketch")
    repo.rename("store")

    repo.retry(run)

    assert "acme/store/commit" in repo.issue_for("test_countsketch").body


def test_a_test_seen_from_two_folders_is_one_test(repo):
    issue = repo.flaky()
    repo.push()

    def inside(fails=()):
        report = junit(fails).replace("tests.test_operator", "test_operator")
        return Job("cpu", "failure" if fails else "success", artifacts={"cpu": {"a.xml": report}})

    repo.retry(repo.run(inside("test_countsketch")), inside())

    assert repo.accusations == [issue]
    assert "2 of 4 runs" in issue.body
