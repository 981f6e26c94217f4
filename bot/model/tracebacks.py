"""Split a failure's text into stack frames and the lines of its error, for any language.

Every pattern reads one line, cut to `WIDTH` characters.
"""

import re
from dataclasses import dataclass, field, replace

from bot.model.names import short_name

WIDTH = 400
CAPTURED = re.compile(r"^-++ (?:Captured \w|>> begin captured)", re.MULTILINE)
ERROR_CUT = "[... more of the error]"  # a line of an excerpt that could not hold it all

_FILE = r"(?P<file>(?:\w:)?[^\s:()\[\]]++)"
_LINE = r"(?P<line>\d{1,9}+)"
_PYTHON = re.compile(rf'[ |]*+File "(?P<file>[^"]++)", line {_LINE}(?:, in (?P<function>\S++))?')
_PYTEST = re.compile(rf"{_FILE}(?<=\.py):{_LINE}:(?: in (?P<function>\S++)| [\w.]*+|)$")
# The innermost frame comes first in all of these. `rest` is a part of the error.
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        rf"at (?P<function>[^(]++)\(.*?\) in {_FILE}:line {_LINE}",  # .NET
        rf"at (?P<function>[^\s(]++)\((?P<file>[\w$.-]++):{_LINE}\)",  # JVM
        rf"(?P<rest>[\w.$]++) at (?P<file>[\w$]++\.\w++):{_LINE}$",  # Gradle's short form
        rf"(?:at )?(?P<function>[^(]++)\((?:file://)?{_FILE}:{_LINE}:\d++\)(?: \{{)?$",  # V8
        rf"(?:at (?:async )?|\u276f (?:(?P<function>\S++) )?)(?:file://)?{_FILE}:{_LINE}(?::|$)",
        rf"thread '[^']*+' (?:\(\d++\) )?panicked at (?:(?P<rest>'.*'), )?{_FILE}:{_LINE}",  # Rust
        rf"(?:# )?{_FILE}:{_LINE}:in [`'](?P<function>[^']*+)",  # Ruby
        rf"\S++ \[{_FILE}:{_LINE}\]:$",  # Minitest
        # Go, testify and Ginkgo
        rf"(?:Error Trace:\s++|In \[\w++\] at: )?{_FILE}(?<=\.go):{_LINE}(?:: ?(?P<rest>.*)|$| )",
        rf"{_FILE}(?::|\(){_LINE}(?:: Failure$|\): error: (?P<rest>.*))",  # gtest
        rf"(?P<file>[^\s:]+\.(?:cc|cpp|cxx|cu)):{_LINE}$",  # gtest's XML
    )
]
_PLACELESS_FRAME = re.compile(
    r"at (?:\S++$|.*\)(?: \{)?$)|\.\.\. \d++ (?:more|common frames)"
    r"|\d++: +\S++$|.*\bnode:[\w/]++:\d"
)
_LISTING = re.compile(r"(?:> *+)?(?:(?P<line>\d{1,9}+) ?)?\|(?P<source>.*)")
_PYTEST_ERROR = re.compile(r"^E {3}", re.MULTILINE)
_PANIC = re.compile(r"^ *+thread '[^'\n]*+' (?:\(\d++\) )?panicked at ", re.MULTILINE)
_FUNCTION = re.compile(r"\s*+(?:async )?def (\w++)")
_PROGRESS = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) |--- (?:PASS|FAIL|SKIP): |\[[A-Z]++\]$")
_TEST_FILE = re.compile(r"_test\.(?:go|cc|cpp|rb)$|_spec\.rb$|\.(?:test|spec|cy)\.\w++$")
_LIBRARY = re.compile(r"-packages/|node_modules/|/lib/python|^/rustc/|/\.cargo/|/gems/|/pkg/mod/")


@dataclass(frozen=True, slots=True)
class Frame:
    file: str  # as printed, with forward slashes; empty if only the statement is shown
    line: int
    function: str = ""
    source: str = ""  # the statement, where the runner shows it
    previous: str = ""  # the line of source above it, where the runner shows that too

    @property
    def file_name(self) -> str:
        return self.file.rpartition("/")[2]

    @property
    def in_library(self) -> bool:
        return bool(_LIBRARY.search(self.file))

    def in_test(self, test: str, file: str | None) -> bool:
        """Return whether the frame is in the test with this id, or elsewhere in its file."""
        name = self.file_name
        words = re.split(r"[^\w-]+", test.rpartition("::")[0] or test)
        return not self.in_library and (
            name in ("", (file or "").replace("\\", "/").rpartition("/")[2])
            or self.function.rpartition(".")[2] == short_name(test)
            or name.partition(".")[0] in words[-2:]
            or bool(_TEST_FILE.search(name))
        )


@dataclass
class Traceback:
    """A failure's stack frames and error lines. Rows are line numbers in the text, from 0."""

    frames: dict[tuple[int, ...], Frame] = field(default_factory=dict)  # by rows, outermost first
    error: dict[int, str] = field(default_factory=dict)  # by row: all that is no frame or source


def frames_in(text: str) -> list[Frame]:
    """Return the stack frames in a failure's text, outermost first."""
    return list(parse_traceback(text).frames.values())


def parse_traceback(text: str) -> Traceback:
    """Parse a failure's text, without the output that the runner captured beside it."""
    own = before if (before := CAPTURED.split(text, 1)[0]).strip() else text
    lines = [line[:WIDTH].rstrip() for line in own.split("\n")]
    if _PYTEST_ERROR.search(own) or own.startswith(">   "):
        return _parse_pytest(lines)
    panic = _PANIC.search(own)  # what a Rust test printed comes before it
    return _parse_stack(lines, own.count("\n", 0, panic.start()) if panic else 0)


def _parse_pytest(lines: list[str]) -> Traceback:
    found, function, marked = Traceback(), "", -1
    header: tuple[int, ...] = ()  # the row of the frame's `def`
    for row, line in enumerate(lines):
        if line.startswith("E "):
            found.error[row] = line[1:].strip()
        elif line.startswith("> "):
            marked = row
        elif defined := _FUNCTION.match(line):
            if not header:
                function, header = defined[1], (row,)
        elif line == "[...]":  # what was cut may have ended the frame, so the next `def` counts
            header = ()
        elif place := _PYTEST.match(line):
            if place["function"]:  # the short form
                found.frames[row, row + 1] = _frame(place, source=_source(lines, row + 1))
            else:
                rows = (*header, marked - 1, marked, row) if marked >= 0 else (row,)
                source, previous = _source(lines, marked), _source(lines, marked - 1)
                frame = _frame(place, source=source, previous=previous)
                found.frames[rows] = replace(frame, function=function)
            function, header, marked = "", (), -1
    if marked >= 0:
        found.frames[marked,] = Frame("", 0, function, _source(lines, marked))
    return found


def _parse_stack(lines: list[str], start: int) -> Traceback:
    found, innermost_first = Traceback(), list[tuple[int, Frame]]()
    listed: dict[int, str] = {}  # source by line number, as Jest and Vitest show it
    source_depth = WIDTH  # lines that are indented further are a Python frame's source
    for row, line in enumerate(lines[start:], start):
        text = line.strip()
        depth = len(line) - len(line.lstrip(" |"))
        if not text or depth > source_depth or text == ERROR_CUT or _PROGRESS.match(text):
            continue
        source_depth = WIDTH
        if place := _PYTHON.match(line):
            below = lines[row + 1] if row + 1 < len(lines) else ""
            has_source, source_depth = len(below) - len(below.lstrip(" |")) > depth, depth
            found.frames[row, row + 1] = _frame(place, source=below.strip(" |") * has_source)
        elif (listing := _LISTING.match(text)) and (listing["line"] or "^" in text):
            listed.setdefault(int(listing["line"] or 0), listing["source"].strip())
        elif place := next(filter(None, (pattern.match(text) for pattern in _FRAMES)), None):
            innermost_first.append((row, _frame(place)))
            if rest := place.groupdict().get("rest"):
                found.error[row] = rest
        elif not _PLACELESS_FRAME.match(text):
            found.error[row] = text
    listed_file = next((frame.file for _, frame in innermost_first if frame.line in listed), None)
    for row, frame in reversed(innermost_first):
        if frame.file == listed_file:
            source, previous = listed.get(frame.line, ""), listed.get(frame.line - 1, "")
            frame = replace(frame, source=source, previous=previous * bool(source))
        found.frames[row,] = frame
    return found


def _frame(place: re.Match[str], source: str = "", previous: str = "") -> Frame:
    function = (place.groupdict().get("function") or "").strip()
    return Frame(place["file"].replace("\\", "/"), int(place["line"]), function, source, previous)


def _source(lines: list[str], row: int) -> str:
    return lines[row].removeprefix(">").strip() if 0 <= row < len(lines) else ""
