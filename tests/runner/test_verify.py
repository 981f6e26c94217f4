"""`flakybot verify` on real branches."""

import json
import shutil
from pathlib import Path

import pytest

from bot.config.reading import local_config
from bot.errors import BadInput
from bot.runner import verifying
from bot.runner.branch import base_of, changed_since
from bot.runner.processes import Processes
from bot.runner.values import Setup
from tests.runner.test_other_runners import CMAKE, CPP
from tests.toolchains import JUPITER, link_node_modules, maven_files, need

GIT = "git -c user.name=a -c user.email=a@example.com"
OLD = "def test_old():\n    assert random.random() < 0.5\n"


@pytest.fixture
def branch(project, monkeypatch):
    for name in ("GITHUB_BASE_REF", "CHANGE_TARGET"):
        monkeypatch.delenv(name, raising=False)
    project.write(OLD).write("__pycache__\n", ".gitignore")
    project.shell(f"git init -b main && git add . && {GIT} commit -m old && git switch -c work")
    return project


def names(folder, base="main"):
    return [one.test for one in changed_since(folder, base).tests]


def test_it_sees_commits_edits_and_new_files_but_not_what_main_did_since(branch):
    branch.write("def test_a():\n    pass\n", "sub/test_a.py")
    branch.shell(f"git add . && {GIT} commit -m a && git switch main")
    branch.write(OLD.replace("0.5", "1")).shell(f"{GIT} commit -am later && git switch work")
    branch.write("def test_b():\n    pass\n", "test_b.py")

    assert base_of(branch.folder, None) == "main"
    assert names(branch.folder) == ["sub/test_a.py::test_a", "test_b.py::test_b"]
    assert names(branch.folder / "sub") == ["test_a.py::test_a"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--base", "nowhere"], "no branch or commit 'nowhere'"),
        (["--base=--all"], "no branch or commit '--all'"),
        (["--budget", "0"], "above 0"),
    ],
)
def test_bad_input_is_named(branch, cli, arguments, words):
    done = cli("verify", *arguments)

    assert done.returncode == 2 and words in done.stderr


def test_with_no_changed_test_nothing_runs(branch, cli):
    done = cli("verify", "--python", "no-such-python")

    assert (done.returncode, done.stdout) == (0, "Since main, this branch adds or edits no test.\n")


@pytest.mark.slow
def test_a_new_flake_exits_with_1_and_its_command_fails(branch, cli):
    cases = '@pytest.mark.parametrize("n", [0, 1])\n'
    branch.write(OLD + cases + "def test_new(n):\n    assert random.random() > n / 3\n")

    done = cli("verify", "--json")

    [found] = json.loads(done.stdout)["tests"]
    assert (done.returncode, found["test"], found["cause"]) == (1, "test_it.py::test_new", "seed")
    assert 0 < found["failed"] < found["runs"] and found["weakness"]["matches_ci"] is None
    assert branch.shell(found["reproduce"]).returncode == 1


@pytest.mark.slow
def test_a_failure_that_is_only_forced_is_a_warning(branch, cli):
    branch.write(OLD + "seen = []\ndef test_new():\n    seen.append(1)\n    assert seen == [1]\n")

    done = cli("verify", "--budget", "30")

    assert done.returncode == 0
    assert "warning   test_it.py::test_new: 0 of" in done.stdout
    assert "only when forced, by repeat" in done.stdout and "could have been missed" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "command", "words"),
    [
        ("def test_new(): pytest.skip('no disk')", [], "no disk"),
        ("def test_new(): pass", ["--", "true"], "started no runner"),
    ],
)
def test_when_no_test_ran_it_has_not_passed(branch, cli, source, command, words):
    branch.write(source, "test_new.py")

    done = cli("verify", *command)

    assert done.returncode == 2 and words in done.stderr


@pytest.mark.slow
def test_each_test_is_run_by_the_runner_of_the_command_that_has_it(branch, cli):
    for leg in "ab":
        source = f"def test_{leg}(): assert os.environ['LEG'] == '{leg}' and random.random() < 0.5"
        branch.write(source, f"{leg}/test_{leg}.py")

    done = cli("verify", "--json", "--", "sh", "-c", "LEG=b pytest b && LEG=a pytest a")

    tests = json.loads(done.stdout)["tests"]
    assert [(test["outcome"], test["cause"]) for test in tests] == [("flaky", "seed")] * 2
    assert branch.shell(tests[1]["reproduce"]).returncode == 1


@pytest.mark.slow
def test_a_file_that_does_not_import_is_an_error(branch, cli):
    branch.write("import absent_module\ndef test_new():\n    pass\n", "test_new.py")

    done = cli("verify")

    assert done.returncode == 2 and "absent_module" in done.stderr


def verified(branch, monkeypatch, progress=lambda processes, doing: None):
    """With few runs and no experiments."""
    monkeypatch.setattr(verifying, "RUNS", 4)
    monkeypatch.setattr(verifying._Turns, "_diagnose", lambda *_: None)
    tests = changed_since(branch.folder, "main").tests
    setup = Setup(branch.folder, local_config(branch.folder), 600)
    with Processes(600) as processes:
        found = verifying.verify(tests, setup, processes, lambda doing: progress(processes, doing))
    return {one.test.split("::", 1)[-1]: (one.failed, one.runs, one.problem) for one in found}


@pytest.mark.slow
def test_each_kind_of_test_is_run_as_ci_would(branch, monkeypatch):
    branch.write(
        """
        made = []
        def test_makes():
            made.append(1)
        def test_needs_it():
            assert made
        def test_broken():
            assert False
        @pytest.mark.skip
        def test_skipped():
            pass
        def expand(function):
            globals().update({f"test_rows_{n}": lambda: None for n in range(2)})
        @expand
        def test_rows():
            pass
        """,
        "test_new.py",
    )

    assert verified(branch, monkeypatch) == {
        "test_makes": (0, 8, None),
        "test_needs_it": (0, 8, None),
        "test_broken": (4, 4, None),
        "test_skipped": (0, 0, "skipped"),
        "test_rows_0": (0, 8, None),
        "test_rows_1": (0, 8, None),
    }


@pytest.mark.slow
def test_the_tests_that_time_did_not_reach_are_left_out(branch, monkeypatch):
    def stop_at_the_second(processes, doing):
        if "test_b" in doing:
            processes.stopped = "out of time"

    branch.write("def test_a():\n    pass\ndef test_b():\n    pass\n", "test_new.py")

    found = verified(branch, monkeypatch, stop_at_the_second)

    assert found == {"test_a": (0, 4, None), "test_b": (0, 0, None)}


@pytest.mark.slow
def test_a_test_that_sometimes_hangs_is_flaky(branch, monkeypatch):
    monkeypatch.setattr(verifying, "SHORTEST_HANG", 1)
    hangs_once = """
        def test_hangs():
            with open("runs", "a") as runs:
                runs.write(".")
            if os.path.getsize("runs") == 3:
                time.sleep(600)
        """
    branch.write(hangs_once, "test_new.py").write("rerun: {jobs: 1}\n", ".github/flakybot.yml")

    assert verified(branch, monkeypatch) == {"test_hangs": (1, 4, None)}


ROWS = """
    describe("cart", () => {
      for (const n of [1, 2]) it(`holds ${n} items`, () => { if (n > 1) throw new Error("full"); });
    });
"""
# What the default branch has, what the branch adds, and whether each of its tests fails.
LANGUAGES = {
    "go": (
        {"go.mod": "module shop.test/shop\n"},
        {"a/a_test.go": 'package a\nimport "testing"\nfunc TestNew(t *testing.T) { t.Fail() }\n'},
        {"TestNew": True},
    ),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "my-shop"\nversion = "1.0.0"\n', ".gitignore": "target"},
        {
            "src/lib.rs": "mod cart;\n#[test]\nfn adds() {}\n",
            "src/cart.rs": "#[test]\nfn adds() { panic!() }\n",
            "tests/api.rs": "#[test]\nfn answers() {}\n",
        },
        {"adds": False, "cart::adds": True, "answers": False},
    ),
    "maven": (
        maven_files(*JUPITER),
        {
            "src/test/java/shop/CartTest.java": """package shop;
            class CartTest {
                @org.junit.jupiter.params.ParameterizedTest
                @org.junit.jupiter.params.provider.ValueSource(ints = {1, 2})
                void fits(int n) { if (n > 1) throw new AssertionError("full"); }
            }"""
        },
        {"fits": True},
    ),
    **{
        runner: (
            {
                "package.json": json.dumps(
                    {"scripts": {"test": runner}, "devDependencies": {runner: "*"}}
                )
            },
            {"test/cart.test.js": head + ROWS},
            {f"cart{between}holds 1 items": False, f"cart{between}holds 2 items": True},
        )
        for runner, head, between in [
            ("jest", "", " "),
            ("mocha", "", " "),
            ("vitest", 'import { describe, it } from "vitest";', " > "),
        ]
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", LANGUAGES)
def test_each_languages_runner_knows_the_tests_that_its_source_names(branch, monkeypatch, runner):
    need(runner)
    old, new, fails = LANGUAGES[runner]
    for path, text in (old | new).items():
        branch.write(text, path)
    if "package.json" in old:
        link_node_modules(branch.write("node_modules\n", ".gitignore").folder)

    found = verified(branch, monkeypatch)

    assert found == {name: (4, 4, None) if bad else (0, 8, None) for name, bad in fails.items()}


@pytest.mark.slow
def test_gtest_and_ctest_run_what_is_built(branch, monkeypatch):
    if not (shutil.which("cmake") and Path("/usr/include/gtest").exists()):
        pytest.skip("cmake or gtest is not installed; run .ci/tools")
    sized = [line for line in CPP.splitlines() if "include" in line or "Sized" in line]
    branch.write("\n".join(sized), "sum_test.cc").write("build\n", ".gitignore")
    cmake = CMAKE.partition("add_test")[0].replace("sum.cc", "sum_test.cc")
    branch.write(cmake + "add_test(NAME lists COMMAND sum --gtest_list_tests)\n", "CMakeLists.txt")
    assert not branch.shell("cmake -B build && cmake --build build").returncode

    assert verified(branch, monkeypatch) == {"lists": (0, 8, None), "Fits": (4, 4, None)}


def test_a_missing_git_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(BadInput, match="cannot start git"):
        base_of(tmp_path, None)
