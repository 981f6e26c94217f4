"""`flakybot rerun` and `bisect` beside their peers, on a quick test that imports scipy.stats.

python -m tests.benchmarks.rerun [isolated] [fixture] [one-process] [bisect]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOOP_SAMPLE = 5  # a shell loop's runs all cost the same, and 1,000 would take half an hour
QUICK = "import scipy.stats\n\ndef test_quick():\n    assert sum(range(100)) == 4950\n"
FIXTURE = """import time, pytest

@pytest.fixture(scope="session")
def model():
    time.sleep(1)
    return {"weights": [1, 2, 3]}

def test_quick(model):
    assert model["weights"].pop() == 3
"""
SUITE = "import scipy.stats\n\nSTATE = []\n" + "".join(
    f"\ndef test_{n}():\n    {'STATE.append(1)' if n == 137 else 'pass'}\n" for n in range(499)
)
SUITE += "\ndef test_victim():\n    assert not STATE\n"
# Both sides get a pytest with no other plugin: pytest-randomly would spoil the peer's bisection.
ENV = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


def timed(command: str, folder: Path) -> tuple[float, float, str]:
    began, before = time.perf_counter(), os.times()
    done = subprocess.run(command, shell=True, cwd=folder, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def compare(job: str, peer: str, ours, theirs, scale: float = 1) -> None:
    seconds, cpu = theirs[0] * scale, theirs[1] * scale
    print(
        f"{job}: flakybot {ours[0]:.1f} s, {peer} {seconds:.1f} s: {ours[0] / seconds:.3f} of its "
        f"time, {seconds / ours[0]:.1f} times as fast (CPU: {ours[1]:.1f} s and {cpu:.1f} s)"
    )


def isolated(folder: Path) -> None:
    loop = f"for n in $(seq {LOOP_SAMPLE}); do pytest -q test_quick.py::test_quick || exit; done"
    ours = timed("flakybot rerun test_quick.py::test_quick 1000x --json", folder)
    assert json.loads(ours[2])["runs"] == 1000 and json.loads(ours[2])["isolate"] == "fork"
    peer = f"a shell loop (scaled from {LOOP_SAMPLE} runs)"
    compare("1,000 isolated runs", peer, ours, timed(loop, folder), 1000 / LOOP_SAMPLE)


def fixture(folder: Path) -> None:
    loop = f"for n in $(seq {LOOP_SAMPLE}); do pytest -q test_quick.py || exit; done"
    ours = timed("flakybot rerun test_quick.py::test_quick 60x --json", folder)
    assert json.loads(ours[2])["runs"] == 60 and json.loads(ours[2])["shared_fixtures"] == ["model"]
    peer = f"a shell loop (scaled from {LOOP_SAMPLE} runs)"
    compare("60 runs with a slow fixture", peer, ours, timed(loop, folder), 60 / LOOP_SAMPLE)


def one_process(folder: Path) -> None:
    ours = timed("flakybot rerun test_quick.py::test_quick 10000x --isolate none --json", folder)
    peer = "pytest -q -p pytest_flakefinder --flake-finder --flake-runs=10000 test_quick.py"
    theirs = timed(peer, folder)
    assert json.loads(ours[2])["runs"] == 10_000 and "10000 passed" in theirs[2]
    compare("10,000 runs in one process", "pytest-flakefinder", ours, theirs)


def bisect(folder: Path) -> None:
    victim, polluter = "test_suite.py::test_victim", "test_suite.py::test_137"
    ours = timed(f"flakybot bisect {victim} --json", folder)
    theirs = timed(f"detect-test-pollution --failing-test {victim} --tests test_suite.py", folder)
    assert json.loads(ours[2])["polluters"] == [polluter] and polluter in theirs[2]
    compare("one polluter among 500 tests", "detect-test-pollution", ours, theirs)


JOBS = {
    "isolated": (isolated, "test_quick.py", QUICK),
    "fixture": (fixture, "test_quick.py", FIXTURE),
    "one-process": (one_process, "test_quick.py", QUICK),
    "bisect": (bisect, "test_suite.py", SUITE),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        job, file, source = JOBS[name]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, file).write_text(source)
            timed("pytest -q --collect-only", Path(scratch))  # warms the caches for both
            job(Path(scratch))
