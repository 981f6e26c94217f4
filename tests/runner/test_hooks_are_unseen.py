"""A test neither sees the hooks of a diagnosis nor gets the blame for them."""

import pytest

from bot.model.diagnoses import FlakeCause
from bot.model.results import Seed
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Lab, Lead
from bot.runner.diagnosis.pausing import Search
from bot.runner.diagnosis.unexplained import compare_with_plain_runs, unexplained
from bot.runner.values import RunPlan

ALL_HOOKS = (
    *("pause=test_it.py:12,main,0.001", "pause=test_it.py:12,main,0.001,after:sleep"),
    *("listing=reversed", "clock=2031-01-01T00:00", "reads=1460", "port=taken"),
)


def test_no_hook_calls_what_a_test_has_patched(project):
    project.write("""
        import asyncio, json
        def test_it(monkeypatch, tmp_path):
            calls, list_folder, folder, sleep = [], os.listdir, str(tmp_path), time.sleep
            def spy(n, m): f = getattr(m, n); return lambda *a, **k: calls.append(n) or f(*a, **k)
            for name in "stat lstat readlink getcwd write sleep monotonic".split():
                monkeypatch.setattr(m := os if hasattr(os, name) else time, name, spy(name, m))
            exec(compile("def new(): return time.time()", folder + "/new.py", "exec"), globals())
            for name in "ab": open(f"{folder}/{name}", "w").close()
            new(), list_folder(folder), list_folder(".")
            sleep(0)
            seen = list(calls); monkeypatch.undo()
            assert not seen
    """)

    run = project.driver(diagnosing=True).run(RunPlan(changes=ALL_HOOKS, observe=("sites",)))

    assert run.outcome == "passed", run.message
    assert len(run.seen["pauses"]) == 2


@pytest.mark.parametrize(
    ("call", "outcome", "is_refused"),
    [
        ("getaddrinfo('rates.example', 80, flags=socket.AI_NUMERICHOST)", "gaierror", False),
        ("getaddrinfo('rates.invalid', 80)", "gaierror", False),
        ("getaddrinfo('127.1', 80)", "", False),
        ("getaddrinfo('203.0.113.9', 80)", "", False),
        ("getaddrinfo('rates.example', 80)", "gaierror", True),
        ("gethostbyname('rates.example')", "gaierror", True),
    ],
)
def test_a_look_up_fails_only_as_a_look_up_can(project, call, outcome, is_refused):
    project.write(f"import socket\ndef test_it(): socket.{call}")

    run = project.driver(diagnosing=True).run(RunPlan())

    assert run.message.partition(":")[0].removeprefix("socket.") == outcome
    assert ("refused" in run.seen) == is_refused


@pytest.mark.slow
def test_an_error_in_a_hook_is_reported_as_flakybots_own(project):
    project.write("""
        def test_it():
            if places := sys.modules.get("_flakybot.places"):
                places.sys = None
            time.time()
    """)
    lab = Lab(project.driver(diagnosing=True))

    explanation = diagnose(lab)

    assert explanation.found is explanation.unexplained is None
    assert "flakybot's own code" in lab.driver.notes["fault"]


@pytest.mark.slow
def test_a_failure_that_needs_only_the_hooks_is_no_cause(project):
    project.write("""
        def test_it():
            time.sleep(0)
            assert sys.getprofile() is None
    """)
    lab = Lab(project.driver(diagnosing=True))
    assert find_control(lab) is True
    lab.trying, search = FlakeCause.TIMING, Search(lab)

    findings = list(filter(None, search.try_each(search.likeliest())))

    assert (findings, lab.leads) == ([], [])
    assert "fails with no pause at all" in lab.driver.notes["hooks"]


@pytest.mark.slow
def test_the_search_for_a_polluter_loads_no_script_from_another_folder(project):
    project.write(
        "open('started', 'w').close()\ndef test_server(): pass", "examples/test_server.py"
    )
    project.write("def test_other(): pass", "tests/unit/test_other.py")
    project.write("def test_it(): pass", "tests/test_it.py")

    driver = project.driver("tests/test_it.py::test_it", diagnosing=True, whole_suite=True)

    assert driver.others() == ["tests/unit/test_other.py::test_other"]
    assert not (project.folder / "started").exists()


@pytest.mark.parametrize("plugins", ["", "-p pytest_randomly"])
@pytest.mark.parametrize(
    ("source", "draws"),
    [
        ("def test_it(): pass", False),
        ("def test_it(): random.seed(3); random.random()", False),
        ("def test_it(): random.random(); random.seed(3)", True),
        ("@pytest.fixture\ndef n(): return random.random()\ndef test_it(n): pass", True),
    ],
)
def test_seeding_is_not_taken_for_a_draw(project, source, draws, plugins):
    project.write(f"[pytest]\naddopts = {plugins}", "pytest.ini")

    run = project.write(source).driver(diagnosing=True).run(RunPlan((Seed("FLAKYBOT_SEED", "1"),)))

    assert (run.outcome, run.seen["draws"]) == ("passed", draws)


@pytest.mark.slow
def test_failures_that_plain_runs_lack_are_not_shown(project):
    project.write("def test_it(): assert os.environ.get('FLAKYBOT_SEED', '1') == '1'")
    lab = Lab(project.driver(diagnosing=True))
    assert find_control(lab) is True
    for number in range(2, 14):
        failure = lab.run(lab.control.seeded("FLAKYBOT_SEED", number))
    lab.leads.append(Lead(lab.control.plus("zone=UTC"), failure))
    assert unexplained(lab).failed == 12

    compare_with_plain_runs(lab)

    assert unexplained(lab) is None and "not counted" in lab.driver.notes["plain"]


def test_a_pause_counts_even_if_the_test_ends_before_it_does(project):
    project.write("""
        def test_it():
            (late := threading.Thread(daemon=True)).start()
            pauses = lambda: sys._current_frames()[late.ident].f_locals.get("self")
            while not getattr(pauses(), "_left", 1) < 1: time.sleep(0.001)
            time.sleep(0.05)
    """)

    run = project.driver(diagnosing=True).run(RunPlan(changes=("pause=test_it.py:4,start,99",)))

    assert (run.outcome, run.seen["pauses"]) == ("passed", ["test_it.py:4,start,"])
