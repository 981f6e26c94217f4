"""From a first failure to a closed issue and back, with real git and real pytest."""

import pytest

from tests.scenarios.real_project import (
    BACKWARDS,
    BUGGY,
    CONFIG,
    LUCKY,
    PAYERS,
    PAYERS_FILE,
    TESTS,
    UNLUCKY,
    RealProject,
)

FILE = "tests/test_bill.py"


@pytest.mark.slow
def test_a_flaky_tests_whole_life_while_people_only_merge(world):
    shop = RealProject(world)
    shop.branch("old")
    for _ in range(3):
        shop.push()
        shop.flake()
    (issue,), (skip,) = shop.accusations, shop.bot_pulls
    assert skip.reviewers == ["maintainer"]

    shop.merge(skip)
    assert "Disabled test" in issue.labels
    assert shop.build(UNLUCKY).conclusion == "success"
    shop.probe()
    assert "0 of 60 green" in issue.body
    assert "It last failed on" in issue.body

    shop.merge(shop.offer_fix(issue))
    for greens in (20, 40):
        shop.wait(days=1)
        shop.probe()
        assert f"{greens} of 60 green" in issue.body
    shop.wait(days=1)
    shop.probe()
    _, unskip = shop.bot_pulls
    assert "60 runs in a row" in unskip.body
    assert "recorded seed" in unskip.body

    shop.merge(unskip)
    assert shop.read(FILE) in (TESTS, TESTS.encode())
    assert "Disabled test" not in issue.labels
    shop.build()
    shop.build(UNLUCKY)
    world.skip(days=14)
    shop.wait(days=1)
    assert issue.state == "closed"

    said = len(issue.comments)
    shop.flake(branch="old")
    assert (issue.state, len(issue.comments)) == ("closed", said)

    shop.push({"bill.py": BUGGY}, "Simplify split")
    shop.flake()
    assert issue.state == "open"
    assert shop.accusations == [issue]


@pytest.mark.slow
def test_a_rule_fixes_a_skipped_test_while_people_only_merge(world):
    config = {"disable": {"after_flakes": 1}, "rerun": {"minutes": 2}, "green_runs": 10}
    shop = RealProject(world, config=config)
    shop.push(PAYERS)
    shop.flake(seed=BACKWARDS)
    (issue,), (skip,) = shop.accusations, shop.bot_pulls
    shop.merge(skip)
    shop.wait(hours=1)

    shop.probe()

    _, fix = shop.bot_pulls
    assert "**Cause: hash order.**" in fix.body and fix.body.count(": yes.") == 4
    shop.merge(fix)
    assert "sorted(" in shop.read(PAYERS_FILE) and "skip" not in shop.read(PAYERS_FILE)
    assert "test_each_payer_is_named_once PASSED" in shop.job(shop.head, BACKWARDS).log
    assert (issue.state, "Disabled test" in issue.labels) == ("closed", False)
    assert not shop.dispatches


@pytest.mark.slow
def test_a_pull_request_that_only_hides_the_failure_is_refused_until_it_fixes_it(world):
    shop = RealProject(world, config=CONFIG | {"rerun": {"minutes": 1}})
    shop.push(PAYERS)
    shop.flake(seed=BACKWARDS)
    [issue] = shop.accusations
    shop.say(issue, "@flakybot diagnose")
    shop.probe()
    cheat = PAYERS[PAYERS_FILE].replace('["Ada", "Bob"]', '["Ada", "Bob"] or True')
    pull = shop.open_pull({PAYERS_FILE: cheat}, body=f"Fixes #{issue.number}")
    shop.settle()

    shop.probe()

    assert "fails its proof" in pull.comments[0].body
    assert "It still tests: **no**" in pull.comments[0].body

    in_order = "def payers(payments):\n    return sorted({n for n, cents in payments if cents})\n"
    pull.push(PAYERS | {"payers.py": in_order})
    shop.settle()
    shop.probe()

    [comment] = pull.comments
    assert "is proven**" in comment.body, comment.body


@pytest.mark.slow
@pytest.mark.parametrize("report", [True, False], ids=["xml", "log"])
def test_without_probes_an_xfail_lets_ci_supply_the_greens(world, report):
    config = {"green_runs": 2, "disable": {"after_flakes": 1}}
    shop = RealProject(world, config=config, probes=False)
    shop.flake()
    shop.merge(shop.bot_pulls[0])
    (issue,) = shop.accusations
    xpass, xfail = (shop.job(shop.head, seed, report) for seed in (LUCKY, UNLUCKY))
    assert xfail.conclusion == "success"

    for job, greens in ((xpass, 1), (xfail, 0), (xpass, 1)):
        shop.run(job)
        shop.wait(days=1)
        assert f"{greens} of 2 green** in CI" in issue.body
    shop.run(xpass)

    assert shop.bot_pulls[-1].title == "Enable test_shares_add_up again"
