"""Read the error and the tolerance from the message of a failed numeric comparison."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bot.model.runs import Failure

_NUMBER = r"([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
_LIMITS = re.compile(rf"\b(rtol|atol|delta|decimal|places)\s*=\s*{_NUMBER}")
_ERRORS = (
    ("multiple", re.compile(rf"Error {_NUMBER} exceeds tolerance")),  # MXNet: error / tolerance
    ("absolute", re.compile(rf"(?:Max|Greatest) absolute difference[a-z ]*: {_NUMBER}")),
    ("relative", re.compile(rf"(?:Max|Greatest) relative difference[a-z ]*: {_NUMBER}")),
    ("absolute", re.compile(rf"\({_NUMBER} difference\)")),  # unittest
    ("absolute", re.compile(rf"The difference between .{{1,200}}? is {_NUMBER}, which exceeds")),
)
_APPROX = re.compile(rf"(?<!\d){_NUMBER} == {_NUMBER} ± {_NUMBER}")
_ALLOWED = re.compile(rf"up to {_NUMBER} allowed|within {_NUMBER} (?:places|delta)")


@dataclass(frozen=True, slots=True)
class Tolerance:
    limit: str  # as the test states it: `rtol=0.001, atol=1e-05`
    measure: str  # absolute, relative, or multiple (of the tolerance)
    errors: tuple[float, ...]  # smallest first, one a failure


def tolerance_of(failures: Iterable[Failure]) -> Tolerance | None:
    """Return the commonest tolerance in these failures, with the errors that exceeded it."""
    seen: dict[tuple[str, str], list[float]] = {}
    for failure in failures:
        if found := _read(f"{failure.message}\n{failure.excerpt}"):
            seen.setdefault(found[:2], []).append(found[2])
    if not seen:
        return None
    (limit, measure), errors = max(seen.items(), key=lambda item: len(item[1]))
    return Tolerance(limit, measure, tuple(sorted(errors)))


def _read(text: str) -> tuple[str, str, float] | None:
    if approx := _APPROX.search(text):
        return f"± {approx[3]}", "absolute", float(f"{abs(float(approx[1]) - float(approx[2])):g}")
    for measure, pattern in _ERRORS:
        if error := pattern.search(text):
            return _limit(text), measure, float(error[1])
    return None


def _limit(text: str) -> str:
    limits: dict[str, str] = {}
    for name, value in _LIMITS.findall(text):
        limits.setdefault(name, f"{name}={float(value):g}")
    if limits:
        return ", ".join(limits.values())
    allowed = _ALLOWED.search(text)
    return allowed[0] if allowed else ""
