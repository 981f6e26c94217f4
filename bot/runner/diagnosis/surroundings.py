"""Check whether a test depends on the order of directory listings, or fails beside its own copy."""

from bot.model.diagnoses import Weakness
from bot.runner import seeds
from bot.runner.diagnosis.lab import LATER, Lab, Steps, located
from bot.templates.words import count

SHUFFLES = 12
MOST_CALLS = 10
BLIND_TRIES = 6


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
        found = lab.attempt(together, apart)
        if found:
            named = [name for name in shared if name.rpartition("/")[2] in found.message]
            if "Address already in use" in found.message:
                named = [name for name in shared if name.startswith("port ")]
            names = (named or list(shared))[:MOST_CALLS]
            found = located(found, [shared[name] for name in names], names)
        yield found


def _lost_port(lab: Lab) -> Weakness | None:
    """Take a free port between its choice and its use, as any other process could."""
    run = lab.run(forced := lab.control.plus("port=taken"))
    found = lab.confirm(forced, run, lab.control.plus("port=free")) if lab.is_news(run) else None
    return found and located(found, run.seen.get("sockets", []))
