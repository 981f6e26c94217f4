"""Finds the error in a test's output, and the lines around it that are worth showing."""

import re
import textwrap
from itertools import islice, takewhile

from bot.model.tracebacks import CAPTURED, ERROR_CUT, WIDTH, parse_traceback
from bot.reports.limits import MAX_EXCERPT, MAX_MESSAGE

MESSAGE_LINES = 8
OPENING, BEFORE, AFTER, CLOSING = 6, 28, 20, 6
ESSENTIAL = 30  # frames of the test, and lines of the error, that are kept wherever they are

_DIGITS = re.compile(r"\d+")
_PYTEST_ERROR = re.compile(r"^E {3}.*(?:\nE(?: .*)?$)*", re.MULTILINE)
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)*+", re.MULTILINE)
# Each ends where the error begins.
_LEADS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?=panic: |fatal error: |WARNING: DATA RACE)",
        r"^\S.{0,300}(?::\d+: Failure\n|\(\d+\): error: )|^unknown file: Failure\n",
        r"^[ \t]++Error: +\t",
        r"^\d{3,}+ ++(?=>>> .*\n(?:\d.*\n){0,20}?(?:Expected|Differences|UNEXPECTED))",  # doctest
        r"^ ++---\n(?:.*\n){0,12}? ++(?:error|message|stack): (?:\|-?\n)?",  # TAP's YAML
    )
]
_GO_LINE = re.compile(r"^[ \t]*+\w+\.go:\d+: ", re.MULTILINE)
_RACE_NOTICE = re.compile(r"^.*race detected during execution of test", re.MULTILINE)
_END_OF_ERROR = re.compile(
    r"\s*(?:at \S.*[):\d]$|Stack trace|-{5}|={5}|--- [A-Z]{4}:|=== [A-Z]|\[ +[A-Z]+ +\]|\[-{5}"
    r"|goroutine \d|\[signal |(?:> )?\d+ \||\u276f |Test: +\t|Falsifying example|Failing test case)"
)
_RUNNER_FRAME = re.compile(
    r"""^[ ]*+File\ "(?>[^"\n]*[/\\](?:_pytest|pluggy|nose|xdist|execnet|flaky)[/\\]
        |[^"\n]*[/\\](?:unittest[/\\](?:case|suite|runner|main)|runpy|pytest_\w+)\.py
        |<frozen\ runpy)
        .*\n(?:[ ]{4,}+(?!File\ ).*\n)*
      | ^[ \t]*+at\ (?>.*(?:node_modules[/\\]jest-|node:internal)|new\ Promise\ \(<anon
        |(?:[\w.@]+/+)?(?:org\.(?:junit|testng|gradle|apache\.maven\.surefire)
        |(?:sun|jdk\.internal|java\.lang)\.reflect)\.).*\n
      | ^(?:created\ by\ )?testing\..*\n\t.*\n""",
    re.MULTILINE | re.VERBOSE,
)


def error_in(text: str) -> str:
    """Extract the error from output with a known layout, such as a traceback, or return ""."""
    own = cut[0] if (cut := CAPTURED.split(text, 1))[0].strip() else text
    if blocks := _PYTEST_ERROR.findall(own):
        return opening(textwrap.dedent(re.sub(r"(?m)^E", "", blocks[-1])))
    if tracebacks := list(_TRACEBACK.finditer(own)):
        return opening(own[tracebacks[-1].end() :])
    for lead in _LEADS:
        if found := lead.search(own):
            return opening(own[found.end() :])
    for lines in (_RACE_NOTICE.sub("", own), own):  # every test that runs beside a race gets one
        if logged := list(_GO_LINE.finditer(lines)):
            return opening(lines[logged[-1].end() :])
    return ""


def message_in(text: str) -> str:
    return error_in(text) or opening(textwrap.dedent(text))


def excerpt_of(text: str, message: str, test: str = "", file: str | None = None) -> str:
    """Return the lines around the error, and from further away the test's frames and the causes.

    It ends with `ERROR_CUT` if some of the error did not fit.
    """
    text = textwrap.dedent(_RUNNER_FRAME.sub("", text + "\n")).strip("\n")
    lines = [shortened(line.rstrip(), WIDTH) for line in text.split("\n")]
    first = message.partition("\n")[0][:80].strip()
    error = next((n for n, line in enumerate(lines) if first and first in line), len(lines))
    whole = "\n".join(lines)
    if len(lines) <= OPENING + BEFORE + AFTER + CLOSING and len(whole) <= MAX_EXCERPT:
        return whole
    traceback = parse_traceback(whole)
    frames = [rows for rows, frame in traceback.frames.items() if frame.in_test(test, file)]
    # Of lines that differ only in numbers, the last stands for all.
    errors = sorted({_DIGITS.sub("", line): row for row, line in traceback.error.items()}.values())
    wanted = {row for rows in frames[:ESSENTIAL] for row in rows}.union(errors[-ESSENTIAL:])
    for before, after in ((BEFORE, AFTER), (BEFORE // 2, AFTER), (2, AFTER), (0, 2)):
        kept = wanted.union(range(error - before, error + after + 1))
        if len(excerpt := _around(lines, kept)) <= MAX_EXCERPT:
            break
    is_whole = all(row in kept or row < OPENING for row in errors)
    if is_whole and "\n[...]\n" not in CAPTURED.split(whole, 1)[0] and len(excerpt) <= MAX_EXCERPT:
        return excerpt
    return f"{shortened(excerpt, MAX_EXCERPT - len(ERROR_CUT) - 1)}\n{ERROR_CUT}"


def shortened(text: str, limit: int = MAX_MESSAGE) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def opening(text: str) -> str:
    lines = (line.rstrip() for line in text.strip().split("\n", 50)[:50] if line.strip())
    first = next(lines, "")
    rest = takewhile(lambda line: not _END_OF_ERROR.match(line), lines)
    return "\n".join([first, *islice(rest, MESSAGE_LINES - 1)])


def _around(lines: list[str], rows: set[int]) -> str:
    kept: list[str] = []
    for row, line in enumerate(lines):
        if row < OPENING or row in rows or row >= len(lines) - CLOSING:
            kept.append(line)
        elif kept[-1] != "[...]":
            kept.append("[...]")
    return "\n".join(kept)
