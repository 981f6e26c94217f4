"""Compute the confidence bounds and tail probabilities that triage needs, without SciPy."""

from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from math import exp, lgamma, log, log1p
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def interval(failed: int, runs: int) -> tuple[float, float]:
    """Return the two-sided 95% Clopper-Pearson interval of a failure rate."""
    return _lowest_rate(failed, runs, 0.025), 1 - _lowest_rate(runs - failed, runs, 0.025)


def lower_bound(failed: int, runs: int) -> float:
    """Return the failure rate's lower bound, at 95% confidence."""
    return _lowest_rate(failed, runs, 0.05)


def upper_bound(failed: int, runs: int) -> float:
    """Return the failure rate's upper bound, at 95% confidence."""
    return 1 - _lowest_rate(runs - failed, runs, 0.05)


def binomial_tail(failed: int, runs: int, rate: float) -> float:
    """Return the chance of this many failures or more."""
    if failed <= 0 or rate >= 1:
        return 1.0
    if rate <= 0:
        return 0.0
    a, b = failed, runs - failed + 1
    weight = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(rate) + b * log1p(-rate))
    # The continued fraction converges quickly on one side of the mean only.
    if rate < (a + 1) / (a + b + 2):
        return weight * _beta_fraction(a, b, rate) / a
    return 1 - weight * _beta_fraction(b, a, 1 - rate) / b


def poisson_tail(seen: int, expected: float) -> float:
    """Return the chance of this many events or more."""
    below = sum(exp(k * log(expected) - expected - lgamma(k + 1)) for k in range(seen))
    return max(0.0, 1 - below)


def dominant(counts: Counter[Item], total: int) -> set[Item]:
    """Return the item with over half of `total`, then any with over half of the rest, and so on."""
    found = set()
    for item, count in counts.most_common():
        if 2 * count <= total or count == 1:
            break
        found.add(item)
        total -= count
    return found


def fisher_tail(failed: int, runs: int, other_failed: int, other_runs: int) -> float:
    """Return the chance, at equal rates, that the first group gets this many failures or more."""
    failures = failed + other_failed
    ways = _log_choose(runs + other_runs, failures)
    return sum(
        exp(_log_choose(runs, k) + _log_choose(other_runs, failures - k) - ways)
        for k in range(failed, min(runs, failures) + 1)
    )


@lru_cache(maxsize=4096)
def _lowest_rate(failed: int, runs: int, risk: float) -> float:
    if not 0 <= failed <= runs:
        raise ValueError(f"the count must be between 0 and the {runs} runs")
    low, high = 0.0, failed / runs if failed else 0.0
    while high - low > high * 1e-12:
        middle = (low + high) / 2
        if binomial_tail(failed, runs, middle) < risk:
            low = middle
        else:
            high = middle
    return high


def _beta_fraction(a: int, b: int, x: float) -> float:
    """Evaluate the continued fraction of the incomplete beta function, by Lentz's method."""
    above, below = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = below
    for m in range(1, b + 1):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            below = 1 / (1 + term * below or 1e-300)
            above = 1 + term / above or 1e-300
            value *= above * below
        if abs(above * below - 1) < 1e-14:
            break
    return value


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
