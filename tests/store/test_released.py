"""What a release stored opens whole in this one."""

import gzip
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlmodel import select

from bot.jobs.dispatch import perform
from bot.model.verdicts import Call
from bot.settings import Settings
from bot.store.database import Database
from bot.store.histories import Histories
from bot.store.shared import shared
from bot.store.tables import metadata
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, RunRow
from bot.store.tables.tests import Test
from bot.store.tests import post_of
from bot.triage.signatures import signature
from tests.redaction.invented import WORDS
from tests.scenarios.world import START, World, task
from tests.store.releasing import RELEASED

SCHEMAS = sorted({dump.name.partition(".")[0] for dump in RELEASED.glob("*.sql.gz")})


def restore(schema, url):
    kind = "sqlite" if url.startswith("sqlite") else "postgres"
    sql = gzip.decompress((RELEASED / f"{schema}.{kind}.sql.gz").read_bytes()).decode()
    if kind == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(sql)


def row_counts(database):
    with database.engine.connect() as connection:
        names = sa.inspect(connection).get_table_names()
        return {name: connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) for name in names}


def test_there_is_a_release_to_open():
    assert "0001" in SCHEMAS


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_released_database_opens_whole(schema, database_url):
    restore(schema, database_url)
    database = Database(Settings(database_url=database_url).database)
    before = row_counts(database)

    database.migrate()

    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata()) == []
        for name, table in metadata().tables.items():  # reading a row decodes its stored values
            assert len(connection.execute(table.select()).all()) >= before.get(name, 0), name
    with database.read() as session:
        tests = {test.key.rpartition(".")[2]: test for test in session.exec(select(Test))}
        sketch = tests["test_countsketch"]
        assert (sketch.state, tests["test_pad"].state) == ("disabled", "fixed")
        assert post_of(session, sketch).wanted.title == "Flaky test: test_countsketch"
    with Histories(database).of(sketch.repository_id, START + timedelta(days=30)) as recent:
        verdict = recent.history.judge(sketch.key)
    assert verdict.call == Call.FLAKY
    assert verdict.flakes[0].failure.seeds[0].value == "7"
    assert verdict.flakes[0].failure.signature in sketch.record.signatures
    database.close()


def test_the_first_releases_counts_are_put_right(database_url):
    restore("0001", database_url)
    database = Database(Settings(database_url=database_url).database)
    database.migrate()
    with database.write() as session:
        repository = session.exec(select(Repository)).one()
        repository.settings = repository.settings | {"dry_run": True}  # its GitHub is gone
        before = {test.key: test for test in session.exec(select(Test))}
        stored = {key: (test.state, test.record.runs) for key, test in before.items()}
        runs = session.exec(select(RunRow)).all()
        ran = Counter(key for run in runs for key in shared(session, run.ran_id))
    database.close()

    with World(database_url) as world:
        world.skip(days=30)
        perform(world.bot, task("update_repository", repository.id))
        with world.bot.db.read() as session:
            tests = session.exec(select(Test)).all()

    assert {test.key: (test.state, test.record.runs) for test in tests} == {
        key: (state, ran[key]) for key, (state, _) in stored.items()
    }
    assert any(test.record.runs != stored[test.key][1] for test in tests)


def test_a_stored_config_with_numbers_past_today_s_limits_opens(database_url):
    restore("0003", database_url)
    database = Database(Settings(database_url=database_url).database)
    stored = {"fixed": {"days": 10**10, "passes": 7}, "max_disabled": 10**12, "dry_run": True}
    with database.engine.begin() as connection:
        connection.execute(
            sa.table("repositories", sa.column("settings", sa.JSON))
            .update()
            .values(settings=stored)
        )

    database.migrate()

    with database.read() as session:
        config = session.exec(select(Repository)).first().config
    database.close()
    assert (config.fixed.days, config.fixed.passes, config.max_disabled) == (100_000, 7, 10**9)
    assert config.dry_run


@pytest.mark.parametrize("schema", SCHEMAS)
def test_secrets_are_taken_out_of_what_a_release_stored(schema, database_url):
    printed = f"assert 'A' in environ({{'HOME': '/', 'SHOP': '{WORDS}'}}) at /a?shop={WORDS}"
    restore(schema, database_url)
    database = Database(Settings(database_url=database_url).database)
    columns = {"failures": "facts", "issues": "evidence", "posts": "wanted"}
    with database.engine.begin() as connection:
        for table, column in columns.items():
            update = f"UPDATE {table} SET {column} = replace({column}, 'assert 0.31', :printed)"
            connection.execute(sa.text(update), {"printed": printed})

    database.migrate()

    with database.read() as session:
        stored = [session.exec(table.select()).all() for table in metadata().tables.values()]
        test = session.exec(select(Test).filter_by(state="disabled")).one()
        post, failure = post_of(session, test), session.get(FailureRow, 1).facts
    database.close()
    assert WORDS not in str(stored) and "'SHOP': '***'}) at /a?shop=***" in failure.message
    assert post.due and failure.message in post.wanted.body
    assert signature(failure.message) == failure.signature in test.record.signatures
