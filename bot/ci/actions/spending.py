"""Decide which logs and artifacts to download, given the API rate limit that is left."""

import hashlib
import re
from collections.abc import Iterable
from datetime import timedelta

from bot.ci.actions.jobs import JobFindings
from bot.ci.provider import RED, Thrift
from bot.github.actions_values import Artifact, WorkflowRun
from bot.github.budget import Need
from bot.github.repo import Repo

LOG_LAG = timedelta(seconds=60)  # after a run's end, a missing log may still come
_PASSING = re.compile(r"[0-9a-f]{7,}|\d{4,}|attempt.?\d+")  # commits, run numbers and dates


def source_of_job(found: JobFindings) -> str:
    """Return a hash of the job's name and steps, by which to remember whether it has tests.

    The steps are included so that a job that gains a test step is read again at once.
    """
    return _digest("job", found.name, *(step.name for step in found.job.steps))


def source_of_artifact(attempt: WorkflowRun, artifact: Artifact) -> str:
    return _digest("artifact", attempt.path, _PASSING.sub("", artifact.name))


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:20]


class Spending:
    def __init__(self, repo: Repo, attempt: WorkflowRun, thrift: Thrift | None) -> None:
        self._repo, self._attempt, self._thrift = repo, attempt, thrift

    @property
    def has_just_ended(self) -> bool:
        return bool(self._thrift and self._thrift.now - self._attempt.updated_at < LOG_LAG)

    @property
    def has_calls_for_red(self) -> bool:
        return not self._thrift or self._repo.has_calls_for(Need.RED)

    def need_of(self, found: JobFindings) -> Need:
        if found.job.conclusion == "failure" or found.timed_out or self._attempt.attempt > 1:
            return Need.RED
        return Need.AWAITED if self._thrift and self._thrift.is_awaited(found.name) else Need.GREEN

    def can_pay_for(self, jobs: Iterable[JobFindings]) -> bool:
        """Return whether enough API calls are left for the most urgent of these jobs."""
        has_room = self._repo.has_calls_for
        return (
            not self._thrift or has_room(Need.GREEN) or any(map(has_room, map(self.need_of, jobs)))
        )

    def is_testless(self, source: str, found: JobFindings | None = None) -> bool:
        """Return whether to skip a job or artifact because it has never held tests.

        A red job and a retry are always read.
        """
        is_news = self._attempt.attempt > 1 or (found and found.job.conclusion in RED)
        return bool(self._thrift and not is_news and source in self._thrift.testless)
