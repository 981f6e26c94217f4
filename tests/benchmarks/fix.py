"""`flakybot fix` on real flaky tests, and its proof on the projects' own fixes.

python -m tests.benchmarks.fix FOLDER [NAME...] [--step STEP] [--at-once N]

tests_to_fix.csv names each test and the commit that fixed it; docs/benchmarks.md says how they were
drawn. FOLDER is laid out as for diagnose.py, and is run in the same isolation. NAME/fixed is a
checkout of the project's fix.

    rules   `flakybot fix`, with its default budget and without CI's error
    own     for each test that was diagnosed, the proof of the project's fix, as for a pull request
"""

import argparse
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.diagnose import fresh, rows_of

PROOF_SECONDS = 90
GIT = "git -c user.name=x -c user.email=x@example.com"


def rules(home, row, _):
    with fresh(home) as run:
        done = run(shlex.join(["flakybot", "fix", row["test"], "--json"]), 400)
    return json.loads(done.stdout) if done.stdout else {"cause": None, "why": done.stderr}


def proof(home, test, trigger, change):
    """Commit what the shell command `change` does, and have `flakybot perform` prove it."""
    with fresh(home) as run:
        commit = f"{{ git add -A && {GIT} commit -q --allow-empty -m x && git rev-parse HEAD; }}"
        base, head = run(f"git init -q; {commit} && {change} >&2 && {commit}", 60).stdout.split()
        request = {"version": 1, "nonce": "n", "commit": head, "test": test, "trigger": trigger}
        request |= {"prove_since": base, "seconds": PROOF_SECONDS}
        asked = f"FLAKYBOT_REQUEST={shlex.quote(json.dumps(request))} flakybot perform >&2"
        answer = json.loads(run(f"{asked}; cat flakybot-answer.json", 3 * PROOF_SECONDS).stdout)
    parts = (answer["proof"] or {}).get("parts", [])
    return {"holds": sum(part["holds"] is True for part in parts) == 4, **answer}


def own(home, row, result):
    if not (trigger := result(rules, row).get("trigger")):
        return {}
    fixed = shlex.quote(str(home / "fixed"))
    change = f"git rm -rq . && tar -C {fixed} --exclude=./.git -c . | tar -x"
    return proof(home, row["test"], trigger, change)


def cures(found):
    parts = (found.get("proof") or {}).get("parts", [])
    return any(part["part"] == "trigger" and part["holds"] for part in parts)


SCORES = {
    rules: {
        "are diagnosed": lambda found: found["cause"],
        "are fixed": lambda found: found.get("fixed"),
    },
    own: {"own fixes cure the trigger": cures, "are proven": lambda found: found.get("holds")},
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--step", action="append", choices=[step.__name__ for step in SCORES])
    parser.add_argument("--at-once", type=int, default=1)
    args = parser.parse_args()
    (args.folder / "results").mkdir(exist_ok=True)
    rows = [
        row for row in rows_of("tests_to_fix.csv") if row["name"] in (args.names or row["name"])
    ]

    def result(step, row):
        kept = args.folder / "results" / f"{step.__name__}-{row['name']}.json"
        if not kept.exists():
            found = step(args.folder.absolute() / row["name"], row, result)
            kept.write_text(json.dumps(found, indent=1))
        return json.loads(kept.read_text())

    for step in (step for step in SCORES if not args.step or step.__name__ in args.step):
        with ThreadPoolExecutor(args.at_once) as pool:
            results = list(pool.map(result, [step] * len(rows), rows))
        for words, holds in SCORES[step].items():
            names = [row["name"] for row, found in zip(rows, results, strict=True) if holds(found)]
            print(f"{len(names)} of {len(rows)} {words}: {' '.join(names)}", flush=True)


if __name__ == "__main__":
    main()
