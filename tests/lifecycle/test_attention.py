"""Which flakes get an issue or a skip, through the server's steps as `scan` runs them."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from bot.config.repository import Config
from bot.lifecycle.evidence import is_known_flake
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.standing import State
from bot.scan.scan import Scan
from bot.triage.signatures import signature
from tests.triage.ci import CI, ERROR, OTHER, again, case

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


def stay_green(ci):
    for _ in range(100):
        ci.now += timedelta(hours=4)
        ci.run()


def with_ten_issues(ci):
    for number in range(10):
        ci.flake({5 * number: "assert False"})


def test_a_fixed_test_s_rare_new_error_is_known_to_the_check_and_its_old_one_is_not():
    ci = CI()
    ci.flake({55: ERROR})
    stay_green(ci)
    with_ten_issues(ci)
    ci.flake({55: OTHER})
    scan = scanned(ci)
    [test] = [test for test in scan.tests() if test.name == case(55)]
    assert is_known_flake(test.standing)
    assert test.record.signatures == (signature(OTHER),)
    assert [issue.open for issue in scan.issues() if issue.tests == [case(55)]] == [False]

    ci.flake({55: OTHER})
    old, new = (issue for issue in scanned(ci).issues() if issue.tests == [case(55)])
    assert (old.open, new.open) == (False, True)


def test_a_relapse_reopens_the_issue_of_a_test_that_is_held_for_a_new_error():
    ci = CI()
    ci.flake({55: ERROR})
    stay_green(ci)
    with_ten_issues(ci)
    ci.flake({55: OTHER}), ci.flake({55: ERROR})
    assert [issue.open for issue in scanned(ci).issues() if issue.tests == [case(55)]] == [True]


def test_a_rare_flake_is_held_though_the_test_was_once_broken():
    ci = CI()
    ci.green(), ci.run(55), ci.run(55), ci.run(55), ci.green(3)
    with_ten_issues(ci)
    ci.flake({55: OTHER})
    scan = scanned(ci)
    assert held(scan) == [case(55)]
    assert [issue.kind for issue in scan.issues() if issue.tests == [case(55)]] == ["broken"]


def test_a_subclass_joins_the_open_issue_of_its_method_though_that_is_months_old():
    ci = CI()
    tests = ["a.GrpcTest::restarts", "a.NettyTest::restarts"]
    stack = "AssertionError\n\tat a.Base.restarts(Base.java:10)"
    green = Report("junit", [Result(test, Outcome.PASSED) for test in tests])
    for failing in (tests[0], tests[0], tests[0], tests[1], tests[1]):
        ci.report(green)
        ci.report(Report("junit", [Result(failing, Outcome.FAILED, "AssertionError", stack)]))
        ci.report(green)
        ci.now += timedelta(days=35)
    assert [issue.tests for issue in scanned(ci).issues()] == [tests]


def test_a_timeout_gets_no_guess_and_a_command_that_repeats_until_it_fails(tmp_path):
    ci = CI()
    failed = Result("test_a::test_b", Outcome.FAILED, "TimeoutError", kind=Kind.TIMEOUT)
    run = ci.report(Report("junit", [replace(failed, framework="pytest")]))
    ci.report(Report("junit", [Result(failed.test, Outcome.PASSED)]), **again(run))
    [issue] = scanned(ci).issues()
    assert "serially" not in issue.body

    (tmp_path / "test_a.py").write_text(
        "def test_b():\n"
        "    with open('runs', 'a') as runs:\n"
        "        runs.write('.')\n"
        "        assert runs.tell() != 2\n"
    )
    [command] = re.findall(r"(?s)```sh\n(.*?)\n```", issue.body)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    pasted = subprocess.run(
        ["sh", "-c", f"{command}\necho status $?"],
        cwd=tmp_path,
        env={"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert (tmp_path / "runs").read_text() == ".."
    assert pasted.stdout.endswith("status 1\n")  # and the shell that it was pasted into lives on
