"""A diagnosis finds a trigger, and the trigger then stands between a test and being enabled."""

from dataclasses import replace
from importlib import import_module

import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext

from bot.model.diagnoses import Explanation, FlakeCause, Tried, Trigger, Unexplained, Weakness
from bot.triage.signatures import signature
from tests.scenarios.skipping import bot_pulls, merge
from tests.scenarios.story import ERROR, FILE, Story
from tests.scenarios.trials import answer, request_of, trials, with_workflow
from tests.standin import rerun_workflow

TRIGGER = Trigger(FlakeCause.TIMING, signature(ERROR), changes=("pause=pool.py:10,worker,0.05",))
COMMAND = "flakybot rerun test_countsketch 5x --force pause=pool.py:10,worker,0.05"
FOUND = Weakness(TRIGGER, 10, 10, 0, 20, True, ("pool.py:10",), reproduce=COMMAND)
SEEN = Unexplained(ERROR, 71, 121, reproduce="flakybot rerun test_countsketch 6x")


def diagnosed(repo, found=FOUND):
    issue = with_workflow(repo, probes={"suspects": False, "min_days": 1}).flaky()
    repo.say(issue, "@flakybot diagnose")
    answer(repo, runs=0, explanation=Explanation(found))
    return issue


def skipped(repo, found=FOUND):
    repo.greens(40)
    repo.say(issue := diagnosed(repo, found), "@flakybot disable")
    merge(repo, bot_pulls(repo)[0])
    return issue


def test_a_new_flake_is_diagnosed_once_and_its_issue_holds_the_cause(repo, snapshot):
    issue = with_workflow(repo, probes={}).flaky()
    repo.wait(hours=1)
    answer(repo, failed=3)
    assert request_of(repo.dispatches[0]).signatures == (signature(ERROR),)

    answer(repo, runs=0, explanation=Explanation(FOUND))
    repo.wait(days=3)

    assert repo.transcript(issue) == snapshot
    assert [one.request.diagnose for one in trials(repo)] == [False, True]


@pytest.mark.parametrize("error", [ERROR, "KeyError: 'width'"])
@pytest.mark.parametrize("fixes", [False, True])
def test_a_flake_after_a_fix_is_diagnosed_once_more(repo, error, fixes):
    def trials_after(failure):
        issue, asked = repo.flaky({"test_countsketch": failure}), []
        for _ in range(3):
            repo.wait(days=1)
            while repo.dispatches:
                is_diagnosis = request_of(repo.dispatches[0]).diagnose
                found = {"runs": 0, "explanation": Explanation(FOUND)}
                asked.append(answer(repo, **found if is_diagnosis else {}))
        return issue, [(one.fix, one.signatures) for one in asked if one.diagnose]

    with_workflow(repo, probes={}, disable={"auto": False}, fix={"auto": fixes})
    issue, first = trials_after(ERROR)
    repo.merge_fix(closes=issue)
    issue, second = trials_after(error)

    assert (first, second) == ([(fixes, (signature(ERROR),))], [(fixes, (signature(error),))])
    assert "Cause: timing" in issue.body


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"explanation": Explanation(tried=(Tried(FlakeCause.CLOCK, 9, "leap day"),))}, "leap day"),
        ({"explanation": Explanation(second=replace(FOUND, matches_ci=False))}, "second weakness"),
        (
            {"explanation": Explanation(unexplained=SEEN)},
            "failed 71 of 121 runs with nothing forced",
        ),
        ({"explanation": Explanation(unexplained=SEEN)}, SEEN.reproduce),
        ({"ran_in": None}, "too old for this server"),
        ({"explanation": Explanation(FOUND), "controlled": False}, "too old for this server"),
    ],
)
def test_a_diagnosis_that_finds_no_cause_says_so_and_leaves_no_trigger(repo, fields, words):
    issue = with_workflow(repo).flaky()
    reply = repo.say(issue, "@flakybot can you diagnose this?")

    answer(repo, **fields)

    assert words in reply.body and "Cause" not in issue.body and "alone" not in issue.body


def test_a_test_stays_skipped_while_its_trigger_fails_and_then_needs_fewer_greens(repo):
    issue = skipped(repo)
    for _ in range(3):
        assert answer(repo, failed=20, triggered=True).trigger == TRIGGER
        assert not repo.dispatches and "counts no green runs until" in issue.body
        repo.wait(days=1)

    answer(repo, triggered=True)
    asked = [answer(repo).runs for _ in range(2)]

    assert asked == [50, 50]
    assert "no longer makes it fail" in bot_pulls(repo)[1].body


@pytest.mark.parametrize(
    ("found", "triggered"), [(FOUND, False), (FOUND, None), (replace(FOUND, matches_ci=None), True)]
)
def test_a_trigger_that_proves_nothing_earns_no_discount(repo, found, triggered):
    skipped(repo, found)

    answer(repo, triggered=triggered)

    assert request_of(repo.dispatches[0]).runs > 1000


@pytest.mark.parametrize(("failed", "words"), [(19, "still fails"), (0, "passes")])
def test_a_pull_request_that_claims_the_fix_is_run_under_the_trigger(repo, failed, words):
    pull = repo.open_pull({"pool.py": "x"}, body=f"Fixes #{diagnosed(repo).number}")
    repo.settle()

    request = answer(repo, failed=failed, triggered=True)

    assert (request.trigger, request.commit) == (TRIGGER, pull.head)
    assert f"{words} under its trigger**" in pull.comments[0].body


AT_MIDNIGHT = """from datetime import date


def test_dot():
    {}
    assert start == end, "the day changed"
"""


@pytest.mark.slow
def test_the_real_runner_finds_the_cause_and_then_clears_the_fix(world):
    twice, once = "start = date.today()\n    end = date.today()", "start = end = date.today()"
    repo = Story(world, files={FILE: AT_MIDNIGHT.format(twice)})
    issue = with_workflow(repo).flaky({"test_dot": "AssertionError: the day changed"})

    def carry_out():
        repo.dispatches[0].execute(instead=rerun_workflow.QUICK)
        repo.settle()

    repo.say(issue, "@flakybot diagnose")
    carry_out()
    pull = repo.open_pull({FILE: AT_MIDNIGHT.format(once)}, body=f"Fixes #{issue.number}")
    repo.settle()
    carry_out()

    assert "**Cause: clock**" in issue.body
    assert "It passes under its trigger: yes." in pull.comments[0].body


def test_a_cause_that_a_release_stored_holds_nothing_back_until_it_is_found_again(repo):
    issue = skipped(repo)
    repo.configure(probes={"min_days": 1}, rerun={"rehearse": False})
    while repo.dispatches:
        answer(repo, failed=1, triggered=True)
    with (
        repo.bot.db.engine.begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        import_module("migrations.versions.0010_confirm_causes_again").upgrade()
    repo.world.skip(days=20)

    repo.wait(days=1)

    requests = [request_of(run) for run in repo.dispatches]
    assert "Cause" not in issue.body and "trigger" not in issue.body
    assert sorted(request.diagnose for request in requests) == [False, True]
    assert not any(request.trigger for request in requests)
    assert ERROR in next(request.error for request in requests if request.diagnose)
    while repo.dispatches:
        is_diagnosis = request_of(repo.dispatches[0]).diagnose
        answer(
            repo,
            **{"runs": 0, "explanation": Explanation(FOUND)} if is_diagnosis else {"failed": 1},
        )
    assert "Cause: timing" in issue.body
