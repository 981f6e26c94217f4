"""Define the survey of a repository: its existing skips and issues, and gaps in its set-up.

These values are stored, so a new field needs a default.
"""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class OldIssue:
    number: int
    title: str
    open: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class OldSkip:
    test: str
    path: str
    line: int
    reason: str = ""
    issue: int | None = None  # of this repository
    since: datetime | None = None  # when its line was last changed
    flaky: bool = False  # it calls itself so
    conditional: bool = False
    shared: bool = False  # it covers a class or a file


@dataclass(frozen=True, slots=True)
class RerunJob:
    """A job of the rerun workflow that runs tests."""

    version: str  # a hash of its text
    condition: str = ""  # its `if`, which says what CI jobs it is a copy of


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    commit: str = ""
    skips: tuple[OldSkip, ...] = ()  # those that people wrote
    own: tuple[OldSkip, ...] = ()  # flakybot's
    problem: str = ""  # why the list may be short
    rerun_jobs: tuple[RerunJob, ...] = ()  # none where the workflow is missing or cannot start


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that is missing from the set-up. templates/survey.md words each kind."""

    kind: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Readiness:
    """What is known about reruns in the CI jobs that run tests."""

    proven: tuple[str, ...] = ()  # the jobs in which a rehearsal passed
    untried: tuple[str, ...] = ()  # such as the other legs of their matrices
    gaps: tuple[Gap, ...] = ()
