import json
import time
from datetime import UTC, datetime

import pytest

from bot.doctor.checklist import Checklist
from bot.queue.attempts import Attempt
from bot.queue.database import connect, dead_letters, heartbeats
from bot.queue.migrate import migrate_queue
from bot.settings import Settings
from bot.shipped import shipped
from tests.queue.scripted import job
from tests.standin import Job, rerun_workflow


def wrong(settings, only=None):
    """What is not fine, by subject and check."""
    checks = Checklist(settings, datetime.now(UTC), only).checks()
    found = {(subject, one.name): one for subject, one in checks if one.status != "ok"}
    assert all(check.mend for check in found.values())
    return found


@pytest.fixture
def settings(github, tmp_path):
    """An App that is registered, and a server that has never run."""
    github.hook_url = "http://127.0.0.1:9/webhook"
    return Settings(**github.settings, data_dir=tmp_path / "data")


def test_a_sound_set_up_passes_and_a_job_that_was_set_aside_does_not(cli, repo, world):
    rerun_workflow.add_to(repo.repo)
    repo.ci()
    database, writes = world.bot.settings.database, len(world.github.writes)
    migrate_queue(database)
    engine = connect(database)
    with engine.begin() as connection:
        connection.execute(heartbeats.insert().values(worker="w", alive_until=time.time() + 9999))

    done = cli("doctor", env=world.github.environment | {"DATABASE_URL": database})

    assert (done.returncode, done.stderr) == (0, "")
    assert "ok       reruns: flakybot-rerun.yml is ready." in done.stdout
    assert len(world.github.writes) == writes

    with engine.begin() as connection:
        failed = Attempt("k", job("any")).dumps()
        connection.execute(dead_letters.insert().values(key="k", attempt=failed, error="", at=0))
    engine.dispose()
    assert "flakybot jobs" in wrong(world.bot.settings)["Server", "queue"].mend


def test_with_nothing_set_up_it_says_where_to_start_and_makes_no_file(cli, tmp_path):
    done = cli("doctor", "--json")

    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"], list(tmp_path.iterdir())) == (1, False, [])
    assert [check["name"] for check in found["checks"]] == ["database", "queue", "credentials"]
    assert "/setup" in found["checks"][-1]["mend"]


def test_a_bad_setting_is_a_finding(cli):
    done = cli("doctor", env={"PORT": "many"})

    assert (done.returncode, done.stderr) == (1, "")
    assert "PROBLEM  settings: PORT" in done.stdout


def test_it_names_a_red_job_with_nothing_read_until_that_shows_tests(repo, world):
    def unread():
        return [
            one for (_, name), one in wrong(world.bot.settings).items() if name == "unread-jobs"
        ]

    repo.run(Job("php", log="There was 1 failure:", conclusion="failure"))
    [check] = unread()
    assert ("ci / php" in check.message, "JUnit XML" in check.mend) == (True, True)

    repo.run(Job("php", log="t.py::test_a PASSED\n=== 1 passed in 1s ==="))
    assert unread() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"app_id": 7}, "404"),
        ({"app_id": None}, "FLAKYBOT_APP_ID"),
        ({"private_key": "-"}, "not an RSA key"),
        ({"github_api_url": "http://127.0.0.1:9"}, "no answer"),
    ],
)
def test_credentials_that_do_not_work(settings, change, message):
    found = wrong(Settings(**dict(settings) | change))

    assert message in found["GitHub App", "credentials"].message


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "not been made"), (b"text " * 99, "not a database")]
)
def test_a_half_made_database_stops_no_other_check(settings, content, message):
    settings.data_dir.mkdir()
    for name in ("flakybot.db", "flakybot-queue.db"):
        (settings.data_dir / name).write_bytes(content)

    found = wrong(settings)

    assert message in found["Server", "database"].message
    assert ("Server", "queue") in found
    assert "not installed anywhere" in found["GitHub App", "installations"].message


def test_grants_the_webhook_and_deliveries(github, settings):
    github.permissions["issues"] = "read"
    github.events.remove("workflow_run")
    github.create_repo()
    github.log_sent(github.outbox.pop(), 401)

    found = wrong(Settings(**dict(settings) | {"public_url": "http://127.0.0.1:8"}))

    assert "issues: write" in found["GitHub App", "permissions"].message
    assert "workflow_run" in found["acme", "events"].message
    assert "http://127.0.0.1:8/webhook" in found["GitHub App", "webhook"].mend
    assert "FLAKYBOT_WEBHOOK_SECRET" in found["GitHub App", "deliveries"].mend


def test_each_repositorys_config_issues_and_workflow(github, settings):
    path, config = rerun_workflow.PATH, ".github/flakybot.yml"
    github.create_repo("acme/bare", {config: "lables: []"}).has_issues = False
    github.create_repo("acme/blank", {path: shipped("flakybot-rerun.yml").read_text()})
    github.create_repo("acme/other", {path: "on: workflow_dispatch\njobs: {}\n"})
    github.create_repo("acme/jenkins", {config: "rerun: {jenkins_job: 'http://127.0.0.1:9/job/a'}"})
    github.suspend(github.create_repo("idle/shop"))

    found = wrong(settings)

    assert "did you mean labels?" in found["acme/bare", "config"].message
    assert found["acme/bare", "issues"].status == "problem"
    assert "flakybot init" in found["acme/bare", "reruns"].mend
    assert "init --update" in found["acme/blank", "reruns"].mend
    assert "`nonce`" in found["acme/other", "reruns"].message
    assert "FLAKYBOT_JENKINS" in found["acme/jenkins", "reruns"].mend
    assert "suspended" in found["idle", "installation"].message
    assert {subject for subject, _ in wrong(settings, "acme/blank") if "/" in subject} == {
        "acme/blank"
    }
