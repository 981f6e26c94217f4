"""From a first failure to a closed issue and back, with real git and real pytest."""

import pytest

from tests.scenarios.real_project import BUGGY, LUCKY, TESTS, UNLUCKY, RealProject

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
