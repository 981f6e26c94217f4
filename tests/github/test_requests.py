"""What each call sends. PyGithub is ready to fetch missing fields and to repeat failed writes."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from bot.errors import RetryLater
from tests.standin import Job

WORKFLOW = "on: {workflow_dispatch: {}}\njobs: {}\n"


@pytest.fixture
def calls(repo, client):
    """Each call with its requests. A list that has no total is asked for twice."""
    repo.commit({".github/workflows/rerun.yml": WORKFLOW})
    repo.create_label("Old", "000000")
    comment = repo.open_issue("A", labels=["Old"]).comment("Hello").id
    repo.allow_auto_merge = repo.protected = True
    pull = client.pulls.get(repo.open_pull({"a": "1"}, branch="one").number)
    head, other = repo.head, repo.commit({"b": "1"}, branch="other")
    red, again = (repo.ci(Job(conclusion="failure", artifacts={"a": b"1"})) for _ in range(2))
    (job,) = client.actions.jobs(red.id, 1)
    tree, run = client.git.commit(head).tree, f"/actions/runs/{red.id}"
    issues, pulls, git, actions = client.issues, client.pulls, client.git, client.actions

    def twice(path):
        return [f"GET {path}"] * 2

    return [
        (client.info, [], ["GET "]),
        (client.permission, ["maintainer"], ["GET /collaborators/maintainer/permission"]),
        (issues.get, [1], ["GET /issues/1"]),
        (issues.list, [], twice("/issues")),
        (issues.newest, [], twice("/issues")),
        (issues.labels, [], twice("/labels")),
        (issues.comments, [1], ["GET /issues/1", *twice("/issues/1/comments")]),
        (issues.closing_commit, [1], twice("/issues/1/events")),
        (issues.create, ["B", ""], ["POST /issues"]),
        (issues.edit, [1], ["PATCH /issues/1"]),
        (issues.add_labels, [1, ["B"]], ["POST /issues/1/labels"]),
        (issues.remove_label, [1, "Old"], ["DELETE /issues/1/labels/Old"]),
        (issues.ensure_label, ["New", "000000"], ["GET /labels/New", "POST /labels"]),
        (issues.comment, [1, "B"], ["POST /issues/1/comments"]),
        (issues.edit_comment, [comment, "B"], [f"PATCH /issues/comments/{comment}"]),
        (issues.react, [comment], [f"POST /issues/comments/{comment}/reactions"]),
        (issues.delete_comment, [comment], [f"DELETE /issues/comments/{comment}"]),
        (pulls.get, [2], ["GET /pulls/2"]),
        (pulls.list, [], twice("/pulls")),
        (pulls.for_commit, [pull.head], twice(f"/commits/{pull.head}/pulls")),
        (pulls.create, ["B", "", "other", "main"], ["POST /pulls"]),
        (pulls.edit, [2], ["PATCH /pulls/2"]),
        (pulls.request_reviewers, [2, ["@maintainer"]], ["POST /pulls/2/requested_reviewers"]),
        (pulls.enable_auto_merge, [pull], ["POST /graphql"]),
        (git.head, ["main"], ["GET /git/ref/heads/main"]),
        (git.head_at, ["main", datetime(2100, 1, 1, tzinfo=UTC)], twice("/commits")),
        (git.file, ["README.md"], ["GET /contents/README.md"]),
        (git.tree, [head], [f"GET /git/trees/{head}"]),
        (git.commit, [head], [f"GET /commits/{head}"]),
        (git.statuses, [head], twice(f"/commits/{head}/statuses")),
        (
            git.commit_files,
            [head, {"c": b"1"}, "C"],
            [f"GET /git/commits/{head}", f"GET /git/trees/{tree}"]
            + [f"POST /git/{kind}" for kind in ("blobs", "trees", "commits")],
        ),
        (git.set_branch, ["new", head], ["GET /git/ref/heads/new", "POST /git/refs"]),
        (git.set_branch, ["new", other], ["GET /git/ref/heads/new", "PATCH /git/refs/heads/new"]),
        (git.delete_branch, ["new"], ["GET /git/ref/heads/new", "DELETE /git/refs/heads/new"]),
        (actions.run, [red.id], [f"GET {run}"]),
        (actions.attempt, [red.id, 1], [f"GET {run}/attempts/1"]),
        (actions.runs, [], ["GET /actions/runs"]),
        (actions.jobs, [red.id, 1], [f"GET {run}/attempts/1/jobs"]),
        (actions.artifacts, [red.id], [f"GET {run}/artifacts"]),
        (actions.annotations, [job], twice(f"/check-runs/{job.check_run_id}/annotations")),
        (actions.workflow, ["rerun.yml"], ["GET /actions/workflows/rerun.yml"]),
        (
            actions.dispatch,
            ["rerun.yml", "main", {}],
            ["POST /actions/workflows/rerun.yml/dispatches"],
        ),
        (actions.rerun_failed, [red.id], [f"POST {run}/rerun-failed-jobs"]),
        (actions.cancel, [red.id], [f"POST {run}/cancel"]),
        (actions.rerun_job, [again.jobs[0].id], [f"POST /actions/jobs/{again.jobs[0].id}/rerun"]),
    ]


def sent_since(github, start):
    return [str(request).replace("/repos/acme/shop", "") for request in github.requests[start:]]


def test_no_call_fetches_more_than_it_needs(github, calls):
    for call, arguments, expected in calls:
        start = len(github.requests)
        call(*arguments)

        assert sent_since(github, start) == expected


def test_no_write_is_repeated_after_its_answer_is_lost(github, calls):
    for call, arguments, expected in calls:
        method, _, path = expected[-1].partition(" ")
        if method != "GET":
            github.faults.fail(method, f"{path}$", after=True)
            start = len(github.requests)
            with pytest.raises(RetryLater, match="502"):
                call(*arguments)

            assert sent_since(github, start) == expected


def test_times_are_sent_in_utc(github, repo, client):
    repo.open_issue("A")
    noon = datetime(2026, 9, 1, 14, tzinfo=timezone(timedelta(hours=2)))

    client.issues.list(since=noon)
    client.issues.comments(1, noon)
    client.git.head_at("main", noon)

    times = [r.query.get("since") or r.query["until"] for r in github.requests if r.method == "GET"]
    assert times == ["2026-09-01T12:00:00Z"] * 6


def test_a_new_name_is_used_as_soon_as_it_is_known(github, repo, client):
    repo.rename("store")

    client.issues.list()

    assert [request.status for request in github.requests].count(301) == 2  # the list, and the repo
