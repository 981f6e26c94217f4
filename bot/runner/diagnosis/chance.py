"""Check whether a test's failure depends on its random seed or on Python's hash order.

These experiments, `seed` and `hash_order`, try fresh values and replay one that failed.
"""

from dataclasses import replace

from bot.model.diagnoses import FlakeCause, Weakness
from bot.model.results import Kind
from bot.model.runs import Failure
from bot.runner import seeds
from bot.runner.diagnosis.lab import LATER, Conditions, Lab, Steps
from bot.runner.processes import cores
from bot.runner.values import CannotRun, Execution
from bot.templates.words import count
from bot.triage.tolerances import FEWEST_ERRORS, has_outlier, safe_bound, tolerance_of

SWEEP_SECONDS = 0.5
MOST_SEEDS = 20_000
MOST_PROCESSES = 300
LIKELY_HASH_SEEDS = 30  # an order of a few things has shown by then
SPREAD_SWEEPS = 6


def seed(lab: Lab) -> Steps:
    for pinned in lab.recorded_seeds:
        # CI's own numbers stand for ours, as they do in a replay.
        own = seeds.pinned_number(lab.driver.setup, pinned)
        given = lab.control.seeded(seeds.OURS, own) if own else lab.control
        for one in pinned:
            given = given.seeded(one.name, one.value)
        try:
            run = lab.run(given, fresh=True)
        except CannotRun:  # such as the flag of a plugin that is not installed here
            continue
        if lab.is_news(run):
            yield _tell_apart(lab, given, run)
    for run in lab.unforced[:2]:  # met while a control was sought
        yield _tell_apart(lab, _with_seeds_of(lab, run), run)
    if not draws_numbers(lab):
        lab.say("no draw of a random number was seen")
        return
    tried, can_sweep = 0, lab.is_pytest and not lab.is_slow
    while tried < (MOST_SEEDS if lab.is_pytest else MOST_PROCESSES):
        fresh = lab.control.seeded(seeds.OURS, seeds.draw(lab.driver.setup))
        if can_sweep:
            swept = lab.run(fresh, sweep=SWEEP_SECONDS)
            tried += swept.seen.get("swept", 0)
            leads = swept.seen.get("leads", [])
            can_sweep = not swept.failed
            if not leads:
                lab.say(count(tried, "seed"))
                yield None
                continue
            fresh = fresh.seeded(seeds.OURS, leads[0][0])
        run = lab.run(fresh)
        tried += 1
        lab.say(count(tried, "seed"))
        # A lead that passes alone came from state that the sweep built up.
        can_sweep &= run.failed
        found = lab.confirm(fresh, run) if lab.is_news(run) else None
        yield found and _with_spread(lab, found, run, can_sweep)


def draws_numbers(lab: Lab) -> bool:
    """Return whether the test was seen to draw a random number, or may read one of our seeds."""
    drawn = (lab.seen.get(source) for source in ("urandom", "random"))
    return any(drawn) or bool(lab.seen.get("draws", lab.driver.may_read_seeds))


def hash_order(lab: Lab) -> Steps:
    """Run the test under fresh values of PYTHONHASHSEED, looking for one that makes it fail.

    Each takes a new process, which also varies the random numbers that are drawn at import.
    """
    if not lab.varies_hashes:
        own = seeds.own_hash_seed(lab.driver.setup)
        lab.say(f"left out: the project sets {seeds.HASH}" if own else "left out: it is Python's")
        return
    lanes = 1 if lab.seen.get("sites") else min(lab.lanes, cores())  # starting takes a whole core
    for tried in range(lanes, MOST_PROCESSES + 1, lanes):
        numbers = [seeds.draw(lab.driver.setup) for _ in range(lanes)]
        fresh = [lab.control.seeded(seeds.HASH, n).seeded(seeds.OURS, n) for n in numbers]
        runs = lab.run_all(fresh, fresh=True)
        lab.say(f"{count(tried, 'value')} of {seeds.HASH}")
        failed = next(
            (pair for pair in zip(fresh, runs, strict=True) if lab.is_news(pair[1])), None
        )
        yield failed and _tell_apart(lab, *failed)
        if tried >= LIKELY_HASH_SEEDS:
            yield LATER


def _with_seeds_of(lab: Lab, run: Execution) -> Conditions:
    names = {one.name for one in lab.control.seeds}
    return replace(lab.control, seeds=tuple(one for one in run.seeds if one.name in names))


def _tell_apart(lab: Lab, failing: Conditions, run: Execution) -> Weakness | None:
    """Find whether the random seed or the hash seed causes a failure, where both may differ."""
    usual = next((one.value for one in lab.control.seeds if one.name == seeds.HASH), None)
    hashed = next((one.value for one in failing.seeds if one.name == seeds.HASH), None)
    suspects = [(FlakeCause.SEED, failing.seeded(seeds.HASH, usual) if usual else failing)]
    if usual and hashed != usual:
        if lab.can_force("draws"):  # where the hash seed also seeds what is drawn at import
            suspects.append((FlakeCause.SEED, lab.control.plus(f"draws={hashed}")))
        suspects.append((FlakeCause.HASH_ORDER, lab.control.seeded(seeds.HASH, hashed)))
        suspects.append((FlakeCause.SEED, failing))
    was, found = lab.trying, None
    for lab.trying, forced in suspects:
        if forced != lab.control and (found := lab.attempt(forced, from_start=True)):
            found = _with_spread(lab, found, run, lab.is_pytest)
            break
    lab.trying = was
    return found


def _with_spread(lab: Lab, found: Weakness, run: Execution, can_sweep: bool) -> Weakness:
    """Add the range of errors to a seed's finding, if the test exceeded a numeric tolerance.

    With enough failures, also propose the bound that their tail suggests.
    """
    failures = [_failure(run.message, run.excerpt)]
    if found.cause is not FlakeCause.SEED or not tolerance_of(failures):
        return found
    runs, processes = 0, lab.driver.processes
    for _ in range(SPREAD_SWEEPS * can_sweep):
        if processes.seconds > 0.8 * processes.budget:
            break
        fresh = lab.control.seeded(seeds.OURS, seeds.draw(lab.driver.setup))
        seen = lab.run(fresh, sweep=SWEEP_SECONDS).seen
        runs += seen.get("swept", 0)
        failures += [_failure(message, excerpt) for _, message, excerpt in seen.get("leads", [])]
    tolerance = tolerance_of(failures)
    assert tolerance
    errors = tolerance.errors
    what = (
        "The error, in multiples of the tolerance,"
        if tolerance.measure == "multiple"
        else f"The {tolerance.measure} error"
    )
    against = f", against {tolerance.limit}" if tolerance.limit else ""
    if has_outlier(errors, tolerance.allowed):
        words = (
            f"{what} was up to {errors[-1]:.3g}{against}. That is too far out for rounding or "
            "chance: look for a bug, and do not widen the tolerance."
        )
    elif len(errors) < FEWEST_ERRORS:
        words = f"{what} was up to {errors[-1]:.3g}{against}: too few failures to propose a bound."
    else:
        words = (
            f"{what} was {errors[0]:.3g} to {errors[-1]:.3g} in {count(len(errors), 'failure')} "
            f"of {count(runs + 1, 'run')}{against}. By their tail, {safe_bound(errors, runs):.2g} "
            "would hold in all but one run in a million."
        )
    return replace(found, tolerance=words)


def _failure(message: str, excerpt: str) -> Failure:
    return Failure(
        test="", case="", signature="", kind=Kind.ERROR, message=message, excerpt=excerpt
    )
