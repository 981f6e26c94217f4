"""Wide files cost in proportion to their size, and deep ones are refused.

Cost is counted in steps, so a busy machine changes nothing.
"""

from functools import partial

import pytest

from bot.markers.changed_tests import changed_tests
from bot.markers.editing import disable, enable, inspect
from bot.markers.files import Files
from bot.markers.survey import skips_in
from bot.markers.values import CannotMark, Presence
from tests.markers.large_sources import (
    LANGUAGES,
    go,
    gtest,
    java,
    python,
    repeated,
    rust,
    script,
)
from tests.markers.sources import Memory
from tests.steps import steps_in

ISSUE = "https://github.com/acme/shop/issues/1"
MARKED = [language for language in LANGUAGES if language != "ruby"]


def source_of(files):
    return Memory({path: text.encode() for path, text in files.items()})


def do_everything(files, target):
    source, path = source_of(files), list(files)[-1]
    marked = disable(source, target, ISSUE).files[path]
    lifted = enable(source_of(files | {path: marked.decode()}), target).files[path]
    assert lifted == files[path].encode() != marked
    skips_in(path, marked)
    assert changed_tests(Files(source), [path], lambda _: b"").tests


def with_skipped_tests(language, count):
    make, plain, skipped, last, _ = LANGUAGES[language]
    return make(repeated(plain, count) + repeated(skipped.replace("§", "9999§"), count) + last)


def with_a_long_table(count):
    table = "const ROWS = [\n" + repeated("  row§,\n", count) + "];\n"
    return script(table + repeated("it('§', () => f(ROWS));\n", count) + "it('last', () => {});\n")


@pytest.mark.parametrize(
    "make", [*(partial(with_skipped_tests, language) for language in MARKED), with_a_long_table]
)
def test_four_times_the_tests_cost_four_times_as_much(make):
    do_everything(*make(1))  # imports and compiles
    small, large = (steps_in(partial(do_everything, *make(count))) for count in (30, 120))
    assert large < 4.5 * small


def test_other_titles_are_ruled_out_without_a_pattern_for_each():
    files, target = with_skipped_tests("javascript", 200)
    disable(source_of(script("it('last', () => {});\n")[0]), target, ISSUE)
    assert steps_in(partial(disable, source_of(files), target, ISSUE)) < 400 * 1500


def nested(language, depth):
    make, _, _, last, (opening, closing) = LANGUAGES[language]
    return make(repeated(opening, depth) + last + repeated(closing, depth))


def inheriting(template, count):
    return "".join(template.format(heir=n + 1, base=n) for n in range(count))


PAST_A_LIMIT = [
    *((nested(language, 3000), "400 levels deep") for language in MARKED if language != "python"),
    (python("x = " + "(" * 3000 + ")" * 3000 + "\ndef test_last(): pass\n"), "too many nested"),
    (script("it('a', () => {});" * 200 + "it('last', () => {});"), "more than 100 statements"),
    (gtest("TEST(Suite, A) {}" * 200 + "TEST(Suite, Last) {}"), "more than 100 statements"),
    (
        java(inheriting("class T{heir} extends T{base} {{}}\n", 3000), "ATest$T3000"),
        "more than 100 classes",
    ),
    (
        python(inheriting("class T{heir}(T{base}): pass\n", 3000), "T3000::test_a"),
        "more than 100 classes",
    ),
    (script(repeated("it(name§, () => {});\n", 300)), "and 295 more"),
]


@pytest.mark.parametrize(("case", "cause"), PAST_A_LIMIT)
def test_past_a_limit_the_cause_is_named(case, cause):
    files, target = case
    source, path = source_of(files), list(files)[-1]
    with pytest.raises(CannotMark, match=cause):
        disable(source, target, ISSUE)
    assert inspect(source, target).presence is Presence.UNKNOWN
    assert skips_in(path, source.read(path)) == []


def test_indentation_alone_can_be_too_deep_to_compare():
    steps = "".join(f"{' ' * n}const A{n}: u8 = 0;\n" for n in range(500))
    files, _ = rust(steps + " " * 500 + "#[test] fn last() {}\n")
    changed = changed_tests(Files(source_of(files)), ["src/lib.rs"], lambda _: b"")
    assert "400 levels deep" in changed.unread[0]


@pytest.mark.parametrize(
    "case",
    [
        nested("javascript", 90),
        script("it(" + "'a' + " * 3000 + "'b', () => {});\nit('last', () => {});\n"),
        go("var a = " + '"a" + ' * 3000 + '"b"\n\nfunc TestLast(t *testing.T) {\n\tf()\n}\n'),
        python("if a: pass\n" + "elif b: pass\n" * 900 + "def test_last():\n    pass\n"),
    ],
)
def test_long_chains_and_real_depths_are_within_the_limits(case):
    do_everything(*case)
