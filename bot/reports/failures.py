"""Write failure messages, errors and warnings into a `Report`, redacted and cut to size.

A runner's text gets into a report in no other way.
"""

from functools import lru_cache

from bot.model.redaction import RedactedFailure, redact, redact_failure, redact_id
from bot.model.results import RETRIED, Ending, Kind, Outcome, Report, Result
from bot.reports.excerpts import excerpt_of, message_in, shortened
from bot.reports.kinds import kind_of, ran_out_of_memory
from bot.reports.text import printable
from bot.reports.transcript import ends_of

NAMESAKE = "[namesake]"
NO_BLOCKS = "Vitest names a retried test without its describe blocks; add JUnit XML or `verbose`"
# A runner that survives a test's death reports it as a failure in these words.
_DEATHS = (
    ("from pytest-timeout", Ending.TIMEOUT),
    ("Failed: Timeout >", Ending.TIMEOUT),
    ("panic: test timed out", Ending.TIMEOUT),
    ("crashed while running", Ending.CRASH),
    ("CRASHED with signal", Ending.CRASH),
)


def clean(text: str) -> str:
    return redact(printable(ends_of(text)))


@lru_cache(maxsize=256)
def skip_reason(text: str) -> str:
    """Redact and shorten a skip reason. Cached, since thousands of tests may share one."""
    return shortened(clean(text), 200)


def describe(result: Result, text: str, message: str = "", *, brief: bool = False) -> None:
    """Fill in a failed result from its output, and from its message where the runner gives one."""
    text = ends_of(text, 1000, 2000) if brief else ends_of(text)
    redacted = _redacted(ends_of(message), text)
    text, result.left_out = redacted.output, redacted.left_out
    result.message = shortened(redacted.message)
    if any(secret in result.test for secret in redacted.secrets):
        result.redacted_id = redact_id(result.test, redacted.secrets)
    excerpt = excerpt_of(text, result.message, result.test, result.file)
    result.kind = result.kind or kind_of(result.message, excerpt)
    if result.kind is Kind.CRASH and ran_out_of_memory(text[-4000:]):
        result.kind = Kind.OOM
    result.excerpt = "" if brief else excerpt


@lru_cache(maxsize=64)
def _redacted(message: str, text: str) -> RedactedFailure:
    """Redact a failure. Cached, since one error often fails many tests and many jobs."""
    return redact_failure(printable(message), printable(text), message_in)


def retried(result: Result) -> Result:
    """Return a failed result for an earlier attempt of which the runner kept no details."""
    return Result(
        result.test,
        Outcome.FAILED,
        RETRIED,
        kind=Kind.ERROR,
        file=result.file,
        framework=result.framework,
    )


def lend_errors(report: Report) -> None:
    """Copy a test's final error to its earlier failed attempts that have none."""
    if not any(result.message == RETRIED for result in report.results if result.kind):
        return
    later: dict[str, Result] = {}
    for result in reversed(report.results):
        last = later.setdefault(result.test, result)
        if result.message == RETRIED and last.kind and last.message:
            result.message, result.excerpt, result.kind = last.message, last.excerpt, last.kind
            result.left_out = last.left_out
            result.seeds, result.file = result.seeds or last.seeds, result.file or last.file


def set_apart(passed: Result) -> None:
    """Rename a pass that shares a failed test's title, so that it is not taken for a retry."""
    passed.test += NAMESAKE


def death_in(message: str) -> Ending | None:
    first = message.partition("\n")[0]
    return next((ending for words, ending in _DEATHS if words in first), None)


def note_trouble(report: Report, text: str, kind: Kind | None = None) -> None:
    """Record why the run failed outside its tests. Keep the first cause, as others follow it."""
    if not report.trouble:
        report.trouble = shortened(clean(text).strip())
        report.trouble_kind = kind or kind_of(report.trouble)


def note_other_error(report: Report, text: str) -> None:
    """Record that the run would be red even if its failed tests had passed."""
    report.other_error = report.other_error or shortened(clean(text).strip(), 300)


def note_miscount(report: Report, counted: int, named: int) -> None:
    tests = f"{named} failed test{'s' * (named != 1)}"
    note_other_error(report, f"The runner counts {counted} failures and errors, and names {tests}")


def warn(report: Report, warning: str) -> None:
    if len(report.warnings) < 20 and (warning := shortened(clean(warning))) not in report.warnings:
        report.warnings.append(warning)
