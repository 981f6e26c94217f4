"""The database stops growing, and forgets nothing that is still needed."""

from datetime import timedelta

import sqlalchemy as sa

from bot.jobs.intake.recovery import recover_runs
from bot.jobs.retention import delete_old_rows
from bot.store import retention
from bot.store.shared import shared
from bot.store.tables import metadata
from bot.store.tests import find_test
from bot.store.trials import stored_failures
from tests.scenarios.story import TESTS, job
from tests.scenarios.world import START

KEY = "tests.test_operator.test_countsketch"


def prune_after(repo, **length):
    repo.world.skip(**length)
    repo.run_steps(delete_old_rows)


def sizes(repo):
    with repo.bot.db.engine.connect() as connection:
        count = sa.select(sa.func.count())
        tables = metadata().tables
        return {name: connection.scalar(count.select_from(tables[name])) for name in tables}


def failures(repo):
    with repo.bot.db.read() as session:
        found = stored_failures(session, find_test(session, repo.id, KEY))
        return [(one.failure, shared(session, one.order_id)) for one in found]


def test_the_database_stops_growing(repo):
    repo.world.configure(retention_days=90)
    repo.configure(disable={"auto": False}, fixed={"passes": 1000, "slow_passes": 1000})
    repo.flaky("test_dot")
    seen = []

    for turn in range(6):
        repo.push()
        repo.run(job(f"job-{turn}", tests=[*TESTS, f"test_new_{turn}"]))
        repo.ci(fails="test_pad", branch=repo.open_pull({"b.txt": str(turn)}).branch)
        pull = repo.open_pull({"a.txt": str(turn)})
        repo.say(pull, "@flakybot help")
        pull.merge()
        repo.world.now = START + timedelta(days=140 * (turn + 1))
        repo.wait(hours=1)
        repo.wait(days=1)
        seen.append(sizes(repo))

    assert seen[-1] == seen[-2] == seen[-3]
    assert seen[-1]["runs"] < 6


def test_an_open_issue_keeps_its_evidence_until_it_closes(repo, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    issue = repo.flaky(seed=1234)
    repo.greens(6)
    [(failure, order)] = before = failures(repo)
    assert (failure.seeds[0].value, len(order)) == ("1234", len(TESTS))

    prune_after(repo, days=179)
    assert sizes(repo)["runs"] == 8
    repo.ci()
    prune_after(repo, days=10)
    assert (failures(repo), sizes(repo)["runs"]) == (before, 2)

    issue.close()
    repo.settle()
    prune_after(repo, days=1)
    assert (failures(repo), sizes(repo)["runs"]) == ([], 1)


def test_nothing_pruned_is_done_again(repo):
    issue = repo.flaky()
    repo.say(issue, "@flakybot help")
    old = [sent.delivery for sent in repo.github.delivery_log]
    repo.world.skip(days=200)
    repo.say(issue, "@flakybot status")
    repo.ci()
    prune_after(repo, days=1)
    assert (sizes(repo)["commands"], sizes(repo)["readings"]) == (1, 1)
    comments = list(issue.comments)

    repo.world.queue.seen.clear()
    repo.github.deliver(*old)
    repo.run_steps(recover_runs)

    assert (repo.accusations, issue.comments) == ([issue], comments)
    assert sizes(repo)["commands"] == 1


def test_a_pull_request_that_wakes_up_keeps_its_one_comment(repo):
    repo.configure(pull_requests={"retry": False})
    issue = repo.flaky()
    pull = repo.open_pull({"a.txt": "a"})
    repo.ci(fails="test_countsketch", pull=pull)
    [comment] = pull.comments
    repo.world.skip(days=200)
    repo.say(issue, "@flakybot help")
    posts = sizes(repo)["posts"]
    prune_after(repo, days=1)
    assert sizes(repo)["posts"] == posts - 1

    head = pull.push({"a.txt": "b"})
    repo.ci(fails="test_countsketch", pull=pull)

    assert pull.comments == [comment]
    assert head[:7] in comment.body


def test_a_repository_that_was_uninstalled_is_pruned_too(world, repo):
    repo.greens(3)
    world.github.uninstall(repo.repo)
    repo.settle()

    prune_after(repo, days=200)

    assert sizes(repo)["runs"] <= 1  # SQLite keeps each table's last row
