"""Secrets in what real pytest prints, alone and with a log that CI has masked."""

import os
import subprocess
import sys

import pytest

from bot.model.results import Outcome
from bot.reports.merging import merge
from bot.reports.reproduce import reproduce
from bot.runner.typed_names import NameIndex, resolve
from tests.redaction.invented import RANDOM, WORDS, invented
from tests.reports.reading import read, suite

PRINTED = """
import os, subprocess, sys, pytest
SECRET = os.environ["SHOP"]
class Config: password = SECRET
@pytest.fixture
def account(): return ("ci", SECRET)
def test_fixture(account): assert 6 * 7 == 41
def test_local():
    anything, many = SECRET, {str(n): SECRET for n in range(30)}
    assert "apple" == "pear"
def test_subprocess():
    subprocess.run(["false", "--shop", SECRET], check=True)
def test_shell():
    subprocess.run(f"false {SECRET}", shell=True, check=True)
def test_attribute(): assert Config.password == "x"
@pytest.mark.parametrize("password", [SECRET])
def test_parameter(password): assert not password
"""

MASKED_BY_CI = """
import os, pytest
SECRET = os.environ["SHOP"]
def test_prose(): raise OSError(f"account {SECRET} was refused, and so was {SECRET}")
def test_alone(): raise OSError(f"refused:\\n{SECRET}")
@pytest.mark.parametrize("shop", ["first", SECRET, "last"])
def test_case(shop): assert shop in ("first", "last")
"""


def run_pytest(folder, source, secret, *flags):
    (folder / "test_shop.py").write_text(source)
    env = {"SHOP": secret, "PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml", *flags]
    log = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout
    return log, (folder / "report.xml").read_text()


def failed(report):
    return [result for result in report.results if result.outcome is Outcome.FAILED]


@pytest.mark.parametrize("flags", [["-l"], ["-l", "--tb=short", "-vv"]])
def test_a_secret_that_does_not_look_like_one_is_left_out(tmp_path, flags):
    log, xml = run_pytest(tmp_path, PRINTED, WORDS, *flags)

    for report in (read(log), read(xml), merge([read(log), read(xml)])):
        assert len(report.results) == len(failed(report)) == 6
        assert not any(word in repr(report) for word in WORDS.split("-"))
        assert "(6 * 7) == 41" in repr(report) and "'apple' == 'pear'" in failed(report)[1].message


@pytest.fixture(scope="module")
def masked_by_ci(tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("ci"), MASKED_BY_CI, WORDS)


@pytest.mark.parametrize("mask", ["***", "****", "[MASKED]"])
def test_what_ci_masked_in_the_log_is_masked_in_the_xml(masked_by_ci, mask):
    log, xml = masked_by_ci
    assert WORDS in repr(read(xml))

    report = merge([read(log.replace(WORDS, mask)), read(xml)])

    assert WORDS not in repr(report)
    assert (len(report.results), len(failed(report))) == (5, 3)
    assert failed(report)[0].message == "OSError: account *** was refused, and so was ***"


def test_a_masked_line_is_found_by_the_line_above_it():
    xml = suite(
        f'<testcase classname="t" name="test_a"><failure message="OSError: refused:">'
        f"E   OSError: refused:\nE   {WORDS}\nE   try later</failure></testcase>"
    )
    log = (
        "=== test session starts ===\n=== FAILURES ===\n___ test_a ___\n"
        "E   OSError: refused:\nE   ***\nE   try later\n"
        "=== short test summary info ===\nFAILED t.py::test_a\n=== 1 failed in 0.1s ===\n"
    )

    [result] = merge([read(log), read(xml)]).results

    assert result.excerpt == "E   OSError: refused:\nE   ***\nE   try later"


def test_the_failing_one_of_several_random_cases_is_not_taken_for_a_retry(tmp_path):
    source = (
        "import os, pytest\nKEYS = os.environ['SHOP'].split()\n"
        "@pytest.mark.parametrize('shop', KEYS)\ndef test_a(shop): assert shop != KEYS[1]\n"
    )
    keys = [invented(seed=seed) for seed in range(3)]
    log, xml = run_pytest(tmp_path, source, " ".join(keys))

    for printed in (log, log.replace(keys[1], "***")):
        report = merge([read(printed), read(xml)])
        assert not any(key in repr(report) for key in keys)
        assert len({result.test for result in report.results}) == len(report.results) == 3
        [failure] = failed(report)
        command = reproduce(failure.test, "pytest", failure.file, [])
        assert command == "python -m pytest test_shop.py::test_a"


def test_the_runner_finds_a_test_by_its_masked_name():
    tests = [f"t.py::test_a[{RANDOM}]", "t.py::test_a[2]", f"t.py::test_b_1_{RANDOM}"]
    cases = "".join(f'<testcase classname="t" name="{test[6:]}"/>' for test in tests)
    masked = [result.test for result in read(suite(cases)).results]

    assert RANDOM not in str(masked)
    assert [NameIndex(tests).matches(name) for name in masked] == [[test] for test in tests]
    assert resolve("t.py::test_a[***]", tests) == ("t.py::test_a", tests[:2])


def test_a_command_matches_any_value_in_a_masked_title():
    title = f"logs in with {RANDOM} twice"
    [result] = read(suite(f'<testcase name="{title}"/>')).results

    assert reproduce(result.test, "jest", None, []) == "npx jest -t '^logs in with .* twice$'"
