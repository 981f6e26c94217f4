"""Every job: its stored name, lane, period and arguments. dispatch.py says what runs each.

Calling an entry gives a task for `Bot.enqueue`. Names and arguments are stored in the queue, so
each that was released must keep working. The docstrings make the table in docs/architecture.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, ParamSpec

from bot.queue.tasks import Lane, Task

Arguments = ParamSpec("Arguments")

QUARTER_HOUR, HOUR, DAY = timedelta(minutes=15), timedelta(hours=1), timedelta(days=1)
FETCH, DECIDE, PUBLISH = Lane.FETCH, Lane.DECIDE, Lane.PUBLISH


@dataclass(frozen=True)
class Job(Generic[Arguments]):
    name: str
    lane: Lane
    every: timedelta | None  # it also runs once in each such period, with no arguments
    for_repository: bool  # it runs for one active repository, as opposed to the whole server
    declared: Callable[Arguments, None]

    def __call__(self, *_: Arguments.args, **arguments: Arguments.kwargs) -> Task:
        return Task(job=self.name, args=arguments, lane=self.lane)


JOBS: dict[str, Job[...]] = {}


def job(
    name: str, lane: Lane, every: timedelta | None = None, for_repository: bool = True
) -> Callable[[Callable[Arguments, None]], Job[Arguments]]:
    def declare(declared: Callable[Arguments, None]) -> Job[Arguments]:
        JOBS[name] = entry = Job(name, lane, every, for_repository, declared)
        return entry

    return declare


@job("ingest", FETCH)
def read_workflow_run(*, run: int, attempt: int, event: str = "") -> None:
    """Read one attempt of a finished workflow run."""


@job("read-jenkins", FETCH)
def read_build(*, url: str, sha: str) -> None:
    """Read the Jenkins build that a commit status points at."""


@job("check-upload", FETCH, for_repository=False)
def check_upload(*, key: str) -> None:
    """Check an upload's claims against GitHub, and store its run."""


@job("trust-pull", DECIDE)
def trust_merged_pull(*, number: int) -> None:
    """Trust the runs of a fork's pull request, which has been merged."""


@job("recover-deliveries", FETCH, QUARTER_HOUR, for_repository=False)
def recover_deliveries(*, restarted: bool = False) -> None:
    """Ask GitHub to send failed deliveries again."""


@job("recover-runs", FETCH, HOUR)
def recover_runs() -> None:
    """Find the workflow runs whose delivery never came."""


@job("review", DECIDE, HOUR)
def review() -> None:
    """Judge the tests that new runs bear on, then queue all that is due."""


@job("look-again", DECIDE, DAY)
def review_tracked(*, config_changed: bool = False) -> None:
    """Judge every tracked test again, under today's config."""


# A job of its own, so that its first period begins at the upgrade.
@job("recount", DECIDE, DAY)
def recount(*, late: bool = False) -> None:
    """Count failure rates again after runs that came late, or after an upgrade."""


@job("look-for-relapse", DECIDE)
def review_closed(*, number: int) -> None:
    """Judge the tests of an issue whose closing was noticed late."""


@job("close-quiet", DECIDE, HOUR)
def close_quiet() -> None:
    """Close the issues of tests that have stayed green."""


@job("file-issues", DECIDE)
def open_and_follow_up(*, cause: str = "") -> None:
    """Give waiting tests an issue, then queue all that is due."""


@job("describe", DECIDE)
def follow_up() -> None:
    """Rewrite the issues that are out of date, then queue all that is due."""


@job("note-pull", DECIDE)
def comment_on_pull(*, number: int) -> None:
    """Tell a pull request which failures are known, and retry flakes."""


@job("link-push-runs", DECIDE)
def link_push_runs(*, number: int, head: str, branch: str, base: str) -> None:
    """Give a new pull request the runs of its branch's last push."""


@job("update-check", DECIDE)
def update_check(*, head: str) -> None:
    """Bring a commit's required check up to date."""


@job("update-pending-checks", DECIDE, QUARTER_HOUR)
def update_pending_checks() -> None:
    """Look again at each check that is still pending."""


@job("note-edits", FETCH)
def note_edits(*, number: int, head: str, base: str) -> None:
    """Store which flaky tests a pull request edits, for `upload --gate`."""


@job("publish", PUBLISH, HOUR)
def publish() -> None:
    """Send the issues and comments that are due."""


@job("close-double", PUBLISH)
def close_double(*, number: int) -> None:
    """Close an issue that was created twice."""


@job("delete-double", PUBLISH)
def delete_double(*, comment: int) -> None:
    """Delete a comment that was created twice."""


# In the publisher's lane, so that a write that is on its way is never taken for a person's.
@job("follow-issue", PUBLISH)
def follow_issue(*, number: int) -> None:
    """Act on a person's closing, reopening or deleting an issue."""


@job("follow-issues", FETCH, 6 * HOUR)
def follow_issues() -> None:
    """Find the changes to issues whose delivery never came."""


@job("tend-skips", PUBLISH, 6 * HOUR)
def sync_skips(*, reopened: int | None = None, again: bool = False) -> None:
    """Read the markers in the source, and open, update or withdraw pull requests."""


@job("probe", DECIDE, HOUR)
def probe() -> None:
    """Start the probes of skipped tests that are due."""


@job("read-probe", DECIDE)
def read_probe(*, trial: int) -> None:
    """Count a probe's green runs, or its failure."""


@job("check-fix", DECIDE)
def check_fix(*, number: int) -> None:
    """Run a skipped test on a pull request that says it is the fix."""


@job("read-fix-check", DECIDE)
def read_fix_check(*, trial: int) -> None:
    """Tell that pull request the result."""


@job("verify-pull", FETCH)
def verify_pull(*, number: int) -> None:
    """Start a trial of the tests that a pull request adds or edits."""


@job("read-verification", DECIDE)
def read_verification(*, trial: int) -> None:
    """Bring that pull request's comment and check up to date."""


@job("run-trial", FETCH)
def run_trial(*, trial: int) -> None:
    """Start a trial in the repository's CI, or collect its answers."""


@job("watch-trials", FETCH, QUARTER_HOUR)
def watch_trials(*, run: int | None = None) -> None:
    """Look at each trial that has not ended."""


@job("settle-new-suspects", DECIDE, HOUR)
def rerun_new_suspects() -> None:
    """Rerun the tests that became suspect or flaky in the last hours."""


@job("settle-suspects", DECIDE, DAY)
def rerun_suspects(*, trial: int | None = None) -> None:
    """Order the next trial of each suspect."""


@job("obey", DECIDE)
def answer_comment(*, comment: dict[str, Any]) -> None:
    """Carry out a comment's commands."""


@job("reply", DECIDE)
def reply_with_trial(*, trial: int) -> None:
    """Put a trial's progress or result in the reply to its command."""


# The period takes up a backfill whose own next task was lost.
@job("backfill", FETCH, HOUR)
def backfill() -> None:
    """Read some of the runs from before the installation."""


@job("survey", FETCH, DAY)
def survey(*, anew: bool = False, ci_changed: bool = False) -> None:
    """List the skips that people wrote, and what the set-up lacks."""


@job("tell-findings", DECIDE)
def write_findings() -> None:
    """Write the survey's section of the status issue."""


@job("take-old-skips", DECIDE, HOUR)
def track_old_skips() -> None:
    """Start to probe a few of the skips that people wrote, if the config asks."""


@job("status", DECIDE, HOUR)
def update_status_issue(*, create: bool = False) -> None:
    """Bring the status issue up to date."""


# In the publisher's lane, since it calls `follow_issue`.
@job("digest", PUBLISH, HOUR)
def post_digest() -> None:
    """Post the weekly digest. It runs at the configured time; the period makes up for downtime."""


@job("follow-installation", FETCH, for_repository=False)
def follow_installation(*, installation: int, added: Sequence[int] = ()) -> None:
    """Enrol and retire the repositories of one installation."""


@job("follow-installations", FETCH, DAY, for_repository=False)
def follow_installations() -> None:
    """Do that for every installation."""


@job("look-for-installations", FETCH, QUARTER_HOUR, for_repository=False)
def look_for_installations() -> None:
    """Do so more often while the server has no public address, since no webhook can come."""


@job("refresh", DECIDE, DAY)
def refresh(*, files_moved: bool = True) -> None:
    """Read a repository's name, config and CODEOWNERS again."""


@job("forget-counted", DECIDE, 7 * DAY)
def forget_old_counts() -> None:
    """Drop the digest's notes on runs that can no longer change."""


@job("clean-old-secrets", FETCH, QUARTER_HOUR)
def clean_old_secrets() -> None:
    """Once after an upgrade, take printed environments out of stored results and posts."""


@job("prune-all", FETCH, DAY, for_repository=False)
def prune_all() -> None:
    """Queue `prune` for every repository, also the inactive ones."""


@job("prune", DECIDE, for_repository=False)
def prune(*, of: int) -> None:
    """Delete one repository's rows that are past retention."""


@job("tick", DECIDE, for_repository=False)
def fire_timers() -> None:
    """Queue this period's run of every job that has a period."""
