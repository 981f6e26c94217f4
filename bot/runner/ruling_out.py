"""Repeat a test, and check that flakybot's own way of running it did not cause the failures.

That way has four parts: runs overlap, share slow fixtures, are forks, and get seeds from us. Where
one is in doubt, the count starts again without it.
"""

import math
from collections.abc import Sequence

from bot.model.results import Seed
from bot.runner import seeds
from bot.runner.drivers.base import Driver
from bot.runner.repeating import REPLAYED_FAILURES, Progress, Repetition, repeat, signature_of
from bot.runner.values import Isolate, Recount, RunPlan, Stopped
from bot.templates.words import count
from bot.triage.statistics import interval

FEWEST_PLAIN = 3
USUAL_PLAIN = 12  # if this many can settle it, they are made however long they take
MOST_PLAIN = 30
PLAIN_SECONDS = 3  # otherwise this long, or half as long as the count took


def checked_repeat(
    driver: Driver,
    runs: int,
    jobs: int,
    earlier: Sequence[str] = (),
    progress: Progress = lambda _: None,
) -> Repetition:
    try:
        return _checked_repeat(driver, runs, jobs, earlier, progress)
    except Recount:
        return _checked_repeat(driver, runs, jobs, earlier, progress)


def _checked_repeat(
    driver: Driver, runs: int, jobs: int, earlier: Sequence[str], progress: Progress
) -> Repetition:
    tally = repeat(driver, runs, jobs, earlier, progress)
    if tally.doubted:
        ways = ["beside other runs of itself"] * (tally.jobs > 1)
        ways += ["with shared fixtures"] * driver.stop_sharing()
        driver.notes["jobs"] = (
            f"Not counted: {_failures(tally)} {' and '.join(ways)}, which did not come back "
            "in every run alone. The runs above were made one at a time."
        )
        tally = repeat(driver, runs, 1, earlier, progress)
    if not tally.failed or driver.isolate is Isolate.NONE:  # which asks for leaks to build up
        return tally
    try:
        if any(blames_forking(driver, one, earlier) for one in _steady_seeds(tally, driver)):
            return checked_repeat(driver, runs, tally.jobs, earlier, progress)
        if _plain_runs_agree(driver, tally):
            return tally
    except Stopped:
        driver.notes["plain"] = "It was stopped before plain runs could confirm these failures."
        return tally
    driver.stop_sharing()
    if driver.setup.pinned:
        driver.stop_forking(f"Not counted: {_failures(tally)} that only forks had.")
    else:
        driver.notes["plain"] = (
            f"Not counted: {_failures(tally)} under flakybot's own forks or seeds, which plain "
            "runs did not have. The runs above are plain ones, which are slower."
        )
        driver.isolate = Isolate.PROCESS
    return repeat(driver, runs, 1, earlier, progress, plain=not driver.setup.pinned)


def blames_forking(driver: Driver, pinned: tuple[Seed, ...], earlier: Sequence[str]) -> bool:
    """Return whether seeds that always fail in forks pass in a new process; if so, stop forking."""
    plan = RunPlan(pinned, tuple(earlier), fresh=True)
    if not driver.forks or any(driver.run(plan).failed for _ in range(2)):
        return False
    driver.stop_sharing()
    driver.stop_forking("It fails in a fork but not in a new process, so forks are not counted.")
    return True


def _steady_seeds(tally: Repetition, driver: Driver) -> list[tuple[Seed, ...]]:
    """Return, for each of the commonest causes, seeds that failed every time."""
    steady = {one.seeds for one in tally.replays if one.failed == one.runs}
    firsts = [runs[0].seeds for _, runs in tally.commonest_first()[:REPLAYED_FAILURES]]
    return [one for one in firsts if one in steady or tally.failed == tally.runs]


def _plain_runs_agree(driver: Driver, tally: Repetition) -> bool:
    """Check the tally's failures against plain runs, made without flakybot's forks or seeds.

    Return False if a failure is so common in the tally that they should have had it too.
    """
    setup, processes = driver.setup, driver.processes
    if setup.pinned and (not driver.forks or seeds.pinned_number(setup, setup.pinned)):
        return True  # the seed was asked for, and the forks are ruled out
    plan = RunPlan(setup.pinned, tally.earlier, fresh=True, plain=not setup.pinned)
    unseen = {
        signature: math.ceil(math.log(0.05) / math.log(1 - interval(len(runs), tally.runs)[0]))
        for signature, runs in tally.commonest_first()[:REPLAYED_FAILURES]
    }
    until = processes.seconds + max(PLAIN_SECONDS, processes.seconds / 2)
    made = failed = 0
    while unseen and made < min(max(*unseen.values(), FEWEST_PLAIN), MOST_PLAIN):
        can_settle = any(made < needed <= USUAL_PLAIN for needed in unseen.values())
        if made >= FEWEST_PLAIN and processes.seconds > until and not can_settle:
            break
        run = driver.run(plan)
        made += 1
        if run.failed:
            failed += 1
            # An error that holds random words has a new signature each time.
            if (run.outcome, signature_of(run)) not in tally.causes:
                unseen.clear()
            unseen.pop(signature_of(run), None)
    if any(needed <= made for needed in unseen.values()):
        return False
    if failed:
        driver.notes["plain"] = f"Plain runs fail too: {failed} of {made}."
    elif _steady_seeds(tally, driver):
        driver.notes["plain"] = (
            f"Its seed fails in a new process too. It is too rare to show in "
            f"{count(made, 'plain run')}, which passed."
        )
    else:
        driver.notes["plain"] = (
            f"It is too rare to confirm with {count(made, 'plain run')}, which passed."
            + " --isolate process would rule out forking." * driver.forks
        )
    return True


def _failures(tally: Repetition) -> str:
    return f"{count(tally.failed, 'failure')} in {count(tally.runs, 'run')}"
