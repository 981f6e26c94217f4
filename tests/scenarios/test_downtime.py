"""The bot was away, and GitHub's deliveries failed."""

from datetime import timedelta

from bot.jobs.intake.recovery import MOST_TRIES, recover_runs
from tests.scenarios.story import Story, job
from tests.scenarios.world import task


def do(repo, name, *repository, **args):
    repo.world.queue.put(task(name, *repository, **args))
    repo.settle()


def flake_unheard(repo, test="test_countsketch"):
    repo.world.skip(hours=1)
    run = repo.repo.ci(job(fails=test))
    repo.world.skip(hours=1)
    run.rerun(job())
    repo.github.drop()


def redeliveries(repo):
    return [one for one in repo.github.writes if one.path.endswith("/attempts")]


def downloads(repo):
    return [one for one in repo.github.requests if one.path.endswith("/zip")]


def test_a_missed_command_is_answered_once(repo):
    issue = repo.open_issue("A question")
    repo.settle()
    issue.comment("@flakybot help")
    repo.github.drop()

    repo.wait(hours=1, step=timedelta(minutes=15))

    assert [comment.author for comment in issue.comments] == ["maintainer", repo.github.bot]
    assert len(redeliveries(repo)) == 1


def test_a_short_delivery_log_is_read_again(repo):
    flake_unheard(repo)
    repo.world.skip(hours=5)
    repo.github.faults.shorten("/deliveries$", times=2)
    do(repo, "recover_deliveries")
    assert repo.accusations == []

    do(repo, "recover_deliveries")

    assert len(repo.accusations) == 1


def test_a_delivery_that_keeps_failing_is_given_up(repo):
    repo.repo.commit({"NEWS": "1"})
    repo.github.drop()
    repo.github.deliver = lambda: repo.github.drop() or [202]

    for _ in range(4):
        do(repo, "recover_deliveries")
    assert len(redeliveries(repo)) == 1
    for _ in range(20):
        repo.world.skip(hours=6)
        do(repo, "recover_deliveries", restarted=True)

    assert len(redeliveries(repo)) == MOST_TRIES


def test_a_refused_delivery_is_not_asked_for(repo):
    repo.repo.commit({"NEWS": "1"})
    [push] = repo.github.outbox
    del push.payload["ref"]
    assert repo.github.deliver() == [400]

    do(repo, "recover_deliveries")

    assert redeliveries(repo) == []


def test_runs_are_found_once_their_deliveries_are_gone(repo):
    flake_unheard(repo)
    repo.world.skip(days=9)

    repo.wait(hours=1)

    assert redeliveries(repo) == []
    assert "1 of 2 runs" in repo.issue_for("test_countsketch").body


def test_the_retry_of_an_old_run_is_found(repo):
    run = repo.ci(fails="test_countsketch")
    repo.world.skip(days=5)
    repo.run_steps(recover_runs)
    repo.world.skip(hours=1)
    run.rerun(job())
    repo.github.drop()
    repo.world.skip(days=8)

    repo.run_steps(recover_runs)

    assert len(repo.accusations) == 1


def test_with_nothing_missed_it_costs_one_request(repo):
    repo.greens(3)
    before = len(repo.github.requests)

    repo.run_steps(recover_runs)

    assert [one.path for one in repo.github.requests[before:]] == ["/repos/acme/shop/actions/runs"]


def test_runs_from_before_the_app_are_left_to_the_backfill(world):
    repo = Story(world, installed=False)
    flake_unheard(repo)
    world.skip(hours=1)
    world.github.install(repo.repo)
    repo.settle()
    before = len(downloads(repo))

    repo.run_steps(recover_runs)

    assert (repo.accusations, len(downloads(repo))) == ([], before)
