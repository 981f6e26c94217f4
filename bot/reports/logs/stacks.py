"""Finds the test in Python's dump of a thread."""

import re
from collections.abc import Iterable

from bot.reports.paths import relative

_FRAME = re.compile(r'File "(?P<path>[^"\n]+\.py)", line \d+,? in (?P<function>test\w*)')
_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")


def test_in_stack(stack: str, root: str = "", files: Iterable[str] = ()) -> str | None:
    """Return the id of the test in a stack dump, without its class, which is not shown."""
    own = re.split(r"\n(?:Thread 0x|~+ Stack of )", stack)
    frames = next(filter(None, (list(_FRAME.finditer(thread)) for thread in own)), [])
    if "most recent call first" in stack:
        frames.reverse()
    places = [(relative(frame["path"], root), frame["function"]) for frame in frames]
    places = [place for place in places if _TEST_FILE.search(place[0])] or [
        place for place in places if "-packages/" not in place[0]
    ]
    if not places:
        return None
    # The outermost: a test may call another, or a helper that is named like one.
    path, function = places[0]
    path = next((file for file in files if path.endswith("/" + file)), path)
    if path.startswith("/") and (inside := re.search(r"/(tests?/.*)", path)):
        path = inside[1]
    return f"{path}::{function}"
