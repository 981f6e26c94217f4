"""Track a skipped test's green runs in a row, and how many it needs to be enabled again."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

from bot.config.repository import Config
from bot.model.results import Seed
from bot.triage.statistics import lower_bound

RISK = 0.05  # of enabling an unfixed test, over all of its streaks together

SeedSet = tuple[Seed, ...]


class TriggerState(StrEnum):
    """How a skipped test does under the trigger that a diagnosis found."""

    NONE = "none"  # it has none, or one that says no more: it does not apply, or was not CI's error
    DUE = "due"  # it has yet to pass, and until then no greens count
    CLEARED = "cleared"  # it forced CI's error, and no longer does


@dataclass(frozen=True, slots=True, kw_only=True)
class Streak:
    number: int = 1
    failures: int = 0  # of `runs`: all that is known of the test from before this streak
    runs: int = 0
    rate: float = 0  # unfixed, it fails at least this often; 0 where no failure is on record
    greens: int = 0  # with fresh seeds
    days: int = 0
    last_day: date | None = None
    passed: tuple[SeedSet, ...] = ()  # recorded seeds
    owed: int = 0  # recorded seeds that have yet to pass
    unplayable: int = 0  # recorded seeds that the runner could not use
    trigger: TriggerState = TriggerState.NONE


def begun(number: int, failures: int, runs: int) -> Streak:
    runs = max(runs, failures)
    return Streak(number=number, failures=failures, runs=runs, rate=lower_bound(failures, runs))


def ended(streak: Streak, failed: int, runs: int) -> Streak:
    """Return the streak that starts after a failure. `failed` of the last batch's runs failed."""
    if failed == runs > 1:  # a breakage or a bad machine, which would make it look easy to catch
        failed = runs = 0
    runs += streak.runs + streak.greens
    # A failure after the trigger has passed has another cause, of which the trigger says nothing.
    trigger = streak.trigger if streak.trigger is TriggerState.DUE else TriggerState.NONE
    return replace(begun(streak.number + 1, streak.failures + failed, runs), trigger=trigger)


def extended(streak: Streak, greens: int, day: date) -> Streak:
    if not greens:
        return streak
    is_new = streak.last_day is None or day > streak.last_day
    streak = replace(streak, greens=streak.greens + greens)
    return replace(streak, days=streak.days + 1, last_day=day) if is_new else streak


def replayed(streak: Streak, asked: Collection[SeedSet], passed: Collection[SeedSet]) -> Streak:
    """Record which stored seeds passed. If none of those still due ran, they cannot be replayed."""
    new = tuple(seeds for seeds in asked if seeds in passed and seeds not in streak.passed)
    left = len(set(asked).difference(streak.passed, new))
    owed = left if new else 0
    return replace(streak, passed=streak.passed + new, owed=owed, unplayable=left - owed)


def greens_for_confidence(streak: Streak) -> float:
    """Return the greens needed. Successive streaks get 1/2, 1/6, 1/12... of `RISK`."""
    if streak.rate <= 0:
        return math.inf
    share = RISK / (streak.number * (streak.number + 1))
    return math.ceil(math.log(share) / math.log1p(-streak.rate))


def greens_needed(streak: Streak, config: Config) -> int:
    if config.green_runs != "auto":
        return config.green_runs
    if streak.trigger is TriggerState.CLEARED:
        return min(config.probes.min_greens, config.probes.max_greens)
    wanted = max(greens_for_confidence(streak), config.probes.min_greens)
    return int(min(wanted, config.probes.max_greens))


def days_needed(streak: Streak, config: Config) -> int:
    return min(config.probes.min_days, greens_needed(streak, config))


def is_done(streak: Streak, config: Config) -> bool:
    enough = (
        streak.greens >= greens_needed(streak, config) and streak.trigger is not TriggerState.DUE
    )
    return enough and streak.days >= days_needed(streak, config) and not streak.owed


def next_batch(streak: Streak, config: Config, today: date) -> int:
    """Return how many runs to ask for, spread so that the last comes on the last day needed."""
    left = greens_needed(streak, config) - streak.greens
    batches = max(1, days_needed(streak, config) - streak.days + (streak.last_day == today))
    return max(1, math.ceil(left / batches))


def days_to_go(streak: Streak, config: Config, greens_a_day: float) -> int:
    left = greens_needed(streak, config) - streak.greens
    return max(1, days_needed(streak, config) - streak.days, math.ceil(left / greens_a_day))


def confidence(streak: Streak, greens: int) -> float | None:
    """The chance that an unfixed test fails in so many runs. None where its rate is unknown."""
    return -math.expm1(greens * math.log1p(-streak.rate)) if streak.rate else None


def rate_ruled_out(greens: int) -> float:
    """The failure rate above which `greens` runs would have shown a failure, at 95% confidence."""
    return -math.expm1(math.log(RISK) / greens)
