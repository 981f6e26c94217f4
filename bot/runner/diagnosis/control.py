"""Find conditions under which the test passes, as the control for the diagnosis experiments.

Its runs are also observed, so that the experiments know what the test touches.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bot.model.diagnoses import FlakeCause, Weakness
from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.clock import ordinary_moments
from bot.runner.diagnosis.lab import Conditions, Lab, located
from bot.runner.processes import cores
from bot.runner.repeating import signature_of, skipped
from bot.runner.search import narrow
from bot.runner.values import CannotRun, Execution, RunPlan
from bot.templates.words import count

SEEDS_BEFORE_CURES = 4
MOST_SEEDS = 40
STEADY_RUNS = 3
MOST_EARLIER = 2000  # tests, among which one that it needs is sought
SHORTEST_PATIENCE = 10
REFUSALS = ("dns", "refused", "timeout", "reset", "down")
LANES, LANES_IF_SLOW = 3, 6
USUAL_PAUSES = 0.3  # seconds in a run, for which it needs no core
OBSERVING_SHARE = 0.03  # of the budget, for a second observed run
OBSERVED = ("sites",)


def numbered(lab: Lab, number: int) -> Conditions:
    names = [seeds.OURS, *[seeds.HASH] * lab.varies_hashes]
    return Conditions(tuple(Seed(name, str(number)) for name in names))


def find_control(lab: Lab) -> bool | Weakness:
    """Look for conditions under which the test passes, and return whether any were found.

    For a test that cannot pass without the network or another test, return that weakness instead.
    """
    processes = lab.driver.processes
    conditions = numbered(lab, 1)
    run = _timed(lab, conditions, observe=OBSERVED)
    lab.seen = {**run.seen, "observed_in": lab.seconds_a_run, "passed_observed": not run.failed}
    if run.outcome == "passed":
        return _adopt(lab, conditions, run)
    for number in range(1, MOST_SEEDS + 1):
        run = _timed(lab, conditions := numbered(lab, number))
        if run.seen.get("our_fault"):
            break
        if run.outcome == "skipped":
            raise skipped(lab.driver, run.message)
        if not run.failed:
            return _adopt(lab, conditions, run)
        if "refused" in run.seen and (found := _needs_the_network(lab, conditions, run)):
            return found
        if number == SEEDS_BEFORE_CURES and _find_a_cure(lab, numbered(lab, 1), run):
            return True
        if number == SEEDS_BEFORE_CURES and (found := _needs_other_tests(lab, conditions, run)):
            return found
        if number >= SEEDS_BEFORE_CURES and processes.seconds > processes.budget / 2:
            break
    lab.driver.notes["control"] = _why_none(lab)
    return False


def _timed(lab: Lab, conditions: Conditions, **how: Any) -> Execution:
    began = lab.driver.processes.seconds
    run = lab.run(conditions, **how)
    lab.seconds_a_run = run.seen.get("seconds") or lab.driver.processes.seconds - began
    return run


def _adopt(lab: Lab, conditions: Conditions, run: Execution) -> bool:
    """Make these conditions the control, and learn what else the test does under them."""
    lab.patience = max(SHORTEST_PATIENCE, 10 * lab.seconds_a_run)
    _learn(lab, run)
    if attempts := run.seen.get("refused"):
        conditions = conditions.plus("offline=dns")
        lab.details[FlakeCause.NETWORK] = f"it passes when {attempts[0][0]} is refused"
    elif lab.can_force("offline"):
        lab.details[FlakeCause.NETWORK] = "no connection beyond loopback was seen"
    lab.control = conditions
    for source in ("urandom", "random"):  # which no seed reaches unless it is asked to
        seeded = conditions.plus(f"{source}=seeded")
        if lab.seen.get(source):
            tries = [seeded.seeded(seeds.OURS, n) for n in range(2, 2 + SEEDS_BEFORE_CURES)]
            lab.control = Conditions((), seeded.changes)  # so these count as unforced runs
            passing = (tried for tried in (seeded, *tries) if not lab.run(tried).failed)
            lab.control = next(passing, conditions)
    if lab.is_slow and not lab.has_time_for(20):
        lab.lanes = _lanes(lab, set(lab.seen.get("resources", ())))
        return True
    shared = set(lab.seen.get("resources", ()))
    if lab.seen["observed_in"] < OBSERVING_SHARE * lab.driver.processes.budget:
        _learn(lab, lab.run(lab.control, observe=OBSERVED))  # a race may take another path
    for _ in range(STEADY_RUNS):
        if (again := _timed(lab, lab.control)).outcome == "passed":
            _learn(lab, again)  # with warm caches, its times are those of later runs
            shared &= set(again.seen.get("resources", ()))
    lab.lanes = _lanes(lab, shared)
    return True


def _learn(lab: Lab, run: Execution) -> None:
    sites = lab.seen.get("sites", {}) | run.seen.get("sites", {})
    lab.seen |= {**run.seen, "sites": sites}


def _lanes(lab: Lab, shared: set[str]) -> int:
    """Return how many runs may overlap: one, unless they were seen to share no port or file."""
    if shared or "resources" not in lab.seen or not lab.can_force("copies"):
        return 1
    idle_share = (lab.seconds_a_run + USUAL_PAUSES) / max(lab.seen["cpu_seconds"], 0.01)
    return max(1, min(int(cores() * idle_share), LANES_IF_SLOW if lab.is_slow else LANES))


def _needs_the_network(lab: Lab, conditions: Conditions, run: Execution) -> Weakness | None:
    """Return a network weakness if the test fails with every seed while connections are refused.

    There is no control, since that would take the very connection that is refused.
    """
    lab.trying, attempts = FlakeCause.NETWORK, run.seen["refused"]
    failures = [run]
    if lab.signatures:  # CI may have met another error than a refusal
        failures += [lab.run(conditions.plus(f"offline={how}")) for how in REFUSALS[1:]]
    matches = [one.failed and signature_of(one) in lab.signatures for one in failures]
    chosen = matches.index(True) if any(matches) else 0
    # With other seeds, since a failure of another cause would not come back with each.
    others = [
        numbered(lab, MOST_SEEDS + n).plus(f"offline={REFUSALS[chosen]}") for n in range(1, 6)
    ]
    found = None
    if all(lab.run(one).failed for one in others):
        lab.say("connections beyond loopback refused")
        found = lab.weakness(others[0], failures[chosen], len(others), len(others))
        if not re.search(
            r"(?i)connect|resol|timed out|network|gaierror", run.message + run.excerpt
        ):
            lab.driver.notes["network"] = (
                "Its error does not mention the connection. If it fails with the network too, "
                "ask again with --allow-host."
            )
        found = located(found, [call for _, call in attempts], [host for host, _ in attempts])
    lab.trying = None
    return found


def _find_a_cure(lab: Lab, conditions: Conditions, failure: Execution) -> bool:
    """Look for a time zone, file order or date that lets the test pass, and make it the control.

    This machine may have just the order of files, the zone or the day that the test fails in.
    """
    driver = lab.driver
    cures: list[tuple[str, ...]] = [("zone=UTC",)]
    if failure.seen.get("listings") or failure.seen.get("listings_at_import"):
        cures += [("listing=sorted",), ("listing=reversed",)]
    if failure.seen.get("clock") or failure.seen.get("clock_at_import"):
        cures += [("zone=UTC", f"clock={moment}") for moment in ordinary_moments()]
    for cure in cures:
        if not (run := _timed(lab, conditions.plus(*cure), fresh=True)).failed:
            if lab.run(conditions, fresh=True).failed:
                return _adopt(lab, conditions.plus(*cure), run)
            if driver.forks and lab.run(conditions).failed:
                driver.stop_forking("It fails in a fork but not in a new process.")
                lab.unforced, lab.unforced_runs = [], 0
            break
    return False


def _needs_other_tests(lab: Lab, alone: Conditions, failure: Execution) -> Weakness | None:
    """Return a weakness if the test passes after some of the tests that its runner puts first.

    An earlier test may only have used up some random numbers, so other seeds must agree.
    """
    driver = lab.driver

    def passes_after(tests: Sequence[str], conditions: Conditions = alone) -> bool:
        return lab.run(replace(conditions, earlier=tuple(tests))).outcome == "passed"

    def needed_among(tests: list[str]) -> list[str]:
        return narrow(tests, passes_after)[0] if tests and passes_after(tests) else []

    lab.trying, found = FlakeCause.BRITTLE, None
    needed = needed_among(driver.before_in_its_file())
    if not needed and lab.is_pytest:
        setup = replace(driver.setup, whole_suite=True, runner=driver.runner)
        earlier = []
        with suppress(CannotRun), driver_for(driver.test, setup, driver.processes) as whole:
            earlier = whole.before()
        needed = needed_among(earlier) if len(earlier) <= MOST_EARLIER else []
    others = [numbered(lab, MOST_SEEDS + n) for n in range(3)]
    if needed and all(passes_after(needed, other) for other in others):
        lab.say(f"it passes after {count(len(needed), 'earlier test')}")
        lab.control = replace(alone, earlier=tuple(needed))
        found = lab.confirm(alone, failure)
    lab.trying, lab.control = None, lab.control if found else Conditions(())
    return found and located(found, [], needed)


def _why_none(lab: Lab) -> str:
    if lab.driver.run(RunPlan(plain=True)).outcome == "passed":
        lab.unforced, lab.unforced_runs = [], 0
        return "It passed only without flakybot's hooks and seeds, so those may be at fault."
    return "It failed every time here, so there is no passing run to compare with."
