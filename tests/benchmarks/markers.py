"""Markers on the tests of real projects, judged by running their suites with real pytest.

    python -m tests.benchmarks.markers [FOLDER_WITH_SDISTS]

Tests are drawn at random and dealt into rounds. In a round each gets a marker with its own issue
number, and the suite runs. An edit is wrong if the suite loses or gains a test, if a marked test
is not skipped with its own number, or if any other test changes its outcome.
"""

import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from bot.markers.editing import disable, enable
from bot.markers.tree import WorkingTree
from bot.markers.values import CannotMark, Target

TORNADO = "escape template locks queues httputil options util log"  # those that need no network
PROJECTS = {
    "networkx==3.4.2": ["networkx/classes", "networkx/algorithms/shortest_paths"],
    "click==8.1.8": ["tests"],
    "jinja2==3.1.6": ["tests", "--ignore-glob=*async*"],
    "more-itertools==10.5.0": ["tests", "-k", "not Prime and not Sieve and not Factor"],
    "toolz==1.0.0": ["toolz"],
    "tornado==6.4.2": [f"tornado/test/{name}_test.py" for name in TORNADO.split()],
}
SAMPLE = 500
ROUNDS = 3
ISSUES = "https://github.com/owner/project/issues/"

JUDGE = """
import json, os
seen = {}

def pytest_collection_modifyitems(items):
    for item in items:
        # A class that a second file imports is collected twice, and is still one class.
        cls = getattr(item, "cls", None)
        same = f"{id(cls)}.{item.name}" if cls else item.nodeid
        seen[item.nodeid] = {"same": same, "outcome": None, "reason": ""}

def pytest_runtest_logreport(report):
    entry = seen[report.nodeid]
    if type(report).__name__ == "TestReport" and entry["outcome"] in (None, "passed"):
        entry["outcome"] = "xfailed" if hasattr(report, "wasxfail") else report.outcome
        entry["reason"] = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""

def pytest_sessionfinish():
    with open(os.environ["VERDICT"], "w") as file:
        json.dump({test: entry for test, entry in seen.items() if entry["outcome"]}, file)
"""


class Overlay:
    """A project in memory, with the server's limit on reads."""

    def __init__(self, files):
        self.files = files

    def paths(self):
        return list(self.files)

    def read(self, path):
        return self.files[path]


def unpack(requirement, sdists, scratch):
    stem = requirement.replace("==", "-")
    if not (sdists / f"{stem}.tar.gz").exists():
        download = ["pip", "download", "-q", "--no-binary", ":all:", "--no-deps", "-d", sdists]
        subprocess.run([sys.executable, "-m", *download, requirement], check=True)
    with tarfile.open(sdists / f"{stem}.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / stem


def run_suite(folder, arguments):
    verdict = folder.parent / "verdict.json"
    verdict.unlink(missing_ok=True)
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [folder.parent, folder / "src", folder])),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "VERDICT": str(verdict),
    }
    options = ["-p", "judge", "-o", "addopts=", "-o", "filterwarnings=", "--assert=plain"]
    command = [sys.executable, "-m", "pytest", "--rootdir=.", "--tb=no", *options, *arguments]
    subprocess.run(command, cwd=folder, env=env, capture_output=True)
    return json.loads(verdict.read_text())


def as_in_xml(test):
    head, bracket, case = test.partition("[")
    container, _, name = head.rpartition("::")
    dotted = container.replace(".py", "").replace("/", ".").replace("::", ".")
    return f"{dotted}::{name}{bracket}{case}"


def draw(baseline, rng):
    """Tests that run, by id without parameters, with their cases."""
    cases, classes = defaultdict(list), {}
    for test, entry in baseline.items():
        if classes.setdefault(entry["same"], test) == test:
            cases[test.partition("[")[0]].append(test)
    runs = [t for t in cases if all(baseline[c]["outcome"] == "passed" for c in cases[t])]
    return {test: cases[test] for test in rng.sample(runs, min(SAMPLE, len(runs)))}


def mark(source, test, cases, url, rng, tally):
    """Returns the cases that should now be skipped."""
    spell = rng.choice([str, as_in_xml])
    one = [rng.choice(cases)] if len(cases) > 1 and rng.random() < 0.5 else []
    target = Target(spell(test), rng.choice(["pytest", ""]), cases=[*map(spell, one)])
    tally["tests"] += 1
    started = time.process_time()
    try:
        edit = disable(source, target, url)
    except CannotMark as error:
        print(f"  refused ({error.reason}): {error}")
        return []
    tally["seconds"] += time.process_time() - started
    before = {path: source.files[path] for path in edit.files}
    source.files |= edit.files
    tally["located"] += 1
    tally["one case asked"] += bool(one)
    tally["one case skipped"] += bool(edit.cases)
    if enable(source, target).files != before:
        tally["inexact"] += 1
        print(f"  inexact round trip: {test}")
    return one if edit.cases else cases


def wrong_outcomes(baseline, after, expected):
    wrong = sorted(baseline.keys() ^ after.keys())
    for test in baseline.keys() & after.keys():
        was, now = baseline[test], after[test]
        if url := expected.get(was["same"]):
            right = now["outcome"] == "skipped" and now["reason"].endswith(url)
        else:
            right = (now["outcome"], now["reason"]) == (was["outcome"], was["reason"])
        wrong += [] if right else [f"{test}: {now['outcome']} {now['reason']}"]
    return wrong


def measure(folder, arguments):
    rng, tally, tree = random.Random(0), Counter(), WorkingTree(folder)
    clean = {path: tree.read(path) for path in tree.paths() if path.endswith(".py")}
    baseline = run_suite(folder, arguments)
    drawn = list(draw(baseline, rng).items())
    for turn in range(ROUNDS):
        source, expected = Overlay(dict(clean)), {}
        for number, (test, cases) in enumerate(sorted(drawn[turn::ROUNDS])):
            url = f"{ISSUES}{number}"
            skipped = mark(source, test, cases, url, rng, tally)
            expected |= {baseline[case]["same"]: url for case in skipped}
        tally["twins"] += sum(e["same"] in expected for e in baseline.values()) - len(expected)
        for path, data in source.files.items():
            (folder / path).write_bytes(data)
        for wrong in wrong_outcomes(baseline, run_suite(folder, arguments), expected):
            tally["wrong"] += 1
            print(f"  wrong: {wrong}")
    return tally


def report(name, tally):
    print(
        f"{name}: {tally['located']} of {tally['tests']} located"
        f" ({tally['located'] / tally['tests']:.1%}), {tally['wrong']} wrong outcomes,"
        f" {tally['inexact']} inexact round trips, {tally['one case skipped']} of"
        f" {tally['one case asked']} narrowed to one parameter,"
        f" {tally['twins']} also skipped where a second file imports the class,"
        f" {1000 * tally['seconds'] / tally['located']:.0f} ms of CPU a marker",
        flush=True,
    )


def main():
    total = Counter()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "judge.py").write_text(JUDGE)
        sdists = Path(sys.argv[1]) if sys.argv[1:] else scratch
        for requirement, arguments in PROJECTS.items():
            tally = measure(unpack(requirement, sdists, scratch), arguments)
            report(requirement, tally)
            total.update(tally)
    report("all", total)
    return bool(total["wrong"] or total["inexact"])


if __name__ == "__main__":
    sys.exit(main())
