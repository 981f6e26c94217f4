"""Finds the error in a test's output, and the lines around it that are worth showing."""

import re
import textwrap
from itertools import islice, takewhile

from bot.reports.limits import MAX_EXCERPT, MAX_MESSAGE

MESSAGE_LINES = 8
WIDTH = 400
OPENING, BEFORE, AFTER, CLOSING = 6, 28, 20, 6

_CAPTURED = re.compile(r"^-+ (?:Captured \w+|>> begin captured)", re.MULTILINE)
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
    r"""^[ ]*+File\ "(?:[^"\n]*[/\\](?:_pytest|pluggy|nose|xdist|execnet|flaky)[/\\]
        |[^"\n]*[/\\](?:unittest[/\\](?:case|suite|runner|main)|runpy|pytest_\w+)\.py
        |<frozen\ runpy)
        .*\n(?:[ ]{4,}+(?!File\ ).*\n)*
      | ^[ \t]*+at\ (?:.*(?:node_modules[/\\]jest-|node:internal)|new\ Promise\ \(<anon
        |(?:[\w.@]+/+)?(?:org\.(?:junit|testng|gradle|apache\.maven\.surefire)
        |(?:sun|jdk\.internal|java\.lang)\.reflect)\.).*\n
      | ^(?:created\ by\ )?testing\..*\n\t.*\n""",
    re.MULTILINE | re.VERBOSE,
)


def error_in(text: str) -> str:
    """The error, where the text is laid out in a way that marks it."""
    own = cut[0] if (cut := _CAPTURED.split(text, 1))[0].strip() else text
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


def excerpt_of(text: str, message: str) -> str:
    text = textwrap.dedent(_RUNNER_FRAME.sub("", text + "\n")).strip("\n")
    lines = [shortened(line.rstrip(), WIDTH) for line in text.split("\n")]
    first = message.partition("\n")[0][:80].strip()
    error = next((n for n, line in enumerate(lines) if first and first in line), len(lines))
    before = BEFORE
    while len(excerpt := _around(lines, error, before)) > MAX_EXCERPT and before:
        before //= 2
    return shortened(excerpt, MAX_EXCERPT)


def shortened(text: str, limit: int = MAX_MESSAGE) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def opening(text: str) -> str:
    lines = (line.rstrip() for line in text.strip().split("\n", 50)[:50] if line.strip())
    first = next(lines, "")
    rest = takewhile(lambda line: not _END_OF_ERROR.match(line), lines)
    return "\n".join([first, *islice(rest, MESSAGE_LINES - 1)])


def _around(lines: list[str], error: int, before: int) -> str:
    if len(lines) <= OPENING + before + AFTER + CLOSING:
        return "\n".join(lines)
    kept: list[str] = []
    for n, line in enumerate(lines):
        if n < OPENING or error - before <= n <= error + AFTER or n >= len(lines) - CLOSING:
            kept.append(line)
        elif kept[-1] != "[...]":
            kept.append("[...]")
    return "\n".join(kept)
