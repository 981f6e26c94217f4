"""Jobs by name: how one is declared, asked for and run."""

import importlib
import logging
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from bot.queue.tasks import Lane, Task

if TYPE_CHECKING:
    from bot.jobs.context import Bot

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., None])

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)


class DryRun(Exception):
    """A write that `dry_run` stopped. The message says what it was."""


@dataclass(frozen=True)
class Job:
    run: Callable[..., None]
    lane: Lane
    every: timedelta | None
    for_repository: bool


_jobs: dict[str, Job] = {}


def job(
    name: str, lane: Lane, *, every: timedelta | None = None, for_repository: bool = True
) -> Callable[[Function], Function]:
    """Declare `function(bot, repository, **args)`, or `function(bot, **args)`.

    With `every`, it also runs once in each such period (for each active repository), without args.
    """

    def declare(function: Function) -> Function:
        _jobs[name] = Job(function, lane, every, for_repository)
        return function

    return declare


@cache
def jobs() -> dict[str, Job]:
    package = importlib.import_module("bot.jobs")
    for module in pkgutil.walk_packages(package.__path__, "bot.jobs."):
        importlib.import_module(module.name)
    return _jobs


def task(
    name: str, repository: int = 0, /, *, id: str | None = None, delay: float = 0, **args: Any
) -> Task:
    lane = jobs()[name].lane
    return Task(job=name, args=args, lane=lane, repository=repository, id=id, delay=delay)


def perform(bot: "Bot", task: Task) -> None:
    """A webhook's task has the argument `seen_as`: its repository's name and installation."""
    chosen, args = jobs()[task.job], dict(task.args)
    seen_as = args.pop("seen_as", None)
    try:
        if chosen.for_repository:
            # The gate is a job's module like any other, and so cannot be imported from here.
            gate = importlib.import_module("bot.jobs.repositories")
            gate.run_for(bot, task.repository, seen_as, lambda one: chosen.run(bot, one, **args))
        else:
            chosen.run(bot, **args)
    except DryRun as write:
        log.info("dry run: would %s", write)
