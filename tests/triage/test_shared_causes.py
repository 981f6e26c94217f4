"""Errors that strike any test, and failures of a whole class."""

from io import BytesIO

import pytest

from bot.model.results import Ending, Kind, Outcome, Report, Result
from bot.model.runs import Failure
from bot.model.verdicts import Call, Role
from bot.reports.reading import read_report
from bot.triage.error_sources import source_of
from tests.triage.ci import ERROR, all_of, key

LEAK = "ResourceWarning: the watcher thread outlived its loop"
EXITED = "AssertionError: Unexpected exit."


def python(*frames):
    return "".join(f'  File "{file}", line 9, in {name}\n    go()\n' for file, name in frames)


def java(*frames):
    return "".join(f"\tat a.{frame}({frame.split('.')[0]}.java:9)\n" for frame in frames)


BODY = ("tests/test_a.py", "test_one")


@pytest.mark.parametrize(
    ("message", "excerpt", "place"),
    [
        (LEAK, "", ""),
        (LEAK, python(BODY), None),
        (LEAK, "E   it leaked\n\ntests/test_a.py:9: it leaked", None),
        (LEAK, python(BODY, ("tests/test_a.py", "helper")), None),
        (LEAK, python(BODY, ("shop/loop.py", "stop")), "loop.py:stop"),
        ("TimeoutError", "", None),
        ("assert False", "", None),
        ("TimeoutError: Test timeout after 30s.", "", None),
        ("AssertionError: expected:<red apple> but was:<green pear>", "", None),
        ("TimeoutError", python(BODY), None),
        ("TimeoutError", python(("tests/conftest.py", "cluster")), "conftest.py:cluster"),
        ("TimeoutError", python(BODY, ("shop/testing.py", "start")), "testing.py:start"),
        ("TimeoutError", python(BODY, ("shop/testing.py", "wait_for")), None),
        ("TimeoutError", python(BODY, ("/usr/lib/python3.11/queue.py", "get")), None),
        ("TimeoutException", java("Utils.waitFor", "ATest.test_one"), None),
        ("TimeoutException", java("Cluster.start", "ATest.setUp"), "Cluster.java:start"),
        (EXITED, java("Exits.assertAlive", "Base.test_one"), "Exits.java:assertAlive"),
    ],
)
def test_only_an_error_that_could_strike_any_test_has_a_source(message, excerpt, place):
    case = "tests/test_a.py::test_one"
    failure = Failure(
        test="t", case=case, signature="1:a", kind=Kind.ERROR, message=message, excerpt=excerpt
    )
    source = source_of(failure)
    assert (source and source.place) == place


def test_an_error_that_wanders_is_one_incident_and_a_tests_own_error_still_counts(ci):
    for number in (5, 15, 25, 35, 15):
        ci.flake({number: LEAK})
    ci.flake({25: ERROR})

    [incident] = ci.history.incidents()
    assert (incident.kind, incident.tests_hit, len(incident.runs)) == ("shared-cause", 4, 5)
    assert ci.calls() == {25: Call.FLAKY}
    assert ci.roles(25) == [Role.SHARED, Role.RETRIED]


def test_the_second_test_that_an_error_strikes_makes_both_only_suspects(ci):
    ci.flake({5: LEAK})
    assert ci.calls() == {5: Call.FLAKY}
    run = ci.run({15: LEAK})
    assert key(5) in ci.history.affected_by(run)
    ci.retry(run)
    assert ci.calls() == {5: Call.SUSPECT, 15: Call.SUSPECT}


def test_a_common_message_is_no_shared_cause(ci):
    for number in (5, 15, 25, 35, 45):
        ci.flake({number: "TimeoutError"})
    assert (len(ci.calls()), ci.history.incidents()) == (5, [])


def test_a_test_with_most_of_the_strikes_is_judged_for_them(ci):
    for number in (5, 15, 25, 35, *[45] * 5):
        ci.flake({number: LEAK})
    assert ci.calls() == {45: Call.FLAKY}
    assert ci.history.incidents()[0].owners == (key(45),)


def test_pull_requests_that_break_tests_alike_make_no_shared_cause(ci):
    for number in (5, 15, 25, 35):
        ci.pull(number, {number: LEAK})
    assert ci.history.incidents() == []


@pytest.mark.parametrize("tests", [5, 12])
def test_fallout_whose_first_failure_looks_like_the_rest_accuses_nobody(ci, tests):
    for _ in range(3):
        ci.green(2)
        ci.run(all_of(range(tests), EXITED), kind=Kind.ASSERTION)
        assert ci.calls() == {}
    ci.green()
    assert ci.calls() == {}
    assert [incident.kind for incident in ci.history.incidents()] == ["shared-cause"]


def test_neighbours_that_keep_failing_with_one_error_are_broken(ci):
    ci.green()
    for _ in range(3):
        ci.run(all_of(range(5), EXITED), kind=Kind.ASSERTION)
    assert ci.calls() == dict.fromkeys(range(5), Call.BROKEN)
    ci.green(3)
    assert ci.history.incidents() == []


def test_a_dying_suite_is_one_incident_across_the_matrix(ci):
    for number, job in enumerate(["linux", "mac", "windows"] * 3):
        ci.flake(None, dies=20 + number, job=job)
    [incident] = ci.history.incidents()
    assert (incident.kind, len(incident.runs), ci.calls()) == ("dying-suite", 9, {})


@pytest.mark.parametrize(
    ("whole", "green"),
    [
        ("a.BTest", Report("junit", [Result("a.BTest::adds", Outcome.PASSED)])),
        ("a.BTest", Report("maven", unnamed_passes=3, unnamed_skips=1, unnamed_in=("a.BTest",))),
        ("a.BTest::initializationError", Report("junit", [Result("a.BTest::x", Outcome.PASSED)])),
        ("t/test_b.py", Report("junit", [Result("t.test_b::test_adds", Outcome.PASSED)])),
        ("b.test.js", Report("jest", [Result("b.test.js::adds", Outcome.PASSED)])),
    ],
)
def test_a_class_or_file_has_passed_when_its_tests_ran(ci, whole, green):
    failed = Result(whole, Outcome.FAILED, "The fork died", kind=Kind.CRASH)
    for _ in range(3):
        test = (
            ci.report(Report("log", [failed], Ending.CRASH, whole, unnamed_passes=9))
            .failures[0]
            .test
        )
        for _ in range(9):
            ci.report(green)

    assert ci.history.judge(test).call is Call.FLAKY
    tally = ci.history.tally(test)["linux"]
    assert (tally.failures, tally.runs) == (3, 30)


def test_a_crash_that_maven_reports_after_its_totals_still_gets_passes(ci):
    totals = "[INFO] Results:\n[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n"
    ran = "[INFO] Running a.{0}\n[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, "
    ran += "Time elapsed: 1 s - in a.{0}\n"
    green = ran.format("ATest") + ran.format("BTest") + totals
    red = ran.format("ATest") + "[INFO] Running a.BTest\n" + totals
    red += "[ERROR] The forked VM terminated without properly saying goodbye. VM crash?\n"
    red += "[ERROR] Crashed tests:\n[ERROR] a.BTest\n"
    for log in [red, green, green] * 3:
        ci.report(read_report(BytesIO(log.encode())))
    assert ci.history.judge("a.BTest").call is Call.FLAKY


def test_a_pass_counts_after_an_earlier_maven_module_has_lost_its_tests(ci):
    def module(name, failures=0, failed=""):
        counts = f"[INFO] Tests run: 2, Failures: {failures}, Errors: 0, Skipped: 0"
        ran = f"[INFO] Running a.{name}\n{counts}, Time elapsed: 1 s - in a.{name}\n"
        return f"{ran}{failed}[INFO] Results:\n{counts}\n"

    failed = "[ERROR] adds(a.BTest)  Time elapsed: 1 s  <<< FAILURE!\njava.lang.AssertionError\n\n"
    for log in [module("ATest") + module("BTest", 1, failed), module("BTest")] * 3:
        ci.report(read_report(BytesIO(log.encode())))
    assert ci.history.judge("a.BTest.adds").call is Call.FLAKY


def test_a_class_has_not_passed_when_only_another_ran(ci):
    for _ in range(3):
        ci.report(Report("log", [Result("a.BTest", Outcome.FAILED, "No set-up", kind=Kind.ERROR)]))
        ci.report(Report("junit", [Result("a.BTestMore::adds", Outcome.PASSED)]))
    assert ci.history.judge("a.BTest").call is Call.BROKEN


def test_subclasses_that_fail_in_one_inherited_method_are_companions(ci):
    tests = ["a.GrpcTest::restarts", "a.NettyTest::restarts"]
    for failing in tests:
        failed = Result(failing, Outcome.FAILED, "AssertionError", java("Base.restarts"))
        run = ci.report(Report("junit", [failed]))
        passed = [Result(test, Outcome.PASSED) for test in tests]
        ci.report(Report("junit", passed), run=run.origin.run, attempt=2, commit=run.origin.commit)
    assert ci.history.judge("a.GrpcTest.restarts").companions == ("a.NettyTest.restarts",)
