"""A copy of the database and its queue, taken while the service runs."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from bot.errors import BadInput
from bot.logs import scrub
from bot.queue.database import existing_file, queue_file
from bot.settings import Settings

DUMP = "flakybot.dump"


def back_up(settings: Settings, folder: Path) -> list[str]:
    """Write a backup, and return its files' names. The folder appears only when complete."""
    main = existing_file(settings.database)
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BadInput(f"{folder} exists already; name a new or empty folder")
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".backup-") as scratch:
            copy = Path(scratch, "copy")
            copy.mkdir(mode=0o700)
            if main:
                # The queue first. A job that ends between the two copies then runs again after
                # a restore; the other way round, it would be lost.
                copy_sqlite(queue_file(main), copy)
                copy_sqlite(main, copy)
            else:
                dump_postgres(settings.database, copy / DUMP)
            if settings.credentials_file.exists():
                shutil.copy(settings.credentials_file, copy)
            copy.replace(folder)
    except (OSError, sqlite3.Error) as error:
        raise BadInput(f"no backup was made: {error}") from None
    return sorted(file.name for file in folder.iterdir())


def copy_sqlite(file: Path, folder: Path) -> None:
    with (
        closing(sqlite3.connect(file)) as source,
        closing(sqlite3.connect(folder / file.name)) as target,
    ):
        source.backup(target)


def dump_postgres(database: str, file: Path) -> None:
    if not shutil.which("pg_dump"):
        raise BadInput("pg_dump is not on the PATH; install PostgreSQL's client programs")
    # The password goes by the environment, as anyone on the machine can read a command line.
    url = sa.make_url(database)
    password = url.password or url.query.get("password")
    bare = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    address = bare.set(query=url.query).difference_update_query(["password"])
    done = subprocess.run(
        ["pg_dump", "--format=custom", "--no-password", f"--file={file}", f"--dbname={address}"],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise BadInput(f"no backup was made: {' '.join(scrub(done.stderr).split())}")
