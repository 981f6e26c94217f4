"""The pull requests that skip a test."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.jobs.dispatch import perform
from tests.scenarios.skipping import EAGER, TEST, bot_pulls, merge, proposed, source, with_decorator
from tests.scenarios.story import FILE, SOURCE, Story, job
from tests.scenarios.trials import request_of, with_workflow
from tests.scenarios.world import task
from tests.standin import Job

CONFLICT = {FILE: SOURCE.replace(f"def {TEST}():", f"def {TEST}(tmp_path):")}


def test_three_flakes_bring_one_pull_request(repo, snapshot):
    repo.push({".github/CODEOWNERS": "/tests/ @maintainer\n"})
    with_workflow(repo)
    for seed in (1, 2, 3):
        assert not bot_pulls(repo)
        repo.push()
        issue = repo.flaky(seed=seed)
    repo.flake()

    (pull,) = bot_pulls(repo)
    assert (pull.reviewers, pull.auto_merge) == (["maintainer"], None)
    assert f'skip(reason="Flaky (flakybot): {issue.html_url}")' in source(repo, ref=pull.head)
    assert repo.transcript(pull) == snapshot
    merge(repo, pull)
    assert issue.state == "open"
    assert "Disabled test" in issue.labels
    assert pull.branch not in repo.branches


def test_a_tests_own_words_close_nothing(repo):
    other = repo.open_issue("Something else", "")
    error = f"AssertionError: fixes #1, Closes: acme/shop#1, resolved {other.html_url}"
    _, pull = proposed(repo, {TEST: error})

    merge(repo, pull)

    assert "AssertionError" in pull.body
    assert other.state == "open"


@pytest.mark.parametrize(
    ("path", "after"), [("/pulls$", True), ("/pulls$", False), ("/refs$", True)]
)
def test_a_doubtful_create_makes_one(repo, path, after):
    repo.github.faults.fail("POST", path, after=after)
    issue, pull = proposed(repo)

    assert repo.github.faults.struck
    assert bot_pulls(repo) == [pull]
    assert f"#{pull.number} skips this test" in issue.body


def test_a_second_worker_makes_no_second(repo):
    gate = repo.github.faults.block("POST", "/git/commits$")

    def overtake():
        gate.reached.wait()
        try:
            perform(repo.bot, task("update_source", repo.id))
        finally:
            gate.release()

    with ThreadPoolExecutor() as pool:
        other = pool.submit(overtake)
        _, pull = proposed(repo)
        other.result()

    assert bot_pulls(repo) == [pull]
    assert pull.state == "open"


def test_its_evidence_is_current_even_if_it_is_opened_before_the_issue_is_updated(repo, world):
    issue = repo.flaky()
    repo.greens(3)
    assert "**1 of 2 runs**" in issue.body
    issue.comment("@flakybot disable")
    repo.github.deliver()
    [(_, command)] = world.queue.waiting
    perform(repo.bot, command)

    perform(repo.bot, task("update_source", repo.id))

    [pull] = bot_pulls(repo)
    assert "**1 of 5 runs**" in pull.body


def test_a_conflict_is_mended_unless_someone_has_pushed(repo):
    _, pull = proposed(repo)
    repo.push(CONFLICT)
    assert pull.mergeable

    theirs = pull.push({"notes.txt": "mine"})
    repo.push({FILE: SOURCE})
    assert (pull.head, pull.mergeable) == (theirs, False)


def test_it_is_withdrawn_when_the_issue_is_closed(repo):
    issue, pull = proposed(repo)
    repo.merge_fix(closes=issue)

    assert pull.state == "closed"
    assert "Withdrawn: its issue is closed." in pull.comments[-1].body
    assert pull.branch not in repo.branches


def test_it_is_withdrawn_when_the_config_forbids_it(repo):
    _, pull = proposed(repo)
    repo.configure(never_disable=[TEST], **EAGER)
    repo.wait(days=1)

    assert (pull.state, repo.state_of(TEST)) == ("closed", "flaky")


def test_a_declined_one_is_not_sent_again_but_can_be_reopened(repo):
    issue, pull = proposed(repo)
    pull.close()
    repo.settle()
    repo.flake()
    repo.wait(days=1)
    assert bot_pulls(repo) == [pull]
    assert "will not skip this test unless" in issue.body

    pull.reopen()
    repo.settle()
    assert bot_pulls(repo) == [pull]
    assert (pull.state, repo.state_of(TEST)) == ("open", "disabling")


def test_auto_merge_is_opt_in(repo):
    repo.allow_auto_merge = repo.protected = True
    _, pull = proposed(repo, disable={"after_flakes": 1, "auto_merge": True})

    assert pull.auto_merge


def test_a_file_that_does_not_parse_gets_one_comment(repo):
    repo.push({FILE: SOURCE + "def (:\n"})
    with_workflow(repo, **EAGER)
    issue = repo.flaky()
    repo.flake()

    (comment,) = issue.comments
    assert "could not skip" in comment.body
    assert "parse" in comment.body
    assert not bot_pulls(repo)


def test_a_hang_that_nothing_can_probe_is_skipped_with_a_warning(repo):
    repo.configure(**EAGER)
    issue = repo.flaky({TEST: "Failed: Timeout >300.0s"})
    repo.say(issue, "@flakybot disable")
    (pull,) = bot_pulls(repo)
    assert "Nothing will run this test" in pull.body

    merge(repo, pull)
    repo.wait(days=2)
    assert sum("flakybot init" in comment.body for comment in issue.comments) == 1
    assert "No green runs are coming in" in issue.body

    issue.close()
    repo.settle()
    assert "nothing has checked" in bot_pulls(repo)[-1].body


def test_a_skip_for_one_platform_is_probed_there_and_widened_if_need_be(repo):
    with_workflow(repo, green_runs=30)
    windows = {"labels": ["windows-2022"]}
    for _ in range(3):
        repo.push()
        run = repo.run(job("win", TEST, **windows), job("linux"), job("linux-arm"))
        repo.retry(run, job("win", **windows))
    (narrow,) = bot_pulls(repo)
    assert "skipif" in source(repo, ref=narrow.head)
    merge(repo, narrow)
    assert "windows-2022" in repo.dispatches[0].inputs["runs-on"]
    assert request_of(repo.dispatches[0]).lift

    repo.flake()
    _, wide = bot_pulls(repo)
    merge(repo, wide)

    assert "skipif" not in source(repo)
    assert source(repo).count("pytest.mark.skip(") == 1


def test_a_gtest_case_is_left_out_of_its_ctest_target_only(world):
    cmake = "add_test(NAME fast COMMAND unit)\nadd_test(NAME slow COMMAND unit)\n"
    repo = with_workflow(Story(world, files={"CMakeLists.txt": cmake}), **EAGER)
    start = "Test project /b\n    Start 1: fast\n"
    red = (
        f"{start}1/1 Test #1: fast ....***Failed    0.10 sec\n[ RUN      ] Cart.Adds\n"
        "cart.cc:4: Failure\nExpected equality of these values:\n[  FAILED  ] Cart.Adds (0 ms)\n\n"
        "0% tests passed, 1 tests failed out of 1\n"
    )
    green = f"{start}1/1 Test #1: fast ....   Passed    0.10 sec\n\n"
    green += "100% tests passed, 0 tests failed out of 1\n"
    repo.retry(repo.run(Job("linux", "failure", log=red)), Job("linux", log=green))

    merge(repo, bot_pulls(repo)[0])

    assert "-Cart.Adds" in source(repo, "CMakeLists.txt")
    assert repo.state_of("fast") == "disabled"


def test_only_the_bots_own_skips_count_towards_the_most(repo):
    issue, pull = proposed(repo, max_disabled=1)
    pull.close()
    by_hand = f'@pytest.mark.skip(reason="flaky, see #{issue.number}")'
    repo.push({FILE: with_decorator(source(repo), by_hand)})
    assert repo.state_of(TEST) == "disabled"

    repo.flake({"test_pad": "KeyError: 'pad'"})
    merge(repo, bot_pulls(repo)[-1])
    repo.flake({"test_dot": "ValueError: shapes differ"})

    assert (repo.state_of("test_pad"), repo.state_of("test_dot")) == ("disabled", "flaky")


def test_a_command_on_the_pull_request_means_its_test(repo):
    _, pull = proposed(repo)

    assert "stays enabled" in repo.say(pull, "@flakybot enable").body
    assert pull.state == "closed"


def test_never_disable_withdraws_the_pull_request_at_once(repo):
    _, pull = proposed(repo)

    repo.configure(never_disable=[TEST])

    assert pull.state == "closed"


def test_a_branch_that_may_not_be_moved_is_replaced_by_a_new_one(repo):
    _, first = proposed(repo)
    repo.github.faults.fail("PATCH", "/git/refs/", 403, times=9)

    repo.push(CONFLICT)
    repo.wait(hours=6)

    [second] = [pull for pull in bot_pulls(repo) if pull is not first]
    assert first.state == "closed" and "takes its place" in first.comments[-1].body
    assert second.mergeable and second.branch != first.branch


def test_a_ruleset_that_forbids_the_branch_is_told_in_the_issue(repo):
    issue = repo.flaky()
    repo.github.faults.fail("POST", "/git/refs$", 422, times=9)

    repo.say(issue, "@flakybot disable")

    assert not bot_pulls(repo) and repo.state_of(TEST) == "flaky"
    assert any("could not open a pull request to skip" in one.body for one in issue.comments)
