"""A failure's frames and error lines, in each runner's real output."""

import pytest

from bot.model.tracebacks import ERROR_CUT, frames_in, parse_traceback
from bot.reports.excerpts import excerpt_of
from tests.reports.reading import failures, sample


@pytest.mark.parametrize(
    ("name", "test", "file", "line", "source"),
    [
        ("cargo.log", "expires", "lib.rs", 8, ""),
        ("dotnet.trx", "Sums", "a.cs", 4, ""),
        ("gotestsum.xml", "TestRoot", "root_test.go", 3, ""),
        ("gradle.log", "half up", "CartTest.java", 10, ""),
        ("jest.log", "rounds", "cart.test.js", 2, "describe('cart'"),
        ("jest.xml", "rounds", "cart.test.js", 2, ""),
        ("minitest.log", "test_raises", "price_test.rb", 6, ""),
        ("mocha.log", "alone", "prices.js", 13, ""),
        ("node_tap.log", "merges #2", "basket.test.js", 4, ""),
        ("playwright.log", "@smoke[chromium]", "pay.spec.js", 4, 'test("confirms"'),
        ("pytest.xml", "test_bad", "test_a.py", 7, "assert 1 == 2"),
        ("pytest_native.log", "test_bad", "test_a.py", 7, "assert 1 == 2"),
        ("rspec.log", "raises", "cart_spec.rb", 5, ""),
        ("surefire_cart.xml", "deep", "CartTest.java", 11, ""),
        ("unittest.log", "test_doc", "test_u.py", 6, "self.assertEqual(round"),
        ("vitest.log", "::db", "cart.test.mjs", 14, 'describe("db"'),
    ],
)
def test_the_place_in_the_test_is_found(name, test, file, line, source):
    [result] = [found for id, found in failures(sample(name)).items() if id.endswith(test)]

    own = next(f for f in frames_in(result.excerpt) if f.in_test(result.test, result.file))

    assert (own.file_name, own.line) == (file, line)
    assert own.source.startswith(source) and bool(own.source) == bool(source)


def test_a_long_trace_keeps_the_tests_frame_and_the_root_cause():
    def stack(name):
        return "".join(f"\tat shop.{name}.run({name}.java:{n})\n" for n in range(80))

    own = "\tat shop.CartTest.sums(CartTest.java:9)\n"
    text = f"ExecutionException\n{stack('A')}{own}{stack('B')}Caused by: no rate\n{stack('C')}"

    excerpt = excerpt_of(text, "ExecutionException", "shop.CartTest::sums")

    assert own in excerpt and len(excerpt.split("\n")) < 60 and ERROR_CUT not in excerpt
    assert "Caused by: no rate" in parse_traceback(excerpt).error.values()


def test_an_error_that_does_not_fit_says_so():
    text = "".join(f"a_test.go:3: {'ab' * n}\n" for n in range(100))

    assert excerpt_of(text, "ab").endswith(ERROR_CUT)


def test_an_excerpt_of_chained_errors_keeps_the_function_of_the_test_s_frame():
    library = "    def connect():\n" + "        prepare()\n" * 60 + ">       dial()\n"
    library += "E       OSError: refused\n\nsite-packages/net.py:9: OSError\n\n"
    own = "    def test_a():\n        url = make()\n>       get(url)\n\ntest_shop.py:4: \n\n"
    text = library + own + library + library.replace("refused", "gave up")

    excerpt = excerpt_of(text, "OSError: gave up", "test_shop.py::test_a", "test_shop.py")

    assert [f.function for f in frames_in(excerpt) if f.file == "test_shop.py"] == ["test_a"]
