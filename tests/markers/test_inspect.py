import pytest

from bot.markers.editing import inspect
from bot.markers.files import may_hold_tests
from bot.markers.survey import skips_in
from bot.markers.values import Presence, Reason, Target
from tests.markers.sources import URL, Memory

OTHER = "def test_other(): pass\n"


def test_a_test_and_its_hand_written_skip():
    project = Memory({"t/test_a.py": f"\n@skipIf(WIN, 'see {URL}')\ndef test_a(): pass\n"})
    found = project.inspect("t.test_a::test_a")
    assert (found.presence, found.path, found.line) == (Presence.PRESENT, "t/test_a.py", 2)
    assert (found.skip.ours, found.skip.conditional, found.skip.issue_url) == (False, True, URL)


@pytest.mark.parametrize("old", ["t/test_a.py::TestA::test_a", "t.test_gone.TestA::test_a[1]"])
def test_a_moved_test_is_followed_with_its_marker(old):
    project = Memory({"t/test_a.py": OTHER, "t/test_b.py": "class TestA:\n def test_a(s): 1\n"})
    project.disable("test_a")
    found = project.inspect(old)
    assert (found.moved_to, found.skip.ours) == ("t/test_b.py::TestA::test_a", True)


@pytest.mark.parametrize(
    "test", ["t/test_a.py::test_a", "t/test_gone.py::test_a", "t.test_a::test_a"]
)
def test_a_deleted_test_is_absent(test):
    assert Memory({"t/test_a.py": OTHER}).inspect(test).presence is Presence.ABSENT


@pytest.mark.parametrize(
    ("source", "test"),
    [
        ("def broken(", "t/test_a.py::test_a"),
        ("globals()[name] = make()", "t/test_a.py::test_a"),
        ("from library import *", "t/test_a.py::test_a"),
        ("from library import Base\nclass T(Base): pass", "t/test_a.py::T::test_a"),
        ("class Renamed:\n def test_a(s): 1", "t/test_a.py::T::test_a"),
        (OTHER, "submodule/test_a.py::test_a"),
        (OTHER, "t/test_a.py::flake8"),
        (OTHER, "t/test_a.py::test of another runner"),
        (OTHER, "test_a"),
    ],
)
def test_doubt_is_unknown(source, test):
    found = Memory({"t/test_a.py": source}).inspect(test)
    assert found.presence is Presence.UNKNOWN
    assert found.why


def test_past_the_read_limit_a_test_is_only_known_to_have_left_its_file():
    found = Memory({f"t/test_{n}.py": OTHER for n in range(200)}).inspect("t/test_1.py::test_a")
    assert (found.presence, found.left_its_file) == (Presence.UNKNOWN, True)


CSHARP = f"""
    class CartTest {{
      [Test]
      [Ignore("{URL}")]
      void Adds() {{}}
      [Test]
      void Removes() {{
      }}
    }}
"""
RUBY = f"""
    describe "cart" do
      it "removes one" do
      end
      # {URL}
      xit "adds one" do
      end
    end
"""


@pytest.mark.parametrize(
    ("skipped", "running", "framework"),
    [
        ("shop.CartTest::Adds()", "shop.CartTest::Removes", ""),
        ("cart_spec.rb::cart adds one", "cart_spec.rb::cart removes one", "rspec"),
    ],
)
def test_other_languages_are_not_edited_but_followed(skipped, running, framework):
    project = Memory({"src/test/shop/CartTest.cs": CSHARP, "cart_spec.rb": RUBY})
    assert project.refusal(running, framework=framework).reason is Reason.UNSUPPORTED_LANGUAGE
    assert project.inspect(skipped, framework=framework).skip.issue_url == URL
    assert inspect(project, Target(skipped, framework), URL + "1").skip is None
    found = project.inspect(running, framework=framework)
    assert (found.presence, found.skip) == (Presence.PRESENT, None)


def test_the_survey_of_a_python_file():
    source = f"""
        import unittest, pytest
        needs_gpu = pytest.mark.skipif(not GPU, reason="no GPU")

        @unittest.skip("test fails intermittently. tracked at "
                       "{URL}")
        def test_a(): pass

        @needs_gpu
        def test_b(): pass

        @unittest.skip("slow, not flaky")
        class TestC:
            # Flaky on Windows, see #12
            @pytest.mark.xfail(WINDOWS)
            def test_c(self): pass

            def test_d(self):
                "@unittest.skip"
                self.skipTest("flake8 is missing")
    """
    skips = skips_in("test_a.py", Memory({"a": source}).files["a"])
    assert [(s.test, s.line, s.issue_number, s.conditional, s.flaky) for s in skips] == [
        ("test_a.py::test_a", 4, 7, False, True),
        ("test_a.py::test_b", 8, None, True, False),
        ("test_a.py::TestC", 11, None, False, False),
        ("test_a.py::TestC::test_c", 14, 12, True, True),
        ("test_a.py::TestC::test_d", 19, None, False, False),
    ]


@pytest.mark.parametrize(
    ("path", "source", "test"),
    [
        ("p/a_test.go", f'package p\nfunc TestA(t *T) {{ t.Skip("{URL}") }}\n', "p::TestA"),
        ("a_test.cc", f"// {URL}\nTEST(A, DISABLED_B) {{}}", "A::B"),
        ("CMakeLists.txt", f"set_tests_properties(t PROPERTIES DISABLED ON) # {URL}", "t"),
        ("CartTest.cs", CSHARP, "CartTest.cs::Adds"),
        ("cart_spec.rb", RUBY, "cart_spec.rb::adds one"),
    ],
    ids=["go", "gtest", "ctest", "c#", "ruby"],
)
def test_the_survey_of_other_files(path, source, test):
    assert may_hold_tests(path)
    assert [(s.test, s.issue_url) for s in skips_in(path, source.encode())] == [(test, URL)]


def test_what_the_survey_passes_over():
    assert skips_in("test_a.py", b"@skip\ndef (") == []
    for path in ("src/latest.py", "tests/data.json", "vendor/a/a_test.go", "tests/helper.go"):
        assert not may_hold_tests(path)
