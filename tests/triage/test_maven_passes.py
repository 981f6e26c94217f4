"""Surefire's console names no passed test, but counts each class's tests and skips."""

import pytest

from bot.reports.merging import merge
from tests.reports.reading import read
from tests.triage.ci import CI

FAILURE = (
    "[ERROR] adds(shop.CartTest)  Time elapsed: 0.1 s  <<< FAILURE!\njava.lang.AssertionError\n"
)


def console(failed=0, skipped=0, skipped_elsewhere=0):
    def totals(run, failed, skipped):
        return f"[INFO] Tests run: {run}, Failures: {failed}, Errors: 0, Skipped: {skipped}"

    text = (
        "[INFO]  T E S T S\n[INFO] Running shop.CartTest\n"
        f"{totals(2, failed, skipped)}, Time elapsed: 1 s - in shop.CartTest\n{FAILURE * failed}"
        "[INFO] Running shop.BillTest\n"
        f"{totals(5, 0, skipped_elsewhere)}, Time elapsed: 1 s - in shop.BillTest\n"
        f"[INFO] Results:\n{totals(7, failed, skipped + skipped_elsewhere)}\n"
    )
    return merge([read(text)])


@pytest.mark.parametrize("commit", [None, "b" * 40], ids=["same code", "other code"])
@pytest.mark.parametrize(("skips", "passes"), [({"skipped_elsewhere": 3}, 1), ({"skipped": 1}, 0)])
def test_only_a_skip_in_its_own_class_keeps_a_pass_from_counting(skips, passes, commit):
    ci = CI()
    failed = ci.report(console(failed=1))
    ci.report(console(**skips), commit=commit or failed.origin.commit)

    assert ci.history.passes.count("shop.CartTest.adds").total() == passes
