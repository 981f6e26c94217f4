"""Which tests a branch adds or edits, in each language."""

import pytest

from bot.markers.changed_tests import changed_tests
from bot.markers.files import Files


class Source(dict):
    def paths(self):
        return list(self)

    def read(self, path):
        return self[path].encode()


def changed(before, after):
    paths = sorted(path for path in before | after if before.get(path) != after.get(path))
    return changed_tests(Files(Source(after)), paths, lambda path: before.get(path, "").encode())


PYTHON = """import pytest

SIZES = [
    1,
]

def build(size):
    count = size
    return [0] * count

@pytest.fixture
def test_cart():
    return build(2)

@pytest.mark.parametrize("size", SIZES)
def test_sized(size):
    count = "sized"

@pytest.mark.parametrize(
    "word",
    ["a"],
)
def test_worded(word):
    text = '''
def test_in_a_string():
'''
    assert text

def test_filled(test_cart):
    pass

class Checks:
    def test_shared(self):
        assert "shared"

@pytest.mark.parametrize("unit", ["kg"])
class TestShop(Checks):
    def setup_method(self):
        self.till = 0

    def test_own(self, unit):
        pass
"""
GO = """package cart

var rows = []int{1}

func TestMain(m *testing.M) { start() }

func TestRows(t *testing.T) {
	for _, row := range rows {
	}
}

func TestText(t *testing.T) {
	text := `
at the margin
`
}

func BenchmarkText(b *testing.B) { measure() }

func Example() {
	// Output: one
}
"""
GTEST = """#include <gtest/gtest.h>
namespace {
TEST(Cart, Adds) {
#ifdef FAST
  EXPECT_EQ(1, 1);
#endif
}

TEST_P(Sizes, Fit) {
  EXPECT_TRUE(GetParam());
}

INSTANTIATE_TEST_SUITE_P(
    Small, Sizes, Values(7));
}
"""
SCRIPT = """const rows = [[1], [2]];

describe("cart", () => {
  beforeEach(() => {
    reset();
  });

  it("adds", () => {
    expect(3).toBe(3);
  });

  it.each(rows)("holds %i", (n) => {});
});

test("outside", () => {});
"""
JAVA = """package shop;

class CartTest {
    private static final int LIMIT = 3;

    static Stream<Integer> sizes() {
        return Stream.of(7);
    }

    @ParameterizedTest
    @MethodSource("sizes")
    void fits(int size) {}

    @Nested
    class WhenFull {
        @BeforeEach
        void fill() {
            load();
        }

        @Test
        void refuses() {
            check(LIMIT);
        }
    }
}
"""
KOTLIN = (
    "package shop\n\nclass TillTest {\n    @Test\n    fun `adds up`() {\n        sum()\n    }\n}\n"
)
RUST = """pub fn total() -> u32 { 5 }

#[cfg(test)]
mod tests {
    #[rstest]
    #[case(7)]
    fn fits(#[case] size: u32) {}

    #[test]
    fn adds() {
        assert!(true);
    }
}
"""
PROJECT = {
    "tests/test_shop.py": PYTHON,
    "go.mod": "module shop.test/shop\n",
    "cart/cart_test.go": GO,
    "test/cart_test.cc": GTEST,
    "CMakeLists.txt": "add_test(NAME smoke COMMAND shop --quick)\nadd_test(other shop)\n",
    "cart.test.js": SCRIPT,
    "src/test/java/shop/CartTest.java": JAVA,
    "src/test/kotlin/shop/TillTest.kt": KOTLIN,
    "Cargo.toml": '[package]\nname = "my-shop"\n',
    "src/lib.rs": "mod cart;\n",
    "src/cart.rs": RUST,
    "tests/api.rs": "#[test]\nfn answers() {\n    ask();\n}\n",
}
PY, CART = "tests/test_shop.py", "shop.test/shop/cart"
SHOP = [f"{PY}::TestShop::test_shared", f"{PY}::TestShop::test_own"]


@pytest.mark.parametrize(
    ("old", "new", "tests"),
    [
        ('["a"]', '["a", "b"]', [f"{PY}::test_worded"]),
        ("assert text", "assert not text", [f"{PY}::test_worded"]),
        ("    1,\n", "    1,\n    2,\n", [f"{PY}::test_sized"]),
        ("[0] * count", "[1] * count", [f"{PY}::test_filled"]),
        ('"shared"', '"common"', SHOP[:1]),
        ('["kg"]', '["kg", "lb"]', SHOP),
        ("till = 0", "till = 1", SHOP),
        ("import pytest", "import os\nimport pytest", []),
        ("    assert text", "    # Why not?\n\n    assert text", []),
        ("[]int{1}", "[]int{1, 2}", [f"{CART}::TestRows"]),
        ("at the margin", "at the edge", [f"{CART}::TestText"]),
        ("Output: one", "Output: two", [f"{CART}::Example"]),
        ("measure()", "weigh()", []),
        ("EXPECT_EQ(1, 1)", "EXPECT_EQ(2, 2)", ["Cart::Adds"]),
        ("Values(7)", "Values(7, 8)", ["Sizes::Fit"]),
        ("--quick", "--slow", ["smoke"]),
        ("toBe(3)", "toBe(4)", ["cart.test.js::cart adds"]),
        ("[[1], [2]]", "[[1]]", ["cart.test.js::cart holds %i"]),
        ("reset()", "clear()", ["cart.test.js::cart adds", "cart.test.js::cart holds %i"]),
        ("Stream.of(7)", "Stream.of(7, 8)", ["shop.CartTest::fits"]),
        ("LIMIT = 3", "LIMIT = 4", ["shop.CartTest$WhenFull::refuses"]),
        ("load()", "heap()", ["shop.CartTest$WhenFull::refuses"]),
        ("sum()", "count()", ["shop.TillTest::adds up"]),
        ("#[case(7)]", "#[case(7)]\n    #[case(8)]", ["my_shop::cart::tests::fits"]),
        ("ask()", "call()", ["api::answers"]),
        ("{ 5 }", "{ 6 }", []),
    ],
)
def test_an_edit_reaches_just_the_tests_that_need_those_lines(old, new, tests):
    after = {path: text.replace(old, new) for path, text in PROJECT.items()}
    assert after != PROJECT

    found = changed(PROJECT, after)

    assert ([one.test for one in found.tests], found.unread) == (tests, [])
    assert not any(one.is_new for one in found.tests)


def test_new_tests_come_first_and_what_is_no_test_is_left_out():
    edited = PYTHON.replace('"sized"', '"big"') + "\nclass TestMore(Checks):\n    pass\n"
    sample = "def test_a():\n    assert False\n"
    files = {PY: edited, "tests/helpers.py": sample, "tests/testdata/test_sample.py": sample}

    found = changed({PY: PYTHON}, files).tests

    assert [(one.test, one.is_new) for one in found] == [
        (f"{PY}::TestMore::test_shared", True),
        (f"{PY}::test_sized", False),
    ]


def test_the_projects_own_names_for_test_files_count():
    files = {"pytest.ini": "[pytest]\npython_files =\n  check_*.py\n"}
    files |= dict.fromkeys(["tests/check_a.py", "tests/test_b.py"], "def test_a():\n    pass\n")

    assert [one.test for one in changed({}, files).tests] == ["tests/check_a.py::test_a"]


def test_a_file_that_moves_or_goes_changes_no_test():
    assert not changed({PY: PYTHON}, {"tests/unit/test_shop.py": PYTHON}).tests
    assert not changed(PROJECT, {}).tests


def test_a_file_that_does_not_parse_is_named_and_the_others_are_read():
    found = changed({"cart.test.js": ""}, {PY: "def test_a(:\n", "cart.test.js": SCRIPT})

    assert [one.pattern for one in found.tests] == ["", "cart.test.js::cart*holds*", ""]
    assert found.unread == [f"{PY} does not parse: line 1: invalid syntax"]
