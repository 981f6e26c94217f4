"""Real pytest and unittest say which tests a marker stops."""

import os
import re
import subprocess
import sys

import pytest

from bot.markers.values import WIDER_THAN_ASKED
from bot.model import reproduce_commands
from tests.markers.sources import REASON, Memory

HERE = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]
ELSEWHERE = "windows" if HERE != "windows" else "linux"


def run(project, folder, *arguments):
    project.save(folder)
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def outcomes(project, folder):
    printed = run(project, folder, "pytest", "-v")
    return dict(re.findall(r"(?m)^(\S+::\S+) (?:<- \S+ )?(PASSED|SKIPPED|XFAIL|XPASS)", printed))


def assert_only(changed, before, after):
    assert set(changed) <= set(before)
    assert after == before | changed


def test_pytest_skips_only_the_subclass_or_base_that_was_named(tmp_path):
    project = Memory(
        {
            "test_base.py": """
                import pytest

                class TestBase:
                    def test_plain(self): assert self
                    def test_shared(self):
                        '''Its docstring stays first.'''
                    @pytest.mark.parametrize("n", [1, 2])
                    def test_rows(self, n, tmp_path):
                        assert tmp_path.exists()

                class TestMiddle(TestBase):
                    size = 2

                class TestLeaf(TestMiddle):
                    size = 3

                def test_function():
                    pass
            """,
            "test_far.py": """
                import test_base
                from test_base import test_function

                class TestFar(test_base.TestLeaf):
                    class TestNested:
                        def test_inner(self):
                            pass
            """,
        }
    )
    before = outcomes(project, tmp_path)
    skipped = [
        "test_base.py::TestBase::test_shared",
        "test_base.py::TestMiddle::test_plain",
        "test_base.py::TestLeaf::test_shared",
        "test_far.py::TestFar::test_plain",
        "test_far.py::TestFar::TestNested::test_inner",
        "test_far.py::test_function",
    ]
    for test in skipped:
        project.disable(test)
    row = "test_base.py::TestBase::test_rows[2]"
    project.disable(row, cases=[row])
    project.disable("test_far.TestFar::test_rows[1]", xfail=True)
    project.disable("test_base.py::TestMiddle::test_rows", platform=ELSEWHERE)

    xpassed = {f"test_far.py::TestFar::test_rows[{n}]": "XPASS" for n in (1, 2)}
    changed = dict.fromkeys([*skipped, row], "SKIPPED") | xpassed
    assert_only(changed, before, outcomes(project, tmp_path))


def test_pytest_skips_only_the_parameter_or_platform(tmp_path):
    project = Memory(
        {
            "test_a.py": """
                import pytest as pt
                from pytest import mark
                SIZES = [1, 2]

                @mark.parametrize("a, b", [(1, "x"), [2, "y"], (3, (None)), ([4], -1.5)])
                def test_pairs(a, b): pass

                @mark.parametrize("a", [
                    pt.param(1), pt.param(2, id="two"),
                    pt.param(3, marks=mark.filterwarnings("ignore")),
                    pt.param(4, marks=[mark.filterwarnings("ignore")]), 5,
                ])
                def test_params(a): pass

                @mark.parametrize("a", [1, 2], ids=["one", "two"])
                @mark.parametrize(("b",), [("x-y",), ("é",)])
                def test_stacked(a, b):
                    pass

                @mark.parametrize("a", range(2))
                @mark.parametrize("b", ["x", "y"])
                def test_row_of_stacked(a, b): pass

                @mark.parametrize("n", SIZES)
                def test_shared_rows(n):
                    pass

                @mark.parametrize("n", SIZES)
                def test_same_rows(n): pass

                def test_here(): pass
                def test_elsewhere(): pass

                class TestStatic:
                    @staticmethod
                    def test_static(): pass
            """
        }
    )
    before = outcomes(project, tmp_path)
    changed = {}
    for name, cases in {
        "test_pairs": ["2-y", "3-None", "a3--1.5"],
        "test_params": ["1", "two", "3", "4"],
        "test_stacked": [r"\xe9-two"],
        "test_row_of_stacked": ["y-0", "y-1"],
        "test_shared_rows": ["2"],
    }.items():
        ids = [f"test_a.py::{name}[{case}]" for case in cases]
        assert project.disable(ids[0], cases=ids).cases == tuple(ids)
        changed |= dict.fromkeys(ids, "SKIPPED")
    project.disable("test_here", platform=HERE)
    project.disable("test_elsewhere", platform=ELSEWHERE)
    project.disable("test_static")

    changed |= {
        f"test_a.py::{name}": "SKIPPED" for name in ("test_here", "TestStatic::test_static")
    }
    assert_only(changed, before, outcomes(project, tmp_path))


def test_an_xfail_lets_a_test_fail_or_pass_even_under_strict_settings(tmp_path):
    project = Memory(
        {
            "pytest.ini": "[pytest]\nxfail_strict = true\n",
            "test_a.py": "def test_red(): assert False\ndef test_green(): pass\n",
        }
    )
    project.disable("test_red", xfail=True)
    project.disable("test_green", xfail=True)

    assert list(outcomes(project, tmp_path).values()) == ["XFAIL", "XPASS"]


def test_unittest_skips_only_what_was_named(tmp_path):
    project = Memory(
        {
            "test_a.py": """
                from unittest import IsolatedAsyncioTestCase, TestCase

                class Mixin:
                    def test_mixed(self): pass
                    async def check(self): pass

                class A(Mixin, TestCase):
                    def test_own(self): pass
                    def test_called(self):
                        pass
                    def test_caller(self): self.test_called()

                class B(Mixin, TestCase):
                    pass

                class Slow(IsolatedAsyncioTestCase):
                    async def test_wait(self): pass

                class Slower(Slow):
                    pass
            """
        }
    )
    skipped = ["A.test_own", "A.test_called", "B.test_mixed", "Slower.test_wait"]
    for test in skipped:
        project.disable(f"test_a.{test}", framework="unittest")
    project.disable("test_a.A::test_mixed", platform=ELSEWHERE)

    printed = run(project, tmp_path, "unittest", "-v")

    assert sorted(
        re.findall(rf"test_a\.(\S+)\) ... skipped '{re.escape(REASON)}'", printed)
    ) == sorted(skipped)
    assert "Ran 7 tests" in printed
    assert "pytest" not in project.text("test_a.py")


EXPANDED = """
    import unittest
    import ddt
    from absl.testing import parameterized as absl
    from parameterized import parameterized, parameterized_class

    class Expand(unittest.TestCase):
        @parameterized.expand([("eur",), ("usd",)])
        def test_format(self, currency): pass
        def test_format_plain(self): pass

    @ddt.ddt
    class Data(unittest.TestCase):
        @ddt.data((1, 2), (3, 4))
        @ddt.unpack
        def test_sum(self, a, b): pass

    class Named(absl.TestCase):
        @absl.named_parameters(("small", 1), ("big", 2))
        def test_size(self, n): pass
        @absl.parameters(1, 2)
        def test_count(self, n): pass

    @parameterized_class("n", [(1,), (2,)])
    class Whole(unittest.TestCase):
        def test_a(self): pass
        def test_b(self): pass
"""


@pytest.mark.parametrize("imports", ["", "import pytest"])
def test_a_test_that_a_decorator_makes_is_skipped_with_its_siblings(tmp_path, imports):
    project = Memory({"test_a.py": f"    {imports}{EXPANDED}"})
    before = outcomes(project, tmp_path)
    made = ["Expand::test_format_1_usd", "Data::test_sum_2__3__4_", "Named::test_size_big"]
    for test in (*made, "Named::test_count0", "Whole_1::test_a"):
        assert f"test_a.py::{test}" in before
        assert (
            project.disable(f"test_a.py::{test}", framework="pytest").notes[0] == WIDER_THAN_ASKED
        )
    untouched = ("test_format_plain", "test_b")
    changed = {test: "SKIPPED" for test in before if not test.endswith(untouched)}
    assert_only(changed, before, outcomes(project, tmp_path))


def test_the_group_that_xdist_adds_is_no_part_of_the_id(tmp_path):
    source = """
        import pytest
        def test_a(): pass
        @pytest.mark.parametrize("to", ["a@b", "c"])
        def test_b(to): pass
    """
    project = Memory({"test_a.py": source})
    before = outcomes(project, tmp_path)
    project.disable("test_a.py::test_a@slow db")
    project.disable("test_a::test_b[a@b]@db", cases=["test_a::test_b[a@b]@db"])
    changed = {"test_a.py::test_a": "SKIPPED", "test_a.py::test_b[a@b]": "SKIPPED"}
    assert_only(changed, before, outcomes(project, tmp_path))
    for test in changed:
        for spelt in (test, f"{test}@db"):
            assert reproduce_commands.pytest(spelt, None, False)[-1] == test
