"""Expand a job's matrix into legs, and name each leg as GitHub does."""

import re
from itertools import islice, product
from typing import Any

from bot.workflows.expressions import EMBEDDED, Contexts, as_text, value_of
from bot.workflows.values import Yaml, mapping, scalars

MOST_LEGS = 256  # GitHub's limit for one matrix
OWN_KEYS = "flakybot-"  # starts each key that flakybot adds to a matrix

_OWN_MATRIX = re.compile(rf"\bmatrix\b(?!\.{OWN_KEYS})")


def combinations(matrix: Any, contexts: Contexts) -> list[tuple[Yaml | None, Yaml]]:
    """Return each leg's values, and those of them that do not come from extending it by `include`.

    A matrix that only a run can evaluate gives one leg, whose values are None.
    """
    matrix = value_of(matrix, contexts)
    axes = {name: values for name, values in mapping(matrix).items() if values is not None}
    if isinstance(matrix, str) or not all(isinstance(values, list) for values in axes.values()):
        return [(None, {})]
    extras, excluded = axes.pop("include", []), axes.pop("exclude", [])
    if any(isinstance(entry, str) for entry in extras) or "${{" in str(excluded):
        return [(None, {})]
    every = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    kept = [
        values
        for values in islice(every, 16 * MOST_LEGS)
        if not any(_fits(unwanted, values) for unwanted in excluded[:MOST_LEGS])
    ]
    legs = [(dict(own), own) for own in kept[:MOST_LEGS]] if axes or not extras else []
    extendable = list(legs)
    for extra in map(mapping, extras[:MOST_LEGS]):
        fitting = [
            values
            for values, own in extendable
            if all(_fits(value, own.get(key, value)) for key, value in extra.items())
        ]
        for values in fitting:
            values.update(extra)
        if not fitting:
            legs.append((dict(extra), dict(extra)))
    return list(legs) or [(None, {})]


def _fits(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_fits(value, whole.get(key)) for key, value in part.items())
    return as_text(part).lower() == as_text(whole).lower()


def names_of(name: str, matrix: Yaml | None, own: Yaml, contexts: Contexts) -> tuple[str, ...]:
    """Return the names that GitHub may list a leg under, likeliest first.

    What cannot be evaluated stays an expression.
    """
    shown = as_text(value_of(name, contexts)).strip()
    if matrix == {} or _OWN_MATRIX.search(" ".join(EMBEDDED.findall(name))):
        return (shown,)
    if matrix is None:
        return (shown + " (${{ matrix }})", shown)
    lists = (
        ", ".join(islice(filter(None, map(as_text, scalars(values))), 50))
        for values in (own, matrix)
    )
    return (*dict.fromkeys(f"{shown} ({values})" for values in lists), shown)


def fits_name(own: str, listed: str) -> bool:
    """Whether GitHub may list a leg's name as `listed`. An expression stands for any text."""
    if listed.endswith("...") and own.startswith(listed[:-3]):
        return True
    first, *rest = EMBEDDED.split(own)[::2]
    if not rest or not listed.startswith(first):
        return own == listed
    position = len(first)
    for part in rest[:-1]:
        if (position := listed.find(part, position)) < 0:
            return False
        position += len(part)
    return listed[position:].endswith(rest[-1])
