"""Define the runner's shared types: its settings, a run's plan and result, and its exceptions."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import Any, Protocol

from bot.config.repository import Config
from bot.errors import BadInput
from bot.model.results import Seed
from bot.model.trials import Problem

COMMAND = "command"  # the runner that fills in `rerun.command`, for any framework


class Isolate(StrEnum):
    NONE = "none"
    FORK = "fork"
    PROCESS = "process"


@dataclass(frozen=True)
class Launch:
    """How the project's own command started a runner, as a hook saw it from inside."""

    runner: str
    words: tuple[str, ...]
    folder: Path
    environment: Mapping[str, str]
    details: Mapping[str, Any]  # whatever else the hook for that language knows


class Clock(Protocol):
    """The part of `Processes` that waiting needs."""

    def check(self) -> None: ...

    def clock_stopped(self) -> AbstractContextManager[None]: ...


class ProjectCommand(Protocol):
    """The project's own test command, while it runs. See project_command.py."""

    words: tuple[str, ...]
    used: Launch | None

    def launches(self, clock: Clock) -> Iterator[Launch]: ...

    def unreached(self, error: "CannotRun | None") -> "CannotRun": ...


@dataclass(frozen=True)
class Setup:
    """Where and how tests are run."""

    folder: Path
    config: Config
    timeout: float
    python: str | None = None
    runner: str | None = None  # a key of `choose_driver.DRIVERS`
    isolate: Isolate | None = None  # None: fork, unless that would spoil the seeds
    binaries: tuple[str, ...] = ()
    framework: str = ""  # these two as CI named them
    file: str | None = None
    pinned: tuple[Seed, ...] = ()
    runs: int = 1  # how many are expected
    whole_suite: bool = False  # the tests around it will be needed too
    takes_its_time: bool = False  # nobody waits, so more runs get a process of their own
    lifted: bool = False  # a skip marker was lifted, perhaps after the build
    changes: tuple[str, ...] = ()  # forced on every run; see changes.py
    diagnosing: bool = False  # runs are watched, and kept from the network
    hosts: tuple[str, ...] = ()  # those that they may reach all the same
    program: str = "flakybot"  # as a reproduce command should call us
    random: Random = field(default_factory=Random)
    command: ProjectCommand | None = None  # the project's own, which starts the runner
    launch: Launch | None = None  # the runner of that command which the driver starts from

    @property
    def environment(self) -> Mapping[str, str]:
        return self.launch.environment if self.launch else os.environ


@dataclass(frozen=True)
class RunPlan:
    """One run to make. The driver draws whatever seeds are not pinned."""

    pinned: tuple[Seed, ...] = ()
    earlier: tuple[str, ...] = ()  # tests to run first; a bare file is only imported
    isolated: bool = False  # even under `--isolate none`
    whole_suite: bool = False  # import every test module, as a full run does
    more: int = 0  # how many of the same will be asked for next, with nothing between
    fresh: bool = False  # in a new process that does not fork
    plain: bool = False  # and with no seed of ours either: as its own runner would run it
    patience: float | None = None  # a shorter timeout, after which an earlier test counts as slow
    changes: tuple[str, ...] = ()
    from_start: bool = False  # the changes apply to its imports too
    observe: tuple[str, ...] = ()  # what is costly to note: `sites`, `state`, `ran`, `outcomes`
    # A file, the source to run in its place, and the files outside the project that it may write.
    fault: tuple[str, str, Sequence[str]] | None = None
    sweep: float = 0  # seconds for which to try one seed after another, in a single fork
    when_ready: Callable[[], object] = lambda: None  # called just before the test starts

    @property
    def is_ordinary(self) -> bool:
        """Whether it is just one more run of a count, with a fresh seed and no company."""
        special = (self.pinned, self.earlier, self.isolated, self.fresh, self.plain, self.changes)
        return not any(special)


@dataclass(frozen=True)
class Execution:
    outcome: str  # passed, skipped, failed, crash or timeout
    seeds: tuple[Seed, ...] = ()
    message: str = ""
    excerpt: str = ""
    case: str = ""  # the case that failed, or the earlier test in which the process died
    seen: Mapping[str, Any] = field(default_factory=dict)  # see plugin/forcing.py

    @property
    def failed(self) -> bool:
        return self.outcome not in ("passed", "skipped")


class CannotRun(BadInput):
    def __init__(self, problem: Problem, detail: str, candidates: Sequence[str] = ()) -> None:
        self.problem, self.detail, self.candidates = problem, detail, tuple(candidates)
        self.listed: Sequence[str] = ()  # all that the runner has, if the name is none of them
        named = ", ".join(candidates[:10])
        if len(candidates) > 10:
            named += f" and {len(candidates) - 10:,} more"
        ending = f"; did you mean {named}?" if problem is Problem.UNKNOWN else f": {named}"
        super().__init__(detail + ending * bool(candidates))


class Recount(Exception):
    """Raised to restart a count whose runs shared processes, which may have changed results."""


class Stopped(Exception):
    """Raised on Ctrl-C, or at the end of the time budget."""
