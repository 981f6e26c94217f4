"""The one way that a runner's words get into a Report: redacted and bounded."""

from functools import lru_cache

from bot.model.environments import without_environments
from bot.model.redaction import redact
from bot.model.results import RETRIED, Ending, Kind, Outcome, Report, Result
from bot.reports.excerpts import excerpt_of, message_in, shortened
from bot.reports.kinds import kind_of, ran_out_of_memory
from bot.reports.limits import MAX_ID
from bot.reports.text import printable
from bot.reports.transcript import ends_of

NAMESAKE = "[namesake]"
NO_BLOCKS = "Vitest names a retried test without its describe blocks; add JUnit XML or `verbose`"
_BATCH = 2000
_SHAPES = bytes(
    ord("w" if bytes([n]).isalnum() else " " if n in b"_.,:/[]()- " else "?") for n in range(256)
)
# A runner that survives a test's death reports it as a failure in these words.
_DEATHS = (
    ("from pytest-timeout", Ending.TIMEOUT),
    ("Failed: Timeout >", Ending.TIMEOUT),
    ("panic: test timed out", Ending.TIMEOUT),
    ("crashed while running", Ending.CRASH),
    ("CRASHED with signal", Ending.CRASH),
)


def clean(text: str) -> str:
    return redact(without_environments(printable(ends_of(text))))


@lru_cache(maxsize=256)
def skip_reason(text: str) -> str:
    """Cached, since thousands of tests are skipped for one reason."""
    return shortened(clean(text), 200)


def describe(result: Result, text: str, message: str = "", *, brief: bool = False) -> None:
    """Fill in a failed result from its output, and from its message where the runner gives one."""
    text = clean(ends_of(text, 1000, 2000) if brief else text)
    result.message = shortened(clean(message).strip() or message_in(text))
    excerpt = excerpt_of(text, result.message, result.test, result.file)
    result.kind = result.kind or kind_of(result.message, excerpt)
    if result.kind is Kind.CRASH and ran_out_of_memory(text[-4000:]):
        result.kind = Kind.OOM
    result.excerpt = "" if brief else excerpt


def retried(result: Result) -> Result:
    """An earlier attempt, of which the runner says only that it failed."""
    return Result(
        result.test,
        Outcome.FAILED,
        RETRIED,
        kind=Kind.ERROR,
        file=result.file,
        framework=result.framework,
    )


def lend_errors(report: Report) -> None:
    """A test that failed to the end has its last error for the attempts that kept none."""
    if not any(result.message == RETRIED for result in report.results if result.kind):
        return
    later: dict[str, Result] = {}
    for result in reversed(report.results):
        last = later.setdefault(result.test, result)
        if result.message == RETRIED and last.kind and last.message:
            result.message, result.excerpt, result.kind = last.message, last.excerpt, last.kind
            result.seeds, result.file = result.seeds or last.seeds, result.file or last.file


def set_apart(passed: Result) -> None:
    """Two tests may have one title, and the pass of one is no retry of the other."""
    passed.test += NAMESAKE


def death_in(message: str) -> Ending | None:
    first = message.partition("\n")[0]
    return next((ending for words, ending in _DEATHS if words in first), None)


def note_trouble(report: Report, text: str, kind: Kind | None = None) -> None:
    """The first trouble is kept, since the later ones tend to follow from it."""
    if not report.trouble:
        report.trouble = shortened(clean(text).strip())
        report.trouble_kind = kind or kind_of(report.trouble)


def warn(report: Report, warning: str) -> None:
    if len(report.warnings) < 20 and (warning := shortened(clean(warning))) not in report.warnings:
        report.warnings.append(warning)


def clean_ids(report: Report) -> None:
    """Parameters can hold secrets too. Ids are checked in batches, since nearly all are clean."""
    cleaned: dict[str, str] = {}
    taken: set[str] = set()
    for start in range(0, len(report.results), _BATCH):
        batch = report.results[start : start + _BATCH]
        ids = [result.test for result in batch]
        joined = " ".join(ids)
        longest = max(map(len, ids)) * (1 if joined.isascii() else 4)
        if longest <= MAX_ID and _is_clean_batch(joined):
            continue
        for result in batch:
            if result.test not in cleaned:
                if (test := _clean_id(result.test)) == result.test:
                    continue
                # Two cases that came to read alike would pass for two attempts of one.
                cleaned[result.test] = f"{test}[{len(taken)}]" if test in taken else test
                taken.add(cleaned[result.test])
            result.test = cleaned[result.test]
    if report.died_in:
        report.died_in = cleaned.get(report.died_in, report.died_in)
    files = {result.file for result in report.results if result.file}
    if unfit := {file for file in files if len(file) > MAX_ID or not _is_clean(file)}:
        for result in report.results:
            if result.file in unfit:
                result.file = None


def _is_clean(text: str) -> bool:
    return text.isprintable() and redact(text) == text


def _is_clean_batch(joined: str) -> bool:
    """Short words with harmless marks between them can hold no secret, and need no search."""
    shape = joined.encode(errors="replace").translate(_SHAPES)
    is_plain = b"?" not in shape and b"w" * 16 not in shape and "--" not in joined
    return (is_plain and ":" not in joined.replace("::", "")) or _is_clean(joined)


def _clean_id(test: str) -> str:
    test = redact(printable(ends_of(test.replace("\n", " ").replace("\t", " "))))
    closer = test[-1] if test.endswith(("]", ")")) else ""
    if len(data := test.encode()) <= MAX_ID:
        return test
    return data[: MAX_ID - 20].decode(errors="ignore") + "…" + closer
