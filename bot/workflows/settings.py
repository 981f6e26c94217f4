"""Find the matrix values of the CI job that a rerun names.

`flakybot init` writes them into the rerun workflow as a table where it can. Where a run has to
work them out, the workflow calls `flakybot select`.
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bot.errors import BadInput
from bot.workflows.expressions import Contexts, as_text, value_of
from bot.workflows.jobs import MOST_JOBS
from bot.workflows.matrices import OWN_KEYS, combinations, fits_name, names_of
from bot.workflows.values import Yaml, listed, mapping

# Keys that a copy adds to its job's matrix.
SHARD, NAME, CALLER, STRATEGY = (OWN_KEYS + key for key in ("shard", "job", "caller", "strategy"))
LONGEST_NAME = 100  # GitHub cuts a job's name there


@dataclass(frozen=True)
class LegSetting:
    names: tuple[str, ...]  # as GitHub may list it, likeliest first
    values: dict[str, Any]


def settings_of(levels: Sequence[Yaml], contexts: Contexts) -> list[LegSetting] | None:
    """Return each leg of a job, or None if a matrix cannot be evaluated.

    `levels` hold the `name` and `matrix` of the job's callers, outermost first, and then its own.
    A caller's values are under the key `flakybot-caller-DEPTH`.
    """
    settings = [LegSetting(("",), {})]
    for depth, level in enumerate(levels, 1):
        outer_settings, settings = settings, []
        for outer in outer_settings:
            legs = combinations(level.get("matrix"), {**contexts, "matrix": outer.values})
            for index, (matrix, own) in enumerate(legs):
                if matrix is None:
                    return None
                values = {**matrix, STRATEGY: {"job-index": index, "job-total": len(legs)}}
                known = {**contexts, "matrix": outer.values | values}
                names = tuple(
                    f"{start} / {name}" if start else name
                    for start in outer.names[:3]
                    for name in names_of(level["name"], matrix, own, known)
                )
                values = values if depth == len(levels) else {f"{CALLER}-{depth}": values}
                settings.append(LegSetting(names, outer.values | values))
            if len(settings) > MOST_JOBS:
                raise BadInput(f"its matrices make more than {MOST_JOBS:,} jobs")
    return settings


def by_name(
    workflow: str, settings: Sequence[LegSetting], runs_on: Any, contexts: Contexts
) -> tuple[dict[str, Yaml], list[str]]:
    """Map the names that the server gives CI's jobs to their values.

    Also returns the names that several legs share, and that therefore select none.
    """
    namesakes = defaultdict(list)
    for setting in settings:
        for name in dict.fromkeys(map(_cut, setting.names)):
            namesakes[name].append(setting)
    table: dict[str, Yaml] = {}
    shared = []
    for name, group in namesakes.items():
        if all(_own_values(setting) == _own_values(group[0]) for setting in group):
            table[f"{workflow} / {name}"] = group[0].values
        elif any(_cut(setting.names[0]) == name for setting in group):
            # The server tells namesakes apart by their runners' labels, if those differ.
            labelled = {_labels(runs_on, contexts, setting): setting.values for setting in group}
            if len(labelled) == len(group):
                table |= {f"{workflow} / {name} [{key}]": row for key, row in labelled.items()}
            else:
                shared.append(f"{workflow} / {name}")
    return table, shared


def select_setting() -> str:
    """`flakybot select`: return a line for $GITHUB_OUTPUT with the values of `FLAKYBOT_JOB`.

    The output is empty if that job is not a leg of the job that `FLAKYBOT_PLAN` describes.
    """
    try:
        plan, contexts = (json.loads(os.environ[f"FLAKYBOT_{key}"]) for key in ("PLAN", "CONTEXTS"))
    except (KeyError, ValueError):
        raise BadInput("select runs only in the workflow that `flakybot init` writes") from None
    if (settings := settings_of(plan["levels"], contexts)) is None:
        raise BadInput(
            "the job's matrix could not be evaluated; see the outputs that it is made of"
        )
    table, _ = by_name(plan["workflow"], settings, plan["runs-on"], contexts)
    job = os.environ.get("FLAKYBOT_JOB") or next(iter(table), "")
    fitting = [job] if job in table else [name for name in table if fits_name(name, job)]
    rows = [{NAME: job, **table[name]} for name in fitting]
    return "leg=" + (json.dumps(rows) if len(rows) == 1 else "")


def _cut(name: str) -> str:
    return name if len(name) <= LONGEST_NAME or "${{" in name else name[: LONGEST_NAME - 3] + "..."


def _own_values(setting: LegSetting) -> Yaml:
    return {key: value for key, value in setting.values.items() if key != STRATEGY}


def _labels(runs_on: Any, contexts: Contexts, setting: LegSetting) -> str:
    labels = value_of(runs_on, {**contexts, "matrix": setting.values})
    return ", ".join(map(as_text, listed(mapping(labels).get("labels", labels))))
