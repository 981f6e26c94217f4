"""The queue's database: a second SQLite file, or the schema `dbos` in PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from bot.errors import BadInput

SCHEMA = "dbos"
WAIT = 8  # seconds for a lock or a connection; GitHub waits ten for our answer

metadata = sa.MetaData(schema=SCHEMA)

heartbeats = sa.Table(
    "flakybot_heartbeats",
    metadata,
    sa.Column("worker", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
)

dead_letters = sa.Table(
    "flakybot_set_aside",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("attempt", sa.Text, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)


def sqlite_file(database: str) -> Path | None:
    """Return the main database's file, or None for PostgreSQL."""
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
    """Return the queue's file. It is separate, so that long writes never delay a delivery."""
    return main.with_stem(f"{main.stem}-queue")


def existing_file(database: str) -> Path | None:
    """Like `sqlite_file`, but refuse missing files, which SQLite would create empty."""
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
        """Keep a paused process from holding its locks, and others from waiting, for ever."""
        connection.exec_driver_sql(
            f"SELECT set_config('lock_timeout', '{WAIT}s', true),"
            f" set_config('idle_in_transaction_session_timeout', '{WAIT * 3}s', true)"
        )

    return engine


def connect_worker(database: str) -> sa.Engine | None:
    """Return an engine for DBOS's records of starts and ends, or None if its own will do.

    On SQLite it does not hold the write lock while the disk syncs, since deliveries wait for
    that lock. If a power cut loses the last records, those jobs run again.
    """
    if not sqlite_file(database):
        return None
    options = {"timeout": 30, "isolation_level": "IMMEDIATE"}
    engine = sa.create_engine(queue_url(database), connect_args=options, hide_parameters=True)
    sa.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
    return engine


@contextmanager
def writing(engine: sa.Engine, lock: int | None = None) -> Iterator[sa.Connection]:
    """Begin a transaction. No two with the same `lock` overlap, and on SQLite no two at all."""
    with engine.begin() as connection:
        if isinstance(raw := connection.connection.driver_connection, sqlite3.Connection):
            execute_when_free(raw, "BEGIN IMMEDIATE")
        elif lock:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
        yield connection


def execute_when_free(connection: sqlite3.Connection, statement: str) -> None:
    """Retry a statement until it gets SQLite's write lock.

    SQLite's own wait slows to ten tries a second, which busy workers would win every time.
    """
    deadline = time.monotonic() + WAIT
    connection.execute("PRAGMA busy_timeout=1")
    try:
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite3.Error as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise sa.exc.OperationalError(statement, None, error) from None
                time.sleep(0.0005)
    finally:
        connection.execute(f"PRAGMA busy_timeout={WAIT * 1000}")


def clock(connection: sa.Connection) -> float:
    """Return the database's time, on which all machines agree."""
    if connection.dialect.name == "sqlite":
        return time.time()
    now = sa.select(sa.extract("epoch", sa.func.clock_timestamp()))
    return float(connection.execute(now).scalar_one())


def live_workers(engine: sa.Engine) -> set[str]:
    with engine.connect() as connection:
        alive = heartbeats.c.alive_until > clock(connection)
        return set(connection.scalars(sa.select(heartbeats.c.worker).where(alive)))
