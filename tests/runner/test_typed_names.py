import pytest

from bot.model.trials import Problem
from bot.runner.typed_names import resolve, tidy
from bot.runner.values import CannotRun

TESTS = [
    "tests/test_op.py::test_sketch[1.5-a::b]",
    "tests/test_op.py::test_sketch[2]",
    "tests/test_op.py::TestA::test_b",
    "tests/gpu/test_op.py::TestA::test_b",
]


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("test_sketch", TESTS[:2]),
        ("`test_sketch[2]`", TESTS[1:2]),
        (TESTS[0], TESTS[:1]),
        ("test_op.test_sketch", TESTS[:2]),
        ("./tests/test_op.py:test_sketch", TESTS[:2]),
        ("tests.test_op.TestA::test_b", TESTS[2:3]),
        ("tests\\gpu\\test_op.py::TestA::test_b", TESTS[3:]),
        ("python/tests/gpu/test_op.py::TestA::test_b", TESTS[3:]),
    ],
)
def test_spellings(name, cases):
    assert resolve(tidy(name), TESTS)[1] == cases


@pytest.mark.parametrize(
    ("name", "problem", "candidates"),
    [
        ("test_b", Problem.AMBIGUOUS, TESTS[2:]),
        ("tests/gpu/test_op.py", Problem.AMBIGUOUS, TESTS[3:]),
        ("test_Skecth", Problem.UNKNOWN, ["tests/test_op.py::test_sketch"]),
        ("test_sketch[3]", Problem.UNKNOWN, TESTS[:2]),
        ("test_unheard_of", Problem.UNKNOWN, []),
    ],
)
def test_candidates(name, problem, candidates):
    with pytest.raises(CannotRun) as raised:
        resolve(name, TESTS)

    assert (raised.value.problem, list(raised.value.candidates)) == (problem, candidates)


def test_a_name_from_a_crash_dump_finds_its_method():
    tests = ["t/test_a.py::TestA::test_b[1]", "t/test_c.py::TestA::test_b"]

    assert resolve("t/test_a.py::test_b", tests) == ("t/test_a.py::TestA::test_b", tests[:1])
