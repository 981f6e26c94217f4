import lxml.etree
import pytest
import requests

from bot.github.budget import Need
from tests.pages.visiting import get, html_of, json_of, words_of
from tests.scenarios.story import ERROR, FILE, SOURCE, Story


def names(repo, **query):
    return [test["name"].rpartition("::")[2] for test in json_of(repo, "/tests", **query)["tests"]]


def badge_of(world):
    reply = get(world, "/r/acme/shop/badge.svg")
    assert reply.headers["Content-Type"].startswith("image/svg+xml")
    return lxml.etree.fromstring(reply.content).get("aria-label")


@pytest.fixture
def shop(world):
    """test_dot blocks two pull requests, test_add flakes last, and test_pad is fixed."""
    repo = Story(world, files={FILE: SOURCE, "CODEOWNERS": "tests/ @acme/kernels\n"})
    repo.configure(disable={"auto": False})
    repo.merge_fix(closes=repo.flaky({"test_pad": "KeyError: 'pad'"}))
    repo.flaky("test_dot")
    for number in range(2):
        repo.flake("test_dot", pull=repo.open_pull({f"{number}.txt": "x"}, branch=f"b{number}"))
    repo.flaky({"test_add": "ValueError: odd"})
    return repo


def test_the_table_is_searched_sorted_and_paged(world, shop):
    assert names(shop) == ["test_dot", "test_add"]
    assert names(shop, sort="harm", order="asc") == ["test_add", "test_dot"]
    assert names(shop, sort="last") == ["test_add", "test_dot"]
    assert names(shop, state="fixed") == names(shop, q="OPERATOR pad") == ["test_pad"]
    assert names(shop, q=f"#{shop.issue_for('test_add').number}") == ["test_add"]
    assert names(shop, q="@acme/kernels", sort="name") == ["test_add", "test_dot", "test_pad"]
    assert names(shop, q="%") == names(shop, q="\0") == names(shop, page=2) == []

    first = get(world, "/api/v1/repos/acme/shop/tests?state=all&sort=name&per_page=2")
    last = requests.get(first.links["next"]["url"]).json()
    assert (first.json()["total"], first.json()["next"]) == (3, first.links["next"]["url"])
    assert ([test["state"] for test in last["tests"]], last["next"]) == (["fixed"], None)


def test_the_page_and_the_json_give_the_same_numbers(world, shop):
    health, worst = json_of(shop), json_of(shop, "/tests")["tests"][0]
    page = html_of(world, "/r/acme/shop")

    # Five runs of ten minutes flaked, and each was retried.
    for week in (health["last_7_days"], health["trend"][-1]):
        assert (week["runs"], week["red_by_flakes"], week["seconds_lost"]) == (10, 5, 3000)
    assert (worst["harm"]["pull_requests"], worst["harm"]["seconds"]) == (2, 1800)
    assert "50% 5 of 10 runs CI time lost 50 min" in words_of(page)
    assert [words_of(cell) for cell in page.xpath("//tbody/tr[1]/*")[:4]] == [
        f"test_dot tests/test_operator.py · @acme/kernels {ERROR}",
        "▲Flaky",
        "2",
        "30 min",
    ]
    assert [words_of(tab) for tab in page.find_class("tabs")[0]] == [
        "Open 2",
        "Flaky 2",
        "Fixed 1",
        "All 3",
    ]

    world.skip(days=7)
    shop.ci()
    assert "0% ↓ down from 50%" in words_of(html_of(world, "/r/acme/shop"))


def test_bad_choices_are_named(world, repo):
    for query, error in {
        "page=0": "page must be a number from 1 to 1000",
        "page=" + "9" * 5000: "page must be a number from 1 to 1000",
        "per_page=101": "per_page must be a number from 1 to 100",
        "order=up": "order must be one of asc, desc",
        "q=" + "x" * 501: "q may have 500 characters at most",
    }.items():
        reply = get(world, f"/api/v1/repos/acme/shop/tests?{query}")
        assert (reply.status_code, reply.json()) == (400, {"error": error})
        assert error in get(world, f"/r/acme/shop?{query}").text
    for path in ("/r/acme/shop/tests/" + "9" * 30, "/r/a%00/b", "/r/%ff/.%2e", "/r/acme/shop/x"):
        assert get(world, path, token=world.github.personal_token()).status_code == 404


def test_empty_pages_say_what_to_do_next(world):
    assert "Install the App" in words_of(html_of(world, "/"))

    repo = Story(world)
    assert "flakybot token acme/shop" in words_of(html_of(world, "/r/acme/shop"))
    assert f"should come to {world.url}" in words_of(html_of(world, "/r/acme/shop"))
    assert badge_of(world) == "flakybot: no results yet"

    repo.ci()
    assert "No flaky tests" in words_of(html_of(world, "/r/acme/shop"))
    assert "@flakybot track TEST" in words_of(html_of(world, "/r/acme/shop?q=nothing"))
    assert badge_of(world) == "flakybot: no flakes"

    repo.flaky()
    assert badge_of(world) == "flakybot: 1 flaky"

    world.configure(app_id=None)
    world.github.uninstall(repo.repo)
    world.settle()
    assert "Register the GitHub App" in words_of(html_of(world, "/"))


def test_jobs_that_were_left_unread_are_owned_up_to(world, repo):
    world.github.quota = Need.AWAITED

    repo.ci()

    assert json_of(repo)["left_out"] == 1
    assert "1 job was not read" in words_of(html_of(world, "/r/acme/shop"))


def test_what_keeps_the_bot_from_working_is_shown(world, repo):
    repo.configure(dry_run=True)
    repo.configure(green_runs="many")

    text = words_of(html_of(world, "/r/acme/shop"))

    assert "Dry run." in text and "The config has an error" in text and "green_runs" in text
