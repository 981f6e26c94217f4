"""The jobs of a workflow file as GitHub lists them: one for each leg of a matrix."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import yaml

from bot.errors import BadInput
from bot.workflows.expressions import EMBEDDED, Contexts, as_text, value_of

MAX_BYTES = 512 << 10
MOST_LEGS = 256  # GitHub's limit for one matrix
MOST_JOBS = 2000
DEEPEST = 4  # workflows that call each other

Read = Callable[[str], bytes | None]  # a file of the repository, if it is there
Yaml = Mapping[str, Any]


class _Loader(yaml.SafeLoader):
    """Reads as GitHub does, to which `on`, `no` and dates are text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:bool",
    lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value),
)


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

    def is_named(self, name: str) -> bool:
        patterns = (".*".join(map(re.escape, EMBEDDED.split(one)[::2][:6])) for one in self.names)
        is_cut = name.endswith("...") and any(one.startswith(name[:-3]) for one in self.names)
        return is_cut or any(re.fullmatch(pattern, name, re.DOTALL) for pattern in patterns)

    def waits_for(self, other: "Leg") -> bool:
        """Whether it needs the other job, directly or through others, even when that fails."""
        for own in self.with_callers():
            needed = _needed(mapping(own.workflow.get("jobs")), own.id)
            theirs = (one for one in other.with_callers() if one.caller is own.caller)
            if own.runs_after_failures and any(one.id in needed for one in theirs):
                return True
        return False

    def with_callers(self) -> list["Leg"]:
        return [self, *(self.caller.with_callers() if self.caller else ())]


def mapping(value: Any) -> Yaml:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def load(path: str, data: bytes) -> Yaml:
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES >> 10} KB")
    try:
        return mapping(yaml.load(data, _Loader))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())[:300]}") from None


def legs_of(path: str, read: Read) -> list[Leg]:
    """Every job of a workflow, and of those in its own repository that it calls."""
    return list(islice(_legs(path, read, None), MOST_JOBS))


def leg_named(legs: Sequence[Leg], name: str) -> Leg | None:
    """The job that GitHub lists under this name. The most definite name wins."""
    fitting = (leg for leg in legs if leg.is_named(name))
    return max(fitting, key=lambda leg: len(EMBEDDED.sub("", leg.names[0])), default=None)


def _legs(path: str, read: Read, caller: Leg | None) -> Iterator[Leg]:
    workflow = load(path, read(path) or b"")
    inputs = _inputs(workflow, caller) if caller else None
    given = {} if inputs is None else {"inputs": inputs}
    for id, job in mapping(workflow.get("jobs")).items():
        job = mapping(job)
        for matrix, own in _combinations(mapping(job.get("strategy")).get("matrix"), given):
            names = _names(as_text(job.get("name", id)), matrix, own, given)
            if caller:
                names = tuple(f"{outer} / {name}" for outer in caller.names for name in names)
            leg = Leg(path, workflow, str(id), job, matrix, inputs, names, caller)
            called = as_text(job.get("uses"))
            if called.startswith("./") and len(leg.with_callers()) < DEEPEST:
                yield from _legs(called[2:], read, leg)
            elif called:
                inner = tuple(name + " / ${{ job }}" for name in names)
                yield Leg(path, workflow, str(id), job, matrix, inputs, inner, caller)
            else:
                yield leg


def _inputs(workflow: Yaml, caller: Leg) -> Yaml:
    declared = mapping(mapping(mapping(workflow.get("on")).get("workflow_call")).get("inputs"))
    values = {name: mapping(one).get("default") for name, one in declared.items()}
    given = mapping(caller.job.get("with"))
    return values | {name: value_of(value, caller.contexts) for name, value in given.items()}


def _combinations(matrix: Any, given: Contexts) -> list[tuple[Yaml | None, Yaml]]:
    """Each leg's values, and those of them that do not come from extending it by `include`."""
    matrix = value_of(matrix, given)
    axes = {name: value_of(values, given) for name, values in mapping(matrix).items()}
    if isinstance(matrix, str) or not all(isinstance(values, list) for values in axes.values()):
        return [(None, {})]
    extras, excluded = axes.pop("include", []), list(map(mapping, axes.pop("exclude", [])))
    every = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    kept = [
        one for one in islice(every, 16 * MOST_LEGS) if not any(_fits(no, one) for no in excluded)
    ]
    legs = [(dict(one), one) for one in kept[:MOST_LEGS]] if axes or not extras else []
    extendable = list(legs)
    for extra in map(mapping, extras[:MOST_LEGS]):
        fitting = [
            values
            for values, own in extendable
            if all(own.get(k, v) == v for k, v in extra.items())
        ]
        for values in fitting:
            values.update(extra)
        if not fitting:
            legs.append((dict(extra), dict(extra)))
    return list(legs)


def _fits(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_fits(value, whole.get(key)) for key, value in part.items())
    return bool(part == whole)


def _names(name: str, matrix: Yaml | None, own: Yaml, given: Contexts) -> tuple[str, ...]:
    if "matrix" in "".join(EMBEDDED.findall(name)) or matrix == {}:
        return (as_text(value_of(name, {**given, "matrix": matrix} if matrix else given)).strip(),)
    name = as_text(value_of(name, given))
    if matrix is None:
        return (name + " (${{ matrix }})", name)
    lists = (", ".join(islice(_flat(values), 50)) for values in (own, matrix))
    return (*dict.fromkeys(f"{name} ({values})" for values in lists), name)


def _flat(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, dict | list) and depth < DEEPEST:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _flat(inner, depth + 1)
    elif not isinstance(value, dict | list) and value not in (None, ""):
        yield as_text(value)


def _needed(jobs: Yaml, id: str) -> set[str]:
    found, waiting = set[str](), [id]
    while waiting:
        new = set(map(str, listed(mapping(jobs.get(waiting.pop())).get("needs")))) - found
        found |= new
        waiting += new
    return found
