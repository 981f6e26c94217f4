"""What a runner's summary holds beside its failed tests."""

import pytest

from tests.reports.reading import SAMPLES, read, sample


@pytest.mark.parametrize(
    ("name", "more", "words"),
    [
        ("pytest_verbose.log", "FAIL Required test coverage of 90% not reached.", "coverage"),
        ("jest.log", 'Jest: "global" coverage threshold for lines (90%) not met: 5%', "coverage"),
        ("vitest.log", "     Errors  1 error", "1 error"),
        ("playwright.log", "  1 error was not a part of any test, see above", "not a part"),
        ("unittest.log", "FAILED (failures=1, unexpected successes=1)", "unexpected"),
        ("cargo_quiet.log", "error: 9 targets failed:", "no failed test"),
    ],
)
def test_another_error_is_noticed(name, more, words):
    text = (SAMPLES / name).read_text()

    assert words in read(f"{text}\n{more}\n").other_error
    assert not sample(name).other_error


def test_another_gradle_task_that_failed_is_noticed():
    text = (SAMPLES / "gradle.log").read_text()

    assert "lint" in read(text.replace("FAILURE:", "> Task :lint FAILED\nFAILURE:")).other_error
    assert not sample("gradle.log").other_error


@pytest.mark.parametrize(("declared", "is_noticed"), [(1, False), (2, True)])
def test_xml_that_counts_more_failures_than_it_names_is_noticed(declared, is_noticed):
    case = '<testcase classname="a" name="b"><failure message="no"/></testcase>'

    report = read(f'<testsuite name="s" failures="{declared}">{case}</testsuite>')

    assert bool(report.other_error) == is_noticed
