"""Rewrite a CI job's `${{ }}` expressions so that they keep their meaning in the rerun workflow.

The job's copy there is started by a dispatch, and has no calling workflow.
"""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from bot.init.steps import COMMIT
from bot.workflows.expressions import as_text
from bot.workflows.jobs import Leg, declared_inputs
from bot.workflows.references import Reference, embedded, rewritten
from bot.workflows.settings import CALLER, STRATEGY
from bot.workflows.values import Yaml, listed, mapping

CI_EVENTS = ("push", "pull_request", "pull_request_target", "merge_group", "schedule")

# Gives the value in the copy of `needs.JOB.outputs.NAME`, as the given job sees it.
OutputOf = Callable[[Leg, str, str], Any]

_DEFAULT_BRANCH = "${{ github.ref_name }}"  # a rerun is dispatched there
_GITHUB: dict[Reference, Any] = {
    ("sha",): COMMIT,
    ("event", "after"): COMMIT,
    ("event", "head_commit", "id"): COMMIT,
    ("event", "pull_request", "head", "sha"): COMMIT,
}
_IN_A_PULL_REQUEST: dict[Reference, Any] = {
    ("base_ref",): _DEFAULT_BRANCH,
    ("event", "pull_request", "base", "ref"): _DEFAULT_BRANCH,
    ("event", "pull_request", "base", "sha"): "${{ github.sha }}",
}


def ci_events(workflow: Yaml) -> list[str]:
    """Return the events by which changes start a workflow, as opposed to a tag or a person."""
    events = workflow.get("on")
    filters = events if isinstance(events, dict) else dict.fromkeys(map(str, listed(events)))
    return [
        event
        for event in CI_EVENTS
        if event in filters and set(mapping(filters[event])) - {"paths", "paths-ignore"} != {"tags"}
    ]


class JobValues:
    """Rewrites the values of one job, as though `event` had started it."""

    def __init__(self, leg: Leg, event: str, output_of: OutputOf, is_caller: bool = False) -> None:
        self._leg, self._event, self._output_of = leg, event, output_of
        self._matrix = f"matrix.{CALLER}-{len(leg.ids)}" if is_caller else "matrix"
        self.caller = JobValues(leg.caller, event, output_of, True) if leg.caller else None
        self.keeps_strategy = False  # the copy has the job's whole matrix
        self._given: dict[tuple[str, str], Any] = {}

    def of(self, value: Any) -> Any:
        return rewritten(value, self._resolve)

    def levels(self) -> list[Yaml]:
        """Return the name and matrix of each caller and of the job, as `settings_of` takes them."""
        leg, own = self._leg, JobValues(self._leg, self._event, self._output_of)
        level = {
            "name": as_text(own.of(leg.job.get("name", leg.id))),
            "matrix": own.of(mapping(leg.job.get("strategy")).get("matrix")),
        }
        return [*(self.caller.levels() if self.caller else ()), level]

    def _resolve(self, parts: Reference) -> tuple[int, Any] | None:
        match parts:
            case ("secrets", "github_token", *_):
                return 2, "${{ github.token }}"  # which can only read
            case ("secrets", name, *_) if self._passed("secrets", name) is not None:
                return 2, self._passed("secrets", name)
            case ("inputs", name, *_):
                return 2, self._passed("with", name)
            case ("github", "event", "inputs", _, *_):
                return 4, ""
            case ("github", *rest):
                return self._of_github(tuple(rest))
            case ("matrix", *_) if self._matrix != "matrix":
                return 1, embedded(self._matrix)
            case ("strategy", "job-index" | "job-total") if not self.keeps_strategy:
                return 1, embedded(f"{self._matrix}.{STRATEGY}")
            case ("needs", job, "outputs", name, *_):
                return 4, self._output_of(self._leg, job, name)
            case ("needs", _, "result"):
                return 3, "success"
        return None

    def _of_github(self, parts: Reference) -> tuple[int, Any] | None:
        top = self._leg.with_callers()[-1]
        known = _GITHUB | {
            ("event_name",): self._event,
            ("job",): self._leg.id,
            ("workflow",): top.workflow.get("name") or top.path,
        }
        if self._event.startswith("pull_request"):
            known |= _IN_A_PULL_REQUEST
        return (len(parts) + 1, known[parts]) if parts in known else None

    def _passed(self, section: str, name: str) -> Any:
        """Return the caller's value for an input or a secret. Without a caller there is none."""
        if self._leg.caller is None or self.caller is None:
            return None
        if (section, name) not in self._given:
            defaults = declared_inputs(self._leg.workflow) if section == "with" else {}
            given = {**defaults, **mapping(self._leg.caller.job.get(section))}
            value = {str(key).lower(): value for key, value in given.items()}.get(name)
            self._given[section, name] = self.caller.of(value)
        return self._given[section, name]


def source_of(leg: Leg) -> str:
    """Return what `init` calls a job, as in `ci.yml: db / test`."""
    return f"{PurePosixPath(leg.with_callers()[-1].path).name}: {' / '.join(leg.ids)}"


def id_of(leg: Leg) -> str:
    """Return the id of a job's copy."""
    stem = PurePosixPath(leg.with_callers()[-1].path).stem
    return re.sub(r"(?a)[^\w-]|^(?=\d|-)", "_", "-".join([stem, *leg.ids]))[:80]
