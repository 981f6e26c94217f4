"""The test that is accused is the one that failed, and a retry is read as what it was."""

import gzip
import io
import shutil
import subprocess

import pytest

from bot.model.results import RETRIED
from bot.reports import limits
from bot.reports.bundles import read_bundle
from bot.reports.logs.scanning import _Scanner
from bot.reports.merging import merge
from tests.reports.reading import SAMPLES, failures, outcomes, read, sample, suite

F, P = "failed", "passed"

GO_TESTS = {
    "race": """
        var hits int
        func TestCount(t *testing.T) {
            t.Parallel(); <-started; <-started
            done := make(chan bool)
            go func() { hits++; close(done) }()
            hits++
            <-done; close(raced)
        }
        var started, raced = make(chan bool), make(chan bool)
        func TestIdle(t *testing.T) { t.Parallel(); started <- true; <-raced }
        func TestWrong(t *testing.T) { t.Parallel(); started <- true; <-raced; t.Error("no sum") }
    """,
    "late": """
        var next = make(chan bool)
        func TestFeed(t *testing.T) { go func() { <-next; t.Errorf("late") }() }
        func TestIdle(t *testing.T) { close(next); select {} }
    """,
    "lock": """
        func TestIdle(t *testing.T) { t.Parallel() }
        func TestHang(t *testing.T) { select {} }
    """,
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize("flags", [[], ["-v"], ["-json"]])
def test_go_accuses_no_bystander(tmp_path, flags):
    (tmp_path / "go.mod").write_text("module shop\ngo 1.19\n")
    for name, source in GO_TESTS.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a_test.go").write_text(f'package {name}\nimport "testing"\n{source}')
    command = ["go", "test", "-race", "-parallel=4", "-timeout=5s", *flags, "./..."]

    found = failures(read(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout))

    assert {test: one.message[:18] for test, one in found.items()} == {
        "shop/race::TestCount": "WARNING: DATA RACE",
        "shop/race::TestWrong": "no sum",
        "shop/late::TestFeed": "panic: Fail in gor",
        "shop/lock::TestHang": "panic: test timed ",
    }


@pytest.mark.parametrize("name", ["gotestsum_bystanders.log", "gotestsum_bystanders.xml"])
def test_gotestsum_accuses_no_bystander(name):
    report = sample(name)

    accused = {test.partition("::")[2] for test in failures(report)}
    assert accused == {"TestCount", "TestWrong", "TestFeed", "TestHang"}
    assert outcomes(report, "TestFeed") == [F]


@pytest.mark.parametrize(
    ("why", "trouble"),
    [
        ("Failed test dependencies: db", ""),
        ("Unable to find executable: b", "b was not run: Unable"),
    ],
)
def test_ctest_accuses_no_test_that_was_not_run(why, trouble):
    report = read(
        f"    Start 2: b\n{why}\n2/2 Test #2: b ....***Not Run   0.00 sec\n"
        "0% tests passed, 1 tests failed out of 1"
    )

    assert (outcomes(report, "b"), report.trouble[:21]) == (["skipped"], trouble)


def test_records_with_no_name_are_only_counted():
    report = read(suite('<testcase><failure message="no"/></testcase><testcase name=""/>'))

    assert (report.results, report.unnamed_passes) == ([], 1)
    assert report.trouble == "A test with no name failed: no"


@pytest.mark.parametrize("runner", ["vitest tests", "Mocha Tests", "rspec"])
def test_where_a_test_has_one_record_a_second_is_a_namesake(runner):
    record = '<testcase classname="a.js" name="works">{}</testcase>'
    report = read(
        f'<testsuite name="{runner}">{record.format("<failure/>")}{record.format("")}</testsuite>'
    )

    assert (outcomes(report, "works"), outcomes(report, "[namesake]")) == ([F], [P])


def test_flank_marks_a_test_that_passed_late():
    report = read(
        suite('<testcase name="a" flaky="true"><failure>x</failure><failure/></testcase>')
    )

    assert outcomes(report, "a") == [F, F, P]


@pytest.mark.parametrize(
    ("words", "attempts"),
    [
        ("PASSED RERUN PASSED ERROR", [F, F]),
        ("PASSED RERUN PASSED", [F, P]),
        ("SUBFAILED[a] RERUN SUBPASSED[a] PASSED", [F, P]),
        ("SUBFAILED[a] RERUN SUBFAILED[a] FAILED", [F, F]),
        ("RERUN RERUN PASSED", [F, F, P]),
    ],
)
def test_pytest_gives_one_attempt_several_words(words, attempts):
    lines = "".join(f"t.py::test_a {word} [ 50%]\n" for word in words.split())

    assert outcomes(read(f"=== test session starts ===\n{lines}"), "test_a") == attempts


@pytest.mark.parametrize(
    ("declared", "names", "attempts"),
    [(2, "aab", [F, P]), (3, "aab", [F, P]), (9, "aba", [F, P]), (4, "abab", [P, P])],
)
def test_pytest_xml_whose_count_is_raised_by_subtests(declared, names, attempts):
    records = "".join(f'<testcase classname="t" name="{name}"/>' for name in names)
    report = read(f'<testsuite name="pytest" tests="{declared}">{records}</testsuite>')

    assert outcomes(report, "::a") == attempts


@pytest.mark.parametrize("name", ["pytest_reruns.log", "pytest_reruns.xml"])
def test_a_test_that_failed_to_the_end_has_its_error_from_the_start(name):
    messages = [one.message for one in sample(name).results if one.test.endswith("::test_bad")]

    assert len(messages) > 1
    assert len(set(messages)) == 1
    assert messages[0] != RETRIED


def test_regrtest_tells_a_failure_briefly_and_runs_it_again():
    brief = (
        "test test_a failed -- Traceback (most recent call last):\n"
        '  File "Lib/test/test_a.py", line 3, in test_b\nKeyError: 1\n\ntest_a failed (1 error)\n'
    )
    again = (
        "Re-running test_a in verbose mode (matching: test_b)\n"
        "test_b (test.test_a.A.test_b) ... ok\n\nRan 1 test in 0.1s\n\nOK"
    )

    assert outcomes(read(brief + again), "test.test_a.A::test_b") == [F, P]
    assert failures(read(brief))["test_a::test_b"].message == "KeyError: 1"


def test_a_failed_class_fixture_has_one_id_whenever_it_ran():
    report = read(
        '<testsuite name="unittest.suite._ErrorHolder-20260105101112">'
        '<testcase classname="" name="tearDownClass (t.A)"><error/></testcase></testsuite>'
    )

    assert list(failures(report)) == ["t.A::tearDownClass"]


def test_maven_log_that_was_copied_from_the_actions_page():
    text = (SAMPLES / "surefire_flakes.log").read_text()
    copied = text.replace("[ERROR] ", "Error:  ").replace("[WARNING] ", "Warning:  ")

    assert outcomes(read(copied), "") == outcomes(read(text), "")
    assert set(failures(read(copied))) == set(failures(read(text)))


CRASH = """=== test session starts ===
t.py .Fatal Python error: Aborted

Current thread 0x01 (most recent call first):
  File "t.py", line 3 in test_b
"""


def test_a_crash_among_dots_takes_its_class_from_the_rest_of_the_job():
    again = "=== test session starts ===\nt.py::TestA::test_b[1] PASSED\n=== 1 passed in 1s ==="
    xml = read(
        suite(
            '<testcase classname="t.TestA" name="test_b[1]"/>'
            '<testcase classname="t.TestA" name="test_b[2]"/>'
        )
    )

    for report in (read(CRASH + again), merge([xml, read(CRASH)])):
        assert (report.died_in, report.warnings) == ("t.py::TestA::test_b", [])


def test_a_flood_of_short_lines_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(_Scanner, "scan", lambda *_, **__: pytest.fail("it was scanned"))

    bundle = read_bundle(io.BytesIO(gzip.compress(b"ok\n" * 2_000_000)), "flood.gz")

    assert "more than 1,000,000 lines" in bundle.problems[0]
    with pytest.raises(limits.Unreadable, match="lines"):
        read(b".\r" * 2_000_000)


def test_plain_records_are_read_in_bulk_as_they_are_one_by_one():
    records = "".join(f'<testcase classname="c" name="t{n}" time="0,5"/>\n' for n in range(9))
    text = suite(
        f"{records}<!-- {records} --><system-out><![CDATA[{records}]]></system-out>&{records}"
    )

    assert len(read(text).results) == 18
    assert read(text) == read(text.replace('" name', '"  name'))
