"""`flakybot diagnose` beside plain reruns, on real flaky tests that their projects have fixed.

python -m tests.benchmarks.diagnose FOLDER [NAME...] [--budget S] [--step STEP] [--at-once N]

fixed_flakes.csv names each test and the commit that fixed it. Its causes are model-labelled, from
reading that commit. sound_tests.csv has other tests of the same checkouts. docs/benchmarks.md says
how both were drawn. For each name, FOLDER/NAME holds `before`, a checkout of the fix's parent, and
`bin`, which goes first on PATH. This runs other people's code, so each command gets its own
processes, a network with only loopback, and a fresh copy of the checkout. That takes root.

    flaky    `flakybot diagnose`, which is not told CI's error, and then its command five times
    plain    a loop of the row's `plain` command, until it fails or the budget ends
    sound    `flakybot diagnose` of a sound test

Results are kept in FOLDER/results, and a step is not made again until its file is deleted.
"""

import argparse
import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATED = [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]


def rows_of(name):
    return list(csv.DictReader(Path(__file__).with_name(name).read_text().splitlines()))


@contextmanager
def fresh(home: Path):
    """Give a way to run a shell command in a new copy of the checkout."""
    path = [str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(home / "before", Path(scratch, "project"), symlinks=True)
        env = os.environ | {"PATH": os.pathsep.join(path), "TMPDIR": scratch}
        how = {"cwd": copy, "env": env, "text": True}

        def run(command, seconds):
            words = [*ISOLATED, "timeout", "--kill-after=5", str(seconds), "sh", "-c", command]
            return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, **how)

        yield run


def sound(home, row, budget):
    words = ["flakybot", "diagnose", row["test"], "--budget", str(budget), "--json"]
    with fresh(home) as run:
        done = run(shlex.join(words), 3 * budget)
    return json.loads(done.stdout) if done.stdout else {"cause": None, "problem": done.stderr}


def flaky(home, row, budget):
    found = sound(home, row, budget)
    with fresh(home) as run:
        tries = range(5 if found["cause"] else 0)
        codes = [run(found["reproduce"], budget).returncode for _ in tries]
    return found | {"reproduced": codes.count(1)}


def plain(home, row, budget):
    with fresh(home) as run:
        until, runs = time.monotonic() + budget, 0
        while time.monotonic() < until:
            done, runs = run(row["plain"], budget), runs + 1
            if done.returncode:
                return {"runs": runs, "fails": True, "output": (done.stdout + done.stderr)[-3000:]}
    return {"runs": runs, "fails": False}


SCORES = {
    flaky: {
        "could not be run": lambda row, found: "problem" in found,
        "are seen to fail": lambda row, found: bool(found.get("message")),
        "get a cause": lambda row, found: bool(found["cause"]),
        "get the labelled cause": lambda row, found: found["cause"] in row["causes"].split(),
        "get a command that fails 4 times in 5": lambda row, found: found["reproduced"] >= 4,
    },
    plain: {"fail in plain reruns": lambda row, found: found["fails"]},
    sound: {
        "sound tests could not be run": lambda row, found: "problem" in found,
        "sound tests get a cause": lambda row, found: bool(found["cause"]),
    },
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--budget", type=int, default=120)
    parser.add_argument("--step", action="append", choices=[step.__name__ for step in SCORES])
    parser.add_argument("--at-once", type=int, default=1)
    args = parser.parse_args()
    (args.folder / "results").mkdir(exist_ok=True)

    def result(step, number, row):
        kept = args.folder / "results" / f"{step.__name__}-{number}-{row['name']}.json"
        if not kept.exists():
            found = step(args.folder.absolute() / row["name"], row, args.budget)
            kept.write_text(json.dumps(found, indent=1))
        return row, json.loads(kept.read_text())

    for step in (step for step in SCORES if not args.step or step.__name__ in args.step):
        rows = rows_of("sound_tests.csv" if step is sound else "fixed_flakes.csv")
        with ThreadPoolExecutor(args.at_once) as pool:
            begun = [
                pool.submit(result, step, number, row)
                for number, row in enumerate(rows)
                if row["name"] in args.names or not args.names
            ]
        results = [future.result() for future in begun]
        for words, holds in SCORES[step].items():
            names = [row["name"] for row, found in results if holds(row, found)]
            print(f"{len(names)} of {len(results)} {words}: {' '.join(names)}", flush=True)


if __name__ == "__main__":
    main()
