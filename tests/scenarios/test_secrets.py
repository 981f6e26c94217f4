"""A secret that a failure prints is neither stored nor posted, and an upgrade removes old ones."""

import zlib

import pytest
import sqlalchemy as sa
from sqlmodel import select

from bot.store.tables.runs import FailureRow
from migrations.redaction import redact_stored
from migrations.signatures import sign_again
from tests.redaction.invented import RANDOM, WORDS, invented
from tests.scenarios.skipping import EAGER, bot_pulls, proposed, source
from tests.scenarios.story import FILE, TESTS, job
from tests.scenarios.test_excuses import ended
from tests.scenarios.trials import with_workflow

ENVIRONMENT = (
    f"assert 'MODE' in environ({{'HOME': '/home/ci', 'BILLING': '{WORDS}', 'SEED': '77'}})"
)
COMMAND = f"CalledProcessError: Command '['deploy', '{WORDS}']' returned non-zero exit status 1."
EXPLAINED = f"assert '{WORDS}' == 'x'\n +  where '{WORDS}' = Config.password"
HARMLESS = "ValueError: a harmless placeholder"


def cells(connection):
    """Each stored value, with a function that replaces it."""
    (metadata := sa.MetaData()).reflect(connection)
    for table in metadata.tables.values():
        for row in connection.execute(table.select()).mappings().all():
            update = table.update().where(*(key == row[key.name] for key in table.primary_key))
            for name, value in row.items():
                yield value, lambda new, u=update, n=name: connection.execute(u.values({n: new}))


def everything(repo):
    """All that is stored, and all that GitHub shows."""
    with repo.bot.db.engine.connect() as connection:
        values = [value for value, _ in cells(connection)]
    stored = [zlib.decompress(value) if isinstance(value, bytes) else value for value in values]
    posts = [post.body for it in repo.conversations for post in (it, *it.comments)]
    return str([stored, posts, [it.title for it in repo.conversations]])


def as_a_release_kept(repo, placeholder, text):
    """Put unredacted text in place of a harmless one, in the database and on GitHub."""

    def unredacted(stored, newline="\n"):
        headline = text.partition("\n")[0]
        stored = stored.replace(f"`{placeholder}`", f"`{headline}`")
        return stored.replace(placeholder, text.replace("\n", newline))

    with repo.bot.db.engine.begin() as connection:
        for value, store in cells(connection):
            if isinstance(value, bytes):
                store(zlib.compress(unredacted(zlib.decompress(value).decode()).encode()))
            elif isinstance(value, str) and placeholder in value:
                store(unredacted(value, "\\n" if value.startswith("{") else "\n"))
        sign_again(connection)
    for it in repo.conversations:
        it.title = unredacted(it.title)
        for post in (it, *it.comments):
            post.body = unredacted(post.body)


def upgrade(repo):
    with repo.bot.db.engine.begin() as connection:
        redact_stored(connection)
    repo.wait(hours=7)


def fail_everywhere(repo, error):
    issue = repo.flaky({"test_dot": error})
    repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails={"test_dot": error, "test_pad": error})
    return issue


def test_a_printed_environment_loses_all_but_its_seeds(repo):
    issue = fail_everywhere(repo, ENVIRONMENT)

    assert WORDS not in everything(repo) and "'SEED': '77'" in issue.body


def test_a_test_with_a_secret_parameter_is_reported_and_skipped_whole(repo):
    with_workflow(repo, **EAGER)
    case = f"test_dot[{RANDOM}]"
    tests = ["test_dot[1]", case, f"test_dot[{invented(seed=1)}]", "test_pad"]

    repo.retry(repo.run(job(fails=case, tests=tests)), job(tests=tests))

    [issue], [pull] = repo.accusations, bot_pulls(repo)
    assert RANDOM not in everything(repo) and invented(seed=1) not in everything(repo)
    assert f"python -m pytest {FILE}::test_dot || " in issue.body
    assert f'/issues/{issue.number}")\ndef test_dot' in source(repo, ref=pull.head)


def test_the_check_tells_apart_errors_that_read_alike_once_redacted(repo):
    repo.configure(check={"jobs": ["linux"]}, pull_requests={"retry": False})
    repo.greens(3)
    repo.flaky({"test_dot": COMMAND})
    conclusions = []

    for number, error in enumerate([COMMAND, COMMAND.replace(WORDS, "another-step")]):
        pull = repo.open_pull({f"{number}.txt": "a"})
        repo.ci(pull=pull, fails={"test_dot": error})
        conclusions.append(ended(repo, pull.head)[0])

    assert conclusions == ["success", "failure"]


@pytest.mark.parametrize(
    ("error", "is_closed"), [(ENVIRONMENT, True), (COMMAND, False), (EXPLAINED, False)]
)
def test_an_upgrade_cleans_rows_and_posts(repo, caplog, error, is_closed):
    issue = fail_everywhere(repo, HARMLESS)
    if is_closed:
        issue.close()
        repo.settle()
    as_a_release_kept(repo, HARMLESS, error)
    assert WORDS in issue.body

    upgrade(repo)

    assert WORDS not in everything(repo) and "***" in issue.body
    assert issue.state == ("closed" if is_closed else "open")
    assert f"acme/shop#{issue.number} has shown a value that may be a secret" in caplog.text


def test_an_upgrade_rewords_an_open_pull_request(repo):
    _, pull = proposed(repo, {"test_dot": HARMLESS})
    as_a_release_kept(repo, HARMLESS, COMMAND)
    assert WORDS in pull.body

    upgrade(repo)

    assert WORDS not in everything(repo) and bot_pulls(repo) == [pull] and pull.state == "open"


def test_a_known_flake_is_the_same_flake_after_an_upgrade(repo):
    def flake(case, error):
        repo.retry(repo.run(job(fails={case: error})), job(tests=[*TESTS, case]))

    flake("test_dot[first case]", HARMLESS)
    [issue] = repo.accusations
    as_a_release_kept(repo, HARMLESS, COMMAND)
    as_a_release_kept(repo, "first case", RANDOM)
    upgrade(repo)
    assert RANDOM not in everything(repo)

    repo.push()
    flake(f"test_dot[{RANDOM}]", COMMAND)

    with repo.bot.db.read() as session:
        old, new = (row.facts for row in session.exec(select(FailureRow).order_by("id")))
    assert (old.case, old.signature, old.left_out) == (new.case, new.signature, new.left_out)
    assert old.left_out and repo.accusations == [issue]
    assert not any("in a new way" in comment.body for comment in issue.comments)


def test_a_test_whose_name_held_a_secret_keeps_its_issue(repo):
    def flake(value):
        name = f"test_dot_1_{value}"
        repo.retry(repo.run(job(fails=name)), job(tests=[*TESTS, name]))

    flake("placeholder")
    as_a_release_kept(repo, "placeholder", RANDOM)
    upgrade(repo)

    repo.push()
    flake(RANDOM)

    [issue] = repo.accusations
    assert RANDOM not in everything(repo) and "2 of 4 runs" in issue.body


def test_an_upgrade_edits_nothing_that_was_clean(repo):
    proposed(repo)
    repo.wait(hours=7)
    before = len(repo.github.writes)

    upgrade(repo)

    assert repo.github.writes[before:] == []
