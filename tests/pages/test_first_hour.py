"""What a newcomer sees first, on a repository with a past."""

import re
import subprocess
from datetime import timedelta
from types import SimpleNamespace

import pytest
import requests

from bot.model.standing import FailureRecord, Standing, State
from bot.store.tests import tests_in as rows_in
from tests.pages.surfaces import agreed, label_counts, rates
from tests.pages.visiting import get, html_of, json_of, path_of, signed_in, words_of
from tests.scenarios import trials
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import ERROR, FILE, TESTS, Story, job


@pytest.fixture
def old(world):
    repo = Veteran(world)
    for _ in range(3):
        repo.push()
        repo.greens(2)
        repo.flake("test_dot")
    repo.greens(2)
    return repo


def names(repo, **query):
    return [test["name"].rpartition("::")[2] for test in json_of(repo, "/tests", **query)["tests"]]


def timeline(repo, name="test_countsketch"):
    return [one["text"] for one in json_of(repo, path_of(repo, name) + "/timeline")["timeline"]]


def test_a_test_that_waits_for_its_issue_is_called_what_it_is(world, old):
    old.breakage("test_pad")
    old.install()

    assert agreed(label_counts(old, old.status)) == {"flaky": 1, "broken": 1}
    assert agreed(rates(old, "test_dot", old.status)) == (3, 18)
    assert old.accusations == []
    assert "it gets one when it next fails" in words_of(html_of(world, f"/r{path_of(old, 'dot')}"))
    assert (
        "gets an issue when it next fails" in old.say(old.status, "@flakybot status test_dot").body
    )

    for _ in range(3):
        old.ci(old.push())
    old.wait(hours=1)

    assert agreed(label_counts(old, old.status)) == {"flaky": 1}
    assert (old.state_of("test_pad"), old.accusations) == ("healthy", [])


def test_a_suspect_that_turned_a_run_red_is_not_passed_over(world):
    repo = Veteran(world)
    repo.ci()
    repo.flake(pull=repo.open_pull({"a.txt": "a"}))

    repo.install()

    assert "**1 test is suspected" in repo.status.body
    assert "1 test is suspected" in words_of(html_of(world, "/r/acme/shop"))
    assert "flakybot: 1 suspect" in get(world, "/r/acme/shop/badge.svg").text


def test_a_flake_from_before_the_installation_can_go_quiet(old):
    old.configure(fixed={"passes": 2})
    old.install()
    old.greens(12)

    old.wait(days=15, step=timedelta(days=5))

    assert (old.state_of("test_dot"), old.accusations) == ("fixed", [])
    assert old.flaky("test_dot").state == "open"


def test_what_the_first_release_stored_of_the_past_is_put_right(world, old):
    old.install()
    with old.bot.db.change(old.id) as (session, _):
        [test] = rows_in(session, old.id, State)
        test.state, test.standing = "suspect", Standing(state=State.SUSPECT)
        test.record = FailureRecord(jobs=test.record.jobs, failures=1, runs=2)
        test.unjudged = True  # as the migration leaves it

    old.run_steps()

    assert agreed(label_counts(old, old.status)) == {"flaky": 1}
    assert agreed(rates(old, "test_dot", old.status)) == (3, 14)
    assert old.accusations == []


def test_a_proposed_skip_changes_no_count(world, repo):
    repo.say(repo.flaky(), "@flakybot disable")
    repo.flaky({"test_dot": "KeyError: 'dot'"})

    assert agreed(label_counts(repo)) == {"flaky": 2}
    [tab] = html_of(world, "/r/acme/shop").xpath("//nav/a[starts-with(., 'Flaky')]/@href")
    assert len(html_of(world, f"/r/acme/shop{tab}").xpath("//tbody/tr")) == 2
    assert names(repo, state="flaky") == ["test_dot"]


def test_greens_edit_an_issue_only_once_they_amount_to_news(repo):
    issue = repo.flaky()
    repo.wait(days=1)
    body = issue.body

    for _ in range(5):
        repo.ci()
        repo.wait(days=1)
    assert issue.body == body
    assert "**1 of 2 runs**" in body and "counted on 2026-03-02" in body
    assert agreed(rates(repo, "test_countsketch", on_github=False)) == (1, 7)

    repo.wait(days=2)
    assert agreed(rates(repo, "test_countsketch")) == (1, 7)
    assert "(5 so far" in issue.body

    repo.greens(10)
    repo.wait(days=1)
    assert agreed(rates(repo, "test_countsketch")) == (1, 17)


def test_new_owners_reach_an_issue_within_a_day(repo):
    issue = repo.flaky()
    repo.push({"CODEOWNERS": "* @acme/kernels\n"})

    repo.wait(days=1)

    assert "@acme/kernels" in issue.body


def test_the_command_for_a_pull_requests_flake_works_in_a_fresh_clone(repo, tmp_path):
    repo.flake(pull=repo.open_pull({"theirs.txt": "a"}, branch="first"))
    pull = repo.open_pull({"theirs.txt": "b"})
    repo.push({"ours.txt": "c"})
    pull.base_sha = repo.head
    run = repo.flake(pull=pull, seed=5)
    command = json_of(repo, path_of(repo) + "/failures")["failures"][0]["reproduce"]
    (repo.git.folder / "refs/heads").mkdir(exist_ok=True)
    (repo.git.folder / "refs/heads/main").write_text(repo.head)
    script = f"git clone -q {repo.git.folder.as_uri()} shop && cd shop && {command} && cat *.txt"

    done = subprocess.run(
        ["env", "-u", "XDG_CONFIG_HOME", f"HOME={tmp_path}", "sh", "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert "1 passed" in done.stdout and done.stdout.endswith("cb"), done.stderr
    assert run.sha not in command
    assert f"```sh\n{command}\n```" in repo.accusations[0].body


def test_a_flake_that_only_reruns_found_shows_its_error_seeds_and_command(world, repo):
    trials.with_workflow(repo).ci()
    talk = repo.open_issue("Is it flaky?")
    for failed in (3, 0, 0, 0, 0, 0, 0):
        world.skip(hours=1)
        repo.say(talk, "@flakybot rerun test_countsketch 100x")
        trials.answer(repo, failed)

    [cause] = json_of(repo, path_of(repo))["causes"]
    text, command = words_of(html_of(world, f"/r{path_of(repo)}")), cause["example"]["reproduce"]

    assert (cause["failures"], cause["in_trials"], len(cause["seeds"])) == (0, 3, 3)
    assert re.fullmatch(r"FLAKYBOT_SEED=100 flakybot rerun \S+ 1x", command)
    assert command in text and command in repo.issue_for("test_countsketch").body
    assert ERROR in text and "All reruns and probes" in text
    assert "3 of 100 runs failed" in words_of(html_of(world, f"/r{path_of(repo)}/trials"))
    assert len(json_of(repo, path_of(repo) + "/trials")["trials"]) == 7


def test_deleting_an_issue_fixes_nothing_and_leaves_no_dead_link(world, repo):
    issue = repo.flaky()
    issue.delete()
    repo.wait(days=2)

    test = json_of(repo, path_of(repo))
    assert (test["state"], test["issue"], test["issue_deleted"]) == ("flaky", None, True)
    for path in ("/r/acme/shop", f"/r{path_of(repo)}"):
        assert f"/issues/{issue.number}" not in get(world, path).text
    assert repo.accusations == []

    new = repo.flaky()

    assert f"#{issue.number}, was deleted" in new.body
    assert json_of(repo, path_of(repo))["issue"] == new.number


def test_deleting_an_issue_withdraws_its_skip_until_the_test_fails_again(repo):
    for _ in range(3):
        issue = repo.flaky()
    [pull] = repo.pulls

    issue.delete()
    repo.wait(days=2)

    assert (repo.state_of("test_countsketch"), repo.pulls, pull.state) == (
        "flaky",
        [pull],
        "closed",
    )


def test_the_timeline_tells_of_each_reopening(repo):
    issue = repo.flaky()
    repo.merge_fix(closes=issue)
    repo.flake()
    assert timeline(repo)[0].endswith(f"so flakybot reopened issue #{issue.number}.")

    for act in (issue.close, issue.reopen):
        act()
        repo.settle()
    assert timeline(repo)[0] == f"Someone reopened issue #{issue.number}."


def test_search_takes_any_spelling_and_keeps_the_tab(world, repo):
    case = "test_cart_total[EUR 19.99]"
    repo.retry(repo.run(job(fails=[case])), job(tests=[*TESTS, case]))
    repo.flaky({"test_slice": "KeyError: 1"})
    repo.ci(repo.push(), fails={"test_norm": "ValueError: nan"})
    assert repo.state_of("test_norm") == "suspect"

    for typed in (case, "test_cart_total[EUR-19.99]", f"{FILE}::{case}", f"::{case}"):
        assert names(repo, q=typed) == ["test_cart_total"]
    for typed in (f"{FILE}::test_norm", "tests.test_operator.test_norm", "test_operator.py norm"):
        assert names(repo, q=typed) == ["test_norm"]
    assert names(repo, q=FILE, sort="name") == ["test_cart_total", "test_norm", "test_slice"]
    assert json_of(repo, path_of(repo, "test_norm"))["failures"] == 1
    [form] = html_of(world, "/r/acme/shop?state=suspect").forms
    assert form.fields["state"] == "suspect"


@pytest.mark.parametrize("how", ["waiting", "looking"])
def test_with_no_public_address_a_repository_appears_soon(world, how):
    world.configure(public_url=None)
    world.wait(minutes=1)
    Veteran(world)
    world.github.install(world.github.repos[0])
    world.github.drop()

    if how == "waiting":
        world.wait(minutes=15)
    else:
        assert "look again" in get(world, "/").text
        world.settle()

    assert get(world, "/r/acme/shop").status_code == 200


@pytest.mark.parametrize("address", [None, "https://mistyped.example.com"])
def test_each_look_at_the_empty_home_page_asks_github(world, address):
    world.configure(public_url=address)
    get(world, "/")
    world.settle()
    Veteran(world)
    world.github.install(world.github.repos[0])
    world.github.drop()

    assert ("flakybot doctor" in get(world, "/").text) == bool(address)
    world.settle()

    assert "acme/shop" in get(world, "/").text


def test_the_server_is_unhealthy_on_a_full_disk(world, monkeypatch, tmp_path):
    world.configure(database_url=f"sqlite:///{tmp_path}/flakybot.db")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4096))

    reply = get(world, "/healthz")

    assert (reply.status_code, reply.json()["status"]) == (503, "the database's disk is full")


def test_a_guessed_address_leads_somewhere(world, repo):
    repo.flaky()
    Story(world, "secret/plans", private=True)

    assert "acme/shop" in words_of(html_of(world, "/r/ACME"))
    assert get(world, "/r/secret").text == get(world, "/r/nobody").text.replace("nobody", "secret")
    for path in ("/r/acme", "/r/acme/shop", f"/r{path_of(repo)}", "/api/v1/repos/acme/shop/tests"):
        assert get(world, f"{path}/?page=1").url == f"{world.url}{path}?page=1"
    assert "Setup is finished" in get(world, "/setup?token=old").text
    assert "All repositories" in get(world, "/nowhere").text
    assert requests.get(get(world, "/api/v1/").json()["repositories"]).json()["total"] == 1
    assert get(world, "/api/v1/nowhere").json() == {"error": "not found"}
    wrong = get(world, "/api/v1/runs")
    assert (wrong.status_code, wrong.json()) == (405, {"error": "this address takes only POST"})


def test_a_dry_run_is_shown_everywhere_with_what_it_would_write(world, repo):
    repo.configure(dry_run=True)
    repo.flake()

    for path in ("/", "/r/acme/shop", f"/r{path_of(repo)}", f"/r{path_of(repo)}/timeline"):
        assert "dry run" in words_of(html_of(world, path)).lower()
    text = words_of(html_of(world, f"/r{path_of(repo)}"))
    assert "would open: Flaky test: test_countsketch" in text


def test_the_home_page_lists_what_is_public_while_github_is_down(world, repo):
    Story(world, "acme/secret", private=True)
    browser = signed_in(world)
    world.skip(minutes=10)
    world.github.faults.fail("GET", "/", times=1000)

    text = words_of(html_of(world, "/", browser))

    assert "acme/shop" in text and "GitHub does not answer" in text and "secret" not in text
    assert get(world, "/api/v1/repos", browser).status_code == 503


def test_two_tabs_can_sign_in(world, repo):
    browser, world.github.signed_in = requests.Session(), "maintainer"
    pages = ("/r/acme/shop", "/r/acme/shop?state=all")
    begun = [
        get(world, "/auth/sign-in", browser, params={"next": page}, allow_redirects=False)
        for page in pages
    ]

    for page, reply in zip(pages, begun, strict=True):
        landed = browser.get(reply.headers["Location"])
        assert landed.url == world.url + page and "Sign out" in landed.text
