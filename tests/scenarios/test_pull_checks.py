"""What a pull request is told, and what is retried, among gates, optional jobs and queues."""

from dataclasses import replace

import pytest

from tests.scenarios.ordinary import enqueue
from tests.scenarios.skipping import bot_pulls, proposed, source
from tests.scenarios.story import FILE, SOURCE, TESTS, job, junit
from tests.standin import Job

WORKFLOW = """on: [push, pull_request]
jobs:
  linux: {}
  lint: {}
  next:
    name: Python ${{ matrix.python }}
    continue-on-error: ${{ matrix.early || false }}
    strategy:
      matrix:
        python: ["3.13"]
        include: [{python: "3.15", early: true}]
  done:
    name: All green
    needs: [linux, lint]
    if: ${{ !cancelled() }}
"""
FLAKE, GATE = job(fails="test_countsketch"), Job("All green", "failure")


@pytest.fixture
def pull(repo):
    repo.push({".github/workflows/ci.yml": WORKFLOW})
    repo.greens(2)
    repo.flaky()
    return repo.open_pull({"a.txt": "a"}, branch="feature")


@pytest.mark.parametrize(
    ("others", "is_retried"),
    [
        ([GATE], True),
        ([job("Python 3.15", "test_pad"), GATE], True),
        ([job("Python 3.13", "test_pad")], False),
        ([Job("lint", "failure"), GATE], False),
    ],
)
def test_only_jobs_that_block_by_themselves_stop_the_retry(repo, pull, others, is_retried):
    run = repo.run(FLAKE, *others, pull=pull)

    said = pull.comments[0].body
    assert (run.attempt == 2, "Looks new" not in said) == (is_retried, is_retried)
    assert "All green" not in said and "3.15" not in said


def test_a_green_pull_request_hears_nothing_of_a_job_that_may_fail(repo, pull):
    repo.repo.ci(pull=pull).finish(job(), replace(FLAKE, name="elsewhere"), conclusion="success")
    repo.settle()

    assert not pull.comments


def test_a_red_check_of_another_workflow_does_not_stop_the_retry(repo, pull, snapshot):
    lint = repo.run(Job("style", "failure"), pull=pull, workflow="Lint")
    run = repo.run(FLAKE, pull=pull)

    assert (run.attempt, lint.attempt) == (2, 1)
    assert repo.steady(pull.comments[0].body) == snapshot
    repo.retry(lint, Job("style"))
    assert "Looks new" not in pull.comments[0].body


@pytest.mark.parametrize("is_open", [True, False])
def test_a_branch_s_push_run_is_its_pull_request_s_check(repo, pull, is_open):
    branch = pull.branch if is_open else "later"
    repo.push({"b.txt": "b"}, branch=branch)
    run = repo.run(FLAKE, branch=branch)
    pull = pull if is_open else repo.open_pull(branch=branch)
    repo.settle()

    assert "every failure is a known flake" in pull.comments[0].body
    assert run.attempt == 2


def test_a_pull_request_is_told_that_a_flake_took_it_out_of_the_queue(repo, pull, snapshot):
    repo.ci(pull=pull)
    run = enqueue(repo, pull, FLAKE)

    assert repo.steady(pull.comments[0].body) == snapshot
    assert run.attempt == 1


def test_a_newcomer_s_run_is_retried_once_after_its_approval(repo, pull):
    pull = repo.open_pull({"b.txt": "b"}, fork=True)
    run = repo.repo.ci(pull=pull).finish(conclusion="action_required")
    run.restart(set(), "maintainer")
    repo.retry(run, FLAKE)
    assert run.attempt == 3

    repo.retry(run, FLAKE)
    assert run.attempt == 3


def test_a_known_flake_that_fails_at_another_statement_looks_new(repo, pull):
    report = junit("test_countsketch").replace("check()", "assert total == 100")
    moved = Job("mac", "failure", artifacts={"junit": {"a.xml": report}})
    run = repo.run(moved, FLAKE, pull=pull)

    assert "has not failed at this statement before" in pull.comments[0].body
    assert run.attempt == 1


def test_pull_requests_are_told_of_their_own_flaky_test_and_it_gets_no_issue(repo, snapshot):
    repo.greens(2)
    for n in range(2):
        pull = repo.open_pull({FILE: f"{SOURCE}\n\ndef test_new():\n    pass\n", f"{n}": "x"})
        repo.retry(repo.ci(pull=pull, fails="test_new"), job(tests=(*TESTS, "test_new")))
    bystander = repo.open_pull({FILE: f"{SOURCE}\n"})
    repo.flake("test_pad", pull=bystander)

    assert repo.steady(pull.comments[0].body) == snapshot
    assert (repo.issues, bystander.comments) == ([], [])


@pytest.mark.parametrize(
    ("subjects", "rules", "title"),
    [
        (["feat: add a", "fix(x): mend b"], {}, "test: skip flaky test_countsketch"),
        (["ENH: Add a", "TST: Cover b"], {}, "TST: Skip flaky test_countsketch"),
        (["Add a", "Mend b"], {}, "Skip flaky test_countsketch"),
        (["Add a", "Mend b"], {"title_prefix": "[CI]"}, "[CI] Skip flaky test_countsketch"),
        (["feat: add a", "fix: mend b"], {"title_prefix": ""}, "Skip flaky test_countsketch"),
    ],
)
def test_a_proposal_s_title_follows_the_commits_or_the_config(repo, subjects, rules, title):
    for subject in subjects * 3:
        repo.push(message=subject)

    _, skip = proposed(repo, house_rules=rules)

    message = repo.git.commits[skip.head].message
    assert (skip.title, message.startswith(title), "Signed-off" in message) == (title, True, False)


def test_a_proposal_is_signed_off_by_its_author_where_commits_are(repo):
    for _ in range(6):
        repo.push(message="Change\n\nSigned-off-by: maintainer <maintainer@example.org>")

    _, skip = proposed(repo)

    assert f"\n\nSigned-off-by: {repo.github.bot} <" in repo.git.commits[skip.head].message


def test_disable_on_a_platform_narrows_the_open_proposal(repo):
    issue, skip = proposed(repo)

    reply = repo.say(issue, "@flakybot please skip this only on Windows, thanks!")

    assert "on windows" in reply.body and bot_pulls(repo) == [skip]
    assert 'skipif(sys.platform == "win32"' in source(repo, ref=skip.head)
