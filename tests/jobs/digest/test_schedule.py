import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from bot.config.digest import WEEKDAYS, Digest
from bot.config.reading import read_config
from bot.errors import BadInput
from bot.jobs.digest.schedule import edition_due

HOUR = timedelta(hours=1)
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
START = datetime(2026, 1, 1, tzinfo=UTC)


def posted(ticks, sent=()):
    """Of (time, config) in turn, when a digest went out, and which."""
    out = list(sent)
    for now, config in ticks:
        if edition := edition_due(config, now, LONG_AGO, [(e.week, at) for at, e in out[-5:]]):
            out.append((now, edition))
    return out


@pytest.mark.parametrize(
    ("zone", "day", "hour"),
    [
        ("UTC", "monday", 9),
        ("America/New_York", "sunday", 2),  # skipped in March
        ("America/New_York", "sunday", 1),  # repeated in November
        ("America/Santiago", "sunday", 0),  # a midnight that is skipped
        ("Australia/Lord_Howe", "sunday", 2),
        ("Pacific/Kiritimati", "thursday", 0),
        ("Asia/Kathmandu", "sunday", 23),
    ],
)
def test_a_year_has_one_each_week_at_the_local_hour(zone, day, hour):
    config = Digest(timezone=zone, day=day, hour=hour)

    out = posted((START + n * HOUR, config) for n in range(380 * 24))[2:]

    assert len({edition.key for _, edition in out}) == len(out) >= 52
    for (_, one), (at, next_one) in pairwise(out):
        assert next_one.covers.first == one.covers.last + timedelta(days=1)
        local = at.astimezone(config.zone)
        assert WEEKDAYS[local.weekday()] == day and local.hour in (hour, hour + 1)
    assert sum(at.astimezone(config.zone).hour != hour for at, _ in out) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_no_week_has_two_whatever_the_config_and_the_clock_do(seed):
    rng, now, config, ticks = random.Random(seed), START, Digest(), []
    for _ in range(2000):
        now += HOUR * rng.choices([3, -30, 500], [200, 1, 1])[0]
        if rng.random() < 0.02:
            zone = rng.choice(["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago"])
            config = Digest(day=rng.choice(WEEKDAYS), hour=rng.randrange(24), timezone=zone)
        ticks.append((now, config))

    out = posted(ticks)

    assert len(out) > 30
    for (at, one), (later, other) in pairwise(out):
        assert one.key < other.key and later - at >= timedelta(days=3)


@pytest.mark.parametrize("old", WEEKDAYS)
def test_a_change_of_day_neither_doubles_nor_drops_a_week(old):
    for new in WEEKDAYS:
        for changed in range(14, 21):
            days = ((n, Digest(day=old if n < changed * 4 else new)) for n in range(35 * 4))
            out = posted((START + n * 6 * HOUR, config) for n, config in days)
            weeks = [edition.week for _, edition in out]
            assert {(b - a).days for a, b in pairwise(weeks)} == {7}, (new, changed)


def test_a_clock_that_was_years_ahead_holds_nothing_up():
    wrong = posted([(START.replace(year=2036), Digest())])

    assert len(posted([(START, Digest())], wrong)) == 2


def test_the_key_uses_the_weeks_own_year():
    (only,) = posted([(datetime(2027, 1, 1, 12, tzinfo=UTC), Digest(day="friday"))])

    assert only[1].key == "digest:2026-W53"


def test_the_config_takes_any_letter_case():
    digest = read_config(b"digest: {day: Friday, hour: 0, timezone: europe/berlin}").digest

    assert (digest.day, digest.hour, digest.timezone) == ("friday", 0, "Europe/Berlin")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("day: funday", "digest.day: should be 'monday'"),
        ("hour: 24", "digest.hour: should be less than or equal to 23"),
        ("hour: 9:30", "digest.hour: should be a valid integer"),
        ("hour: true", "digest.hour: should be a valid integer"),
        ("timezone: Berlin", "digest.timezone: should be a time zone's name"),
        ("timezone: ../UTC", "digest.timezone: should be a time zone's name"),
        ("timezone: localtime", "digest.timezone: should be a time zone's name"),
    ],
)
def test_a_bad_value_is_named(line, cause):
    with pytest.raises(BadInput, match=cause):
        read_config(f"digest:\n  {line}\n".encode())
