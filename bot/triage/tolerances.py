"""Read the error and the tolerance of a failed numeric comparison, and judge their spread."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.model.runs import Failure

FEWEST_ERRORS = 5  # that show a spread
SAFE_RATE = 1e-6  # of failures, under a bound that is proposed
OUTLIER = 8  # times the mean excess of the other errors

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

    @property
    def allowed(self) -> float | None:
        """Return the largest error that passes, where the limit says that plainly."""
        found = re.fullmatch(
            rf"(?:± |delta=|up to |within ){_NUMBER}(?: allowed| delta)?", self.limit
        )
        return 1 if self.measure == "multiple" else float(found[1]) if found else None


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


def has_outlier(errors: Sequence[float], limit: float | None) -> bool:
    """Return whether sorted errors show a bug: far beyond the others, or all far beyond the limit.

    Errors that come by chance thin out from the limit on.
    """
    if limit and errors[0] > (2 if len(errors) >= FEWEST_ERRORS else 10) * limit:
        return True
    *others, largest = (error - (limit or errors[0]) for error in errors)
    is_far = len(errors) >= FEWEST_ERRORS and largest > OUTLIER * sum(others) / len(others)
    return is_far and errors[-1] > 3 * errors[0]


def safe_bound(errors: Sequence[float], runs: int) -> float:
    """Return a bound that would hold, from the sorted errors of the failures in so many runs."""
    # Errors beyond a limit fall off about exponentially; a normal tail falls off faster still.
    scale = sum(error - errors[0] for error in errors) / (len(errors) - 1)
    bound = errors[0] + scale * math.log(len(errors) / runs / SAFE_RATE)
    return rounded_up(max(bound, 1.1 * errors[-1]))


def rounded_up(value: float) -> float:
    """Round up to two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1) if value > 0 else 1
    return float(f"{math.ceil(round(value / step, 6)) * step:.2g}")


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
