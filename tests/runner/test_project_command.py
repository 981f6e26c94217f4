"""`-- COMMAND` and `arm`: the project's own command starts a Python runner."""

import json
import re
import shlex
import sys
from pathlib import Path
from random import Random

import pytest

from bot.model.trials import Answer, Problem, Request
from bot.runner import arming
from bot.runner.bisecting import bisect
from bot.runner.processes import Processes
from bot.runner.repeating import repeat
from bot.runner.values import CannotRun, RunPlan
from tests.toolchains import TOOLS

slow = pytest.mark.slow
CONFTEST = """
    def pytest_addoption(parser): parser.addoption("--store", default="none")
"""
NEEDS_ITS_COMMAND = """
    def test_it(request):
        assert (os.environ["MODE"], request.config.getoption("--store")) == ("ci", "disk")
        assert "flakybot-" not in "".join(os.environ.get(name, "") for name in {!r})

    def test_other(): open("other-ran", "w")
""".format(["PATH", "PYTHONPATH", "PYTEST_ADDOPTS", "NODE_OPTIONS", "GOFLAGS"])
PYTEST = f"{sys.executable} -m pytest --store disk tests"


@pytest.fixture
def shop(project):
    return project.write(CONFTEST, "conftest.py").write(NEEDS_ITS_COMMAND, "tests/test_it.py")


def outcome(driver):
    run = driver.run(RunPlan())
    return run.message or run.outcome


@pytest.mark.parametrize(
    "command",
    [
        "MODE=ci pytest --store disk tests",
        "PYTHONPATH=src MODE=ci pytest --store=disk",
        pytest.param("cd tests && MODE=ci python -I -m pytest --store=disk ..", marks=slow),
        pytest.param("PYTEST_ADDOPTS=--store=disk MODE=ci coverage run -m pytest", marks=slow),
        pytest.param("python runtests.py disk", marks=slow),
        pytest.param("tox -e unit", marks=slow),
        pytest.param("nox", marks=slow),
        pytest.param(f"MODE=ci uv run --offline --no-project {PYTEST}", marks=slow),
    ],
)
def test_the_test_gets_what_its_command_gives_it(shop, command):
    script = (
        'os.environ["MODE"] = "ci"; pytest.main(["--store", sys.argv[1]]); open("other-ran", "w")'
    )
    shop.write(script, "runtests.py")
    session = f"session.run(*{shlex.split(PYTEST)}, env={{'MODE': 'ci', 'PYTHONPATH': 'src'}})"
    shop.write(
        f"import nox\n@nox.session(python=False)\ndef unit(session): {session}", "noxfile.py"
    )
    tox = f"""
        [testenv:unit]
        skip_install = true
        allowlist_externals = *
        pass_env = PYTEST_DISABLE_PLUGIN_AUTOLOAD
        set_env =
            MODE = ci
            PYTHONPATH = src
        commands = {PYTEST}
    """
    shop.write(tox, "tox.ini")

    driver = shop.driver("test_it", through=command)

    assert (driver.test, outcome(driver)) == ("tests/test_it.py::test_it", "passed")
    assert "PYTHONHASHSEED" not in driver.setup.environment  # tox's own draw pins nothing
    driver.close()
    assert not list(shop.folder.rglob("other-ran"))


def test_the_projects_own_sitecustomize_and_interpreter_flags_apply(project, monkeypatch):
    project.write("import builtins; builtins.CUSTOM = 1", "site/sitecustomize.py")
    project.write("def test_it(): assert CUSTOM and sys.flags.dev_mode")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    command = "python -c CUSTOM && python -X dev -m pytest"
    assert outcome(project.driver(through=command)) == "passed"


@slow
def test_of_several_runners_the_one_that_selects_the_test_is_used(project):
    project.write("def test_unit(): open('unit-ran', 'w')", "unit/test_unit.py")
    project.write(
        "@pytest.mark.db\ndef test_it(): assert os.environ['LEG'] == '3'", "db/test_it.py"
    )
    command = "LEG=1 pytest unit && LEG=2 pytest -m 'not db' && LEG=3 pytest -m db db/test_it.py"
    assert outcome(project.driver("db/test_it.py::test_it", through=command)) == "passed"
    assert not (project.folder / "unit-ran").exists()


def test_the_command_waits_for_the_runs_and_then_fails_and_cleans_up(project, cli):
    project.write("def test_it(): assert os.path.exists('server') and random.random() < 0.5")
    script = "touch server; trap 'mv server stopped' EXIT; pytest && touch deployed"

    done = cli("rerun", "test_it", "1x", "--seed", "2", "--json", "--", "sh", "-c", script)

    [failure] = json.loads(done.stdout)["failures"]
    assert "< 0.5" in failure["message"] and done.returncode == 1
    assert failure["reproduce"].endswith(shlex.join(["--", "sh", "-c", script]))
    assert {"server", "stopped", "deployed"} & {p.name for p in project.folder.iterdir()} == {
        "stopped"
    }


@pytest.mark.parametrize(
    ("command", "problem", "words"),
    [
        ("true", Problem.ERROR, "started no runner"),
        ("echo error: no disk; exit 3", Problem.ERROR, "it exited with 3: error: no disk"),
        ("pytest -k other", Problem.UNKNOWN, "never reached the test"),
        pytest.param("pytest --ignore tests", Problem.UNKNOWN, "never reached", marks=slow),
        pytest.param("pytest --no-such", Problem.BUILD_FAILED, "--no-such", marks=slow),
    ],
)
def test_a_command_that_never_reaches_the_test_is_an_error(shop, command, problem, words):
    with pytest.raises(CannotRun, match=words) as caught:
        shop.driver("tests/test_it.py::test_it", through=command)
    assert caught.value.problem is problem


@slow
def test_bisect_searches_what_the_command_collects(project):
    project.write("def test_a(): pass\ndef test_b(): sys.dirty = os.environ['MODE']", "test_a.py")
    project.write("def test_it(): assert not hasattr(sys, 'dirty')")
    found = bisect(project.driver(through="MODE=ci pytest", whole_suite=True))
    assert found.polluters == ("test_a.py::test_b",)
    assert project.shell(found.reproduce).returncode == 1


def test_disarming_gives_back_any_environment(tmp_path):
    with Processes() as processes:
        arming.write_hooks(tmp_path, processes, for_jvm=False)
    names, random = list(arming.armed(tmp_path, {})), Random(1)
    for _ in range(50):
        own = {name: random.choice(["a", "a b", "/a:/b"]) for name in random.sample(names, 4)}
        plain = arming.disarmed(tmp_path, own | arming.armed(tmp_path, own))
        assert {"NEXTEST_NO_TESTS": "pass"} | own == plain


def test_an_inactive_venv_is_found(project, monkeypatch):
    home = project.folder / ".venv"
    project.shell(f"{sys.executable} -m venv --without-pip .venv")
    [packages] = home.glob("lib/*/site-packages")
    (packages / "pytest").symlink_to(Path(pytest.__file__).parent)
    (packages / "ours.pth").write_text(str(Path(pytest.__file__).parents[1]))
    project.write(f"def test_it(): assert sys.prefix == os.environ['VIRTUAL_ENV'] == {str(home)!r}")
    for name in ("VIRTUAL_ENV", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(name, raising=False)
    assert outcome(project.driver()) == "passed"


def run_job(project, request, step):
    """As Actions runs `arm`, a test step that may fail, and `perform`."""
    files = {name: project.folder / name for name in ("GITHUB_ENV", "GITHUB_PATH")}
    asked = f"export FLAKYBOT_REQUEST={shlex.quote(request.to_json())} RUNNER_TEMP=$PWD;"
    armed = project.shell(f"{asked} GITHUB_ENV=GITHUB_ENV GITHUB_PATH=GITHUB_PATH flakybot arm")
    assert armed.returncode == 0, armed.stderr
    variables = re.findall(r"(?s)(\w+)<<(\w+)\n(.*?)\n\2\n", files["GITHUB_ENV"].read_text())
    assert "NODE_OPTIONS" not in [name for name, _, _ in variables]
    later = "".join(f"export {name}={shlex.quote(value)};" for name, _, value in variables)
    later += f"export PATH={files['GITHUB_PATH'].read_text().strip()}:$PATH;"
    project.shell(later + step)
    done = project.shell(f"{later} {asked} flakybot perform --output answer.json")
    assert (done.returncode, done.stderr) == (0, "")
    return Answer.from_json((project.folder / "answer.json").read_bytes())


@slow
def test_a_job_is_armed_before_its_test_step_and_answers_after_it(shop):
    marker = '@pytest.mark.skip(reason="Flaky (flakybot): https://github.com/a/b/issues/1")'
    shop.write(
        NEEDS_ITS_COMMAND.replace("def test_it", f"{marker}\n    def test_it"), "tests/test_it.py"
    )
    request = Request("n", "a" * 40, "tests/test_it.py::test_it", "pytest", runs=5, lift=True)

    answer = run_job(shop, request, "export PYTHONPATH=src; MODE=ci pytest --store disk")

    assert (answer.problem, answer.runs, answer.failed) == (None, 5, 0)
    assert answer.ran_in.hooked and sys.version.startswith(answer.ran_in.version)


@slow
def test_a_job_whose_test_step_starts_no_runner_says_so(shop):
    answer = run_job(shop, Request("n", "a" * 40, "test_it", "pytest"), "exit 1")
    assert (answer.problem, answer.runs, answer.ran_in.hooked) == (Problem.ERROR, 0, False)
    assert "CI's test step started no runner" in answer.detail


UNITTEST = """
    from %s import TestCase
    from unittest import skip
    class CartTests(TestCase):
        stock = [1]
        def test_a_sells_out(self): self.stock.clear()
        def test_has_stock(self): self.stock.pop(); %s
        def test_is_lucky(self):
            with self.subTest(n=1): self.assertLess(random.random(), 0.5)
        @skip("off")
        def test_is_off(self): pass
    class BrokenTests(TestCase):
        @classmethod
        def setUpClass(cls): raise OSError("no disk")
        def test_never(self): pass
"""
SETTINGS = """
    SECRET_KEY, INSTALLED_APPS = "x", ["django.contrib.auth", "django.contrib.contenttypes"]
    TEST = {"NAME": os.environ.get("TEST_DB")}
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db", "TEST": TEST}}
"""
MANAGE = """
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
"""
SAVES = "from django.contrib.auth.models import User; User.objects.create(username='a')"


@slow
@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("django.test", ""),
        ("django.test", "TEST_DB=t.db PYTHONPATH=. python manage.py test --parallel 2 --shuffle"),
        ("unittest", "coverage run -m unittest discover"),
    ],
)
def test_django_and_unittest(project, module, command):
    project.write(SETTINGS, "settings.py").write(MANAGE, "manage.py").write("", "shop/__init__.py")
    project.write(UNITTEST % (module, SAVES * (module != "unittest")), "shop/test_cart.py")

    driver = project.driver("shop.test_cart.CartTests::test_has_stock", through=command, runs=8)
    assert driver.runner == module.partition(".")[0]
    tally = repeat(driver, 8, 2)
    assert (tally.runs, tally.failed) == (8, 0)
    polluted = driver.run(RunPlan(earlier=("shop.test_cart.CartTests::test_a_sells_out",)))
    assert polluted.message == "IndexError: pop from empty list"

    def runs_of(test, count=1):
        driver.cases = [f"shop.test_cart.{test}"]
        return [driver.run(RunPlan()) for _ in range(count)]

    assert runs_of("CartTests::test_is_off")[0].outcome == "skipped"
    assert runs_of("BrokenTests::test_never")[0].message == "OSError: no disk"
    runs = runs_of("CartTests::test_is_lucky", 12)
    failure = next(run for run in runs if run.failed)
    assert not all(run.failed for run in runs)
    assert driver.run(RunPlan(failure.seeds, fresh=True)).message == failure.message
    driver.close()
    assert not list(project.folder.glob("*.db"))


@slow
def test_the_oldest_pytest_and_django_that_are_named(project, monkeypatch):
    if not (packages := TOOLS / "python-oldest").exists():
        pytest.skip("pytest 7.0 and Django 4.2 are not installed; run .ci/tools")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    project.write(SETTINGS, "settings.py").write(MANAGE, "manage.py")
    project.write(UNITTEST % ("django.test", SAVES), "test_cart.py")
    project.write("def test_it(): assert pytest.__version__ < '7'", "tests/test_it.py")

    assert outcome(project.driver("test_has_stock", through="python manage.py test")) == "passed"
    for command in ("", "python -m pytest tests"):
        driver = project.driver("tests/test_it.py::test_it", through=command)
        assert "assert '7.0." in outcome(driver)
