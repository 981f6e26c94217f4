"""The statement of a test at which it failed. Two assertions can fail with one signature."""

import re
from collections.abc import Collection
from functools import lru_cache

from bot.model.names import short_name
from bot.model.results import Kind
from bot.model.runs import Failure

_AT_ONE_PLACE = (Kind.ASSERTION, Kind.TOLERANCE, Kind.ERROR)  # a timeout strikes anywhere
_MARKED = re.compile(
    r"^(?:>|\s*>\s*\d+ \|)\s+(\S.*)", re.MULTILINE
)  # by pytest, Jest or Playwright


def statement_of(failure: Failure) -> str:
    """Its text, since line numbers shift. Empty where the report shows none."""
    if failure.kind not in _AT_ONE_PLACE:
        return ""
    return _statement(failure.excerpt, short_name(failure.case))


def is_elsewhere(failure: Failure, known: Collection[str]) -> bool:
    """Whether it is known to have failed at none of these statements."""
    statement = statement_of(failure)
    return bool(statement) and any(known) and statement not in known


@lru_cache(maxsize=1024)
def _statement(excerpt: str, name: str) -> str:
    frame = re.search(rf"[:,] in {re.escape(name)}\n {{4}}\s*(\S.*)", excerpt)  # of a traceback
    found = frame or _MARKED.search(excerpt)
    return "".join(found[1].split()).replace("'", '"') if found else ""
