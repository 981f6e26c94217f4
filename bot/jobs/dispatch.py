"""Run a task with its job's function, then queue the passes that its changes have made due."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Concatenate

from bot.errors import DryRun
from bot.jobs import catalog, passes, pull_requests, repositories, trial_results
from bot.jobs.catalog import Arguments, Job
from bot.jobs.commands import answer
from bot.jobs.context import Bot
from bot.jobs.excuses import check
from bot.jobs.intake import recovery, runs, uploads
from bot.jobs.posts import create_once
from bot.jobs.timers import wake_changed
from bot.jobs.trials import progress
from bot.queue.tasks import Lane, Task
from bot.store.tables.repositories import Repository

log = logging.getLogger(__name__)

FOR_A_REPOSITORY: dict[str, Callable[..., None]] = {}
FOR_THE_SERVER: dict[str, Callable[..., None]] = {}


# These two let mypy check each function's arguments against the catalog.
def _for_a_repository(
    job: Job[Arguments], function: Callable[Concatenate[Bot, Repository, Arguments], None]
) -> None:
    FOR_A_REPOSITORY[job.name] = function


def _for_the_server(
    job: Job[Arguments], function: Callable[Concatenate[Bot, Arguments], None]
) -> None:
    FOR_THE_SERVER[job.name] = function


_for_a_repository(catalog.read_workflow_run, runs.read_workflow_run)
_for_a_repository(catalog.read_build, runs.read_build)
_for_a_repository(catalog.answer_comment, answer.answer_comment)
_for_a_repository(catalog.update_repository, passes.update_repository)
_for_a_repository(catalog.publish, passes.publish)
_for_a_repository(catalog.remove_double, create_once.remove_double)
_for_a_repository(catalog.update_source, passes.update_source)
_for_a_repository(catalog.catch_up, passes.catch_up)
_for_a_repository(catalog.prune, passes.prune)
_for_a_repository(catalog.update_pull, pull_requests.update_pull)
_for_a_repository(catalog.update_check, check.update_check)
_for_a_repository(catalog.update_trial, trial_results.update_trial)
_for_a_repository(catalog.collect_trials, progress.collect_trials)
_for_the_server(catalog.check_upload, uploads.check_upload)
_for_the_server(catalog.update_installations, repositories.update_installations)
_for_the_server(catalog.recover_deliveries, recovery.recover_deliveries)


def perform(bot: Bot, task: Task) -> None:
    try:
        _call(bot, task)
    except DryRun as write:
        log.info("dry run: would %s", write)
    finally:
        if task.repository:
            passes.queue_due_passes(bot, task.repository)
        else:
            wake_changed(bot)


def _call(bot: Bot, task: Task) -> None:
    args = dict(task.args)
    seen_as = args.pop("seen_as", None)  # from a webhook: the repository's name and installation
    if task.job in FOR_THE_SERVER:
        FOR_THE_SERVER[task.job](bot, **args)
        return
    work = partial(FOR_A_REPOSITORY[task.job], bot, **args)
    # A background pass reads the config as one of its steps, when GitHub's limit allows.
    repositories.run_for(bot, task.repository, seen_as, work, as_is=task.lane is Lane.BACKGROUND)
