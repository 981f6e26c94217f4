import shutil
import subprocess

import pytest

from bot.config.reading import read_config
from bot.errors import BadInput
from bot.model.trials import Problem
from bot.runner.bisecting import bisect
from bot.runner.output import rerun_text
from bot.runner.repeating import repeat
from bot.runner.values import CannotRun, RunPlan

GO = """package sum

import ("os"; "strconv"; "testing"; "time")

var dirty bool

func TestPollutes(t *testing.T) { dirty = true }
func TestVictim(t *testing.T) { if dirty { t.Fatal("dirty") } }
func TestSkips(t *testing.T) { t.Skip("no GPU") }
func TestOdd(t *testing.T) {
    seed, _ := strconv.Atoi(os.Getenv("FLAKYBOT_SEED"))
    t.Run("a+b", func(t *testing.T) { if seed%2 == 1 { t.Errorf("odd seed %d", seed) } })
}
func TestDies(t *testing.T) {
    if os.Getenv("FLAKYBOT_SEED") == "1" { panic("boom") }
    if os.Getenv("FLAKYBOT_SEED") == "2" { time.Sleep(time.Hour) }
}
"""
CPP = """
#include <gtest/gtest.h>
#include <cstdlib>
static bool dirty;
static int seed() { return atoi(getenv("FLAKYBOT_SEED")); }
TEST(Sum, Pollutes) { dirty = true; }
TEST(Sum, Victim) { EXPECT_FALSE(dirty); }
TEST(Sum, Odd) { EXPECT_EQ(seed() % 2, 0); }
TEST(Sum, Skips) { GTEST_SKIP() << "no GPU"; }
TEST(Sum, DISABLED_Off) {}
TEST(Sum, Dies) { if (seed() == 1) abort(); }
struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Fits) { EXPECT_LT(GetParam(), 2); }
INSTANTIATE_TEST_SUITE_P(All, Sized, testing::Values(1, 2));
"""
CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(sum CXX)
find_package(GTest REQUIRED)
enable_testing()
add_executable(sum sum.cc)
target_link_libraries(sum GTest::gtest_main)
add_test(NAME odd+ COMMAND sum --gtest_filter=Sum.Odd)
add_test(NAME dies COMMAND sum --gtest_filter=Sum.Dies)
add_test(NAME off COMMAND sum)
set_tests_properties(off PROPERTIES DISABLED TRUE)
"""


def once(project, test, seed="3", **how):
    driver = project.driver(test, seeds=[seed], **how)
    return driver.run(RunPlan(driver.setup.pinned))


def assert_odd_seeds_fail(project, test, words):
    driver = project.driver(test)

    tally = repeat(driver, 8, 1)

    (failures,) = tally.causes.values()
    assert 0 < tally.failed < tally.runs == 8 and words in failures[0].message
    assert all(replay.failed == replay.runs == 5 for replay in tally.replays)
    shown = project.shell(driver.reproduce(failures[0].seeds, ()))
    assert shown.returncode and words in shown.stdout + shown.stderr


@pytest.fixture
def go(project):
    if not shutil.which("go"):
        pytest.skip("go is missing")
    return project.write("module example.com/m\ngo 1.19", "go.mod").write(GO, "sum/sum_test.go")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    (folder / "sum.cc").write_text(CPP)
    (folder / "CMakeLists.txt").write_text(CMAKE)
    configure = ["cmake", "-S", folder, "-B", folder / "build"]
    if not shutil.which("cmake") or subprocess.run(configure, capture_output=True).returncode:
        pytest.skip("cmake, a C++ compiler or gtest is missing")
    subprocess.run(["cmake", "--build", folder / "build"], check=True, capture_output=True)
    return folder


@pytest.fixture
def cmake(project, built):
    project.folder = built
    return project


@pytest.mark.slow
def test_go(go):
    assert_odd_seeds_fail(go, "example.com/m/sum::TestOdd/a+b", "odd seed")
    assert once(go, "TestOdd/absent").outcome == "skipped"
    assert once(go, "TestSkips").message == "no GPU"
    assert once(go, "sum.TestDies", "1").outcome == "crash"
    assert once(go, "TestDies", "2", timeout=0.3).outcome == "timeout"


@pytest.mark.slow
def test_go_bisect_and_build_failure(go):
    assert bisect(go.driver("TestVictim")).polluters == ("example.com/m/sum::TestPollutes",)

    go.write("package sum\nvar x int = absent", "sum/sum.go")
    with pytest.raises(CannotRun, match=r"does not build: .*absent") as raised:
        go.driver("TestVictim")
    assert raised.value.problem is Problem.BUILD_FAILED


@pytest.mark.slow
def test_gtest(cmake):
    assert_odd_seeds_fail(cmake, "Sum.Odd", "Expected equality")
    assert once(cmake, "Skips").message == "no GPU"
    assert once(cmake, "Sum::Dies", "1").outcome == "crash"
    assert once(cmake, "All/Sized.Fits/0").outcome == "passed"
    assert once(cmake, "Fits").outcome == "failed"
    assert bisect(cmake.driver("Victim")).polluters == ("Sum::Pollutes",)
    with pytest.raises(CannotRun, match="DISABLED_"):
        cmake.driver("Sum.Off")


@pytest.mark.slow
def test_ctest(cmake):
    assert_odd_seeds_fail(cmake, "odd+", "Expected equality")
    assert once(cmake, "dies", "1", runner="ctest").outcome == "crash"
    assert once(cmake, "off", runner="ctest").outcome == "skipped"


def with_command(project, command, more=""):
    return project.write(f"rerun:\n  command: {command}\n  {more}", ".github/flakybot.yml")


def test_a_command_template(project):
    project.write('[ $(($2 % 2)) = 0 ] || { echo "Error: odd in $1$TAIL"; exit 1; }', "run.sh")
    with_command(project, "TAIL=. sh run.sh {name} {seed}", "passed: ^")

    assert_odd_seeds_fail(project, "suite::a b $(touch ran)", "odd in a b $(touch ran).")
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize(
    ("command", "more", "outcome"),
    [
        ("python -m unittest -k absent", "", "skipped"),
        ("echo 0 passing", "", "skipped"),
        ("echo 10 passing", "", "passed"),
        ("echo Looked for {name} in 0.3 s", "", "skipped"),
        ("echo Looked for {name}", "passed: ^Looked", "passed"),
        ("sh -c 'test {name} = one'", "", "passed"),
        ("sh -c 'echo {name} | grep -cx one; true'", "", "passed"),
        ("echo done", "passed: ^ok", "skipped"),
        ("sh -c 'exit 139'", "", "crash"),
    ],
)
def test_a_command_that_ran_nothing_has_not_passed(project, command, more, outcome):
    assert once(with_command(project, command, more), "one").outcome == outcome


@pytest.mark.parametrize("line", ["command: cd x && make", "command: a 'b", "passed: ("])
def test_a_bad_template_is_refused(line):
    with pytest.raises(BadInput, match=r"rerun\.(command|passed)"):
        read_config(f"rerun:\n  {line}".encode())


def test_a_title_can_be_given_as_a_pattern(project):
    driver = with_command(project, "jest -t {pattern}", "").driver("a.test.js::adds 1 (x)")

    assert driver.arguments((), ()) == ["jest", "-t", r"^adds 1 \(x\)$"]


def test_the_lines_that_are_shown_hold_the_error(project):
    project.write("echo 'Error: no stock'; seq 20; exit 1", "run.sh")
    project.write("rerun:\n  command: sh run.sh {test}", ".github/flakybot.yml")
    driver = project.driver("t")

    assert "\n    Error: no stock\n" in rerun_text(repeat(driver, 1, 1), driver)
