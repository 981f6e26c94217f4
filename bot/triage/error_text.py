"""Word a failure's error for an issue or a list."""

import re

from bot.model.results import RETRIED
from bot.model.runs import Failure
from bot.model.tracebacks import frames_in
from bot.triage.error_sources import is_telling_message
from bot.triage.statements import place_in_test

_BARE_EXCEPTION = re.compile(r"[\w.$]+:?")
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy")


def error_with_place(failure: Failure, joint: str = "\n  ") -> str:
    """Return the failure's message, adding the failing frame if the message is vague."""
    message = failure.message.strip()
    frames = place_in_test(failure)
    if not frames and "\n" not in message:  # the frames of a longer one may be of a thread dump
        frames = tuple(frame for frame in frames_in(failure.excerpt) if not frame.in_library)
    if not frames or not frames[-1].file or not has_message(failure):
        return message
    frame = frames[-1]
    is_vague = frame.file.endswith(_JVM_SOURCES) and not is_telling_message(message)
    if not (is_vague or _BARE_EXCEPTION.fullmatch(message)):
        return message
    function = f" in {frame.function.rpartition('.')[2]}" if frame.function else ""
    source = f": {frame.source}" if frame.source else ""
    # What follows the first lines of a vague message is a dump, which the log excerpt has.
    opening = " ".join(message.splitlines()[:2])
    return f"{opening}{joint}at {frame.file_name}:{frame.line}{function}{source}"


def has_message(failure: Failure) -> bool:
    return failure.message not in ("", RETRIED)
