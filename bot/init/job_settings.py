"""Copy what a CI job sets beside its steps: its machine, containers, variables and permissions."""

import re
from collections.abc import Iterable
from typing import Any

from bot.init import steps as step_rules
from bot.init.job_values import JobValues
from bot.init.steps import Remarks
from bot.workflows.expressions import EMBEDDED, as_text
from bot.workflows.jobs import Leg
from bot.workflows.values import mapping

_NOT_COPIED = ("if", "concurrency", "timeout-minutes", "continue-on-error", "environment")


def job_settings(leg: Leg, values: JobValues, remarks: Remarks) -> dict[str, Any]:
    job = leg.job
    defaults = [mapping(mapping(part.get("defaults")).get("run")) for part in (leg.workflow, job)]
    envs = [part["env"] for part in (leg.workflow, job) if part.get("env")]
    is_mergeable = all(isinstance(env, dict) for env in envs)
    if envs[1:] and not is_mergeable:
        remarks.to_check.append(
            "its `env` is an expression, so add the workflow's variables by hand"
        )
    env = {key: value for env in envs for key, value in env.items()} if is_mergeable else envs[-1]
    settings = values.of(
        {
            "runs-on": job.get("runs-on"),
            "container": job.get("container"),
            "services": job.get("services"),
            "env": env,
            "defaults": {"run": run} if (run := {**defaults[0], **defaults[1]}) else None,
        }
    )
    settings["env"] = step_rules.without_secret_entries(settings["env"], "the job", remarks)
    services = mapping(settings["services"])
    for name, container in {"the container": settings["container"], **services}.items():
        if step_rules.secrets_in(mapping(container).get("credentials")):
            del container["credentials"]
            remarks.to_check.append(f"the image of {name} is now pulled without its credentials")
        if named := step_rules.secrets_in(container):
            remarks.to_check.append(f"the secret {named[0]} of {name} is now empty")
    if _reads_packages(leg, [settings["container"], *services.values()]):
        settings["permissions"] = {"contents": "read", "packages": "read"}
    if dropped := [key for key in _NOT_COPIED if any(key in own.job for own in leg.with_callers())]:
        remarks.left_out.append(f"the job's {', '.join(f'`{key}`' for key in dropped)}")
    if beyond := sorted(set(mapping(_permissions(leg))) - {"contents", "packages"}):
        remarks.left_out.append(f"its permissions for {', '.join(beyond)}")
    return {key: value for key, value in step_rules.without_secrets(settings).items() if value}


def _permissions(leg: Leg) -> Any:
    parts = (part for own in leg.with_callers() for part in (own.job, own.workflow))
    return next((part["permissions"] for part in parts if "permissions" in part), None)


def _reads_packages(leg: Leg, containers: Iterable[Any]) -> bool:
    """Whether CI's token may read private packages, and the job has a use for that."""
    granted = _permissions(leg)
    if isinstance(granted, dict):
        return granted.get("packages") in ("read", "write")
    images = (as_text(mapping(container).get("image", container)) for container in containers)
    text = " ".join([*images, EMBEDDED.sub("", as_text(leg.job.get("steps")))])
    return bool(re.search(r"ghcr\.io|pkg\.github\.com|\$\{\{", text))
