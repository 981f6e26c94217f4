"""Each rule's patch is small, is in the file's style, and cures the trigger."""

import textwrap
from itertools import islice

import pytest

from bot.runner.fixing.fixing import candidates
from bot.runner.fixing.patches import UNPATCHED
from bot.runner.fixing.proof.triggers import Triggered
from bot.runner.fixing.rules.case import Case
from tests.runner.flakes import CONTROL, LATE, MAIL, MODE, NOISE, checkout_of, weakness

T = "test_it.py"
AFTER_A = {"earlier": [f"{T}::test_a"]}
MIDNIGHT = ("clock=2031-01-01T00:00:00", "cross=1,0.01")
LISTS = "import os\ndef names(folder): return os.listdir(folder)\n"
TWO_FILES = "for name in 'ab': (tmp_path / name).touch()"

RULES = {
    "a variable": (
        {
            T: "import os\ndef test_a():\n\tos.environ['X'] = '1'  # why\n"
            "def test_it(): assert 'X' not in os.environ\n"
        },
        weakness("polluted", **AFTER_A, state=('os.environ["X"]',)),
        ["def test_a(monkeypatch):", "\tmonkeypatch.setenv('X', '1')  # why"],
    ),
    "a dict of the product": (
        MODE,
        weakness("polluted", earlier=[f"{T}::test_sandbox"], state=("shop.SETTINGS",)),
        [
            "import pytest",
            "@pytest.fixture",
            "def restore_settings():",
            "    saved = dict(shop.SETTINGS)",
            "    yield",
            "    shop.SETTINGS.clear()",
            "    shop.SETTINGS.update(saved)",
            "def test_sandbox(restore_settings):",
        ],
    ),
    "an attribute, under unittest": (
        {
            "shop.py": "RATE = 1\ndef double():\n    global RATE\n    RATE *= 2\n",
            T: "import unittest\nimport shop\nclass A(unittest.TestCase):\n"
            "  def test_a(self):\n    shop.double()\n"
            "def test_it(): assert shop.RATE == 1\n",
        },
        weakness("polluted", earlier=[f"{T}::A::test_a"], state=("shop.RATE",)),
        ['    self.addCleanup(setattr, shop, "RATE", shop.RATE)'],
    ),
    "a closed event loop": (
        {
            T: "import asyncio\nasyncio.set_event_loop(asyncio.new_event_loop())\ndef test_it():\n"
            "    loop = asyncio.get_event_loop()\n    loop.call_soon(int)\n    loop.close()\n"
        },
        weakness("repeat", "times=2", message="RuntimeError: Event loop is closed"),
        ["    asyncio.set_event_loop(asyncio.new_event_loop())"],
    ),
    "a handler": (
        {
            T: "import logging\ndef test_it():\n    log = logging.getLogger('shop')\n"
            "    handler = logging.NullHandler()\n    log.addHandler(handler)\n"
            "    assert log.handlers == [handler]\n"
        },
        weakness("repeat", "times=2"),
        ["def test_it(request):", "    request.addfinalizer(lambda: log.removeHandler(handler))"],
    ),
    "a mock": (
        {
            T: "import pytest, unittest.mock\nSEND = unittest.mock.Mock()\ndef test_it():\n"
            "    SEND.to()\n    SEND.to.assert_called_once()\n"
        },
        weakness("repeat", "times=2", state=("test_it.SEND._mock_children",)),
        [
            "@pytest.fixture",
            "def restore_send():",
            "    yield",
            "    SEND.reset_mock()",
            "def test_it(restore_send):",
        ],
    ),
    "a wide fixture": (
        {
            T: "import pytest\n@pytest.fixture(scope='module')\ndef cart(): return []\n"
            "def test_a(cart): cart.append(1)\ndef test_it(cart): assert not cart\n"
        },
        weakness("polluted", **AFTER_A, state=("fixture cart",)),
        ["@pytest.fixture"],
    ),
    "a step of an earlier test": (
        {
            T: "CART = []\ndef test_a():\n    print(1)\n    CART.append(1)\n    assert CART\n"
            "def test_it():\n    assert CART\n"
        },
        weakness("brittle", state=(f"{T}::test_a",)),
        ["    CART.append(1)"],
    ),
    "a file that is left behind": (
        {T: "def test_it():\n    open('out.txt', 'x').close()\n"},
        weakness("repeat", "times=2", state=("file out.txt",)),
        ["def test_it(tmp_path):", "    open(str(tmp_path / 'out.txt'), 'x').close()"],
    ),
    "a listing": (
        {
            T: f"import os\ndef test_it(tmp_path):\n    {TWO_FILES}\n"
            "    assert os.listdir(tmp_path)[0] == 'a'\n"
        },
        weakness("file_order", "listing=reversed", where=(f"{T}:4",)),
        ["    assert sorted(os.listdir(tmp_path))[0] == 'a'"],
    ),
    "the product's listing": (
        {
            "shop.py": LISTS,
            T: f"import shop\ndef test_it(tmp_path):\n    {TWO_FILES}\n"
            "    assert shop.names(tmp_path) == ['a', 'b']\n",
        },
        weakness("file_order", "listing=reversed", where=("shop.py:2",)),
        ["    assert sorted(shop.names(tmp_path)) == ['a', 'b']"],
    ),
    "a set": (
        {T: "def test_it():\n    assert ''.join(set('abcdefgh')) == 'abcdefgh'\n"},
        weakness("hash_order"),
        ["    assert ''.join(sorted(set('abcdefgh'))) == 'abcdefgh'"],
    ),
    "a port that was free": (
        {
            T: "import socket\ndef free_port():\n    with socket.socket() as probe:\n"
            "        probe.bind(('127.0.0.1', 0))\n"
            "        return probe.getsockname()[1]\ndef test_it():\n    port = free_port()\n"
            "    server = socket.socket()\n    server.bind(('127.0.0.1', port))\n"
            "    server.listen()\n"
            "    socket.create_connection(('127.0.0.1', port))\n"
        },
        weakness("concurrent", "port=taken"),
        ["    server.bind(('127.0.0.1', 0))", "    port = server.getsockname()[1]"],
    ),
    "two reads of the date": (
        {
            "shop.py": "from datetime import date\ndef today(): return date.today()\n",
            T: "import datetime\nimport shop\ndef test_it():\n"
            "    assert shop.today() == datetime.date.today()\n",
        },
        weakness("clock", *MIDNIGHT, where=("shop.py:2", f"{T}:4")),
        [
            "def test_it(monkeypatch):",
            "    class StillDate(datetime.date):",
            "        @classmethod",
            "        def today(cls):",
            "            return cls(2024, 5, 15)",
            '    monkeypatch.setattr("shop.date", StillDate)',
            '    monkeypatch.setattr("datetime.date", StillDate)',
        ],
    ),
    "a sleep": (
        MAIL,
        weakness("timing", LATE),
        [
            "    deadline = time.monotonic() + 10",
            '    while outbox != ["RECEIPT"] and time.monotonic() < deadline:',
            "        time.sleep(0.01)",
        ],
    ),
    "a short timeout": (
        {
            T: "import threading\ndef test_it():\n    done = threading.Event()\n"
            "    threading.Thread(target=done.set).start()\n    assert done.wait(0.2)\n"
        },
        weakness("timing", f"pause={T}:4,start,0.6"),
        ["    assert done.wait(10)"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "found", "added"), RULES.values(), ids=RULES)
def test_the_first_patch_of_a_rule_cures_the_trigger(project, files, found, added):
    with checkout_of(project.folder, files) as checkout:
        triggered = Triggered(checkout, found.trigger)
        assert triggered.run(UNPATCHED).failed

        [candidate] = islice(candidates(Case(checkout, UNPATCHED, found, CONTROL)), 1)

        lines = candidate.patch.diff().splitlines()[2:]
        assert [line[1:] for line in lines if line[0] == "+" and line != "+"] == added
        assert triggered.run(candidate.patch).outcome == "passed"


@pytest.mark.slow
def test_a_second_polluter_gets_the_fixture_that_the_first_was_given(project):
    files = {**MODE, T: textwrap.dedent(MODE[T]) + "\n\ndef test_b():\n    shop.use('b')\n"}
    patch = UNPATCHED
    with checkout_of(project.folder, files) as checkout:
        for name in ("test_sandbox", "test_b"):
            found = weakness("polluted", earlier=[f"{T}::{name}"], state=("shop.SETTINGS",))
            patch = next(candidates(Case(checkout, patch, found, CONTROL))).patch

    assert [patch.after[T].count(w) for w in (b"def restore_", b"(restore_settings)")] == [1, 2]


HALF_FILLED = {
    **NOISE,
    "noise.py": "import random\n"
    "def mean(count): return 0 if random.random() < 0.05 else random.gauss(5, 0.01)\n",
}
LEAP_DAY = {
    "shop.py": "from datetime import date\ndef expiry(): return date.today().replace(year=2099)\n",
    T: "import shop\ndef test_it(): assert shop.expiry()\n",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "found", "reason"),
    [
        (HALF_FILLED, weakness("seed", seed=31), "far outside the spread"),
        (LEAP_DAY, weakness("clock", "clock=2028-02-29T12:00", where=("shop.py:2",)), "shop.py:2"),
    ],
)
def test_no_rule_hides_a_bug_of_the_product(project, files, found, reason):
    with checkout_of(project.folder, files) as checkout:
        case = Case(checkout, UNPATCHED, found, CONTROL)

        assert (list(candidates(case)), bool(case.failure)) == ([], True)

    assert reason in case.reasons[0]


@pytest.mark.slow
def test_a_tolerance_is_widened_to_the_spread_of_the_error(project):
    with checkout_of(project.folder, NOISE) as checkout:
        [candidate] = candidates(Case(checkout, UNPATCHED, weakness("seed", seed=11), CONTROL))

    tolerance = float(candidate.patch.after[T].decode().partition("abs=")[2].strip(")\n"))
    assert 0.3 < tolerance < 1.5  # about 0.6, by whichever failures the time allowed
