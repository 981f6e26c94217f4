"""Why and how the bot has CI run failed jobs again: unasked for known flakes, or on `retry`."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlmodel import delete

from bot.ci.jenkins.server import Refused
from bot.ci.provider import CiRun, MayHaveStarted, PullCheck, StillRunning
from bot.ci.providers import PROVIDERS
from bot.errors import DryRun, RetryLater
from bot.github.errors import Forbidden, NotFound, Rejected
from bot.jobs.context import Bot
from bot.jobs.intake.runs import read_run
from bot.model.runs import Origin
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import Rebuild
from bot.triage.pulls import SortedFailures

log = logging.getLogger(__name__)

REFUSALS = (Forbidden, NotFound, Rejected, Refused)


@dataclass(frozen=True)
class Retried:
    checks: Sequence[PullCheck]
    how: str  # started, running, unknown or refused
    why: str = ""


def can_retry(origin: Origin) -> bool:
    return origin.provider in PROVIDERS


def retry_flakes(bot: Bot, repository: Repository, found: SortedFailures) -> list[Origin]:
    """Re-run the failed jobs of each run whose first attempt only known flakes made red.

    Returns a job of each run that is running again. The merge queue waits for no re-run.
    """
    retried = []
    for origin in found.runs_with_only_flakes if repository.config.pull_requests.retry else ():
        if origin.attempt > 1 + origin.waited or origin.in_queue or not can_retry(origin):
            continue
        try:
            _retry_once(bot, repository, origin)
        except DryRun as write:
            log.info("dry run: would %s", write)
        except REFUSALS as error:
            log.warning("A flaky run of %s could not be retried: %s", repository.full_name, error)
            continue
        retried.append(origin)
    return retried


def _retry_once(bot: Bot, repository: Repository, origin: Origin) -> None:
    run = CiRun(provider=origin.provider, id=origin.run, attempt=origin.attempt, url=origin.url)
    ci = bot.ci(repository, run.provider)
    if (was_retried := ci.was_retried(run)) is None:
        _rebuild_once(bot, repository, run, run.id)
    elif not was_retried:
        ci.retry(run)


def _rebuild_once(bot: Bot, repository: Repository, run: CiRun, key: str) -> bool:
    """Retry a run, or return False if one is recorded under `key`. Jenkins cannot be asked."""
    if repository.config.dry_run:
        raise DryRun(f"rebuild {run.url}")
    with bot.change(repository) as (session, _):
        if session.get(Rebuild, (repository.id, key)):
            return False
        session.add(Rebuild(repository_id=repository.id, run=key))
    try:
        bot.ci(repository, run.provider).retry(run)
    except MayHaveStarted:
        raise
    except (RetryLater, *REFUSALS):  # nothing has started
        with bot.change(repository) as (session, _):
            session.exec(delete(Rebuild).filter_by(repository_id=repository.id, run=key))
        raise
    return True


def retry_checks(
    bot: Bot,
    repository: Repository,
    chosen: Iterable[PullCheck],
    every: Sequence[PullCheck],
    comment: int,
) -> list[Retried]:
    """Re-run the checks that a person has `chosen` among `every` one of a pull request."""
    by_run: dict[CiRun, list[PullCheck]] = {}
    for check in dict.fromkeys(chosen):
        by_run.setdefault(check.run, []).append(check)
    outcomes = []
    for run, group in by_run.items():
        red = [check for check in every if check.run == run and check.red]
        try:
            outcomes += _retry_group(bot, repository, group, red, comment)
        except MayHaveStarted as error:  # a second build could cost hours
            outcomes.append(Retried(group, "unknown", str(error)))
        except REFUSALS as error:
            outcomes.append(Retried(group, "refused", str(error)))
    return outcomes


def _retry_group(
    bot: Bot, repository: Repository, group: list[PullCheck], red: list[PullCheck], comment: int
) -> list[Retried]:
    """Retry checks of one run. GitHub takes one job or all failed ones, then none until it ends."""
    if any(check.running for check in group):
        return [Retried(group, "running")]
    first, ci = group[0], bot.ci(repository, group[0].run.provider)
    with suppress(StillRunning):  # read it now: a re-run can take the artifacts with it
        read_run(bot, repository, first.run)
    only_one = first.job and group != red and sum(check.red for check in group) < 2
    if ci.retries_single_jobs:
        ci.retry(first.run, first.job if only_one else None)
    elif not _rebuild_once(bot, repository, first.run, f"{comment}:{first.url}"):
        raise MayHaveStarted("flakybot was restarted")
    started = [first] if only_one else red if ci.retries_single_jobs else group
    waiting = [check for check in group if check not in started]
    return [Retried(started, "started"), *([Retried(waiting, "running")] if waiting else [])]
