"""Extract a failure's message from the text that each test runner wraps around it.

The console and the XML of a runner both come here, so that one failure gets one signature.
"""

import re
import textwrap
from collections.abc import Callable

from bot.model.frameworks import FRAMEWORKS
from bot.reports.excerpts import opening

TIMED_OUT = "The test timed out"

_GO_PLACE = re.compile(
    r"\s*+(?:In \[[^\]]*+\] at: |(?:\w:)?[^\s:]++(?<=\.go):\d++$|(?:::|##\[)error)"
)
_THROWN = re.compile(r"^ *(?:[\w.$]*(?:Error|Exception))(?: \[\w+\])?:", re.MULTILINE)
_PANIC = re.compile(
    r"^ *thread '(?>.*?' (?:\(\d+\) )?panicked at )(?:'((?s:.{0,3000}?))', \S+:\d+|.*:\n)", re.M
)
_RUST_OTHER = re.compile(
    r"^ *(?:note: (test did not panic as expected)|(Error: .*|error(?:\[E\d+\])?: .*)"
    r"|thread '.*' (?:\(\d+\) )?(has overflowed its stack))",
    re.MULTILINE,
)


def error_of(framework: str, text: str) -> str:
    """Extract the error with the framework's own rule. Return "" if it has none that fits."""
    return _FINDERS[framework](text) if framework in _FINDERS and text.strip() else ""


def script_error(text: str) -> str:
    return opening(textwrap.dedent(text)).removeprefix("Error: ")


def mocha_error(text: str) -> str:
    """Extract Mocha's error, skipping the message and diff that its xunit reporter puts first."""
    return script_error(text[thrown.start() :] if (thrown := _THROWN.search(text)) else text)


def playwright_error(text: str) -> str:
    text = re.sub(r"\A\s*+.*:\d+:\d+ \u203a .*", "", text[:20_000])
    return script_error(
        re.split(r"\n *(?:Retry #\d+ ─|Call log:|attachment #|Error Context: )", text)[0]
    )


def node_error(text: str) -> str:
    if cause := re.search(r"\bcause: ", text):  # JUnit
        text = re.sub(r"\A(?>('.*?')(?=, \w+: | \}\s*\Z)).* \}\s*\Z", r"\1", text[cause.end() :])
    elif error := re.search(r"^( *)error: (?:\|-?\n((?:\1 .*\n|\n)*)|(.*))", text, re.M):  # TAP
        name = re.search(r"^ *name: '(\w+)'$", text, re.MULTILINE)
        words = textwrap.dedent(error[2] or "").strip() or (error[3] or "")[1:-1]
        text = f"{name[1]}: {words}" if name else words
    text = re.sub(r"\A\s*(['\"])(.*)\1$", r"\2", text, flags=re.MULTILINE)
    return script_error(re.sub(r"\A(\s*\w+) \[\w+\]:", r"\1:", text))


def rust_error(text: str) -> str:
    if panic := _PANIC.search(text):
        words = panic[1] or text[panic.end() :]
        return opening(textwrap.dedent(re.split(r"\n *(?:note: |stack back|FAILED$|\n)", words)[0]))
    if other := _RUST_OTHER.search(text):
        return other[1] or other[2] or f"The test {other[3]}"
    return ""


def ginkgo_error(text: str) -> str:
    """Extract Ginkgo's error, and join its lines into a sentence.

    Gomega spreads a sentence over lines, with its values indented between them.
    """
    lines = textwrap.dedent(text[:20_000]).strip("\n").split("\n")
    lines = [
        line.rstrip() for line in lines if line.strip() and not _GO_PLACE.match(line[:1000])
    ] or [""]
    lines[0] = re.sub(r"\A\[[A-Z]++\] ", "", lines[0])
    if lines[0] == "Test Panicked":
        return f"Test panicked: {''.join(lines[1:2]).removeprefix('Panic: ')}"
    words: list[str] = []
    for row, line in enumerate(lines[:50]):
        if line.endswith((" error:", " occurred:", "but got an error:")) and line[0] != " ":
            below = (other[4:] for other in lines[row + 1 :] if re.match(r" {4}[^\s<{}]", other))
            return f"{' '.join([*words, line])}\n{next(below, '')}".strip()
        if value := re.match(r" {4}<(?:(?:bool|u?int\d*|float\d+)>: (\S++))?", line):
            words.append(value[1] or "…")
        elif not line.startswith(" ") and len(words) < 6:
            words.append(line)
    return " ".join(words)


def rspec_error(text: str) -> str:
    text = re.split(r"\n *(?:# )?\S+\.rb:\d+", text)[0]
    if source := re.search(r"Failure/Error:(?:\n(?:.+\n){0,100}?\n|.*+\n?)", text + "\n"):
        text = text[source.end() :]
    return opening(textwrap.dedent(text))


def minitest_error(text: str) -> str:
    text = re.sub(r"\A\s*(?:(?:Failure|Error):\n.*:\n)?(?:Minitest::UnexpectedError: +)?", "", text)
    return opening(re.split(r"\n +\S+:\d+:in |\n\n", text)[0])


def dotnet_error(text: str) -> str:
    return opening(re.split(r"\n *Stack Trace:", re.sub(r"\A\s*Error Message:", "", text))[0])


_FINDERS: dict[str, Callable[[str], str]] = {
    row.id: globals()[row.error_finder] for row in FRAMEWORKS.values() if row.error_finder
}
