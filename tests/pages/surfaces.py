"""Every place that shows a figure or a label, read back as plain values."""

import re
from datetime import datetime

import lxml.etree

from tests.pages.visiting import get, html_of, json_of, words_of

LABELS = ("flaky", "skipped", "broken")


def counts_in(text):
    found = re.findall(rf"(\d+) (?:tests? (?:is|are) )?({'|'.join(LABELS)})", text)
    return {label: int(number) for number, label in found}


def label_counts(repo, status=None):
    """By surface: how many tests are flaky, skipped and broken, without the zeros."""
    world, home = repo.world, f"/r/{repo.full_name}"
    tabs = dict(words_of(tab).lower().split() for tab in html_of(world, home).find_class("tabs")[0])
    cells = html_of(world, "/").xpath("//td[@data-label]")
    rows = [test["label"] for test in json_of(repo, "/tests", state="all")["tests"]]
    surfaces = {
        "badge": counts_in(
            lxml.etree.fromstring(get(world, f"{home}/badge.svg").content).get("aria-label")
        ),
        "tabs": tabs,
        "home page": {cell.get("data-label").lower(): words_of(cell) for cell in cells},
        "JSON": json_of(repo)["labels"],
        "JSON's rows": {label: rows.count(label) for label in LABELS},
    }
    if status:
        surfaces["status issue"] = counts_in(re.search(r"\*\*(.*?)\*\*", status.body)[1])
        surfaces["status command"] = counts_in(repo.say(status, "@flakybot status").body)
    return {
        name: {label: int(counts[label]) for label in LABELS if int(counts.get(label, 0))}
        for name, counts in surfaces.items()
    }


def posted_rate(repo, name, status):
    """The text with a test's rate, in its issue or else the status issue, and its time."""
    [test] = json_of(repo, "/tests", q=name)["tests"]
    if test["issue"]:
        body = text = next(i.body for i in repo.issues if i.number == test["issue"])
    else:
        body, [text] = status.body, re.findall(rf"{name}` \| flaky (.*)", status.body)
    return text, datetime.fromisoformat(re.search(r"counted on (\S+ \S+) UTC", body)[1] + "Z")


def rates(repo, name, status=None, on_github=True):
    """By surface: the failures and runs of one test. Texts `on_github` may leave out greens."""
    [test] = json_of(repo, "/tests", q=name)["tests"]
    page = html_of(repo.world, test["url"].removeprefix(repo.world.url))
    table = html_of(repo.world, f"/r/{repo.full_name}?q={name}")
    settings = json_of(repo, f"/tests/{test['id']}")["settings"]
    hit = [one for one in settings if one["failures"]]
    texts = {
        "JSON": f"{test['failures']} of {test['runs']}",
        "settings": f"{sum(one['failures'] for one in hit)} of {sum(one['runs'] for one in hit)}",
        "its page": words_of(page.find_class("facts")[0]),
        "table": words_of(table.xpath("//td[@data-label='Rate']")[0]),
    }
    if on_github:
        texts["GitHub"] = posted_rate(repo, name, status)[0]
    if status:
        texts["status command"] = repo.say(status, f"@flakybot status {name}").body
    return {
        surface: tuple(map(int, re.search(r"(\d+) of (\d+)", text).groups()))
        for surface, text in texts.items()
    }


def agreed(surfaces):
    """The one value that all of them show."""
    first, *others = surfaces.values()
    assert all(other == first for other in others), surfaces
    return first
