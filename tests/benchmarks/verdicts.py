"""How well `flakybot scan` tells flaky tests from what only looks like them, on a simulation.

    python -m tests.benchmarks.verdicts GENERATOR [--seeds 1 2] [--tests N] [--reworded]

GENERATOR is a Python file, not part of this repository, that writes a runs.jsonl with known flakes
and scores a scan of it: it defines `World`, `generate`, `accused_in` and `score`. The peer is the
usual rule: accuse a test that both failed and passed on one commit. A flake that is tracked, and
has no issue yet, counts as accused.
"""

import argparse
import json
import random
import re
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

REWORDED = {
    "errors": (
        "expected <{a}> but was <{b}>",
        "java.lang.IllegalStateException: pool exhausted ({a} waiting)",
        "Widget {a} was not painted in frame {b}",
        "socket.timeout: read timed out after {a}.{b}s",
        "IndexError: row {a} is out of bounds for size {b}",
    ),
    "outages": (
        "LicenceDenied: all {a} seats are taken",
        "vault is sealed (request {a}-{b})",
        "AssertionError: fixture server answered {a}",
    ),
    "fallout": (
        "WorkerGone: browser session {a} no longer exists",
        "PoisonError: another thread panicked while holding lock {b}",
        "AssertionError: {b} handles are still open",
    ),
}


def mixed_on_one_commit(folder):
    failures = defaultdict(list)
    for run in map(json.loads, (folder / "runs.jsonl").read_text().splitlines()):
        report = (folder / run["files"][0]).read_text()
        failures[run["commit"]].append(set(re.findall(r'name="(\w+)"[^>]*><failure', report)))
    return {
        test for runs in failures.values() for test in set.union(*runs) - set.intersection(*runs)
    }


def measure(simulation, seed, args):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wording = REWORDED if args.reworded else {}
        world = simulation["World"](random.Random(seed), args.tests, folder, **wording)
        simulation["generate"](world, args.commits)
        command = [Path(sys.executable).with_name("flakybot"), "scan", "runs.jsonl", "--json"]
        scan = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
        found = json.loads(scan.stdout)
        tracked = {"kind": "flaky", "tests": found["tracked"]}
        accused = simulation["accused_in"]({"issues": [*found["issues"], tracked]})
        by_peer = mixed_on_one_commit(folder)
        return [simulation["score"](folder, tests) for tests in (accused, by_peer)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("generator", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--tests", type=int, default=400)
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--reworded", action="store_true", help="use other error messages")
    args = parser.parse_args()
    if not args.generator.is_file():
        parser.error(f"{args.generator} is no file")
    simulation = runpy.run_path(str(args.generator))
    scores = []
    for seed in args.seeds:
        scores.append(measure(simulation, seed, args))
        print(f"seed {seed}: {scores[-1][0]}", flush=True)
    for figure in ("precision", "recall"):
        ours, peer = (mean(score[side][figure] for score in scores) for side in (0, 1))
        print(f"mean {figure} (simulation): {ours:.3f}, peer {peer:.3f}, ratio {ours / peer:.2f}")


if __name__ == "__main__":
    main()
