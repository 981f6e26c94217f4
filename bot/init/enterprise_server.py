"""Adapt the rerun workflow to GitHub Enterprise Server, which lacks `cache-mode`."""

import re

from bot.init.ci_jobs import CopiedCi
from bot.init.steps import OwnActions, Remarks, Step, action_of, label
from bot.workflows.jobs import Read
from bot.workflows.values import Yaml, mapping

# What stops each action from saving a cache. None: leave the input out.
_NO_SAVING: dict[str, Yaml] = {
    "actions/setup-python": {"cache": None, "cache-dependency-path": None},
    "actions/setup-node": {
        "cache": None,
        "cache-dependency-path": None,
        "package-manager-cache": False,
    },
    "actions/setup-java": {"cache": None, "cache-dependency-path": None},
    "actions/setup-dotnet": {"cache": None, "cache-dependency-path": None},
    "actions/setup-go": {"cache": False},
    "astral-sh/setup-uv": {"enable-cache": False},
    "swatinem/rust-cache": {"save-if": False},
    "gradle/actions/setup-gradle": {"cache-read-only": True},
    "pdm-project/setup-pdm": {"cache": None},
    "prefix-dev/setup-pixi": {"cache": False},
    "mamba-org/setup-micromamba": {"cache-environment": None, "cache-downloads": None},
}
_SAVES_NOTHING = re.compile(
    r"actions/(?:checkout|cache/restore|(?:up|down)load-artifact)|^$|^[.$]/"
)


def stop_saving_caches(ci: CopiedCi, read: Read) -> None:
    """Stop each copied step from saving a cache, or remark that it may."""
    actions = OwnActions(read)
    copies = {id: copy for job in ci.jobs for id, copy in job.copy.with_needed().items()}
    for copy in copies.values():
        for steps in (copy.set_up, copy.tests):
            steps[:] = [_without_saving(step, actions, copy.remarks) for step in steps]


def _without_saving(step: Step, actions: OwnActions, remarks: Remarks) -> Step:
    action = action_of(step)
    if action == "actions/cache":
        given = {
            key: value for key, value in mapping(step.get("with")).items() if key != "save-always"
        }
        restore = "actions/cache/restore@" + step["uses"].partition("@")[2]
        return step | {"uses": restore, "with": given}
    if action in _NO_SAVING:
        given = {**mapping(step.get("with")), **_NO_SAVING[action]}
        given = {key: value for key, value in given.items() if value is not None}
        return {key: value for key, value in (step | {"with": given}).items() if value != {}}
    if not all(_SAVES_NOTHING.match(action_of(own)) for own in (step, *actions.inside(step))):
        remarks.to_check.append(f"make sure that the step {label(step)} saves no cache")
    return step


def for_enterprise_server(workflow: str) -> str:
    """Return the workflow without `cache-mode`, and with upload-artifact v3.

    Enterprise Server refuses that action from v4 on, and github.com refuses the versions before.
    """
    older = "actions/upload-artifact@c24449f33cd45d4826c6702db7e49f7cdb9b551d # v3-node20"
    workflow = re.sub(r"actions/upload-artifact@\w{40} # v7.*", older, workflow)
    workflow = re.sub(r"(?m)^cache-mode: read.*\n", "", workflow)
    return re.sub(r"(?m)(?<=retention-days: 7\n) +overwrite: true\n", "", workflow)
