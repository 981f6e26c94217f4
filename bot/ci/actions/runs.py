"""Tell the bot's own workflow runs from ordinary CI, and list a run's finished attempts."""

from bot.config.repository import Config
from bot.github.actions_values import WorkflowRun
from bot.model import sync_workflow

RAN_NOTHING = ("skipped", "action_required", "startup_failure", "stale")
TRIAL_TITLE = "flakybot rerun "  # the shipped workflow's `run-name`, before the nonce


def is_a_trial(run: WorkflowRun, config: Config) -> bool:
    """Return whether this is a run of the rerun workflow, whose failures the bot asked for."""
    named = run.path.rpartition("/")[2] == config.rerun.workflow.rpartition("/")[2]
    return run.event == "workflow_dispatch" and (named or run.title.startswith(TRIAL_TITLE))


def ended_attempts(run: WorkflowRun) -> range:
    """Return the attempts that have something to read. Those of `flakybot sync` have not."""
    if run.path == sync_workflow.PATH or run.name == sync_workflow.NAME:
        return range(0)
    has_ended = run.status == "completed" and run.conclusion not in RAN_NOTHING
    return range(1, run.attempt + has_ended)
