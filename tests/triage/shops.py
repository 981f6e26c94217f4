"""One small suite for each real runner. `SHOP_MODE` in the environment says what goes wrong.

The first test flakes in every mode but `green`. With `elsewhere` it gives the same error one line
further on, with `second` a later test fails too, and with `load` the later tests do not load.
"""

from dataclasses import dataclass, field

from tests.toolchains import GRADLE_FILES, JUPITER, maven_files


@dataclass
class Shop:
    tool: str
    files: dict
    command: str  # in a shell; it writes any XML as `out/*.xml`
    stop: str  # the same, but it stops at the first failure
    build: str = "true"
    clean_up: str = "true"
    broken: dict = field(default_factory=dict)  # for `load`, where it takes other source
    enough: tuple = ("log", "xml", "both")  # what lets the plain flake through
    more: dict = field(default_factory=dict)  # other modes, each with the reports that show it


PYTHON = {
    "test_a.py": """import os, unittest
MODE = os.environ["SHOP_MODE"]
class Feed(unittest.TestCase):
    def test_a_refreshes(self):
        if MODE == "teardown": self.addCleanup(lambda: 1 / 0)
        self.assertTrue(MODE in ("green", "elsewhere"))
        self.assertTrue(MODE != "elsewhere")
""",
    "test_b.py": """import os, unittest
assert os.environ["SHOP_MODE"] != "load"
class Tax(unittest.TestCase):
    def test_adds(self): self.assertNotEqual(os.environ["SHOP_MODE"], "second")
""",
    "conftest.py": """import os, pytest
@pytest.fixture(autouse=True)
def db(request):
    yield
    assert os.environ["SHOP_MODE"] != "fixture" or "refreshes" not in request.node.name
""",
}
PYTEST = "python -m pytest -p no:cacheprovider --continue-on-collection-errors --junitxml=out/a.xml"


def scripts(header, check):
    def source(body):
        return f"{header}\nconst MODE = process.env.SHOP_MODE;\n{body}\n"

    return {
        "package.json": "{}",
        "test/a.test.js": source(
            "test('refreshes', () => {\n"
            f"  {check % 'MODE === `green` || MODE === `elsewhere`'};\n"
            f"  {check % 'MODE !== `elsewhere`'};\n"
            "});\ntest('keeps', () => {});\n" + "// Jest runs the longest file first.\n" * 9
        ),
        "test/b.test.js": source(
            "if (MODE === 'load') throw new Error('no module');\n"
            "test('adds', () => {\n"
            "  if (MODE === 'unhandled') Promise.reject(new Error('lost'));\n"
            f"  {check % 'MODE !== `second`'};\n}});"
        ),
    }


EXPECT, ASSERT = "expect(%s).toBe(true)", "require('assert').equal(%s, true)"
JEST = "node_modules/.bin/jest -i --no-cache --reporters=default --reporters=jest-junit"
VITEST = (
    "node_modules/.bin/vitest run --globals --no-file-parallelism"
    " --reporter=default --reporter=junit --outputFile=out/a.xml"
)
PLAYWRIGHT = (
    "PLAYWRIGHT_JUNIT_OUTPUT_FILE=out/a.xml node_modules/.bin/playwright test -j1"
    " --reporter=list,junit"
)
NODE = (
    "node --test --test-reporter=spec --test-reporter-destination=stdout"
    " --test-reporter=junit --test-reporter-destination=out/a.xml"
)

GO = {
    "go.mod": "module example.com/shop\ngo 1.18\n",
    "feed/feed_test.go": """package feed
import ("os"; "testing")
var mode = os.Getenv("SHOP_MODE")
func TestRefreshes(t *testing.T) {
	if mode == "also" { t.Error("no such column") }
	if mode != "green" && mode != "elsewhere" { t.Fatal("the feed is stale") }
	if mode == "elsewhere" { t.Fatal("the feed is stale") }
}
func TestAdds(t *testing.T) { if mode == "second" { t.Fatal("no tax") } }
""",
    "tax/tax_test.go": 'package tax\nimport "testing"\nfunc TestRounds(t *testing.T) {}\n',
}
GINKGO = {
    "orders_test.go": """package orders
import ("os"; "testing"; . "github.com/onsi/ginkgo"; . "github.com/onsi/gomega")
var mode = os.Getenv("SHOP_MODE")
func TestOrders(t *testing.T) { RegisterFailHandler(Fail); RunSpecs(t, "Orders Suite") }
var _ = AfterSuite(func() { Expect(mode).NotTo(Equal("load")) })
var _ = Describe("Feed", func() {
	It("refreshes", func() {
		Expect(mode == "green" || mode == "elsewhere").To(BeTrue())
		Expect(mode != "elsewhere").To(BeTrue())
	})
	It("adds", func() { Expect(mode != "second").To(BeTrue()) })
})
"""
}
GINKGO_RUN = "./suite -test.v -ginkgo.noColor -ginkgo.reportFile=out/a.xml"

RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
    ".config/nextest.toml": '[profile.default.junit]\npath = "../../../out/a.xml"\n',
    "src/lib.rs": """#[test]
fn refreshes() {
    let mode = std::env::var("SHOP_MODE").unwrap();
    assert!(mode == "green" || mode == "elsewhere", "the feed is stale");
    assert!(mode != "elsewhere", "the feed is stale");
}
""",
    "tests/tax.rs": """#[test]
fn adds() { assert_ne!(std::env::var("SHOP_MODE").unwrap(), "second"); }
""",
}
NO_RUST = {"tests/tax.rs": "use shop::gone;\n"}

CPP = {
    "shop.cc": """#include <gtest/gtest.h>
std::string mode = getenv("SHOP_MODE");
struct Db : testing::Environment { void TearDown() override { EXPECT_NE(mode, "teardown"); } };
auto* db = testing::AddGlobalTestEnvironment(new Db);
TEST(Feed, Refreshes) {
  bool fresh = mode == "green" || mode == "elsewhere";
  ASSERT_TRUE(fresh);
  fresh = mode != "elsewhere";
  ASSERT_TRUE(fresh);
}
struct Tax : testing::Test { static void SetUpTestSuite() { EXPECT_NE(mode, "load"); } };
TEST_F(Tax, Adds) { EXPECT_NE(mode, "second"); }
""",
    "CTestTestfile.cmake": """add_test(feed ./shop --gtest_filter=Feed.*)
add_test(tax ./shop --gtest_filter=Tax.*)
""",
}
COMPILE = "c++ shop.cc -o shop -lgtest -lgtest_main -pthread"
GTEST = "./shop --gtest_output=xml:out/a.xml"
CTEST = "ctest --output-on-failure --output-junit out/a.xml"


def java(folder):
    head = "package shop;\nimport org.junit.jupiter.api.*;\n"
    mode = '  static String mode = System.getenv("SHOP_MODE");\n'
    return {
        f"{folder}src/test/java/shop/FeedTest.java": f"""{head}class FeedTest {{\n{mode}
  @Test void refreshes() {{
    Assertions.assertTrue(mode.equals("green") || mode.equals("elsewhere"));
    Assertions.assertTrue(!mode.equals("elsewhere"));
  }}
}}
""",
        f"{folder}src/test/java/shop/TaxTest.java": f"""{head}class TaxTest {{\n{mode}
  @BeforeAll static void open() {{ Assertions.assertNotEquals("load", mode); }}
  @Test void adds() {{ Assertions.assertNotEquals("second", mode); }}
}}
""",
    }


QUICK_JVM = "JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto'"
MAVEN = (
    f"rm -rf target/surefire-reports; {QUICK_JVM} mvn -B surefire:test -DforkCount=0"
    " -DtrimStackTrace=false %s; code=$?; cp target/surefire-reports/*.xml out; exit $code"
)
OWN_GRADLE = f"{QUICK_JVM} gradle -Dorg.gradle.daemon.registry.base=$PWD/daemons"
GRADLE = (
    f"{OWN_GRADLE} --offline --console=plain cleanTest test %s;"
    " code=$?; cp cart/build/test-results/test/*.xml out; exit $code"
)
GRADLE_DAEMON = {"gradle.properties": "org.gradle.daemon.idletimeout=120000\n"}

LOG, EITHER = ("log", "both"), ("log", "xml", "both")
SHOPS = {
    "pytest": Shop("python", PYTHON, PYTEST, f"{PYTEST} -x", more={"fixture": EITHER}),
    "unittest": Shop(
        "python", PYTHON, "python -m unittest", "python -m unittest -f", more={"teardown": LOG}
    ),
    "jest": Shop(
        "jest-junit",
        scripts("", EXPECT),
        f"JEST_JUNIT_OUTPUT_DIR=out {JEST}",
        f"JEST_JUNIT_OUTPUT_DIR=out {JEST} --bail",
    ),
    "vitest": Shop(
        "vitest",
        scripts("", EXPECT),
        VITEST,
        f"{VITEST} --bail=1",
        enough=LOG,
        more={"unhandled": EITHER},
    ),
    "mocha": Shop(
        "mocha",
        scripts("const test = it;", ASSERT),
        "node_modules/.bin/mocha",
        "node_modules/.bin/mocha --bail",
    ),
    "playwright": Shop(
        "playwright",
        scripts("const { test, expect } = require('@playwright/test');", EXPECT),
        PLAYWRIGHT,
        f"{PLAYWRIGHT} -x",
        enough=LOG,
    ),
    "node": Shop(
        "node",
        scripts("const { test } = require('node:test');", ASSERT),
        NODE,
        f"{NODE} test/a.test.js",  # it has no flag for this, but a script may stop
        more={"unhandled": EITHER},
    ),
    "go": Shop(
        "go",
        GO,
        "go test -vet=off -count=1 -v ./...",
        "go test -vet=off -count=1 -v -failfast ./...",
        broken={"tax/tax_test.go": "package tax\nvar _ = gone\n"},
        more={"also": LOG},
    ),
    "ginkgo": Shop(
        "ginkgo",
        GINKGO,
        GINKGO_RUN,
        f"{GINKGO_RUN} -ginkgo.failFast",
        "GO111MODULE=off GOPATH=/usr/share/gocode go test -vet=off -c -o suite",
    ),
    "cargo": Shop(
        "cargo",
        RUST,
        "cargo test --offline --no-fail-fast",
        "cargo test --offline",
        broken=NO_RUST,
    ),
    "nextest": Shop(
        "nextest",
        RUST,
        "cargo nextest run --offline -j1 --no-fail-fast",
        "cargo nextest run --offline -j1",
        broken=NO_RUST,
    ),
    "gtest": Shop(
        "c++", CPP, GTEST, f"{GTEST} --gtest_fail_fast", COMPILE, more={"teardown": EITHER}
    ),
    "ctest": Shop(
        "ctest",
        CPP,
        CTEST,
        f"{CTEST} --stop-on-failure",
        COMPILE,
        broken={"CTestTestfile.cmake": CPP["CTestTestfile.cmake"].replace("tax ./", "tax ./no")},
    ),
    "maven": Shop(
        "maven",
        maven_files(*JUPITER) | java(""),
        MAVEN % "",
        MAVEN % "-Dtest=FeedTest",  # as when a later module is skipped
        f"{QUICK_JVM} mvn -B test-compile",
    ),
    "gradle": Shop(
        "gradle",
        GRADLE_FILES | GRADLE_DAEMON | java("cart/"),
        GRADLE % "--continue",
        GRADLE % "--tests shop.FeedTest",  # `--fail-fast` races with the next class
        enough=("xml", "both"),
        clean_up=f"{OWN_GRADLE} --stop",
    ),
}
