"""How many new flakes `flakybot verify` stops, with the real command on real branches.

python -m tests.benchmarks.verify [KIND...] [--pulls N] [--first N] [--budget S]

Each branch adds one test that fails 5% of the time, the hardest rate that is aimed at, at a random
place among 0, 2 or 7 sound ones. No outcome is seeded, so the figures vary from run to run.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEAD = "import random, tempfile, threading, time, uuid\nimport pytest\n"
FLAKY = {
    "seed": "def test_it():\n    assert random.random() >= 0.05\n",
    "uuid": "def test_it():\n    assert uuid.uuid4().int % 20\n",
    "clock": "def test_it():\n    assert time.time_ns() // 1000 % 20\n",
    "one-case": '@pytest.mark.parametrize("n", range(6))\n'
    "def test_it(n):\n    assert n != 4 or random.random() >= 0.05\n",
    "slow": "def test_it():\n    time.sleep(0.5)\n    assert random.random() >= 0.05\n",
    "import": "DRAWN = random.random()\ndef test_it():\n    assert DRAWN >= 0.05\n",
    "hash": 'def test_it():\n    assert hash("cart") % 20\n',
}
SOUND = [
    "    assert sorted([3, 1, 2]) == [1, 2, 3]\n",
    "    assert 0 <= random.random() < 1\n",
    "    with tempfile.TemporaryFile() as file:\n        assert file.write(b'a') == 1\n",
    "    done = threading.Event()\n    threading.Thread(target=done.set).start()\n"
    "    assert done.wait(30)\n",
    "    began = time.monotonic()\n    time.sleep(0.02)\n    assert time.monotonic() > began\n",
]
COMPANY = (0, 2, 7)
ENV = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


def pull_request(kind: str, number: int, budget: float) -> dict:
    chance = random.Random(f"{kind}{number}")
    tests = [f"def test_{n}():\n{chance.choice(SOUND)}" for n in range(COMPANY[number % 3])]
    tests.insert(chance.randint(0, len(tests)), FLAKY[kind])
    with tempfile.TemporaryDirectory() as folder:
        file, how = Path(folder, "test_shop.py"), {"cwd": folder, "capture_output": True}
        file.write_text(HEAD + "def test_old():\n    pass\n")
        commit = "git -c user.name=a -c user.email=a@example.com commit -m old"
        subprocess.run(f"git init -b main && git add . && {commit}", shell=True, check=True, **how)
        file.write_text(file.read_text() + "\n".join(tests))
        command = ["flakybot", "verify", "--base", "main", "--budget", str(budget), "--json"]
        began = time.monotonic()
        done = subprocess.run(command, env=ENV, **how)
        seconds = time.monotonic() - began
    told = {one["test"].partition("::")[2]: one for one in json.loads(done.stdout)["tests"]}
    flake = told.pop("test_it")
    return {
        "caught": done.returncode == 1 and flake["outcome"] == "flaky",
        "only warned of": flake["outcome"] == "warning",
        "given a cause": bool(flake["cause"]),
        "sound tests": len(told),
        "sound tests accused or warned of": sum(
            bool(one["failed"] or one["cause"]) for one in told.values()
        ),
        "runs": flake["runs"],
        "seconds": round(seconds, 1),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=list(FLAKY))
    parser.add_argument("--pulls", type=int, default=6, help="of each kind")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--budget", type=float, default=120)
    args = parser.parse_args()
    rows = []
    for kind, number in itertools.product(args.kinds, range(args.first, args.first + args.pulls)):
        rows.append(pull_request(kind, number, args.budget))
        print(kind, number, json.dumps(rows[-1]), flush=True)
    sums = (f"{sum(row[name] for row in rows)} {name}" for name in list(rows[0])[:5])
    longest = max(row["seconds"] for row in rows)
    print(f"Of {len(rows)} pull requests: {', '.join(sums)}. The longest took {longest} s.")


if __name__ == "__main__":
    main()
