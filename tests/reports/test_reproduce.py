"""With each real runner: read a red run's log, run the command that it gives, and read that too.

Each project has a test to reproduce, and a neighbour with a longer name that fails as well.
"""

import os
import shutil

import pytest

from bot.reports.reproduce import reproduce
from tests.reports.reading import failures, read
from tests.toolchains import GRADLE_FILES, JUPITER, TOOLS, link_node_modules, maven_files, need, run

pytestmark = pytest.mark.slow

CASE = """
import unittest
class CartTests(unittest.TestCase):
    def test_adds(self): self.fail("too few")
    def test_adds_more(self): self.fail("another")
"""
DJANGO = {
    "manage.py": """
import os
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
""",
    "settings.py": "INSTALLED_APPS = ['django.contrib.contenttypes']",
    "shop/__init__.py": "",
}
WITH_MODELS = "import django.contrib.contenttypes.models\n"
GO = {
    "go.mod": "module example.test/shop\n",
    "cart/cart_test.go": """package cart
import "testing"
func TestCart(t *testing.T) {
    t.Run("adds (1+1)", func(t *testing.T) { t.Fatal("too few") })
    t.Run("adds (1+1) more", func(t *testing.T) { t.Fatal("another") })
}
""",
}
CPP = {
    "cart.cc": """#include <gtest/gtest.h>
TEST(Cart, Adds) { FAIL() << "too few"; }
TEST(Cart, AddsMore) { FAIL() << "another"; }
"""
}
CMAKE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(shop NONE)
enable_testing()
add_test(NAME cart.adds+ COMMAND sh -c "echo error: too few; false")
add_test(NAME cart.adds+more COMMAND sh -c "echo error: another; false")
"""
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n',
    "src/lib.rs": """#[cfg(test)] mod cart {
    #[test] fn adds() { panic!("too few") }
    #[test] fn adds_more() { panic!("another") }
}""",
}
JAVA = """package shop;
import org.junit.jupiter.api.Test;
class CartTest {
    @Test void adds() { throw new AssertionError("too few"); }
    @Test void addsMore() { throw new AssertionError("another"); }
}"""
GRADLE = GRADLE_FILES | {"gradlew": '#!/bin/sh\nexec gradle --offline "$@"\n'}
PROJECTS = {
    "pytest": ("python", "python -m pytest", {"tests/test_cart.py": CASE}),
    "unittest": ("python", "python -m unittest", {"test_cart.py": CASE}),
    "django": (
        "django-admin",
        "python manage.py test",
        DJANGO | {"shop/tests.py": WITH_MODELS + CASE},
    ),
    "go": ("go", "go test ./...", GO),
    "gtest": ("cmake", "c++ cart.cc -o TEST_PROGRAM -lgtest -lgtest_main && ./TEST_PROGRAM", CPP),
    "ctest": ("cmake", "cmake . && ctest --output-on-failure", CMAKE),
    "cargo": ("cargo", "cargo test", RUST),
    "nextest": ("nextest", "cargo nextest run --no-fail-fast", RUST),
}
JVM = {
    "maven": (maven_files(*JUPITER) | {"src/test/java/CartTest.java": JAVA}),
    "gradle": (GRADLE | {"cart/src/test/java/CartTest.java": JAVA}),
}
SCRIPT = """
describe("cart", () => {
  describe("when [full]", () => {
    it("adds (1+1)", () => { throw new Error("too few"); });
    it("adds (1+1)0", () => { throw new Error("another"); });
  });
});
"""
SCRIPTS = {
    "jest": ("npx jest", "cart.test.js", ""),
    "vitest": ("npx vitest run", "cart.test.mjs", 'import { describe, it } from "vitest";'),
    "mocha": ("npx mocha", "test/cart.js", ""),
    "playwright": (
        "npx playwright test",
        "cart.spec.js",
        'const it = require("@playwright/test").test, { describe } = it;',
    ),
    "node": ("node --test", "cart.test.js", 'const { describe, it } = require("node:test");'),
}
# Python's output is buffered, as it is in CI. npx must not look for a package that is missing.
ENVIRONMENT = {"PYTHONUNBUFFERED": "", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true"}


def write(folder, tool, files):
    need(tool)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        (folder / path).chmod(0o755)


def failures_of(folder, command, env=None):
    done = run(folder, "sh", "-c", command, env=ENVIRONMENT | (env or {}))
    assert done.returncode, done.stdout
    return failures(read(done.stdout))


def command_for(failure):
    return reproduce(failure.test, failure.framework, failure.file, failure.seeds)


def assert_reproduces(runner, folder, command, env=None):
    in_ci = failures_of(folder, command, env)
    test, neighbour = sorted(in_ci, key=len)[-2:]
    assert in_ci[test].framework == runner

    again = failures_of(folder, command_for(in_ci[test]), env)

    assert again[test].message == in_ci[test].message
    assert neighbour not in again or runner == "node"  # which runs the whole outermost group


@pytest.mark.parametrize("runner", PROJECTS)
def test_the_command_fails_as_ci_did(tmp_path, runner):
    tool, command, files = PROJECTS[runner]
    write(tmp_path, tool, files)

    assert_reproduces(runner, tmp_path, command)


@pytest.mark.parametrize("runner", JVM)
def test_a_build_tool_s_command_fails(tmp_path, runner):
    """They start slowly, so the id is given here as their sample logs spell it."""
    write(tmp_path, runner, JVM[runner])

    [failure] = failures_of(tmp_path, reproduce("shop.CartTest::adds()", runner, None, [])).values()

    assert "adds" in failure.test and "More" not in failure.test


def with_node(folder, age):
    """Link the runners of that age into the folder, and return the variables that they need."""
    modules, node = TOOLS / f"javascript-{age}/node_modules", TOOLS / "node/bin"
    if not modules.is_dir() or not (node.is_dir() and shutil.which("npx")):
        pytest.skip("the JavaScript runners are not installed; run .ci/tools")
    (folder / "package.json").write_text("{}")
    link_node_modules(folder, modules)
    return {"PATH": f"{node}{os.pathsep}{os.environ['PATH']}"} if age == "newest" else {}


@pytest.mark.parametrize("age", ["oldest", "newest"])
@pytest.mark.parametrize("runner", SCRIPTS)
def test_a_script_s_command_fails_as_ci_did(tmp_path, runner, age):
    command, path, imports = SCRIPTS[runner]
    write(tmp_path, "node", {path: imports + SCRIPT})

    assert_reproduces(runner, tmp_path, command, with_node(tmp_path, age))


POLLUTED = """
import unittest, shop
class Tests(unittest.TestCase):
    def test_it(self): {}
"""
SHARED = {
    "shop/__init__.py": "vat = 20",
    "shop/test_default.py": POLLUTED.format("self.assertEqual(shop.vat, 20)"),
    "shop/test_reduced.py": POLLUTED.format("shop.vat = 5"),
}
GO_SHARED = """package cart
import "testing"
var vat = 20
func TestDefault(t *testing.T) { if vat != 20 { t.Fatal("polluted") } }
func TestReduced(t *testing.T) { vat = 5 }
"""
SCRIPT_SHARED = """
let vat = 20;
it("default", () => { if (vat !== 20) throw new Error("polluted"); });
for (const rate of [1, 2, 3, 4, 5]) it(`reduced to ${rate}`, () => { vat = rate; });
"""
SHUFFLED = {
    "pytest": ("python", "python -m pytest --randomly-seed={}", SHARED),
    "django": ("django-admin", "python manage.py test --shuffle {}", DJANGO | SHARED),
    "go": ("go", "go test ./... -shuffle={}", GO | {"cart/cart_test.go": GO_SHARED}),
    "jest": ("node", "npx jest --randomize --seed={}", {"a.test.js": SCRIPT_SHARED}),
    "vitest": (
        "node",
        "npx vitest run --sequence.shuffle --sequence.seed={}",
        {"a.test.mjs": 'import { it } from "vitest";' + SCRIPT_SHARED},
    ),
}


@pytest.mark.parametrize("runner", SHUFFLED)
def test_a_failure_that_needs_the_shuffled_order_is_reproduced(tmp_path, runner):
    tool, command, files = SHUFFLED[runner]
    write(tmp_path, tool, files)
    env = ENVIRONMENT | (with_node(tmp_path, "newest") if tool == "node" else {})
    runs = (run(tmp_path, "sh", "-c", command.format(seed), env=env) for seed in range(1, 30))
    [failure] = failures(read(next(done.stdout for done in runs if done.returncode))).values()

    assert list(failures_of(tmp_path, command_for(failure), env)) == [failure.test]


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_jasmine_s_command_fails(tmp_path, age):
    write(tmp_path, "node", {"cart.spec.js": SCRIPT})
    command = reproduce("cart.spec.js::cart when [full] adds (1+1)", "jasmine", None, [])

    done = run(tmp_path, "sh", "-c", command, env=ENVIRONMENT | with_node(tmp_path, age))

    assert done.returncode and "too few" in done.stdout and "1 spec, 1 failure" in done.stdout
