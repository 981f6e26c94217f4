"""Call the GitHub Actions API: list runs and jobs, download logs and artifacts, start runs."""

from collections.abc import Mapping
from datetime import datetime
from typing import BinaryIO
from urllib.parse import quote

from bot.github.actions_values import (
    Annotation,
    Artifact,
    CheckRun,
    Workflow,
    WorkflowJob,
    WorkflowRun,
)
from bot.github.errors import NotFound, Rejected
from bot.github.paging import ShortListing, read_all
from bot.github.repo_api import RepoApi
from bot.github.values import EPOCH, Json, stamp

ARTIFACT_LIMIT = 200 << 20
LOG_LIMIT = 1 << 30
SUMMARY_BYTES = 65_000  # GitHub's docs say characters, but it counts bytes
JOBS_A_PAGE = 30  # a page of about 90 takes GitHub so long that it answers 502
_OUR_CHECKS = "flakybot"  # their `external_id`; with no server, the App that makes them is Actions


class Actions:
    """The Actions API of one repository.

    Some calls name their path: PyGithub's would fetch the run first, or hide a refusal.
    """

    def __init__(self, api: RepoApi) -> None:
        self._api = api

    def run(self, run_id: int) -> WorkflowRun:
        """Fetch a run as of its latest attempt. Its `created_at` is that of the first."""
        return WorkflowRun.from_json(self._api.repository.get_workflow_run(run_id).raw_data)

    def attempt(self, run_id: int, attempt: int) -> WorkflowRun:
        run = self._api.repository.get_workflow_run(run_id)
        return WorkflowRun.from_json(run.get_attempt(attempt).raw_data)

    def runs(
        self,
        since: datetime | None = None,
        workflow: str | None = None,
        *,
        head: str | None = None,
        limit: int | None = None,
    ) -> list[WorkflowRun]:
        """List the runs created `since`, newest first, each as of its latest attempt.

        GitHub answers a filter from a search index, which can be stale or empty, so only `head`
        is one. Its total may count runs that it never lists: two equal answers are believed.
        """
        path = f"{_workflow_path(workflow)}/runs" if workflow else "/actions/runs"
        start = stamp(since or EPOCH)

        def listed() -> list[Json]:
            listing = self._api.pages(path, "workflow_runs", head_sha=head)
            return read_all(listing, limit, "workflow_runs", lambda run: run["created_at"] < start)

        try:
            found = listed()
        except ShortListing as first:
            try:
                found = listed()
            except ShortListing as second:
                if len(found := second.items) != len(first.items):
                    raise
        return [WorkflowRun.from_json(run) for run in found]

    def jobs(self, run_id: int, attempt: int) -> list[WorkflowJob]:
        """List an attempt's jobs. After a partial re-run, some of them did not run again."""
        path = f"/actions/runs/{run_id}/attempts/{attempt}/jobs"
        found = self._api.listing(path, "jobs", per_page=JOBS_A_PAGE)
        return [WorkflowJob.from_json(job) for job in found]

    def annotations(self, job: WorkflowJob) -> list[Annotation]:
        listing = self._api.listing(f"/check-runs/{job.check_run_id}/annotations", limit=100)
        return [Annotation.from_json(annotation) for annotation in listing]

    def artifacts(self, run_id: int) -> list[Artifact]:
        """List the artifacts of all of a run's attempts."""
        found = self._api.listing(f"/actions/runs/{run_id}/artifacts", "artifacts")
        return [Artifact.from_json(artifact) for artifact in found]

    def artifacts_named(self, name: str, limit: int) -> list[Artifact]:
        """List the artifacts of this name, whichever run uploaded them, newest first."""
        found = self._api.listing("/actions/artifacts", "artifacts", limit, name=name)
        artifacts = map(Artifact.from_json, found)
        return sorted(artifacts, key=lambda own: (own.created_at or EPOCH, own.id), reverse=True)

    def delete_artifact(self, artifact_id: int) -> None:
        path = f"/actions/artifacts/{artifact_id}"
        self._api.write(f"delete artifact {artifact_id}", "DELETE", path)

    def download_artifact(self, artifact_id: int, limit: int = ARTIFACT_LIMIT) -> BinaryIO:
        """Download an artifact to a temporary file: a zip, or the bare file if sent as one."""
        return self._api.download(f"/actions/artifacts/{artifact_id}/zip", limit)

    def download_log(self, job_id: int, limit: int = LOG_LIMIT) -> BinaryIO:
        """Download a job's log to a temporary file."""
        return self._api.download(f"/actions/jobs/{job_id}/logs", limit)

    def download_logs(self, run_id: int, attempt: int, limit: int = LOG_LIMIT) -> BinaryIO:
        """Download a zip of all the attempt's job logs to a temporary file."""
        return self._api.download(f"/actions/runs/{run_id}/attempts/{attempt}/logs", limit)

    def workflow(self, file: str) -> Workflow | None:
        try:
            found = Workflow.from_json(self._api.get(_workflow_path(file)))
        except NotFound:
            return None
        return None if found.state == "deleted" else found

    def disable_workflow(self, file: str) -> None:
        self._api.write(f"disable workflow {file}", "PUT", f"{_workflow_path(file)}/disable")

    def dispatch(self, file: str, ref: str, inputs: Mapping[str, str]) -> int | None:
        """Start a workflow on a branch or tag. Return the run's id, if this GitHub gives it."""
        what, path = f"start workflow {file} on {ref}", f"{_workflow_path(file)}/dispatches"
        fields = {"ref": ref, "inputs": dict(inputs)}
        try:
            started = self._api.write(what, "POST", path, {**fields, "return_run_details": True})
        except Rejected as error:
            if "return_run_details" not in str(error):  # which Enterprise Server may not know
                raise
            started = self._api.write(what, "POST", path, fields)
        return (started or {}).get("workflow_run_id") or None

    def rerun_failed(self, run_id: int) -> None:
        """Re-run the failed jobs. Raise Forbidden if the run is still going, or is too old."""
        what = f"re-run the failed jobs of run {run_id}"
        self._api.write(what, "POST", f"/actions/runs/{run_id}/rerun-failed-jobs")

    def rerun_job(self, job_id: int) -> None:
        self._api.write(f"re-run job {job_id}", "POST", f"/actions/jobs/{job_id}/rerun")

    def cancel(self, run_id: int) -> None:
        """Cancel a run. Raise Rejected if it has finished."""
        self._api.write(f"cancel run {run_id}", "POST", f"/actions/runs/{run_id}/cancel")

    def post_check(self, name: str, head: str, conclusion: str, title: str, summary: str) -> None:
        """Create a check run on a commit.

        With no conclusion it is pending. Raises Forbidden without `checks: write`.
        """
        fields = {"name": name, "head_sha": head, "external_id": _OUR_CHECKS}
        what = f"report the check {name!r} on {head[:7]}: {title}"
        self._api.write(what, "POST", "/check-runs", fields | _result(conclusion, title, summary))

    def pending_checks(self, head: str) -> list[CheckRun]:
        """List the commit's check runs that `post_check` made and that have no conclusion."""
        path = f"/commits/{quote(head)}/check-runs"
        found = self._api.listing(path, "check_runs", status="in_progress", filter="all")
        return [CheckRun.from_json(run) for run in found if run.get("external_id") == _OUR_CHECKS]

    def edit_check(self, run: CheckRun, conclusion: str, title: str, summary: str) -> None:
        """Change a check run's result. Raises Forbidden if another App made it."""
        what, path = f"report the check {run.name!r}: {title}", f"/check-runs/{run.id}"
        self._api.write(what, "PATCH", path, _result(conclusion, title, summary))


def _result(conclusion: str, title: str, summary: str) -> dict[str, object]:
    summary = summary.encode(errors="replace")[:SUMMARY_BYTES].decode(errors="ignore")
    ended = {"status": "completed", "conclusion": conclusion} if conclusion else {}
    return {"status": "in_progress", "output": {"title": title, "summary": summary}, **ended}


def _workflow_path(file: str) -> str:
    return f"/actions/workflows/{quote(file.rpartition('/')[2])}"
