"""The project's own command starts a runner of Node, Go, Rust, the JVM or CMake."""

import json
import os

import pytest

from bot.model.trials import Problem
from bot.runner.bisecting import bisect
from bot.runner.ruling_out import checked_repeat
from bot.runner.values import CannotRun, Isolate, RunPlan
from tests.toolchains import (
    GRADLE_FILES,
    JUPITER,
    TOOLS,
    link_node_modules,
    maven_files,
    need,
)

pytestmark = pytest.mark.slow

SCRIPT = """
    const check = (ok, why) => { if (!ok) throw new Error(why); };
    describe("cart", () => {
      test("is set up", () => check(process.env.LEG === "ci" && globalThis.isSetUp, "not set up"));
      test("is broken", () => check(false, "broken"));
    });
"""
# By runner: the head of its test file, and a command that also chooses, reports and sets up.
SCRIPTS = {
    "jest": ("", "jest --coverage --setupFiles ./set-up.cjs --maxWorkers 2 --ci test/"),
    "vitest": (
        'import { describe, test } from "vitest";',
        "vitest run --reporter junit --config ci.config.mjs test/",
    ),
    "mocha": ("const test = it;", "mocha -R dot -p -g lint -i set-up.cjs 'test/*.js'"),
    "jasmine": ("const test = it;", "jasmine --random=true --require=./set-up.cjs 'test/*.js'"),
    "playwright": (
        'const { test } = require("@playwright/test"); const { describe } = test;',
        "NODE_OPTIONS='-r ./set-up.cjs' playwright test --reporter line test/",
    ),
    "node": (
        'const { describe, test } = require("node:test");',
        "node -r ./set-up.cjs --test --test-reporter tap test/*.js",
    ),
}


def outcome(driver):
    run = driver.run(RunPlan())
    return run.message or run.outcome


@pytest.mark.parametrize("age", ["oldest", "newest"])
@pytest.mark.parametrize("runner", SCRIPTS)
def test_node_runners_at_both_ends_of_their_versions(project, monkeypatch, runner, age):
    packages, node = TOOLS / f"javascript-{age}/node_modules", TOOLS / "node/bin"
    if not packages.exists() or not node.exists():
        pytest.skip(f"the {age} runners are not installed; run .ci/tools")
    if age == "newest":
        monkeypatch.setenv("PATH", f"{node}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("bot.runner.drivers.batching.SINGLE_SECONDS", 1e-9)
    head, command = SCRIPTS[runner]
    link_node_modules(project.folder, packages)
    script = f"export LEG=ci NODE_OPTIONS=--no-warnings; {command}"
    project.write(json.dumps({"scripts": {"test": script}}), "package.json")
    project.write("globalThis.isSetUp = true;", "set-up.cjs")
    project.write('export default { test: { setupFiles: "set-up.cjs" } }', "ci.config.mjs")
    project.write(head + SCRIPT, "test/cart.test.js").write(head + SCRIPT, "other/odd.test.js")
    between = {"vitest": " > ", "node": " > ", "playwright": " \u203a "}.get(runner, " ")
    cart, runs = f"test/cart.test.js::cart{between}", 101 if runner in ("mocha", "jasmine") else 6

    driver = project.driver(cart + "is set up", through="npm test", runs=runs)
    tally = checked_repeat(driver, min(runs, 8), 1)

    assert (driver.runner, driver.test) == (runner, cart + "is set up")
    assert (tally.runs, tally.failed, driver.isolate) == (min(runs, 8), 0, Isolate.FORK)
    command = driver.setup.command
    assert outcome(project.driver(cart + "is broken", command=command)) == "broken"
    if age == "newest":
        with pytest.raises(CannotRun, match="never reached the test"):
            project.driver("other/odd.test.js::is set up", command=command)


def test_node_subtests_and_hooks(project):
    need("node")
    source = """
        import { before, describe, it, test } from "node:test";
        test("parent", async (t) => {
          await t.test("sound", () => {});
          await t.test("child", () => { throw new Error("in the child"); });
        });
        describe("hooked", () => {
          before(() => { throw new Error("in the hook"); });
          it("never starts", () => {});
        });
        test("is off", { skip: true }, () => {});
    """
    project.write(source, "test/a.test.mjs")
    expected = {
        "parent > child": "in the child",
        "parent > sound": "passed",
        "parent": "in the child",
        "hooked > never starts": "in the hook",
        "is off": "node skipped it",
    }
    assert {name: outcome(project.driver(name)) for name in expected} == expected


GO = """
    package cart
    import ("flag"; "os"; "testing")
    var store = flag.String("store", "", "")
    var runs int
    func TestSetUp(t *testing.T) {
        if *store != "disk" || os.Getenv("MODE") != "ci" || !testing.Short() { t.Fatal("bare") }
    }
    func TestOnlyOnce(t *testing.T) { if runs++; runs > 1 { t.Fatal("again") } }
    func TestSeldom(t *testing.T) { if runs++; runs == 7 { t.Fatal("seventh") } }
"""


@pytest.fixture
def go_project(project):
    need("go")
    project.write("module example.com/shop\ngo 1.19", "go.mod")
    other = 'package a\nimport ("os"; "testing")\nfunc TestA(*testing.T) { os.Create("../a-ran") }'
    return project.write(other, "a/a_test.go")


def test_go_keeps_its_tags_and_flags(go_project):
    go_project.write("    //go:build db\n" + GO, "cart/cart_test.go")
    go_project.write("package cart", "cart/cart.go")
    go_project.write('package main\nfunc main() { println("ci") }', "mode/main.go")
    command = (
        "go test ./... && MODE=$(go run ./mode 2>&1) GOFLAGS=-tags=db "
        "go test -short -count=3 -coverprofile=c.out ./... -args -store disk"
    )
    assert outcome(go_project.driver("cart::TestSetUp", through=command)) == "passed"
    assert not (go_project.folder / "a-ran").exists()
    with pytest.raises(CannotRun, match="never reached"):
        go_project.driver("TestSetUp", through="go test -tags db -run Seldom ./cart")


def test_a_batch_counts_each_run_and_blames_no_test_for_running_twice(go_project, monkeypatch):
    monkeypatch.setattr("bot.runner.drivers.batching.SINGLE_SECONDS", 1e-9)
    monkeypatch.setattr("bot.runner.drivers.batching.FEWEST_RUNS", 150)
    go_project.write(GO, "cart/cart_test.go")

    driver = go_project.driver("TestOnlyOnce", runs=150)
    tally = checked_repeat(driver, 150, 2)
    assert (tally.runs, tally.failed, driver.isolate) == (150, 0, Isolate.PROCESS)
    assert "Not counted" in driver.notes["isolate"] and "again" in driver.notes["isolate"]

    driver = go_project.driver("TestSeldom", runs=150)
    runs = [driver.run(RunPlan(more=150)) for _ in range(12)]
    assert [run.failed for run in runs] == [False] * 7 + [True] + [False] * 4
    assert "seventh" in runs[7].message and "2 processes" in driver.notes["isolate"]


GINKGO = """
    package orders
    import ("os"; "testing"; . "github.com/onsi/ginkgo")
    func TestOrders(t *testing.T) { RunSpecs(t, "Orders Suite") }
    var stock = 1
    var _ = Describe("Cart", func() {
        It("is idle", func() {})
        It("sells out", func() { stock = 0 })
        It("has stock", func() { if stock == 0 || os.Getenv("MODE") != "ci" { Fail("no stock") } })
        Context("in an old Cart", func() { It("has stock", func() { Fail("a namesake ran") }) })
        PIt("is off", func() {})
    })
"""


def test_ginkgo(project, monkeypatch):
    need("go", "ginkgo")
    for name, value in (("GO111MODULE", "off"), ("GOPATH", "/usr/share/gocode"), ("MODE", "ci")):
        monkeypatch.setenv(name, value)
    project.write(GINKGO, "orders/orders_test.go")
    how = {"runner": "ginkgo", "framework": "ginkgo"}

    driver = project.driver("Orders Suite::Cart has stock", whole_suite=True, **how)

    assert outcome(driver) == "passed"
    found = bisect(driver)
    assert found.polluters == ("Orders Suite::Cart sells out",)
    assert "no stock" in project.shell(found.reproduce).stdout
    assert outcome(project.driver("Orders Suite::Cart is off", **how)) == "Ginkgo skipped it"
    with pytest.raises(CannotRun, match="no test is named"):
        project.driver("Orders Suite::Cart is gone", **how)
    for command in ("MODE=local go test ./...", "MODE=local ginkgo -r -flakeAttempts=2"):
        driver = project.driver("Orders Suite::Cart has stock", through=command)
        run = driver.run(RunPlan())
        assert (driver.runner, run.outcome) == ("ginkgo", "failed")
        assert "no stock" in run.message + run.excerpt


@pytest.mark.parametrize(
    "command",
    [
        "cargo test --features db -- --include-ignored --skip other",
        "cargo nextest run --features db --run-ignored all",
    ],
)
def test_cargo_keeps_its_features_and_flags(project, command):
    need("cargo", "nextest")
    project.write(
        '[package]\nname = "my-shop"\nversion = "0.1.0"\n[features]\ndb = []', "Cargo.toml"
    )
    project.write('#[test] fn other() { std::fs::write("other-ran", "").unwrap() }', "src/lib.rs")
    ignored = "#[ignore]" * ("nextest" not in command)
    test = (
        f'#[cfg(feature = "db")] #[test] {ignored} fn saves() {{ std::env::var("MODE").unwrap(); }}'
    )
    project.write(test, "tests/api.rs")
    assert outcome(project.driver("api::saves", through=f"MODE=ci {command}")) == "passed"
    assert not (project.folder / "other-ran").exists()
    with pytest.raises(CannotRun, match="never reached"):
        project.driver("api::saves", through="cargo test --tests")


JAVA = """
    package shop;
    import org.junit.jupiter.api.*;
    class %s {
      @Test void isSetUp() { Assertions.assertEquals("on disk", System.getProperty("store")); }
      @Test void other() throws Exception { new java.io.File("other-ran").createNewFile(); }
    }
"""


@pytest.mark.parametrize("build", ["maven", "gradle"])
def test_a_jvm_build_keeps_its_properties(project, build):
    need(build)
    files, module = maven_files(*JUPITER), ""
    command = "mvn -q test '-Dstore=on disk'"
    if build == "gradle":
        files, module = dict(GRADLE_FILES), "cart/"
        files["cart/build.gradle"] += "test { systemProperty 'store', findProperty('store') }"
        command = "gradle check '-Pstore=on disk'"
    for path, text in files.items():
        project.write(text, path)
    project.write(JAVA % "CartTest", f"{module}src/test/java/shop/CartTest.java")
    assert outcome(project.driver("shop.CartTest::isSetUp", through=command)) == "passed"
    assert not list(project.folder.rglob("other-ran"))


def test_ctest_keeps_its_folder_labels_and_variables(project):
    need("cmake")
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(shop NONE)
        enable_testing()
        add_test(NAME saves COMMAND sh -c "test $MODE = ci")
        add_test(NAME other COMMAND touch other-ran)
        set_tests_properties(saves PROPERTIES LABELS db)
    """
    project.write(lists, "CMakeLists.txt")
    command = "cmake -B a/b/c/d && MODE=ci ctest --test-dir a/b/c/d -L db -j 4"
    driver = project.driver("saves", through=command, runs=40)
    tally = checked_repeat(driver, 40, 1)
    assert (tally.runs, tally.failed) == (40, 0)
    with pytest.raises(CannotRun) as caught:
        project.driver("other", through=command)
    assert caught.value.problem is Problem.UNKNOWN
    assert not list(project.folder.rglob("other-ran"))
