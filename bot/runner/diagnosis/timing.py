"""Look for races in a test by pausing threads, loading the CPU and using Go's race detector."""

from collections.abc import Iterator
from random import Random

from bot.model.diagnoses import Weakness
from bot.runner.diagnosis.lab import LATER, Lab, Steps, located
from bot.runner.values import CannotRun
from bot.templates.words import count

SHORT = 0.02  # lets another thread through
LONG = 0.25  # outlasts a short sleep; a timeout of a second or more is generous, and must hold
LONGEST = 0.7
GROUP = 7
FIRST_GROUPS = 8
GROUPS = 40
FEW_SITES = 60
BUSY_RUNS = 6
RACE_RUNS = 10


def timing(lab: Lab) -> Steps:
    tried = []
    if "race" in lab.driver.can_force:
        try:
            lab.say("Go's race detector")
            for _ in range(RACE_RUNS):
                yield lab.attempt(lab.control.plus("race=on"))
            tried.append("Go's race detector")
        except CannotRun as error:
            tried.append(f"not the race detector, since {error.detail}")
    if lab.sees_inside:
        sites = _sites(lab)
        if not sites:
            lab.say("it starts no thread or task, and reads no clock")
            return
        reached: set[str] = set()
        for pauses in _schedules(sites, lab.driver.setup.random):
            reached |= {pause.rsplit(",", 1)[0] for pause in pauses}
            lab.say(f"pauses at {len(reached):,} of {count(len(sites), 'line')}")
            yield _fewest(lab, pauses)
        tried.append(f"pauses at {count(len(sites), 'line')}")
    yield LATER
    lab.say(", ".join([*tried, "a busy machine"]) + "; pauses need pytest" * (not lab.sees_inside))
    for _ in range(BUSY_RUNS):
        yield lab.attempt(lab.control.plus("busy=3"))


def _sites(lab: Lab) -> dict[str, str]:
    """Map each `file:line,who` at which a pause could matter to its function."""
    sites: dict[str, str] = {}
    for _ in range(2):  # a race may take another path each time
        seen = lab.run(lab.control, observe=("lines",)).seen
        is_timed = seen.get("is_timed") or seen.get("clock")
        for place, who, function, has_company in seen.get("sites", []):
            if is_timed or has_company or who != "main":
                sites[f"{place},{who}"] = f"{function},{who}"
    order = {"worker": 0, "start": 1, "main": 2}
    return dict(sorted(sites.items(), key=lambda site: order[site[0].rpartition(",")[2]]))


def _schedules(sites: dict[str, str], random: Random) -> Iterator[list[str]]:
    def pauses(chosen: list[str], seconds: float) -> list[str]:
        return [f"pause={site},{seconds}" for site in chosen]

    def groups(rounds: int) -> Iterator[list[str]]:
        for _ in range(rounds):
            size = min(random.randint(2, GROUP), len(sites))
            yield pauses(random.sample(list(sites), size), SHORT)

    # A long pause at its first line makes all of a function late.
    firsts = list({function: site for site, function in reversed(sites.items())}.values())[::-1]
    firsts.sort(key=list(sites).index)
    few = len(sites) <= FEW_SITES
    yield from (pauses([site], SHORT) for site in sites) if few else groups(FIRST_GROUPS)
    yield from (pauses([site], LONG) for site in firsts[:FEW_SITES])
    yield from groups(min(GROUPS, len(sites)))
    yield from (pauses([site], SHORT) for site in sites if not few)
    yield from (pauses([site], LONG) for site in sites if site not in firsts[:FEW_SITES])
    yield from (pauses([site], LONGEST) for site in firsts if not site.endswith(",main"))


def _fewest(lab: Lab, pauses: list[str]) -> Weakness | None:
    if not lab.is_news(run := lab.run(lab.control.plus(*pauses))):
        return None
    for pause in list(pauses):
        fewer = [one for one in pauses if one != pause]
        if fewer and all(lab.run(lab.control.plus(*fewer)).failed for _ in range(2)):
            pauses = fewer
    found = lab.confirm(lab.control.plus(*pauses), run)
    places = [pause.removeprefix("pause=").rsplit(",", 2)[0] for pause in pauses]
    return found and located(found, places)
