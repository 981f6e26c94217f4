"""Ginkgo's specs are tests, and the Go test that runs them is not."""

import pytest

from bot.reports.merging import merge
from tests.reports.reading import SAMPLES, failures, outcomes, read, sample
from tests.triage.ci import CI, again

ERRORS = {
    "Totals adds the tax": "Unexpected error:\nno db",
    "Reconciler with a cart marks an order as ready": "Expected false to be true",
    "Reconciler panics": "Test panicked: boom",
}
VERSION_2 = ["ginkgo.log", "ginkgo_verbose.log", "ginkgo_json.log", "ginkgo.xml"]


@pytest.mark.parametrize("name", [*VERSION_2, "ginkgo_1.log"])
def test_every_source_gives_a_spec_the_same_name_and_error(name):
    report = sample(name)

    for spec, error in ERRORS.items():
        result = failures(report)[f"Orders Suite::{spec}"]
        assert result.message.endswith(error)
        assert (result.framework, result.file) == ("ginkgo", "orders/orders_test.go")
    assert len(failures(report)) == 4
    assert (outcomes(report, "TestOrders"), report.trouble, report.other_error) == ([], "", "")


@pytest.mark.parametrize("name", VERSION_2)
def test_a_spec_that_passed_on_a_retry_has_both_attempts(name):
    assert outcomes(sample(name), "::Feed refreshes") == ["failed", "passed"]


def test_the_log_and_the_xml_name_each_failure_once():
    merged = merge([sample("ginkgo.xml"), sample("ginkgo.log")])

    assert outcomes(merged, "adds the tax") == ["failed"]


def test_a_failed_set_up_accuses_no_spec():
    report = sample("ginkgo_setup.log")

    assert not report.results and "[BeforeSuite]" in report.trouble


def test_a_suite_that_is_cut_off_is_not_taken_for_finished():
    text = (SAMPLES / "ginkgo.log").read_text()

    assert read(text[: text.index("Summarizing")]).ending == "truncated"


def test_the_succinct_form_is_counted():
    report = read("[1798902572] Orders Suite - 3/3 specs ••• SUCCESS! 1.2ms PASS\n")

    assert (report.unnamed_passes, report.unnamed_in) == (3, ("Orders Suite",))


def test_a_package_that_passes_without_v_shows_that_its_spec_flaked():
    ci = CI()
    red = ci.report(sample("ginkgo.log"))

    ci.report(read("ok  \texample.com/shop/orders\t0.1s\n"), **again(red))

    assert ci.history.judge("Orders Suite.Totals adds the tax").call == "flaky"
