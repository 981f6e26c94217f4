"""Which runner a script is for, and the markers of Jasmine, Cypress and node:test."""

import re

import pytest

from bot.markers.javascript.marking import IN_A_BROWSER
from bot.markers.values import Reason
from tests.markers.sources import REASON, Memory
from tests.reports.reading import read
from tests.toolchains import link_node_modules, need, reformat, run

PATH = "spec/cart.spec.js"
ADDS = 'describe("cart", () => {\n  it("adds", () => {});\n});\n'


def package(*names, source=ADDS):
    needs = ", ".join(f'"{name}": "1"' for name in names)
    return Memory({"package.json": f'{{"devDependencies": {{{needs}}}}}', PATH: source})


@pytest.mark.parametrize(
    ("names", "reported", "head", "marker"),
    [
        (["jasmine"], "", "", "xit("),
        (["karma", "karma-jasmine", "cypress"], "", "", "xit("),
        (["karma-jasmine", "karma-mocha-reporter"], "mocha", "", "xit("),
        (["jasmine", "mocha"], "", "", "xit("),
        (["jasmine", "vitest"], "", "jasmine.clock();\n", "xit("),
        (["jasmine", "vitest"], "", "vi.useFakeTimers();\n", "it.skip("),
        (["jest", "@types/jasmine"], "", "", "it.skip("),
        (["react-scripts"], "", "", "it.skip("),
        (["jasmine"], "", 'const { it } = require("node:test");\n', "it.skip("),
        ([], "jest", "", "it.skip("),
    ],
)
def test_the_marker_is_one_that_the_runner_has(names, reported, head, marker):
    project = package(*names, source=head + ADDS)
    project.disable(f"{PATH}::cart adds", framework=reported)

    assert f"// {REASON}\n  {marker}" in project.text(PATH)


@pytest.mark.parametrize(
    ("names", "head"),
    [
        ([], ""),
        (["@types/jest", "@testing-library/jest-dom", "eslint-plugin-mocha"], ""),
        (["jasmine", "vitest"], ""),
        (["jest"], 'import { it } from "some-runner";\n'),
    ],
)
def test_with_no_proof_of_the_runner_nothing_is_written(names, head):
    project = package(*names, source=head + ADDS)

    assert "which runner" in str(project.refusal(f"{PATH}::cart adds"))
    assert project.inspect(f"{PATH}::cart adds").line


def test_a_browser_has_no_process_to_ask_for_the_platform():
    karma, cypress = package("karma", "karma-jasmine"), package()

    edit = karma.disable("cart adds", platform="windows")
    cypress.disable("cart adds", framework="cypress", platform="windows")

    assert (edit.platform, edit.notes) == (None, (IN_A_BROWSER,))
    assert '(Cypress.platform === "win32" ? it.skip : it)(' in cypress.text(PATH)
    assert cypress.inspect("cart adds", framework="cypress").skip.conditional


JASMINE = """
describe("cart", () => {
  it("adds", () => console.log("ran adds."));
  it("pays", () => console.log("ran pays."));
  for (const size of [1, 2]) {
    it(`holds ${size}`, () => console.log(`ran holds ${size}.`));
  }
});
"""


@pytest.mark.slow
def test_jasmine_runs_all_the_other_specs(tmp_path):
    need("node")
    project = package("jasmine", source=JASMINE)
    project.disable("cart adds")
    project.disable("cart holds 2")
    project.disable("cart pays", platform="macos")
    project.save(tmp_path)
    link_node_modules(tmp_path)

    printed = run(tmp_path, "node_modules/.bin/jasmine", PATH, check=True).stdout

    assert sorted(re.findall(r"ran (.+?)\.", printed)) == ["holds 1", "pays"]
    assert "4 specs, 0 failures, 2 pending specs" in printed


NODE = """
const check = require("node:test");

check("opens", () => {});
check("cart", async (t) => {
  await t.test("adds", () => {});
  await t.test("pays", { timeout: 900 }, async (inner) => {
    await inner.test("by card", () => {});
    await inner.test("in cash", () => {});
  });
  await t.test("waits", { timeout: 900 }, () => {});
  for (const size of [1, 2]) {
    await t.test(`holds ${size}`, () => {});
  }
  await t.test("empties", () => {});
});
"""
SUBTESTS = ["opens", "cart > adds", "cart > pays > by card", "cart > waits", "cart > holds 2"]


def node_project():
    project = Memory({PATH: NODE, ".prettierrc": "{}"})
    for test in SUBTESTS:
        project.disable(test, framework="node", file=PATH)
    project.disable("cart > empties", framework="node", file=PATH, platform="macos")
    return project


def test_a_subtest_of_node_test_is_skipped_by_its_options():
    project = node_project()

    assert f't.test("adds", {{ skip: "{REASON}" }}, () => {{}});' in project.text(PATH)
    assert project.inspect("cart > holds 1", framework="node").skip is None
    for test in [*SUBTESTS, "cart > empties"]:
        project.enable(test, framework="node")
    assert project.text(PATH) == NODE.lstrip()


def test_node_s_name_for_a_missing_title_is_no_title():
    source = 'const test = require("node:test");\nrows.forEach((row) => test(row.title, () => {}));'

    assert Memory({PATH: source}).refusal(f"{PATH}::<anonymous>").reason is Reason.GENERATED


def test_a_parent_s_skip_is_not_its_subtest_s_to_lift():
    project = Memory({PATH: NODE})
    project.disable("cart", framework="node")

    assert project.refusal_to_enable("cart > adds", framework="node").reason is Reason.AMBIGUOUS


@pytest.mark.slow
def test_node_skips_exactly_those_and_prettier_agrees(tmp_path):
    need("node", "prettier")
    node_project().save(tmp_path)

    results = read(run(tmp_path, "node", "--test", PATH, check=True).stdout).results

    assert [result.test for result in results if result.outcome == "skipped"] == SUBTESTS
    assert len(results) == len(SUBTESTS) + 3 and reformat(tmp_path, [PATH]) == []
