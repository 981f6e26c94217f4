"""Small flaky projects, and ways to put one through the rules and the proof of `flakybot fix`."""

import textwrap
from contextlib import closing, contextmanager
from random import Random

from bot.config.reading import local_config
from bot.model.diagnoses import FlakeCause, Trigger, Weakness
from bot.model.results import Seed
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.patches import Patch
from bot.runner.processes import Processes
from bot.runner.temporary_edits import temporary_edits
from bot.runner.values import Setup

MAIL = {
    "mail.py": """\
        import threading


        def send(outbox, text):
            def deliver():
                outbox.append(text.upper())

            thread = threading.Thread(target=deliver)
            thread.start()
            return thread
        """,
    "test_it.py": """\
        import time

        import mail


        def test_it():
            outbox = []
            mail.send(outbox, "receipt")
            time.sleep(0.2)
            assert outbox == ["RECEIPT"]


        def test_other():
            outbox = []
            mail.send(outbox, "").join()
            assert outbox == [""]
        """,
}
LATE = "pause=mail.py:9,start,0.6"

NOISE = {
    "noise.py": """\
        import random


        def mean(count):
            values = [random.gauss(5, 1) for _ in range(count)]
            return sum(values) / count
        """,
    "test_it.py": """\
        import pytest

        import noise


        def test_it():
            assert noise.mean(100) == pytest.approx(5, abs=0.2)
        """,
}

MODE = {
    "shop.py": """\
        SETTINGS = {"mode": "live"}


        def use(mode):
            SETTINGS["mode"] = mode


        def host():
            return SETTINGS["mode"] + ".example"
        """,
    "test_it.py": """\
        import shop


        def test_it():
            assert shop.host() == "live.example"


        def test_sandbox():
            shop.use("sandbox")
            assert shop.host() == "sandbox.example"
        """,
}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(textwrap.dedent(text))


def seeded(number):
    return Seed("FLAKYBOT_SEED", str(number)), Seed("PYTHONHASHSEED", "1")


CONTROL = Conditions(seeded(1))


def weakness(cause, *changes, earlier=(), seed=1, **found):
    trigger = Trigger(FlakeCause(cause), "", seeded(seed), changes, earlier=tuple(earlier))
    return Weakness(trigger, 5, 5, **found)


@contextmanager
def checkout_of(folder, files, test="test_it.py::test_it"):
    write(folder, files)
    setup = Setup(folder, local_config(folder), 600, diagnosing=True, random=Random(1))
    with (
        Processes(600) as processes,
        temporary_edits(folder) as edits,
        closing(Checkout(test, setup, processes, edits)) as checkout,
    ):
        yield checkout


def patch_of(checkout, *replacements):
    """Each replacement is a path, some of its text, and what takes the place of that."""
    before, after = {}, {}
    for path, old, new in replacements:
        before.setdefault(path, checkout.edits.read(path))
        text = (after.get(path) or before[path] or b"").decode()
        assert old in text
        after[path] = text.replace(old, new, 1).encode()
    return Patch(before, after)
