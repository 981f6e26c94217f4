"""The jobs of a repository's workflows that run tests, each copied for the rerun workflow."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from bot.errors import BadInput
from bot.init.commands import CiCommand, find_command, with_recipes
from bot.init.steps import (
    Step,
    action_of,
    label,
    laid_open,
    made_safe,
    substituted,
    without_secrets,
)
from bot.workflows.expressions import EMBEDDED, as_text
from bot.workflows.jobs import Leg, Read, Yaml, legs_of, listed, mapping

FOLDER = ".github/workflows/"
SHARD, NAME = "flakybot-shard", "flakybot-job"  # keys that the copy adds to a job's matrix
LONGEST_NAME = 100  # GitHub cuts a job's name there

_CI_EVENTS = {"push", "pull_request", "pull_request_target", "merge_group", "schedule"}
# A rerun is dispatched, and should do what a push does.
_AS_A_PUSH = {"github.event_name": "push", "github.sha": "${{ inputs.commit }}"}
_OF_OTHER_JOBS = re.compile(r"\bneeds\.[\w.-]+")
_CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1"
_BASH = re.compile(r"(?:ba)?sh\b")


@dataclass
class CopiedJob:
    source: str  # as in `ci.yml: test`
    id: str
    legs: dict[str, Yaml] = field(default_factory=dict)  # matrix values, by the name that CI shows
    job: dict[str, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    to_check: list[str] = field(default_factory=list)  # what a person has to look at


@dataclass
class CopiedCi:
    jobs: list[CopiedJob] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def copy_ci(paths: Iterable[str], read: Read) -> CopiedCi:
    """`paths` are the repository's files, or at least its workflows."""
    copied = CopiedCi()
    for path in sorted(p for p in paths if re.fullmatch(rf"{FOLDER}[^/]+\.ya?ml", p)):
        groups = defaultdict(list)
        try:
            for leg in legs_of(path, read):
                if _is_ci(leg.with_callers()[-1].workflow):
                    groups[tuple(one.id for one in reversed(leg.with_callers()))].append(leg)
            for ids, legs in groups.items():
                if "uses" in legs[0].job and re.search(
                    r"(?i)test|\bci\b", f"{ids} {legs[0].job['uses']}"
                ):
                    copied.problems.append(
                        f"{path}: {ids[-1]} calls {legs[0].job['uses']}, which is not here"
                    )
                elif job := _copy(PurePosixPath(path), ids, legs, read):
                    copied.jobs.append(job)
        except BadInput as error:
            copied.problems.append(str(error))
    # The first stands in for any job that has no copy, so it should be the main one.
    copied.jobs.sort(key=lambda job: -len(job.legs))
    return copied


def _copy(path: PurePosixPath, ids: Sequence[str], legs: list[Leg], read: Read) -> CopiedJob | None:
    first = legs[0]
    copy = CopiedJob(
        f"{path.name}: {' / '.join(ids)}",
        re.sub(r"[^\w-]|^(?=\d|-)", "_", "-".join([path.stem, *ids])),
    )
    values = _AS_A_PUSH | _inputs(legs)
    steps = [substituted(step, values) for step in laid_open(_with_own_inputs(first, values), read)]
    commands = [_command_of(step, read) for step in steps]
    if not any(commands):
        return None
    for leg in legs:
        name = (
            leg.names[0]
            if len(leg.names[0]) <= LONGEST_NAME
            else leg.names[0][: LONGEST_NAME - 3] + "..."
        )
        varying = {
            f"inputs-{k}": v for k, v in (leg.inputs or {}).items() if values[f"inputs.{k}"] != v
        }
        copy.legs.setdefault(f"{path.stem} / {name}", {**(leg.matrix or {}), **varying})
    if any(leg.matrix is None for one in legs for leg in one.with_callers()):
        copy.to_check.append(
            "its matrix is worked out in the run, so fill in the table of its values"
        )
    elif any(EMBEDDED.search(name) for name in copy.legs):
        copy.to_check.append("its name is worked out in the run, so correct the names in its table")
    _copy_job(copy, first, values)
    _copy_steps(copy, steps, commands)
    if outputs := sorted(
        set(_OF_OTHER_JOBS.findall(json.dumps([copy.job, copy.steps, copy.legs])))
    ):
        copy.to_check.append(f"it used {', '.join(outputs[:3])} of another job, which is now empty")
        empty = dict.fromkeys(outputs, "")
        copy.job, copy.steps, copy.legs = substituted([copy.job, copy.steps, copy.legs], empty)
    copy.legs = substituted(copy.legs, _AS_A_PUSH)
    copy.left_out = list(dict.fromkeys(copy.left_out))
    return copy


def _command_of(step: Step, read: Read) -> CiCommand | None:
    def makefile() -> str:
        is_at_the_top = step.get("working-directory", ".") == "."
        data = read("Makefile") if is_at_the_top else None
        return (data or b"").decode(errors="replace").replace("\r", "")

    return find_command(with_recipes(as_text(step.get("run")), makefile))


def _is_ci(workflow: Yaml) -> bool:
    """Whether changes start it, as opposed to a release's tag or a person."""
    events = workflow.get("on")
    filters = events if isinstance(events, dict) else dict.fromkeys(map(str, listed(events)))
    return any(
        event in _CI_EVENTS and set(mapping(only)) != {"tags"} for event, only in filters.items()
    )


def _inputs(legs: Sequence[Leg]) -> dict[str, Any]:
    """What `inputs.NAME` means in the copy: the caller's value, or on a push nothing."""
    if legs[0].inputs is None:
        dispatch = mapping(mapping(legs[0].workflow.get("on")).get("workflow_dispatch"))
        called = mapping(mapping(legs[0].workflow.get("on")).get("workflow_call"))
        names = {*mapping(dispatch.get("inputs")), *mapping(called.get("inputs"))}
        return {
            f"{context}.{name}": ""
            for name in names
            for context in ("inputs", "github.event.inputs")
        }
    return {
        f"inputs.{name}": value
        if all((leg.inputs or {}).get(name) == value for leg in legs)
        else "${{ matrix.inputs-" + name + " }}"
        for name, value in legs[0].inputs.items()
    }


def _with_own_inputs(leg: Leg, values: Yaml) -> Any:
    return substituted(leg.job.get("steps"), {k: v for k, v in values.items() if "inputs." in k})


def _copy_job(copy: CopiedJob, leg: Leg, values: Yaml) -> None:
    workflow, job = leg.workflow, leg.job
    defaults = [mapping(mapping(one.get("defaults")).get("run")) for one in (workflow, job)]
    parts = {
        "runs-on": job.get("runs-on"),
        "container": job.get("container"),
        "services": job.get("services"),
        "env": {**mapping(workflow.get("env")), **mapping(job.get("env"))},
        "defaults": {"run": {**defaults[0], **defaults[1]}},
    }
    parts = without_secrets(substituted(parts, values), "the job", copy.left_out.append)
    if _OF_OTHER_JOBS.search(json.dumps(parts.get("runs-on"))) or leg.matrix is None:
        parts["runs-on"] = "${{ fromJSON(inputs.runs-on) }}"
    copy.job = {key: value for key, value in parts.items() if value}
    if "environment" in job:
        copy.left_out.append("its deployment environment, with that one's secrets and variables")


def _copy_steps(copy: CopiedJob, steps: list[Step], commands: list[CiCommand | None]) -> None:
    """Up to the first test command that always runs."""
    tests = [at for at, command in enumerate(commands) if command]
    last = next((at for at in tests if "if" not in steps[at]), tests[-1])
    for at, (step, command) in enumerate(zip(steps[: last + 1], commands, strict=False)):
        if action_of(step) == "actions/download-artifact":
            copy.to_check.append(
                f"the step {label(step)} took another job's artifact, so build that here"
            )
            continue
        for one in _in_place_of(copy, step, command, at == last) if command else [step]:
            copy.steps += filter(None, [made_safe(one, copy.left_out.append)])
    if not any(action_of(step) == "actions/checkout" for step in copy.steps):
        copy.to_check.append("it gets its code in a way of its own, which a checkout now replaces")
        checkout = made_safe({"uses": _CHECKOUT}, copy.left_out.append) or {}
        copy.steps = [checkout, *(one for one in copy.steps if "checkout" not in action_of(one))]
    if later := steps[last + 1 :]:
        also = ", of which some run tests too" if tests[-1] > last else ""
        copy.left_out.append(f"the steps after the test command, from {label(later[0])} on{also}")


def _in_place_of(copy: CopiedJob, step: Step, command: CiCommand, is_last: bool) -> list[Step]:
    shell = step.get("shell") or copy.job.get("defaults", {}).get("run", {}).get("shell") or "bash"
    is_bash = bool(_BASH.match(as_text(shell)))
    kept: Step = {key: step[key] for key in ("if", "working-directory", "env") if key in step}
    before = "" if command.is_nested else command.before
    if command.is_nested:
        copy.to_check.append(
            f"`{command.text}` is in a loop or branch of {label(step)}, which was left out"
        )
    elif command.kind == "script":
        copy.to_check.append(
            f"`{command.text}` was replaced, so add any set-up that it does besides running tests"
        )
    lines = [
        'answer="$RUNNER_TEMP/flakybot-answer.json"',
        *(
            ['if [ -e "$answer" ]; then exit 0; fi']
            if "if" in step
            or any("FLAKYBOT_SHARD" in mapping(one.get("env")) for one in copy.steps)
            else []
        ),
        before if is_bash else "",
        command.replacement(),
    ]
    env = {
        **mapping(step.get("env")),
        "FLAKYBOT_REQUEST": "${{ inputs.request }}",
        "FLAKYBOT_SHARD": "${{ matrix." + SHARD + " }}",
        "FLAKYBOT_JOB": "${{ matrix." + NAME + " }}",
    }
    own = {"name": "Run the test", **kept, "env": env, "shell": shell if is_bash else "bash"}
    if is_last:  # one of them has to run, whatever the event
        own.pop("if", None)
    own["run"] = "\n".join(filter(None, lines)) + "\n"
    return [{**kept, "shell": shell, "run": before}, own] if before and not is_bash else [own]
