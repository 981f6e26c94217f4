"""Each experiment finds its own kind of flake, and none invents a fault."""

import json
import re
import socket
import subprocess
import sys
import textwrap
from dataclasses import replace
from itertools import islice
from random import Random

import pytest

from bot.errors import BadInput
from bot.model.diagnoses import Explanation, FlakeCause, Trigger, Weakness
from bot.model.pauses import Pause, pauses_in
from bot.model.trials import Answer, Request, combine
from bot.runner.changes import read_changes
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.diagnosing import EXPERIMENTS, diagnose
from bot.runner.diagnosis.lab import Lab
from bot.runner.diagnosis.output import diagnosis_text
from bot.runner.diagnosis.pausing import Search
from bot.runner.diagnosis.unexplained import unexplained
from bot.runner.forced_runs import relocated, run_forced
from bot.runner.values import RunPlan
from bot.templates import weaknesses
from bot.triage.signatures import signature

slow = pytest.mark.slow
# Raises the event that a connection would, and opens no socket.
CONNECT = "sys.audit('socket.connect', None, ('rates.invalid', 443))"
RACE = """
    SEATS = [1]
    def book(taken):
        if SEATS:
            taken.append("seat")
            SEATS.clear()
    def test_it():
        taken, SEATS[:] = [], [1]
        threads = [threading.Thread(target=book, args=[taken]) for _ in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert taken == ["seat"]
"""


def first_finding(lab, steps=None):
    made = islice(EXPERIMENTS[lab.trying].steps(lab), steps)
    return next((step for step in made if isinstance(step, Weakness)), None)


def experiment(project, source, cause, steps=None, **known):
    """What that one experiment finds, with no limit on its time."""
    lab = Lab(project.write(source).driver(diagnosing=True), **known)
    assert find_control(lab) is True
    lab.trying = FlakeCause(cause)
    return first_finding(lab, steps)


@slow
@pytest.mark.parametrize(
    ("cause", "source", "words"),
    [
        ("seed", "def test_it(): assert random.random() > 0.004", "FLAKYBOT_SEED="),
        ("seed", "import uuid\ndef test_it(): assert uuid.uuid4().hex[:2] != '00'", "random"),
        ("hash_order", "def test_it(): assert hash('a') % 4 != 1", "PYTHONHASHSEED="),
        ("timing", RACE, "s before test_it.py:"),
        (
            "timing",
            """
            import asyncio
            async def main(done):
                async def send():
                    await asyncio.sleep(0.001)
                    done.append(1)
                task = asyncio.create_task(send())
                await asyncio.sleep(0.1)
            def test_it():
                asyncio.run(main(done := []))
                assert done
            """,
            "the main thread pauses",
        ),
        (
            "timing",
            "def test_it():\n done = threading.Event()\n"
            " threading.Thread(target=done.set).start()\n assert done.wait(0.15)",
            "test_it.py:4",
        ),
        (
            "timing",
            "def test_it():\n first = time.monotonic()\n assert time.monotonic() - first < 0.09",
            "the call of monotonic that test_it.py:",
        ),
        (
            "timing",
            """
            import socket
            def test_it():
                ours, theirs = socket.socketpair()
                ours.sendall(b"head"); ours.sendall(b"body")
                assert theirs.recv(100) == b"headbody"
            """,
            "a read from a socket at test_it.py:7 returns only part",
        ),
        (
            "timing",
            """
            import gc, weakref
            class Node: pass
            def test_it():
                gc.disable(); node = Node(); node.me = node; seen = weakref.ref(node)
                del node
                assert seen()
            """,
            "garbage is collected before test_it.py:8",
        ),
        (
            "clock",
            "def test_it():\n t = time.time(); time.sleep(1e-4)\n assert time.time() > t",
            "ticks",
        ),
        (
            "concurrent",
            """
            import socket
            def test_it():
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", 0)); address = probe.getsockname()
                socket.create_server(address).close()
            """,
            "the free port that it chose at test_it.py:6",
        ),
        (
            "clock",
            "from datetime import datetime\n"
            "def test_it():\n first = datetime.now()\n assert first.day == datetime.now().day",
            "a day ends between two reads of the clock, at test_it.py:4 and test_it.py:5",
        ),
        (
            "clock",
            "from datetime import date\nTODAY = date.today()\n"
            "def test_it(): assert TODAY.year == time.gmtime().tm_year",
            "a year ends",
        ),
        (
            "clock",
            "from datetime import date\ndef test_it(): date.today().replace(year=2001)",
            "-02-29",
        ),
        ("clock", "def test_it(): assert time.localtime(0).tm_year == 1970", "time zone Pacific/"),
        (
            "file_order",
            """
            def test_it(tmp_path):
                [(tmp_path / name).touch() for name in "ab"]
                assert len(os.listdir(tmp_path)) == 2
                assert next(tmp_path.glob("*")).name == "a"
            """,
            "the call at test_it.py:6 lists",
        ),
        (
            "concurrent",
            """
            def test_it():
                open("out.txt", "w").close()
                os.remove("out.txt")
            """,
            "Both use out.txt",
        ),
    ],
)
def test_a_cause_and_a_command_that_fails(project, cause, source, words):
    found = experiment(project, source, cause)

    assert found.cause == cause and words in weaknesses.summary(found)
    assert found.failed > found.control_failed
    assert project.shell(found.reproduce).returncode == 1
    assert {path.name for path in project.folder.glob("[!._]*")} == {"test_it.py"}


@slow
def test_numbers_drawn_at_import_are_not_taken_for_hash_order(project):
    source = "SIZE = random.random()\ndef test_it(): assert SIZE < 0.8"

    found = experiment(project, source, "hash_order")

    assert found.cause == "seed" and project.shell(found.reproduce).returncode == 1


@slow
def test_a_tolerance_gets_a_bound_that_would_hold(project):
    source = "def test_it(): assert random.gauss(0, 1) == pytest.approx(0, abs=2)"

    found = experiment(project, source, "seed")

    bound = float(re.search(r"tail, ([\d.]+) would hold", found.tolerance)[1])
    assert 4 < bound < 12  # 4.9 is exact for one in a million


@slow
@pytest.mark.parametrize(
    ("harm", "check", "name"),
    [
        ("os.environ['MODE'] = 'x'", "'MODE' not in os.environ", 'os.environ["MODE"]'),
        ("os.chdir('..')", "os.path.exists('test_it.py')", "working directory (cwd)"),
        ("Shop.open = False", "Shop.open", "test_it.Shop.open"),
        ("Shop.rates['eu'].append(1)", "not Shop.rates['eu']", "test_it.Shop.rates['eu']"),
        ("open('left', 'w').close()", "not os.path.exists('left')", "file left"),
        ("SLOTS.port = 1", "not SLOTS.port", "test_it.SLOTS.port"),
        ("Shop.stock.append(1)", "not Shop.stock", "test_it.Shop.stock"),
        ("subprocess.PIPE = 0", "subprocess.PIPE", "subprocess.PIPE"),
    ],
)
def test_the_state_that_leaked_is_named_and_not_its_neighbours(project, harm, check, name):
    source = f"""
        class Shop:
            open, rates, calls = True, {{"eu": []}}, []
        class Settings: __slots__ = ["port"]
        SLOTS = Settings(); SLOTS.port = 0
        def setup_module(): Shop.stock = []
        def test_harm(): Shop.calls.append(1); {harm}
        def test_it(): assert {check}
    """

    found = experiment(project, source, "polluted")

    assert (found.trigger.earlier, found.state) == (("test_it.py::test_harm",), (name,))


def test_a_repeat_and_the_checkout_is_put_back(project):
    (project.folder / "count").write_text("")
    source = """
        def test_it():
            with open("count", "a") as file: file.write(".")
            os.makedirs("out/logs", exist_ok=True)
            assert open("count").read() == "."
    """

    found = experiment(project, source, "repeat")

    assert found.state == ("file count",)
    assert (project.lines("count"), (project.folder / "out").exists()) == ([], False)


@slow
@pytest.mark.parametrize(
    ("cause", "source"),
    [
        (
            "timing",
            "def test_it():\n done = threading.Event()\n def work():\n  done.set()\n"
            " threading.Thread(target=work).start()\n assert done.wait(5)",
        ),
        (
            "timing",
            "import asyncio\nasync def main():\n task = asyncio.create_task(asyncio.sleep(0))\n"
            " for _ in range(3): await asyncio.sleep(0)\n assert task.done()\n"
            "def test_it(): asyncio.run(main())",
        ),
        (
            "clock",  # a file's time does not move with the clock
            "def test_it(tmp_path): assert abs(time.time() - tmp_path.stat().st_mtime) < 600",
        ),
        ("file_order", "def test_it(): assert os.listdir() == os.listdir()"),
        (
            "concurrent",  # it keeps the port that it was given
            "import socket\ndef test_it():\n with socket.create_server(('127.0.0.1', 0)) as s:\n"
            "  socket.create_connection(s.getsockname()).close()",
        ),
        (
            "concurrent",
            "def test_it():\n name = f'{random.random()}.txt'\n open(name, 'x').close()\n"
            " os.remove(name)",
        ),
    ],
)
def test_a_sound_test_gets_no_cause(project, cause, source):
    (project.folder / "other").touch()

    assert experiment(project, source, cause, steps=25 if cause == "timing" else None) is None


@pytest.mark.slow
def test_copies_meet_at_a_port_that_is_taken_only_once_it_listens(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    source = f"""
        import socket
        def test_it():
            server = socket.socket()
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind(("127.0.0.1", {port}))
            server.listen()
            server.close()
        """

    assert experiment(project, source, "concurrent").state == (f"port {port}",)


def test_the_network_is_refused_and_named(project):
    project.write(f"def test_it():\n {CONNECT}\n open('went-on', 'w')")

    found = diagnose(Lab(project.driver(diagnosing=True))).found

    assert (found.cause, found.state) == ("network", ("rates.invalid:443",))
    assert (found.where, found.control_runs) == (("test_it.py:3",), 0)


@slow
def test_the_network_fails_as_it_did_in_ci_and_an_allowed_host_is_let_be(project):
    project.write(f"def test_it(): {CONNECT}")
    in_ci = frozenset([signature("TimeoutError: timed out")])

    found = diagnose(Lab(project.driver(diagnosing=True), in_ci)).found
    allowed = project.driver(diagnosing=True, hosts=("rates.invalid",)).run(RunPlan())

    assert (found.trigger.changes, found.matches_ci) == (("offline=timeout",), True)
    assert allowed.outcome == "passed"


@slow
def test_only_the_failure_that_ci_saw_is_the_cause(project, cli):
    project.write("""
        SEEN = []
        def test_it():
            SEEN.append(1)
            if len(SEEN) > 1: raise KeyError("again")
            if time.localtime(0).tm_year < 1970: raise ValueError("before the epoch")
    """)
    failure = '<failure message="ValueError: before the epoch"/>'
    case = f'<testcase classname="test_it" name="test_it">{failure}</testcase>'
    project.write(f"<testsuite name='pytest'>{case}</testsuite>", "junit.xml")

    done = cli("diagnose", "test_it", "--report", "junit.xml", "--json")

    result = json.loads(done.stdout)
    assert (done.returncode, result["cause"], result["matches_ci"]) == (0, "clock", True)
    assert (result["second"]["cause"], result["second"]["matches_ci"]) == ("repeat", False)


@slow
def test_a_test_that_always_fails_has_no_cause(project):
    lab = Lab(project.write("def test_it(): assert 1 == 2").driver(diagnosing=True))

    text = diagnosis_text(diagnose(lab), lab)

    assert "no cause was found" in text and "It failed every time here" in text


@slow
def test_ctrl_c_says_what_was_tried(project):
    project.write("""
        def test_it():
            if os.environ.get("TZ") == "Asia/Kathmandu":
                os.kill(int(open("parent").read()), signal.SIGINT)
                time.sleep(999)
    """)
    script = "echo $$ > parent; exec flakybot diagnose test_it"

    done = subprocess.run(["sh", "-c", script], cwd=project.folder, capture_output=True, text=True)

    assert done.returncode == 1 and "It was interrupted" in done.stdout
    assert re.search(r"repeat +twice", done.stdout)
    assert re.search(r"hash_order +not reached", done.stdout)


@slow
def test_a_wait_with_little_headroom_is_outlasted_and_a_fair_one_is_only_reported(project):
    lab = Lab(
        project.write("""
            def test_it():
                ready, go, outcome = threading.Event(), threading.Event(), []
                waiter = threading.Thread(target=lambda: outcome.append(ready.set() or go.wait(1)))
                names = {"time": time, "w": go._cond._waiters, "done": outcome}; waiter.start()
                assert ready.wait(30)
                eval("any(time.sleep(0.001) or w or done for _ in iter(int, 1))", names)
                go.set()
                waiter.join()
                assert outcome == [True]
        """).driver(diagnosing=True)
    )
    find_control(lab)
    lab.trying, search = FlakeCause.TIMING, Search(lab)

    found = next(filter(None, search.try_each(search.outlasting())))

    assert [pause.seconds for pause in pauses_in(found.trigger.changes)] == [1.1]
    assert [(wait["place"], wait["limit"]) for wait in lab.seen["waits"]] == [
        ("test_it.py:5", 1),
        ("test_it.py:7", 30),
    ]


@slow
def test_a_unittest_runner_gets_pauses_too(project):
    project.write(
        textwrap.dedent(RACE).replace("def test_it", "def race")
        + "import unittest\nclass Case(unittest.TestCase):\n def test_it(self): race()\n"
    )
    lab = Lab(project.driver(diagnosing=True, through=f"{sys.executable} -m unittest"))
    find_control(lab)
    lab.trying = FlakeCause.TIMING

    found = first_finding(lab)

    assert lab.driver.runner == "unittest" and found.where[0].startswith("test_it.py:")


@slow
@pytest.mark.parametrize(
    ("body", "first"),
    [
        ("random.random(); (t := threading.Thread()).start(); t.join()", "timing"),
        ("random.random()", "seed"),
        ("pass", "repeat"),
    ],
)
def test_the_evidence_decides_which_experiment_comes_first(project, body, first):
    def stop_at_the_first(lab):
        if lab.trying:
            raise InterruptedError(lab.trying)

    driver = project.write(f"def test_it(): {body}").driver(diagnosing=True)

    with pytest.raises(InterruptedError, match=first):
        diagnose(Lab(driver, progress=stop_at_the_first))


def test_sites_near_cis_traceback_are_paused_first(project):
    lab = Lab(project.write("def test_it(): pass").driver(diagnosing=True))
    lab.recorded_error = 'File "/ci/src/pool.py", line 412, in get'
    lab.seen["sites"] = {
        f"src/{name}.py:{n},main,after:recv": 1
        for name in ("pool", "other")
        for n in range(0, 500, 100)
    }

    assert [pause.place for pause in next(Search(lab).likeliest())] == ["src/pool.py:400"]


@slow
def test_a_failure_with_no_cause_still_has_its_error_rate_and_command(project, tmp_path_factory):
    counter = tmp_path_factory.mktemp("outside") / "runs"
    project.write(f"""
        def test_it():
            runs = subprocess.check_output("echo >> {counter}; wc -l < {counter}", shell=True)
            assert int(runs) % 3, "the third time"
    """)
    lab = Lab(project.driver(diagnosing=True))
    find_control(lab)

    failure = unexplained(lab)

    assert (failure.failed, failure.runs, failure.is_forced) == (1, 3, False)
    assert "the third time" in failure.message
    assert project.shell(f"{failure.reproduce} --jobs 1").returncode == 1


def test_a_pause_is_read_back_as_it_was_spelt():
    dice = Random(1)
    for _ in range(200):
        pause = Pause(
            f"{dice.choice(['a.py', 'b,main,1 c.go', 'C:/d.js'])}:{dice.randint(1, 9999)}",
            dice.choice(["main", "worker", "start", "any"]),
            dice.choice([0, 0.003, 0.25, 10.55]),
            dice.choice(["", "before:recv_into", "late:readFile"]),
            dice.choice([0, 1, 5000]),
        )

        assert Pause.parse(read_changes([str(pause)])[0]) == pause
        assert Pause.at(pause.site) == replace(pause, seconds=0, hit=0)


def test_a_pause_follows_its_line(tmp_path):
    trigger = Trigger(FlakeCause.TIMING, changes=("pause=a.py:1,main,0.02",), paused_lines=("b()",))

    (tmp_path / "a.py").write_bytes(b"\xef\xbb\xbfwith lock:\r\n    b()\r\n")
    moved = relocated(trigger, tmp_path)
    (tmp_path / "a.py").write_text("c()")

    assert (moved, relocated(trigger, tmp_path)) == (("pause=a.py:2,main,0.02",), None)


@pytest.mark.parametrize(
    "change",
    [
        "pause=a.py:1,main,1,hit:0",
        "times=1",
        "sleep=1",
        "clock=2027-02-30T00:00",
        "pause=a.py",
        "cross=1,0.1",
        "zone=$(x)",
    ],
)
def test_a_bad_change_is_refused(change):
    with pytest.raises(BadInput, match=re.escape(change[:4])):
        read_changes([change])


@pytest.mark.parametrize("cause", FlakeCause)
def test_a_finding_travels_and_its_words_stay_text(cause):
    odd = "@team `x`"
    trigger = Trigger(
        cause, changes=(f"pause={odd}:1,main,1,after:a", f"zone={odd}"), earlier=(odd,)
    )
    found = Weakness(trigger, 5, 5, where=(odd,), state=(odd,))
    answer = Answer("n", "a" * 40, explanation=Explanation(found))
    request = Request("n", "a" * 40, "t", trigger=trigger)

    assert Answer.from_json(answer.to_json()) == answer
    assert Request.from_json(request.to_json()) == request
    assert "@" not in re.sub(r"`` .*? ``", "", weaknesses.FILTERS["summary"](found))
    assert len(weaknesses.usual_fix(found)) == 2


def test_runs_count_as_triggered_only_if_every_shard_says_so():
    new = Answer("n", "a" * 40, triggered=True)

    def with_second(triggered):
        return combine([new, replace(new, shard=2, triggered=triggered)]).triggered

    assert [with_second(one) for one in (True, False, None)] == [True, False, None]


@slow
def test_a_change_that_fails_one_run_in_five_is_proved_with_more_runs(project, tmp_path_factory):
    tally = tmp_path_factory.mktemp("outside") / "tally"
    project.write(f"""
        def test_it():
            if os.environ.get("TZ") == "Pacific/Kiritimati":
                with os.popen("echo >> {tally}; wc -l < {tally}") as runs:
                    assert int(runs.read()) % 5 != 1
    """)
    lab = Lab(project.driver(diagnosing=True))
    assert find_control(lab) is True
    lab.trying = FlakeCause.CLOCK
    assert lab.attempt(lab.control.plus("zone=Pacific/Kiritimati")) is None

    found = lab.pursue(lab.leads[0])

    assert (found.cause, found.failed, found.control_failed) == ("clock", 8, 0)
    assert not lab.leads


@pytest.mark.parametrize(
    "start",
    [
        "child = subprocess.Popen(['sleep', '99'])",
        "(child := multiprocessing.Process(target=signal.pause)).start()",
    ],
)
def test_a_child_process_is_a_site_and_can_be_held_up(project, start):
    driver = project.write(f"""
        import multiprocessing
        def test_it():
            {start}
            if os.environ.get("TZ") == "Asia/Tokyo":
                assert os.WIFCONTINUED(os.waitpid(child.pid, os.WCONTINUED)[1])
            child.kill()
    """).driver(diagnosing=True, timeout=60)
    held = ("zone=Asia/Tokyo", "pause=test_it.py:5,start,0.01,late:process")

    observed, forced = driver.run(RunPlan(observe=("sites",))), driver.run(RunPlan(changes=held))

    assert "test_it.py:5,start,late:process" in observed.seen["sites"]
    assert forced.outcome == "passed", forced.message


@slow
@pytest.mark.parametrize(("knows_error", "cause"), [(False, None), (True, "concurrent")])
def test_a_suite_that_cannot_run_twice_at_once_is_no_cause_of_one_test(project, knows_error, cause):
    # It asks the hooks whether it has company, so that no run depends on two copies meeting.
    source = """
        @pytest.fixture(autouse=True)
        def alone(request):
            hooks = request.config.pluginmanager.get_plugins()
            [forcing] = [one._forcing for one in hooks if type(one).__name__ == "PytestForcing"]
            if forcing._changes.get("copies") == "together":
                raise OSError("port in use")
        def test_a(): pass
        def test_it(): pass
        def test_z(): pass
    """
    signatures = frozenset([signature("OSError: port in use")] * knows_error)

    found = experiment(project, source, "concurrent", signatures=signatures)

    assert (found and found.cause) == cause


@slow
def test_a_test_that_needs_an_earlier_one_is_brittle(project):
    project.write("def test_fill(): os.environ['CART'] = '1'\ndef test_other(): pass", "test_a.py")
    driver = project.write("def test_it(): assert os.environ['CART']").driver(diagnosing=True)

    found = diagnose(Lab(driver)).found

    assert (found.cause, found.state) == ("brittle", ("test_a.py::test_fill",))
    assert project.shell(found.reproduce).returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_process_that_a_child_starts_can_be_held_up(project):
    script = "sleep 999 & until grep -q stopped /proc/$!/status; do :; done; kill -9 $!"
    source = f"def test_it(): subprocess.run({script!r}, shell=True, check=True)"
    driver = project.write(source).driver(diagnosing=True, timeout=60)

    assert run_forced(driver, RunPlan(changes=("late=2",))).outcome == "passed"


def test_an_idle_thread_pool_of_the_imports_works_in_each_fork(project):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        POOL = ThreadPoolExecutor(1)
        POOL.submit(int).result()
        def test_it():
            assert threading.active_count() == 2 and POOL.submit(os.getpid).result() == os.getpid()
    """
    driver = project.write(source).driver()

    assert ([driver.run(RunPlan()).outcome for _ in range(2)], driver.forks) == (
        ["passed"] * 2,
        True,
    )


@pytest.mark.parametrize("cause", ["repeat", "polluted"])
def test_a_run_that_only_uses_up_random_numbers_leaks_nothing(project, cause):
    unlucky = list(islice(iter(Random(1).random, None), 2))[1]  # the control's second number
    source = f"def test_a(): random.random()\ndef test_it(): assert random.random() != {unlucky}"

    assert experiment(project, source, cause, steps=1) is None


def test_after_one_hang_the_next_gets_less_time(project):
    lab = Lab(project.write("def test_it(): time.sleep(999)").driver(diagnosing=True))
    lab.seconds_a_run, lab.patience = 0.01, 0.1
    lab.run(lab.control)
    lab.patience = 600

    assert "still running after 1.6 s" in lab.run(lab.control).message


def test_a_parameter_that_a_plugin_resolves_is_resolved_anew_for_a_second_run(project):
    lazy = """
        def pytest_runtest_setup(item):
            if item.callspec.params["cart"] == "lazy":
                item.callspec.params["cart"] = []
    """
    source = """
        @pytest.mark.parametrize("cart", ["lazy"])
        def test_it(cart):
            cart.append(1)
            assert cart == [1]
    """
    project.write(lazy, "conftest.py")

    assert experiment(project, source, "repeat") is None


@slow
def test_a_lost_update_in_a_long_loop_is_forced_by_a_pause(project):
    source = """
        TOTAL = [0]
        def add(number): return number + 1
        def count():
            for _ in range(3000):
                TOTAL[0] = add(TOTAL[0])
        def test_it():
            threads = [threading.Thread(target=count) for _ in range(3)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            assert TOTAL == [9000]
    """
    driver = project.write(source).driver(diagnosing=True)

    def outcome(seconds):
        changes = ("switch=0.999", f"pause=test_it.py:4,worker,{seconds},hit:1")
        return run_forced(driver, RunPlan(changes=changes)).outcome

    assert (outcome(0), outcome(0.7)) == ("passed", "failed")
