"""Build the steps that reproduce a failure: what to check out, and how often to run the test."""

import math
import re

from bot.model.runs import Origin, Trust

# Git wants a name for the merge's commit, and a new machine has none.
_MERGE = "git -c user.name=flakybot -c user.email=flakybot@localhost merge --no-edit"

_REPEATS = (10, 20, 50, 100, 200, 500, 1000)
MOST_REPEATS = _REPEATS[-1]


def runs_to_fail(rate: float | None) -> int:
    """Return a round number of runs in which a test with this failure rate is 95% sure to fail."""
    if not rate:
        return 100
    needed = math.log(0.05) / math.log1p(-rate) if rate < 1 else 1
    return next((runs for runs in _REPEATS if runs >= needed), MOST_REPEATS)


def commits_of(origin: Origin) -> tuple[str, ...]:
    """Return the commit to check out, and then any to merge into it.

    CI tests a pull request in a merge commit that no branch holds, so its two parents stand for it.
    """
    if origin.trust == Trust.DEFAULT or not origin.head or origin.in_queue:
        return (origin.commit,) if origin.commit else ()
    return (origin.base, origin.head) if origin.base else (origin.head,)


def in_a_clone(command: str | None, origin: Origin) -> str | None:
    """Prefix `command` with the git steps that fetch the code that failed.

    A clone has the default branch already.
    """
    commits = commits_of(origin)
    are_whole = commits and all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits)
    if not command or origin.trust == Trust.DEFAULT or not are_whole:
        return command
    steps = [f"git fetch origin {' '.join(commits)}", f"git checkout --detach {commits[0]}"]
    return " &&\n".join([*steps, *(f"{_MERGE} {head}" for head in commits[1:]), command])
