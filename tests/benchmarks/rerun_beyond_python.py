"""1,000 reruns beside the runner's own repeat option, or a shell loop where it has none.

python -m tests.benchmarks.rerun_beyond_python [RUNNER[:quick|:slow]...] [--runs=N]

The slow test's process takes a second to start, in a library or in set-up for the whole run.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.rerun import ENV, compare, timed
from tests.toolchains import GRADLE_FILES, JUPITER, TOOLS, link_node_modules, maven_files

LOOP_SAMPLE = 3
WAIT = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, DELAY);"
ADDS = 'it("adds", () => { if (1 + 2 !== 3) throw new Error(); });'
JAVA = """import org.junit.jupiter.api.*;
class SumTest {
  @BeforeAll static void start() throws Exception { Thread.sleep(DELAY); }
  @Test void adds() { Assertions.assertEquals(3, 1 + 2); }
}"""
GO = 'package sum\nimport ("testing"; "time"%s)\nfunc init() { time.Sleep(DELAY * 1e6) }\n'
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(sum CXX)\nenable_testing()\n"
    "add_executable(sum_test sum.cc)\ntarget_link_libraries(sum_test gtest_main gtest)\n"
    "add_test(NAME adds COMMAND sum_test)",
    "sum.cc": "#include <gtest/gtest.h>\n#include <unistd.h>\n"
    "int started = usleep(DELAY * 1000);\nTEST(Sum, Adds) { EXPECT_EQ(3, 1 + 2); }",
}
BUILD = "cmake -B build && cmake --build build"
CRATE = {
    "Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"',
    "src/lib.rs": "static START: std::sync::Once = std::sync::Once::new();\n#[test]\nfn adds() {\n"
    "START.call_once(|| std::thread::sleep(std::time::Duration::from_millis(DELAY))) }",
}


def script(runner, head="", **files):
    return {"package.json": json.dumps({"scripts": {"test": runner}}), **files} | {
        "test/sum.test.js": head + ADDS
    }


# By runner: the files, the test, and the peer's command. One without RUNS is looped.
PROJECTS = {
    "django": (
        {
            "settings.py": "import time\ntime.sleep(DELAY / 1000)\nSECRET_KEY = 'x'",
            "manage.py": "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\n"
            "import django.core.management as m\nm.execute_from_command_line()",
            "test_sum.py": "from django.test import SimpleTestCase\n"
            "class Sum(SimpleTestCase):\n    def test_adds(self): assert 1 + 2 == 3",
        },
        "test_sum.Sum::test_adds",
        "python manage.py test test_sum.Sum.test_adds",
    ),
    "go": (
        {"go.mod": "module sum", "sum_test.go": GO % "" + "func TestAdds(*testing.T) {}"},
        "TestAdds",
        "go test -count=RUNS -run TestAdds",
    ),
    "ginkgo": (
        {
            "sum_test.go": GO % '; . "github.com/onsi/ginkgo"'
            + 'func TestSum(t *testing.T) { RunSpecs(t, "Sum") }\nvar _ = It("adds", func() {})'
        },
        "Sum::adds",
        "go test -count=1 -ginkgo.focus=adds",
    ),
    "gtest": (CMAKE, "Sum.Adds", "build/sum_test --gtest_repeat=RUNS"),
    "ctest": (CMAKE, "adds", "ctest --test-dir build --repeat until-fail:RUNS"),
    "cargo": (CRATE, "sum::adds", "cargo test adds"),
    "nextest": (CRATE, "sum::adds", "cargo nextest run --stress-count RUNS adds"),
    "jest": (
        script("jest", **{"start.js": f"module.exports = () => {{ {WAIT} }}"})
        | {"jest.config.js": 'module.exports = { globalSetup: "./start.js" }'},
        "test/sum.test.js::adds",
        "npx jest -t adds",
    ),
    "vitest": (
        script("vitest", 'import { it } from "vitest";')
        | {"vitest.config.mjs": f"{WAIT} export default {{}}"},
        "test/sum.test.js::adds",
        "npx vitest run -t adds",
    ),
    "mocha": (script("mocha", WAIT), "test/sum.test.js::adds", "npx mocha -g adds"),
    "jasmine": (script("jasmine", WAIT), "test/sum.test.js::adds", "npx jasmine test/sum.test.js"),
    "node": (
        script("node --test", WAIT + 'const { it } = require("node:test");'),
        "test/sum.test.js::adds",
        "node --test test/sum.test.js",
    ),
    "playwright": (
        script("playwright test", 'const it = require("@playwright/test").test;')
        | {"start.js": f"module.exports = () => {{ {WAIT} }}"}
        | {"playwright.config.js": 'module.exports = { globalSetup: "./start.js" }'},
        "test/sum.test.js::adds",
        "npx playwright test --repeat-each=RUNS",
    ),
    "maven": (
        maven_files(*JUPITER) | {"src/test/java/SumTest.java": JAVA},
        "SumTest::adds",
        "mvn -q test -Dtest=SumTest#adds",
    ),
    "gradle": (
        GRADLE_FILES | {"cart/src/test/java/SumTest.java": JAVA},
        "SumTest::adds",
        "gradle -q cleanTest test --tests SumTest.adds",
    ),
}


def measure(runner, kind, runs, folder):
    files, test, peer = PROJECTS[runner]
    for path, text in (files | {".gitignore": "target\nbuild\nnode_modules"}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text.replace("DELAY", "1000" if kind == "slow" else "0"))
    if "package.json" in files:
        link_node_modules(folder)
    first = "export GO111MODULE=off GOPATH=/usr/share/gocode; " * (runner == "ginkgo")
    build = BUILD if files is CMAKE else "true"
    # This builds, and warms the caches for both.
    timed(f"{first}git init && {build} && {peer.replace('RUNS', '1')}", folder)
    ours = timed(f"{first}flakybot rerun '{test}' {runs}x --runner {runner} --json", folder)
    assert json.loads(ours[2])["runs"] == runs
    if "RUNS" in peer:
        peer = peer.replace("RUNS", str(runs))
        compare(f"{runner}, {kind}", f"`{peer}`", ours, timed(peer, folder))
    else:
        loop = timed(f"{first}for n in $(seq {LOOP_SAMPLE}); do {peer} || exit; done", folder)
        compare(f"{runner}, {kind}", f"a loop of `{peer}`", ours, loop, runs / LOOP_SAMPLE)


if __name__ == "__main__":
    ENV["PATH"] += f"{os.pathsep}{TOOLS / 'bin'}"
    counts = [int(word[7:]) for word in sys.argv[1:] if word.startswith("--runs=")]
    for name in [word for word in sys.argv[1:] if not word.startswith("--")] or PROJECTS:
        runner, _, only = name.partition(":")
        for kind in [only] if only else ["quick", "slow"]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(runner, kind, counts[0] if counts else 1000, Path(scratch))
