"""Workflow runs: their attempts, jobs and artifacts."""

import io
import zipfile
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tests.standin import executor, oidc, run_shapes
from tests.standin.rules import Refused, as_bytes, atomic

SECOND = timedelta(seconds=1)
RED = ("failure", "cancelled")
TIMED_OUT = "The job has exceeded the maximum execution time of 6h0m0s"


@dataclass
class Job:
    name: str = "test"
    conclusion: str = "success"
    """GitHub lists a `timed_out` job as cancelled, and only an annotation tells."""
    log: str | bytes | None = ""
    """What the tests print, or None where GitHub has lost the log."""
    artifacts: dict = field(default_factory=dict)
    labels: tuple[str, ...] = ("ubuntu-latest",)
    runner: str = "GitHub Actions 1"
    group: str = ""
    minutes: float | None = None
    annotations: tuple[str, ...] = ()
    steps: tuple[tuple[str, str], ...] = ()
    checkout: str | bool = True
    """The commit that the log shows being checked out: by default the run's, or False for none."""
    id: int = 0
    attempt: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None
    uploads: tuple = ()


@dataclass
class Artifact:
    id: int
    name: str
    data: bytes = field(repr=False)
    created_at: datetime
    expired: bool = False


@dataclass
class Attempt:
    number: int
    actor: str
    started_at: datetime
    status: str = "queued"
    conclusion: str | None = None
    finished_at: datetime | None = None
    jobs: list[Job] = field(default_factory=list)


def packed(files):
    if not isinstance(files, dict):
        return as_bytes(files)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, as_bytes(content))
    return buffer.getvalue()


def duration(jobs):
    return timedelta(minutes=max((job.minutes or 1 for job in jobs), default=0))


class Run:
    is_indexed = True

    def __init__(self, repo, workflow, event, *, sha, branch, by, pull=None, ago=timedelta()):
        self.github, self.repo, self.workflow, self.event = repo.github, repo, workflow, event
        self.sha, self.branch, self.pull = sha, branch, pull
        self.head_sha, self.head_repo = (pull.head, pull.head_repo) if pull else (sha, repo)
        self.ref = f"refs/pull/{pull.number}/merge" if pull else f"refs/heads/{branch}"
        if event == "pull_request_target":
            self.ref = f"refs/heads/{repo.default_branch}"
        self.title = pull.title if pull else repo.git.commits[sha].message.partition("\n")[0]
        self.id = self.github.next_id()
        self.number = 1 + sum(run.workflow is workflow for run in repo.runs)
        self.created_at = self.github.clock() - ago
        self.expires_at = self.created_at + timedelta(days=90)
        self.attempts = [Attempt(1, by, self.created_at)]
        self.artifacts, self.inputs = [], {}
        repo.runs.append(self)

    def __repr__(self):
        return f"<run {self.id}.{self.attempt} of {self.title!r}: {self.conclusion or self.status}>"

    attempt = property(lambda self: len(self.attempts))
    status = property(lambda self: self.attempts[-1].status)
    conclusion = property(lambda self: self.attempts[-1].conclusion)
    jobs = property(lambda self: self.attempts[-1].jobs)
    expired = property(lambda self: self.github.clock() >= self.expires_at)
    url = property(lambda self: f"{self.repo.url}/actions/runs/{self.id}")
    html_url = property(lambda self: f"{self.repo.html_url}/actions/runs/{self.id}")

    def announce(self, action):
        workflow = run_shapes.workflow(self.repo, self.workflow)
        more = {"workflow_run": run_shapes.run(self), "workflow": workflow}
        self.repo.announce("workflow_run", self.attempts[-1].actor, action=action, **more)

    @atomic
    def finish(self, *jobs, conclusion=None):
        """Ends the current attempt. After a partial re-run, the jobs not given are carried over."""
        attempt = self.attempts[-1]
        assert attempt.status != "completed", f"{self} has finished already"
        names = {job.name for job in jobs}
        carried = [job for job in attempt.jobs if job.name not in names]
        attempt.jobs = carried + [self.ran(job, attempt) for job in jobs]
        seen = {job.conclusion for job in attempt.jobs}
        red = "failure" if "failure" in seen else "cancelled"
        attempt.conclusion = conclusion or (red if seen & set(RED) else "success")
        ends = [job.finished_at for job in attempt.jobs]
        attempt.finished_at = max(self.github.clock(), attempt.started_at, *ends)
        attempt.status = "completed"
        self.announce("completed")
        return self

    @atomic
    def progress(self, *jobs):
        """Ends some jobs while the run goes on. No `workflow_run` event tells of that."""
        attempt = self.attempts[-1]
        attempt.jobs += [self.ran(job, attempt) for job in jobs]
        attempt.status = "in_progress"
        return self

    def ran(self, job, attempt):
        if job.conclusion == "timed_out":
            job = replace(job, conclusion="cancelled", annotations=(TIMED_OUT, *job.annotations))
        start = attempt.started_at
        end = start + duration([job])
        if job.minutes is None:  # Under a clock that stands still, keep out of the future.
            end = max(min(end, self.github.clock()), start + SECOND)
        uploads = tuple(
            Artifact(self.github.next_id(), name, packed(content), end)
            for name, content in job.artifacts.items()
        )
        self.artifacts += uploads
        facts = {"started_at": start, "finished_at": end, "uploads": uploads}
        return replace(job, id=self.github.next_id(), attempt=attempt.number, **facts)

    @atomic
    def restart(self, names, by, ago=timedelta()):
        """Queues another attempt of the named jobs, or of all for None."""
        last, now = self.attempts[-1], self.github.clock()
        if last.status != "completed":
            raise Refused(403, "This workflow is already running")
        if now - self.created_at > timedelta(days=30) or self.attempt > 50:
            raise Refused(403, "Unable to retry this workflow run: it is too old")
        attempt = Attempt(last.number + 1, by, max(now - ago, last.finished_at + SECOND))
        if names is not None:
            attempt.jobs = [
                replace(job, id=self.github.next_id(), attempt=attempt.number)
                for job in last.jobs
                if job.name not in names
            ]
        elif not self.github.rerun_keeps_artifacts:
            self.artifacts = []
        self.attempts.append(attempt)
        self.announce("in_progress")

    @atomic
    def rerun(self, *jobs, everything=False, by="maintainer"):
        self.restart(None if everything else {job.name for job in jobs}, by, duration(jobs))
        return self.finish(*jobs)

    def cancel(self):
        return self.finish(conclusion="cancelled")

    def expire(self):
        """Ends the retention of its logs and artifacts."""
        self.expires_at = self.github.clock()

    def execute(self, env=None, skip=(), instead=None):
        """`env` adds to the runner's environment. Steps named in `skip` are left out, and those
        in `instead` run the script given there."""
        changes = {name: {"if": False} for name in skip}
        changes |= {name: {"run": script} for name, script in (instead or {}).items()}
        return self.finish(*(Job(**job) for job in executor.execute(self, env or {}, changes)))

    def oidc_token(self, audience=None, **claims):
        return oidc.token(self, audience, claims)

    @property
    def oidc_environment(self):
        """What a job with `id-token: write` is given."""
        url = f"{self.github.oidc_issuer}/runs/{self.id}?api-version=2.0"
        prefix = "ACTIONS_ID_TOKEN_REQUEST"
        return {f"{prefix}_URL": url, f"{prefix}_TOKEN": f"job-{self.id}"}
