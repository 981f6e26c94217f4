"""The way that flakybot runs a test never makes it fail."""

import socket

import pytest

from bot.model.trials import Problem
from bot.runner.output import rerun_text
from bot.runner.repeating import repeat
from bot.runner.ruling_out import checked_repeat
from bot.runner.values import CannotRun, Isolate, RunPlan

DRAW = "def test_it(): print(random.random(), numpy.random.rand(), file=open('draws', 'a'))"
SEED = "random.seed(1); numpy.random.seed(2)"
WIDE = f"@pytest.fixture(scope='session', autouse=True)\ndef seeded(): {SEED}"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("conftest", "module", "isolate"),
    [
        ("", SEED, None),
        pytest.param(f"def pytest_configure(): {SEED}", "", None, marks=slow),
        pytest.param(WIDE, "", Isolate.NONE, marks=slow),
        pytest.param(WIDE + "; time.sleep(0.06)", "", None, marks=slow),
    ],
)
def test_the_projects_own_seed_stands(project, conftest, module, isolate):
    project.write(f"import numpy\n{conftest}", "conftest.py")
    project.write(f"import numpy\n{module}\n{DRAW}").shell("python -m pytest")

    repeat(project.driver(runs=3, isolate=isolate), 3, 1)

    assert project.lines("draws") == project.lines("draws")[:1] * 4


def test_a_generator_that_was_only_borrowed_gets_fresh_seeds(project):
    project.write("""
        STATE = random.getstate(); random.seed(1); random.setstate(STATE)
        def test_it(): print(random.random(), file=open('draws', 'a'))
    """)

    repeat(project.driver(), 3, 1)

    assert len(set(project.lines("draws"))) == 3


def test_seeds_in_the_projects_environment_and_options_stand(project, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    project.write("[pytest]\naddopts = -p pytest_randomly --randomly-seed=5", "pytest.ini")
    project.write("""
        os.environ["MXNET_TEST_SEED"] = "3"
        def test_it(request):
            assert (os.environ["PYTHONHASHSEED"], os.environ["MXNET_TEST_SEED"]) == ("0", "3")
            assert request.config.option.randomly_seed == 5
    """)

    assert project.driver().run(RunPlan()).outcome == "passed"


@slow
def test_runs_that_compete_for_a_port_are_not_counted(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write(f"""
        import socket
        def test_it():
            try:
                server = socket.create_server(("127.0.0.1", {port}))
            except OSError:
                open("collided", "w")
                raise
            while not os.path.exists("collided"):
                time.sleep(0.01)
    """)
    driver = project.driver(runs=6)

    tally = checked_repeat(driver, 6, 2)

    assert (tally.runs, tally.failed) == (6, 0)
    assert "beside other runs of itself" in rerun_text(tally, driver)


@slow
def test_a_failure_that_only_forks_have_is_not_counted(project):
    driver = project.write("PID = os.getpid()\ndef test_it(): assert os.getpid() == PID").driver()

    tally = checked_repeat(driver, 3, 2)

    assert (tally.runs, tally.failed) == (3, 0) and "fails in a fork" in driver.notes["isolate"]


@slow
def test_a_failure_that_only_our_seeds_cause_is_not_counted(project):
    driver = project.write("def test_it(): assert 'FLAKYBOT_SEED' not in os.environ").driver()

    tally = checked_repeat(driver, 4, 1)

    assert (tally.runs, tally.failed, tally.plain) == (4, 0, True)


@slow
def test_a_real_failure_is_confirmed_and_counted(project):
    driver = project.write("def test_it(): assert 1 == 2").driver()

    tally = checked_repeat(driver, 6, 2)

    assert (tally.failed, tally.jobs, driver.isolate) == (6, 2, Isolate.FORK)
    assert driver.notes == {"plain": "Plain runs fail too: 1 of 1."}


FIXTURE = """
    @pytest.fixture(scope="session")
    def model():
        time.sleep(0.06)
        {}
        yield {{"pid": os.getpid(), "calls": []}}
        {}
    def test_it(model):
        model["calls"].append(1)
        print(model["pid"], file=open("makers", "a"))
        assert model["calls"] == [1] {}
"""


def test_a_slow_fixture_is_shared_and_each_run_has_its_own_copy(project):
    driver = project.write(FIXTURE.format("", "", "")).driver(runs=5)

    tally = checked_repeat(driver, 5, 1)

    assert (tally.runs, tally.failed, len(set(project.lines("makers")))) == (5, 0, 2)
    assert "The runs shared model" in rerun_text(tally, driver)


@slow
@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("open('data', 'w').close()", "", "model writes files"),
        ("random.random()", "", "model draws random numbers"),
        ("threading.Thread(target=time.sleep, args=[99]).start()", "", "model starts a thread"),
        ("pipe = os.pipe()", "", "model keeps a file open"),
        ("", "subprocess.run('true')", "model starts a process"),
    ],
)
def test_a_fixture_that_reaches_outside_memory_is_not_shared(project, before, after, reason):
    driver = project.write(FIXTURE.format(before, after, "")).driver(runs=3)

    checked_repeat(driver, 3, 1)

    assert len(set(project.lines("makers"))) == 3 and reason in driver.notes["fixtures"]


@slow
def test_sharing_ends_if_it_changes_the_outcome(project):
    driver = project.write(FIXTURE.format("", "", "and model['pid'] == os.getpid()")).driver(runs=4)

    tally = checked_repeat(driver, 4, 1)

    assert (tally.runs, tally.failed, driver.shared) == (4, 0, [])
    assert "with shared fixtures" in driver.notes["jobs"]


@pytest.mark.parametrize(
    "name",
    [
        "packages.server.tests.test_x::test_y",
        pytest.param("packages/server/tests/test_x.py::test_y", marks=slow),
    ],
)
def test_a_package_of_a_monorepo_runs_in_its_own_folder(project, name):
    for package in ("client", "server"):
        config = "[tool.pytest.ini_options]\nfilterwarnings = ['error']"
        project.write(config, f"packages/{package}/pyproject.toml")
        project.write(f"NAME = {package!r}", f"packages/{package}/shop.py")
        project.write(
            "import shop\ndef test_y(request):\n"
            "    assert shop.NAME == 'server' and os.path.exists('shop.py')\n"
            "    assert request.config.getini('filterwarnings') == ['error']",
            f"packages/{package}/tests/test_x.py",
        )
    driver = project.driver(name)

    assert driver.test == "packages/server/tests/test_x.py::test_y"
    assert driver.run(RunPlan()).outcome == "passed"


@pytest.mark.parametrize("how", [{"framework": "maven"}, {}])
def test_a_missing_command_is_not_an_unknown_test(project, how):
    project.write("class CartTest {}", "src/CartTest.java").write("", "tools/release.py")

    with pytest.raises(CannotRun, match=r"^rerun\.command is not set") as raised:
        project.driver("com.acme.CartTest::addsToCart", **how)

    assert raised.value.problem is Problem.ERROR
