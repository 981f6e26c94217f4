"""The JSON that GitHub gives for Actions."""

import hashlib

from tests.standin.git_shapes import simple_commit
from tests.standin.shapes import dates, ids, links, repository, stamp, user


def workflow(repo, it):
    return {
        **ids(it),
        **dates(repo.created_at),
        "name": it.name,
        "path": it.path,
        "state": it.state,
        "url": f"{repo.url}/actions/workflows/{it.id}",
        "html_url": f"{repo.html_url}/blob/{repo.default_branch}/{it.path}",
        "badge_url": f"{repo.html_url}/workflows/{it.id}/badge.svg",
    }


def related_pulls(it):
    """Open pull requests of the run's branch, whatever started it, and never a fork's."""
    repo = it.repo
    home = {"id": repo.id, "url": repo.url, "name": repo.name}
    return [
        {
            "id": pull.id,
            "number": pull.number,
            "url": pull.pull_url,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": home},
            "base": {"ref": pull.base, "sha": pull.base_sha, "repo": home},
        }
        for pull in repo.pulls
        if pull.state == "open" and pull.head_repo is it.head_repo is repo
        if pull.branch == it.branch or pull.head == it.head_sha
    ]


def run(it, attempt=None):
    attempt = attempt or it.attempts[-1]
    earlier = f"{it.url}/attempts/{attempt.number - 1}"
    return {
        **ids(it),
        **dates(it.created_at, attempt.finished_at or attempt.started_at),
        **links(it.url, "jobs logs check_suite cancel rerun artifacts workflow"),
        "name": it.workflow.name,
        "display_title": it.title,
        "path": it.workflow.path,
        "workflow_id": it.workflow.id,
        "check_suite_id": it.id,
        "check_suite_node_id": f"CheckSuite_{it.id}",
        "run_number": it.number,
        "run_attempt": attempt.number,
        "run_started_at": stamp(attempt.started_at),
        "previous_attempt_url": earlier if attempt.number > 1 else None,
        "event": it.event,
        "status": attempt.status,
        "conclusion": attempt.conclusion,
        "head_branch": it.branch,
        "head_sha": it.head_sha,
        "head_commit": simple_commit(it.repo, it.head_sha),
        "repository": repository(it.repo),
        "head_repository": repository(it.head_repo),
        "pull_requests": related_pulls(it),
        "actor": user(it.github, it.attempts[0].actor),
        "triggering_actor": user(it.github, attempt.actor),
        "url": it.url,
        "html_url": it.html_url,
    }


def job(run, it):
    return ids(it) | {
        "run_id": run.id,
        "run_attempt": it.attempt,
        "run_url": run.url,
        "head_sha": run.head_sha,
        "head_branch": run.branch,
        "workflow_name": run.workflow.name,
        "name": it.name,
        "url": f"{run.repo.url}/actions/jobs/{it.id}",
        "html_url": f"{run.html_url}/job/{it.id}",
        "check_run_url": f"{run.repo.url}/check-runs/{it.id}",
        "status": "completed",
        "conclusion": it.conclusion,
        "created_at": stamp(run.attempts[it.attempt - 1].started_at),
        "started_at": stamp(it.started_at),
        "completed_at": stamp(it.finished_at),
        "labels": list(it.labels),
        "runner_id": 1,
        "runner_name": it.runner,
        "runner_group_id": 1,
        "runner_group_name": it.group
        or ("Default" if "self-hosted" in it.labels else "GitHub Actions"),
        "steps": [
            {"name": name, "number": number, "status": "completed", "conclusion": conclusion}
            for number, (name, conclusion) in enumerate(it.steps or [("Test", it.conclusion)], 1)
        ],
    }


def artifact(run, it):
    url = f"{run.repo.url}/actions/artifacts/{it.id}"
    return {
        **ids(it),
        **dates(it.created_at),
        "name": it.name,
        "size_in_bytes": len(it.data),
        "digest": f"sha256:{hashlib.sha256(it.data).hexdigest()}",
        "url": url,
        "archive_download_url": f"{url}/zip",
        "expired": it.expired or run.expired,
        "expires_at": stamp(run.expires_at),
        "workflow_run": {"id": run.id, "repository_id": run.repo.id, "head_sha": run.head_sha}
        | {"head_repository_id": run.head_repo.id, "head_branch": run.branch},
    }


def annotation(run, message):
    return dict.fromkeys(["start_column", "end_column", "title", "raw_details"]) | {
        "path": ".github",
        "blob_href": f"{run.repo.html_url}/blob/{run.head_sha}/.github",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "failure",
        "message": message,
    }


def check_run(repo, it):
    url = f"{repo.url}/check-runs/{it['id']}"
    output = {"text": None, "annotations_count": 0, "annotations_url": f"{url}/annotations"}
    unset = "external_id details_url html_url conclusion started_at completed_at app"
    known = {
        "node_id": "CheckRun",
        "check_suite": {"id": it["id"]},
        "url": url,
        "pull_requests": [],
        "output": it["output"] | output,
    }
    return dict.fromkeys(unset.split()) | it | known
