"""Look for races: with pauses, short reads, garbage collections, load and Go's own tools."""

from bot.model.pauses import Pause
from bot.runner.diagnosis.lab import LATER, Lab, Lead, Steps, located
from bot.runner.diagnosis.pausing import Search
from bot.runner.repeating import signature_of
from bot.runner.values import CannotRun
from bot.templates.words import count

RACE_RUNS = 3
BUSY_RUNS = 6
STALLS = 12
MOST_PROCESSES = 8
SEGMENT = 1460  # bytes; a longer write may arrive in pieces
CPUS = (8, 1, 2)
BATCH_SECONDS = 2
MOST_REPEATS = 20_000

Tried = dict[str, str]  # by subject: what has been done so far


def shows_races(lab: Lab) -> bool:
    """Return whether the test was seen to use a thread, a loop, a socket, a timer or a process."""
    points = {Pause.at(site).point.partition(":")[2] for site in lab.seen.get("sites", ())}
    return bool(points - {"time", "now", "read", "write"})


def timing(lab: Lab) -> Steps:
    """Run each kind of experiment, the likeliest first, and keep a record of them."""
    search, tried = Search(lab), Tried()

    def recorded(steps: Steps) -> Steps:
        for step in steps:
            if search.hits:
                tried["pauses"] = (
                    f"pauses at {len(search.reached):,} of {count(len(search.hits), 'site')}"
                )
            lab.say(", ".join(tried.values()))
            yield step

    if not lab.can_force("pause"):
        tried["pauses"] = f"no pauses, which {lab.driver.runner} does not allow here"
    elif not search.hits:
        tried["pauses"] = "no thread, socket, sleep or read of a clock was seen"
    lab.say(", ".join(tried.values()))
    yield from recorded(search.try_each(search.likeliest()))
    yield from recorded(_short_reads(lab, tried))
    yield from recorded(_race_detector(lab, tried))
    yield from recorded(_late_processes(lab, tried))
    yield LATER
    waits = search.try_each(search.outlasting())
    others = (_many_runs(lab, tried), _collections(lab, tried), waits, _load(lab, tried))
    slow_ones = (step for steps in others for step in steps)
    yield from recorded(_alternating(lab, search.try_each(search.the_rest()), slow_ones))


def _alternating(lab: Lab, *searches: Steps) -> Steps:
    """Advance whichever search has had the least time."""
    processes, spent = lab.driver.processes, dict.fromkeys(searches, 0.0)
    while spent:
        steps, began = min(spent, key=spent.__getitem__), processes.seconds
        try:
            step = next(steps)
        except StopIteration:
            del spent[steps]
            continue
        spent[steps] += processes.seconds - began
        yield step


def _short_reads(lab: Lab, tried: Tried) -> Steps:
    """Cut reads from sockets short. To a single byte only if that gives CI's own error."""
    if not lab.can_force("reads") or not any(":recv" in site for site in lab.seen.get("sites", ())):
        return
    tried["reads"] = "short reads"
    for size in (SEGMENT, *[1] * bool(lab.signatures)):
        run = lab.run(forced := lab.control.plus(f"reads={size}"))
        is_fair = size == SEGMENT or signature_of(run) in lab.signatures
        found = (
            lab.is_news(run) and is_fair and lab.confirm(forced, run, lab.control.plus("reads=0"))
        )
        yield located(found, run.seen.get("sockets", [])) if found else None


def _collections(lab: Lab, tried: Tried) -> Steps:
    """Collect garbage before each line of the test's own file, one line a run."""
    lines = lab.seen.get("lines", [])
    for done in range(0, len(lines), lab.lanes):
        batch = lines[done : done + lab.lanes]
        runs = lab.run_all([lab.control.plus(f"collect={line}") for line in batch])
        tried["collect"] = f"garbage collections at {count(done + len(batch), 'line')}"
        for line, run in zip(batch, runs, strict=True):
            if lab.is_news(run):
                control = lab.control.plus(Pause(line, "main"))
                found = lab.confirm(lab.control.plus(f"collect={line}"), run, control)
                yield found and located(found, [line])
        yield None


def _load(lab: Lab, tried: Tried) -> Steps:
    """Stop and continue the test's processes at seeded moments, and crowd the machine."""
    if lab.can_force("pause") and not lab.seen.get("sites"):
        return
    for number in range(1, STALLS + 1) if lab.can_force("stall") else ():
        tried["stall"] = "a process that is stopped and continued"
        yield lab.attempt(lab.control.plus(f"stall={number}"))
    for _ in range(BUSY_RUNS):
        tried["busy"] = "a busy machine"
        yield lab.attempt(lab.control.plus("busy=3"))


def _late_processes(lab: Lab, tried: Tried) -> Steps:
    """Hold up each process in turn. This reaches those that a child starts, and other languages."""
    sites = lab.seen.get("sites", ())
    if not lab.can_force("late") or (lab.is_python and not any("process" in s for s in sites)):
        return
    control = lab.control.plus("late=0")
    started = min(lab.run(control).seen["processes"], MOST_PROCESSES)
    for nth in range(started, 0, -1):  # a pool's workers come last
        tried["late"] = f"a late start for {count(started - nth + 1, 'process', 'processes')}"
        yield lab.attempt(lab.control.plus(f"late={nth}"), control)


def _race_detector(lab: Lab, tried: Tried) -> Steps:
    try:
        for _ in range(RACE_RUNS * lab.can_force("race")):
            tried["race"] = "Go's race detector"
            yield lab.attempt(lab.control.plus("race=on"))
    except CannotRun as error:
        lab.driver.can_force -= {"race"}
        tried["race"] = f"not the race detector, since {error.detail}"
        yield None


def _many_runs(lab: Lab, tried: Tried) -> Steps:
    """Repeat a Go test thousands of times in one process, under several ways to schedule it.

    Timing is the cause if one way fails and another does not. A failure under all of them may as
    well come from a map's order or a random number, and stays a lead.
    """
    if not lab.can_force("cpus") or lab.run(lab.control.plus("times=2")).failed:
        return
    times = _repeats_that_fit(lab)
    ways = [
        lab.control.plus(f"times={times}", f"cpus={cpus}", *race)
        for race in ([], ["race=on"])[: 1 + lab.can_force("race")]
        for cpus in CPUS
    ]
    runs = {}
    for way in ways:
        runs[way] = lab.run(way)
        tried["many"] = f"{count(times * len(runs), 'repeat')} on 1 to {max(CPUS)} CPUs"
        yield None
    passing = [way for way in ways if not runs[way].failed]
    for way in ways:
        if lab.is_news(runs[way]):
            if passing:
                yield lab.confirm(
                    way,
                    runs[way],
                    min(passing, key=lambda other: len(set(other.changes) ^ set(way.changes))),
                )
            else:
                lab.leads.append(Lead(way, runs[way]))


def _repeats_that_fit(lab: Lab) -> int:
    processes, times = lab.driver.processes, 5
    while times < MOST_REPEATS:
        began = processes.seconds
        has_failed = lab.run(lab.control.plus(f"times={times}")).failed
        if (took := processes.seconds - began) > BATCH_SECONDS / 8 or has_failed:
            return min(max(int(times * min(BATCH_SECONDS / took, 8)), 2), MOST_REPEATS)
        times *= 8
    return MOST_REPEATS
