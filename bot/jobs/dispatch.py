"""Maps each job of the catalog to its function, and runs tasks. mypy checks the arguments."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Concatenate

from bot.errors import DryRun
from bot.jobs import (
    catalog,
    old_secrets,
    pull_comments,
    repositories,
    retention,
    timers,
    verdicts,
    verifications,
)
from bot.jobs.catalog import Arguments, Job
from bot.jobs.commands import answer, replies
from bot.jobs.context import Bot
from bot.jobs.digest import status_issue, totals, weekly
from bot.jobs.excuses import check, edits
from bot.jobs.intake import recovery, results, runs, uploads
from bot.jobs.issues import closed_by_people, closed_when_quiet
from bot.jobs.posts import create_once, publish
from bot.jobs.skips import fix_checks, probes, sync
from bot.jobs.survey import backfill, old_skip_probes, status_section
from bot.jobs.trials import progress, suspects
from bot.queue.tasks import Task
from bot.store.tables.repositories import Repository

log = logging.getLogger(__name__)

FUNCTIONS: dict[str, Callable[..., None]] = {}


def _for_repository(
    job: Job[Arguments], function: Callable[Concatenate[Bot, Repository, Arguments], None]
) -> None:
    FUNCTIONS[job.name] = function


def _for_server(job: Job[Arguments], function: Callable[Concatenate[Bot, Arguments], None]) -> None:
    FUNCTIONS[job.name] = function


_for_repository(catalog.read_workflow_run, runs.read_workflow_run)
_for_repository(catalog.read_build, runs.read_build)
_for_server(catalog.check_upload, uploads.check_upload)
_for_repository(catalog.trust_merged_pull, results.trust_merged_pull)
_for_server(catalog.recover_deliveries, recovery.recover_deliveries)
_for_repository(catalog.recover_runs, recovery.recover_runs)
_for_repository(catalog.review, verdicts.review)
_for_repository(catalog.review_tracked, verdicts.review_tracked)
_for_repository(catalog.recount, verdicts.recount)
_for_repository(catalog.review_closed, verdicts.review_closed)
_for_repository(catalog.close_quiet, closed_when_quiet.close_quiet)
_for_repository(catalog.open_and_follow_up, verdicts.open_and_follow_up)
_for_repository(catalog.follow_up, verdicts.follow_up)
_for_repository(catalog.comment_on_pull, pull_comments.comment_on_pull)
_for_repository(catalog.link_push_runs, pull_comments.link_push_runs)
_for_repository(catalog.update_check, check.update_check)
_for_repository(catalog.update_pending_checks, check.update_pending_checks)
_for_repository(catalog.note_edits, edits.note_edits)
_for_repository(catalog.publish, publish.publish)
_for_repository(catalog.close_double, create_once.close_double)
_for_repository(catalog.delete_double, create_once.delete_double)
_for_repository(catalog.follow_issue, closed_by_people.follow_issue)
_for_repository(catalog.follow_issues, closed_by_people.follow_issues)
_for_repository(catalog.sync_skips, sync.sync_skips)
_for_repository(catalog.probe, probes.probe)
_for_repository(catalog.read_probe, probes.read_probe)
_for_repository(catalog.check_fix, fix_checks.check_fix)
_for_repository(catalog.read_fix_check, fix_checks.read_fix_check)
_for_repository(catalog.verify_pull, verifications.verify_pull)
_for_repository(catalog.read_verification, verifications.read_verification)
_for_repository(catalog.run_trial, progress.run_trial)
_for_repository(catalog.watch_trials, progress.watch_trials)
_for_repository(catalog.rerun_new_suspects, suspects.rerun_new_suspects)
_for_repository(catalog.rerun_suspects, suspects.rerun_suspects)
_for_repository(catalog.answer_comment, answer.answer_comment)
_for_repository(catalog.reply_with_trial, replies.reply_with_trial)
_for_repository(catalog.backfill, backfill.backfill)
_for_repository(catalog.survey, status_section.survey)
_for_repository(catalog.write_findings, status_section.write_findings)
_for_repository(catalog.track_old_skips, old_skip_probes.track_old_skips)
_for_repository(catalog.update_status_issue, status_issue.update_status_issue)
_for_repository(catalog.post_digest, weekly.post_digest)
_for_server(catalog.follow_installation, repositories.follow_installation)
_for_server(catalog.follow_installations, repositories.follow_installations)
_for_server(catalog.look_for_installations, repositories.look_for_installations)
_for_repository(catalog.refresh, repositories.refresh)
_for_repository(catalog.forget_old_counts, totals.forget_old_counts)
_for_repository(catalog.clean_old_secrets, old_secrets.clean_old_secrets)
_for_server(catalog.prune_all, retention.prune_all)
_for_server(catalog.prune, retention.prune)
_for_server(catalog.fire_timers, timers.fire_timers)


def perform(bot: Bot, task: Task) -> None:
    """Run a task. One from a webhook also has `seen_as`: its repository's name and installation."""
    function, args = FUNCTIONS[task.job], dict(task.args)
    seen_as = args.pop("seen_as", None)
    try:
        if catalog.JOBS[task.job].for_repository:
            repositories.run_for(bot, task.repository, seen_as, partial(function, bot, **args))
        else:
            function(bot, **args)
    except DryRun as write:
        log.info("dry run: would %s", write)
