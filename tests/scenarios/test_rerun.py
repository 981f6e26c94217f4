"""`@flakybot rerun` and `bisect`: from the comment, through the workflow, to the reply."""

import os
import re
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from bot.jobs.dispatch import perform
from bot.model.runs import Trust
from bot.model.trials import Bisected, Problem, Replay
from bot.store.trials import minutes_today
from tests.recorded import origins
from tests.scenarios.story import FILE, Story, job
from tests.scenarios.trials import (
    answer,
    made_up,
    request_of,
    seeded,
    shard_job,
    trials,
    with_workflow,
)
from tests.scenarios.world import task
from tests.standin import Job, rerun_workflow

SEEDED = """import random

import pytest


@pytest.mark.skip(reason="flaky")
def test_countsketch():
    error = random.random()
    assert error < 0.7, "the sketch is too far off"
"""


@pytest.fixture
def talk(repo):
    """An ordinary issue, in a repository that can run trials."""
    return with_workflow(repo).open_issue("Something is odd", "")


@pytest.mark.slow
def test_the_reply_gives_a_seed_that_really_reproduces_the_failure(world, tmp_path):
    repo = with_workflow(Story(world, files={FILE: SEEDED}))
    talk = repo.open_issue("Is it still flaky?", "")
    reply = repo.say(talk, "@flakybot rerun test_countsketch 60x")
    repo.dispatches[0].execute(instead=rerun_workflow.QUICK)
    repo.settle()

    assert [comment.author for comment in talk.comments] == ["maintainer", repo.github.bot]
    assert re.search(r"failed \*\*\d+ of 60 runs\*\*", reply.body), reply.body
    assert "95% interval" in reply.body and "the sketch is too far off" in reply.body
    assert re.search(r"The seed decides it:\*\* `\d+` fails 5 of 5", reply.body), reply.body
    assert repo.issue_for("test_countsketch")

    repo.push({FILE: SEEDED.replace('@pytest.mark.skip(reason="flaky")\n', "")})
    repo.checkout("main", tmp_path / "laptop")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["sh", "-c", re.search(r"```sh\n(.*)", reply.body)[1]],
        cwd=tmp_path / "laptop",
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "the sketch is too far off" in done.stdout


def test_one_reply_is_edited_until_it_holds_the_result(repo, snapshot):
    with_workflow(repo).run(job("linux"), job("gpu", labels=("self-hosted", "gpu")))
    run = repo.run(job("linux"), job("gpu", "test_countsketch", 7, labels=("self-hosted", "gpu")))
    repo.retry(run, job("gpu", labels=("self-hosted", "gpu")))
    issue = repo.issue_for("test_countsketch")

    reply = repo.say(issue, "@flakybot rerun 1000x")
    [dispatch], waiting = repo.dispatches, reply.body
    assert issue.comments[-2].reactions
    assert dispatch.html_url in waiting
    assert dispatch.inputs["runs-on"] == '["self-hosted", "gpu"]'
    assert request_of(dispatch).replay == (seeded(7)[:1],)

    replays = (Replay(seeded(7)[:1], 5, 5, recorded=True), Replay(seeded(100), 5, 5))
    answer(repo, failed=12, replays=replays)
    assert issue.comments[-1] is reply and len(issue.comments) == 2
    assert repo.steady(f"{waiting}\n\n{reply.body}") == snapshot
    assert "The seed decides it" in issue.body
    assert all(origin.run != str(dispatch.id) for origin in origins(repo.world))


@pytest.mark.parametrize(
    ("words", "fields", "said"),
    [
        ("1000x", {}, "**below 0.3%**"),
        ("1000x", {"runs": 400, "partial": True}, "400 of the 1,000 asked for"),
        ("", {"runs": 0, "partial": True}, "did not finish one run"),
        ("", {"failed": 100}, "broken there rather than flaky"),
        ("", {"failed": 4, "replays": (Replay(seeded(100), 5, 0),)}, "does not decide it"),
        ("", {"failed": 90, "replays": (Replay(seeded(100), 5, 5),)}, "Replayed: `100` fails 5"),
        ("", {"problem": Problem.BUILD_FAILED, "detail": "No module named a"}, "does not build"),
        ("", {"problem": Problem.UNKNOWN, "candidates": ("a.py::test_b",)}, "- `a.py::test_b`"),
        ("", {"problem": Problem.ERROR, "detail": "password=hunter2 @team"}, "password=*** @team"),
    ],
)
def test_the_reply_says_what_the_answer_shows(repo, talk, words, fields, said):
    reply = repo.say(talk, f"@flakybot rerun test_dot {words}")
    answer(repo, **fields)
    assert said in reply.body


def test_runs_under_one_seed_are_no_rate(repo, talk):
    reply = repo.say(talk, "@flakybot rerun test_dot[2] 20x seed=7")
    request = answer(repo, failed=20)
    assert (request.test, request.seed) == (f"{FILE}::test_dot[2]", "7")
    assert "20 of 20 runs** with seed `7`" in reply.body and "broken" not in reply.body
    with repo.bot.histories.of(repo.id, repo.world.now) as recent:
        [repeats] = recent.history.repeats_of("tests.test_operator.test_dot")
    assert (repeats.runs, repeats.replays) == (0, ((seeded(7)[1:], 20, 20),))


def test_a_large_rerun_is_sharded_and_survives_a_lost_shard(repo, talk):
    reply = repo.say(talk, "@flakybot rerun test_dot 4000x")
    request = request_of(run := repo.dispatches[0])
    assert request.shards == 4
    run.finish(*(shard_job(made_up(request, n, failed=2)) for n in (1, 2, 4)))
    repo.settle()
    assert "6 of 3,000 runs" in reply.body and "3,000 of the 4,000" in reply.body
    assert minutes_today_of(repo) == 6


def minutes_today_of(repo):
    with repo.bot.db.read() as session:
        return minutes_today(session, repo.id, repo.world.now, ["command"])


def test_a_polluter_is_named_and_then_run_before_the_test(repo, snapshot):
    issue = with_workflow(repo).flaky("test_norm")
    reply = repo.say(issue, "@flakybot bisect")
    assert minutes_today_of(repo) == 30
    polluters = (f"{FILE}::test_add",)
    found = {"detail": "KeyError: 'a'", "reproduce": "pytest a b", "polluters": polluters}
    request = answer(repo, finding=Bisected.POLLUTERS, **found)

    assert [test.rpartition(":")[2] for test in request.earlier] == [
        "test_add",
        "test_countsketch",
        "test_dot",
    ]
    assert repo.steady(reply.body) == snapshot
    assert f"fails after `{FILE}::test_add`" in issue.body
    assert f"after `{FILE}::test_add`" in repo.say(issue, "@flakybot rerun").body
    assert request_of(repo.dispatches[0]).earlier == polluters


def test_a_pull_requests_head_is_tested_and_accuses_nobody(repo, talk):
    pull = repo.open_pull({"tests/test_new.py": "def test_new():\n    pass\n"})
    reply = repo.say(pull, "@flakybot rerun test_new")
    request = answer(repo, failed=3)
    assert (request.commit, request.test) == (pull.head, "tests/test_new.py::test_new")
    assert "3 of 100 runs" in reply.body
    assert repo.accusations == []


def test_a_fork_is_run_only_if_allowed_and_as_the_asker_saw_it(repo, talk):
    pull = repo.open_pull({"a": "1"}, fork=True)
    assert "`rerun.forks: true`" in repo.say(pull, "@flakybot rerun test_dot").body

    repo.configure(rerun={"forks": True})
    pull.comment("@flakybot rerun test_dot")
    repo.world.skip(seconds=2)
    pull.push({"a": "2"}, by="contributor")
    repo.settle()
    assert "pushed to after your comment" in pull.comments[-1].body
    assert repo.dispatches == []

    reply, seen = repo.say(pull, "@flakybot rerun test_dot"), pull.head
    pull.push({"a": "3"}, by="contributor")
    assert answer(repo, failed=1).commit == seen
    assert trials(repo)[0].trust is Trust.FORK
    assert "FLAKYBOT_SEED=100 flakybot rerun" not in reply.body and "pytest" in reply.body


def test_a_forks_failure_chooses_neither_seeds_nor_machines(repo, talk):
    pull = repo.open_pull({"a": "1"}, fork=True)
    repo.run(job("linux", "test_dot", 7, labels=("release-signer",)), pull=pull)
    repo.say(talk, "@flakybot rerun test_dot")
    [run] = repo.dispatches
    assert (request_of(run).replay, run.inputs["runs-on"]) == ((), '["ubuntu-latest"]')


def test_a_job_can_be_named(repo, talk):
    repo.run(job("linux 3.11"), job("linux 3.12"), job("windows", labels=("windows-2022",)))
    assert "fits 2 jobs" in repo.say(talk, "@flakybot rerun test_dot on linux").body
    assert "- `ci / windows`" in repo.say(talk, "@flakybot rerun test_dot on solaris").body
    assert "as in `ci / windows`" in repo.say(talk, "@flakybot rerun test_dot on WIN").body
    assert [run.inputs["runs-on"] for run in repo.dispatches] == ['["windows-2022"]']


@pytest.mark.parametrize("tells_the_run", [True, False])
@pytest.mark.parametrize("took_effect", [None, True, False])
def test_it_is_dispatched_exactly_once(repo, talk, tells_the_run, took_effect):
    repo.github.dispatch_returns_run = tells_the_run
    if took_effect is not None:
        repo.github.faults.fail("POST", "/dispatches", after=took_effect)
    talk.comment("@flakybot rerun test_dot")
    repo.github.deliver(*repo.github.outbox, *repo.github.outbox)
    repo.settle()
    repo.world.queue.put(task("update_trial", repo.id, trial=trials(repo)[0].id))
    repo.settle()

    [run] = repo.dispatches
    assert run.html_url in talk.comments[-1].body
    answer(repo)
    assert "0 of 100 runs" in talk.comments[-1].body and len(talk.comments) == 2


def test_a_second_worker_dispatches_no_second(repo, talk):
    gate = repo.github.faults.block("GET", r"/workflows/[^/]+$")

    def overtake():
        gate.reached.wait()
        try:
            perform(repo.bot, task("update_trial", repo.id, trial=trials(repo)[0].id))
        finally:
            gate.release()

    with ThreadPoolExecutor() as pool:
        other = pool.submit(overtake)
        repo.say(talk, "@flakybot rerun test_dot")
    other.result()
    assert len(repo.dispatches) == 1 and "another worker" in str(repo.world.retried)


def test_a_lost_webhook_only_delays_the_result(repo, talk):
    reply = repo.say(talk, "@flakybot rerun test_dot")
    run = repo.dispatches[0]
    run.finish(shard_job(made_up(request_of(run))))
    repo.github.drop()
    repo.wait(minutes=20)
    assert "0 of 100 runs" in reply.body


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"commit": "f" * 40}, "it tested ffffffffffff"),
        ({"nonce": "another"}, "another request"),
    ],
)
def test_an_answer_about_something_else_does_not_count(repo, talk, change, said):
    reply = repo.say(talk, "@flakybot rerun test_dot")
    run = repo.dispatches[0]
    run.finish(shard_job(replace(made_up(request_of(run), failed=5), **change)))
    repo.settle()
    assert "ended without a result" in reply.body and said in reply.body
    assert repo.accusations == []


def test_an_answer_in_another_run_does_not_count(repo, talk):
    reply = repo.say(talk, "@flakybot rerun test_dot")
    copied = shard_job(made_up(request_of(repo.dispatches[0]), failed=5))
    repo.run(copied, event="workflow_dispatch", workflow="flakybot-rerun")
    assert "will hold the result" in reply.body


def test_each_way_of_getting_no_result_says_what_to_do(repo, snapshot):
    talk = repo.open_issue("Something is odd", "")
    repo.say(talk, "@flakybot rerun test_dot")
    with_workflow(repo)
    damaged = Job(artifacts={"flakybot-answer-1": b"PK no zip"})
    set_up = Job(conclusion="failure", steps=(("Install the project", "failure"),))
    for end in (
        lambda run: run.cancel(),
        lambda run: run.finish(set_up),
        lambda run: run.finish(damaged),
    ):
        repo.say(talk, "@flakybot rerun test_dot")
        end(repo.dispatches[0])
        repo.settle()
    repo.say(talk, "@flakybot rerun test_dot")
    [forgotten] = repo.dispatches
    repo.wait(hours=4)
    repo.push({rerun_workflow.PATH: "on: push\njobs: {}\n"})
    repo.say(talk, "@flakybot rerun test_dot")

    assert forgotten.conclusion == "cancelled"
    assert repo.transcript(talk) == snapshot
    assert origins(repo.world) == [] and repo.titled("CI incident") == []


def test_a_backfill_does_not_take_a_trial_for_ci(repo, talk):
    repo.say(talk, "@flakybot rerun test_dot")
    run = repo.dispatches[0].finish(job("shard 1", fails="test_dot"))
    repo.github.drop()
    repo.world.queue.put(task("read_workflow_run", repo.id, run=run.id, attempt=1))
    repo.settle()
    assert origins(repo.world) == []
    repo.run(job(), event="workflow_dispatch")
    assert len(origins(repo.world)) == 1
