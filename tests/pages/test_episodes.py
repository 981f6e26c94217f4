"""Every surface speaks of the failure at hand."""

from datetime import timedelta

import pytest

from bot.grammar import read_comment
from bot.lifecycle.rates import counted
from bot.model.results import Outcome, Result
from bot.model.standing import FailureRecord, Standing, State
from bot.templates.words import quoted
from tests.pages.surfaces import agreed, rates
from tests.pages.test_one_test import upload
from tests.pages.visiting import get, html_of, json_of, path_of, words_of
from tests.scenarios.onboarding import Veteran
from tests.scenarios.story import ERROR, FILE, SOURCE, job
from tests.scenarios.test_triggers import diagnosed
from tests.triage.ci import CI, key

TEST = "test_countsketch"
TIMEOUT, NAME_ERROR = "TimeoutError: timed out", "NameError: name 'pool' is not defined"


def page_of(repo, name=TEST):
    return html_of(repo.world, f"/r{path_of(repo, name)}")


def found(repo, search):
    return [test["name"].rpartition("::")[2] for test in json_of(repo, "/tests", q=search)["tests"]]


def test_a_breakage_leads_while_it_lasts_and_then_the_flake_again(repo):
    repo.greens(5)
    issue = repo.flaky({TEST: TIMEOUT})
    commits = []
    for _ in range(5):
        commits.append(repo.push())
        repo.run(*(job(name, {TEST: NAME_ERROR}) for name in ("linux", "macos")))

    test = json_of(repo, path_of(repo))
    now, earlier = test["causes"]
    assert (test["error"], now["example"]["message"]) == (NAME_ERROR, NAME_ERROR)
    assert now["example"]["commit"] in commits and not earlier["current"]
    assert NAME_ERROR in issue.body and TIMEOUT not in issue.body
    assert "5 CI runs" in words_of(page_of(repo).find_class("cause")[0])
    assert "10 of 10 runs of the default branch since it broke" in words_of(page_of(repo))

    for _ in range(3):
        repo.push()
        repo.run(job("linux"), job("macos"))
    assert json_of(repo, path_of(repo))["error"] == TIMEOUT
    assert TIMEOUT in issue.body and NAME_ERROR not in issue.body


@pytest.mark.parametrize(("error", "is_new"), [(TIMEOUT, True), (ERROR, False)])
def test_a_cause_and_a_rate_outlive_a_fix_only_if_their_error_comes_back(repo, error, is_new):
    repo.merge_fix(closes=diagnosed(repo))
    repo.greens(3)
    assert "How to fix it" not in words_of(page_of(repo))
    assert agreed(rates(repo, TEST, on_github=False)) == (1, 5)

    issue = repo.flaky({TEST: error})

    test = json_of(repo, path_of(repo))
    assert test["error"] == error
    for text in (issue.body, words_of(page_of(repo))):
        assert ("Cause: timing" in text, "since the fix of" in text) == (not is_new, is_new)
    assert agreed(rates(repo, TEST)) == ((1, 5) if is_new else (2, 7))
    assert [mark["what"] for mark in test["trend"]["marks"]] == (
        ["fixed", "began"] if is_new else ["began", "fixed"]
    )
    assert sum(day["flakes"] for day in test["trend"]["days"]) == 2


@pytest.mark.parametrize("error", [ERROR, NAME_ERROR])
def test_a_pull_request_s_own_fault_is_not_the_way_to_reproduce(repo, error):
    issue = repo.flaky()
    repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails={TEST: error}, seed=7)

    errors = page_of(repo).get_element_by_id("errors")
    [command] = map(words_of, errors.find_class("command"))
    assert "git " not in command and "SEED" not in command and command in issue.body
    assert not errors.find_class("seed")


def test_parameters_are_counted_apart_and_keep_their_own_seeds(repo):
    repo.configure(disable={"auto": False})
    pull = repo.open_pull({"a.txt": "a"})
    for case, seed, where in (("b", 1, {}), ("a", 2, {"pull": pull}), ("a", 3, {})):
        run = repo.ci(fails=f"test_operator[{case}]", seed=seed, **where)
        repo.retry(run, job(tests=["test_operator[a]", "test_operator[b]"]))

    page = page_of(repo, "test_operator")
    rows = page.get_element_by_id("parameters").xpath(".//tbody/tr")
    assert [words_of(row) for row in rows] == ["[a]2", "[b]1"]
    assert [words_of(seed)[-2:] for seed in page.find_class("seed")] == ["=3", "=2"]
    assert "::" not in words_of(page.find_class("failures")[0])
    assert f"{repo.html_url}/pull/{pull.number}" in page.find_class("facts")[0].xpath(".//@href")


def test_tests_from_before_the_install_are_found_by_owner_error_job_or_pasted_line(world):
    repo = Veteran(world, files={FILE: SOURCE, "CODEOWNERS": "tests/ @acme/kernels\n"})
    repo.flake({"test_dot": "OSError: Address already in use"}, on="macos")
    repo.flake("test_add")
    repo.install()

    assert not repo.accusations
    assert sorted(found(repo, "@acme/kernels")) == ["test_add", "test_dot"]
    for search in (
        "address already in use",
        "kernels macos",
        f"FAILED {FILE}::test_dot[a b] - KeyError: 'other'",
        f"2026-03-02T12:00:00Z [gw1] [ 50%] FAILED {FILE}::test_dot",
        f"{FILE}::test_dot FAILED [ 50%]",
        "--- FAIL: test_dot (0.01s)",
        "[ERROR]   test_operator.test_dot:12 expected: <1>",
    ):
        assert found(repo, search) == ["test_dot"], search
    for path in ("/r/acme/shop/tests", "/r/acme/shop?state=skipped"):
        assert get(world, path).status_code == 200
    assert words_of(html_of(world, "/r/acme/shop")).count("OSError: Address already in use") == 2

    since = world.now
    world.skip(days=2)
    commit = repo.push()
    repo.ci(fails="test_add")
    latest = json_of(repo, path_of(repo, "test_add") + "/timeline")["timeline"]
    assert next(one for one in latest if one["event"] == "flaked")["details"]["at"] == commit
    assert f"Since {since:%Y-%m-%d}" in words_of(page_of(repo, "test_add"))

    repo.merge_fix(closes=repo.issue_for("test_add"))
    assert "test_dot" in repo.status.body and "test_add" not in repo.status.body


def test_a_suspect_has_a_last_failure_and_a_dry_run_writes_nothing(repo):
    repo.configure(dry_run=True)
    repo.flake("test_dot", pull=repo.open_pull({"a.txt": "a"}))
    repo.flake()

    [suspect] = json_of(repo, "/tests", state="suspect")["tests"]
    assert suspect["harm"]["pull_requests"] == 1 and suspect["last_flake_at"]
    assert "flakybot would open an issue" in words_of(page_of(repo).find_class("timeline")[0])


@pytest.mark.parametrize(
    "title", ["cart adds `one` item", "`parse`", "`a` b", 'says "hi" to `you`', 'a "b" c', "a[b c]"]
)
def test_a_copied_comment_names_the_test_whatever_its_title(title):
    [command] = read_comment(f"@flakybot diagnose {quoted(title)}")

    assert command.test == title


def test_an_error_of_shared_code_is_listed_with_its_tests_and_a_bare_assertion_is_not(repo):
    error = "OSError: [Errno 98] Address already in use"
    for number, name in enumerate(("test_add", "test_dot", "test_norm", "test_pad")):
        test = f"{FILE}::{name}"
        failed = Result(test, Outcome.FAILED, error if number < 2 else ERROR)
        upload(repo, number, failed, Result(test, Outcome.PASSED))
    repo.settle()

    page = html_of(repo.world, "/r/acme/shop")
    [shared] = map(words_of, page.get_element_by_id("shared").xpath(".//li"))
    assert shared == f"{error} 2 failures of test_add, test_dot"
    assert "Flaked 1 time, in runs that stayed green" in words_of(page.find_class("cards")[0])


def test_a_frequent_flake_s_rate_counts_every_run_of_90_days():
    ci, flaky = CI(tests=3), Standing(state=State.FLAKY, flaky=True)
    for _ in range(130):
        ci.flake({1: ERROR})
    *_, last = (ci.run() for _ in range(90))
    now = last.origin.finished_at

    record = counted(ci.history, key(1), flaky, FailureRecord(), now)
    later = counted(ci.history, key(1), flaky, record, now + timedelta(days=91))

    assert ci.history.index.window(key(1)), "it is judged on its latest runs only"
    assert (record.failures, record.runs) == (130, 350)
    assert (later.rate, later.error) == (None, ERROR)
