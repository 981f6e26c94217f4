"""`flakybot token` and `flakybot upload`, against the real route."""

import json
import os
import subprocess
import sys

import pytest
from sqlmodel import select

from bot.ci.upload import client
from bot.errors import RetryLater
from bot.model.runs import Trust
from bot.store.shared import shared
from bot.store.tables.runs import FailureRow, RunRow
from tests.jenkins.samples import junit
from tests.postgres import free_port
from tests.recorded import origins
from tests.redaction.invented import WORDS
from tests.reports.reading import suite

FLAGS = ("--repo", "acme/shop", "--commit", "a" * 40, "--job", "unit", "--run", "1")


@pytest.fixture(autouse=True)
def outside_any_ci(monkeypatch, tmp_path):
    for name in os.environ:
        if name.startswith(("ACTIONS_", "BUILDKITE", "CIRCLE", "GITLAB", "JENKINS", "TEAMCITY")):
            monkeypatch.delenv(name)
    (tmp_path / "reports/deep").mkdir(parents=True)
    (tmp_path / "reports/deep/junit.xml").write_text(junit("test_b"))


@pytest.mark.slow
def test_the_life_of_a_token(cli, world, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", world.bot.settings.database_url)
    repo = world.github.create_repo("acme/shop", {"README.md": "shop"})
    token = cli("token", "Acme/Shop").stdout
    send = ("upload", "**/*.xml", "*.log", "--url", world.url, *FLAGS, "--commit", repo.head)

    sent = cli(*send, "--branch", "main", "--env", "PY=3.12", env={"FLAKYBOT_TOKEN": token})

    assert sent.stdout == "Sent unit to acme/shop: 2 passed, 1 failed, 0 skipped.\n"
    assert sent.stderr == "flakybot: warning: no file matches *.log\n"
    assert [origin.trust for origin in origins(world)] == [Trust.DEFAULT]
    [listed] = json.loads(cli("token", "acme/shop", "--revoke", "1", "--json").stdout)["tokens"]
    assert listed["used_at"] and listed["revoked_at"]
    refused = cli(*send, env={"FLAKYBOT_TOKEN": token})
    assert refused.returncode == 2 and "the token was revoked" in refused.stderr


@pytest.mark.slow
def test_a_secret_of_the_environment_does_not_reach_the_server(cli, world, tmp_path):
    run = world.github.create_repo("acme/shop", {"README.md": "shop"}).ci()
    record = f'<testcase name="test_a"><failure message="refused {WORDS}"/></testcase>'
    (tmp_path / "junit.xml").write_text(suite(record))
    env = {"SHOP_PASSWORD": WORDS, "FLAKYBOT_URL": world.url, **run.oidc_environment}
    flags = ("--commit", run.sha, "--run", str(run.id), "--env", f"ACCOUNT={WORDS}")

    sent = cli("upload", "junit.xml", *FLAGS, *flags, env=env)

    assert len(origins(world)) == 1, sent.stderr
    with world.bot.db.read() as session:
        assert shared(session, session.exec(select(RunRow)).one().env_id) == {"ACCOUNT": "***"}
        assert session.exec(select(FailureRow)).one().facts.message == "refused ***"


@pytest.mark.slow
def test_a_token_needs_no_server_and_is_not_stored(cli, tmp_path):
    made = cli("token", "acme/shop", "--untrusted")
    assert (made.returncode, made.stderr, len(made.stdout.split())) == (0, "", 1)
    stored = b"".join(file.read_bytes() for file in (tmp_path / "flakybot-data").iterdir())
    assert b"acme/shop" in stored and made.stdout.strip().encode() not in stored
    assert cli("token", "acme/shop", "--list").stdout.startswith("1: untrusted, made ")


@pytest.mark.slow
def test_on_actions_it_needs_no_token_and_no_flags(cli, world):
    run = world.github.create_repo("acme/shop", {"README.md": "shop"}).ci()
    env = {"GITHUB_ACTIONS": "true", "GITHUB_SHA": run.sha, "GITHUB_RUN_ID": str(run.id)}
    env |= {"GITHUB_JOB": "unit", "FLAKYBOT_URL": f"{world.url}/", **run.oidc_environment}

    sent = cli("upload", "reports", "--json", env=env)

    assert json.loads(sent.stdout)["status"] == "stored"
    assert [(o.job, o.branch, o.trust) for o in origins(world)] == [("unit", "main", Trust.DEFAULT)]


def test_a_server_that_is_down_fails_the_build_only_if_asked(cli):
    url = f"http://127.0.0.1:{free_port()}"
    send = ("upload", "reports", "--url", url, *FLAGS, "--retries", "0")
    lenient = cli(*send, env={"FLAKYBOT_TOKEN": "t"})
    assert lenient.returncode == 0
    assert lenient.stderr == f"flakybot: warning: the run was not sent: {url} cannot be reached\n"
    assert cli(*send, "--strict", env={"FLAKYBOT_TOKEN": "t"}).returncode == 1
    assert cli(*send, "--fork").returncode == 0


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["reports", *FLAGS], "give the server's address with --url or FLAKYBOT_URL"),
        (["reports", "--url", "http://127.0.0.1:9"], "give --commit, --job, --run"),
        (["*.trx", "--url", "http://127.0.0.1:9", *FLAGS], "no file matches *.trx"),
        (["reports", "--url", "http://127.0.0.1:9", *FLAGS], "set FLAKYBOT_TOKEN"),
    ],
)
def test_bad_input(cli, args, cause):
    done = cli("upload", *args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_retries_wait_longer_each_time_or_as_the_server_asks():
    faults, pauses = [RetryLater("down"), RetryLater("down"), RetryLater("busy", 20)], []

    def attempt():
        if faults:
            raise faults.pop(0)
        return {"status": "stored"}

    assert client.retrying(attempt, 3, pauses.append) == {"status": "stored"}
    assert pauses == [1, 2, 20]


def test_the_command_imports_nothing_of_the_server():
    code = "import sys, handlers.cli.upload; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "github", "lxml", "pydantic", "sqlalchemy"} & set(loaded)
