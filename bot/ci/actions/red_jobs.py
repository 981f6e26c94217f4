"""Find the failed jobs that are allowed to fail, or that depend on another failed job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from bot.ci.provider import RED
from bot.errors import BadInput
from bot.github.actions_values import WorkflowJob, WorkflowRun
from bot.github.errors import Forbidden, Rejected, TooLarge
from bot.github.repo import Repo
from bot.workflows.jobs import MAX_BYTES, Leg, leg_named, legs_of


@dataclass
class RedJobs:
    """The ids of the failed jobs that are optional, and of those that follow another."""

    optional: set[int] = field(default_factory=set)  # `continue-on-error`
    following: set[int] = field(default_factory=set)  # `needs` a red job, with `if: always()`


def red_jobs(repo: Repo, attempt: WorkflowRun, jobs: Sequence[WorkflowJob], commit: str) -> RedJobs:
    """Classify an attempt's failed jobs, using the workflow file at `commit`."""
    red = [job for job in jobs if job.conclusion in RED]
    if attempt.conclusion == "success":
        return RedJobs(optional={job.id for job in red})
    if len(red) < 2:  # it made the run red by itself
        return RedJobs()
    legs = _legs(repo, attempt.path, commit)
    known = {job.id: leg for job in red if (leg := leg_named(legs, job.name))}
    optional = {id for id, leg in known.items() if leg.is_optional}
    blocking = [leg for id, leg in known.items() if id not in optional]
    following = {id for id, leg in known.items() if any(map(leg.waits_for, blocking))}
    return RedJobs(optional, following)


def _legs(repo: Repo, path: str, commit: str) -> list[Leg]:
    try:
        return legs_of(path, cache(lambda path: repo.git.file(path, commit, limit=MAX_BYTES)))
    except (BadInput, Forbidden, Rejected, TooLarge):
        return []
