import random

import pytest

from bot.model.results import Kind, Outcome, Report, Result, Seed
from bot.triage.diagnosis import Alone, Diagnosis, EnvChange, SkipScope, diagnose, scope
from bot.triage.places import Where, places, platform_of
from bot.triage.tolerances import Tolerance
from tests.triage.ci import CI, ERROR, OTHER, all_of, case

SEED = (Seed("SEED", "7"),)


def why(ci, number=5):
    return diagnose(ci.history, ci.judge(number))


def test_one_flake_supports_nothing_but_its_kind(ci):
    ci.flake(5, runner="a", env={"numpy": "2"})
    assert why(ci) == Diagnosis(kind=Kind.ERROR)
    assert scope(ci.history, ci.judge(5)) == SkipScope()


def test_one_machine():
    ci = CI(tests=6)
    for number in range(120):
        ci.run(5 if number % 20 == 0 else None, runner=f"r{number % 4}")
    counts = {"failed": 6, "runs": 30, "failed_elsewhere": 0, "runs_elsewhere": 90}
    assert why(ci).where == (Where(facet="runner", value="r0", **counts),)


def test_one_platform_is_named_once_and_narrows_the_skip():
    ci = CI(tests=6)
    for number in range(40):
        ci.run(job="test (ubuntu-latest)", env={"os": "posix"})
        ci.run(5 if number % 4 == 0 else None, job="test (windows-2022)", env={"os": "nt"})
    assert [(where.facet, where.value) for where in why(ci).where] == [("platform", "windows")]
    assert scope(ci.history, ci.judge(5)) == SkipScope(platform="windows")
    ci.flake(5, job="test (ubuntu-latest)")
    assert scope(ci.history, ci.judge(5)) == SkipScope()


@pytest.mark.parametrize(
    ("job", "platform"), [("darwin", "macos"), ("win32", "windows"), ("machine-twin", None)]
)
def test_platform_of_a_job(ci, job, platform):
    assert platform_of(ci.run(job=job).origin) == platform


def test_chance_alone_seldom_names_a_place_or_a_start():
    rng, ci = random.Random(1), CI(tests=150)
    for _ in range(200):
        env = {f"setting{n}": rng.choice("ab") for n in range(4)}
        ci.run(job=rng.choice(["linux", "mac", "win"]), runner=f"r{rng.randrange(12)}", env=env)
    origins, named = [run.origin for run in ci.runs], 0
    for _ in range(300):
        rng.shuffle(origins)
        failures = rng.randrange(3, 30)
        named += bool(places(origins[:failures], origins[failures:]))
    assert named <= 6
    ci = CI(tests=1)
    for _ in range(300):
        ci.run(0 if rng.random() < 0.1 else None)
    assert (why(ci, 0).onset, why(ci, 0).kind) == (None, Kind.ERROR)


def test_one_parameter():
    ci = CI()
    for number in range(12):
        results = [Result(f"{case(5)}[{size}]", Outcome.PASSED) for size in range(8)]
        if number % 3 == 0:
            results[2] = Result(f"{case(5)}[2]", Outcome.FAILED, ERROR)
        ci.report(Report("test", results))
    assert [(w.facet, w.value, w.failed, w.runs) for w in why(ci).where] == [
        ("parameter", "[2]", 4, 12)
    ]
    assert scope(ci.history, ci.judge(5)) == SkipScope(cases=(f"{case(5)}[2]",))


def test_a_breakage_names_the_dependency_that_changed(ci):
    good = ci.green(env={"mxnet": "2.0b1", "numpy": "1.19"})
    bad, *_ = [ci.run(dies=5, env={"mxnet": "2.0b2", "numpy": "1.19"}) for _ in range(3)]
    onset = why(ci).onset
    assert (onset.last_good, onset.first_bad, onset.exact) == (good.origin, bad.origin, True)
    assert onset.changes == (EnvChange("mxnet", "2.0b1", "2.0b2"),)


def test_a_flake_that_began_late(ci):
    ci.green(60, env={"numpy": "1"})
    ci.green(2, env={"numpy": "2"})
    for _ in range(4):
        ci.flake(5, env={"numpy": "2"})
    onset = why(ci).onset
    assert (onset.passes_before, onset.exact) == (64, False)
    assert onset.changes == (EnvChange("numpy", "1", "2"),)


@pytest.mark.parametrize(
    ("failed", "replay", "decides"),
    [(2, (3, 3), True), (2, (1, 3), False), (2, (0, 3), False), (90, (3, 3), None)],
)
def test_whether_the_seed_decides(ci, failed, replay, decides):
    ci.repeats(5, runs=100, failed=failed, replays=((SEED, *replay),))
    assert getattr(why(ci).seeding, "decides", None) is decides


def test_several_seeds_together_can_show_what_one_cannot(ci):
    ci.repeats(5, runs=100, failed=56, replays=((SEED, 5, 5),))
    assert why(ci).seeding is None
    ci.repeats(5, runs=100, failed=56, replays=((SEED, 5, 5),) * 3)
    assert why(ci).seeding.decides


def test_passing_alone_needs_enough_runs(ci):
    ci.flake(5)
    ci.repeats(5, runs=3)
    assert why(ci).alone is None
    ci.repeats(5, runs=200)
    ci.repeats(5, id=2, company="order", runs=3, failed=3, polluters=(case(1),))
    assert (why(ci).alone, why(ci).polluters) == (
        Alone(passes=True, failed=0, runs=200),
        (case(1),),
    )


@pytest.mark.parametrize(
    ("message", "tolerance"),
    [
        (
            "Error 1.5 exceeds tolerance rtol=0.001000, atol=0.000010.  Location",
            Tolerance("rtol=0.001, atol=1e-05", "multiple", (1.5,)),
        ),
        (
            "Not equal to tolerance rtol=1e-07, atol=0\nMax absolute difference: 0.2",
            Tolerance("rtol=1e-07, atol=0", "absolute", (0.2,)),
        ),
        ("assert 1.1 == 1.0 ± 1.0e-06", Tolerance("± 1.0e-06", "absolute", (0.1,))),
        (
            "1.0 != 1.5 within 7 places (0.5 difference)",
            Tolerance("within 7 places", "absolute", (0.5,)),
        ),
    ],
)
def test_errors_beside_the_tolerance(ci, message, tolerance):
    ci.flake({5: message})
    assert why(ci).tolerance == tolerance


def test_fallout_is_counted(ci):
    ci.flake({5: ERROR} | all_of(range(6, 20), OTHER))
    assert why(ci).fallout == 14
