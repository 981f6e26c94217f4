"""The experiments for `file_order` and `concurrent`."""

from bot.runner import seeds
from bot.runner.diagnosis.lab import Lab, Steps, located
from bot.templates.words import count

SHUFFLES = 12
MOST_CALLS = 10
BLIND_TRIES = 6


def file_order(lab: Lab) -> Steps:
    if not lab.sees_inside:
        lab.say("left out: it needs pytest")
        return
    at_import = lab.seen.get("listings_at_import", [])
    if not (calls := list(dict.fromkeys(lab.seen.get("listings", []) + at_import))):
        lab.say("it lists no folder")
        return
    lab.say(f"{SHUFFLES + 2} orders at {count(len(calls), 'call')}")
    for order in ("reversed", "sorted", *range(1, SHUFFLES + 1)):
        found = lab.attempt(lab.control.plus(f"listing={order}"), fresh=bool(at_import))
        if found and len(calls) > 1:
            alone = {
                call: lab.control.plus(f"listing={order},{call}") for call in calls[:MOST_CALLS]
            }
            guilty = (c for c, one in alone.items() if lab.run(one, fresh=bool(at_import)).failed)
            calls = next(([call] for call in guilty), calls)
        yield found and located(found, calls)


def concurrent(lab: Lab) -> Steps:
    """The control is the same two copies, one after the other."""
    shared: dict[str, str] = {}
    if used := lab.seen.get("resources"):
        other = lab.run(lab.control.seeded(seeds.OURS, seeds.draw(lab.driver.setup)))
        shared = {
            name: line for name, line in used.items() if name in other.seen.get("resources", ())
        }
    lab.say("two copies at once")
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
