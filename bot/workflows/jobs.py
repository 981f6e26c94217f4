"""Parse a workflow file into its jobs as GitHub lists them: one for each leg of a matrix."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice

from bot.errors import BadInput
from bot.workflows.expressions import EMBEDDED, Contexts, as_text, value_of
from bot.workflows.matrices import combinations, fits_name, names_of
from bot.workflows.values import Yaml, listed, mapping
from bot.yaml_files import load_yaml

MAX_BYTES = 512 << 10
MOST_JOBS = 2000
DEEPEST = 10  # GitHub's limit on workflows, and on composite actions, that call each other

Read = Callable[[str], bytes | None]  # a file of the repository, if it is there


@dataclass(frozen=True, eq=False)
class Leg:
    """One job with one set of matrix values."""

    path: str
    workflow: Yaml
    id: str
    job: Yaml
    matrix: Yaml | None  # None where a run works the matrix out
    inputs: Yaml | None  # None where the workflow is not called by another
    names: tuple[str, ...]  # how GitHub may list it. What is not known stays an expression
    caller: "Leg | None" = None

    @property
    def contexts(self) -> Contexts:
        known = {"matrix": self.matrix, "inputs": self.inputs}
        return {name: values for name, values in known.items() if values is not None}

    @property
    def is_optional(self) -> bool:
        return value_of(self.job.get("continue-on-error"), self.contexts) is True

    @property
    def runs_after_failures(self) -> bool:
        condition = as_text(self.job.get("if"))
        return bool(re.search(r"\b(?:always|cancelled|failure)\(\)", condition, re.IGNORECASE))

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids of its callers, outermost first, and then its own."""
        return tuple(leg.id for leg in reversed(self.with_callers()))

    @cached_property
    def needs(self) -> set[str]:
        """The ids of the jobs of its own file that it waits for, directly or through others."""
        jobs, found, waiting = mapping(self.workflow.get("jobs")), set[str](), [self.id]
        while waiting:
            new = set(map(str, listed(mapping(jobs.get(waiting.pop())).get("needs")))) - found
            found |= new
            waiting += new
        return found

    def is_named(self, name: str) -> bool:
        return any(fits_name(own, name) for own in self.names)

    def waits_for(self, other: "Leg") -> bool:
        """Whether it needs the other job, directly or through others, even when that fails."""
        for own in self.with_callers():
            theirs = (leg for leg in other.with_callers() if leg.caller is own.caller)
            if own.runs_after_failures and any(leg.id in own.needs for leg in theirs):
                return True
        return False

    def with_callers(self) -> list["Leg"]:
        return [self, *(self.caller.with_callers() if self.caller else ())]


def load(path: str, data: bytes) -> Yaml:
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES >> 10} KB")
    try:
        return mapping(load_yaml(data))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def own_path(uses: str) -> str | None:
    """Return the path that a `uses` names in its own repository, or None if it names another."""
    return uses[2:].rstrip("/") if uses.startswith(("./", "$/")) else None


def legs_of(path: str, read: Read) -> list[Leg]:
    """Return every job of a workflow, and of those in its own repository that it calls."""
    loaded = cache(lambda name: load(name, read(name) or b""))
    legs = list(islice(_legs(path, loaded, None), MOST_JOBS + 1))
    if len(legs) > MOST_JOBS:
        raise BadInput(f"{path} has more than {MOST_JOBS:,} jobs")
    return legs


def leg_named(legs: Sequence[Leg], name: str) -> Leg | None:
    """Return the job that GitHub lists under this name. The most definite name wins."""
    fitting = (leg for leg in legs if leg.is_named(name))
    return max(fitting, key=lambda leg: len(EMBEDDED.sub("", leg.names[0])), default=None)


def _legs(path: str, loaded: Callable[[str], Yaml], caller: Leg | None) -> Iterator[Leg]:
    workflow = loaded(path)
    inputs = _inputs(workflow, caller) if caller else None
    given = {} if inputs is None else {"inputs": inputs}
    for id, job in mapping(workflow.get("jobs")).items():
        job, name = mapping(job), as_text(mapping(job).get("name", id))
        uses = as_text(job.get("uses"))
        for matrix, own in combinations(mapping(job.get("strategy")).get("matrix"), given):
            names = names_of(name, matrix, own, {**given, "matrix": matrix} if matrix else given)
            if caller:
                names = tuple(f"{outer} / {inner}" for outer in caller.names[:3] for inner in names)
            leg = Leg(path, workflow, str(id), job, matrix, inputs, names, caller)
            called = own_path(uses)
            if called and len(leg.ids) < DEEPEST and mapping(loaded(called).get("jobs")):
                yield from _legs(called, loaded, leg)
            elif uses:
                yield replace(leg, names=tuple(outer + " / ${{ job }}" for outer in names))
            else:
                yield leg


def declared_inputs(workflow: Yaml) -> Yaml:
    """Return a reusable workflow's inputs, each with its value where the caller gives none."""
    declared = mapping(mapping(mapping(workflow.get("on")).get("workflow_call")).get("inputs"))
    blanks = {"boolean": False, "number": 0}
    return {
        name: mapping(rules).get("default", blanks.get(as_text(mapping(rules).get("type")), ""))
        for name, rules in declared.items()
    }


def _inputs(workflow: Yaml, caller: Leg) -> Yaml:
    given = value_of(mapping(caller.job.get("with")), caller.contexts)
    return {**declared_inputs(workflow), **given}
