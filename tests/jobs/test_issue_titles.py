import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config.repository import Config
from bot.jobs.issues.titles import is_about_a_test, mention_of, singles_out

DOT = "tests/test_operator.py::TestOps::test_dot"
SPARSE = "tests.test_sparse.TestOps.test_dot"


def names(title, test=DOT, others=(), labels=()):
    mention = mention_of(test, title)
    is_topical = is_about_a_test(title, labels, Config())
    return bool(is_topical and mention and singles_out(mention, test, others))


@pytest.mark.parametrize(
    ("title", "test"),
    [
        ("Flaky test: test_dot", DOT),
        ("flaky:test_dot", DOT),
        ("[CI] `test_dot[2-float32]` fails intermittently.", DOT),
        ("test_operator.test_dot is flaky", DOT),
        ("Flaky test_operator.py:test_dot", DOT),
        ("Flaky: python/tests/test_operator.py::TestOps::test_dot", DOT),
        ("DISABLED test_dot (__main__.TestOps)", DOT),
        ("FAIL: test_dot (test_operator.TestOps.test_dot)", DOT),
        ("test_dot in test_operator.py is flaky (Windows)", DOT),
        ("net/http: TestServe/h2 flakes", "example.com/net/http::TestServe"),
        ("Flaky test: Engine.Basic", "Engine::Basic"),
        ("Flaky test: CartTest#addsItem", "com.acme.CartTest::addsItem"),
        ("Flaky test: cart adds an item", "cart.test.js::cart adds an item"),
    ],
)
def test_a_title_that_names_the_test(title, test):
    assert names(title, test)


@pytest.mark.parametrize(
    ("title", "test"),
    [
        ("Flaky test: test_dot_sparse", DOT),
        ("Flaky test: my_test_dot", DOT),
        ("Flaky tests in test_dot.py", DOT),
        ("Flaky test: test_dot.test_other", DOT),
        ("Flaky test: test_operator_gpu.test_dot", DOT),
        ("DISABLED test_dot (__main__.TestSparse)", DOT),
        ("test_dot in test_sparse.py is flaky", DOT),
        ("Speed up test_dot", DOT),
        ("test_dot is not flaky, only slow", DOT),
        ("Basic auth is broken", "Engine::Basic"),
        ("Tests are flaky", "Suite::Tests"),
        ("Flaky test: cart adds an item twice", "cart.test.js::cart adds an item"),
    ],
)
def test_a_title_that_does_not(title, test):
    assert not names(title, test)


def test_a_label_must_say_more_than_test():
    assert names("test_dot on the GPU", labels=["module: flaky-tests"])
    assert not names("test_dot on the GPU", labels=["Test", "flake8"])


def test_namesakes_need_a_title_that_tells_them_apart():
    assert not names("Flaky test: test_dot", others=[SPARSE])
    assert not names("DISABLED test_dot (__main__.TestOps)", others=[SPARSE])
    assert names("Flaky test: test_operator.test_dot", others=[SPARSE])
    assert names("Flaky test: test_dot", others=["test_operator.TestOps.test_dot"])


@given(st.text("abt_0", max_size=4), st.text("abt_0", max_size=4), st.text(max_size=20))
def test_part_of_a_name_never_counts(before, after, words):
    assert bool(mention_of(DOT, f"Flaky {before}test_dot{after} {words}")) == (not before + after)
