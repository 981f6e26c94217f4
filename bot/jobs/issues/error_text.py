"""Choose the failure that an issue shows, and the words for its error."""

import re
from collections import Counter
from collections.abc import Sequence

from bot.model.results import RETRIED
from bot.model.runs import Failure, Trust
from bot.model.tracebacks import frames_in
from bot.model.verdicts import Sighting
from bot.triage.error_sources import is_telling_message
from bot.triage.statements import place_in_test

_RECENT = 50
_MOST_OTHER_ERRORS = 3
_BARE_EXCEPTION = re.compile(r"[\w.$]+:?")
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy")


def best_example(sightings: Sequence[Sighting]) -> Sighting:
    """Return a recent failure with the commonest error, with a seed and a log if one has them."""
    recent = sightings[-_RECENT:]
    counts = Counter(sighting.failure.signature for sighting in recent)
    return max(
        reversed(recent),
        key=lambda sighting: (
            sighting.origin.trust != Trust.FORK,
            _has_message(sighting.failure),
            counts[sighting.failure.signature],
            bool(sighting.failure.seeds),
            bool(sighting.failure.excerpt),
            sighting.origin.trust == Trust.DEFAULT,
        ),
    )


def other_errors(sightings: Sequence[Sighting], shown: Sighting) -> list[tuple[str, int]]:
    """Return the commonest errors other than the shown one, each with its number of runs."""
    failures = {
        (sighting.origin.identity, sighting.failure.signature): sighting.failure
        for sighting in sightings
        if _has_message(sighting.failure)
    }
    latest = {failure.signature: failure for failure in failures.values()}
    counts = Counter(signature for _, signature in failures)
    del counts[shown.failure.signature]
    return [
        (error_with_place(latest[signature], " "), runs)
        for signature, runs in counts.most_common(_MOST_OTHER_ERRORS)
    ]


def error_with_place(failure: Failure, joint: str = "\n  ") -> str:
    """Return the failure's message, adding the failing frame if the message is vague."""
    message = failure.message.strip()
    frames = place_in_test(failure)
    if not frames and "\n" not in message:  # the frames of a longer one may be of a thread dump
        frames = tuple(frame for frame in frames_in(failure.excerpt) if not frame.in_library)
    if not frames or not frames[-1].file or not _has_message(failure):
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


def _has_message(failure: Failure) -> bool:
    return failure.message not in ("", RETRIED)
