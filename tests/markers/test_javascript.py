import pytest

from bot.markers.survey import skips_in
from bot.markers.values import WIDER_THAN_ASKED, Presence, Reason
from tests.markers.sources import REASON, URL, Memory
from tests.markers.test_python_runners import ELSEWHERE, HERE
from tests.toolchains import need, outcomes, reformat

PATH = "src/cart.test.ts"
JEST = {"package.json": '{"scripts": {"test": "jest"}}'}


def script(source, **more):
    return Memory({PATH: source, **JEST, **more})


@pytest.mark.parametrize(
    ("call", "marked"),
    [
        ('it("adds", () => {})', 'it.skip("adds"'),
        ("test.concurrent('adds', async () => {})", "test.concurrent.skip('adds'"),
        ("test.failing(`adds`, () => {})", "test.skip.failing(`adds`"),
        ('it("a" + "dds", check, 500)', 'it.skip("a"'),
        (r'it("\x61dd\u{73}", () => <string>x)', "it.skip("),
        ('it("adds", function () {}).timeout(5)', "it.skip("),
        ('const withDb = test.extend({});\nwithDb("adds", () => {})', "withDb.skip("),
        ('it.skipIf(isSlow)("adds", () => {})', "it.skip.skipIf(isSlow)"),
    ],
)
def test_the_skip_and_its_comment(call, marked):
    project = script(call + "\n")
    project.disable(f"{PATH}::adds", framework="jest")
    assert f"// {REASON}\n{marked}" in project.text(PATH)


@pytest.mark.parametrize(
    "source",
    [
        b'\xef\xbb\xbfdescribe("a", () => {\r\n\tit("b", () => {});\r\n});',
        'describe("a", () => { it("b", () => {}) })'.encode("utf-16"),
        b'describe("a", () => {\n  // prettier-ignore\n  // @ts-expect-error\n  it("b", f)\n})\n',
        b'describe(Cart, () => {\n  it("b", f);\n});\n',
    ],
)
@pytest.mark.parametrize("platform", [None, "linux"])
def test_odd_files_lift_exactly(source, platform):
    project = script(source)
    project.disable(f"{PATH}::a b", platform=platform)
    assert b"@ts-" not in source or "@ts-expect-error\n  " + ";(" * bool(platform) in project.text(
        PATH
    )
    assert "error\n  //" not in project.files[PATH].decode(errors="replace")


CART = 'describe("cart", () => {\n  it("adds", f);\n  it("adds[2]", f);\n});\n'


@pytest.mark.parametrize(
    ("test", "details"),
    [
        (f"web/{PATH}::cart adds", {"framework": "jest"}),
        (f"{PATH}::cart > adds", {"framework": "vitest", "file": f"web/{PATH}"}),
        (
            "cart.test.ts::cart \u203a adds[chromium]",
            {"framework": "playwright", "file": f"web/{PATH}"},
        ),
        ("cart::adds", {"framework": "mocha", "file": f"/home/ci/shop/web/{PATH}"}),
        ("cart adds", {"framework": "jest", "file": f"web/{PATH}"}),
        (f"web/{PATH}::adds", {}),
    ],
)
def test_spellings_in_a_monorepo(test, details):
    project = Memory({f"web/{PATH}": CART, f"api/{PATH}": CART, **JEST})
    assert list(project.disable(test, **details).files) == [f"web/{PATH}"]
    assert 'it.skip("adds", f)' in project.text(f"web/{PATH}")
    assert project.refusal("cart adds").reason is Reason.AMBIGUOUS


@pytest.mark.parametrize(
    ("source", "test", "reason"),
    [
        (CART, "cart", Reason.AMBIGUOUS),
        (CART, "", Reason.NOT_A_TEST),
        (CART, "adds", Reason.NOT_FOUND),
        (CART, 'cart "before each" hook for "adds"', Reason.NOT_A_TEST),
        (CART + CART, "cart adds", Reason.AMBIGUOUS),
        ('it("a", () => {\n', "a", Reason.DOES_NOT_PARSE),
        ('it.only("a", f)', "a", Reason.UNSUPPORTED_LAYOUT),
        ('xdescribe("a", () => { it("b", f) })', "a b", Reason.ALREADY_DISABLED),
        ('itWithDb("a", () => {})', "a", Reason.GENERATED),
        ('function it(a, b) {}\nit("a", () => {})', "a", Reason.GENERATED),
        ('describe("a", () => { behavesLikeACart() })', "a b", Reason.GENERATED),
        ('function f() { it("b", g) }\ndescribe("a", f)', "a b", Reason.GENERATED),
        ("rows.map((r) => it(r, f));\nmore.map((r) => it(r, f));", "a", Reason.AMBIGUOUS),
    ],
)
def test_refusals(source, test, reason):
    assert script(source).refusal(f"{PATH}::{test}", framework="jest").reason is reason


def test_jest_cannot_skip_one_row_of_a_table_and_says_so():
    project = script("it.each([1, 2])('adds %i', f)\nit.each([1])('adds %i twice', f)\n")
    assert project.disable(f"{PATH}::adds 1 twice", framework="jest").notes == (WIDER_THAN_ASKED,)
    assert "it.skip.each([1])(" in project.text(PATH)
    assert project.inspect(f"{PATH}::adds 1").skip is None


PEOPLES = f"""
    describe.skip("old", () => {{ it("a", f) }});
    /* Flaky, see #12 */
    xit("b", f);
    // {URL}
    it.skip("c", f);
    (isCi ? it.skip : it)("d", f); // intermittent
    it("e", function () {{
      if (isCi) this.skip(); // flaky
    }});
    test("f", async () => {{
      test.fixme(true, "flaky");
    }});
    it.todo("g");
"""


def test_the_survey_and_lifting_of_peoples_skips():
    project = script(PEOPLES)
    skips = skips_in(PATH, project.files[PATH])
    assert [(s.test[18:], s.issue_number, s.flaky, s.conditional, s.shared) for s in skips] == [
        ("old", None, False, False, True),
        ("b", 12, True, False, False),
        ("c", 7, False, False, False),
        ("d", None, True, True, False),
        ("e", None, True, True, False),
        ("f", None, True, False, False),
    ]
    for skip in skips[1:]:
        project.enable(skip.test, framework="jest")
    assert len(skips_in(PATH, project.files[PATH])) == 1
    assert '\nit("d", f);' in project.text(PATH)
    assert project.refusal_to_enable(f"{PATH}::old a").reason is Reason.AMBIGUOUS


def test_moved_and_deleted():
    project = script(CART)
    assert (
        project.inspect("src/old.test.ts::cart adds", framework="jest").moved_to
        == f"{PATH}::cart adds"
    )
    assert project.inspect(f"{PATH}::cart pays", framework="jest").presence is Presence.ABSENT
    assert project.inspect("other/x.test.ts::pays", framework="jest").presence is Presence.UNKNOWN


SUITE = """
    describe("cart", () => {
      test("adds", async () => {});
      test("adds one", async () => {});
      test("is here, with a title long enough to reach the end of the line", async () => {});
      test("is elsewhere", async () => {
        await 1;
      });
      describe("empty", () => {
        test("adds", async () => {});
      });
      for (const unit of ["kg", "lb"]) {
        test(`weighs in ${unit}`, async () => {});
        describe("in " + unit, () => {
          [1, 2].forEach((n) => {
            test(`ships ${n}`, async () => {});
          });
        });
      }
    });
"""
SHARED = 'function pays() {\ntest("pays", async () => {});\n}\n' + "".join(
    f'describe("{way}", () => {{\npays();\n}});\n' for way in ("cash", "card")
)
TABLES = """
    test.each([1, 2, 3])("row %i", () => {});
    describe.each([{ to: "a" }, { to: "b" }])("to $to", () => {
      test("sends", () => {});
    });
"""
RUNNERS = {
    "jest": (" ", "", []),
    "mocha": (" ", "const test = it;" + SHARED, ["cash|pays"]),
    "vitest": (
        " > ",
        'import { describe, test } from "vitest";' + SHARED + TABLES,
        ["cash|pays", "row 1", "row 3", "to 'b'|sends"],
    ),
    "playwright": (
        " \u203a ",
        'const { test } = require("@playwright/test"); const { describe } = test;' + SHARED,
        ["cash|pays"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("style", ["{}", '{"semi": false, "singleQuote": true, "useTabs": true}'])
@pytest.mark.parametrize("runner", RUNNERS)
def test_real_runners_skip_exactly_what_was_named_and_prettier_agrees(tmp_path, runner, style):
    need(runner, "prettier")
    (between, head, own), path = RUNNERS[runner], "test/cart.test.js"
    project = Memory({path: head + SUITE, "package.json": "{}", ".prettierrc": style})
    project.save(tmp_path)
    reformat(tmp_path, [path])
    project.files[path] = clean = (tmp_path / path).read_bytes()
    before = outcomes(runner, tmp_path)

    def named(title):
        return next(t for t in before if t.split("::")[-1] == title.replace("|", between))

    here = "cart|is here, with a title long enough to reach the end of the line"
    marks = dict.fromkeys(["cart|adds", "cart|weighs in lb", "cart|in kg|ships 2", *own])
    marks |= {here: HERE, "cart|is elsewhere": ELSEWHERE}
    for title, platform in marks.items():
        edit = project.disable(named(title), framework=runner, platform=platform)
        assert (edit.notes, edit.platform) == ((), platform)
    project.save(tmp_path)
    skipped = [named(title) for title in marks if marks[title] != ELSEWHERE]
    assert outcomes(runner, tmp_path) == before | dict.fromkeys(skipped, "skipped")
    assert not reformat(tmp_path, [path])
    for test in before.keys() - set(map(named, marks)):
        assert project.inspect(test, framework=runner).skip is None
    for title in marks:
        project.enable(named(title), framework=runner)
    assert project.files[path] == clean


@pytest.mark.slow
def test_playwright_skips_one_project(tmp_path):
    need("playwright")
    source = 'const { test } = require("@playwright/test");\ntest("pays", async () => {});\n'
    config = 'module.exports = { projects: [{ name: "a" }, { name: "b" }] };'
    project = Memory({"pay.spec.js": source, "playwright.config.js": config})
    edit = project.disable(
        "pay.spec.js::pays", framework="playwright", cases=["pay.spec.js::pays[b]"]
    )
    assert edit.cases == ("pay.spec.js::pays[b]",)
    project.save(tmp_path)
    assert outcomes("playwright", tmp_path) == {
        "pay.spec.js::pays[a]": "passed",
        edit.cases[0]: "skipped",
    }
