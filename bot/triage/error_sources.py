"""Tell an error that could strike any test from one that is a test's own.

An error is a test's own if the test's body raised it. Any other needs a telling message or a place
in shared code, such as a fixture: `TimeoutError` alone does not show that two tests have one cause.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from bot.model.names import short_name
from bot.model.results import Kind
from bot.model.runs import Failure
from bot.model.tracebacks import Frame, frames_in
from bot.triage.signatures import BLANK

# What runners and assertion libraries say of any failure.
_COMMON_WORDS = frozenset(
    """actual after and are array assert assertion async base been before but call called callback
    cancelled canceled complete condition context deadline did diagnostics different does done
    ensure equal equals error exceed exceeded exception expect expected failed failure false for
    from got has have hook invoked length less match milliseconds minutes more must nil none not
    null object out promise pytest raise raised received resolves same seconds should test tests
    than that the this thread throw thrown timed timeout true undefined unexpectedly value values
    wait waiting want was were while with within""".split()  # noqa: SIM905
)
_FEWEST_TELLING_WORDS = 2
_EXCEPTION = re.compile(r"(?:[\w.$]*(?:Error|Exception|Failure|Failed|Warning)\b:?\s*)+")
_COMPARISON = re.compile(r"(?i)assert |expect(?:ed)?\b|.*(?: [!=]= | to (?:be|equal) )")
_VALUE = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)")
_WORD = re.compile(r"(?<!\w)[a-z]{3,}(?!\w)")
_CHECKING_HELPER = re.compile(
    r"(?i)assert|check|verify|validate|expect|compare|equal|wait|poll|until|eventually|retry|attempt"
)
_PLACE = re.compile(r"^([\w./-]{1,300}+):\d", re.MULTILINE)
_JVM_LIBRARY = re.compile(r"(?:[\w.@]+/+)?(?:javax?|jdk|sun|junit|kotlinx?|scala)\.")


class Source(NamedTuple):
    """Failures with one source are likely to have one cause."""

    signature: str
    place: str  # `file:function`, or "" if the report shows no frames


def source_of(failure: Failure) -> Source | None:
    """Return the error's source, or None if the error is the test's own or says too little."""
    if failure.died or failure.signature == BLANK or failure.kind is Kind.TOLERANCE:
        return None
    is_telling = is_telling_message(failure.message)
    frames, body = _stack(failure.excerpt, failure.case, failure.file)
    if not frames:
        return (
            Source(failure.signature, "") if is_telling and not _cites_own_file(failure) else None
        )
    if body is not None:
        frames = frames[body + 1 :]
        if not is_telling:  # a helper that checks or waits fails for its caller's reasons
            frames = tuple(frame for frame in frames if not _helps_to_check(frame))
        if not frames or frames[-1].in_test(failure.case, failure.file):
            return None
    elif not is_telling:
        frames = tuple(frame for frame in frames if not frame.in_library)
    if not frames:
        return None
    return Source(failure.signature, _place_of(frames[-1]))


def failed_outside_the_test(failure: Failure) -> bool:
    """Return whether its stack names functions but not the test's, as when a fixture fails."""
    frames, body = _stack(failure.excerpt, failure.case, failure.file)
    return body is None and any(frame.function for frame in frames)


def file_of_body(failure: Failure) -> str:
    """Return the file that the stack shows the test's own function in, or ""."""
    frames, body = _stack(failure.excerpt, failure.case, failure.file)
    return "" if body is None else frames[body].file


@lru_cache(maxsize=4096)
def is_telling_message(message: str) -> bool:
    """Return whether its first line says more than that a check failed or time ran out."""
    text = message.lstrip().partition("\n")[0][:400]
    text = text[found.end() :] if (found := _EXCEPTION.match(text)) else text
    if _COMPARISON.match(text):
        return False
    words = set(_WORD.findall(_VALUE.sub(" ", text).lower()))
    return len(words - _COMMON_WORDS) >= _FEWEST_TELLING_WORDS


@lru_cache(maxsize=4096)
def _stack(excerpt: str, case: str, file: str | None) -> tuple[tuple[Frame, ...], int | None]:
    """Return the frames, outermost first, and the index of the last in the test's own body."""
    frames = tuple(f for f in frames_in(excerpt) if not _JVM_LIBRARY.match(f.function))
    name = short_name(case)
    own = [
        at
        for at, frame in enumerate(frames)
        if name in re.split(r"[.$]", frame.function)
        # Only Python and the JVM name the function of a test.
        or (frame.in_test(case, file) and not _names_its_function(frame))
    ]
    return frames, own[-1] if own else None


def _cites_own_file(failure: Failure) -> bool:
    """Return whether a line that is no stack frame starts with a place in the test's file."""
    places = _PLACE.findall(failure.excerpt)
    return any(Frame(file, 0).in_test(failure.case, failure.file) for file in places)


def _names_its_function(frame: Frame) -> bool:
    return bool(frame.function) and frame.file.endswith((".py", ".java"))


def _helps_to_check(frame: Frame) -> bool:
    return frame.in_library or bool(_CHECKING_HELPER.search(frame.function.rpartition(".")[2]))


def _place_of(frame: Frame) -> str:
    return f"{frame.file_name}:{frame.function.rpartition('.')[2] or frame.line}"
