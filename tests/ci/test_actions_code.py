"""Which commit a job tested, and whose it was."""

import io
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.ci.actions.log import ArtifactUpload, Checkout, read_facts
from bot.model.runs import Trust
from tests.ci.workflow_runs import PASSED, collected
from tests.standin import Job
from tests.standin.logs import checkout_lines


@pytest.fixture
def repo(github):
    github.clock = lambda: datetime(2026, 9, 1, tzinfo=UTC)
    return github.create_repo()


def wait(github):
    later = github.clock() + timedelta(hours=1)
    github.clock = lambda: later


def ci(repo, checkout=True, **options):
    return repo.ci(Job(log=PASSED, checkout=checkout), **options)


def origin_of(run):
    ((origin, _),) = collected(run).runs
    return origin


def code_of(run):
    origin = origin_of(run)
    return origin.commit, origin.pull_request, origin.trust


def test_pushes(repo):
    old, side = repo.head, repo.commit({"a": "1"}, branch="side")
    repo.commit({"b": "1"})

    assert code_of(ci(repo, sha=old)) == (old, None, Trust.DEFAULT)
    assert code_of(ci(repo, branch="side")) == (side, None, Trust.BRANCH)


def test_a_tag_called_main_is_not_the_default_branch(repo):
    side = repo.commit({"a": "1"}, branch="side")

    assert origin_of(ci(repo, sha=side, branch="main")).trust == Trust.BRANCH


@pytest.mark.parametrize("fork", [False, True])
def test_a_pull_request_tested_the_merge_of_its_day(repo, fork):
    pull = repo.open_pull({"a": "1"}, fork=fork)
    run, head, base = ci(repo, pull=pull), pull.head, repo.head
    repo.commit({"b": "1"})
    pull.push({"a": "2"})

    origin = origin_of(run)

    assert (origin.commit, origin.head, origin.base) == (run.sha, head, base)
    assert (origin.pull_request, origin.author) == (pull.number, pull.author)
    assert origin.trust == (Trust.FORK if fork else Trust.BRANCH)


def test_a_forks_main_is_not_ours_and_its_earlier_merge_lends_no_trust(github, repo):
    merged = repo.open_pull({"a": "1"}, branch="main", fork=True)
    first = ci(repo, False, pull=merged)
    merged.merge()
    wait(github)
    pull = repo.open_pull({"b": "1"}, branch="main", fork=True)

    assert code_of(first)[1:] == (merged.number, Trust.BRANCH)
    assert code_of(ci(repo, False, pull=pull))[1:] == (pull.number, Trust.FORK)


def test_a_forged_log_names_neither_commit_nor_pull_request(repo):
    theirs = repo.open_pull({"a": "1"})
    trusted = ci(repo, pull=theirs)
    theirs.merge()
    pull = repo.open_pull({"b": "1"}, fork=True)
    forged = "\n".join([*checkout_lines(trusted, trusted.sha), PASSED])

    run = repo.ci(Job(log=forged, checkout=False), pull=pull)

    assert code_of(run) == (pull.head, pull.number, Trust.FORK)


def test_a_job_without_a_checkout_tested_what_the_others_built(repo):
    pull = repo.open_pull({"a": "1"})
    run = repo.ci(Job("build"), Job("test", log=PASSED, checkout=False), pull=pull)

    assert origin_of(run).commit == run.sha


def test_with_no_checkout_at_all_only_a_merge_older_than_the_run_is_believed(github, repo):
    pull = repo.open_pull({"a": "1"})
    merge = pull.merge_ref
    wait(github)
    run = ci(repo, False, pull=pull)
    assert origin_of(run).commit == merge

    repo.commit({"b": "1"})

    assert origin_of(run).commit == pull.head


def test_a_pull_request_that_checks_out_its_head(repo):
    pull = repo.open_pull({"a": "1"})

    origin = origin_of(ci(repo, pull.head, pull=pull))

    assert (origin.commit, origin.head, origin.base) == (pull.head, "", "")


def test_a_pull_request_to_another_branch_has_no_base_on_the_default_one(repo):
    repo.commit({"a": "1"}, branch="release")

    assert origin_of(ci(repo, pull=repo.open_pull({"b": "1"}, base="release"))).base == ""


def test_a_merge_queue(repo):
    branch = f"gh-readonly-queue/main/pr-12-{repo.head}"
    commit = repo.commit({"a": "1"}, branch=branch)

    run = ci(repo, branch=branch, event="merge_group")

    assert code_of(run) == (commit, 12, Trust.BRANCH)
    assert origin_of(run).base == repo.head


@pytest.mark.parametrize("event", ["workflow_run", "workflow_dispatch", "pull_request_target"])
def test_a_run_of_main_that_checks_out_a_fork(repo, event):
    pull = repo.open_pull({"a": "1"}, fork=True)

    assert code_of(ci(repo, pull.head, event=event)) == (pull.head, pull.number, Trust.FORK)


def test_a_dispatch_that_checks_out_an_older_commit(repo):
    old = repo.head
    repo.commit({"a": "1"})

    assert code_of(ci(repo, old, event="workflow_dispatch")) == (old, None, Trust.DEFAULT)


@pytest.mark.parametrize(
    ("event", "checkout"),
    [("workflow_run", False), ("issue_comment", True), ("pull_request_target", True)],
)
def test_a_run_that_may_have_tested_anything_is_not_trusted(repo, event, checkout):
    assert origin_of(ci(repo, checkout, event=event)).trust == Trust.FORK


@pytest.mark.parametrize(
    ("ref", "said", "expected"),
    [
        (
            "refs/remotes/pull/7/merge",
            f"HEAD is now at aaaaaaa Merge {'b' * 40} into {'c' * 40}",
            (7, "", "c" * 40),
        ),
        (
            "-B 1.2-LTS refs/remotes/origin/1.2-LTS",
            "Switched to a new branch",
            (None, "1.2-LTS", ""),
        ),
    ],
)
def test_an_old_checkout_action_that_quotes_the_commit(ref, said, expected):
    git = "[command]/usr/bin/git"
    lines = ["Syncing repository: acme/shop", f"{git} checkout --progress --force {ref}", said]
    lines += ["##[endgroup]", f"{git} log -1 --format='%H'", f"'{'a' * 40}'"]
    log = "".join(f"2022-05-01T00:00:00.0000000Z {line}\n" for line in lines)

    (found,) = read_facts(io.BytesIO(log.encode())).checkouts

    assert (found.commit, found.pull, found.branch, found.base) == ("a" * 40, *expected)


def test_a_windows_log():
    git, sha = r'[command]"C:\Program Files\Git\bin\git.exe"', "a" * 40
    lines = [
        "Image: windows-2022",
        "Version: 20260901.1",
        "Syncing repository: acme/shop",
        f"{git} checkout --progress --force refs/tags/v1",
        f"{git} log -1 --format=%H",
        sha,
    ]
    log = "".join(f"\ufeff2026-09-01T00:00:00.0000000Z {line}\r\n" for line in lines)

    facts = read_facts(io.BytesIO(log.encode()))

    assert facts.checkouts == (Checkout("acme/shop", sha, "refs/tags/v1"),)
    assert facts.image == "windows-2022 20260901.1"


@given(st.binary(max_size=50), st.integers(0, 100))
def test_an_upload_is_found_wherever_a_block_ends(noise, offset):
    line = b"Artifact a b has been successfully uploaded! Final size is 9 bytes. Artifact ID is 123"
    log = noise.ljust((1 << 20) - offset, b"\0") + b"\n" + line

    assert read_facts(io.BytesIO(log)).uploads == {ArtifactUpload("a b", 123)}


def test_the_run_of_a_renamed_fork_is_tied_to_its_pull_request(repo):
    pull = repo.open_pull({"a": "1"}, fork=True)
    pull.head_repo.rename("my-shop")

    assert origin_of(ci(repo, checkout=False, pull=pull)).pull_request == pull.number
