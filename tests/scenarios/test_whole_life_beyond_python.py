"""From a first failure to a closed issue, on the logs of real runners other than pytest."""

import tempfile
from pathlib import Path

import pytest

from tests.scenarios.real_project import LUCKY, UNLUCKY, RealProject
from tests.standin import Job, rerun_workflow
from tests.toolchains import JUPITER, NODE_MODULES, maven_files, need, run

OWNERS = {
    ".github/CODEOWNERS": "*.test.js @maintainer\n/src/test/ @maintainer\n/tests/ @maintainer\n"
}


class OtherProject(RealProject):
    """The test splits a bill of an odd or an even number of cents. Only CI sets the number."""

    install = "true"

    @property
    def steps(self):
        return rerun_workflow.QUICK | {"Install the project": self.install}

    @property
    def fix(self):
        return {
            self.code: self.files[self.code].replace("cents / 2 /* rest */", "cents - cents / 2")
        }

    def job(self, ref, seed, report=True):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "checkout")
            self.checkout(ref, folder)
            line = f"{self.install} && {self.command}"
            done = run(folder, "sh", "-c", line, env={"CENTS": str(1000 + seed)})
        return Job("linux", "failure" if done.returncode else "success", log=done.stdout)


class VitestProject(OtherProject):
    tool, code, tests = "vitest", "bill.js", "bill.test.js"
    install = f"mkdir node_modules && ln -s {NODE_MODULES}/vitest {NODE_MODULES}/.bin node_modules"
    command = "node_modules/.bin/vitest run --reporter=verbose"
    files = OWNERS | {
        "package.json": '{"type": "module", "devDependencies": {"vitest": "4"}}',
        code: "export const split = (cents) =>\n"
        "  [Math.floor(cents / 2), Math.floor(cents / 2 /* rest */)];\n",
        tests: """import { describe, expect, it } from "vitest";
import { split } from "./bill.js";

describe("a bill", () => {
  it("is even", () => expect(split(900)).toEqual([450, 450]));

  it("adds up", () => {
    const cents = Number(process.env.CENTS ?? Math.floor(Math.random() * 1000));
    const [mine, yours] = split(cents);
    expect(mine + yours === cents).toBe(true);
  });
});
""",
    }

    @property
    def fix(self):
        return {self.code: self.files[self.code].replace("floor(cents / 2 /*", "ceil(cents / 2 /*")}


class NodeProject(VitestProject):
    """The flake is a subtest."""

    tool, install, command = "node", "true", "node --test"
    files = VitestProject.files | {
        "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
        VitestProject.tests: """import assert from "node:assert";
import test from "node:test";
import { split } from "./bill.js";

test("a bill", async (t) => {
  await t.test("is even", () => assert.deepEqual(split(900), [450, 450]));

  await t.test("adds up", () => {
    const cents = Number(process.env.CENTS ?? Math.floor(Math.random() * 1000));
    const [mine, yours] = split(cents);
    assert.ok(mine + yours === cents, "a cent is lost");
  });
});
""",
    }


class DjangoProject(OtherProject):
    tool, code, tests = "django-admin", "bill/shares.py", "tests/test_shares.py"
    command = "python manage.py test -v2"
    fix = {code: "def split(cents):\n    return [cents // 2, cents - cents // 2]\n"}  # noqa: RUF012
    files = OWNERS | {
        "manage.py": """import os
from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line()
""",
        "settings.py": 'DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}\n',
        code: "def split(cents):\n    return [cents // 2, cents // 2]\n",
        "tests/__init__.py": "",
        tests: """import os
import random

from django.test import TestCase

from bill.shares import split


class ShareTests(TestCase):
    def test_is_even(self):
        self.assertEqual(split(900), [450, 450])

    def test_adds_up(self):
        cents = int(os.environ.get("CENTS") or random.randrange(1000))
        self.assertTrue(sum(split(cents)) == cents)
""",
    }


class MavenProject(OtherProject):
    tool, code, tests = "maven", "src/main/java/shop/Bill.java", "src/test/java/shop/BillTest.java"
    command = "mvn -B test"
    files = (
        OWNERS
        | maven_files(*JUPITER)
        | {
            code: "package shop;\nclass Bill {\n"
            "  static int[] split(int cents) {\n"
            "    return new int[] {cents / 2, cents / 2 /* rest */};\n  }\n}\n",
            tests: """package shop;

import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

class BillTest {
  @Test
  void isEven() {
    assertTrue(Bill.split(900)[0] == 450);
  }

  @Test
  void addsUp() {
    String given = System.getenv("CENTS");
    int cents = given == null ? (int) (Math.random() * 1000) : Integer.parseInt(given);
    assertTrue(Bill.split(cents)[0] + Bill.split(cents)[1] == cents);
  }
}
""",
        }
    )


class CargoProject(OtherProject):
    tool, code, tests = "cargo", "src/lib.rs", "tests/shares.rs"
    command = "cargo test --offline"
    files = OWNERS | {
        "Cargo.toml": '[package]\nname = "bill"\nversion = "0.1.0"\nedition = "2021"\n',
        code: "pub fn split(cents: u64) -> [u64; 2] {\n    [cents / 2, cents / 2 /* rest */]\n}\n",
        tests: """use std::hash::{BuildHasher, RandomState};

#[test]
fn is_even() {
    assert_eq!(bill::split(900), [450, 450]);
}

#[test]
fn adds_up() {
    let random = RandomState::new().hash_one(0) % 1000;
    let cents = std::env::var("CENTS").map_or(random, |given| given.parse().unwrap());
    assert!(bill::split(cents).iter().sum::<u64>() == cents);
}
""",
    }


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "kind",
    [VitestProject, NodeProject, DjangoProject, MavenProject, CargoProject],
    ids=lambda k: k.tool,
)
def test_a_flaky_tests_whole_life(world, kind):
    need(kind.tool)
    config = {"green_runs": 30, "fixed": {"passes": 2}, "probes": {"suspects": False}}
    shop = kind(world, config=config | {"disable": {"after_flakes": 2}})
    red, green = (shop.job(shop.head, seed) for seed in (UNLUCKY, LUCKY))
    for _ in range(2):
        shop.push()
        shop.retry(shop.run(red), green)
    (issue,), (skip,) = shop.accusations, shop.bot_pulls
    assert skip.reviewers == ["maintainer"]
    assert kind.tests in issue.body

    shop.merge(skip)
    assert "Disabled test" in issue.labels
    assert shop.build(UNLUCKY).conclusion == "success"
    shop.probe()
    assert "0 of 30 green" in issue.body
    assert "It last failed on" in issue.body

    shop.merge(shop.offer_fix(issue))
    for _ in range(5):
        if len(shop.bot_pulls) == 1:
            shop.wait(days=1)
            shop.probe()
    _, unskip = shop.bot_pulls
    assert "runs in a row" in unskip.body

    shop.merge(unskip)
    assert shop.read(kind.tests) in (kind.files[kind.tests], kind.files[kind.tests].encode())
    assert "Disabled test" not in issue.labels
    fixed = shop.job(shop.head, UNLUCKY)
    shop.run(fixed)
    shop.run(fixed)
    world.skip(days=14)
    shop.wait(days=1)
    assert issue.state == "closed"
