"""Write the rerun workflow from the copies of CI's jobs."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from bot.init import stamps
from bot.init.ci_jobs import CopiedCi, CopiedJob
from bot.init.finding_tests import is_one_command, sightings
from bot.init.job_copy import JobCopy
from bot.init.steps import Step
from bot.shipped import shipped
from bot.workflows.expressions import LONGEST, as_text
from bot.workflows.jobs import load
from bot.workflows.matrices import OWN_KEYS
from bot.workflows.references import embedded, quoted, references
from bot.workflows.settings import NAME, SHARD
from bot.workflows.values import Yaml, listed, mapping

KEPT = "YOURS"  # a step whose name starts so stays when the workflow is renewed
_ABOUT = (
    f"# `flakybot init --update` renews this file. Start a step's name with {KEPT} to keep it.\n"
)
_ROOM = LONGEST - 1000  # for a table or a list of names in one expression
_REQUEST = {
    "FLAKYBOT_REQUEST": "${{ inputs.request }}",
    "FLAKYBOT_SHARD": embedded(f"matrix.{SHARD}"),
    "FLAKYBOT_JOB": embedded(f"matrix.{NAME}"),
}
_NODE_HOOK = "${{ env.FLAKYBOT_NODE_OPTIONS }}"  # $GITHUB_ENV refuses NODE_OPTIONS
_GITHUB_KEYS = ("repository", "repository_owner", "ref", "ref_name", "ref_type", "actor")


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        # Tools that read YAML 1.1 would take these for booleans and numbers.
        is_ambiguous = re.fullmatch(r"(?i)y|n|yes|no|on|off|\d[\d:_.]*", text)
        style = "|" if "\n" in text else "'" if is_ambiguous else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


@dataclass(frozen=True)
class _Parts:
    """What each copied job gets besides its own steps."""

    install: list[Step]
    perform: Step
    upload: Step
    earlier: Yaml  # the jobs of the file that is being renewed
    has_command: bool  # the config sets `rerun.command`


def text_of(ci: CopiedCi, earlier: str = "", has_command: bool = False) -> str:
    """Return the rerun workflow's YAML. `earlier` is the text of the file that it renews."""
    template = shipped("flakybot-rerun.yml").read_text(encoding="utf-8")
    ours = load("", template.replace("matrix.shard", f"matrix.{SHARD}").encode())
    *install, perform, upload = ours["jobs"]["rerun"]["steps"][-5:]
    theirs = mapping(load("the rerun workflow", earlier.encode()).get("jobs"))
    parts = _Parts(install, perform, upload, theirs, has_command)
    written: dict[str, Yaml] = {}
    for job in ci.jobs:
        for needed in list(job.copy.with_needed().values())[:-1]:
            users = [user for user in ci.jobs if needed.id in user.copy.with_needed()]
            written[needed.id] = _needed_job(needed, _wanted_by(users, ci.jobs[0]), parts)
        written |= _test_jobs(job, job is ci.jobs[0], parts)
    body = re.sub(r"(?m)^(?=  [^ ].*:$)", "\n", _dump({"jobs": written}))
    for action, version in set(re.findall(r"uses: (\S+) (# v\S+)", template)):
        body = body.replace(f"uses: {action}\n", f"uses: {action} {version}\n")
    about = _ABOUT + stamps.header(ci)
    head = template.partition("\njobs:")[0].replace("\nname:", f"\n{about}name:", 1)
    return head + "\n" + body.replace("jobs:\n\n", "jobs:\n", 1)


def _dump(value: Yaml) -> str:
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 10**6
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, text)
    return text.getvalue()


def _needed_job(copy: JobCopy, condition: str, parts: _Parts) -> Yaml:
    needs = {"needs": list(copy.needs)} if copy.needs else {}
    steps = [*copy.set_up, *_yours(parts, copy.id)]
    return {**needs, "if": embedded(condition), **copy.job, "steps": steps}


def _test_jobs(job: CopiedJob, is_main: bool, parts: _Parts) -> dict[str, Yaml]:
    """Return the rerun workflow's jobs for one copied CI job, by id.

    Each has a matrix of one leg, with the values of the CI job that `inputs.job` names.
    """
    copy = job.copy
    if job.legs is None:
        select, condition = f"select-{copy.id}", _wanted_by([job], job if is_main else None)
        leg = f"needs.{select}.outputs.leg"
        return {
            select: _select_job(copy, condition, parts),
            copy.id: _test_job(
                copy, f"({condition}) && {leg}", f"fromJSON({leg})", [select], parts
            ),
        }
    jobs = {}
    for number, rows in enumerate(_tables(job, is_main)):
        table = f"fromJSON('{{\n{_rows_text(rows)}\n}}')[inputs.job]"
        id = f"{copy.id}-part-{number + 1}" if number else copy.id
        jobs[id] = _test_job(copy, _is_one_of(list(rows)), table, [], parts)
    return jobs


def _tables(job: CopiedJob, is_main: bool) -> Iterator[dict[str, Any]]:
    """Split the legs into tables that each fit one expression."""
    copy = job.copy
    used = {parts[1] for parts in references([copy.job, copy.set_up, copy.tests]) if parts[1:]}
    rows = {}
    for name, values in (job.legs or {}).items():
        own = {key: values[key] for key in values if key in used or not key.startswith(OWN_KEYS)}
        rows[name] = [{NAME: name, **own}]
    if is_main and rows:  # for a test that CI has not run yet
        rows[""] = next(iter(rows.values()))
    table: dict[str, Any] = {}
    size = 0
    for name, row in rows.items():
        length = len(_rows_text({name: row})) + 2
        if table and size + length > _ROOM:
            yield table
            table, size = {}, 0
        table[name], size = row, size + length
    if table:
        yield table


def _rows_text(rows: Yaml) -> str:
    return ",\n".join(f"  {_json(name)}: {_json(row)}" for name, row in rows.items())


def _test_job(copy: JobCopy, condition: str, leg: str, select: list[str], parts: _Parts) -> Yaml:
    needs = [*copy.needs, *select]
    shell = "sh" if "container" in copy.job else "bash"  # an image may have no bash
    install = [step | {"shell": shell} if "run" in step else step for step in parts.install]
    ours = {"shell": shell, "working-directory": copy.folder, "env": _REQUEST}
    arm = {"name": "Arm flakybot's hooks", **ours, "run": '"$FLAKYBOT" arm'}
    if parts.has_command:
        # A step that does more than start the runner may build what the tests need.
        tests = [step for step in copy.tests if not _only_starts_a_runner(step)]
    else:
        tests = [arm, *map(_with_node_hook, copy.tests)]
    perform = parts.perform | ours | _place_of_tests(copy)
    return {
        "name": "shard " + embedded(f"matrix.{SHARD}"),
        **({"needs": needs} if needs else {}),
        "if": embedded(condition),
        "strategy": {
            "fail-fast": False,
            "matrix": {SHARD: "${{ fromJSON(inputs.shards) }}", "include": embedded(leg)},
        },
        **copy.job,
        "steps": [
            *copy.set_up,
            *_yours(parts, copy.id),
            *install,
            *tests,
            perform,
            parts.upload,
        ],
    }


def _place_of_tests(copy: JobCopy) -> Step:
    """Return the first test step's folder and variables, for a runner that `perform` starts."""
    first, defaults = copy.tests[0], mapping(mapping(copy.job.get("defaults")).get("run"))
    folder = first.get("working-directory") or defaults.get("working-directory") or copy.folder
    return {"working-directory": folder, "env": {**mapping(first.get("env")), **_REQUEST}}


def _only_starts_a_runner(step: Step) -> bool:
    return is_one_command(step) and any(found.is_a_runner for found in sightings(step))


def _with_node_hook(step: Step) -> Step:
    if not isinstance(env := step.get("env", {}), dict) or not ("run" in step or "uses" in step):
        return step
    own = env.get("NODE_OPTIONS", "${{ env.NODE_OPTIONS }}")
    return step | {"env": {**env, "NODE_OPTIONS": f"{own} {_NODE_HOOK}"}}


def _select_job(copy: JobCopy, condition: str, parts: _Parts) -> Yaml:
    plan = {"workflow": copy.workflow, "levels": copy.levels, "runs-on": copy.job.get("runs-on")}
    github = ", ".join(f'"{key}": {embedded(f"toJSON(github.{key})")}' for key in _GITHUB_KEYS)
    contexts = '"needs": ${{ toJSON(needs) }}, "vars": ${{ toJSON(vars) }}'
    env = {
        "FLAKYBOT_JOB": "${{ inputs.job }}",
        # The escape keeps GitHub from evaluating the plan's expressions.
        "FLAKYBOT_PLAN": json.dumps(plan).replace("${{", r"\u0024{{"),
        "FLAKYBOT_CONTEXTS": f'{{{contexts}, "github": {{{github} }} }}',
    }
    run = '"$FLAKYBOT" select >> "$GITHUB_OUTPUT"'
    step = {"id": "select", "name": "Find the job's matrix values", "env": env, "shell": "bash"}
    return {
        **({"needs": list(copy.needs)} if copy.needs else {}),
        "if": embedded(condition),
        "runs-on": "${{ fromJSON(inputs.runs-on) }}",
        "outputs": {"leg": "${{ steps.select.outputs.leg }}"},
        "steps": [*parts.install, step | {"run": run}],
    }


def _yours(parts: _Parts, id: str) -> list[Yaml]:
    steps = map(mapping, listed(mapping(parts.earlier.get(id)).get("steps")))
    return [step for step in steps if as_text(step.get("name")).startswith(KEPT)]


def _wanted_by(jobs: Sequence[CopiedJob], main: CopiedJob | None) -> str:
    """Return a condition that holds when the rerun may be for one of these jobs."""
    names = [name for job in jobs for name in job.legs or ()]
    is_short = len(_json(names)) < _ROOM // 2
    starts = {_start_of_names(job) for job in jobs if job.legs is None or not is_short}
    terms = [f"startsWith(inputs.job, {quoted(start)})" for start in sorted(starts)]
    terms += [_is_one_of(names)] if names and is_short else []
    terms += ["inputs.job == ''"] if any(job is main for job in jobs) else []
    return " || ".join(terms) or "inputs.job == '-'"


def _start_of_names(job: CopiedJob) -> str:
    if job.legs:
        return commonprefix(list(job.legs))  # noqa: RUF071  these are no paths
    start: str = job.copy.workflow + " / "
    for level in job.copy.levels:
        fixed, is_open, _ = as_text(level["name"]).partition("${{")
        start += fixed
        if is_open or level["matrix"] is not None:
            return start + (" (" if not is_open else "")
        start += " / "
    return start.removesuffix(" / ")


def _is_one_of(names: Sequence[str]) -> str:
    return f"contains(fromJSON('{_json(names)}'), inputs.job)"


def _json(value: Any) -> str:
    """Return JSON for a string inside an expression, which `}}` must not seem to end."""
    text = json.dumps(value, ensure_ascii=False)
    text = re.sub(r'"(?:[^"\\]|\\.)*+"', lambda found: found[0].replace("}}", r"}\u007d"), text)
    return re.sub(r"\}(?=\})", "} ", text).replace("'", "''")
