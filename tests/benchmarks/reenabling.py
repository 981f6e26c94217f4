"""How often an unfixed test is enabled again, and how soon a fixed one is, on a simulation.

    python -m tests.benchmarks.reenabling RATES [--seconds 1] [--skipped 5] [--ci-runs 30]

Failure rates are those of FlakeFlagger's 811 flaky tests (Alshammari, Morris, Hilton and Bell,
ICSE 2021). RATES is a CSV file of their results, with the columns NumFailingRuns and
NumPassingRuns, or a folder that holds it as flaky_tests.csv.

Runs fail independently. Each test gets up to 90 days of CI to be skipped by the default rule, and
then 90 days of probes. The decisions are those of bot.lifecycle. The peers ask for a fixed number
of greens in the same way, reset by a failure.

`--triggers` is the share of flakes that are assumed to have a trigger with CI's error, which fails
four runs in five while the test is unfixed.
"""

import argparse
import csv
import math
import random
from collections import deque
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from statistics import median, quantiles

from bot.config.repository import Config
from bot.jobs.skips.probes import KEPT_BACK, TRIGGER_RUNS
from bot.lifecycle import streaks
from bot.lifecycle.probe_budget import Turn, share_out
from bot.lifecycle.streaks import TriggerState

DAYS = 90
SETUP = 60  # seconds that each probe takes to start


def failures_in(runs, rate, dice):
    failures, at = 0, 0
    while rate and (at := at + 1 + int(math.log(1 - dice.random()) / math.log1p(-rate))) <= runs:
        failures += 1
    return failures


def in_ci(rate, runs_a_day, dice):
    """The failures and runs on record, and whether the default rule then skips the test."""
    rule = Config().disable
    week, failures = deque(maxlen=rule.within_days), 0
    for day in range(1, DAYS + 1):
        week.append(failures_in(runs_a_day, rate, dice))
        failures += week[-1]
        if sum(week) >= rule.after_flakes:
            return failures, day * runs_a_day, True
    return failures, DAYS * runs_a_day, False


def enabled_on(record, rate, fixed_on, config, triggers, args, dice):
    """The day of its pull request. It shares the budget with others that take all they can."""
    streak = streaks.begun(1, *record)
    if dice.random() < triggers:
        streak = replace(streak, trigger=TriggerState.DUE)
    turns = [Turn(test=n, setup=SETUP) for n in range(args.skipped)]
    budget = config.probes.minutes_per_day * 60 * (1 - KEPT_BACK)
    most = max(1, int(share_out(turns, budget, math.inf)[0] / args.seconds))
    for day in range(1, DAYS + 1 + (fixed_on or 0)):
        today = date.min + timedelta(days=day)
        is_fixed = fixed_on and day > fixed_on
        if streak.trigger is TriggerState.DUE:
            if failures_in(TRIGGER_RUNS, 0 if is_fixed else 0.8, dice):
                streak = streaks.ended(streak, 0, 0)
                continue
            streak = replace(streak, trigger=TriggerState.CLEARED)
        runs = min(most, streaks.next_batch(streak, config, today))
        if failed := failures_in(runs, 0 if is_fixed else rate, dice):
            streak = streaks.ended(streak, failed, runs)
        elif streaks.is_done(streak := streaks.extended(streak, runs, today), config):
            return day
    return None


def measure(lives, config, triggers, args):
    dice, early, waits = random.Random(args.seed), 0, []
    for rate, record in lives:
        early += enabled_on(record, rate, None, config, triggers, args, dice) is not None
        fixed_on = dice.randint(1, 30)
        day = enabled_on(record, rate, fixed_on, config, triggers, args, dice) or math.inf
        if day > fixed_on:
            waits.append(min(day - fixed_on, DAYS))
    return early / len(lives), median(waits), quantiles(waits, n=10)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rates", type=Path)
    parser.add_argument("--seconds", type=float, default=1, help="that one run of a test takes")
    parser.add_argument("--skipped", type=int, default=5, help="tests that share the budget")
    parser.add_argument("--ci-runs", type=int, default=30, help="a day")
    parser.add_argument("--lives", type=int, default=1, help="for each test")
    parser.add_argument("--triggers", type=float, default=0.5, help="the share that have one")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with (args.rates / "flaky_tests.csv" if args.rates.is_dir() else args.rates).open() as file:
        counts = [
            (int(r["NumFailingRuns"]), int(r["NumPassingRuns"])) for r in csv.DictReader(file)
        ]
    rates = [failed / (failed + passed) for failed, passed in counts if failed and passed]
    dice = random.Random(args.seed)
    seen = [(rate, in_ci(rate, args.ci_runs, dice)) for rate in rates * args.lives]
    groups = {
        "skipped by the default rule": [(rate, ci[:2]) for rate, ci in seen if ci[2]],
        "rarer, and skipped on request": [(r, ci[:2]) for r, ci in seen if ci[0] and not ci[2]],
    }
    for name, lives in groups.items():
        print(f"\n{len(lives):,} of {len(seen):,} lives: {name}")
        print("green_runs  unfixed, enabled in 90 days  days from a fix: median  9 in 10")
        rows = [("auto", args.triggers), *((greens, 0) for greens in ("auto", 30, 50, 100, 150))]
        for greens, triggers in rows:
            early, usual, slow = measure(lives, Config(green_runs=greens), triggers, args)
            rule = "triggers" if triggers else greens
            print(f"{rule:>10}  {early:>27.1%}  {usual:>23.0f}  {slow:>7.0f}")


if __name__ == "__main__":
    main()
