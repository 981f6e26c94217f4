import json
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from bot.errors import BadInput
from bot.queue.attempts import Attempt
from bot.queue.backup import back_up
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables.repositories import Repository
from tests.queue.scripted import Stage, job


@pytest.mark.slow
def test_set_aside_jobs_are_shown_retried_and_dropped(tmp_path):
    with Stage(tmp_path, f"sqlite:///{tmp_path}/a.db") as stage:
        (tmp_path / "a.db").touch()
        for key, run in (("one", 6), ("two", 7)):
            stage.queue.put_dead_letter(
                Attempt(key, job("ingest", delivery="d", run=run)), "it broke"
            )

        shown = stage.run("jobs").stdout
        assert "2 set aside" in shown
        assert "one\n  ingest, repository 1, delivery d, " in shown

        unknown = stage.run("jobs", "--retry", "three")
        assert (unknown.returncode, "no job 'three'" in unknown.stderr) == (2, True)

        assert stage.run("jobs", "--drop", "one").stdout == "Jobs dropped: 1\n"
        [left] = json.loads(stage.run("jobs", "--json").stdout)["set_aside"]
        assert (left["id"], left["args"], left["error"]) == ("two", {"run": 7}, "it broke")

        assert stage.run("jobs", "--retry", "all").stdout == "Jobs retried: 1\n"
        assert (stage.backlog().count("waiting"), stage.backlog().dead_letters) == (1, 0)


def test_a_backup_from_the_wrong_folder_is_refused(tmp_path):
    with pytest.raises(BadInput, match="there is no"):
        back_up(Settings(data_dir=tmp_path / "nowhere"), tmp_path / "copy")
    assert not list(tmp_path.iterdir())


def test_a_backup_overwrites_nothing(tmp_path):
    (tmp_path / "precious").touch()
    with pytest.raises(BadInput, match="exists already"):
        back_up(Settings(database_url="postgres://127.0.0.1:9/db"), tmp_path)


def test_a_failed_backup_leaves_no_folder(tmp_path, postgres):
    with pytest.raises(BadInput, match=r"no backup was made.*missing"):
        back_up(Settings(database_url=postgres.url("missing")), tmp_path / "copy")
    assert not list(tmp_path.iterdir())


def restore(request, backup, url):
    """As docs/operating.md says."""
    if url.startswith("sqlite"):
        return f"sqlite:///{shutil.copytree(backup, backup.with_name('restored'))}/flakybot.db"
    empty = request.getfixturevalue("postgres").create()
    command = ["pg_restore", "--no-owner", "--single-transaction", "--dbname", empty]
    subprocess.run([*command, backup / "flakybot.dump"], check=True)
    return empty


@pytest.mark.slow
def test_a_backup_of_a_live_service_restores_its_rows_and_jobs(request, tmp_path, database_url):
    with Stage(tmp_path / "old", database_url, FLAKYBOT_QUEUE_LEASE="2") as old:
        database = Database(Settings(database_url=database_url).database)
        database.migrate()
        with database.write() as session:
            named = {"full_name": "example/project", "installation": 1, "default_branch": "main"}
            session.add(Repository(id=1, enrolled_at=datetime.now(UTC), **named))
        (old.folder / "flakybot-data").mkdir()
        (old.folder / "flakybot-data/credentials.json").write_text("{}")
        old.worker()
        old.put(job("running", until="go"))
        old.wait("start", "running")
        old.put(job("waiting"))

        assert old.run("backup", tmp_path / "backup").returncode == 0
        database.close()

    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert (tmp_path / "backup/credentials.json").exists()
    url = restore(request, tmp_path / "backup", database_url)
    with Stage(tmp_path / "new", url, FLAKYBOT_QUEUE_LEASE="2") as new:
        new.flag("go")
        new.worker()
        new.wait("end", "running")
        new.wait("end", "waiting")
    with Database(Settings(database_url=url).database).read() as session:
        assert session.get(Repository, 1).full_name == "example/project"
