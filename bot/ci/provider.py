"""Define `Provider`, the interface that each CI system implements, and the values it uses.

providers.py lists the implementations.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Protocol

from bot.config.repository import Config
from bot.errors import RetryLater
from bot.github.repo import Repo
from bot.github.values import Pull, RepoInfo
from bot.model.results import Report
from bot.model.runs import Origin
from bot.model.trials import Answer, Request, TrialState
from bot.settings import Settings

RED = ("failure", "timed_out", "cancelled", "error")  # conclusions of jobs, and commit statuses

# Given a run's id: each attempt of it that has been read, with the ids of its artifacts.
AlreadyRead = Callable[[str], Mapping[int, Sequence[int]]]


@dataclass(frozen=True, kw_only=True)
class CiAccess:
    """What a provider works with, for one repository."""

    settings: Settings
    info: RepoInfo
    config: Config
    repo: Callable[..., Repo]  # takes a check to make just before each write; see `Bot.repo`
    login: Callable[[], str]  # the App's
    now: Callable[[], datetime]


@dataclass(frozen=True, kw_only=True)
class CiRun:
    """One attempt of a workflow run or a build. Actions goes by its id, Jenkins by its address."""

    provider: str
    id: str = ""
    attempt: int = 1
    url: str = ""
    commit: str = ""
    event: str = ""  # what started it, where that is known


@dataclass(frozen=True, kw_only=True)
class Thrift:
    """Hints that let a provider save API calls. Without them, everything is read."""

    now: datetime
    testless: Collection[str]  # sources that have never held a test, and need no look yet
    is_awaited: Callable[[str], bool]  # whether a verdict waits for a job's next green run


@dataclass
class Collected:
    """The results of a `CiRun`: one run for each job that ran tests or went red."""

    attempt: tuple[str, str, int]  # provider, run and attempt
    runs: list[tuple[Origin, Report]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    artifact_ids: list[int] = field(default_factory=list)
    sources: dict[str, bool] = field(default_factory=dict)  # jobs and artifacts: had it tests?
    left_out: int = 0  # jobs that did not fail, of which something was not read for want of calls
    may_appear: bool = False  # something that should exist was not found, perhaps only for now


@dataclass(frozen=True)
class PullCheck:
    """A line among a pull request's checks: a job of a workflow run, or a build's status."""

    name: str
    red: bool
    running: bool
    url: str
    run: CiRun
    job: int | None = None  # its id, where it can be retried by itself
    restarted_at: datetime | None = None  # where it runs, or ran, in a later attempt


class TrialOrder(Protocol):
    request: Request
    workflow: str  # its file, or the address of a Jenkins job
    labels: tuple[str, ...]
    job: str
    ordered_at: datetime
    queue_item: int | None


@dataclass(frozen=True)
class Started:
    run: int | None = None  # not known while it waits, or where the dispatch does not tell
    url: str = ""
    queue_item: int | None = None


@dataclass
class Ended:
    cancelled: bool
    seconds: float
    answers: list[Answer] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    given_up: bool = False  # it had not ended
    machine: tuple[tuple[str, ...], str] | None = None  # the labels and group that CI says it had


class StillRunning(Exception):
    """A run cannot be read yet, and its CI system may never announce that it has ended."""

    def __init__(self, url: str, started_at: datetime) -> None:
        self.url, self.started_at = url, started_at


class MayHaveStarted(RetryLater):
    """A retry got no answer, and the CI system cannot be asked whether it took effect."""


class CannotGoOn(Exception):
    """The trial ends here. The message says why."""

    def __init__(self, state: TrialState, why: str = "") -> None:
        super().__init__(why)
        self.state = state


class Provider(Protocol):
    retries_single_jobs: ClassVar[bool]  # otherwise a retry repeats the whole run
    announces_trials: ClassVar[bool]  # a webhook tells when one ends; otherwise it is polled

    def __init__(self, access: CiAccess) -> None: ...

    def read(self, run: CiRun, already: AlreadyRead, thrift: Thrift) -> Collected | None:
        """Fetch a run's results. Return None if there is nothing to store, as for a repeat."""

    def checks(self, pull: Pull, pushes_too: bool) -> Iterable[PullCheck]:
        """Return the latest checks of a pull request's head."""

    def was_retried(self, run: CiRun) -> bool | None:
        """Return whether a later attempt exists, or None if the CI system cannot tell."""

    def retry(self, run: CiRun, job: int | None = None) -> None:
        """Run its failed jobs again, or this one job."""

    def can_run_trials(self) -> bool:
        """Return whether the repository's rerun workflow or job exists and is enabled."""

    def start_trial(self, trial: TrialOrder, claim: Callable[[], None]) -> Started:
        """Start a trial in CI. `claim` is called just before, and can stop it by raising."""

    def find_trial(self, trial: TrialOrder) -> Started | None:
        """Find the trial's run, after a start whose outcome is not known."""

    def end_of_trial(self, trial: TrialOrder, run: int, give_up: bool) -> Ended | None:
        """Return the trial's outcome, or None while it runs.

        With `give_up`, stop waiting, cancel it where possible, and return what there is.
        """
