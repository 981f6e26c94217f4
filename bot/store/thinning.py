"""Shrink a long history by replacing identical old green runs with one run and a count.

Triage reads failures, the runs next to them, and how often a test passed. So those are kept.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.model.results import Ending
from bot.model.runs import Run, Trust

FOLDED_WITHIN = timedelta(days=1)
GREENS_AFTER = 3  # on the default branch, which end a breakage
_DEFAULT, _OTHER = "d", "o"


def likeness_of(run: Run, has_failures: bool) -> str:
    """Return the run's branch kind. For a green run, add a hash by which equal ones are folded."""
    origin = run.origin
    line = _DEFAULT if origin.trust is Trust.DEFAULT else _OTHER
    if has_failures or origin.red or run.trouble or run.ending is not Ending.FINISHED:
        return line
    dots = (run.unnamed_passes, run.unnamed_skips, run.unnamed_in, run.file_sizes, run.marks)
    kind = (origin.trust, origin.cancelled, origin.target, run.stopped_early, dots)
    return line + hashlib.sha256(repr(kind).encode(errors="replace")).hexdigest()[:12]


class Outline(NamedTuple):
    """The columns of a stored run that thinning reads."""

    id: int
    job: str
    shard: str
    attempt: int
    pull_request: int | None
    finished_at: datetime
    likeness: str  # empty for a run of the first release
    ran_id: int
    env_id: int


@dataclass(slots=True)
class _Line:
    """One job's runs on the default branch, on one pull request, or on other branches."""

    last: int = 0  # the id of its last run, if that was folded
    folded_into: int = 0
    to_keep: int = 0
    at: datetime | None = None


def thinned(outlines: Iterable[Outline], most: int) -> dict[int, int]:
    """Return the ids to keep, each with how many runs it stands for. `outlines` come oldest first.

    Past `most`, the oldest go, red and green alike, so that no failure rate is skewed.
    """
    kept: dict[int, int] = {}
    lines: dict[object, _Line] = defaultdict(_Line)
    leaders: dict[object, tuple[int, datetime]] = {}
    for n, (id, job, shard, attempt, pull, at, likeness, ran, env) in enumerate(outlines, 1):
        on_default = likeness[:1] == _DEFAULT
        line, kind = lines[job, shard, on_default, pull], (job, shard, likeness, ran, env)
        leader, since = leaders.get(kind, (0, at))
        if len(likeness) < 2:
            if kept.get(line.folded_into, 0) > 1 and line.last:
                kept[line.folded_into] -= 1
                kept[line.last] = 1
            kept[id], line.last, line.to_keep = 1, 0, GREENS_AFTER if on_default else 1
        elif line.to_keep or attempt > 1 or leader not in kept or at - since >= FOLDED_WITHIN:
            kept[id], leaders[kind] = 1, (id, at)
            line.last, line.to_keep = 0, max(line.to_keep - 1, 0)
        else:
            kept[leader] += 1
            line.last, line.folded_into = id, leader
        line.at = at
        if n % most == 0:  # so that memory is bounded on the way too
            kept = _newest(kept, most)
            leaders = {
                kind: first for kind, first in leaders.items() if at - first[1] < FOLDED_WITHIN
            }
            live = (
                entry
                for entry in lines.items()
                if entry[1].at and at - entry[1].at < 7 * FOLDED_WITHIN
            )
            lines = defaultdict(_Line, live)
    return _newest(kept, most)


def _newest(kept: dict[int, int], most: int) -> dict[int, int]:
    return dict(list(kept.items())[-most:])
