import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.trials import Bisected
from bot.runner import orders
from bot.runner.bisecting import bisect
from bot.runner.search import MAX_POLLUTERS, narrow

TESTS = [f"t{n:03}" for n in range(200)]
FILLER = "@pytest.mark.parametrize('n', range(12))\ndef test_{}(n): {}\n"


@given(st.sets(st.sampled_from(TESTS), min_size=1, max_size=MAX_POLLUTERS))
def test_the_search_finds_exactly_those_that_are_needed(needed):
    assert narrow(TESTS, needed.issubset) == (sorted(needed), False)


@given(st.integers(3, len(TESTS)))
def test_weight_is_cumulative(limit):
    tests, adds_up = narrow(TESTS, lambda tests: len(tests) >= limit)

    assert adds_up and len(tests) >= limit


def hunt(project, source):
    return bisect(project.write("STATE = []\n" + source).driver(whole_suite=True))


def test_a_large_suite_is_not_run_whole_when_a_test_looks_guilty(project):
    filler = "@pytest.mark.parametrize('n', range(150))\ndef test_{}(n): pass\n"
    project.write(filler.format("a") + "def test_bad(): os.environ['MODE'] = 'x'", "test_a.py")
    project.write(filler.format("b") + "def test_it(): assert 'MODE' not in os.environ")
    sizes = []

    found = bisect(project.driver(whole_suite=True), progress=sizes.append, confirmations=1)

    assert (found.polluters, max(sizes)) == (("test_a.py::test_bad",), 1)


def test_a_case_that_is_collected_after_its_victim(project):
    victim = "def test_it(): assert 7 not in STATE\n"

    found = hunt(project, victim + FILLER.format("move", "STATE.append(n)"))

    assert found.polluters == ("test_it.py::test_move[7]",)
    assert found.reproduce == "python -m pytest 'test_it.py::test_move[7]' test_it.py::test_it"
    assert "1 failed, 1 passed" in project.shell(found.reproduce).stdout


def test_two_together_past_a_test_that_crashes(project):
    source = FILLER.format("a", "STATE.append(n)") + "def test_bad(): os._exit(3)\n"

    found = hunt(project, source + "def test_it(): assert not {2, 9} <= set(STATE)")

    assert found.polluters == ("test_it.py::test_a[2]", "test_it.py::test_a[9]")


@pytest.mark.slow
def test_cumulative(project):
    source = FILLER.format("a", "STATE.append(n)") + "def test_it(): assert len(STATE) < 10"

    found = hunt(project, source)

    assert (found.finding, found.polluters) == (Bisected.CUMULATIVE, ())
    assert project.shell(found.reproduce).returncode == 1


@pytest.mark.slow
def test_a_module_that_pollutes_as_it_is_imported(project):
    project.write("os.environ['MODE'] = 'x'\ndef test_a(): pass", "test_z.py")

    found = hunt(project, "def test_it(): assert 'MODE' not in os.environ")

    assert found.polluters == ("test_z.py",)
    assert project.shell(found.reproduce).returncode == 1


@pytest.mark.parametrize(
    ("check", "finding"),
    [("0", Bisected.FAILS_ALONE), ("1", Bisected.PASSES), ("calls != 2", Bisected.UNSTEADY)],
)
def test_nobody_is_blamed_without_cause(project, check, finding):
    count = "open('n', 'a').write('.'); calls = os.path.getsize('n')"

    found = hunt(project, f"def test_a(): pass\ndef test_it(): {count}; assert {check}")

    assert (found.finding, found.tests) == (finding, ())


def test_a_recorded_order_from_a_report_or_a_list(project):
    project.write("def test_it(): pass\ndef test_a(): pass\ndef test_b(): pass\ndef test_c(): pass")
    names = ["test_b", "test_gone", "test_a", "test_it", "test_c"]
    cases = "".join(f'<testcase classname="test_it" name="{name}"/>' for name in names)
    project.write(f"<testsuite name='pytest'>{cases}</testsuite>", "order.xml")
    (project.folder / "order.txt").write_text("\r\n".join(names), encoding="utf-16")
    driver = project.driver(whole_suite=True)

    for file in ("order.xml", "order.txt"):
        earlier = orders.earlier_in(orders.read_order(project.folder / file), driver)
        assert earlier == ["test_it.py::test_b", "test_it.py::test_a"]
    assert "Left out 1 " in driver.notes["order"]


@pytest.mark.parametrize("far", [0, 12])
def test_a_polluter_that_a_later_test_cleans_up_after(project, far):
    source = "def test_a(): STATE.clear()\ndef test_bad(): STATE.append(1)\n"
    source += FILLER.format("tidy", "STATE.clear()").replace("12", str(far + 1))

    found = hunt(project, source + "def test_it(): assert not STATE")

    assert found.polluters == ("test_it.py::test_bad",)


@pytest.mark.slow
def test_a_slow_test_is_put_off(project):
    source = "def test_bad(): STATE.append(1)\ndef test_slow(): time.sleep(999)\n"

    found = hunt(project, source + "def test_it(): assert not STATE")

    assert found.polluters == ("test_it.py::test_bad",)


@pytest.mark.slow
def test_a_slow_polluter_is_found_in_the_end(project, monkeypatch):
    monkeypatch.setattr("bot.runner.bisecting.PATIENCE", 0.1)
    source = "def test_bad(): time.sleep(0.3); STATE.append(1)\n"

    found = hunt(project, source + "def test_it(): assert not STATE")

    assert found.polluters == ("test_it.py::test_bad",)
