"""Which flakes get an issue or a skip, through the server's steps as `scan` runs them."""

from dataclasses import replace
from datetime import timedelta

from bot.config.repository import Config
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.standing import State
from bot.scan.scan import Scan
from tests.triage.ci import CI, again, case

LEAK = "ResourceWarning: the watcher thread outlived its loop"


def scanned(ci, **config):
    scan = Scan(Config(**config))
    scan.read(ci.runs)
    return scan


def accused(scan):
    return [test for issue in scan.issues() for test in issue.tests]


def held(scan):
    return [test.name for test in scan.tests() if test.standing.held]


def test_among_hundreds_of_passes_only_the_first_few_flakes_get_an_issue_at_once():
    ci = CI()
    ci.green(200)
    for number in (0, 10, 20, 30):
        ci.flake(number)
    ci.green(30)
    scan = scanned(ci)
    assert (accused(scan), held(scan)) == ([case(0), case(10), case(20)], [case(30)])

    ci.flake(30)
    scan.read(ci.runs[-2:])
    assert (accused(scan)[3:], held(scan)) == ([case(30)], [])


def test_where_many_issues_wait_a_new_flake_is_tracked():
    ci = CI()
    for number in range(11):
        ci.flake(5 * number)
    scan = scanned(ci)
    assert (len(scan.issues()), held(scan)) == (10, [case(50)])

    for _ in range(100):
        ci.now += timedelta(hours=4)
        scan.read([ci.run()])
    assert held(scan) == [case(50)]
    assert not any(issue.open for issue in scan.issues())


def test_failures_are_forgotten_but_one_that_comes_back_is_known():
    ci = CI()
    for _ in range(2):
        ci.now += timedelta(days=100)
        ci.green(), ci.run(7), ci.green()
    [issue] = scanned(ci).issues()
    assert "**1 of 3 runs**" in issue.body
    assert "before those runs, last on 2026-06-10" in issue.body


def test_an_issue_closes_after_its_failure_is_forgotten_though_no_pass_is_named():
    ci = CI()
    green = Report("maven", unnamed_passes=3, unnamed_in=("a.BTest",))
    failed = Result("a.BTest::adds", Outcome.FAILED, "AssertionError", kind=Kind.ASSERTION)
    run = ci.report(replace(green, results=[failed], unnamed_passes=2))
    ci.report(green, **again(run))
    for _ in range(14):
        ci.now += timedelta(days=7 if len(ci.runs) > 5 else 25)
        ci.report(green)
    assert [issue.open for issue in scanned(ci).issues()] == [False]


def test_a_test_that_was_struck_first_is_cleared_once_the_error_has_wandered():
    ci = CI()
    for number in (5, 15, 25, 35):
        ci.flake({number: LEAK})
    first, shared = scanned(ci).issues()
    assert (first.tests, first.open) == ([case(5)], False)
    assert "not to blame" in first.body
    assert (shared.kind, shared.tests, shared.open) == ("incident", [], True)
    assert all(case(number) in shared.body for number in (5, 15, 25, 35))


def test_a_skip_that_saves_few_runs_waits_for_those_that_save_many():
    ci = CI()
    for number in (*[10] * 30, 20, 20, 20):
        ci.flake(number)
    states = {test.name: test.state for test in scanned(ci).tests()}
    assert states == {case(10): State.DISABLING, case(20): State.FLAKY}


def test_the_last_free_skip_goes_to_the_flake_that_costs_most():
    ci = CI()
    both = {10: "assert 1 == 2", 40: "KeyError: 'a'"}
    ci.flake(both), ci.flake({10: both[10], 25: "TimeoutError"}), ci.flake({40: both[40]})
    ci.flake(both)
    tests = scanned(ci, max_disabled=1).tests()
    assert [test.name for test in tests if test.state == State.DISABLING] == [case(40)]


def test_a_later_run_is_not_called_a_retry():
    ci = CI()
    ci.green(8)
    failed = ci.run({7: "TimeoutError"}, kind=Kind.TIMEOUT)
    ci.run(commit=failed.origin.commit)
    [issue] = scanned(ci).issues()
    assert "It passed in another run of the same commit" in issue.body
    assert "retry" not in issue.body
