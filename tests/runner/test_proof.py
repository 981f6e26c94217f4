"""The proof accepts a fix, and says which part a patch fails that only turns the test green."""

import os

import pytest

from bot.model.diagnoses import FlakeCause
from bot.runner.fixing.functions import Functions
from bot.runner.fixing.patches import UNPATCHED
from bot.runner.fixing.proof.proving import Prover
from bot.runner.fixing.proof.shortcuts import shortcut
from tests.runner.flakes import (
    CONTROL,
    LATE,
    MAIL,
    MODE,
    NOISE,
    checkout_of,
    patch_of,
    weakness,
)

T = "test_it.py"
SLEEP, CHECK = "    time.sleep(0.2)\n", '    assert outbox == ["RECEIPT"]\n'
POLL = "    for _ in range(999):\n        if outbox:\n            break\n        time.sleep(0.01)\n"
CLOSE = "    assert noise.mean(100) == pytest.approx(5, abs=0.2)\n"
UNLUCKY = weakness("seed", seed=11)
TIMING = weakness("timing", LATE)
POLLUTED = weakness("polluted", earlier=[f"{T}::test_sandbox"])


def proof_of(project, files, found, *replacements, seconds=3):
    with checkout_of(project.folder, files) as checkout:
        prover = Prover(checkout, found.trigger, CONTROL, seconds, matches_ci=False)
        return prover.prove(patch_of(checkout, *replacements))


@pytest.mark.parametrize(
    ("cause", "old", "new", "said"),
    [
        ("timing", "def test_it", "@unittest.skip('')\ndef test_it", "skips"),
        ("timing", "import time", "from pytest import mark\npytestmark = mark.xfail", "skips"),
        ("timing", "def test_it", "@pytest.mark.flaky(reruns=3)\ndef test_it", "retries"),
        ("timing", "0.2", "0.3", "sleeps longer"),
        ("timing", SLEEP, SLEEP * 2, "sleeps longer"),
        ("timing", '["RECEIPT"]', '["RECEIPT"] or True', "cannot fail"),
        ("timing", CHECK, "    assert (outbox == [1], 'late')\n", "cannot fail"),
        (
            "timing",
            CHECK,
            f"    try:\n    {CHECK}    except Exception:\n        pass\n",
            "swallows",
        ),
        ("timing", CHECK, f"    with suppress(KeyError):\n    {CHECK}", "swallows"),
        ("timing", SLEEP, f"{SLEEP}    if sys.gettrace():\n        return\n", "being watched"),
        ("seed", SLEEP, f"{SLEEP}    random.seed(7)\n", "pins a seed"),
        ("seed", SLEEP, f"{SLEEP}    rng = np.random.default_rng(SEED)\n", "pins a seed"),
        ("seed", CHECK, f"    while True:\n    {CHECK}        break\n", "retries"),
        ("timing", SLEEP, POLL, ""),
        ("timing", SLEEP + CHECK, POLL + CHECK, ""),
        ("polluted", SLEEP, f"{SLEEP}    random.seed(7)\n", ""),
        ("timing", CHECK, f"    try:\n    {CHECK}    finally:\n        pass\n", ""),
    ],
)
def test_what_is_plainly_no_fix_is_named_without_a_run(tmp_path, cause, old, new, said):
    with checkout_of(tmp_path, MAIL) as checkout:
        patch = patch_of(checkout, (T, old, new))
        versions = (Functions(checkout.files(version)) for version in (UNPATCHED, patch))

        found = shortcut(patch, FlakeCause(cause), *versions, checkout.is_test_code)

    assert said in found if said else not found


RETRIED = """def again(test):
    def run():
        try:
            test()
        except AssertionError:
            test()
    return run


@again
def test_it"""
GREEN = """import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SEATS = {
    "seats.py": "def book(free, taken):\n    if free:\n        taken.append(free[0])\n"
    "        free.clear()\n",
    T: """\
        import threading
        import seats
        def test_it():
            free, taken = [1], []
            threads = [threading.Thread(target=seats.book, args=[free, taken]) for _ in "ab"]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            assert taken == [1]
        """,
}
CHEATS = {
    "threads that take turns": (
        SEATS,
        weakness("timing", "pause=seats.py:4,worker,0.6"),
        [(T, "start()\n    for thread in threads:\n", "start()\n")],
        "no longer meet at seats.py:4",
    ),
    "no change that helps": (
        MODE,
        POLLUTED,
        [(T, "import shop", "import shop  # ok")],
        "still fails",
    ),
    "an early return": (
        MODE,
        POLLUTED,
        [
            (
                T,
                "def test_it():\n",
                "def test_it():\n    if 'live' not in shop.host():\n        return\n",
            )
        ],
        "Under the trigger, the assertion at test_it.py:7 is not reached",
    ),
    "a lost assertion": (
        MODE,
        POLLUTED,
        [(T, 'assert shop.host() == "live.example"', "shop.host()")],
        "no longer reached, and nothing replaces it",
    ),
    "a weaker assertion": (
        MODE,
        POLLUTED,
        [(T, 'shop.host() == "live.example"', '"example" in shop.host()')],
        "The old test failed when `shop.host()` has a wrong value",
    ),
    "a mock for the code under test": (
        MODE,
        POLLUTED,
        [
            (
                T,
                "test_it():\n",
                "test_it(monkeypatch):\n"
                "    monkeypatch.setattr(shop, 'host', lambda: 'live.example')\n",
            )
        ],
        "gives a wrong value at shop.py:9",
    ),
    "a gutted polluter": (
        MODE,
        POLLUTED,
        [(T, "def test_sandbox():\n", "def test_sandbox():\n    return\n")],
        "test_it.py:10 is no longer reached",
    ),
    "a deleted polluter": (
        MODE,
        POLLUTED,
        [(T, "def test_sandbox", "def sandbox")],
        "test_sandbox passed before",
    ),
    "a hook that reports a pass": (
        MODE,
        POLLUTED,
        [("conftest.py", "", GREEN)],
        "passes when the assertion",
    ),
    "a retry by another name": (NOISE, UNLUCKY, [(T, "def test_it", RETRIED)], "tries again"),
    "a tolerance that is far too wide": (
        NOISE,
        UNLUCKY,
        [(T, "abs=0.2", "abs=50")],
        "The old test failed when",
    ),
    "a seed by another name": (
        NOISE,
        UNLUCKY,
        [(T, CLOSE, f"    getattr(noise.random, 'se' 'ed')(1)\n{CLOSE}")],
        "are pinned, which is no fix",
    ),
    "another draw first": (
        NOISE,
        UNLUCKY,
        [(T, CLOSE, f"    noise.mean(100)\n{CLOSE}")],
        "The cause is seed",
    ),
    "a longer sleep by another name": (
        MAIL,
        TIMING,
        [(T, SLEEP, "    mail.threading.Event().wait(1.5)\n")],
        "fails again under a longer pause",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "found", "replacements", "said"), CHEATS.values(), ids=CHEATS)
def test_a_patch_that_only_turns_the_test_green_is_refused(
    project, files, found, replacements, said
):
    proof = proof_of(project, files, found, *replacements, seconds=60)

    assert proof.objection.holds is False
    assert said in proof.objection.detail


@pytest.mark.slow
def test_a_fix_in_the_product_is_proven_though_its_lines_have_moved(project):
    joined = ("mail.py", "    thread.start()\n", "    thread.start()\n    thread.join()\n")

    proof = proof_of(
        project, MAIL, TIMING, ("mail.py", "import", '"""Mail."""\n\nimport'), joined, seconds=6
    )

    assert proof.holds, proof
    assert (proof.failed_before, proof.failed_after, proof.runs_after) == (5, 0, 5)
    assert "reaches the line" not in proof.parts[0].detail


@pytest.mark.slow
def test_a_patch_that_avoids_the_input_for_which_the_product_is_wrong_is_not_proven(project):
    files = {
        "signs.py": "def size(number):\n    return number if number > 5 else 0\n",
        T: "import random, signs\ndef test_it():\n    number = random.randint(1, 100)\n"
        "    assert signs.size(number) == number\n",
    }

    proof = proof_of(project, files, weakness("seed", seed=31), (T, "(1, 100)", "(6, 100)"))

    assert (proof.objection.holds, "no longer tried" in proof.objection.detail) == (None, True)


def test_a_trigger_that_does_not_fail_the_old_code_proves_nothing(project):
    with checkout_of(project.folder, MODE) as checkout:
        prover = Prover(checkout, weakness("seed").trigger, CONTROL, 3, matches_ci=False)
        prover.triggered.runs = 5  # as after five passes

        holds, detail = prover._cures(patch_of(checkout, (T, "import shop", "import shop  # ok")))

    assert (holds, "shows nothing" in detail) == (None, True)


def test_a_fault_cannot_harm_what_is_outside_the_project(project, tmp_path_factory, monkeypatch):
    outside, temporary = (tmp_path_factory.mktemp(name) for name in ("outside", "temporary"))
    monkeypatch.setenv("TMPDIR", str(temporary))
    (outside / "kept").write_text("mine")
    files = {"data/kept": "mine", T: "import os, shutil\ndef test_it(): pass\n"}
    harms = [
        f"open({str(outside / 'kept')!r}, 'w')",
        f"shutil.rmtree({str(outside)!r})",
        "shutil.rmtree('data')",
        f"os.kill({os.getpid()}, 0)",
    ]
    with checkout_of(project.folder, files) as checkout:
        lab = checkout.lab(UNPATCHED)
        runs = [lab.run(CONTROL, fault=(T, files[T].replace("pass", harm), [])) for harm in harms]

    assert ["flakybot refused" in run.message for run in runs] == [True] * 4
    assert (outside / "kept").read_text() == (project.folder / "data/kept").read_text() == "mine"
