"""A retry is the same tree run again, whatever its commit. A revert or an edit is none."""

import pytest

from tests.scenarios.ordinary import enqueue, land, titles
from tests.scenarios.skipping import bot_pulls
from tests.scenarios.story import FILE, SOURCE, TESTS, job

FLAKY = ["Flaky test: test_dot"]


def by_an_empty_commit(repo, pull):
    repo.ci(pull=pull, fails="test_dot")
    pull.push({}, "Again", by=pull.author)
    repo.ci(pull=pull)


def after_main_has_moved(repo, pull):
    repo.ci(pull=pull, fails="test_dot")
    repo.ci(repo.push())
    pull.push({}, "Again", by=pull.author)
    repo.ci(pull=pull)


def by_its_other_event(repo, pull):
    repo.ci(branch=pull.branch, fails="test_dot")
    repo.ci(pull=pull)


def by_a_second_stay_in_the_queue(repo, pull):
    enqueue(repo, pull, job(fails="test_dot"))
    land(repo, pull, enqueue(repo, pull))


def by_the_merge(repo, pull):
    repo.ci(pull=pull, fails="test_dot")
    repo.ci(pull.merge(squash=True))


@pytest.mark.parametrize(
    ("retried", "fork"),
    [
        (by_an_empty_commit, True),
        (after_main_has_moved, True),
        (by_its_other_event, False),
        (by_a_second_stay_in_the_queue, True),
        (by_the_merge, False),
    ],
)
def test_the_same_code_failing_and_then_passing_is_a_flake(repo, retried, fork):
    for n in range(2):
        repo.ci()
        assert titles(repo) == []
        retried(repo, repo.open_pull({f"{n}.md": "x"}, by=f"author{n}", fork=fork))

    assert titles(repo) == FLAKY


def test_a_test_that_needs_a_secret_fails_for_forks_and_is_not_flaky(repo):
    repo.ci()
    for n in range(3):
        by_the_merge(repo, repo.open_pull({f"{n}.md": "x"}, by=f"author{n}", fork=True))

    assert titles(repo) == []


def test_a_queue_entry_behind_a_bad_one_accuses_nobody(repo):
    repo.ci()
    for n in range(3):
        bad, good = (repo.open_pull({f"{kind}{n}.py": "x"}) for kind in ("bad", "good"))
        first = enqueue(repo, bad, job(fails="test_dot"))
        enqueue(repo, good, job(fails="test_dot"), onto=first.sha)
        land(repo, good, enqueue(repo, good))

    assert titles(repo) == []


def test_an_empty_commit_on_the_default_branch_is_the_same_code(repo):
    repo.ci(fails="test_dot")
    repo.ci(repo.repo.commit({}, "Again"))

    assert "passed in another run of the same code" in repo.issue_for("test_dot").body


@pytest.mark.parametrize(
    ("mend", "accused"),
    [
        (lambda n: {"ops.py": "good"}, []),
        (lambda n: {"ops.py": "good", "NEWS": str(n)}, []),
        (lambda n: {FILE: SOURCE.replace("dot():\n", f"dot():\n    size = {n}\n")}, []),
        (lambda n: {FILE: f"SIZE = {n}\n{SOURCE}"}, []),
        (lambda n: {FILE: SOURCE.replace("pad():\n", f"pad():\n    size = {n}\n")}, FLAKY),
        (lambda n: {"NEWS": str(n)}, FLAKY),
    ],
    ids=["revert", "revert-and-more", "edit", "helper", "another-test", "nothing"],
)
def test_a_failure_that_a_revert_or_an_edit_ends_is_no_flake(repo, mend, accused):
    repo.ci(repo.push({"ops.py": "good"}))
    for n in range(2):
        repo.ci(repo.push({"ops.py": f"bad {n}"}), fails="test_dot")
        repo.ci(repo.push(mend(n)))

    assert titles(repo) == accused


def test_a_release_branch_s_flake_gets_an_issue_and_no_skip(repo):
    repo.ci()
    repo.branch("v2.x")
    for n in range(4):
        repo.push({"fix": str(n)}, branch="v2.x")
        repo.flake("test_dot", branch="v2.x")

    assert "flaked only away from the default branch" in repo.issue_for("test_dot").body
    assert not bot_pulls(repo)


@pytest.mark.parametrize(
    "error",
    [lambda n: "TypeError: f() takes 1 argument", lambda n: f"Wrong{'abcdefghijkl'[n]}Error"],
)
def test_one_commit_that_breaks_many_tests_is_one_breakage(repo, error):
    suite = [*TESTS, *(f"test_n{n:02}" for n in range(40))]
    broken = {name: error(n) for n, name in enumerate(suite[7::3][:12])}
    repo.run(job(tests=suite))
    culprit = repo.push()
    for _ in range(3):
        repo.run(job(tests=suite, fails=broken))
        repo.push()
    pull = repo.open_pull({"a.txt": "a"})
    repo.run(job(tests=suite, fails=broken), pull=pull)

    [issue] = repo.issues
    assert issue.title == "Broken test: test_n01 and 11 more"
    assert f"**12 tests broke at once** on the default branch, at [`{culprit[:7]}`]" in issue.body
    assert "Already failing" in pull.comments[0].body and "new" not in pull.comments[0].body
    for _ in range(3):
        repo.run(job(tests=suite), sha=repo.push())
    assert issue.state == "closed"
