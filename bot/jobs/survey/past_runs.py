"""Which of a repository's workflow runs are worth reading."""

from datetime import datetime, timedelta

from bot.config.repository import Config
from bot.github.actions import MOST_RUNS
from bot.github.actions_values import WorkflowRun
from bot.github.repo import Repo
from bot.jobs.trials.venues import TITLE

DAYS = 30
RUNS = 300
MOST_ATTEMPTS = 10  # of one run
RAN_NOTHING = ("skipped", "action_required", "startup_failure", "stale")
# The others label issues, greet newcomers and the like.
_TESTING = {"push", "pull_request", "pull_request_target", "merge_group", "schedule"}
_TESTING |= {"workflow_dispatch", "workflow_run", "workflow_call", "repository_dispatch"}


def past_attempts(
    repo: Repo, config: Config, now: datetime, days: int = DAYS, runs: int = RUNS
) -> list[tuple[int, int]]:
    """Each (run, attempt) that has ended: the newest run first, so that no gap misleads triage."""
    listed = repo.actions.runs(now - timedelta(days=days), limit=max(MOST_RUNS, runs))
    ended = [(run.id, _ended(run)) for run in listed if _may_test(run, config) and _ended(run)]
    return [(run, attempt) for run, attempts in ended[:runs] for attempt in attempts]


def _may_test(run: WorkflowRun, config: Config) -> bool:
    is_ours = run.path.rpartition("/")[2] == config.rerun.workflow.rpartition("/")[2]
    return run.event in _TESTING and not is_ours and not run.title.startswith(TITLE)


def _ended(run: WorkflowRun) -> range:
    has_ended = run.status == "completed" and run.conclusion not in RAN_NOTHING
    return range(1, run.attempt + has_ended)[-MOST_ATTEMPTS:]
