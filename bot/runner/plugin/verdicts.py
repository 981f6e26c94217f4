"""Convert a pytest report into a run's outcome, message and excerpt."""

from __future__ import annotations

from typing import Any

MAX_TEXT = 20_000


def verdict_of(report: Any, case: str, all_xfail: bool) -> dict[str, Any]:
    # An `xfail` on the whole test hides the very failures that are asked about.
    if report.failed or (all_xfail and report.skipped and _ran_and_xfailed(report)):
        return {"outcome": "failed", "case": case, **words_of(report)}
    if report.skipped:
        return {"outcome": "skipped", **words_of(report)}
    return {"outcome": "passed"} if report.when == "call" else {}


def deciding(verdicts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the verdict that stands for those of a test's phases and cases."""
    for outcome in ("failed", "passed", "skipped"):
        for verdict in verdicts:
            if verdict.get("outcome") == outcome:
                return verdict
    return {"outcome": "skipped", "message": "pytest did not call it"}


def _ran_and_xfailed(report: Any) -> bool:
    return hasattr(report, "wasxfail") and not report.wasxfail.startswith("[NOTRUN]")


def words_of(report: Any) -> dict[str, str]:
    if isinstance(report.longrepr, tuple):
        return {"message": report.longrepr[2].removeprefix("Skipped: ")[:MAX_TEXT]}
    text = report.longreprtext
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    message = crash.message if crash else "\n".join(errors) or text
    return {"message": message[:MAX_TEXT], "excerpt": text[-MAX_TEXT:]}
