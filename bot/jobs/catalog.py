"""The kinds of job, each with its lane and arguments. dispatch.py names the function that runs it.

Calling an entry gives a task for `Bot.enqueue`. Tasks are stored, so a change to a name or an
argument needs a rule in migrations/jobs.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec

from bot.queue.tasks import Lane, Task

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Job(Generic[Arguments]):
    lane: Lane
    declared: Callable[Arguments, None]

    @property
    def name(self) -> str:
        return self.declared.__name__

    def __call__(self, *_: Arguments.args, **arguments: Arguments.kwargs) -> Task:
        return Task(job=self.name, args=arguments, lane=self.lane)


JOBS: dict[str, Job[...]] = {}


def job(lane: Lane) -> Callable[[Callable[Arguments, None]], Job[Arguments]]:
    def declare(declared: Callable[Arguments, None]) -> Job[Arguments]:
        JOBS[declared.__name__] = entry = Job(lane, declared)
        return entry

    return declare


@job(Lane.FETCH)
def read_workflow_run(*, run: int, attempt: int, event: str = "", tries: int = 0) -> None:
    """Read one attempt of a finished workflow run."""


@job(Lane.FETCH)
def read_build(*, url: str, sha: str) -> None:
    """Read the Jenkins build that a commit status points at."""


@job(Lane.FETCH)
def check_upload(*, key: str) -> None:
    """Check an upload's claims against GitHub, and store its run."""


@job(Lane.DECIDE)
def answer_comment(*, comment: dict[str, Any]) -> None:
    """Carry out a comment's commands."""


@job(Lane.DECIDE)
def update_repository(*, recount: bool = False) -> None:
    """Judge the tests, order trials, and work out what the issues should say."""


@job(Lane.PUBLISH)
def publish(*, changed_issue: int | None = None) -> None:
    """Follow what people did to the bot's issues, and send the issues and comments that are due."""


@job(Lane.PUBLISH)
def remove_double(*, issue: int | None = None, comment: int | None = None) -> None:
    """Close an issue, or delete a comment, that was created twice."""


@job(Lane.PUBLISH)
def update_source(
    *,
    changed: bool = False,
    files_moved: bool = False,
    ci_changed: bool = False,
    reopened: int | None = None,
) -> None:
    """Read the config and the markers, and open, update or withdraw the bot's pull requests."""


@job(Lane.BACKGROUND)
def catch_up() -> None:
    """Look for what no webhook announced: pushes, runs, the past, old skips and set-up faults."""


@job(Lane.BACKGROUND)
def prune() -> None:
    """Delete a repository's rows that are past retention."""


@job(Lane.DECIDE)
def update_pull(*, number: int, changed: bool = False) -> None:
    """Bring a pull request's comments, retries and trials up to date."""


@job(Lane.DECIDE)
def update_check(*, head: str, rerun: bool = False) -> None:
    """Bring a commit's required check up to date."""


@job(Lane.FETCH)
def update_trial(*, trial: int) -> None:
    """Start a trial in the repository's CI, or collect its answers."""


@job(Lane.FETCH)
def collect_trials(*, run: int) -> None:
    """Look at the trials that a finished workflow run may belong to."""


@job(Lane.FETCH)
def update_installations(*, installation: int | None = None, added: Sequence[int] = ()) -> None:
    """Enrol and retire the repositories of one installation, or of all."""


@job(Lane.FETCH)
def recover_deliveries(*, restarted: bool = False) -> None:
    """Ask GitHub to send failed deliveries again."""
