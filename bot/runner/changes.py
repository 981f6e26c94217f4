"""Parse and validate the conditions that can be forced on a test run, such as `zone=UTC`."""

import re
import signal
import sys
from collections.abc import Iterable
from datetime import datetime

from bot.errors import BadInput
from bot.model.pauses import PAUSE, PLACE, SECONDS

# For each kind, the pattern of its value and an example.
KINDS = {
    "pause": (PAUSE, "pool.py:10,worker,0.02"),
    "collect": (PLACE, "pool.py:10"),
    "reads": (r"\d{1,7}", "1460"),
    "port": (r"taken|free", "taken"),
    "stall": (r"\d{1,10}", "7"),
    "late": (r"\d{1,2}", "2"),
    "cpus": (r"[1-9]\d?", "8"),
    "tick": (SECONDS, "0.015625"),
    "switch": (r"0\.\d{0,5}[1-9]", "0.5"),
    "busy": (r"[1-8]", "2"),
    "race": (r"on", "on"),
    "clock": (r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d{3})?)?", "2028-02-29T12:00"),
    "cross": (rf"\d{{1,4}},{SECONDS}", "1,0.01"),
    "zone": (r"[A-Za-z][\w+/-]{0,60}", "Asia/Tokyo"),
    "listing": (rf"(sorted|reversed|\d{{1,10}})(,{PLACE})?", "reversed"),
    "times": (r"[2-9]|[1-9]\d{1,4}", "2"),
    "copies": (r"together|apart", "together"),
    "offline": (r"refused|reset|down|dns|timeout", "refused"),
    "draws": (r"\d{1,10}", "7"),
    "urandom": (r"seeded", "seeded"),
    "random": (r"seeded", "seeded"),
}
# These need nothing of the test's runner. Windows cannot stop a process.
FROM_OUTSIDE = frozenset({"busy", "zone", "copies", *["stall"] * hasattr(signal, "SIGSTOP")})
FROM_OUTSIDE |= {"late"} if sys.platform == "linux" else set()
IN_GO = frozenset({"pause", "times", "race", "cpus"})
IN_NODE = frozenset({"pause", "clock", "cross", "random"})
IN_PYTHON = frozenset(KINDS) - {"busy", "stall", "late", "race", "cpus", "random"}
NEED_THE_MACHINE = {"busy", "stall", "late", "copies"}  # no other run may overlap with theirs
DEPEND_ON_SPEED = {"pause", "cross", "race", "cpus", "tick", *NEED_THE_MACHINE}


def read_changes(texts: Iterable[str]) -> tuple[str, ...]:
    changes = tuple(texts)
    for change in changes:
        kind, _, value = change.partition("=")
        if kind not in KINDS:
            raise BadInput(f"{change!r} is not a change; it begins with one of {', '.join(KINDS)}")
        if not re.fullmatch(KINDS[kind][0], value, re.ASCII) or not _is_a_moment(kind, value):
            raise BadInput(f"{change!r} is not a change; write it like {kind}={KINDS[kind][1]}")
    if value_of("cross", changes) and not value_of("clock", changes):
        raise BadInput("cross=... needs a clock=... to cross")
    return changes


def kind_named(change: str) -> str:
    return change.partition("=")[0]


def value_of(kind: str, changes: Iterable[str]) -> str:
    """Return the value of the last change of this kind, or "" if there is none."""
    values = [change.partition("=")[2] for change in changes if kind_named(change) == kind]
    return values[-1] if values else ""


def _is_a_moment(kind: str, value: str) -> bool:
    try:
        return kind != "clock" or datetime.fromisoformat(value).year > 1970
    except ValueError:
        return False
