"""The database goes back in time, or is lost. GitHub still has all that the bot wrote."""

import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.hidden_text import Key, framed, section_of, with_section
from bot.store.tables import metadata
from tests.scenarios.digests import digests
from tests.scenarios.fixing import ask, fix_answer, fix_of, offered
from tests.scenarios.onboarding import Veteran, skip, with_skips
from tests.scenarios.skipping import EAGER, TEST, bot_pulls, disabled, merge, proposed
from tests.scenarios.story import ERROR, FILE, SOURCE
from tests.scenarios.trials import answer, with_workflow


class Backup:
    def __init__(self, world):
        self.world, self.queue = world, (list(world.queue.waiting), set(world.queue.seen))
        with world.bot.db.engine.connect() as connection:
            self.rows = {
                table: connection.execute(table.select().order_by(*table.primary_key))
                .mappings()
                .all()
                for table in metadata().sorted_tables
            }

    def restore(self):
        world = self.world
        with world.bot.db.engine.begin() as connection:
            for table in reversed(self.rows):
                connection.execute(table.delete())
            for table, rows in self.rows.items():
                if rows:
                    connection.execute(table.insert(), [dict(row) for row in rows])
        world.queue.waiting, world.queue.seen = self.queue
        world.restart(world.bot.settings.database)
        world.wait(days=1)


@pytest.fixture
def empty(world):
    return Backup(world)


@pytest.fixture
def old(world, empty):
    old = Veteran(world)
    old.ci()
    old.install()
    return old


def as_an_earlier_release_wrote(repo):
    for issue in repo.issues:
        issue.body = re.sub(r"(<!-- flakybot:v1 \w+) \S+ -->", r"\1 -->", issue.body)


def everything(repo):
    return [(it.number, it.state, len(it.comments)) for it in (*repo.issues, *repo.pulls)]


@pytest.mark.parametrize("has_keys", [True, False], ids=["this release", "earlier releases"])
def test_after_a_lost_database_every_life_goes_on(old, empty, has_keys):
    skipped = disabled(old)
    waiting, declined = old.flaky("test_add"), old.flaky("test_dot")
    bot_pulls(old)[-1].close()
    fixed = old.flaky("test_norm")
    old.merge_fix(closes=fixed)
    old.flaky("test_pad").close("not_planned")
    old.settle()
    before = everything(old)
    if not has_keys:
        as_an_earlier_release_wrote(old)

    empty.restore()

    assert everything(old) == before
    assert [old.state_of(f"test_{n}") for n in ("countsketch", "add", "dot", "norm", "pad")] == [
        "disabled",
        "disabling",
        "flaky",
        "fixed",
        "ignored",
    ]
    assert old.dispatches and "Disabled test" in skipped.labels

    old.flake(["test_dot"])
    old.flake(["test_norm"])
    merge(old, next(pull for pull in bot_pulls(old) if "test_add" in pull.title))
    assert [pull.state for pull in bot_pulls(old) if "test_dot" in pull.title] == ["closed"]
    assert (len(old.accusations), declined.state, fixed.state) == (5, "open", "open")
    assert "Disabled test" in waiting.labels


@pytest.mark.parametrize("answer", ["none", "declined", "merged"])
def test_a_skip_from_after_the_backup_is_not_proposed_again(repo, answer):
    with_workflow(repo, **EAGER)
    backup = Backup(repo.world)
    issue, pull = repo.flaky(), bot_pulls(repo)[-1]
    {"none": lambda: None, "declined": pull.close, "merged": pull.merge}[answer]()
    repo.settle()
    before = everything(repo)

    backup.restore()

    assert everything(repo) == before
    state = {"none": "disabling", "declined": "flaky", "merged": "disabled"}[answer]
    assert (repo.state_of(TEST), repo.accusations) == (state, [issue])


@pytest.mark.parametrize("is_declined", [False, True])
def test_after_a_lost_database_a_fix_is_not_proposed_or_proven_again(old, empty, is_declined):
    issue, pull = offered(old)
    if is_declined:
        pull.close()
    old.settle()

    empty.restore()

    if is_declined:
        assert f"as in #{pull.number}, which was closed" in ask(old, issue).body
    else:
        assert f"#{pull.number} holds a proven fix" in old.say(issue, "@flakybot fix").body
        merge(old, pull)
        assert old.state_of(TEST) == "fixed"
    assert bot_pulls(old) == [pull] and not old.dispatches


def test_a_restored_fix_holds_back_a_skip_only_for_the_rest_of_its_week(old, empty):
    _, pull = offered(old, **EAGER | {"disable": {"after_flakes": 2}})
    old.world.skip(days=4)
    empty.restore()
    for _ in range(2):
        old.flake(sha=old.push())
    assert bot_pulls(old) == [pull]

    old.wait(days=3)

    assert [one.title for one in bot_pulls(old)[1:]] == [f"Skip flaky {TEST}"]


def test_a_restored_fix_that_conflicts_is_withdrawn_and_can_be_asked_for_again(old, empty):
    issue, pull = offered(old)
    empty.restore()

    old.push({FILE: SOURCE.replace(f"def {TEST}():\n", f"def {TEST}():\n    names = []\n")})
    old.wait(hours=1)

    assert pull.state == "closed" and "conflicts" in pull.comments[-1].body
    assert pull.branch in old.branches  # a person may have pushed to it
    assert "Trying to fix" in old.say(issue, "@flakybot fix").body


def test_after_a_lost_database_a_fix_that_was_reverted_is_not_proposed_unasked(old, empty):
    issue, pull = offered(old)
    merge(old, pull)
    old.push({FILE: SOURCE})
    empty.restore()
    old.configure(rerun={"rehearse": False})
    old.flake()
    old.wait(hours=1)
    answer(old, failed=3)

    assert answer(old, **fix_answer(fix_of())).fix

    assert (issue.state, bot_pulls(old)) == ("open", [pull])


def test_a_skip_that_was_declined_can_be_asked_for_after_a_restore(repo):
    repo.configure(disable={"auto": False})
    issue = repo.flaky()
    backup = Backup(repo.world)
    repo.say(issue, "@flakybot disable")
    bot_pulls(repo)[0].close()
    repo.settle()
    backup.restore()

    repo.say(issue, "@flakybot disable")

    assert [pull.state for pull in bot_pulls(repo)] == ["closed", "open"]


@pytest.mark.parametrize("is_declined", [False, True])
def test_a_backup_from_before_the_skip_was_merged_knows_the_unskip_that_followed(repo, is_declined):
    issue, skipping = proposed(repo)
    backup = Backup(repo.world)
    merge(repo, skipping)
    repo.say(issue, "@flakybot enable")
    if is_declined:
        bot_pulls(repo)[-1].close()
        repo.settle()
    before = [pull.state for pull in bot_pulls(repo)]

    backup.restore()
    repo.wait(days=1)

    assert [pull.state for pull in bot_pulls(repo)] == before
    assert repo.state_of(TEST) == ("disabled" if is_declined else "enabling")


def test_a_declined_skip_of_a_persons_issue_is_remembered(old, empty):
    old.open_issue(f"Flaky test: {TEST}")
    _, pull = proposed(old)
    pull.close()
    old.wait(days=3, step=timedelta(days=3))
    empty.restore()

    old.flake()

    assert (bot_pulls(old), old.state_of(TEST)) == ([pull], "flaky")


def test_an_issue_that_was_transferred_here_is_about_no_test_of_ours(repo):
    key = Key(repository=repo.id + 1, kind="flaky", tests=(("tests/test_a.py::test_pad", ""),))
    repo.open_issue("Flaky test: test_pad", framed("It failed.", "abc", key), by=repo.github.bot)

    repo.flaky()

    assert repo.state_of("test_pad") == "healthy"


def test_an_issue_that_the_bot_closed_after_the_backup_stays_closed(repo):
    issue = repo.flaky()
    backup = Backup(repo.world)
    repo.say(issue, "@flakybot ignore")
    before = everything(repo)

    backup.restore()

    assert (everything(repo), repo.state_of(TEST)) == (before, "ignored")


def test_a_waiting_command_that_was_answered_after_the_backup_gets_no_second_reply(repo):
    issue = repo.open_issue("A question")
    issue.comment("@flakybot help")
    repo.github.deliver()
    backup = Backup(repo.world)
    repo.settle()

    backup.restore()

    assert [comment.author for comment in issue.comments] == ["maintainer", repo.github.bot]


def test_comments_on_a_pull_request_and_on_a_persons_issue_are_kept_up(repo):
    theirs = repo.open_issue(f"Flaky test: {TEST}")
    backup = Backup(repo.world)
    repo.flake()
    pull = repo.open_pull({"a.txt": "a"})
    repo.ci(pull=pull, fails={TEST: ERROR})
    assert (len(theirs.comments), len(pull.comments)) == (1, 1)

    backup.restore()

    assert (len(theirs.comments), len(pull.comments), repo.accusations) == (1, 1, [theirs])


def test_a_digest_and_an_incident_are_not_repeated(old):
    old.wait(days=13, step=timedelta(days=13))
    backup = Backup(old.world)
    old.outage()
    old.wait(days=1)
    before = everything(old)
    assert (len(digests(old)), len(old.titled("CI incident"))) == (1, 1)

    backup.restore()

    assert everything(old) == before


def test_a_marker_whose_issue_is_gone_is_probed_all_the_same(world):
    old = Veteran(world)
    marker = skip(f"Flaky (flakybot): {world.bot.settings.web_url}/acme/shop/issues/999")
    old.push(with_skips(test_dot=marker))
    with_workflow(old)
    old.ci(skips="test_dot")

    old.install()

    assert (old.state_of("test_dot"), len(old.dispatches)) == ("disabled", 1)


def test_a_strangers_copy_of_an_issue_is_not_taken_for_the_bots(repo):
    backup = Backup(repo.world)
    issue, _ = proposed(repo)
    key = Key(kind="flaky", tests=(("tests/test_operator.py::test_pad", "pytest"),))
    repo.open_issue("A note", framed(section_of(issue.body).text, "abc", key), by="stranger")

    backup.restore()

    assert repo.state_of("test_pad") == "healthy"


@given(st.text(), st.lists(st.tuples(st.text(), st.text()), max_size=3), st.text("ab \n"))
def test_hidden_text_reads_back_whatever_the_names_and_the_text_hold(text, tests, above):
    key = Key(kind="flaky", tests=tuple(tests))
    quoted = framed("a quotation", "other", Key(post="status"))

    body = with_section(above + framed("old", "n1"), "n1", framed(text + quoted, "n1", key))

    section = section_of(body)
    assert (section.nonce, section.key, section.text) == ("n1", key, (text + quoted).strip())
    assert body.startswith(above)
