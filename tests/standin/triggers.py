"""Which workflows start after another's run, on a comment, or on a schedule."""

from dataclasses import dataclass
from datetime import timedelta

from tests.standin import shapes, workflows
from tests.standin.rules import ACTIONS

QUIET = timedelta(days=60)


@dataclass
class Start:
    workflow: object
    event: str
    by: str
    payload: dict


def listeners(repo, event):
    """The default branch's active workflows that have this trigger, each with its filters."""
    for workflow in workflows.known(repo) if repo.head else ():
        source = workflows.read(repo, workflow.path)
        triggers = source.get(True) or source.get("on")  # YAML 1.1 reads a bare `on` as true.
        if workflow.state == "active" and isinstance(triggers, dict) and event in triggers:
            yield workflow, triggers[event]


def consider(repo, event, by, payload):
    """What GITHUB_TOKEN causes starts nothing, down to the end of a run that it started."""
    if repo.installation or event not in ("workflow_run", "issue_comment") or by == ACTIONS:
        return  # with the App installed no test asks, and reading the files takes time
    for workflow, filters in listeners(repo, event):
        names = [name.replace("\\", "") for name in filters.get("workflows", ())]
        is_named = event != "workflow_run" or payload["workflow_run"]["name"] in names
        if is_named and payload["action"] in filters["types"]:
            whole = payload | {"repository": shapes.repository(repo)}
            repo.starts.append(Start(workflow, event, by, whole))


def tick(repo):
    """The time of the schedules has come. In a quiet public repository, that disables them."""
    for workflow, _ in listeners(repo, "schedule"):
        if not repo.private and repo.github.clock() - repo.pushed_at > QUIET:
            workflow.state = "disabled_inactivity"
        else:
            payload = {"repository": shapes.repository(repo)}
            repo.starts.append(Start(workflow, "schedule", "maintainer", payload))
