"""An upgrade changes stored signatures, and no issue is doubled."""

import json
import random
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from sqlmodel import select

from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables.runs import FailureRow
from bot.store.tables.tests import IssueRow, Test
from bot.triage.signatures import first_line_of, signature
from migrations.signatures import sign_again
from tests.scenarios.story import job
from tests.store.test_released import restore

TEST = "test_countsketch"
FLAKE = "Received unexpected error:\nthe broker is not ready yet"
REAL = "Received unexpected error:\nno such column: price"


@contextmanager
def before_the_upgrade(repo, prune=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bot.triage.facts.signature", lambda *text: first_line_of(signature(*text)))
        yield
    with repo.bot.db.engine.begin() as connection:
        old = connection.scalars(sa.text("SELECT facts FROM failures")).all()
        if prune:
            connection.execute(sa.text("DELETE FROM failures"))
        sign_again(connection)
        assert not set(old) & set(connection.scalars(sa.text("SELECT facts FROM failures")))
    repo.bot.histories.__init__(repo.bot.db)  # as a restart does


def test_a_flake_stays_known_and_a_pull_requests_error_does_not_become_known(repo):
    repo.configure(disable={"auto": False}, pull_requests={"retry": False})
    with before_the_upgrade(repo):
        issue = repo.flaky({TEST: FLAKE})
        repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails={TEST: REAL})

    with repo.bot.db.read() as session:
        assert session.exec(select(Test)).one().record.signatures == (signature(FLAKE),)
    repo.push()
    repo.flake({TEST: FLAKE})
    assert repo.accusations == [issue]


@pytest.mark.parametrize("prune", [False, True])
def test_a_fixed_test_that_flakes_again_reopens_its_issue(repo, prune):
    repo.configure(disable={"auto": False})
    with before_the_upgrade(repo, prune):
        issue = repo.flaky({TEST: FLAKE})
        repo.merge_fix(closes=issue)
    assert issue.state == "closed"

    repo.flake({TEST: FLAKE})

    assert (repo.accusations, issue.state) == ([issue], "open")


def test_an_outage_that_goes_on_keeps_its_issue(repo):
    suite = [f"test_{n}" for n in range(60)]
    down = dict.fromkeys(random.Random(1).sample(suite, 25), "ConnectionError: no db:\nrefused")
    repo.run(job(tests=suite))
    with before_the_upgrade(repo):
        for _ in range(2):
            repo.run(job(tests=suite, fails=down), sha=repo.push())
    [incident] = repo.issues

    repo.run(job(tests=suite, fails=down), sha=repo.push())

    assert repo.issues == [incident]


def test_the_migration_signs_a_released_database_again(database_url):
    restore("0003", database_url)
    database = Database(Settings(database_url=database_url).database)
    old = first_line_of(signature(FLAKE))
    with database.engine.begin() as connection:
        rows = connection.execute(sa.text("SELECT id, facts FROM failures ORDER BY id")).all()
        was = json.loads(rows[0].facts)["signature"]
        for id, facts in (row for row in rows if was in row.facts):
            facts = json.dumps(json.loads(facts) | {"message": FLAKE, "signature": old})
            update = "UPDATE failures SET facts = :facts WHERE id = :id"
            connection.execute(sa.text(update), {"facts": facts, "id": id})
        for table, column in (("tests", "record"), ("issues", "signatures")):
            update = f"UPDATE {table} SET {column} = REPLACE({column}, :was, :old)"
            connection.execute(sa.text(update), {"was": was, "old": old})

    database.migrate()

    with database.read() as session:
        failure = session.get(FailureRow, rows[0].id)
        test = session.exec(select(Test).filter_by(key=failure.test)).one()
        issue = session.get(IssueRow, test.issue_id)
    database.close()
    assert test.record.signatures == issue.signatures == (failure.facts.signature,)
    assert failure.facts.signature == signature(FLAKE) != old
