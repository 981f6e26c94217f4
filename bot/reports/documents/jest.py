"""Parse the JSON report of `jest --json`, or Vitest's copy of it, into test results."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from bot.model.controls import without_colour
from bot.model.results import Ending, Outcome, Report, Result, Seed
from bot.reports.excerpts import message_in
from bot.reports.failures import describe, retried, set_apart, warn
from bot.reports.limits import MAX_ATTEMPTS, MAX_EXCERPTS, MAX_JSON, MB, Unreadable, check_count
from bot.reports.paths import relative
from bot.reports.seeds import SeedFinder

_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}
_NEXT = re.compile(r"[\s,]*")


def is_jest_json(head: str) -> bool:
    return head.lstrip().startswith("{") and bool(re.search(r'"numTotalTests"\s*:', head))


def read_jest_json(pieces: Iterable[str], seeds: SeedFinder) -> Report:
    parts, size = [], 0
    for piece in pieces:
        parts.append(piece)
        if (size := size + len(piece)) > MAX_JSON:
            raise Unreadable(f"a JSON report may be at most {MAX_JSON // MB} MB")
    text = "".join(parts)
    report = Report("jest-json")
    if seed := re.search(r'"seed"\s*:\s*(-?\d{1,20})\s*[,}]', text):
        report.seeds = (Seed("--seed", seed[1]),)
    failures = 0
    try:
        for file in _files(text):
            for result, error in _attempts(file):
                if error:
                    failures += 1
                    message = message_in(without_colour(error)).removeprefix("Error: ")
                    describe(result, error, message, brief=failures > MAX_EXCERPTS)
                    result.seeds = seeds.in_failure(error) + report.seeds
                report.results.append(result)
                check_count(len(report.results))
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError, OverflowError):
        if not report.results:
            raise Unreadable("it is Jest's JSON, but damaged before its first result") from None
        report.ending = Ending.TRUNCATED
        warn(report, "the JSON is damaged, so some results may be missing")
    return report


def _files(text: str) -> Iterator[Any]:
    """Yield each test file's JSON in turn, so that those before any damage are saved."""
    if not (start := re.search(r'"testResults"\s*:\s*\[', text)):
        raise ValueError
    decoder, at = json.JSONDecoder(), start.end()
    while (gap := _NEXT.match(text, at)) and not text.startswith("]", gap.end()):
        file, at = decoder.raw_decode(text, gap.end())
        yield file


def _attempts(file: Any) -> Iterator[tuple[Result, str]]:
    path = relative(file.get("name") or file["testFilePath"])
    tests = file.get("assertionResults", file.get("testResults"))
    if not tests and file.get("status") == "failed":
        error = str(file.get("message")).replace("● Test suite failed to run", "")
        yield Result(path, Outcome.FAILED, file=path, framework="jest"), error or "Failed"
    red = {_title(test) for test in tests or () if test["status"] == "failed"}
    for test in tests or ():
        title = _title(test)
        took = float(test.get("duration") or 0)
        result = Result(
            f"{path}::{title}",
            _OUTCOMES.get(test["status"], Outcome.SKIPPED),
            seconds=took / 1000 if 0 < took < 1e12 else None,
            file=path,
            framework="jest",
        )
        if title in red and result.outcome is not Outcome.FAILED:
            set_apart(result)
        reasons = test.get("retryMessages") or []
        for n in range(min(int(test.get("invocations") or 1), MAX_ATTEMPTS) - 1):
            earlier = retried(result)
            if n < len(reasons):
                earlier.kind = None
            yield earlier, str(reasons[n]) if n < len(reasons) else ""
        errors = "\n\n".join(test.get("failureMessages") or ()) or "Failed"
        yield result, errors if result.outcome is Outcome.FAILED else ""


def _title(test: Any) -> str:
    return " ".join([*test.get("ancestorTitles", ()), test["title"]]).strip()
