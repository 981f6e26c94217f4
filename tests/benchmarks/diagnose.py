"""`flakybot diagnose` beside plain reruns, on real flaky tests that their projects have fixed.

python -m tests.benchmarks.diagnose FOLDER [NAME...] [--budget S] [--again STEP]

fixed_flakes.csv names each test and the commit that fixed it. Its causes are model-labelled, from
reading that commit. For each row, FOLDER/NAME holds `before`, a checkout of the fix's parent;
`fixed`, one of the fix; and `bin/python`, with which the test passes in both. isort's test came
with its fix, so `before` has that one file from `fixed`. This runs other people's code: give it a
machine with no network.

Each step gets a fresh copy of the checkout:

    plain      a loop of `python -m pytest TEST` before the fix, until it fails or the budget ends
    before     `flakybot diagnose` with the same budget, and then its command five times
    trigger    `flakybot perform` under the stored trigger, at the fix
    fixed      `flakybot diagnose` at the fix

Results are kept in FOLDER/NAME/results.json, so a step is made only once unless --again names it.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

ROWS = list(csv.DictReader(Path(__file__).with_name("fixed_flakes.csv").read_text().splitlines()))


@contextmanager
def fresh(home: Path, side: str):
    """Gives a way to run a command in a new copy of that checkout."""
    path = os.pathsep.join(
        [str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    with tempfile.TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(".git")
        copy = shutil.copytree(home / side, Path(scratch, "project"), True, ignored)

        def run(command, **env):
            how = {"cwd": copy, "env": os.environ | env | {"PATH": path}, "text": True}
            return subprocess.run(
                command, shell=isinstance(command, str), capture_output=True, **how
            )

        yield run


def diagnosis(run, row, budget):
    done = run(["flakybot", "diagnose", row["test"], "--budget", str(budget), "--json"])
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def plain(home, row, budget, results):
    with fresh(home, "before") as run:
        until, runs, code = time.monotonic() + budget, 0, 0
        while time.monotonic() < until and not code:
            code = run(["python", "-m", "pytest", "-q", row["test"]]).returncode
            runs += 1
    assert code in (0, 1), f"pytest could not run {row['test']}"
    return {"runs": runs, "fails": bool(code)}


def before(home, row, budget, results):
    with fresh(home, "before") as run:
        found = diagnosis(run, row, budget)
    with fresh(home, "before") as run:
        tries = range(5 if found["cause"] else 0)
        return found | {"reproduced": sum(run(found["reproduce"]).returncode == 1 for _ in tries)}


def trigger(home, row, budget, results):
    if not results["before"]["cause"]:
        return None
    request = {"version": 1, "nonce": "bench", "commit": "0" * 7, "test": row["test"], "runs": 5}
    request["trigger"] = results["before"]["trigger"]
    with fresh(home, "fixed") as run:
        run("flakybot perform", FLAKYBOT_REQUEST=json.dumps(request))
        answer = json.loads(run("cat flakybot-answer.json").stdout)
    return {name: answer[name] for name in ("runs", "failed", "triggered", "problem")}


def fixed(home, row, budget, results):
    with fresh(home, "fixed") as run:
        return diagnosis(run, row, budget)


def score(row, results):
    found, under = results["before"], results["trigger"]
    return {
        "fail in plain reruns": results["plain"]["fails"],
        "are made to fail": bool(found["cause"]),
        "get the right cause": found["cause"] in row["causes"].split(),
        "get a command that fails 4 times in 5": found["reproduced"] >= 4,
        "pass under their trigger at the fix": bool(
            under and under["runs"] and not under["failed"]
        ),
        "get a cause at the fix": bool(results["fixed"]["cause"]),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--again", action="append", default=[])
    args = parser.parse_args()
    scores = []
    for row in (row for row in ROWS if row["name"] in args.names or not args.names):
        home = args.folder.absolute() / row["name"]
        kept = home / "results.json"
        results = json.loads(kept.read_text()) if kept.exists() else {}
        for step in (plain, before, trigger, fixed):
            if step.__name__ not in results or step.__name__ in args.again:
                results[step.__name__] = step(home, row, args.budget, results)
                kept.write_text(json.dumps(results, indent=1))
        scores.append(score(row, results))
        found = results["before"]
        print(
            f"{row['name']}: plain {results['plain']}; {found['cause']} "
            f"in {found['seconds']:.0f} s (labelled {row['causes']}), {found['reproduced']} of 5; "
            f"at the fix {results['trigger']}, {results['fixed']['cause']}",
            flush=True,
        )
    for name in scores[0]:
        print(f"{sum(one[name] for one in scores)} of {len(scores)} {name}")


if __name__ == "__main__":
    main()
