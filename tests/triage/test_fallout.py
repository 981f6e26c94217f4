import io

import pytest

from bot.model.names import short_name
from bot.model.results import Ending, Kind, Report
from bot.model.runs import Trust
from bot.model.verdicts import Call, Role
from bot.reports.reading import read_report
from tests import fallout
from tests.triage.ci import CI, ERROR, OTHER, all_of, key

POISONED = {10: ERROR} | all_of([11, 12, 14, 15, 16, 19, 20, 21, 22, 23, 24, 40], OTHER)
SCATTERED = all_of(range(1, 60, 4), OTHER)


def test_only_the_head_of_a_chain_is_accused(ci):
    ci.flake(POISONED)
    assert ci.calls() == {10: Call.FLAKY}
    assert ci.roles(40) == [Role.FALLOUT]
    assert ci.judge(10).companions == ()
    assert ci.history.incidents() == []


def test_a_failure_far_from_a_chain_stands_by_itself(ci):
    ci.flake(POISONED | {50: "assert 1 == 2"})
    assert ci.calls() == {10: Call.FLAKY, 50: Call.FLAKY}


def test_a_row_of_unlike_failures_is_a_chain_only_if_it_ends_in_a_crash(ci):
    row = {10 + n: f"Error: {word}" for n, word in enumerate(["red", "green", "blue", "pink"])}
    ci.run(row, dies=14)
    assert ci.calls() == {10: Call.SUSPECT}
    ci.flake(row, job="mac")
    assert ci.calls() == dict.fromkeys(row, Call.FLAKY)


@pytest.mark.parametrize("log", [fallout.nose_log, fallout.pytest_log])
def test_fallout_in_a_log(ci, log):
    run = ci.report(read_report(io.BytesIO(log().encode())))
    assert len(run.failures) > 9
    accused = [f for f in run.failures if ci.history.judge(f.test).call is not Call.HEALTHY]
    assert [short_name(failure.case) for failure in accused] == ["test_countsketch"]


def test_an_outage_is_one_incident_that_accuses_nobody(ci):
    ci.flake(SCATTERED)
    [first] = ci.history.incidents()
    ci.flake({2: OTHER})
    ci.run(SCATTERED, job="mac")
    ci.green(2, job="mac")
    [incident] = ci.history.incidents()
    assert (incident.key, len(incident.runs), incident.tests_hit) == (first.key, 2, 15)
    assert incident.over_at is None
    over = ci.green(job="mac")
    assert ci.history.incidents()[0].over_at == over.origin.finished_at
    assert ci.calls() == {}


def test_where_one_error_takes_over_midway_its_first_test_is_only_a_suspect(ci):
    for _ in range(3):
        ci.flake(all_of(range(20, 60)))
    assert ci.calls() == {20: Call.SUSPECT}
    assert len(ci.history.incidents()) == 1


def test_a_pull_request_that_breaks_everything_is_no_incident(ci):
    ci.retry(ci.pull(1, SCATTERED), SCATTERED)
    ci.pull(2, SCATTERED, trust=Trust.FORK)
    assert ci.history.incidents() == []
    ci.pull(3, SCATTERED)
    assert len(ci.history.incidents()) == 1


def test_lost_runners_are_an_incident_only_in_numbers(ci):
    lost = Report("log", trouble="The runner was lost", trouble_kind=Kind.INFRASTRUCTURE)
    for _ in range(3):
        assert ci.history.incidents() == []
        ci.report(lost)
    assert [incident.message for incident in ci.history.incidents()] == ["The runner was lost"]


def test_neighbours_that_fail_together_are_companions(ci):
    ci.flake(all_of([11, 12, 13]))
    assert ci.judge(12).companions == (key(11), key(13))


def test_a_few_scattered_like_failures_must_recur(ci):
    ci.flake(all_of([5, 25, 45]))
    assert set(ci.calls().values()) == {Call.SUSPECT}
    ci.flake(all_of([5, 25, 45]))
    assert ci.judge(5).companions == (key(25), key(45))


def test_assertions_that_coincide_once_are_not_companions(ci):
    ci.flake(all_of([5, 25], "assert 1 == 2"))
    assert (ci.call(5), ci.judge(5).companions) == (Call.FLAKY, ())


def test_a_suite_that_is_killed_in_one_test_after_another_is_dying(ci):
    ci.flake(None, dies=50, ending=Ending.KILLED)
    assert ci.calls() == {50: Call.SUSPECT}
    for number in (53, 50, 57):
        ci.flake(None, dies=number, ending=Ending.KILLED)
    [incident] = ci.history.incidents()
    assert (incident.kind, incident.tests_hit, ci.calls()) == ("dying-suite", 3, {})


def test_memory_errors_in_one_test_after_another_are_a_dying_suite(ci):
    for number in (50, 53, 57):
        ci.flake({number: "MemoryError"}, kind=Kind.OOM)
    assert [incident.kind for incident in ci.history.incidents()] == ["dying-suite"]
    assert ci.calls() == {}


def test_a_long_unbroken_row_is_a_chain_whatever_it_says(ci):
    ci.flake({20 + n: f"Error: {letter}z" for n, letter in enumerate("ghijklmnop")})
    assert ci.calls() == {20: Call.FLAKY}


def test_a_small_suite_can_have_an_outage():
    ci = CI(tests=6)
    ci.flake(all_of(range(6)))
    assert (ci.calls(), len(ci.history.incidents())) == ({}, 1)


def test_a_test_that_keeps_crashing_is_not_hidden_by_other_crashes(ci):
    for number in (50, 50, 20, 50, 30, 50):
        ci.flake(None, dies=number)
    assert ci.call(50) is Call.FLAKY
