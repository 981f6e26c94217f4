"""Find the settings that replace one that has stopped running, as when a job is renamed."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from bot.triage.index import Index
from bot.triage.places import may_share_a_platform
from bot.triage.records import Record

LONG_GONE = timedelta(days=14)
_HABIT = 10  # runs, which show how long a setting may pause


def successors(index: Index, setting: str) -> list[str]:
    """Return the settings that began when this one stopped, or else those that long outlived it.

    Empty while it may still run. Settings on its platform are preferred.
    """
    if setting not in index.successors:
        index.successors[setting] = _find_successors(index, setting)
    return index.successors[setting]


def _find_successors(index: Index, setting: str) -> list[str]:
    if not (line := _line(index, setting)):
        return []
    last = line[-1]
    pauses = (b.began - a.began for a, b in pairwise(line[-_HABIT:]))
    overdue = last.began + 2 * max(pauses, default=timedelta())
    names = (
        index.default.lists if last.on_default else {*index.default.lists, *index.proposed.lists}
    )
    lines = {name: _line(index, name) for name in sorted(names)}
    going = {name: runs for name, runs in lines.items() if runs[-1].began > overdue}
    alike = [
        name for name, runs in going.items() if may_share_a_platform(runs[-1].origin, last.origin)
    ]
    if new := [name for name in alike if going[name][0].began > last.began]:
        return new
    outlived = [name for name, runs in going.items() if runs[-1].began > last.began + LONG_GONE]
    return [name for name in outlived if name in alike] or outlived


def _line(index: Index, setting: str) -> Sequence[Record]:
    return index.default[setting] or index.proposed[setting]
