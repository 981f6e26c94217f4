import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.markers.values import WIDER_THAN_ASKED, Presence, Reason
from tests.markers.sources import Memory

TESTS = """
    #include <gtest/gtest.h>
    // TEST(Math, Add) { is only a comment here.
    TEST(Math, Add) {
      EXPECT_STRNE("}", R"(TEST(Math, Sub) {)");
    }
    TEST(Math, Sub) { SUCCEED(); }
    TEST(Math,
         Mul)
    {
        SUCCEED();
    }
    TEST(Math, Div) {
    }
    TEST(Text, Add) {}
    TEST(Text, Cut) {}
    class Sized : public testing::TestWithParam<int> {};
    TEST_P(Sized, Fits) {
      SUCCEED();
    }
    INSTANTIATE_TEST_SUITE_P(Small, Sized, testing::Values(1, 2));
"""
LISTS = """
    cmake_minimum_required(VERSION 3.16)
    project(shop CXX)
    enable_testing()
    find_package(GTest REQUIRED)
    add_executable(all_tests math_test.cc)
    target_link_libraries(all_tests GTest::gtest_main)
    function(shop_test name)
      add_test(NAME ${name} COMMAND all_tests)
    endfunction()
    # add_test(NAME cpu COMMAND nothing)
    add_test(NAME cpu COMMAND all_tests)
    ADD_TEST(NAME gpu
             COMMAND all_tests)
    if(UNIX)
      set_tests_properties(gpu PROPERTIES ENVIRONMENT "DEVICE=gpu")
    endif()
    add_test(NAME text COMMAND all_tests --gtest_filter=Text.*)
    add_test(old all_tests)
    add_test(NAME portable COMMAND all_tests)
    shop_test(wrapped)
    shop_test(filtered)
"""
CTEST = [
    ("old", {}),
    ("wrapped", {}),
    ("portable", {"platform": "windows"}),
    ("gpu", {"gtest_case": "Text.Add"}),
    ("gpu", {"gtest_case": "Text::Cut"}),
    ("text", {"gtest_case": "Text.Add"}),
    ("filtered", {"gtest_case": "Text.Cut"}),
]


def shop():
    return Memory({"math_test.cc": TESTS, "CMakeLists.txt": LISTS})


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("cmake") and shutil.which("c++") and Path("/usr/include/gtest").exists()),
    reason="CMake, a C++ compiler or GoogleTest is not installed",
)
def test_gtest_and_ctest_skip_only_what_was_named(tmp_path):
    project = shop()
    project.disable("Math::Add")
    project.disable("Sub")
    project.disable("Math.Mul", platform="linux")
    project.disable("Math.Div", platform="windows")
    project.disable("Small/Sized::Fits/1", framework="gtest")
    for test, details in CTEST:
        project.disable(test, **details)
    project.save(tmp_path)

    for command in ("cmake -B build", "cmake --build build", "ctest --test-dir build -V"):
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    passed = {
        name: set(re.findall(rf"(?m)^{number}: \[ +OK \] (\S+)", done.stdout))
        for number, name in re.findall(r"Test +#(\d+): (\w+) \.+ +Passed", done.stdout)
    }
    rest = {"Math.Div", "Text.Add", "Text.Cut", "Small/Sized.Fits/0"}
    assert passed == {
        "cpu": rest,
        "portable": rest,
        "gpu": rest - {"Text.Add", "Text.Cut"},
        "filtered": rest - {"Text.Cut"},
        "text": {"Text.Cut"},
    }


@pytest.mark.parametrize("order", [1, -1])
def test_ctest_markers_lift_in_either_order(order):
    project = shop()
    for test, details in CTEST:
        project.disable(test, **details)
    for test, details in CTEST[::order]:
        project.enable(test, **details)
    assert project.files == shop().files


def test_skips_that_people_wrote_are_lifted():
    project = Memory(
        {
            "a_test.cc": 'TEST(A, DISABLED_B) {}\nTEST(A, C) {\n  GTEST_SKIP()\n << "a; b";\n}\n',
            "CMakeLists.txt": "add_test(t t)\nset_property(TEST t PROPERTY DISABLED ON)\n",
        }
    )
    for test in ("A.B", "A.C", "t"):
        assert project.refusal(test).reason is Reason.ALREADY_DISABLED
        project.enable(test)
    assert list(project.files.values()) == [b"TEST(A, B) {}\nTEST(A, C) {\n}\n", b"add_test(t t)\n"]


def test_a_discovered_ctest_target_is_its_gtest_case():
    assert list(shop().disable("Math.Add", framework="ctest").files) == ["math_test.cc"]


@pytest.mark.parametrize("name", ["All/Sized.Fits/2", 'All/Sized.Fits/(1, "a")', "Math.Add<int>"])
def test_a_target_named_by_its_value_is_not_taken_for_an_index(name):
    edit = shop().disable(name, framework="ctest", cases=[name])

    assert b"current_test_info" not in edit.files["math_test.cc"]
    assert (edit.cases, edit.notes) == ((), (WIDER_THAN_ASKED,))


def test_refusals():
    assert shop().refusal("Add").candidates == ("Math::Add", "Text::Add")
    assert shop().refusal("made", framework="ctest").reason is Reason.GENERATED
    for source, reason in [
        ("TEST(A, B) { {", Reason.DOES_NOT_PARSE),
        ("MAKE(A, B)", Reason.GENERATED),
    ]:
        assert Memory({"a_test.cc": source}).refusal("A.B").reason is reason
    assert Memory({"CMakeLists.txt": "add_test(t"}).refusal("t").reason is Reason.DOES_NOT_PARSE


def test_absent_only_when_nothing_could_make_the_test():
    assert shop().inspect("Math.Gone", framework="gtest").presence is Presence.ABSENT
    assert shop().inspect("gone", framework="ctest").presence is Presence.UNKNOWN
    plain = Memory({"CMakeLists.txt": "add_test(t t)\n"})
    assert plain.inspect("gone", framework="ctest").presence is Presence.ABSENT


def test_in_a_large_project_the_name_leads_to_the_file():
    crowd = {f"p{n}/{name}": "" for n in range(150) for name in ("CMakeLists.txt", "a_test.cc")}
    project = Memory(
        crowd
        | {"ops/CMakeLists.txt": "cc_test(conv_test)\n", "ops/conv_test.cc": "TEST(Conv, A) {}"}
    )
    project.disable("conv_test", framework="ctest")
    project.disable("Conv.A", framework="gtest", platform="linux")
    assert set(project.reads) == {"ops/CMakeLists.txt", "ops/conv_test.cc"}
    assert project.refusal("Pool.A", framework="gtest").reason is Reason.TOO_MANY_FILES


def test_a_last_line_without_a_newline_stays_so():
    project = Memory({"CMakeLists.txt": "add_test(t t)"})
    project.disable("t", gtest_case="A.B")
    project.enable("t")
    assert project.text("CMakeLists.txt") == "add_test(t t)"
