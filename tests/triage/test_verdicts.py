from dataclasses import replace
from datetime import timedelta

import pytest

from bot.model.results import Outcome, Report, Result, Seed
from bot.model.runs import Trust
from bot.model.verdicts import Call, Role
from bot.triage.facts import order_of
from bot.triage.history import Tally
from tests.triage.ci import CI, ERROR, OTHER, again, all_of, case, key


def test_pass_on_retry_on_the_default_branch_is_flaky_at_once(ci):
    red = ci.run(5)
    assert ci.calls() == {5: Call.SUSPECT}
    green = ci.retry(red)
    assert ci.history.affected_by(green) == {key(5)}
    assert ci.calls() == {5: Call.FLAKY}
    assert ci.history.affected_by(ci.green()) == set()


def test_pass_then_fail_is_flaky_unless_the_next_run_fails_too(ci):
    ci.retry(ci.green(), 5)
    assert ci.call(5) is Call.FLAKY
    ci.run(5)
    assert ci.call(5) is Call.SUSPECT


def test_retry_inside_the_run(ci):
    results = [
        Result(case(0), Outcome.SKIPPED),
        Result(case(1), Outcome.PASSED),
        Result(case(2), Outcome.FAILED, ERROR),
        Result(case(2), Outcome.PASSED),
    ]
    run = ci.report(report := Report("test", results))
    assert order_of(report)[run.failures[0].position] == case(2)
    assert run.ran == {key(1), key(2)}
    assert ci.calls() == {2: Call.FLAKY}


def test_a_parent_does_not_fail_beside_its_subtest(ci):
    names = ["pkg::TestA", "pkg::TestA/two"]
    run = ci.report(Report("go", [Result(name, Outcome.FAILED) for name in names]))
    assert [failure.case for failure in run.failures] == ["pkg::TestA/two"]


@pytest.mark.parametrize(
    "retry", [{"job": "mac"}, {"skips": [5]}, {"cancelled": True}, {"dies": 2}]
)
def test_what_is_not_a_pass_on_retry(ci, retry):
    ci.retry(ci.run(5), **retry)
    assert ci.call(5) is Call.SUSPECT


@pytest.mark.parametrize(("env", "call"), [({}, Call.FLAKY), ({"numpy": "2"}, Call.SUSPECT)])
def test_new_run_of_the_same_commit(ci, env, call):
    ci.run(commit=ci.run(5).origin.commit, env=env)
    assert ci.call(5) is call


def test_cancelled_runs_are_no_evidence(ci):
    ci.flake(5, cancelled=True)
    assert ci.calls() == {}


@pytest.mark.parametrize(("second", "call"), [(ERROR, Call.FLAKY), (OTHER, Call.SUSPECT)])
def test_two_isolated_failures_must_be_alike(ci, second, call):
    ci.run(5)
    ci.green()
    ci.run({5: second})
    assert ci.call(5) is Call.SUSPECT
    ci.green()
    assert ci.call(5) is call


@pytest.mark.parametrize("echo", ["job", "pull", "retry"])
def test_bad_commits_that_are_fixed_at_once_are_not_flakes(ci, echo):
    for number in range(1, 4):
        red = ci.run(5)
        if echo == "job":
            ci.run(5, job="mac", commit=red.origin.commit)
        elif echo == "pull":
            ci.pull(number, 5)
        else:
            ci.retry(red, 5)
        ci.run(job="mac", commit=ci.green().origin.commit)
    assert ci.calls() == {}
    assert set(ci.roles(5)) <= {Role.STEADY, Role.INHERITED}


def test_retries_count_once_a_pull_request(ci):
    for _ in range(3):
        ci.retry(ci.pull(1, 5))
    assert ci.call(5) is Call.SUSPECT
    ci.retry(ci.pull(2, 5))
    assert ci.call(5) is Call.FLAKY


def test_a_retry_on_a_newer_base_is_not_a_retry(ci):
    ci.retry(ci.pull(1, 5, base="old"), base="new")
    assert ci.roles(5) == [Role.OPEN]


def test_pull_requests_that_break_a_test_never_make_it_flaky(ci):
    for number in range(1, 9):
        ci.pull(number, 5)
        ci.pull(number)
    assert ci.call(5) is Call.SUSPECT
    ci.retry(ci.pull(9, 6), 6)
    assert ci.roles(6) == [Role.OWN, Role.OWN]


@pytest.mark.parametrize(("broken_before", "call"), [(0, Call.FLAKY), (4, Call.SUSPECT)])
def test_unretried_failures_weigh_less_in_a_test_that_changes_often_break(ci, broken_before, call):
    for number in range(broken_before):
        ci.pull(10 + number, {5: OTHER})
    ci.retry(ci.pull(1, 5))
    ci.pull(2, 5)
    assert ci.call(5) is Call.SUSPECT
    ci.pull(3, 5)
    assert ci.call(5) is call


def test_forks_need_two_authors_and_a_test_that_the_default_branch_has(ci):
    ci.tests += 1
    for number, author in enumerate(["one", "one", "two"], 1):
        assert Call.FLAKY not in ci.calls().values()
        ci.retry(ci.pull(number, {5: ERROR, 60: OTHER}, trust=Trust.FORK, author=author))
    assert ci.calls() == {5: Call.FLAKY, 60: Call.SUSPECT}


def test_a_fork_is_trusted_once_merged(ci):
    for number in (1, 2):
        ci.retry(ci.pull(number, 5, trust=Trust.FORK, author="one"))
    for run in ci.runs[2:]:
        ci.history.add(replace(run, origin=replace(run.origin, trust=Trust.BRANCH)))
    assert ci.call(5) is Call.FLAKY
    assert ci.history.tally(key(5), trusted_only=True) == {"linux": Tally(4, 2)}


def test_a_breakage_from_start_to_end(ci):
    good = ci.green()
    bad = ci.run(all_of([5, 25]))
    ci.run(all_of([5, 25]))
    assert ci.call(5) is Call.SUSPECT
    ci.run(all_of([5, 25]))
    verdict = ci.judge(5)
    assert (verdict.call, verdict.flakes, verdict.companions) == (Call.BROKEN, (), (key(25),))
    assert (verdict.breakage.last_good, verdict.breakage.first_bad) == (good.origin, bad.origin)
    ci.green(5, skips=[5, 25])
    ci.green(5, job="mac")
    ci.green(2)
    assert ci.call(5) is Call.BROKEN
    assert ci.history.affected_by(ci.green()) == {key(5), key(25)}
    assert ci.calls() == {}


def test_nightly_runs_of_one_commit_can_break(ci):
    for _ in range(3):
        ci.now += timedelta(days=1)
        ci.run(5, commit="c2")
    assert ci.call(5) is Call.BROKEN
    ci.green(3, commit="c2")
    assert ci.call(5) is Call.HEALTHY


@pytest.mark.parametrize(
    ("greens", "message", "streak", "call"),
    [
        (0, ERROR, 3, Call.FLAKY),
        (0, ERROR, 12, Call.BROKEN),
        (0, OTHER, 3, Call.BROKEN),
        (100, ERROR, 3, Call.BROKEN),
    ],
)
def test_a_known_flake_is_broken_only_beyond_its_rate(ci, greens, message, streak, call):
    for _ in range(4):
        ci.flake(5)
    ci.green(greens + 1)
    for _ in range(streak):
        ci.run({5: message})
    assert ci.call(5) is call


def test_since_sets_aside_what_started_before_a_fix(ci):
    old = ci.flake(5)
    fixed = ci.green().origin.started_at
    ci.retry(ci.retry(old, 5))
    assert ci.judge(5, fixed).sightings == ()
    ci.flake(5)
    assert len(ci.judge(5, fixed).flakes) == 1


@pytest.mark.parametrize(
    ("counts", "call"),
    [
        ({"runs": 100, "failed": 3}, Call.FLAKY),
        ({"runs": 100, "replays": (((Seed("SEED", "1"),), 3, 3),)}, Call.FLAKY),
        ({"runs": 100, "failed": 100}, Call.SUSPECT),
        ({"runs": 100}, Call.SUSPECT),
        ({"runs": 100, "failed": 3, "trust": Trust.BRANCH}, Call.SUSPECT),
    ],
)
def test_reruns_settle_a_suspect(ci, counts, call):
    ci.run(5)
    ci.repeats(5, **counts)
    assert ci.call(5) is call


@pytest.mark.parametrize(("failed", "call"), [(60, Call.FLAKY), (1, Call.BROKEN)])
def test_reruns_show_whether_a_streak_is_bad_luck(ci, failed, call):
    red = [ci.run(5) for _ in range(3)][-1]
    ci.repeats(5, runs=100, failed=failed, failures=red.failures)
    assert ci.call(5) is call


def test_passing_alone_and_failing_in_order_is_flaky(ci):
    ci.repeats(5, runs=50)
    ci.repeats(5, id=2, company="order", runs=5, failed=5)
    assert ci.call(5) is Call.FLAKY


def dots(passes, **more):
    return Report("pytest", unnamed_passes=passes, **{"unnamed_in": ("tests/test_m0.py",)} | more)


@pytest.mark.parametrize(
    ("retry", "call"),
    [
        (dots(10), Call.FLAKY),
        (dots(10, unnamed_in=()), Call.FLAKY),
        (dots(10, unnamed_in=("tests/test_m1.py",)), Call.SUSPECT),
        (dots(9, unnamed_skips=1), Call.SUSPECT),
        (dots(9), Call.SUSPECT),
        (dots(10, stopped_early=True), Call.SUSPECT),
    ],
)
def test_a_pass_that_is_only_a_dot(retry, call):
    ci = CI()
    red = ci.report(dots(9, results=[Result(case(5), Outcome.FAILED, ERROR)]))
    ci.report(retry, **again(red))
    assert ci.call(5) is call


def test_tally_counts_only_passes_and_flakes(ci):
    ci.flake(5)
    ci.run(all_of(range(0, 60, 5), OTHER))
    ci.retry(ci.pull(1, {5: OTHER}), {5: OTHER})
    ci.run(skips=[5])
    last = ci.green(2, job="mac")
    ci.pull(2, trust=Trust.FORK)
    tally = ci.history.tally
    assert tally(key(5)) == {"linux": Tally(4, 1), "mac": Tally(2, 0)}
    assert tally(key(5), jobs=["linux"], trusted_only=True) == {"linux": Tally(3, 1)}
    assert tally(key(5), since=last.origin.started_at) == {"linux": Tally(1), "mac": Tally(1)}
    assert ci.history.runs_of("upload", last.origin.run, 1) == [last]


def test_forgetting(ci):
    ci.flake(5)
    assert ci.call(5) is Call.FLAKY
    ci.history.forget_before(ci.green().origin.finished_at)
    assert ci.calls() == {}
    assert ci.history.tally(key(5)) == {"linux": Tally(1, 0)}


def test_a_frequent_failer_is_judged_on_its_latest_runs():
    ci = CI(tests=2)
    for _ in range(300):
        ci.flake(1)
    assert len(ci.judge(1).flakes) == 100
    assert ci.history.tally(key(1)) == {"linux": Tally(100, 100)}
    first = ci.run({1: OTHER})
    for _ in range(300):
        ci.run({1: OTHER})
    assert ci.judge(1).breakage.first_bad == first.origin


@pytest.mark.parametrize(("then", "call"), [("cd", Call.FLAKY), ("", Call.HEALTHY)])
def test_a_failure_in_several_jobs_is_a_flake_if_it_moves_to_others_on_one_commit(ci, then, call):
    for run, commit, failing in (("1", "old", ""), ("2", "new", "ab"), ("3", "new", then)):
        for job in "abcd":
            ci.run(7 if job in failing else None, job=job, run=run, commit=commit)
    assert ci.call(7) is call
