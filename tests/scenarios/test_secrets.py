"""An environment that a failure prints is neither stored nor posted."""

import pytest
import sqlalchemy as sa

from bot.jobs.old_secrets import cleaned
from bot.reports import failures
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


@pytest.mark.parametrize("is_closed", [False, True])
def test_what_the_first_release_kept_is_cleaned_once(repo, monkeypatch, caplog, is_closed):
    with monkeypatch.context() as released:
        released.setattr(failures, "without_environments", lambda text: text)
        issue = fail_everywhere(repo)
    if is_closed:
        issue.close()
        repo.settle()
    assert SECRET in stored(repo) and SECRET in issue.body
    with repo.bot.db.change(repo.id) as (_, repository):
        repository.secrets_cleaned = False  # as the migration leaves it

    repo.wait(minutes=15)

    assert SECRET not in stored(repo) + posted(repo)
    assert "'SEED': '77'" in issue.body
    assert f"acme/shop#{issue.number} has shown an environment" in caplog.text


def test_a_command_that_sets_variables_is_no_printed_environment():
    command = "```sh\nCI=1 MY_MODE=a MY_ZONE=b MY_PORT=3 pytest t.py\n```"

    assert cleaned(f"{command}\n`{PRINTED}`", "body").startswith(command)
    assert SECRET not in cleaned(f"{command}\n`{PRINTED}`", "body")
