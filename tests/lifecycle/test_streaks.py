from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config.repository import Config
from bot.lifecycle import streaks
from bot.lifecycle.probe_budget import SHORTEST, Turn, share_out
from bot.model.results import Seed

TODAY = date(2026, 3, 2)


@pytest.mark.parametrize(
    ("number", "failures", "runs", "needed"),
    [(1, 3, 100, 447), (2, 3, 100, 580), (1, 50, 100, 50), (1, 1, 1000, 3000), (1, 0, 0, 3000)],
)
def test_auto_follows_the_formula(number, failures, runs, needed):
    # Three failures in 100 runs put the rate above 0.8226%.
    streak = streaks.begun(number, failures, runs)

    assert streaks.greens_needed(streak, Config()) == needed


@given(st.integers(1, 5000), st.integers(1, 10))
def test_a_fixed_number_is_obeyed_exactly(number, days):
    config = Config(green_runs=number, probes={"min_days": days})
    streak, day = streaks.Streak(), TODAY
    while not streaks.is_done(streak, config):
        streak = streaks.extended(streak, streaks.next_batch(streak, config, day), day)
        day += timedelta(days=1)

    assert (streak.greens, streak.days) == (number, min(number, days))


def test_a_batch_that_fails_throughout_does_not_shorten_the_wait():
    first = streaks.begun(1, 3, 100)

    assert streaks.ended(first, 200, 200).rate == first.rate


def test_a_seed_is_owed_until_it_passes_or_proves_unplayable():
    one, two = (Seed("SEED", "1"),), (Seed("SEED", "2"),)
    config, green = Config(green_runs=1), streaks.extended(streaks.Streak(), 1, TODAY)
    half = streaks.replayed(green, [one, two], [one])

    assert not streaks.is_done(half, config)
    assert streaks.is_done(streaks.replayed(half, [two, one], [two]), config)
    assert streaks.replayed(half, [two, one], [one]).unplayable == 1


@given(
    st.lists(st.tuples(st.none() | st.floats(1, 1e5), st.integers(0, 300)), max_size=30),
    st.integers(360, 10_000),
)
def test_the_rota_keeps_to_its_budget_and_leaves_nobody_out(costs, budget):
    last = {}
    for day in range(len(costs)):
        turns = [
            Turn(test=n, last=last.get(n), seconds=seconds, setup=setup)
            for n, (seconds, setup) in enumerate(costs)
        ]
        shares = share_out(turns, budget, 14_400)
        assert sum(share + costs[n][1] for n, share in shares.items()) <= budget + 1e-6
        assert min(shares.values()) >= SHORTEST - 1e-6
        last |= dict.fromkeys(shares, datetime(2026, 1, 1 + day, tzinfo=UTC))

    assert len(last) == len(costs)
