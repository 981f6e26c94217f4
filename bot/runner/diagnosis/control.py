"""Find conditions under which the test passes, as the control for the diagnosis experiments."""

import re
from dataclasses import replace

from bot.model.diagnoses import FlakeCause, Weakness
from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.diagnosis.clock import ordinary_moments
from bot.runner.diagnosis.lab import Conditions, Lab, located
from bot.runner.repeating import signature_of, skipped
from bot.runner.values import Execution, RunPlan

SEEDS_BEFORE_CURES = 4
MOST_SEEDS = 40
STEADY_RUNS = 3
SHORTEST_PATIENCE = 10
REFUSALS = ("refused", "dns", "timeout", "reset", "down")


def numbered(lab: Lab, number: int) -> Conditions:
    names = [seeds.OURS, *[seeds.HASH] * lab.varies_hashes]
    return Conditions(tuple(Seed(name, str(number)) for name in names))


def find_control(lab: Lab) -> bool | Weakness:
    """Look for conditions under which the test passes, and return whether any were found.

    For a test that cannot pass without the network, return that weakness instead.
    """
    processes = lab.driver.processes
    for number in range(1, MOST_SEEDS + 1):
        began, conditions = processes.seconds, numbered(lab, number)
        run = lab.run(conditions)
        if run.outcome == "skipped":
            raise skipped(lab.driver, run.message)
        if not run.failed:
            return _settle(lab, conditions, run, processes.seconds - began)
        if "refused" in run.seen and (found := _needs_the_network(lab, conditions, run)):
            return found
        if number == SEEDS_BEFORE_CURES and _find_a_cure(lab, numbered(lab, 1), run):
            return True
        if number >= SEEDS_BEFORE_CURES and processes.seconds > processes.budget / 2:
            break
    lab.driver.notes["control"] = _why_none(lab, conditions)
    return False


def _settle(lab: Lab, conditions: Conditions, run: Execution, seconds: float) -> bool:
    lab.patience = max(SHORTEST_PATIENCE, 10 * seconds)
    lab.seen = dict(run.seen)
    if attempts := run.seen.get("refused"):
        conditions = conditions.plus("offline=refused")
        lab.details[FlakeCause.NETWORK] = f"it passes when {attempts[0][0]} is refused"
    elif lab.sees_inside:
        lab.details[FlakeCause.NETWORK] = "it made no connection beyond loopback"
    lab.control = conditions
    if run.seen.get("urandom") and not lab.run(conditions.plus("urandom=seeded")).failed:
        lab.control = conditions.plus("urandom=seeded")
    for _ in range(STEADY_RUNS - 1):
        if not (again := lab.run(lab.control)).failed:
            lab.seen |= again.seen  # with warm caches, its times are those of later runs
    return True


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
        if not re.search(r"(?i)connect|resol|timed out|network", run.message + run.excerpt):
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
        began = driver.processes.seconds
        if not (run := lab.run(conditions.plus(*cure), fresh=True)).failed:
            if lab.run(conditions, fresh=True).failed:
                return _settle(lab, conditions.plus(*cure), run, driver.processes.seconds - began)
            if driver.forks and lab.run(conditions).failed:
                driver.stop_forking("It fails in a fork but not in a new process.")
                lab.unforced, lab.unforced_runs = [], 0
            break
    return False


def _why_none(lab: Lab, conditions: Conditions) -> str:
    earlier = tuple(lab.driver.before_in_its_file())
    if earlier and lab.run(replace(conditions, earlier=earlier)).outcome == "passed":
        return "It fails alone and passes after the earlier tests of its file, so it needs them."
    if lab.driver.run(RunPlan(plain=True)).outcome == "passed":
        return "It passed only without flakybot's seeds, so there is no control to compare with."
    return "It failed every time here, so there is no passing run to compare with."
