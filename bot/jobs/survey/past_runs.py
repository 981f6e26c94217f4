"""Choose which of a repository's past workflow runs to read."""

from datetime import datetime, timedelta

from bot.ci.actions.runs import ended_attempts, is_a_trial
from bot.config.repository import Config
from bot.github.repo import Repo

DAYS = 30
RUNS = 300
MOST_LISTED = 1000
MOST_ATTEMPTS = 10  # of one run
# The others label issues, greet newcomers and the like.
_TESTING = {"push", "pull_request", "pull_request_target", "merge_group", "schedule"}
_TESTING |= {"workflow_dispatch", "workflow_run", "workflow_call", "repository_dispatch"}


def past_attempts(
    repo: Repo, config: Config, now: datetime, days: int = DAYS, runs: int = RUNS
) -> list[tuple[int, int]]:
    """List each finished (run, attempt), newest first, so that a partial reading has no gaps."""
    listed = repo.actions.runs(now - timedelta(days=days), limit=max(MOST_LISTED, runs))
    tests = (run for run in listed if run.event in _TESTING and not is_a_trial(run, config))
    ended = [run for run in tests if ended_attempts(run)][:runs]
    return [(run.id, attempt) for run in ended for attempt in ended_attempts(run)[-MOST_ATTEMPTS:]]
