import time
from contextlib import suppress

import pytest
import sqlalchemy as sa

from bot.queue.write_lock import GIVE_WAY, LONGEST_REST, Rush, WriteLock, workers_engine
from tests.queue.scripted import Stage, job


@pytest.mark.parametrize(
    ("age", "held", "rests"),
    [
        (0, 0.01, [0.01 * GIVE_WAY]),
        (0, 60, [LONGEST_REST]),
        (10, 0.01, []),
        (-3600, 0.01, []),  # the clock was put back
    ],
)
def test_a_worker_gives_way_only_in_a_rush_and_never_for_long(tmp_path, age, held, rests):
    rush = Rush(tmp_path / "queue.db", lambda: rush.file.stat().st_mtime + age)
    rush.announce()
    now, slept = [0], []
    turns = WriteLock(rush, lambda: now[0], slept.append)
    turns.take()
    now[0] += held
    turns.end()
    turns.take()
    assert slept == pytest.approx(rests)


def test_only_a_crowd_of_deliveries_is_a_rush(tmp_path):
    with Stage(tmp_path, f"sqlite:///{tmp_path}/a.db") as stage:
        stage.put(*(job("timed", id=name) for name in "abcde"))
        stage.put(*(job("several", id=name, delivery="one") for name in "fghij"))
        assert not stage.queue.rush.file.exists()
        assert not stage.queue.rush.is_on()
        stage.put(*(job("crowd", id=name, delivery=name) for name in "klm"))
        assert stage.queue.rush.file.stat().st_mtime == pytest.approx(time.time(), abs=3600)


def test_a_job_is_stored_with_a_wait_for_the_disk(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with Stage(tmp_path, url) as stage, stage.queue.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


@pytest.mark.parametrize("ending", ["commit", "rollback", "close", "invalidate"])
@pytest.mark.parametrize("table", ["notes", "missing"])
def test_a_turn_ends_however_its_transaction_does(tmp_path, table, ending):
    engine = workers_engine(tmp_path / "queue.db")

    def write(statement):
        with engine.begin() as connection:
            return connection.exec_driver_sql(statement).rowcount

    write("CREATE TABLE notes (text)")
    with engine.connect() as connection:
        with suppress(sa.exc.OperationalError):
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES (1)")
        raw = connection.connection.driver_connection
        turns = raw.turn
        assert turns.lock.locked()
        getattr(connection, ending)()
        assert not turns.lock.locked()
    assert write("INSERT INTO notes VALUES (2)") == 1
    engine.dispose()
