"""What an excuse takes: the same error at the same place, and a result for every test."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.markers.blocks import tests_in as defined_in
from bot.model.edits import SuiteEdits
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Trust
from bot.triage.excuses import CodeChange, can_be_excused, rule
from tests.triage.ci import CI, again

FLAKY, NAMES = "shop.FeedTest::refreshes", [f"test_{n}" for n in range(40)]


def failed(error="IOException: status 503", line=9, cause="", case=""):
    trace = f"{error}\n\tat shop.FeedTest.refreshes(FeedTest.java:{line})\n{cause}"
    test = FLAKY + case
    return Result(test, Outcome.FAILED, error, trace, kind=Kind.ERROR, framework="maven")


def report(*failures, names=NAMES, skips=(), **more):
    results = [*failures] or [Result(FLAKY, Outcome.PASSED)]
    results += [Result(f"shop.TaxTest::{name}", Outcome.PASSED) for name in names]
    results += [Result(f"shop.TaxTest::{name}", Outcome.SKIPPED) for name in skips]
    return Report("junit", results, **more)


def taught(*flakes, green=None):
    ci = CI()
    for flake in flakes or [failed()]:
        red = replace(green, results=[flake], unnamed_passes=40) if green else report(flake)
        ci.report(green or report(), **again(ci.report(red)))
    return ci


class Change(CodeChange):
    def __init__(self, moved=None, **edits):
        self.moved, self.suite = moved, SuiteEdits(**edits)

    def since(self, commit):
        return self.suite

    own = since

    def same_line(self, *_):
        return self.moved


def reasons(ci, changed, change=None, **origin):
    run = ci.report(changed, pull_request=len(ci.runs), trust=Trust.BRANCH, **origin)
    known = {flake.test: [flake.signature] for flake in ci.runs[0].failures}
    ruling = rule(ci.history, [run], known, change or CodeChange())
    return [failure.because for failure in ruling.blocking] + [job.reason for job in ruling.jobs]


@pytest.mark.parametrize(
    ("flake", "now", "expected"),
    [
        (failed(), failed(), []),
        (failed("Error: 0x7f after 1.5 s"), failed("Error: 0x1b after 20.25 s"), []),
        (failed("Error: no /tmp/pytest-3/a.db"), failed("Error: no /tmp/pytest-41/a.db"), []),
        (failed("Error: 127.0.0.1:4031 reset"), failed("Error: 127.0.0.1:39112 reset"), []),
        (failed(), failed("IOException: status 404"), ["new-error"]),
        (failed("Error: no /etc/a.yml"), failed("Error: no /etc/b.yml"), ["new-error"]),
        (failed("assert 'new' == 'paid'"), failed("assert 'lost' == 'paid'"), ["new-error"]),
        (failed("Error: no\nbroker"), failed("Error: no\ncolumn"), ["new-error"]),
        (failed(cause="Caused by: reset"), failed(cause="Caused by: no rate"), ["new-error"]),
        (failed(), failed(cause="Suppressed: leak"), ["new-error"]),
        (failed(), failed(line=10), ["new-place"]),
        (failed(case="[eu]"), failed(case="[us]"), ["new-case"]),
        (replace(failed(), excerpt=""), replace(failed(), excerpt=""), ["no-place"]),
        (failed(), replace(failed(), left_out="12ab"), ["new-error"]),
    ],
)
def test_the_whole_error_and_its_place_are_compared(flake, now, expected):
    assert reasons(taught(flake), report(now)) == expected


def test_a_value_that_has_varied_may_be_anything_but_the_others_may_not():
    ci = taught(*(failed(f"Error: got {n} of 9") for n in (1, 2, 3)))

    assert reasons(ci, report(failed("Error: got 7 of 9"))) == []
    assert reasons(ci, report(failed("Error: got 1 of 8"))) == ["new-error"]


@given(st.text(st.characters(codec="utf-8"), max_size=200))
def test_any_error_matches_itself_and_no_longer_one(text):
    flake = failed(cause=f"Caused by: {text}")
    longer = failed(cause=f"Suppressed: quite another thing\nCaused by: {text}")

    assert reasons(taught(flake), report(flake)) == []
    assert reasons(taught(flake), report(longer)) == ["new-error"]


def test_every_attempt_has_to_match():
    assert reasons(taught(), report(failed(), failed())) == []
    assert reasons(taught(), report(failed(), failed(line=10))) == ["new-place"]


@pytest.mark.parametrize(("moved", "expected"), [(True, []), (False, ["new-place"])])
def test_the_source_says_whether_a_line_has_only_moved(moved, expected):
    assert reasons(taught(), report(failed(line=12)), Change(moved)) == expected


def test_a_failure_that_no_pass_followed_teaches_nothing():
    ci = taught()
    for _ in range(2):
        assert reasons(ci, report(failed(line=10))) == ["new-place"]


@pytest.mark.parametrize(
    ("names", "edits", "expected"),
    [
        (NAMES[1:], {}, ["missing"]),
        (NAMES[1:], {"removed": ("test_0",)}, []),
        (NAMES[2:], {"removed": ("test_0",)}, ["missing"]),
        ([*NAMES[1:], "test_new"], {}, ["missing"]),
        (NAMES[1:], {"kept": ("test_0",)}, ["missing"]),
        ([*NAMES[1:], "Inner::test_0"], {"kept": ("test_0",)}, []),
        ([], {"emptied": ("src/test/java/shop/TaxTest.java",)}, []),
        ([], {"emptied": ("src/test/java/shop/CartTest.java",)}, ["missing"]),
        (NAMES, {"added": {"NewTest.java": ("adds",)}}, ["missing-new"]),
        ([*NAMES, "adds"], {"added": {"NewTest.java": ("adds",)}}, []),
        (NAMES, {"added": {"test_other_job.py": ("test_x",)}}, []),
        (NAMES, {"is_complete": False}, ["unread-change"]),
    ],
)
def test_every_test_has_a_result_or_was_removed(names, edits, expected):
    assert reasons(taught(), report(failed(), names=names), Change(**edits)) == expected


def test_a_skip_is_no_result_unless_that_test_comes_and_goes():
    skipping = {"names": NAMES[1:], "skips": NAMES[:1]}
    ci = taught()
    assert reasons(ci, report(failed(), **skipping)) == ["missing"]

    ci.report(report(**skipping))
    ci.report(report())

    assert reasons(ci, report(failed(), **skipping)) == []


def test_a_new_marker_explains_a_missing_test_only_if_the_runner_skipped_one():
    marked = Change(skipped=("test_0",))

    assert reasons(taught(), report(failed(), names=NAMES[1:], skips=NAMES[:1]), marked) == []
    assert reasons(taught(), report(failed(), names=NAMES[1:]), marked) == ["missing"]


def test_only_code_counts_as_a_skip_marker():
    source = b"// @ts-ignore TODO\ntest('is pending', () => {})\ntest.skip('b', () => {})\n"

    assert defined_in(source) == [("is pending", 0), ("b", 1)]


def test_a_lost_case_is_noticed():
    cases = [f"test_0[{n}]" for n in range(3)]
    (ci := taught()).report(report(names=cases))

    assert reasons(ci, report(failed(), names=cases[:2])) == ["fewer"]


def test_the_base_is_the_commit_that_was_merged_onto():
    base = (ci := taught()).report(report()).origin.commit
    ci.report(report(names=[*NAMES, "test_later"]))

    assert reasons(ci, report(failed()), base=base) == []
    assert reasons(ci, report(failed())) == ["missing"]


def test_a_job_that_was_never_green_has_no_base():
    assert reasons(taught(), report(failed()), job="windows") == ["no-base"]


@pytest.mark.parametrize(
    ("passes", "files", "expected"),
    [(40, "ab", []), (39, "ab", ["fewer"]), (40, "a", ["missing"])],
)
def test_counted_passes_are_compared_by_file_and_number(passes, files, expected):
    files = ("shop.FeedTest", *files)
    ci = taught(green=Report("maven", unnamed_passes=41, unnamed_in=("shop.FeedTest", "a", "b")))

    now = Report("maven", [failed()], unnamed_passes=passes, unnamed_in=files)

    assert reasons(ci, now) == expected


def test_a_flake_that_stops_its_suite_still_blocks_people():
    ci = taught()
    whole, short = (ci.report(report(failed(), names=names)) for names in (NAMES, NAMES[:5]))

    found = [can_be_excused(ci.history, run.origin, run.failures[0].test) for run in (whole, short)]

    assert found == [True, False]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("@mark.parametrize('a', [1])\nasync def test_a(a):\n    pass", "test_a"),
        ("func TestA(t *testing.T) {\n}", "TestA"),
        ('It("adds the tax", func() {\n})', "adds the tax"),
        ("test.only(\n  'it\\'s on', () => {}\n)", "it's on"),
        ("@Test\npublic void adds() throws Exception {\n}", "adds"),
        ("@Test void adds() { run(); }", "adds"),
        ("@Test\nfun `adds up`() {\n}", "adds up"),
        ("#[test]\nfn adds() {\n}", "adds"),
        ("TEST_F(Cart, Adds) {\n}", "Adds"),
    ],
)
def test_a_tests_name_is_read_from_its_source(source, name):
    assert defined_in(source.encode()) == [(name, 0)]
