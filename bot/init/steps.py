"""Rewrite CI steps for a rerun: check out the commit under test, and drop secrets and uploads."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bot.errors import BadInput
from bot.workflows.expressions import as_text
from bot.workflows.jobs import DEEPEST, Read, load, own_path
from bot.workflows.references import references, rewritten
from bot.workflows.values import Yaml, listed, mapping

Step = dict[str, Any]

COMMIT = "${{ inputs.commit }}"
CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1"
UPLOAD, DOWNLOAD = "actions/upload-artifact", "actions/download-artifact"
MOST_ACTIONS = 200  # of the repository's own, that one step may lead to

_PUBLISHES = re.compile(r"codecov|coveralls|codacy|sonar|upload-sarif|test-report|publish")
_LOGS_IN = re.compile(r"login|credentials|/auth$|ssh-agent|app-token")
_THIS_REPOSITORY = {
    ("github", "repository"),
    ("github", "event", "repository", "full_name"),
    ("github", "event", "pull_request", "head", "repo", "full_name"),
    ("github", "event", "pull_request", "base", "repo", "full_name"),
}


@dataclass
class Remarks:
    """What `init` says about one job."""

    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    to_check: list[str] = field(default_factory=list)  # these need a person's hand


class OwnActions:
    """A repository's composite actions. They are read to see what they do, and run unchanged."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._steps: dict[str, list[Step]] = {}

    def inside(self, step: Yaml) -> list[Step]:
        """Return the steps of the action that a step uses, and of the actions that those use."""
        found: list[Step] = []
        seen: set[str] = set()
        waiting: list[tuple[Yaml, tuple[str, ...]]] = [(step, ())]
        while waiting:
            outer, callers = waiting.pop()
            if (folder := own_path(as_text(outer.get("uses")))) in callers:
                raise BadInput(f"the action {outer['uses']} uses itself")
            if folder is None or folder in seen:
                continue
            seen.add(folder)
            if len(callers) >= DEEPEST or len(seen) > MOST_ACTIONS:
                raise BadInput(
                    f"{step['uses']} leads to more than {MOST_ACTIONS} actions, or {DEEPEST} levels"
                )
            found += self._steps_of(folder)
            waiting += [(inner, (*callers, folder)) for inner in self._steps_of(folder)]
        return found

    def _steps_of(self, folder: str) -> list[Step]:
        if folder not in self._steps:
            paths = (f"{folder}/action.{end}".lstrip("/") for end in ("yml", "yaml"))
            action = next((load(path, data) for path in paths if (data := self._read(path))), {})
            self._steps[folder] = list(in_sequence(mapping(action.get("runs")).get("steps")))
        return self._steps[folder]


def action_of(step: Yaml) -> str:
    return as_text(step.get("uses")).partition("@")[0].lower()


def label(step: Yaml) -> str:
    words = step.get("name") or action_of(step) or as_text(step.get("run")).strip() or "wait"
    return '"' + as_text(words).partition("\n")[0][:60] + '"'


def in_sequence(steps: Any) -> Iterator[Step]:
    """Yield the steps, with those of each `parallel` group in the group's place."""
    for step in map(mapping, listed(steps)):
        yield from in_sequence(step["parallel"]) if "parallel" in step else [dict(step)]


def with_valid_waits(steps: Sequence[Step]) -> list[Step]:
    """Drop each `wait` and `cancel` for a step that no longer runs in the background."""
    running = {step.get("id") for step in steps if step.get("background")}
    kept = []
    for step in steps:
        key = next((key for key in ("wait", "cancel") if key in step), None)
        if key is None:
            kept.append(step)
        elif ids := [id for id in listed(step[key]) if id in running]:
            kept.append(step | {key: ids if key == "wait" else ids[0]})
    return kept


def secrets_in(value: Any) -> list[str]:
    found = (
        ".".join(reference[1:2]) for reference in references(value) if reference[0] == "secrets"
    )
    return sorted({name.upper() or "*" for name in found})


def without_secrets(value: Any) -> Any:
    """Make each secret empty, as it is in a fork's pull request."""
    return rewritten(value, lambda parts: (len(parts), "") if parts[0] == "secrets" else None)


def without_secret_entries(entries: Any, where: str, remarks: Remarks) -> Any:
    """Return a mapping such as `env` or `with` without the entries that are only a secret."""
    if not isinstance(entries, dict):
        return without_secrets(entries)
    kept = {}
    for key, value in entries.items():
        emptied = without_secrets(value)
        if secrets_in(value):
            remarks.left_out.append(f"the secret in {key} of {where}")
        if emptied != "" or value == "":
            kept[key] = emptied
    return kept


def made_safe(
    step: Step, remarks: Remarks, *, runs_tests: bool, keeps_uploads: bool
) -> Step | None:
    """Return the step without secrets, or None where the whole step has to go."""
    action, where = action_of(step), f"the step {label(step)}"
    is_remote = own_path(action) is None
    uploads = action.startswith(UPLOAD) and not keeps_uploads
    if uploads or action == "actions/cache/save" or (is_remote and _PUBLISHES.search(action)):
        remarks.left_out.append(f"{where}, which uploads")
        return None
    if _LOGS_IN.search(action) and (secrets_in(step) or "docker" not in action):
        remarks.to_check.append(f"{where} logs in, and was left out. Remove what depends on it")
        return None
    if (named := secrets_in(step.get("run"))) and not runs_tests:
        remarks.to_check.append(f"{where} needs the secret {named[0]}, and was left out")
        return None
    if named:
        remarks.left_out.append(f"the secret {named[0]} in {where}")
    _remark_on(step, where, remarks)
    safe = dict(step)
    for key in {"env", "with"} & step.keys():
        safe[key] = without_secret_entries(step[key], where, remarks)
    return {key: value for key, value in without_secrets(safe).items() if value != {}}


def _remark_on(step: Step, where: str, remarks: Remarks) -> None:
    """Say what a step that is kept will miss in a rerun."""
    given, script = mapping(step.get("with")), as_text(step.get("run"))
    if given.get("egress-policy") == "block":
        remarks.to_check.append(f"{where} blocks the network, so let it reach PyPI for flakybot")
    if given.get("push") in (True, "true") or re.search(r"\b(?:docker|git) push\b", script):
        remarks.to_check.append(f"{where} pushes, which a rerun may not")
    for name in re.findall(r"\bGITHUB_(?:SHA|EVENT_NAME|EVENT_PATH|BASE_REF|HEAD_REF)\b", script):
        remarks.left_out.append(f"CI's value of ${name} in {where}, which gets the dispatch's")


def at_the_commit(steps: Sequence[Step], remarks: Remarks) -> tuple[list[Step], str]:
    """Have the job check out the commit under test. Also returns that checkout's folder."""
    steps = [_plain_checkout(step, remarks) for step in steps]
    own = [step for step in steps if _checks_out_this_repository(step)]
    # Another checkout of this repository at a fixed ref is there to compare with.
    moving = [step for step in own if not _has_a_fixed_ref(step)] or own[:1]
    result = []
    for step in steps:
        if action_of(step) == "actions/checkout":
            given = {**mapping(step.get("with")), "persist-credentials": False}
            if any(step is checkout for checkout in moving):
                given.pop("repository", None)
                given["ref"] = COMMIT
            step = step | {"with": given}
        result.append(step)
    if not moving:
        return result, ""
    return result, as_text(mapping(moving[0].get("with")).get("path")) or "."


def _plain_checkout(step: Step, remarks: Remarks) -> Step:
    """Replace an action that can only check out the workflow's own commit."""
    if action_of(step) != "taiki-e/checkout-action":
        return step
    remarks.left_out.append(f"the step {label(step)}, for which actions/checkout stands")
    return {"uses": CHECKOUT}


def _checks_out_this_repository(step: Step) -> bool:
    if action_of(step) != "actions/checkout":
        return False
    repository = as_text(mapping(step.get("with")).get("repository")).strip()
    is_one_expression = repository.startswith("${{") and repository.endswith("}}")
    named = set(references(repository))
    return not repository or (
        is_one_expression and "format(" not in repository and bool(named & _THIS_REPOSITORY)
    )


def _has_a_fixed_ref(step: Step) -> bool:
    ref = as_text(mapping(step.get("with")).get("ref"))
    return bool(ref) and ("${{" not in ref or bool(re.search(r"base|default_branch", ref)))
