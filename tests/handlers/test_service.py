"""`serve` and `worker` as an operator meets them."""

import os
import re
import signal
import socket
from datetime import UTC, datetime, timedelta

import pytest

from bot.errors import BadInput
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables.repositories import Repository
from handlers.startup import check_webhook_secret, checked_settings, listen
from tests.processes import Service, credentials, wait_for

INSTALLED = {"action": "created", "installation": {"id": 3}}
NO_CREDENTIALS = dict.fromkeys(
    ["FLAKYBOT_APP_ID", "FLAKYBOT_PRIVATE_KEY", "FLAKYBOT_WEBHOOK_SECRET"], ""
)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("FLAKYBOT_PRIVATE_KEY", "not a key", "FLAKYBOT_PRIVATE_KEY does not hold"),
        ("FLAKYBOT_PRIVATE_KEY", "", "set FLAKYBOT_PRIVATE_KEY"),
        ("FLAKYBOT_APP_ID", "", "FLAKYBOT_APP_ID is not"),
        ("FLAKYBOT_WEBHOOK_SECRET", "", "set FLAKYBOT_WEBHOOK_SECRET"),
        ("FLAKYBOT_PUBLIC_URL", "bot.example.org", "FLAKYBOT_PUBLIC_URL must be"),
        ("DATABASE_URL", "postgres://user:hunter2@localhost:port/db", "DATABASE_URL is not"),
        ("DATABASE_URL", "sqlite://", "must name a file"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, tmp_path, name, value, named):
    monkeypatch.chdir(tmp_path)
    for setting in (credentials() | {name: value}).items():
        monkeypatch.setenv(*setting)
    with pytest.raises(BadInput, match=named):
        check_webhook_secret(checked_settings())


def test_a_port_in_use_is_one_line_and_touches_nothing(cli, tmp_path):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", env={"PORT": str(port)})
    message = f"flakybot: port {port} on 127.0.0.1 is in use; set PORT to another\n"
    assert (done.returncode, done.stdout, done.stderr) == (2, "", message)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_database_that_is_away_is_one_line_without_its_password(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgres://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/db"
        done = cli("serve", env={"PORT": "0", "DATABASE_URL": url})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "hunter2" not in done.stderr


@pytest.mark.slow
def test_without_credentials_it_offers_setup_and_takes_no_delivery(tmp_path):
    with Service(tmp_path, NO_CREDENTIALS) as service:
        server = service.serve("--workers", "0")
        server.wait_for_log("/setup?token=")
        assert service.get(re.search(r"/setup\S+", server.log)[0]).status_code == 200
        assert service.get("/healthz").json()["registered"] is False
        assert service.deliver("installation", INSTALLED).status_code == 503
        assert server.stop() == 0


def worker_pids(server):
    return [int(pid) for pid in re.findall(r"-(\d+)-\w+ is ready", server.log)]


def is_running(pid):
    """`ps`, because an orphan stays a zombie in a container that reaps nothing."""
    with os.popen(f"ps -o stat= -p {pid}") as ps:
        return ps.read().strip()[:1] not in ("", "Z")


@pytest.mark.slow
def test_serve_replaces_a_dead_worker_and_takes_it_along_when_killed(tmp_path):
    with Service(tmp_path) as service:
        server = service.serve()
        server.wait_for_log("is ready")
        os.kill(worker_pids(server)[0], signal.SIGKILL)
        assert service.deliver("installation", INSTALLED, "meanwhile").status_code == 202
        server.wait_for_log("is ready", times=2)
        # GitHub is not there, so the job's trace is its retry.
        server.wait_for_log("job=update_installations delivery=meanwhile")

        assert is_running(worker_pids(server)[1])
        server.popen.kill()
        wait_for(lambda: not is_running(worker_pids(server)[1]))


@pytest.mark.slow
def test_a_server_and_a_worker_share_postgres_through_its_outage(tmp_path, own_postgres):
    url = own_postgres.create().replace("postgresql://", "postgres://")
    with Service(tmp_path, {"DATABASE_URL": url}) as service:
        worker = service.worker(wait=False)
        server = service.serve("--workers", "0")
        worker.wait_for_log("is ready")
        assert service.get("/healthz").json() == {"status": "ok", "registered": True, "workers": 1}

        own_postgres.stop("immediate")
        assert service.deliver("installation", INSTALLED, "again").status_code == 503
        assert service.get("/healthz").status_code == 503
        assert service.metric("flakybot_database_up") == 0

        own_postgres.start()
        assert service.deliver("installation", INSTALLED, "again").status_code == 202
        worker.wait_for_log("job=update_installations delivery=again")
        assert (worker.stop(), server.stop()) == (0, 0)


@pytest.mark.slow
def test_metrics_name_repositories_only_for_the_token_and_sigterm_drains(tmp_path):
    with Service(tmp_path, {"FLAKYBOT_METRICS_TOKEN": "a metrics token"}) as service:
        server = service.serve()
        assert service.metric("flakybot_last_result_age_seconds") == float("inf")
        hour_ago = datetime.now(UTC) - timedelta(hours=1)
        with Database(Settings(data_dir=tmp_path / "flakybot-data").database).write() as session:
            named = {"full_name": "example/private", "installation": 1, "default_branch": "main"}
            session.add(Repository(id=1, enrolled_at=hour_ago, last_result_at=hour_ago, **named))

        assert 3600 <= service.metric("flakybot_last_result_age_seconds") < 7200
        for token, sees in [("a metrics token", True), ("a guess", False), ("é", False)]:
            page = service.get("/metrics", headers={"Authorization": f"Bearer {token}"})
            assert (page.status_code, "example/private" in page.text) == (200, sees)

        server.wait_for_log("is ready")
        assert server.stop() == 0
        assert "has stopped" in server.log
