"""The drivers for JavaScript, JUnit and Rust, with their real runners."""

import json

import pytest

from bot.model.trials import Bisected, Problem
from bot.runner.bisecting import bisect
from bot.runner.drivers.template import Template
from bot.runner.repeating import repeat
from bot.runner.ruling_out import checked_repeat
from bot.runner.values import CannotRun, RunPlan
from tests.toolchains import GRADLE_FILES, JUPITER, link_node_modules, maven_files, need

pytestmark = pytest.mark.slow

SCRIPT = """
    let stock = 1;
    const check = (ok, why) => { if (!ok) throw new Error(why); };
    describe("cart (v2)", () => {
      test("is idle", () => {});
      test("sells out", () => { stock = 0; });
      test("has stock", () => check(stock-- === 1, "no stock"));
      test("has stock too", () => check(false, "a namesake ran"));
      test("likes even seeds", () => check(process.env.FLAKYBOT_SEED % 2 !== 1, "odd seed"));
      test.skip("is off", () => {});
    });
"""
HEADS = {
    "jest": "",
    "vitest": 'import { describe, test } from "vitest";',
    "mocha": "const test = it;",
    "playwright": 'const { test } = require("@playwright/test"); const { describe } = test;',
}


def script_project(project, runner, source=SCRIPT, script=None):
    need(runner)
    link_node_modules(project.folder)
    manifest = {"scripts": {"test": script or runner}}
    project.write("{}", "package.json").write(json.dumps(manifest), "packages/a/package.json")
    return project.write(HEADS[runner] + source, "packages/a/test/cart.test.js")


def assert_rerun_bisect_and_refusals(project, stock, seeds, off, polluter):
    tally = repeat(project.driver(stock, runs=6), 6, 1)
    assert (tally.runs, tally.failed) == (6, 0)  # each run has its own module state

    driver = project.driver(seeds, runs=6)
    runs = [driver.run(RunPlan()) for _ in range(6)]
    odd = [int({s.name: s.value for s in run.seeds}["FLAKYBOT_SEED"]) % 2 == 1 for run in runs]
    assert [run.failed for run in runs] == odd and len(set(odd)) == 2
    failure = runs[odd.index(True)]
    assert "odd seed" in failure.message
    assert driver.run(RunPlan(failure.seeds, isolated=True)).message == failure.message
    again = project.shell(driver.reproduce(failure.seeds, ()))
    # Gradle's console names the test, and leaves out the message.
    said = "likesEvenSeeds() FAILED" if driver.runner == "gradle" else "odd seed"
    assert again.returncode and said in again.stdout + again.stderr

    found = bisect(project.driver(stock, whole_suite=True))
    assert (found.finding, found.polluters) == (Bisected.POLLUTERS, (polluter,))
    assert project.driver(off).run(RunPlan()).outcome == "skipped"


@pytest.mark.parametrize("runner", HEADS)
def test_scripts_in_a_monorepo(project, runner):
    between = {"vitest": " > ", "playwright": " \u203a "}.get(runner, " ")
    group = f"packages/a/test/cart.test.js::cart (v2){between}"
    script_project(project, runner)
    names = ("has stock", "likes even seeds", "is off", "sells out")
    assert_rerun_bisect_and_refusals(project, *(group + name for name in names))
    assert project.driver("cart.test.js::is idle").test == group + "is idle"
    with pytest.raises(CannotRun, match=r"did you mean .*is idle"):
        project.driver(group + "is idel")


def test_vitest_sees_in_one_worker_what_a_whole_run_would(project):
    source = """
        import { appendFileSync } from "node:fs";
        test("counts", () => appendFileSync("pids", `${process.pid}\\n`));
        test("leaves a rejection", () => void Promise.reject(new Error("too late")));
        test("spins", () => { for (;;); });
    """
    script_project(project, "vitest", source)
    assert repeat(project.driver("cart.test.js::counts", runs=9), 9, 1).runs == 9
    pids = project.lines("packages/a/pids")
    assert (len(pids), len(set(pids))) == (9, 1)
    driver = project.driver("cart.test.js::leaves a rejection", runs=9)
    for plan in (RunPlan(), RunPlan(isolated=True)):
        assert "too late" in driver.run(plan).message
    assert (
        project.driver("cart.test.js::spins", runs=9, timeout=3).run(RunPlan()).outcome == "timeout"
    )


def test_what_builds_up_in_one_worker_is_not_held_against_the_test(project):
    source = 'test("is first", () => { if (globalThis.seen) throw Error(); globalThis.seen = 1 })'
    driver = script_project(project, "vitest", source).driver("cart.test.js::is first", runs=6)
    assert checked_repeat(driver, 6, 1).failed == 0


def test_the_packages_script_gives_its_options_and_a_retry_hides_nothing(project):
    source = """
        jest.retryTimes(1);
        let tries = 0;
        test("needs both", () => expect([process.env.MODE, isSetUp]).toEqual(["ci", true]));
        test("passes late", () => expect(tries++).toBe(1));
    """
    script_project(project, "jest", source, "MODE=ci jest --coverage --config ci.json")
    project.write('{"setupFiles": ["./set-up.js"]}', "packages/a/ci.json")
    project.write("globalThis.isSetUp = true;", "packages/a/set-up.js")
    # The survey takes any script's test for Jest's, and a Vitest test may be named so.
    assert (
        project.driver("needs both", runner="vitest", framework="vitest").run(RunPlan()).outcome
        == "passed"
    )
    assert project.driver("cart.test.js::passes late").run(RunPlan()).failed
    project.write("test(", "packages/a/test/cart.test.js")
    with pytest.raises(CannotRun) as caught:
        project.driver("cart.test.js::needs both")
    assert caught.value.problem is Problem.BUILD_FAILED
    project.write("rerun: {command: 'true'}", ".github/flakybot.yml")
    assert isinstance(project.driver("a.js::b", runner="jest", framework="jest"), Template)


JAVA = """
    package shop;
    import %s.*;
    public class CartTest {
      static int stock;
      static boolean isUsed;
      @%s public static void fill() { stock = 1; }
      @Test public void isIdle() {}
      @Test public void hasStock() {
        if (isUsed || stock != 1) throw new AssertionError("no stock");
        isUsed = "ci".equals(System.getProperty("shop.mode"));
        if (!isUsed) throw new AssertionError("the build's property is missing");
      }
      @Test public void sellsOut() { stock = 0; }
      @Test @%s public void isOff() {}
      %s
    }
"""
SEEDED = """@Test public void likesEvenSeeds() {
        String seed = System.getenv().getOrDefault("FLAKYBOT_SEED", "0");
        if (Long.parseLong(seed) % 2 == 1) throw new AssertionError("odd seed");
      }"""
JUNIT5 = ("org.junit.jupiter.api", "BeforeAll", "Disabled")
PROPERTY = "<argLine>-Dshop.mode=ci</argLine>"
BUILDS = {
    "maven": ("maven", "", JUNIT5, maven_files(*JUPITER, more=PROPERTY)),
    "junit4": (
        "maven",
        "",
        ("org.junit", "BeforeClass", "Ignore"),
        maven_files("junit:junit:4.x", more=PROPERTY),
    ),
    "gradle": ("gradle", "cart/", JUNIT5, GRADLE_FILES),
}


def java_project(project, build, more):
    tool, module, words, files = BUILDS[build]
    need(tool)
    for path, text in files.items():
        project.write(text, path)
    return project.write(JAVA % (*words, more), f"{module}src/test/java/shop/CartTest.java")


@pytest.mark.parametrize("build", BUILDS)
def test_junit(project, build):
    names = ("hasStock", "likesEvenSeeds", "isOff", "sellsOut")
    java_project(project, build, SEEDED)
    assert_rerun_bisect_and_refusals(project, *(f"shop.CartTest::{name}" for name in names))


@pytest.mark.parametrize("build", ["maven", "junit4"])
def test_one_jvm_loads_the_project_afresh_for_each_run(project, build):
    java_project(project, build, "")
    project.shell("git init")
    driver = project.driver("CartTest#hasStock", runs=30)
    assert driver.forks
    tally = repeat(driver, 30, 2)
    assert (tally.runs, tally.failed, driver.forks) == (30, 0, True)
    java_project(project, build, "Missing missing;")
    with pytest.raises(CannotRun, match=r"CartTest.java.*cannot find symbol"):
        project.driver("CartTest#hasStock")


RUST = """
    #[cfg(test)]
    mod cart {
        use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
        static STOCK: AtomicI32 = AtomicI32::new(1);
        #[test] fn a_is_idle() { assert!(std::path::Path::new("src/lib.rs").exists()) }
        #[test] fn b_sells_out() { STOCK.store(0, SeqCst) }
        #[test] fn has_stock() { assert_eq!(STOCK.swap(0, SeqCst), 1) }
        #[test] fn has_stock_too() { panic!() }
        #[test] fn likes_even_seeds() {
            let seed: u64 = std::env::var("FLAKYBOT_SEED").unwrap().parse().unwrap();
            assert!(seed % 2 == 0, "odd seed")
        }
        #[test] #[ignore] fn is_off() {}
    }
"""


def test_cargo_and_nextest(project):
    need("cargo")
    project.write('[workspace]\nmembers = ["crates/*"]\nresolver = "2"', "Cargo.toml")
    project.write('[package]\nname = "my-shop"\nversion = "0.1.0"', "crates/a/Cargo.toml")
    project.write(RUST, "crates/a/src/lib.rs")
    project.write("#[test] fn aborts() { std::process::abort() }", "crates/a/tests/api.rs")
    names = ("has_stock", "likes_even_seeds", "is_off", "b_sells_out")
    assert_rerun_bisect_and_refusals(project, *(f"my_shop::cart::{name}" for name in names))
    assert project.driver("a_is_idle").run(RunPlan()).outcome == "passed"
    driver = project.driver("my-shop::api::aborts", runner="nextest", framework="nextest")
    assert (driver.run(RunPlan()).outcome, driver.others()) == ("crash", [])
    project.write("#[test] fn aborts() { missing() }", "crates/a/tests/api.rs")
    with pytest.raises(CannotRun, match=r"does not build: error.*missing"):
        project.driver("api::aborts")
