"""Where the queue lives: a second SQLite file, or the schema `dbos` in PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from bot.errors import BadInput
from bot.logs import cause

SCHEMA = "dbos"
WAIT = 8  # seconds for a lock or a connection; GitHub waits ten for our answer
MIGRATION_LOCK = 0x666C616B7971

metadata = sa.MetaData(schema=SCHEMA)

heartbeats = sa.Table(
    "flakybot_heartbeats",
    metadata,
    sa.Column("worker", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
)

set_aside = sa.Table(
    "flakybot_set_aside",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("attempt", sa.Text, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)


def sqlite_file(database: str) -> Path | None:
    """None for PostgreSQL."""
    try:
        url = sa.make_url(database)
    except (sa.exc.ArgumentError, ValueError):
        raise BadInput("DATABASE_URL is not a database's address") from None
    if url.get_backend_name() != "sqlite":
        return None
    if url.database in (None, "", ":memory:"):
        raise BadInput("DATABASE_URL must name a file: a database in memory would lose jobs")
    return Path(str(url.database)).resolve()


def queue_file(main: Path) -> Path:
    """A file of its own, so that a long write to the main one never delays an acknowledgement."""
    return main.with_stem(f"{main.stem}-queue")


def existing_file(database: str) -> Path | None:
    """For commands that only look: SQLite would make an empty database in the wrong folder."""
    main = sqlite_file(database)
    for file in (main, queue_file(main)) if main else ():
        if not file.is_file():
            raise BadInput(f"there is no {file}; use the same folder and settings as the server")
    return main


def queue_url(database: str) -> str:
    main = sqlite_file(database)
    return f"sqlite:///{queue_file(main)}" if main else database


def connect(database: str, connections: int = 2) -> sa.Engine:
    if sqlite_file(database):
        return sa.create_engine(
            queue_url(database),
            connect_args={"timeout": WAIT, "isolation_level": "IMMEDIATE"},
            execution_options={"schema_translate_map": {SCHEMA: None}},
            hide_parameters=True,
        )
    engine = sa.create_engine(
        database,
        connect_args={"connect_timeout": WAIT, "tcp_user_timeout": WAIT * 1000},
        pool_size=2,
        max_overflow=connections - 2,
        pool_timeout=WAIT,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "begin")
    def limit_waits(connection: sa.Connection) -> None:
        """A paused process must not hold its locks, nor others wait on them, for ever."""
        connection.exec_driver_sql(
            f"SELECT set_config('lock_timeout', '{WAIT}s', true),"
            f" set_config('idle_in_transaction_session_timeout', '{WAIT * 3}s', true)"
        )

    return engine


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction. On SQLite it goes before DBOS's own, as GitHub may be waiting for it."""
    with engine.begin() as connection:
        if isinstance(raw := connection.connection.driver_connection, sqlite3.Connection):
            # SQLite's own wait slows to ten tries a second, and busy workers would win each.
            raw.execute("PRAGMA busy_timeout=1")
            try:
                insist(lambda: raw.execute("BEGIN IMMEDIATE"))
            except sqlite3.Error as error:
                raise sa.exc.OperationalError("BEGIN IMMEDIATE", None, error) from None
            finally:
                raw.execute(f"PRAGMA busy_timeout={WAIT * 1000}")
        yield connection


def insist(take_lock: Callable[[], object]) -> None:
    deadline = time.monotonic() + WAIT
    while True:
        try:
            take_lock()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.0005)


def clock(connection: sa.Connection) -> float:
    """The database's time, on which all machines agree."""
    if connection.dialect.name == "sqlite":
        return time.time()
    now = sa.select(sa.extract("epoch", sa.func.clock_timestamp()))
    return float(connection.execute(now).scalar_one())


def migrate_queue(database: str) -> None:
    """Safe from several processes at once."""
    from dbos import DBOS

    engine = connect(database)
    try:
        if main := sqlite_file(database):
            main.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(queue_file(main))) as file:
                insist(lambda: file.execute("PRAGMA journal_mode=WAL"))  # it does not wait itself
        DBOS.migrate(queue_url(database), schema=SCHEMA)
        with writing(engine) as connection:
            if not main:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            metadata.create_all(connection)
    except (OSError, sqlite3.Error, sa.exc.DBAPIError) as error:
        raise BadInput(f"the queue's database cannot be opened: {cause(error)}") from None
    finally:
        engine.dispose()
