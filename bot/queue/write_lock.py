"""Sharing SQLite's one write lock between a worker and the server, which GitHub is waiting for.

DBOS writes twice for each job. With a backlog its threads would hold the lock nearly all the time,
and for long each time, since they wait for the interpreter behind jobs that read large reports.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

RUSH_LASTS = 0.5  # seconds after it was last announced
GIVE_WAY = 4  # in a rush, a worker rests this many times as long as it held the lock
LONGEST_REST = 0.5
WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")


class Rush:
    """Deliveries are piling up. Processes tell each other by the time of an empty file."""

    def __init__(self, queue_file: Path, now: Callable[[], float] = time.time) -> None:
        self.file = queue_file.with_name(f"{queue_file.name}-rush")
        self.now = now

    def announce(self) -> None:
        with suppress(OSError):  # only speed depends on it
            self.file.touch()

    def is_on(self) -> bool:
        try:
            return abs(self.now() - self.file.stat().st_mtime) < RUSH_LASTS
        except OSError:
            return False


class WriteLock:
    """One writer at a time. Left to SQLite, threads would sleep and try again, for up to 0.1 s."""

    def __init__(
        self,
        rush: Rush,
        now: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.rush, self.now, self.sleep = rush, now, sleep
        self.lock = threading.Lock()
        self.taken_at = self.rest_until = now()

    def take(self) -> None:
        self.lock.acquire()
        if (rest := self.rest_until - self.now()) > 0 and self.rush.is_on():
            self.sleep(rest)
        self.taken_at = self.now()

    def end(self) -> None:
        now = self.now()
        self.rest_until = now + min((now - self.taken_at) * GIVE_WAY, LONGEST_REST)
        self.lock.release()


class Connection(sqlite3.Connection):
    """Keeps its turn from a transaction's first write to its end, however that comes."""

    turn: WriteLock | None = None

    def take_turn(self, turns: WriteLock) -> None:
        if not self.turn:
            turns.take()
            self.turn = turns

    def commit(self) -> None:
        self._finish(super().commit)

    def rollback(self) -> None:
        self._finish(super().rollback)

    def close(self) -> None:
        self._finish(super().close)

    def _finish(self, how: Callable[[], None]) -> None:
        try:
            how()
        finally:
            turn, self.turn = self.turn, None
            if turn:
                turn.end()


def workers_engine(queue_file: Path) -> sa.Engine:
    """For DBOS's notes that a job has started or ended. Never store a job through it."""
    engine = sa.create_engine(
        f"sqlite:///{queue_file}",
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE", "factory": Connection},
        pool_size=6,
        max_overflow=20,
        hide_parameters=True,
    )
    turns = WriteLock(Rush(queue_file))

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")
        # No waiting for the disk: if a power cut loses the last notes, those jobs run again.
        connection.execute("PRAGMA synchronous=NORMAL")

    @sa.event.listens_for(engine, "before_cursor_execute")
    def wait_for_turn(_: Any, cursor: Any, statement: str, *__: Any) -> None:
        if statement.startswith(WRITES):
            cursor.connection.take_turn(turns)

    return engine
