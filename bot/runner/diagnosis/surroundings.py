"""Check whether a test depends on the order of directory listings, or fails beside its own copy."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from bot.model.diagnoses import Weakness
from bot.runner import seeds
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.lab import LATER, Conditions, Lab, Steps, located
from bot.runner.forced_runs import run_forced
from bot.runner.values import CannotRun, RunPlan
from bot.templates.words import count

SHUFFLES = 12
MOST_CALLS = 10
BLIND_TRIES = 6
NEIGHBOUR_TRIES = 2


def file_order(lab: Lab) -> Steps:
    if not lab.can_force("listing"):
        lab.say(f"left out: listings cannot be reordered under {lab.driver.runner}")
        return
    at_import = lab.seen.get("listings_at_import", [])
    if not (calls := list(dict.fromkeys(lab.seen.get("listings", []) + at_import))):
        lab.say("no listing of a folder was seen")
        return
    lab.say(f"{SHUFFLES + 2} orders at {count(len(calls), 'call')}")
    orders = ("reversed", "sorted", *range(1, SHUFFLES + 1))
    for order in orders * bool(lab.seen.get("listings")):
        yield _in_order(lab, order, calls, from_start=False)
    if at_import:
        yield LATER
        for order in orders:
            yield _in_order(lab, order, calls, from_start=True)


def _in_order(lab: Lab, order: object, calls: list[str], from_start: bool) -> Weakness | None:
    found = lab.attempt(lab.control.plus(f"listing={order}"), from_start=from_start)
    for call in calls[:MOST_CALLS] if found and len(calls) > 1 else ():
        if lab.run(lab.control.plus(f"listing={order},{call}"), from_start=from_start).failed:
            return found and located(found, [call])
    return found and located(found, calls)


def concurrent(lab: Lab) -> Steps:
    """Find a port or file that the test contends for, with a copy of itself or any process.

    The control for two copies at once is the same two, one after the other.
    """
    if not lab.can_force("copies"):
        lab.say("left out: two copies would share one test database")
        return
    shared: dict[str, str] = {}
    if used := lab.seen.get("resources"):
        other = lab.run(lab.control.seeded(seeds.OURS, seeds.draw(lab.driver.setup)))
        shared = {
            name: line for name, line in used.items() if name in other.seen.get("resources", ())
        }
    if not shared:  # though a child process or a C library may share something
        yield LATER
    lab.say("two copies at once")
    if lab.can_force("port") and any(site.endswith(":bind") for site in lab.seen.get("sites", ())):
        lab.say("two copies at once, and the loss of a free port")
        yield _lost_port(lab)
    together, apart = (lab.control.plus(f"copies={how}") for how in ("together", "apart"))
    for _ in range(BLIND_TRIES):
        is_news = lab.is_news(run := lab.run(together))
        if is_news and not lab.wanted and _others_fail_too(lab, together):
            return
        if found := lab.confirm(together, run, apart) if is_news else None:
            named = [name for name in shared if name.rpartition("/")[2] in found.message]
            if "Address already in use" in found.message:
                named = [name for name in shared if name.startswith("port ")]
            names = (named or list(shared))[:MOST_CALLS]
            found = located(found, [shared[name] for name in names], names)
        yield found


def _others_fail_too(lab: Lab, together: Conditions) -> bool:
    """Return whether two of three tests from across the suite also fail beside their copies.

    Then the suite was not written to run twice at once, which says nothing about this test.
    """
    driver, others = lab.driver, lab.driver.others()
    setup = replace(driver.setup, runner=driver.runner)
    plan = RunPlan(together.seeds, changes=together.changes, patience=lab.patience)

    def fails(test: str) -> bool:
        with suppress(CannotRun), driver_for(test, setup, driver.processes) as other:
            return any(run_forced(other, plan).failed for _ in range(NEIGHBOUR_TRIES))
        return False

    spread = dict.fromkeys(others[len(others) * n // 4] for n in (1, 2, 3) if len(others) > 1)
    if len(list(islice(filter(fails, spread), 2))) < 2:
        return False
    driver.notes["copies"] = (
        "It failed beside a copy of itself, but so did other tests of its suite. If CI runs them "
        "at once, give CI's error with --error or --report to see whether that is the cause."
    )
    return True


def _lost_port(lab: Lab) -> Weakness | None:
    """Take a free port between its choice and its use, as any other process could."""
    run = lab.run(forced := lab.control.plus("port=taken"))
    found = lab.confirm(forced, run, lab.control.plus("port=free")) if lab.is_news(run) else None
    return found and located(found, run.seen.get("sockets", []))
