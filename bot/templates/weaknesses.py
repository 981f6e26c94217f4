"""Describe in words what `diagnose` found, for the command line and for templates.

In a template: `weakness | summary`, `weakness | evidence`, `weakness | usual_fix`,
`failure | unexplained`, `wait | headroom` and `experiment | tried`.
A weakness comes from CI, so `summary` sets each of its values as code.
"""

from collections.abc import Callable, Sequence
from typing import Any

from bot.model.diagnoses import FlakeCause, Tried, Unexplained, Wait, Weakness
from bot.model.pauses import LATE_SECONDS, Pause, pauses_in
from bot.templates import markdown
from bot.templates.words import count

Code = Callable[[str], str]

USUAL_FIXES = {
    FlakeCause.SEED: (
        "If the code is wrong for these values, mend it and keep them as a test of their own.",
        "Otherwise make the check hold for every draw: a fixed seed only hides the failure.",
    ),
    FlakeCause.HASH_ORDER: (
        "Something takes the order of a set for granted: sort it, or compare sets.",
        "If the order reaches users, sort in the code and not in the test.",
    ),
    FlakeCause.FILE_ORDER: (
        "A folder is listed in no promised order: sort the listing where it is made.",
        "If any order is right, compare sets in the test.",
    ),
    FlakeCause.TIMING: (
        "Wait for the event itself, with a join or a poll under a generous timeout; never sleep.",
        "If two threads check and then change one thing, hold a lock across both steps.",
    ),
    FlakeCause.CLOCK: (
        "Read the clock once and pass the value on, or freeze it in the test.",
        "Reckon in UTC with aware times, and add spans of time instead of replacing a field.",
    ),
    FlakeCause.POLLUTED: (
        "Have the earlier test put back what it changes, with a fixture or monkeypatch.",
        "Or have this test set up that state itself, instead of assuming it.",
    ),
    FlakeCause.BRITTLE: (
        "Have this test set up what it needs itself, or move that step into a fixture of both.",
        "If the two are one story, make them one test.",
    ),
    FlakeCause.REPEAT: (
        "Have the test put back what it changes, in a fixture that runs even after a failure.",
        "Or give each run its own object, name or temporary folder.",
    ),
    FlakeCause.CONCURRENT: (
        "Bind port 0 and ask which port was given; write under a temporary folder.",
        "If the resource must be fixed, lock it or keep its tests on one worker.",
    ),
    FlakeCause.NETWORK: (
        "Replace the host with a local server or a recorded reply.",
        "If the real host is the point, move the test to a job that may fail.",
    ),
}
# For a change that says more than its cause does.
_FIXES_BY_CHANGE = {
    "reads": (
        "A read from a stream may return less than was written: read until the message is whole.",
        "Find its end by its length or a delimiter, or use a buffered reader.",
    ),
    "collect": (
        "The garbage collector may run at any line: close what is opened, and hold what is needed.",
        "If the test counts objects or open files, collect garbage before it starts to count.",
    ),
    "port": (
        "Keep the socket that chose the port, and hand that over instead of the number.",
        "Or have the server bind port 0 itself, and ask it which port it was given.",
    ),
    "tick": (
        "Two reads of a clock may be equal: allow for that, or give the test a clock of its own.",
        "Measure short spans with `perf_counter`, which does not tick coarsely.",
    ),
}
_WHO = {"main": "the main thread", "worker": "a worker thread", "any": "a goroutine"}
MOST_PAUSES = 4  # that a summary spells out
_MATCHING = {True: " The error is the one that CI saw.", False: " CI saw another error.", None: ""}
_ENDS = (
    ("01-01T00:00:00", "a year"),
    ("01T00:00:00", "a month"),
    ("T00:00:00", "a day"),
    (":00:00", "an hour"),
    (":00", "a minute"),
    ("", "a second"),
)


def usual_fix(found: Weakness) -> tuple[str, str]:
    kinds = (change.partition("=")[0] for change in found.trigger.changes)
    return next(filter(None, map(_FIXES_BY_CHANGE.get, kinds)), USUAL_FIXES[found.cause])


def summary(found: Weakness, code: Code = str) -> str:
    """Say in one or two sentences when the test fails."""
    trigger = found.trigger
    changes = {change.partition("=")[0]: change.partition("=")[2] for change in trigger.changes}
    seeds = {seed.name: f"{seed.name}={seed.value}" for seed in trigger.seeds}
    state, where = _listed(found.state, code), _listed(found.where, code)
    leaked = f" What is left behind is {state}." if state else ""
    match found.cause:
        case FlakeCause.SEED if "draws" in changes:
            return f"It fails when numbers drawn at import have the seed {code(changes['draws'])}."
        case FlakeCause.SEED:
            own = [spelt for name, spelt in seeds.items() if name != "PYTHONHASHSEED"]
            return f"It fails with the random numbers of {_listed(own, code)}."
        case FlakeCause.HASH_ORDER:
            return f"It fails when sets have the order of {code(seeds.get('PYTHONHASHSEED', ''))}."
        case FlakeCause.FILE_ORDER:
            order = {"sorted": "by name", "reversed": "backwards by name"}
            how = order.get(changes.get("listing", ""), "in a shuffled order")
            return f"It fails when the call at {where} lists a folder {how}."
        case FlakeCause.TIMING:
            return _timing(trigger.changes, changes, where, code)
        case FlakeCause.CLOCK:
            return _clock(changes, found.where, code)
        case FlakeCause.POLLUTED:
            return f"It fails after {_listed(trigger.earlier, code)}.{leaked}"
        case FlakeCause.BRITTLE:
            return f"It fails by itself, and passes after {state}."
        case FlakeCause.REPEAT:
            times = "twice" if changes.get("times") == "2" else "several times"
            return f"It fails when it runs {times} in one process.{leaked}"
        case FlakeCause.CONCURRENT if "port" in changes:
            return f"It fails when another process takes the free port that it chose at {where}."
        case FlakeCause.CONCURRENT:
            return "It fails beside a copy of itself." + f" Both use {state}." * bool(state)
        case FlakeCause.NETWORK:
            return f"It fails when it cannot reach {state}" + f", from {where}" * bool(where) + "."


def evidence(found: Weakness) -> str:
    words = f"It failed {found.failed:,} of {count(found.runs, 'run')} like this"
    if found.cause is FlakeCause.BRITTLE:
        words += f", and {found.control_failed:,} of {found.control_runs:,} in that company."
    elif found.control_runs:
        words += f", and {found.control_failed:,} of {found.control_runs:,} without the change."
    else:
        words += ". It was not tried with the network, since no connection is let through."
    return words + _MATCHING[found.matches_ci]


def unexplained(failure: Unexplained) -> str:
    """Say how often a failure was seen for which no cause was proved."""
    words = f"It failed {failure.failed:,} of {count(failure.runs, 'run')} "
    if failure.is_forced:
        words += "under the changes in this command, which does not prove them the cause."
    else:
        words += "with nothing forced."
    return words + _MATCHING[failure.matches_ci]


def headroom(wait: Wait, code: Code = str) -> str:
    return f"{code(wait.place)} took {wait.took:.3f} s of the {wait.limit:g} s that it allows"


def tried(experiment: Tried) -> str:
    if not experiment.runs and not experiment.detail:
        return "not reached"
    runs = [count(experiment.runs, "run")] * bool(experiment.runs)
    aside = ", ".join([*runs, *["unfinished"] * (not experiment.finished)])
    return f"{experiment.detail} ({aside})".strip() if aside else experiment.detail


def _timing(spelt: Sequence[str], changes: dict[str, str], where: str, code: Code) -> str:
    if pauses := pauses_in(spelt):
        clauses = [_pause(pause, code) for pause in pauses[:MOST_PAUSES]]
        more = [f"{count(len(pauses) - MOST_PAUSES, 'more pause')} are made"] * (
            len(pauses) > MOST_PAUSES
        )
        return f"It fails when {', and '.join([*clauses, *more])}."
    if "collect" in changes:
        return f"It fails when garbage is collected before {code(changes['collect'])}."
    if "reads" in changes:
        at = f" at {where}" * bool(where)
        return f"It fails when a read from a socket{at} returns only part of the data."
    detector = " under Go's race detector" * ("race" in changes)
    if "cpus" in changes:
        repeats, cpus = code(changes.get("times", "1")), code(f"-cpu={changes['cpus']}")
        return f"It fails within {repeats} repeats with {cpus}{detector}: the schedule decides it."
    if "late" in changes:
        which, length = code(changes["late"]), code(f"{LATE_SECONDS:g} s")
        return f"It fails when process {which} of those that it starts is {length} late."
    if "stall" in changes:
        return "It fails when its process is stopped now and then, for at most 0.06 s at a time."
    return f"It fails{detector or ' when the machine is busy'}."


def _pause(pause: Pause, code: Code) -> str:
    length, place = code(f"{pause.seconds:g} s"), code(pause.place)
    when, _, call = pause.point.partition(":")
    which = f" (only at hit {pause.hit})" * bool(pause.hit)
    if pause.who == "start":
        return f"the {'process' if call else 'thread'} started at {place}{which} is {length} late"
    if when == "late":
        return f"the call of {code(call)} that {place} leads to{which} takes {length} longer"
    at = f"{when} the call of {code(call)} that {place} leads to" if call else f"before {place}"
    return f"{_WHO[pause.who]} pauses for {length} {at}{which}"


def _clock(changes: dict[str, str], where: Sequence[str], code: Code) -> str:
    zone, moment = changes.get("zone", "UTC"), changes.get("clock", "")
    if "tick" in changes:
        reads = f" It reads the clock at {_listed(where, code)}." * bool(where)
        tick = code(f"{changes['tick']} s")
        return f"It fails when the clock ticks every {tick}, as on Windows.{reads}"
    if "cross" in changes:
        span = next(span for ending, span in _ENDS if moment.endswith(ending))
        return (
            f"It fails when {span} ends between two reads of the clock, at {_listed(where, code)}."
        )
    at = f" at {code(moment.replace('T', ' ') + ' UTC')}" if moment else ""
    return f"It fails{at}" + f" in the time zone {code(zone)}" * (zone != "UTC") + "."


def _listed(names: Sequence[str], code: Code, most: int = 5) -> str:
    parts = [code(name) for name in names[:most]]
    parts += [f"{len(names) - most:,} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


FILTERS: dict[str, Callable[..., Any]] = {
    "summary": lambda found: markdown.Markdown(summary(found, markdown.code)),
    "evidence": evidence,
    "usual_fix": usual_fix,
    "tried": tried,
    "unexplained": unexplained,
    "headroom": lambda wait: markdown.Markdown(headroom(wait, markdown.code)),
}
