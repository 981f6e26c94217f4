"""The rerun workflow's text, from the copies of CI's jobs, and whether CI has since moved on."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from itertools import takewhile
from typing import Any

import yaml

from bot.init.ci_jobs import NAME, SHARD, CopiedJob
from bot.init.steps import Step
from bot.shipped import shipped
from bot.workflows.expressions import as_text
from bot.workflows.jobs import Yaml, listed, load, mapping

KEPT = "YOURS"  # a step whose name starts so stays when the workflow is renewed
_COPIED = re.compile(r"^# Copied from (.+) \((\w{12})\)$", re.MULTILINE)
_UNEDITED = re.compile(r"^# Checksum (\w{12})\n", re.MULTILINE)
_ABOUT = (
    f"# `flakybot init --update` renews this file. Start a step's name with {KEPT} to keep it.\n"
)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def text_of(jobs: Sequence[CopiedJob], earlier: str = "") -> str:
    """`earlier` is the file that this one renews."""
    template = shipped("flakybot-rerun.yml").read_text(encoding="utf-8")
    ours = load("", template.encode())["jobs"]["rerun"]["steps"]
    theirs = mapping(load("the rerun workflow", earlier.encode()).get("jobs"))
    written = {job.id: _job(job, jobs, ours, mapping(theirs.get(job.id))) for job in jobs}
    body = yaml.dump(
        {"jobs": written}, Dumper=_Dumper, sort_keys=False, width=10**6, allow_unicode=True
    )
    body = re.sub(r"(?m)^(?=  [^ ].*:$)", "\n", body).replace("jobs:\n\n", "jobs:\n")
    for action, version in set(re.findall(r"uses: (\S+) (# v\S+)", template)):
        body = body.replace(f"uses: {action}\n", f"uses: {action} {version}\n")
    copied = "".join(f"# Copied from {job.source} ({_fingerprint(job)})\n" for job in jobs)
    head = template.partition("\njobs:")[0].replace("\nname:", f"\n{_ABOUT}{copied}name:", 1)
    return f"{head}\n{body}"


def with_checksum(text: str) -> str:
    return f"{text}# Checksum {_digest(text)}\n"


def is_unedited(text: str) -> bool:
    found = _UNEDITED.search(text)
    return found is not None and found[1] == _digest(_UNEDITED.sub("", text))


def drifted(text: str, jobs: Sequence[CopiedJob]) -> list[str]:
    """The CI jobs that are new, changed or gone since this rerun workflow was copied from them."""
    then, now = dict(_COPIED.findall(text)), {job.source: _fingerprint(job) for job in jobs}
    return sorted(job for job in {*then, *now} if then.get(job) != now.get(job))


def is_a_copy(text: str) -> bool:
    return bool(_COPIED.search(text))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


def _fingerprint(job: CopiedJob) -> str:
    """Of what bears on a test. A step's name or an action's version does not."""
    steps = [
        {**step, "name": "", "uses": as_text(step.get("uses")).partition("@")[0]}
        for step in job.steps
    ]
    return _digest(json.dumps([job.legs, job.job, steps], default=str))


def _job(job: CopiedJob, every: Sequence[CopiedJob], ours: list[Step], earlier: Yaml) -> Yaml:
    # A matrix of one leg: the values of the CI job that `inputs.job` names, or else of the first.
    rows = {name: [{NAME: name, **values}] for name, values in job.legs.items()}
    table = ",\n".join(f"  {_json(name)}: {_json(row)}" for name, row in rows.items())
    chosen = (
        f"fromJSON('{{\n{table}\n}}')[inputs.job] || fromJSON('{_json(next(iter(rows.values())))}')"
    )
    matrix = {SHARD: "${{ fromJSON(inputs.shards) }}", "include": "${{ " + chosen + " }}"}
    others = " || ".join(_is_one_of(other, every) for other in every[1:])
    condition = _is_one_of(job, every) if job is not every[0] else others and f"!({others})"
    install = ours[
        : next(at for at, step in enumerate(ours) if step.get("name") == "Install flakybot") + 1
    ]
    upload = json.loads(json.dumps(ours[-1]).replace("matrix.shard", f"matrix.{SHARD}"))
    steps = map(mapping, listed(earlier.get("steps")))
    yours = [step for step in steps if as_text(step.get("name")).startswith(KEPT)]
    first_test = next(at for at, step in enumerate(job.steps) if step.get("name") == "Run the test")
    return {
        "name": "shard ${{ matrix." + SHARD + " }}",
        **({"if": "${{ " + condition + " }}"} if condition else {}),
        "strategy": {"fail-fast": False, "matrix": matrix},
        **job.job,
        "steps": [*install, *job.steps[:first_test], *yours, *job.steps[first_test:], upload],
    }


def _is_one_of(job: CopiedJob, every: Sequence[CopiedJob]) -> str:
    letters = zip(*(name.partition("${{")[0] for name in job.legs), strict=False)
    start = "".join(same[0] for same in takewhile(lambda some: len(set(some)) == 1, letters))
    others = (name for other in every if other is not job for name in other.legs)
    if start.partition(" / ")[2] and not any(
        name.lower().startswith(start.lower()) for name in others
    ):
        return "startsWith(inputs.job, '" + start.replace("'", "''") + "')"
    return f"contains(fromJSON('{_json(list(job.legs))}'), inputs.job)"


def _json(value: Any) -> str:
    """As text inside an expression, where `}}` would end it and `${{` would begin another."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub(r"\}(?=\})", "} ", text.replace("${{", "{ {")).replace("'", "''")
