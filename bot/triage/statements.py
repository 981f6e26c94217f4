"""Find the statement at which a test failed. Two assertions can fail with the same error."""

from collections.abc import Collection
from functools import lru_cache

from bot.model.results import Kind
from bot.model.runs import Failure
from bot.model.tracebacks import Frame, frames_in

_AT_ONE_PLACE = (Kind.ASSERTION, Kind.TOLERANCE, Kind.ERROR)  # a timeout strikes anywhere


def place_in_test(failure: Failure) -> tuple[Frame, ...]:
    """Return the failure's frames that are in the test's own file, outermost first."""
    return _own_frames(failure.excerpt, failure.case, failure.file)


def statement_of(failure: Failure) -> str:
    """Return the text of the test's failing statement, or "" if the report does not show it."""
    if failure.kind not in _AT_ONE_PLACE:
        return ""
    return next((plain(frame.source) for frame in place_in_test(failure) if frame.source), "")


def is_elsewhere(failure: Failure, known: Collection[str]) -> bool:
    """Return whether the report shows that it failed at none of these statements."""
    statement = statement_of(failure)
    return bool(statement) and any(known) and statement not in known


def plain(source: str) -> str:
    """Return a line of source without what a formatter would change."""
    return "".join(source.split()).replace("'", '"')


@lru_cache(maxsize=1024)
def _own_frames(excerpt: str, case: str, file: str | None) -> tuple[Frame, ...]:
    return tuple(frame for frame in frames_in(excerpt) if frame.in_test(case, file))
