"""200 reruns of a quick test beside a shell loop of the project's usual command.

python -m tests.benchmarks.rerun_beyond_python [vitest] [maven] [cargo]
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.rerun import compare, timed
from tests.toolchains import JUPITER, link_node_modules, maven_files

RUNS = 200
# By runner: the files, the test, the usual command, and how many of its runs are timed.
PROJECTS = {
    "vitest": (
        {
            "package.json": '{"type": "module", "devDependencies": {"vitest": "4"}}',
            "sum.js": "export const sum = (a, b) => a + b;",
            "sum.test.js": 'import { expect, test } from "vitest";\n'
            'import { sum } from "./sum.js";\n'
            'test("adds", () => expect(sum(1, 2)).toBe(3));',
        },
        "sum.test.js::adds",
        "npx vitest run sum.test.js -t adds",
        10,
    ),
    "maven": (
        maven_files(*JUPITER)
        | {
            "src/main/java/Sum.java": "class Sum { static int of(int a, int b) { return a + b; } }",
            "src/test/java/SumTest.java": "import org.junit.jupiter.api.*;\n"
            "class SumTest { @Test void adds() { Assertions.assertEquals(3, Sum.of(1, 2)); } }",
        },
        "SumTest::adds",
        "mvn -q test -Dtest=SumTest#adds",
        5,
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"',
            "src/lib.rs": "pub fn of(a: u8, b: u8) -> u8 { a + b }\n"
            "#[test]\nfn adds() { assert_eq!(of(1, 2), 3) }",
        },
        "sum::adds",
        "cargo test adds",
        RUNS,
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PROJECTS:
        files, test, usual, sample = PROJECTS[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for path, text in (files | {".gitignore": "target\nnode_modules"}).items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text)
            if name == "vitest":
                link_node_modules(folder)
            timed(f"git init && {usual}", folder)  # builds, and warms the caches for both
            ours = timed(f"flakybot rerun {test} {RUNS}x --json", folder)
            assert json.loads(ours[2])["runs"] == RUNS
            loop = timed(f"for n in $(seq {sample}); do {usual} || exit; done", folder)
            compare(name, f"a loop of `{usual}` (from {sample} runs)", ours, loop, RUNS / sample)
