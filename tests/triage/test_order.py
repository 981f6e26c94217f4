"""Properties of the history, on random CI."""

import random
from datetime import timedelta

import pytest

from bot.config.triage import Triage
from bot.model.results import Ending
from bot.model.runs import Trust
from bot.triage.history import History
from tests.triage.ci import CI, ERROR, OTHER, all_of, key

TESTS = [key(number) for number in range(24)]


def random_runs(rng):
    ci = CI(len(TESTS))
    for _ in range(70):
        ci.now += timedelta(hours=rng.choice([0, 0, 5, 40]))
        rates = {0: 0.05, 7: 0.2, 14: 0.7, 21: 0.1}
        fails = {n: rng.choice([ERROR, ERROR, OTHER]) for n in rates if rng.random() < rates[n]}
        if rng.random() < 0.06:
            fails |= all_of(range(0, 24, 2), OTHER)
        more = {"skips": [7] if rng.random() < 0.2 else [], "cancelled": rng.random() < 0.03}
        if rng.random() < 0.08:
            more |= {"dies": rng.choice([22, 23]), "ending": Ending.KILLED}
        luck, job = rng.random(), rng.choice(["linux", "mac"])
        more["tree"] = f"tree-{len(ci.runs) // 6}"
        if luck < 0.25 and ci.runs:
            first = rng.choice(ci.runs[-20:])
            ci.retry(first, fails, attempt=len(ci.runs) + 2, **more | {"tree": first.origin.tree})
        elif luck < 0.5:
            trust = rng.choice([Trust.BRANCH, Trust.FORK])
            ci.pull(rng.randrange(1, 6), fails, job=job, trust=trust, **more)
        else:
            ci.run(fails, job=job, commit=f"main-{len(ci.runs) // 3}", **more)
    return ci.runs


def conclusions(history):
    return [(history.judge(test), history.tally(test)) for test in TESTS], history.incidents()


@pytest.mark.parametrize("seed", range(8))
def test_neither_arrival_order_nor_asking_early_changes_a_verdict(seed):
    rng = random.Random(seed)
    runs = random_runs(rng)
    in_order, shuffled = History(Triage()), History(Triage())
    for run in runs:
        in_order.add(run)
    late = sorted(runs + runs[::7], key=lambda run: runs.index(run) + rng.gauss(0, 4 * seed))
    for run in late:
        shuffled.add(run)
        conclusions(shuffled)
    assert conclusions(shuffled) == conclusions(in_order)


@pytest.mark.parametrize("seed", range(8))
def test_judging_only_what_a_run_affects_misses_no_change_of_call(seed):
    history = History(Triage())
    calls = {test: history.judge(test).call for test in TESTS}
    for run in random_runs(random.Random(seed)):
        history.add(run)
        calls |= {test: history.judge(test).call for test in history.affected_by(run)}
        assert calls == {test: history.judge(test).call for test in TESTS}
