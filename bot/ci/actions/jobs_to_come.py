"""Tell from its workflow file which jobs an unfinished run has yet to list."""

from collections.abc import Sequence
from functools import cache

from bot.ci.actions.jobs import workflow_name
from bot.errors import BadInput
from bot.github.actions_values import WorkflowJob, WorkflowRun
from bot.github.errors import REFUSALS
from bot.github.repo import Repo
from bot.workflows.jobs import MAX_BYTES, Leg, leg_named, legs_of


def jobs_to_come(repo: Repo, run: WorkflowRun, listed: Sequence[WorkflowJob]) -> set[str] | None:
    """Return every name that those jobs may get, or None if the file does not tell.

    A pull request runs the merge of two versions of the file, so both are read.
    """
    try:
        versions = [legs for ref in (run.head, None) if (legs := _legs(repo, run.path, ref))]
    except (BadInput, *REFUSALS):
        return None
    names = {name for legs in versions for leg in _unlisted(legs, listed) for name in leg.names}
    if not versions or any("${{" in name for name in names):
        return None
    return {f"{workflow_name(run)} / {name}" for name in names}


def _legs(repo: Repo, path: str, ref: str | None) -> list[Leg]:
    return legs_of(path, cache(lambda path: repo.git.file(path, ref, limit=MAX_BYTES)))


def _unlisted(legs: Sequence[Leg], listed: Sequence[WorkflowJob]) -> list[Leg]:
    left = list(legs)
    for job in listed:
        if leg := leg_named(left, job.name):
            left.remove(leg)
    return left
