"""Makes the ids in a report fit to store: printable, bounded, and without secrets."""

from collections.abc import Mapping

from bot.model.redaction import may_hold_secrets, redact_id
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Outcome, Report
from bot.reports.failures import set_apart, warn
from bot.reports.limits import MAX_ID
from bot.reports.text import printable
from bot.reports.transcript import ends_of

_BATCH = 200


def clean_ids(report: Report) -> None:
    """Clean each id and file name. Ids are checked in batches, since nearly all are clean."""
    cleaned: dict[str, str] = {}
    for start in range(0, len(report.results), _BATCH):
        ids = [result.test for result in report.results[start : start + _BATCH]]
        joined = "".join(ids)
        longest = max(map(len, ids)) * (1 if joined.isascii() else 4)
        if longest > MAX_ID or not joined.isprintable() or may_hold_secrets(ids):
            cleaned.update((test, _clean_id(test)) for test in ids)
    for result in report.results:
        if result.redacted_id:
            cleaned[result.test], result.redacted_id = _clean_id(result.redacted_id), ""
    rename(report, cleaned)
    _keep_garbled_apart(report)
    files = {result.file for result in report.results if result.file}
    if unfit := {file for file in files if not _is_clean_file(file)}:
        for result in report.results:
            if result.file in unfit:
                result.file = None


def _keep_garbled_apart(report: Report) -> None:
    """Warn of ids with undecodable bytes. Two of them can read alike, which is no retry."""
    garbled = [result for result in report.results if "\ufffd" in result.test]
    failed = {result.test for result in garbled if result.outcome is Outcome.FAILED}
    for result in garbled:
        if result.outcome is Outcome.PASSED and result.test in failed:
            set_apart(result)
    if garbled:
        warn(report, "some tests' names are not valid UTF-8, so write the report in UTF-8")


def rename(report: Report, new_ids: Mapping[str, str]) -> None:
    """Change ids. Cases that come to read alike are numbered, or they would pass for retries."""
    changed = {old: new for old, new in new_ids.items() if new != old}
    if not changed:
        return
    taken = {result.test for result in report.results} - changed.keys()
    for old, new in changed.items():
        changed[old] = f"{new}[{len(taken)}]" if new in taken else new
        taken.add(changed[old])
    for result in report.results:
        result.test = changed.get(result.test, result.test)
    if report.died_in:
        report.died_in = changed.get(report.died_in, report.died_in)


def _is_clean_file(file: str) -> bool:
    return len(file) <= MAX_ID and file.isprintable() and without_credentials(file) == file


def _clean_id(test: str) -> str:
    test = redact_id(printable(ends_of(test.replace("\n", " ").replace("\t", " "))))
    closer = test[-1] if test.endswith(("]", ")")) else ""
    if len(data := test.encode()) <= MAX_ID:
        return test
    return data[: MAX_ID - 20].decode(errors="ignore") + "…" + closer
