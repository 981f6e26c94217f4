"""Markers on the JavaScript, Java and Rust tests of real projects, judged by their real runners.

    python -m tests.benchmarks.markers_beyond_python FOLDER [PROJECT...]

FOLDER keeps the projects' archives, which come from npm and Debian (with `deb-src` lines) if they
are missing. Tests are drawn at random and marked, and the suite runs. An edit is wrong if the suite
loses or gains a test, if a marked test is not skipped, or if any other test changes its outcome.
The second round is on files that their formatter has been over, and two in three of its markers
are for one platform. An edit that says it is wider than asked gets a third round, where only tests
that the same declaration makes may be skipped with it.
"""

import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from bot.markers.editing import disable, enable, inspect
from bot.markers.files import may_hold_tests
from bot.markers.tree import WorkingTree
from bot.markers.values import WIDER_THAN_ASKED, CannotMark, Target
from bot.model.names import without_case
from tests.benchmarks.markers import ISSUES, Overlay
from tests.toolchains import outcomes, reformat, run

SAMPLE = 200


@dataclass
class Subject:
    language: str
    runner: str
    fetch: str
    archive: str
    arguments: tuple[str, ...] = ()
    drop: str = "$^"  # files that need other libraries, the network, or minutes


def crate(name, version):
    package = f"librust-{name}-dev"
    return Subject(
        "Rust",
        "cargo",
        f"apt-get download {package}",
        f"{package}_{version}*.deb",
        drop="benches/|tests/(?:.*serde|macro)",
    )


def debian(language, runner, package, version, *arguments, **more):
    fetch = f"apt-get source --download-only {package}"
    return Subject(language, runner, fetch, f"{package}_{version}*.orig.tar.*", arguments, **more)


PROJECTS = {
    "zod": Subject(
        "JavaScript",
        "vitest",
        "npm pack zod@4.1.12",
        "zod-4.1.12.tgz",
        drop=r"src/(?!v4/(?:mini|core))\S+\.test\.",
    ),
    "commander": debian(
        "JavaScript",
        "jest",
        "node-commander",
        "9.4.1",
        "--coverage=false",
        "--transform={}",
        drop=r"\.test\.ts|xecutable|ts-imports",
    ),
    "js-yaml": debian("JavaScript", "mocha", "node-js-yaml", "4.1.0", drop="fuzzy|issues"),
    "commons-csv": debian(
        "Java",
        "junit",
        "commons-csv",
        "1.9.0",
        "commons-io",
        "commons-lang3",
        drop="Benchmark|Performance|CSVPrinterTest",
    ),
    "commons-codec": debian(
        "Java",
        "junit",
        "libcommons-codec-java",
        "1.15",
        "commons-lang3",
        drop=r"Performance|test/.*/(?:digest|bm)/",
    ),
    "regex-syntax": crate("regex-syntax", "0.6.27"),
    "bytes": crate("bytes", "1.2.1"),
    "semver": crate("semver", "1.0.14"),
    "fixedbitset": crate("fixedbitset", "0.4.2"),
    "smallvec": crate("smallvec", "1.9.0"),
}


def unpack(subject, archives, scratch):
    if not any(archives.glob(subject.archive)):
        run(archives, *subject.fetch.split(), check=True)
    archive = min(archives.glob(subject.archive))
    if subject.runner == "cargo":
        run(scratch, "dpkg", "-x", archive, ".", check=True)
        [folder] = scratch.glob("usr/share/cargo/registry/*")
        # They are all optional, and there is no registry to ask.
        manifest = (folder / "Cargo.toml").read_text()
        tables = r"(?ms)^\[(?:[^\]\n]*dependencies[^\]\n]*|\[bench\]|\[test\])\]\n.*?(?=^\[|\Z)"
        (folder / "Cargo.toml").write_text(re.sub(tables, "", manifest))
    else:
        run(scratch, "tar", "xf", archive, check=True)
        [folder] = scratch.iterdir()
        (folder / ".prettierrc").write_text("{}")
    for path in WorkingTree(folder).paths():
        if re.search(subject.drop, path):
            (folder / path).unlink()
    return folder


def target_for(subject, cases, platform=None):
    framework = "maven" if subject.runner == "junit" else subject.runner
    return Target(without_case(cases[0]), framework, platform=platform)


def mark(source, target, number, tally):
    tally["tests"] += 1
    try:
        edit = disable(source, target, f"{ISSUES}{number}")
    except CannotMark as error:
        print(f"  refused ({error.reason}): {error}")
        return None
    tally["marked"] += 1
    if enable(Overlay(source.files | edit.files), target).files != {
        p: source.files[p] for p in edit.files
    }:
        tally["inexact"] += 1
        print(f"  inexact round trip: {target.test}")
    return edit


def judge(subject, folder, source, baseline, skipped, tally, may_skip=lambda test: False):
    for path, data in source.files.items():
        (folder / path).write_bytes(data)
    after = outcomes(subject.runner, folder, *subject.arguments)
    # JUnit reports a disabled parameterized test once, and not row by row.
    before, now = by_test(baseline), by_test(after)
    for test in before.keys() | now.keys():
        seen = sorted(after[case] for case in now.get(test, ()))
        is_skipped = set("+".join(seen).split("+")) == {"skipped"}
        is_same = seen == sorted(baseline[case] for case in before.get(test, ()))
        if not (is_skipped if test in skipped else is_same or (is_skipped and may_skip(test))):
            tally["wrong"] += 1
            print(f"  wrong: {test}: {seen}, before {[baseline[c] for c in before.get(test, ())]}")


def by_test(results):
    cases = defaultdict(list)
    for case in results:
        cases[without_case(case)].append(case)
    return cases


def measure(subject, folder):
    rng, tally, tree = random.Random(0), Counter(), WorkingTree(folder)
    is_source = re.compile(r"\.(?:[jt]s|java|rs|toml)$|package.json|prettierrc").search
    paths = [path for path in tree.paths() if is_source(path)]
    baseline = outcomes(subject.runner, folder, *subject.arguments)
    cases = by_test(baseline)
    passing = sorted(
        t
        for t in cases
        if all("skip" not in baseline[c] and "fail" not in baseline[c] for c in cases[t])
    )
    drawn, wide = rng.sample(passing, min(SAMPLE, len(passing))), []
    for is_formatted in (False, True):
        if is_formatted:
            tests = [
                p for p in paths if may_hold_tests(p) and re.search(r"\.(?:[jt]s|java|rs)$", p)
            ]
            reformat(folder, tests)
            unsteady = reformat(folder, tests)
            baseline = outcomes(subject.runner, folder, *subject.arguments)
        clean = {path: tree.read(path) for path in paths}
        source, skipped = Overlay(dict(clean)), set()
        for number, test in enumerate(drawn[is_formatted::2]):
            platform = rng.choice([None, "linux", "windows"]) if is_formatted else None
            edit = mark(source, target_for(subject, cases[test], platform), number, tally)
            if edit and WIDER_THAN_ASKED in edit.notes:
                wide.append(test)
            elif edit:
                source.files |= edit.files
                skipped |= {test} if edit.platform != "windows" else set()
        judge(subject, folder, source, baseline, skipped, tally)
        changed = [path for path in paths if source.files[path] != clean[path]]
        for path in reformat(folder, changed) if is_formatted else ():
            if path not in unsteady:
                tally["reformatted"] += 1
                marked, now = source.files[path], (folder / path).read_bytes()
                lines = (one.decode().splitlines() for one in (marked, now))
                print(f"  reformatted: {path}", *unified_diff(*lines, n=1), sep="\n")
        for path, data in clean.items():
            (folder / path).write_bytes(data)
    if wide:
        tally["wider"] += len(wide)
        source = Overlay(dict(clean))

        def place(test):
            found = inspect(Overlay(clean), target_for(subject, cases[test]))
            return found.path, found.line

        firsts = {place(test): test for test in wide}
        for test in firsts.values():
            source.files |= disable(source, target_for(subject, cases[test]), f"{ISSUES}1").files
        judge(
            subject, folder, source, baseline, set(wide), tally, lambda test: place(test) in firsts
        )
    return tally


def report(name, tally):
    print(
        f"{name}: {tally['marked']} of {tally['tests']} marked, {tally['wider']} of them wider than"
        f" asked and saying so, {tally['wrong']} wrong outcomes, {tally['inexact']} inexact round"
        f" trips, {tally['reformatted']} files that their formatter would change",
        flush=True,
    )


def main():
    totals = defaultdict(Counter)
    for name in sys.argv[2:] or PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            subject = PROJECTS[name]
            tally = measure(subject, unpack(subject, Path(sys.argv[1]).resolve(), Path(scratch)))
        report(name, tally)
        totals[subject.language].update(tally)
    for language, tally in totals.items():
        report(language, tally)
    return any(tally["wrong"] or tally["inexact"] for tally in totals.values())


if __name__ == "__main__":
    sys.exit(main())
