import pytest

from bot.markers.survey import skips_in
from bot.markers.values import WIDER_THAN_ASKED, Presence, Reason
from bot.model.names import without_case
from tests.markers.sources import REASON, URL, Memory
from tests.markers.test_python_runners import ELSEWHERE, HERE
from tests.toolchains import need, outcomes, reformat

HOME = "src/test/java/shop/"
PATH = HOME + "CartTest.java"
CART = """
    package shop;

    import static org.junit.jupiter.api.Assertions.assertTrue;

    import org.junit.jupiter.api.DisplayName;
    import org.junit.jupiter.api.Nested;
    import org.junit.jupiter.api.Test;
    import org.junit.jupiter.params.ParameterizedTest;
    import org.junit.jupiter.params.provider.ValueSource;

    class CartTest {
      /** Its comment stays first. */
      @Test
      void adds() {
        assertTrue(true);
      }

      @Test
      @DisplayName("rounds half up")
      void rounds() {}

      @ParameterizedTest
      @ValueSource(ints = {1, 2})
      void ships(int n) {}

      @Nested
      class WhenEmpty {
        @Test
        void adds() {}
      }
    }
"""


def test_the_annotation_and_its_import():
    project = Memory({PATH: CART})
    project.disable("shop.CartTest::adds")
    text = project.text(PATH)
    assert f'first. */\n  @Disabled("{REASON}")\n  @Test\n' in text
    assert "Disabled; // added by flakybot\nimport org.junit.jupiter.api.DisplayName" in text


@pytest.mark.parametrize(
    ("test", "found"),
    [
        ("shop.CartTest::adds()", "::adds"),
        ("CartTest#adds", "::adds"),
        ("cart.shop.CartTest::adds", "::adds"),
        ("shop.CartTest.rounds", "::rounds"),
        ("rounds", "::rounds"),
        ("CartTest::rounds half up", "::rounds"),
        ("CartTest$WhenEmpty::adds()", "$WhenEmpty::adds"),
        ("shop.CartTest::ships(int)[2]", "::ships"),
        ("shop.CartTest::ships{int}[2]", "::ships"),
        ("CartTest::[2] 2[ships]", "::ships"),
    ],
)
def test_spellings(test, found):
    edit = Memory(
        {f"cart/{PATH}": CART.replace("\n", "\r\n").replace("\r\n    ", "\r\n").encode()}
    ).disable(test)
    assert edit.test == "shop.CartTest" + found
    assert edit.notes == (WIDER_THAN_ASKED,) * (found == "::ships")


def test_modules_with_the_same_class():
    project = Memory({f"a/{PATH}": CART, f"b/{PATH}": CART})
    assert project.refusal("shop.CartTest::adds").reason is Reason.AMBIGUOUS
    assert list(project.disable("b.shop.CartTest::adds").files) == [f"b/{PATH}"]
    assert list(project.disable("shop.CartTest::adds", file=f"a/{PATH}").files) == [f"a/{PATH}"]


@pytest.mark.parametrize(
    ("source", "name", "reason"),
    [
        ("class T {\n@Before void a() {}\n}", "a", Reason.NOT_A_TEST),
        ("class T {}", "initializationError", Reason.NOT_A_TEST),
        ("class T {}", "a", Reason.NOT_FOUND),
        ("class T { void (", "a", Reason.DOES_NOT_PARSE),
        ("class T extends Tck {}", "a", Reason.GENERATED),
        ("class T extends TestCase {\n@Test void a() {}\n}", "a", Reason.UNSUPPORTED_LAYOUT),
        (
            "class T {\n@org.testng.annotations.Test void a() {}\n}",
            "a",
            Reason.UNSUPPORTED_LANGUAGE,
        ),
        ("@Ignore class T {\n@Test void a() {}\n}", "a", Reason.ALREADY_DISABLED),
        ("class T {\n@Test void a() {}\n@Theory void a(int n) {}\n}", "a", Reason.AMBIGUOUS),
        (
            "class B { @Test final void a() {int n;\n} }\nclass T extends B {\n}",
            "a",
            Reason.UNSUPPORTED_LAYOUT,
        ),
    ],
)
def test_refusals(source, name, reason):
    project = Memory({"test/T.java": f"import org.junit.*;\n{source}"})
    assert project.refusal(f"T::{name}", framework="maven").reason is reason


def test_peoples_skips():
    source = f"""
        import org.junit.Ignore;
        import org.junit.Test;
        class T {{
          @Ignore("{URL}") @Test void a() {{}}
          @Test void b() {{
            assumeTrue(hasGpu());
          }}
          // Flaky on Windows
          @DisabledOnOs(WINDOWS)
          @Test void c() {{}}
        }}
    """
    project = Memory({"test/T.java": source})
    skips = skips_in("test/T.java", project.files["test/T.java"])
    assert [(s.test, s.issue_number, s.flaky, s.conditional) for s in skips] == [
        ("T::a", 7, False, False),
        ("T::b", None, False, True),
        ("T::c", None, True, True),
    ]
    project.enable("T::a")
    assert project.text("test/T.java").startswith(
        "import org.junit.Test;\nclass T {\n  @Test void a"
    )
    assert project.refusal_to_enable("T::b").reason is Reason.NOT_DISABLED


def test_moved_and_deleted():
    project = Memory({PATH: CART})
    assert (
        project.inspect("old.CartTest::rounds", framework="maven").moved_to
        == "shop.CartTest::rounds"
    )
    assert project.inspect("shop.CartTest::pays", framework="maven").presence is Presence.ABSENT
    assert project.inspect("lib.TckTest::pays", framework="maven").presence is Presence.UNKNOWN


def family(number, package):
    base = f"""
        package shop;
        import java.io.IOException;
        import {package}.Test;
        public class Base{number}Test {{
          @Test public void shared() throws IOException {{}}
          @Test public void own() {{}}
          @Test public final void closed() {{}}
          @Test public void here() throws IOException {{ System.gc(); }}
          @Test public void elsewhere() {{}}
        }}
    """
    heir = (
        f"package shop;\npublic class Heir{number}Test extends Base{number}Test {{\n int size;\n}}"
    )
    return {f"{HOME}Base{number}Test.java": base, f"{HOME}Heir{number}Test.java": heir}


def assert_exact(project, folder, marks):
    clean = dict(project.files)
    before = {without_case(test): one for test, one in outcomes("junit", folder).items()}
    for test, platform in marks.items():
        edit = project.disable(test, platform=platform)
        assert (edit.notes, edit.platform) == ((), platform)
    for test in before.keys() - marks.keys():
        assert not project.inspect(test).skip or project.inspect(test).skip.conditional
    project.save(folder)
    # A nested class runs again under each heir of its outer class, with the same id.
    here = (test for test, platform in marks.items() if platform != ELSEWHERE)
    skipped = {test: before[test].replace("passed", "skipped") for test in here}
    assert all("skipped" in one for one in skipped.values())
    assert {
        without_case(t): one for t, one in outcomes("junit", folder).items()
    } == before | skipped
    for test in marks:
        project.enable(test)
    assert project.files == clean


@pytest.mark.slow
def test_junit_skips_exactly_what_was_named_and_google_java_format_agrees(tmp_path):
    need("junit", "google-java-format")
    project = Memory({PATH: CART} | family(4, "org.junit") | family(5, "org.junit.jupiter.api"))
    project.save(tmp_path)
    reformat(tmp_path, project.paths())
    project.files = {path: (tmp_path / path).read_bytes() for path in project.files}
    marks = {"shop.CartTest$WhenEmpty::adds": None, "shop.CartTest::ships": None}
    marks |= {"shop.CartTest::rounds": HERE, "shop.CartTest::adds": ELSEWHERE}
    for number in (4, 5):
        base, heir = f"shop.Base{number}Test::", f"shop.Heir{number}Test::"
        marks |= {heir + "shared": None, base + "own": None, heir + "here": HERE}
        marks |= {base + "elsewhere": ELSEWHERE, heir + "closed": None}
    assert_exact(project, tmp_path, marks)
    assert not reformat(tmp_path, project.paths())


KOTLIN = """
    package shop

    import org.junit.jupiter.api.Nested
    import org.junit.jupiter.api.Test

    open class CartTest {
        @Test
        fun `adds an item`() {
            check(true)
        }

        @Test open fun shared() = Unit

        @Test
        fun closed() {}

        @Nested
        inner class WhenEmpty {
            @Test internal fun isFree() {}

            @Test fun isLight() {}
        }
    }

    class BigCartTest : CartTest() {
        val size = 2
    }

    class PlainTest {
        @kotlin.test.Test
        fun pays() {}
    }
"""


@pytest.mark.slow
def test_kotlin(tmp_path):
    need("junit", "kotlin")
    project = Memory({"src/test/kotlin/shop/Carts.kt": KOTLIN})
    project.save(tmp_path)
    marks = dict.fromkeys(["CartTest::adds an item()", "BigCartTest::shared", "PlainTest::pays"])
    marks |= {"CartTest$WhenEmpty::isLight": HERE, "BigCartTest::closed": None}
    assert_exact(project, tmp_path, {f"shop.{test}": one for test, one in marks.items()})
    assert project.disable("shop.CartTest$WhenEmpty::isFree$main()").test.endswith("::isFree")
