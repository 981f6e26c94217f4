"""An environment that a failure prints is neither stored nor posted."""

import sqlalchemy as sa

from bot.store.tables import metadata

SECRET = "w4Kd9TqXb2Ln"
PRINTED = f"assert 'MODE' in environ({{'HOME': '/home/ci', 'BILLING': '{SECRET}', 'SEED': '77'}})"


def stored(repo):
    with repo.bot.db.engine.connect() as connection:
        tables = (connection.execute(sa.select(one)) for one in metadata().sorted_tables)
        return str([tuple(row) for rows in tables for row in rows])


def posted(repo):
    return "".join(
        one.body for it in repo.issues + repo.pulls for one in (it, *it.comments) if one.body
    )


def fail_everywhere(repo):
    issue = repo.flaky({"test_dot": PRINTED})
    repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails={"test_dot": PRINTED, "test_pad": PRINTED})
    return issue


def test_a_printed_environment_loses_all_but_its_seeds(repo):
    issue = fail_everywhere(repo)

    assert SECRET not in stored(repo) + posted(repo) and "'SEED': '77'" in issue.body
