"""Decide whether a failure matches a known flake: the same error at the same place.

Every line of the error must be a line of a known flake. Addresses, times, ids and measurements may
differ. Any other value, such as a status code or a path, must be one that the flake has shown,
unless it has been seen to vary.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bot.model.names import without_case
from bot.model.runs import Failure
from bot.model.tracebacks import ERROR_CUT, WIDTH, Frame, parse_traceback
from bot.model.verdicts import Sighting
from bot.triage.signatures import signature
from bot.triage.statements import plain

VARIES_AFTER = 3  # flakes with different values, after which any value will do
MOST_LOOKED_UP = 3  # known flakes whose source is fetched, to see if a line has only moved

# Whether a known flake's frame, at that commit, is this frame. None if the source cannot be had.
SameLine = Callable[[str, Frame, Frame, Failure], bool | None]

_NOISE = re.compile(
    r"""
      \*\*\*                                                      # a redacted value
    | \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b
    | \b0x[0-9a-fA-F]++
    | \btmp[a-z0-9_]{6,}+
    | \b(?=[a-fA-F]*+\d)[0-9a-fA-F]{6,}+\b
    | \b(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z0-9]{8,}+\b            # a random name
    | (?<!\d)\d++(?:[.:/T-]\d++|[eE][-+]?\d++)++(?:\ ?[nuµm]?s\b)?   # a fraction, time or address
    | (?<!\d)\d++\ ?(?:[nuµm]?s|seconds|[KMGT]i?B)\b
    | \d{4,}+ | (?<=[A-Za-z_])\d++ | (?<=[A-Za-z]-)\d++
    | \b(?:nan|inf)\b
    """,
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?<!\w)b?(?:'[^'\s]*+'|"[^"\s]*+")      # a quoted word; a quoted sentence is prose
    | (?<![\w.~@#:/\\-])[\w.~@#:-]*+[/\\][^\s'",)]*+  # a path or a URL
    | (?<![\w#])-?(?:\d++|\#)(?!\w)""",
    re.VERBOSE,
)
_LIST = re.compile(r"\0(?:[\s,:.+-]*+\0)*+|(?<=[\[{])(?=[\]}])")
_WORD = re.compile(r"[\w#]++|\0|[=!<>]++")


@dataclass(frozen=True, slots=True)
class _Error:
    signature: str
    place: tuple[Frame, ...]
    lines: tuple[tuple[str, tuple[str, ...]], ...]  # each line's words, and its values
    is_cut: bool


def difference(failure: Failure, flakes: Sequence[Sighting], same_line: SameLine) -> str:
    """Return why the failure is not shown to be one of these flakes, or "" if it is."""
    errors = _errors_of(failure)
    if any(error.is_cut for error in errors):
        return "long-error"
    if not any(error.place for error in errors):
        return "no-place"
    known = [(flake, error) for flake in reversed(flakes) for error in _errors_of(flake.failure)]
    for error in errors:
        alike = [(flake, other) for flake, other in known if other.signature == error.signature]
        if not alike:
            return "new-error"
        if not (here := _at_same_place(error, failure, alike, same_line)):
            return "new-place"
        if not _has_known_lines(error, [other for _, other in here]):
            return "new-error"
        if not _is_known(failure.left_out, [{flake.failure.left_out} for flake, _ in here]):
            return "new-error"
        if not _is_known(_case_of(failure), [{_case_of(flake.failure)} for flake, _ in here]):
            return "new-case"
    return ""


def can_be_compared(failure: Failure) -> bool:
    """Return whether the report shows the whole error, and where the test failed."""
    errors = _errors_of(failure)
    return any(error.place for error in errors) and not any(error.is_cut for error in errors)


def _at_same_place(
    error: _Error, failure: Failure, known: list[tuple[Sighting, _Error]], same_line: SameLine
) -> list[tuple[Sighting, _Error]]:
    def is_at(flake: Sighting, other: _Error, look_up: bool) -> bool:
        def matches(then: Frame, now: Frame) -> bool:
            if (shown := _is_shown_same(then, now)) is not None or not look_up:
                return bool(shown)
            found = same_line(flake.origin.commit, then, now, failure)
            return bool(then.source and now.source) if found is None else found

        return bool(error.place) == bool(other.place) and all(
            any(matches(then, now) for then in other.place) for now in error.place
        )

    if here := [(flake, other) for flake, other in known if is_at(flake, other, False)]:
        return here
    latest = {other.place: (flake, other) for flake, other in reversed(known)}
    places = list(dict.fromkeys(other.place for _, other in known))[:MOST_LOOKED_UP]
    moved = {place for place in places if is_at(*latest[place], True)}
    return [(flake, other) for flake, other in known if other.place in moved]


def _is_shown_same(then: Frame, now: Frame) -> bool | None:
    """Compare two frames by the reports alone. None: the line may only have moved."""
    if then.file_name != now.file_name:
        return False
    if then.source and now.source and plain(then.source) != plain(now.source):
        return False
    if then.line == now.line:
        return True
    # A test may hold one statement twice, so the line above it has to agree as well.
    return plain(then.previous) == plain(now.previous) if then.previous and now.previous else None


def _has_known_lines(error: _Error, known: list[_Error]) -> bool:
    seen: dict[str, list[list[tuple[str, ...]]]] = defaultdict(list)  # by words, then by flake
    for other in known:
        by_words = defaultdict(list)
        for words, values in other.lines:
            by_words[words].append(values)
        for words, rows in by_words.items():
            seen[words].append(rows)
    return all(
        words in seen
        and all(
            _is_known(value, [{row[column] for row in rows} for rows in seen[words]])
            for column, value in enumerate(values)
        )
        for words, values in error.lines
    )


def _is_known(value: str, by_flake: Iterable[set[str]]) -> bool:
    distinct = set(map(frozenset, by_flake))
    return len(distinct) >= VARIES_AFTER or any(value in values for values in distinct)


def _case_of(failure: Failure) -> str:
    """Return its parameters or subtest."""
    return _NOISE.sub("#", failure.case.removeprefix(without_case(failure.case)))


def _errors_of(failure: Failure) -> list[_Error]:
    texts = [(failure.message, failure.excerpt), *failure.also]
    return [_parse(message, excerpt, failure.case, failure.file) for message, excerpt in texts]


@lru_cache(maxsize=2048)
def _parse(message: str, excerpt: str, case: str, file: str | None) -> _Error:
    traceback = parse_traceback(excerpt)
    frames = list(traceback.frames.values())
    # A fixture, a hook or a callback fails with no frame in the test's file.
    place = [frame for frame in frames if frame.in_test(case, file)] or [
        frame for frame in frames if not frame.in_library
    ]
    lines = dict.fromkeys(map(_split, [*message.split("\n"), *traceback.error.values()]))
    return _Error(
        signature(message, excerpt),
        tuple(dict.fromkeys(place)),
        tuple(line for line in lines if line[0]),
        excerpt.endswith(ERROR_CUT),
    )


def _split(line: str) -> tuple[str, tuple[str, ...]]:
    """Return a line's words with a NUL for each value or list of values, and those values."""
    text = _NOISE.sub("#", line[:WIDTH].replace("\0", ""))
    found = iter(_VALUE.findall(text))
    values = []

    def take(run: re.Match[str]) -> str:
        values.append(" ".join(dict.fromkeys(next(found) for _ in range(run[0].count("\0")))))
        return " \0 "

    words = _WORD.findall(_LIST.sub(take, _VALUE.sub("\0", text)))
    return " ".join(words), tuple(values)
