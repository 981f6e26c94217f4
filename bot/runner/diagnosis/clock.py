"""Check whether a test fails at odd times, across midnight, in other zones or on a coarse clock.

Each has an ordinary moment as its control. So whatever fails only because the clock was moved, such
as a comparison with a file's time or an expired certificate, is not blamed on the moment.
"""

import calendar
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count as counting

from bot.model.diagnoses import FlakeCause, Weakness
from bot.model.pauses import Pause
from bot.runner.diagnosis.lab import LATER, Conditions, Lab, Steps, located

# Far east, far west, an odd offset, and one with summer time.
ZONES = ("Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu", "America/New_York")
ORDINARY_TIME = "T11:20:20.300"
FIRST_CROSSINGS = 8
MOST_CROSSINGS = 40
LEAD_SECONDS = 0.01
WINDOWS_TICK = 0.015625
COARSE_RUNS = 4
_COARSE = "; a coarse clock"


def clock(lab: Lab) -> Steps:
    reads, at_import = lab.seen.get("clock", []), lab.seen.get("clock_at_import", [])
    places = [place for place, _ in reads] + at_import
    utc, zones = lab.control.plus("zone=UTC"), f"{len(ZONES)} time zones"
    moments, gaps = list(_odd_moments()), _gaps(reads)
    if places:
        lab.say(f"{zones}, odd dates and times, and boundaries between its reads of the clock")
    elif not lab.can_force("clock"):
        lab.say(f"{zones}; the clock cannot be moved under {lab.driver.runner}")
    elif lab.seen.get("clock_is_movable", True):
        lab.say(f"{zones}; no read of the date or the time of day was seen")
    else:
        lab.say(f"{zones}; the clock cannot be moved where time-machine is installed")

    yield from _zones(lab, bool(places), from_start=False)
    for before in [0] * bool(at_import and reads) + gaps[:FIRST_CROSSINGS]:
        yield _crossing(lab, utc, before)
    for moment in moments * bool(reads):
        yield _at(lab, utc, moment, places, from_start=False)
    for moment in _around_summer_time() if places else ():
        yield _at(lab, lab.control.plus(f"zone={ZONES[-1]}"), moment, places, from_start=False)
    if not lab.can_force("clock"):
        return
    yield LATER
    for before in gaps[FIRST_CROSSINGS:MOST_CROSSINGS]:
        yield _crossing(lab, utc, before)
    if not lab.can_force("tick"):  # each of this runner's runs has had a new process anyway
        return
    # Each of these takes a new process, since the zone or the day may be read at import.
    yield _coarse(lab, places)
    yield from _zones(lab, bool(places), from_start=True)
    for moment in moments * bool(at_import):
        yield _at(lab, utc, moment, places, from_start=True)


def ordinary_moments(after: date | None = None) -> list[str]:
    """Return two ordinary times for controls: the next mid-month Wednesday, and 5 months on."""
    first = after or datetime.now(UTC).date()
    days = (first + timedelta(n) for n in range(1, 200))
    wednesdays = [day for day in days if day.weekday() == 2 and 13 <= day.day <= 19]
    return [f"{day}{ORDINARY_TIME}" for day in (wednesdays[0], wednesdays[5])]


def _coarse(lab: Lab, places: list[str]) -> Weakness | None:
    """Try the test with a clock that ticks as Windows's does, if it reads a clock at all."""
    sites = map(Pause.at, lab.seen.get("sites", ()))
    places = [*places, *(site.place for site in sites if "monotonic" in site.point)]
    forced, control = (lab.control.plus(f"tick={tick}") for tick in (WINDOWS_TICK, 0))
    for _ in range(COARSE_RUNS * bool(places and lab.seen.get("clock_is_movable"))):
        lab.say(f"{lab.details[FlakeCause.CLOCK].removesuffix(_COARSE)}{_COARSE}")
        if found := lab.attempt(forced, control, from_start=True):
            return located(found, list(dict.fromkeys(places))[:4])
    return None


def _zones(lab: Lab, reads_the_clock: bool, from_start: bool) -> Steps:
    """Try the test in each time zone, against UTC.

    If it reads the clock, that is fixed too, or the failure would show only at some hours.
    """
    day = ordinary_moments()[0][:10]
    for zone in ZONES:
        hour = "T03:20:20.300" if zone.startswith(("Pacific/P", "America")) else "T20:20:20.300"
        control = lab.control.plus("zone=UTC", *[f"clock={day}{hour}"] * reads_the_clock)
        yield lab.attempt(control.plus(f"zone={zone}"), control, from_start=from_start)


def _gaps(reads: list[tuple[str, float]]) -> list[int]:
    """Return each gap between clock reads, as the number of reads before it.

    One gap for each distinct pair of lines comes first.
    """
    pairs = {(reads[n - 1][0], reads[n][0]): n for n in reversed(range(1, len(reads)))}
    return list(dict.fromkeys([*sorted(pairs.values()), *range(1, len(reads))]))


def _crossing(lab: Lab, utc: Conditions, before: int) -> Weakness | None:
    """Try the test with a boundary, such as midnight, falling after `before` reads of the clock.

    With 0, the boundary falls right after the imports.
    """
    reads, from_start = lab.seen["clock"], not before
    day, year = ordinary_moments()[0][:10], datetime.now(UTC).year + 1
    # A year's end is all of these at once. The commonest that is enough is the one to name.
    ends = [f"{day}T11:20:21", f"{day}T11:21:00", f"{day}T12:00:00", f"{day}T00:00:00"]
    ends += [f"{year}-10-01T00:00:00", f"{year + 1}-01-01T00:00:00"]
    lead = 1.2 * reads[before - 1][1] + LEAD_SECONDS if before else 0
    # The control waits just as long, but for no boundary.
    crossing = utc.plus(f"cross={before},{lead:.3f}")
    if not lab.is_news(lab.run(crossing.plus(f"clock={ends[-1]}"), from_start=from_start)):
        return None
    places = [reads[before - 1][0] if before else lab.seen["clock_at_import"][0], reads[before][0]]
    for end in ends:
        if lab.run(crossing.plus(f"clock={end}"), from_start=from_start).failed:
            return _at(lab, crossing, end, places, from_start)
    return None


def _at(
    lab: Lab, base: Conditions, moment: str, places: list[str], from_start: bool
) -> Weakness | None:
    forced = base.plus(f"clock={moment}")
    if not lab.is_news(run := lab.run(forced, from_start=from_start)):
        return None
    for ordinary in ordinary_moments(date.fromisoformat(moment[:10])):
        if not lab.run(control := base.plus(f"clock={ordinary}"), from_start=from_start).failed:
            found = lab.confirm(forced, run, control, from_start=from_start)
            return found and located(found, list(dict.fromkeys(places))[:4])
    return None


def _odd_moments() -> Iterator[str]:
    year, day = datetime.now(UTC).year + 1, date.fromisoformat(ordinary_moments()[0][:10])
    leap = next(one for one in counting(year) if calendar.isleap(one))
    dates = ["05-31", "12-31", "01-01", "10-01", "04-30", "01-31", "03-31", "02-28", "03-01"]
    days = [date(leap, 2, 29), *(date.fromisoformat(f"{year}-{one}") for one in dates)]
    days += [day + timedelta(n) for n in (2, 3, 4, 5)]  # Friday to Monday
    days += [date(year, month, 15) for month in (1, 7, 12)]
    days += [date(leap, 12, 31), date(leap, 1, 15), date(leap, 6, 15)]
    yield from (f"{one}{ORDINARY_TIME}" for one in days)
    times = ["11:20:20.000", "11:20:59.300", "11:20:00.300", "11:59:20.300", "11:00:20.300"]
    times += ["23:20:20.300", "00:20:20.300", "23:59:50.300", "09:05:05.300", "12:20:20.300"]
    yield from (f"{day}T{time}" for time in times)


def _around_summer_time() -> Iterator[str]:
    """Yield UTC times shortly before and after New York's daylight saving changes."""
    year = datetime.now(UTC).year + 1
    for month, earliest, hour in ((3, 8, 7), (11, 1, 6)):
        first = datetime(year, month, earliest, hour, 0, 20, 300_000, UTC)
        change = first + timedelta((6 - first.weekday()) % 7)
        for hours in (-12.5, -0.5, 0.5, 12.5):
            yield (change + timedelta(hours=hours)).isoformat(timespec="milliseconds")[:23]
