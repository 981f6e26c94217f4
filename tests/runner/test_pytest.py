import ast
import subprocess
import sys
from pathlib import Path

import pytest

from bot.model.trials import Problem
from bot.runner.causes import causes_of
from bot.runner.drivers.worker import LAUNCH
from bot.runner.output import rerun_text
from bot.runner.repeating import repeat, replay
from bot.runner.seeds import read_seeds
from bot.runner.values import CannotRun, Isolate, RunPlan


def values(run):
    return {seed.name: seed.value for seed in run.seeds}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_it_imports_once_and_no_run_sees_another(project):
    project.write("""
        print(1, file=open("imports", "a"))
        SEEN = []
        def test_it(tmp_path):
            assert not SEEN and not list(tmp_path.iterdir())
            SEEN.append((tmp_path / "left").touch())
    """)

    tally = repeat(project.driver(), 10, 1)

    assert (tally.runs, tally.failed, project.lines("imports")) == (10, 0, ["1"])


def test_one_seed_decides_every_generator(project):
    project.write("""
        import numpy
        OWN, FIXED = random.Random(), random.Random(7)
        GENERATOR = numpy.random.default_rng()
        def test_it():
            import torch
            assert FIXED.random() == random.Random(7).random()
            draws = [random.random(), OWN.random(), random.Random().random(), numpy.random.rand()]
            draws += [GENERATOR.random(), numpy.random.default_rng().random(), torch.SEED]
            print(*draws, os.environ["MXNET_TEST_SEED"], file=open("draws", "a"))
    """)
    project.write("def manual_seed(seed): globals()['SEED'] = seed", "torch.py")
    driver = project.driver()

    runs = [driver.run(RunPlan()), driver.run(RunPlan())]
    runs.append(driver.run(RunPlan(runs[1].seeds)))

    assert [run.outcome for run in runs] == ["passed"] * 3
    first, second, again = (line.split() for line in project.lines("draws"))
    assert all(one != other for one, other in zip(first, second, strict=True))
    assert again == second
    assert values(runs[1])["MXNET_TEST_SEED"] == second[-1]


def test_the_hash_seed_varies_and_is_recorded(project):
    project.write("def test_it(): assert 0, os.environ['PYTHONHASHSEED']")
    driver = project.driver(isolate=Isolate.PROCESS)

    runs = [driver.run(RunPlan()) for _ in range(2)]

    assert values(runs[0])["PYTHONHASHSEED"] != values(runs[1])["PYTHONHASHSEED"]
    assert all(values(run)["PYTHONHASHSEED"] in run.message for run in runs)
    assert "MXNET_TEST_SEED" not in values(runs[0])


@pytest.mark.parametrize(
    ("top", "reason"),
    [
        ("threading.Thread(target=time.sleep, args=[999]).start()", "a thread"),
        ("del os.fork", "cannot fork"),
        ("import torch", "CUDA"),
        ("SEED = os.environ['MXNET_TEST_SEED']", "MXNET_TEST_SEED is read at import"),
        ("DATA = random.random()", "draws random numbers at import"),
    ],
)
def test_it_says_why_it_uses_fresh_processes(project, top, reason):
    project.write(f"{top}\nprint(1, file=open('imports', 'a'))\ndef test_it(): pass")
    project.write("class cuda: is_initialized = lambda: True", "torch.py")
    driver = project.driver()

    assert repeat(driver, 2, 1).runs == len(project.lines("imports")) == 2
    assert reason in driver.notes["isolate"]


def test_copying_the_environment_or_seeding_at_import_still_forks(project):
    project.write("ENV = dict(os.environ); random.seed(0); random.random()\ndef test_it(): pass")
    driver = project.driver()

    repeat(driver, 2, 1)

    assert (driver.isolate, driver.notes) == (Isolate.FORK, {})


@pytest.mark.parametrize("isolate", [Isolate.FORK, Isolate.NONE])
def test_deaths_are_counted_and_leave_nothing_running(project, isolate):
    project.write("""
        def test_it():
            for daemon in (False, True):
                child = subprocess.Popen(["sleep", "999"], start_new_session=daemon)
                print(child.pid, file=open("children", "a"))
            step = len(open("children").readlines()) // 2
            if step == 1: os.kill(os.getpid(), signal.SIGSEGV)
            if step == 2: os.kill(os.getpid(), signal.SIGKILL)
            if step == 3: os._exit(0)
    """)
    driver = project.driver(isolate=isolate)

    runs = [driver.run(RunPlan()) for _ in range(4)]
    driver.close()

    assert [run.outcome for run in runs] == ["crash", "crash", "crash", "passed"]
    assert "SIGSEGV" in runs[0].message and "in test_it" in runs[0].excerpt
    assert "SIGKILL" in runs[1].message and "code 0" in runs[2].message
    if Path("/proc").is_dir():
        assert not any(map(is_running, project.lines("children")))


@pytest.mark.parametrize("isolate", [Isolate.FORK, Isolate.NONE])
def test_a_hang_is_counted(project, isolate):
    project.write("def test_it(): time.sleep(999)")

    run = project.driver(isolate=isolate, timeout=0.2).run(RunPlan())

    assert (run.outcome, run.message) == ("timeout", "Timeout: still running after 0.2 s")


def test_in_one_process_state_builds_up_but_instances_are_new(project):
    project.write("""
        RUNS = []
        @pytest.fixture(scope="module")
        def wide(): print(1, file=open("wide", "a"))
        class TestA:
            def test_it(self, wide):
                assert not vars(self)
                self.used = RUNS.append(1)
                assert len(RUNS) < 4
    """)
    driver = project.driver(isolate=Isolate.NONE)

    tally = repeat(driver, 4, 1)

    assert (tally.failed, [one.failed for one in tally.replays]) == (1, [0])
    assert len(project.lines("wide")) == 1 + 5
    assert causes_of(tally, driver)[0].reproduce.endswith("x --isolate none")


def test_in_one_process_output_is_still_captured_and_the_count_is_exact(project):
    project.write("""
        import logging
        def test_it(capfd, caplog):
            open("runs", "a").write(".")
            print("out")
            logging.warning("log")
            assert (capfd.readouterr().out, caplog.messages) == ("out\\n", ["log"])
            if os.path.getsize("runs") == 30: os.abort()
    """)

    tally = repeat(project.driver(isolate=Isolate.NONE), 60, 1)

    assert (tally.runs, [outcome for outcome, _ in tally.causes]) == (60, ["crash"])
    assert (tally.failed, len(project.lines("runs")[0])) == (1, 60 + 5)


def test_the_projects_plugins_neither_retry_nor_spread_nor_deselect(project, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    options = "-n 2 --reruns 3 -x -m 'not slow' --strict-markers --junitxml=out.xml"
    project.write(f"[pytest]\naddopts = {options}\nmarkers = slow", "pytest.ini")
    project.write("""
        @pytest.mark.slow
        @pytest.mark.flaky(reruns=5)
        def test_it():
            print(random.random(), file=open("calls", "a"))
            assert len(open("calls").readlines()) > 1
    """)
    driver = project.driver()

    assert [driver.run(RunPlan()).outcome for _ in range(2)] == ["failed", "passed"]
    driver.close()
    assert len(set(project.lines("calls"))) == 2
    assert driver.isolate is Isolate.FORK
    assert not (project.folder / "out.xml").exists()


def test_a_seed_of_pytest_randomly_replays(project):
    project.write("[pytest]\naddopts = -p pytest_randomly", "pytest.ini")
    project.write("def test_it(): print(random.random(), file=open('draws', 'a'))")
    project.shell("python -m pytest --randomly-seed=4018804151")

    project.driver(seeds=["--randomly-seed=4018804151"]).run(
        RunPlan(read_seeds(["--randomly-seed=4018804151"]))
    )

    in_ci, replayed = project.lines("draws")
    assert in_ci == replayed


def test_seeds_that_a_project_derives_from_its_module_seed_replay(project):
    conftest = """
        def pytest_configure():
            random.seed(int(os.getenv("MXNET_MODULE_SEED", 0)))
            os.getenv("MXNET_TEST_SEED")
        @pytest.fixture(autouse=True)
        def seed():
            random.seed(int(os.getenv("MXNET_TEST_SEED") or random.getrandbits(31)))
    """
    project.write(conftest, "conftest.py")
    project.write("def test_it(): print(random.random(), file=open('draws', 'a'))")
    project.shell("MXNET_MODULE_SEED=42 python -m pytest")
    driver = project.driver()

    repeat(driver, 2, 1)
    replay(driver, read_seeds(["MXNET_MODULE_SEED=42"]), (), 2)

    in_ci, fresh, other, *replayed = project.lines("draws")
    assert replayed == [in_ci, in_ci] and len({in_ci, fresh, other}) == 3
    assert driver.isolate is Isolate.FORK


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("@pytest.mark.xfail\ndef test_it(): assert 0", "failed"),
        ("@pytest.mark.xfail(run=False)\ndef test_it(): pass", "skipped"),
        ("@pytest.fixture\ndef f(): yield; 1 / 0\ndef test_it(f): pass", "failed"),
        ("@pytest.mark.parametrize('n', [1, 0, 1])\ndef test_it(n): assert n", "failed"),
        (
            "@pytest.mark.parametrize('n', [1, pytest.param(0, marks=pytest.mark.xfail)])\n"
            "def test_it(n): assert n",
            "passed",
        ),
        ("def test_it(): pytest.exit('enough', 0)", "crash"),
        (
            "import unittest\nclass A(unittest.TestCase):\n def test_it(self):\n"
            "  with self.subTest(1): self.fail()",
            "failed",
        ),
    ],
)
def test_outcomes(project, source, outcome):
    assert project.write(source).driver().run(RunPlan()).outcome == outcome


@pytest.mark.parametrize(
    ("source", "problem", "words"),
    [
        ("def test_it(): pytest.skip('no GPU')", Problem.SKIPPED, "no GPU"),
        ("pytest.importorskip('absent')\ndef test_it(): pass", Problem.SKIPPED, "absent"),
        ("import absent\ndef test_it(): pass", Problem.BUILD_FAILED, "No module named 'absent'"),
        ("def test_its(): pass", Problem.UNKNOWN, "did you mean test_a.py::test_its?"),
        (
            "def test_it(): pass\nclass TestB:\n def test_it(self): pass",
            Problem.AMBIGUOUS,
            "test_a.py::test_it, test_a.py::TestB::test_it",
        ),
    ],
)
def test_what_did_not_run_is_never_a_pass(project, source, problem, words):
    project.write(source, "test_a.py")

    with pytest.raises(CannotRun) as raised:
        repeat(project.driver(), 3, 1)

    assert raised.value.problem is problem and words in str(raised.value)


def test_an_id_from_xml_keeps_its_class(project):
    project.write("def test_it(): pass\nclass TestA:\n def test_it(self): pass", "t/test_a.py")

    assert project.driver("t.test_a.TestA::test_it").test == "t/test_a.py::TestA::test_it"


@pytest.mark.parametrize("name", ["t/test_a.py::test_it", "t.test_a::test_it", "test_it"])
def test_a_pytest_root_in_a_subfolder(project, name):
    project.write("[pytest]\npythonpath = src", "svc/pytest.ini").write("", "svc/src/shop.py")
    project.write("import shop\ndef test_it(): pass", "svc/t/test_a.py")

    assert project.driver(name).test == "svc/t/test_a.py::test_it"


def test_it_says_which_case_failed(project):
    project.write("@pytest.mark.parametrize('n', ['a', 'b::c'])\ndef test_it(n): assert n == 'a'")
    driver = project.driver()

    assert "  In test_it.py::test_it[b::c]: 1\n" in rerun_text(repeat(driver, 1, 1), driver)


def test_a_namesake_that_does_not_import_makes_a_name_ambiguous(project):
    project.write("def test_it(): pass", "cpu/test_a.py")
    project.write("def test_it(): pass", "gpu/test_a.py")

    with pytest.raises(CannotRun, match=r"cpu/test_a\.py::test_it, gpu/test_a\.py::test_it"):
        project.driver()


def test_the_oldest_python_can_load_the_plugin():
    for file in LAUNCH.parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.split(".")[0] in {*sys.stdlib_module_names, "pytest", "_pytest"}
