"""The passes that make GitHub match the database, each an ordered list of steps.

After a CI run has been stored, `REPOSITORY` judges its tests and decides what the issues should
say, `PUBLISH` sends that, and `SOURCE` opens any pull request. No job has to remember to queue
them: after every change `queue_due_passes` asks the steps, as steps.py describes.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from bot.github.budget import Need
from bot.jobs import catalog, rates, repositories, retention, skip_sync, verdicts
from bot.jobs.context import Bot
from bot.jobs.digest import slack, status_issue, weekly
from bot.jobs.excuses import check
from bot.jobs.intake import recovery
from bot.jobs.issues import closed_when_quiet, incidents, locating, new_issues, updates
from bot.jobs.posts import closed_by_people, sending
from bot.jobs.schedules import DAY, HOUR, QUARTER_HOUR, WEEK, at_digest_time, every, while_busy
from bot.jobs.skips import probes, proposals
from bot.jobs.snapshot import Snapshot
from bot.jobs.steps import Step, always, make_due, plan_steps, run_steps
from bot.jobs.survey import backfill, old_skip_probes, status_section
from bot.jobs.trials import progress, rehearsals, suspects
from bot.store.tables.repositories import Repository


def _on_a_server(work: Callable[[Snapshot], object]) -> Callable[[Snapshot], object]:
    """For a step that makes up for lost webhooks. `sync` has no App, and looks each time anyway."""
    return lambda snapshot: snapshot.settings.registered and work(snapshot)


# Step(what to run, what work it has, when to run again, the calls that it leaves to others)
REPOSITORY = (
    Step(verdicts.review_new_results, verdicts.new_results),
    Step(verdicts.review_tracked_tests, verdicts.has_tracked_tests, every(DAY)),
    Step(rates.recount_rates, rates.has_counts, every(DAY)),
    Step(incidents.report_incidents, incidents.incidents_seen, while_busy(HOUR)),
    Step(probes.read_probes, probes.ended_probes),
    Step(closed_when_quiet.close_quiet_issues, closed_when_quiet.quiet_tests, every(DAY)),
    Step(old_skip_probes.track_old_skips, old_skip_probes.old_skips_left, every(HOUR)),
    Step(new_issues.open_issues, new_issues.tests_without_issue, every(HOUR)),
    Step(probes.start_probes, probes.skipped_tests, every(DAY)),
    Step(suspects.rerun_suspects, suspects.recent_suspects, while_busy(HOUR)),
    Step(rehearsals.rehearse, rehearsals.unrehearsed_jobs, while_busy(HOUR), Need.UPKEEP),
    Step(progress.queue_trials, progress.unfinished_trials, every(QUARTER_HOUR)),
    Step(check.queue_pending_checks, check.has_pending_checks, every(QUARTER_HOUR)),
    Step(locating.locate_held_tests, locating.unsought_tests, every(DAY), Need.UPKEEP),
    Step(updates.update_issues, updates.outdated_issues),
    Step(status_section.write_findings, status_section.findings_inputs, every(WEEK), Need.UPKEEP),
    Step(status_issue.update_status_issue, status_issue.status_news, while_busy(HOUR)),
)
PUBLISH = (
    Step(
        closed_by_people.follow_issues,
        _on_a_server(closed_by_people.may_have_issues),
        while_busy(6 * HOUR),
        Need.UPKEEP,
    ),
    Step(weekly.post_digest, weekly.digest_due, at_digest_time, Need.UPKEEP),
    Step(sending.send_posts, sending.due_posts, every(HOUR)),
    Step(slack.send_to_slack, slack.unsent_digest, every(HOUR)),
)
SOURCE = (Step(skip_sync.sync_skips, skip_sync.skips_to_sync, every(DAY)),)
CATCH_UP = (
    Step(repositories.follow_default_branch, _on_a_server(always), every(DAY), Need.UPKEEP),
    Step(
        recovery.recover_runs,
        _on_a_server(repositories.is_configured),
        while_busy(HOUR),
        Need.RUN_LOGS,
    ),
    Step(backfill.read_past_runs, backfill.past_runs_left, every(QUARTER_HOUR), Need.PAST),
    Step(status_section.survey, status_section.survey_inputs, every(WEEK), Need.UPKEEP),
)
PRUNE = (Step(retention.delete_old_rows, always, every(DAY), inactive_too=True),)

PASSES = (
    (catalog.update_repository(), REPOSITORY),
    (catalog.publish(), PUBLISH),
    (catalog.update_source(), SOURCE),
    (catalog.catch_up(), CATCH_UP),
    (catalog.prune(), PRUNE),
)


def queue_due_passes(bot: Bot, repository_id: int) -> None:
    """Queue each pass that has a step due, if the repository has changed since last time."""
    with bot.db.read() as session:
        repository = session.get(Repository, repository_id)
    if repository is None or not repository.changed:
        return
    with bot.db.change(repository_id) as (session, repository):
        due = plan_steps(bot, session, repository, chain(*(steps for _, steps in PASSES)))
        tasks = [task for task, steps in PASSES if any(step.name in due for step in steps)]
        # Before the commit, so that `changed` is cleared only once the tasks are stored.
        bot.queue.put(*(replace(task, repository=repository_id) for task in tasks))
        repository.changed = False


def update_repository(bot: Bot, repository: Repository, recount: bool = False) -> None:
    if recount:
        rates.recount_rates(bot, repository, after_late_runs=True)
    run_steps(bot, repository, REPOSITORY)


def publish(bot: Bot, repository: Repository, changed_issue: int | None = None) -> None:
    if changed_issue:
        closed_by_people.follow_issue(bot, repository, changed_issue)
    run_steps(bot, repository, PUBLISH)


def update_source(
    bot: Bot,
    repository: Repository,
    changed: bool = False,
    files_moved: bool = False,
    ci_changed: bool = False,
    reopened: int | None = None,
) -> None:
    """`changed`: GitHub has announced a push, or a change to the repository or to a proposal."""
    if changed:
        with bot.change(repository) as (session, row):
            row.files_listed &= not files_moved
            make_due(session, row, skip_sync.sync_skips)
            if ci_changed:
                make_due(session, row, status_section.survey)
        repositories.refresh(bot, repository)
    if reopened:
        proposals.revive(bot, repository, reopened)
    run_steps(bot, repository, SOURCE)


def catch_up(bot: Bot, repository: Repository) -> None:
    run_steps(bot, repository, CATCH_UP)


def prune(bot: Bot, repository: Repository) -> None:
    run_steps(bot, repository, PRUNE)
