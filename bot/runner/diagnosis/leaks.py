"""Check whether state left by other tests, or by its own earlier run, makes a test fail.

These experiments, `polluted` and `repeat`, also name the leaked state where they can.
"""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from bot.model.diagnoses import FlakeCause, Weakness
from bot.model.trials import Bisected
from bot.runner import orders, seeds
from bot.runner.bisecting import bisect
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.chance import draws_numbers
from bot.runner.diagnosis.lab import LATER, Conditions, Lab, Steps, located
from bot.runner.diagnosis.timing import shows_races
from bot.runner.drivers.base import Driver
from bot.runner.processes import Processes
from bot.runner.values import COMMAND, CannotRun, Stopped
from bot.templates.words import count

OWN_FILE_SHARE = 0.15  # of the budget
SUITE_SHARE = 0.6  # of what is left; the search cannot be paused
RACES_FIRST = 0.4  # of the budget, for a test that may have one
MOST_SUSPECTS = 25
MOST_NAMED = 5


def polluted(lab: Lab) -> Steps:
    if lab.driver.runner == COMMAND:
        lab.say("left out: rerun.command runs one test at a time")
        return
    processes = lab.driver.processes
    until = processes.seconds + OWN_FILE_SHARE * processes.budget
    if lab.is_pytest and not lab.recorded_order:  # those of its own file are imported already
        lab.say("only the tests of its own file")
        with suppress(Stopped):
            yield _try_after(lab, _search(lab, lab.driver, until))
        processes.check()
        lab.say("only the tests of its own file")
        yield LATER
    if may_race := shows_races(lab) and not lab.recorded_order:
        while (
            processes.seconds < RACES_FIRST * processes.budget
            and FlakeCause.TIMING in lab.unfinished
        ):
            yield LATER
    seconds = SUITE_SHARE / (1 + may_race) * (processes.budget - processes.seconds)
    setup = replace(lab.driver.setup, whole_suite=True, runner=lab.driver.runner)
    if FlakeCause.POLLUTED not in lab.details:
        lab.say("the other tests of its suite")
    if lab.is_pytest:
        setup = replace(setup, pinned=tuple(s for s in lab.control.seeds if s.name != seeds.OURS))
    try:
        with (
            Processes(max(seconds, 0.1), within=processes) as own,
            driver_for(lab.driver.test, setup, own) as whole,
        ):
            earlier = _search(lab, whole)
    except CannotRun as error:
        lab.say(f"left out: {error.detail}")
        return
    yield _try_after(lab, earlier)


def repeat(lab: Lab) -> Steps:
    if not lab.can_force("times"):
        lab.say(f"left out: {lab.driver.runner} cannot run a test twice in one process")
        return
    lab.say("twice, and five times, in one process")
    for times in (2, 5):
        yield _leak(lab, lab.control.plus(f"times={times}"))


def _search(lab: Lab, driver: Driver, until: float = math.inf) -> tuple[str, ...]:
    """Bisect for the test's polluters, and return any. Raise `Stopped` when the time is up."""

    def heard(_: int) -> None:
        lab.runs[lab.trying] += 1
        lab.progress(lab)
        if driver.processes.seconds > until:
            raise Stopped("out of time")

    if not driver.others():
        lab.say("there is no other test")
        return ()
    recorded = orders.earlier_in(lab.recorded_order, driver)
    found = bisect(driver, recorded or None, heard, lab.control.seeds, confirmations=1)
    if recorded and found.finding is Bisected.PASSES:
        found = bisect(driver, None, heard, lab.control.seeds, confirmations=1)
    if found.finding is Bisected.UNFINISHED:
        if found.cleared and driver is not lab.driver:
            lab.say(f"after {found.cleared:,} of {count(found.searched, 'other test')}")
        raise Stopped("out of time")
    is_clear = found.tests or found.finding is Bisected.PASSES
    lab.say(f"after {count(found.searched, 'other test')}" if is_clear else "no clear answer")
    return found.tests


def _try_after(lab: Lab, earlier: tuple[str, ...]) -> Weakness | None:
    lab.patience, patience = None, lab.patience  # a polluter may be slow
    found = _leak(lab, replace(lab.control, earlier=earlier)) if earlier else None
    lab.patience = patience
    return found


def _leak(lab: Lab, forced: Conditions) -> Weakness | None:
    """Confirm that what ran first makes the test fail, and not only by using up random numbers."""
    if not lab.is_news(run := lab.run(forced)):
        return None
    others = (lab.run(forced.seeded(seeds.OURS, seeds.draw(lab.driver.setup))) for _ in range(4))
    if draws_numbers(lab) and len(list(islice((o for o in others if not o.failed), 2))) == 2:
        return None
    found = lab.confirm(forced, run)
    return found and _with_state(lab, found, forced)


def _with_state(lab: Lab, found: Weakness, forced: Conditions) -> Weakness:
    """Add to the finding the leaked state which, when restored, lets the test pass."""
    if not lab.is_python:
        return found
    try:
        seen = lab.run(forced, observe=("state",)).seen
        names = [name for name, _ in seen.get("state", [])][:MOST_SUSPECTS]

        def cures(undone: list[str]) -> bool:
            return lab.run(forced.plus(*(f"undo={name}" for name in undone))).outcome == "passed"

        guilty = next(([name] for name in names if cures([name])), [])
        if not guilty and len(names) > 1 and cures(names):
            guilty = names
            for name in names:
                if cures(fewer := [one for one in guilty if one != name]):
                    guilty = fewer
    except Stopped:
        return found
    if not guilty and (own := [name for name, is_own in seen.get("state", []) if is_own]):
        lab.driver.notes["state"] = (
            f"These changed too, but putting them back did not help: {', '.join(own[:MOST_NAMED])}."
        )
    return located(found, [*seen.get("earlier_at", []), *found.where], guilty)
