import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.names import short_name
from bot.reports.reading import read_report
from bot.triage.signatures import BLANK, signature
from tests.triage.ci import CI


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 1 == 2", "AssertionError: assert -30.5 == 1e-05\n +  where 1 = f()"),
        ("assert [1, 2] == [3]", "assert [] == [[4], [5, 'x']]"),
        ("assert 'abc' == 'x'", "E   AssertionError: assert 'qrs...' == \"it's\""),
        ("KeyError: 'item_1'", "KeyError: 'item_9431'"),
        ("OSError: no '/tmp/pytest-1/a.txt'", r"OSError: no 'C:\Temp\b.txt'"),
        ("requests.exceptions.HTTPError: 503 for http://a/1", "HTTPError: 503 for https://b/x?y"),
        ("Error: <Lock at 0x7f3a> after 950ms", "Error: <Lock at 0x1bc0> after 1.2s"),
        ("Error: job 3f2a9c1 lost", "Error: job 88e01bd lost"),
        ("Error: at 2026-03-02T10:00:01", "Error: at 2027-11-12T23:59:59.25"),
        ('failed on setup with "RuntimeError: no db"', "RuntimeError: no db"),
        ("AssertionError: \nItems are not equal:\n1", "AssertionError: Items are not equal:"),
        ("Not equal:\nexpected: 'a'\nactual: 'b'", "Not equal:\nexpected: 'c'\nactual: 'd'"),
        ("Error: job *** lost at /a/***/b", "Error: job 17 lost at /a/b"),
        ("op_test.go:12: got 3, want 4", "op_test.go:98: got 5, want 4"),
    ],
)
def test_alike(one, other):
    assert signature(one) == signature(other)


def test_different_errors_differ():
    errors = [
        "assert 1 == 2",
        "assert 1 < 2",
        "AssertionError: cache is cold",
        "KeyError: 'user'",
        "KeyError: 'token'",
        "ValueError: 'user'",
        "MemoryError",
        "Received unexpected error:\nthe broker is not ready yet",
        "Received unexpected error:\nno such column: price",
        "Ошибка: нет связи",
        "Ошибка: нет места",
        "",
    ]
    assert len({signature(error) for error in errors}) == len(errors)


def test_stored_signatures_keep_their_value():
    assert signature("KeyError: 'item_1'") == "1:c9a8222809b0fe36"
    assert signature(" \n") == BLANK


def test_excerpt_stands_in_for_a_missing_message():
    assert signature("", "  x = d[k]\nE   KeyError: 'a'\n\nt.py:3: here") == signature(
        "KeyError: 'a'"
    )


@given(st.text(), st.integers(), st.integers())
def test_numbers_never_matter(text, one, other):
    assert signature(f"Error: got {one} \n{text}") == signature(f"Error: got {other} \n")
    assert signature(text).startswith(BLANK)


SUITE = """
import pytest, unittest
@pytest.fixture
def db(): raise RuntimeError("no db on port 5432")
def test_numbers(): assert len([1]) == 2
def test_strings(): assert "a" * 200 == "b" * 200
def test_message(): assert False, "cache is cold\\nand empty"
def test_raises(): {}["item_1"]
def test_bare(): raise MemoryError
def test_setup(db): pass
def test_approx(): assert 1.1 == pytest.approx(1.0)
def test_fail(): pytest.fail("gave up after 3 tries")
def test_chained():
    try: {}[1]
    except KeyError as error: raise ValueError("bad row") from error
class TestOld(unittest.TestCase):
    def test_equal(self): self.assertEqual([1, 2], [3])
"""


@pytest.mark.parametrize("traceback", ["auto", "short", "native"])
def test_xml_and_log_of_one_pytest_run_agree(tmp_path, traceback):
    (tmp_path / "test_it.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-v", f"--tb={traceback}", "--junitxml=out.xml"]
    with (tmp_path / "out.log").open("wb") as log:
        subprocess.run(
            command, cwd=tmp_path, stdout=log, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        )

    def signatures(name):
        with (tmp_path / name).open("rb") as stream:
            run = CI().report(read_report(stream))
        return {short_name(failure.case): failure.signature for failure in run.failures}

    assert signatures("out.xml") == signatures("out.log")
    assert len(set(signatures("out.log").values()) - {BLANK}) == 10
