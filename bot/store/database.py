"""Connect to the database, open transactions and run migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from bot.errors import BadInput, RetryLater
from bot.store.connections import Connections
from bot.store.tables import metadata
from bot.store.tables.repositories import Repository

_MIGRATING = 0x666C616B79  # an advisory lock's number


class Database:
    def __init__(self, url: str, connections: int = Connections().tables) -> None:
        metadata()  # every table must be known before references between them are followed
        self.url = sa.make_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sa.create_engine(url, connect_args={"timeout": 60}, max_overflow=50)
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
        else:
            self.engine = sa.create_engine(
                url,
                pool_pre_ping=True,
                pool_size=min(connections, 8),
                max_overflow=max(connections - 8, 0),
                connect_args={"connect_timeout": 5},
            )
            sa.event.listen(self.engine, "begin", _begin_postgres)
        self._writer = self.engine.execution_options(writes=True)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a session for reading. Its rows stay readable after the block, as snapshots."""
        with Session(self.engine, expire_on_commit=False, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a transaction. Call nothing slow inside it: on SQLite it blocks every writer."""
        with Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def change(self, repository_id: int) -> Iterator[tuple[Session, Repository]]:
        """Open a transaction that locks one repository's rows."""
        with self.write() as session:
            repository = session.get(Repository, repository_id, with_for_update={"key_share": True})
            if repository is None:
                raise RetryLater(f"repository {repository_id} is not enrolled yet")
            yield session, repository

    def ping(self) -> None:
        with self.engine.connect() as connection:
            connection.execute(sa.text("SELECT 1"))

    def close(self) -> None:
        self.engine.dispose()

    def migrate(self) -> None:
        """Bring the tables up to date, in one transaction, one process at a time."""
        try:
            if self.is_sqlite and self.url.database:
                Path(self.url.database).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._writer.connect() as connection:
                self._upgrade(connection)
        except (sa.exc.DatabaseError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            raise BadInput(f"the database at {self.url} cannot be opened: {cause}") from None

    def _upgrade(self, connection: sa.Connection) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = Config(attributes={"connection": connection})
        folder = Path(__file__).resolve().parents[2] / "migrations"
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with connection.begin():
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATING)))
            current = MigrationContext.configure(connection).get_current_revision()
            if current and current not in known:
                raise BadInput(
                    f"the database was written by a newer flakybot (schema {current}); "
                    "upgrade flakybot, or restore a backup from before the upgrade"
                )
            command.upgrade(config, "head")


def _begin_postgres(connection: sa.Connection) -> None:
    # A worker that froze in a transaction would keep its repository locked until it woke.
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # transactions are begun by `_begin_sqlite`
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A reader that later writes fails at once if another wrote meanwhile, so writers queue first.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
