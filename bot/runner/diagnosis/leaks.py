"""The experiments for `polluted` and `repeat`, and the state that each leaves behind."""

from dataclasses import replace

from bot.model.trials import Bisected, Weakness
from bot.runner import orders
from bot.runner.bisecting import bisect
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.lab import Conditions, Lab, Steps, located
from bot.runner.processes import Processes
from bot.runner.values import COMMAND, CannotRun, Stopped
from bot.templates.words import count

FIRST_SHARE = 0.3  # of the budget; a second try gets most of what is left at the end
FIRST_SECONDS = 30
SECOND_SHARE = 0.7
MOST_SUSPECTS = 25
MOST_NAMED = 5


def polluted(lab: Lab) -> Steps:
    if lab.driver.runner == COMMAND:
        lab.say("left out: rerun.command runs one test at a time")
        return
    outer = lab.driver.processes
    seconds = min(FIRST_SHARE * outer.budget, FIRST_SECONDS)
    for _ in range(2):
        lab.say("the search of the other tests ran out of time")
        earlier = _polluters(lab, seconds)
        outer.check()
        if earlier is not None:
            forced = replace(lab.control, earlier=earlier)
            lab.patience, patience = None, lab.patience  # a polluter may be slow
            found = lab.attempt(forced) if earlier else None
            found = found and _with_state(lab, found, forced)
            lab.patience = patience
            yield found
            return
        yield None
        seconds = SECOND_SHARE * (outer.budget - outer.seconds)
    outer.check()
    raise Stopped("the search is unfinished")


def repeat(lab: Lab) -> Steps:
    if "times" not in lab.driver.can_force:
        lab.say(f"left out: {lab.driver.runner} cannot run a test twice in one process")
        return
    lab.say("twice, and five times, in one process")
    for times in (2, 5):
        found = lab.attempt(forced := lab.control.plus(f"times={times}"))
        yield found and _with_state(lab, found, forced)


def _polluters(lab: Lab, seconds: float) -> tuple[str, ...] | None:
    """None if time ran out. It has a driver of its own, since that imports the whole suite."""
    driver = lab.driver
    setup = replace(driver.setup, whole_suite=True, pinned=lab.control.seeds, runner=driver.runner)

    def heard(_: int) -> None:
        lab.runs[lab.trying] += 1
        lab.progress(lab)

    try:
        with (
            Processes(max(seconds, 0.1), within=driver.processes) as processes,
            driver_for(driver.test, setup, processes) as whole,
        ):
            if not whole.others():
                lab.say("there is no other test")
                return ()
            recorded = orders.earlier_in(lab.recorded_order, whole)
            found = bisect(whole, recorded or None, heard)
            if recorded and found.finding is Bisected.PASSES:
                found = bisect(whole, None, heard)
    except Stopped:
        return None
    except CannotRun as error:
        lab.say(f"left out: {error.detail}")
        return ()
    if found.finding is Bisected.UNFINISHED:
        return None
    is_clear = found.tests or found.finding is Bisected.PASSES
    lab.say(f"after {count(found.searched, 'other test')}" if is_clear else "no clear answer")
    return found.tests


def _with_state(lab: Lab, found: Weakness, forced: Conditions) -> Weakness:
    """Of all that changed before the test, what lets it pass when it is put back."""
    if not lab.sees_inside:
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
