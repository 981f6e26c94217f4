"""Implement `Provider` for GitHub Actions: read runs, retry jobs and dispatch trials."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import BinaryIO, ClassVar

from bot.ci.actions.attempts import collect, missing_run
from bot.ci.actions.jobs import is_carried_over, workflow_name
from bot.ci.actions.runs import is_a_trial
from bot.ci.provider import (
    RED,
    AlreadyRead,
    CannotGoOn,
    CiAccess,
    CiRun,
    Collected,
    Ended,
    PullCheck,
    Started,
    Thrift,
    TrialOrder,
)
from bot.errors import BadInput
from bot.github.actions_values import WorkflowRun
from bot.github.errors import Forbidden, Gone, NotFound, Rejected, TooLarge
from bot.github.values import Pull
from bot.init.copied_jobs import job_for, rerun_jobs
from bot.model.trials import (
    ANSWER_FILE,
    ARTIFACT_PREFIX,
    MAX_ANSWER,
    Answer,
    TrialState,
    workflow_inputs,
)
from bot.workflows.jobs import MAX_BYTES

MOST_RUNS = 20  # of one pull request, whose jobs are listed
FOUND_WITHIN = timedelta(days=1)  # before its order: `sync` may have lost an earlier, equal one


class ActionsProvider:
    retries_single_jobs: ClassVar[bool] = True
    announces_trials: ClassVar[bool] = True

    def __init__(self, access: CiAccess) -> None:
        self._access, self._repo = access, access.repo()
        self._actions = self._repo.actions

    def read(self, run: CiRun, already: AlreadyRead, thrift: Thrift) -> Collected | None:
        access, earlier, which = self._access, already(run.id), ("actions", run.id, run.attempt)
        if run.attempt in earlier:
            return None
        try:
            may_be_a_trial = run.event in ("", "workflow_dispatch")
            if may_be_a_trial and is_a_trial(self._actions.run(int(run.id)), access.config):
                return Collected(which)
        except (NotFound, Gone) as error:
            return missing_run(int(run.id), run.attempt, error)
        return collect(
            self._repo,
            access.info,
            int(run.id),
            run.attempt,
            seed_patterns=access.config.seeds,
            seen_artifacts={artifact for some in earlier.values() for artifact in some},
            thrift=thrift,
        )

    def checks(self, pull: Pull, pushes_too: bool) -> Iterator[PullCheck]:
        events = {"pull_request", *(("push", "pull_request_target") if pushes_too else ())}
        latest: dict[tuple[int, str], WorkflowRun] = {}
        for run in self._actions.runs(head=pull.head, limit=100):
            is_its = (run.head_repo_id, run.head_branch) == (pull.head_repo_id, pull.head_branch)
            # To re-run one that waits for approval would be to approve it.
            if is_its and run.event in events and run.conclusion != "action_required":
                latest.setdefault((run.workflow_id, run.event), run)
        for run in sorted(latest.values(), key=lambda run: run.conclusion not in RED)[:MOST_RUNS]:
            workflow, running = workflow_name(run), run.status != "completed"
            which = CiRun(provider="actions", id=str(run.id), attempt=run.attempt, event=run.event)
            jobs = self._actions.jobs(run.id, run.attempt)
            again = run.started_at if run.attempt > 1 else None
            for job in jobs:
                name, red = f"{workflow} / {job.name}", job.conclusion in RED
                at = None if is_carried_over(run, job) else again
                yield PullCheck(name, red, running, run.url, which, job.id, at)
            if again and running:  # a job that is to run again is listed only once it is queued
                earlier = {job.name for job in self._actions.jobs(run.id, run.attempt - 1)}
                for name in sorted(earlier - {job.name for job in jobs}):
                    yield PullCheck(
                        f"{workflow} / {name}", False, True, run.url, which, None, again
                    )
            elif not jobs:
                yield PullCheck(workflow, run.conclusion in RED, running, run.url, which)

    def was_retried(self, run: CiRun) -> bool:
        return self._actions.run(int(run.id)).attempt != run.attempt

    def retry(self, run: CiRun, job: int | None = None) -> None:
        if job:
            self._actions.rerun_job(job)
        else:
            self._actions.rerun_failed(int(run.id))

    def can_run_trials(self) -> bool:
        workflow = self._actions.workflow(self._access.config.rerun.workflow)
        return workflow is not None and workflow.state == "active"

    def start_trial(self, trial: TrialOrder, claim: Callable[[], None]) -> Started:
        workflow, info = self._actions.workflow(trial.workflow), self._access.info
        if workflow is None:
            raise CannotGoOn(TrialState.NO_WORKFLOW)
        if workflow.state != "active":
            raise CannotGoOn(TrialState.REFUSED, f"{workflow.path} is {workflow.state}")
        text = self._repo.git.file(workflow.path, limit=MAX_BYTES) or b""
        if job_for(rerun_jobs(text), trial.job) is None:
            raise CannotGoOn(TrialState.NO_COPY, f"{workflow.path} has no copy of {trial.job}")
        inputs = workflow_inputs(trial.request, trial.labels, trial.job)
        run = self._access.repo(claim).actions.dispatch(trial.workflow, info.default_branch, inputs)
        url = f"{self._access.settings.web_url}/{info.full_name}/actions/runs/{run}"
        return Started(run, url if run else "")

    def find_trial(self, trial: TrialOrder) -> Started | None:
        """Find the trial's workflow run by the nonce in its title.

        Anyone who may dispatch can copy a nonce, so only the bot's own first run counts.
        """
        since, login = trial.ordered_at - FOUND_WITHIN, self._access.login()
        runs = self._actions.runs(since, workflow=trial.workflow)
        ours = [run for run in runs if trial.request.nonce in run.title and run.actor == login]
        first = min(ours, key=lambda run: run.id, default=None)
        return Started(first.id, first.url) if first else None

    def end_of_trial(self, trial: TrialOrder, run: int, give_up: bool) -> Ended | None:
        latest = self._actions.run(run)
        if latest.status != "completed":
            if not give_up:
                return None
            with suppress(Rejected, Forbidden):
                self._actions.cancel(run)
        jobs = self._actions.jobs(run, latest.attempt)
        seconds = sum(
            ((job.completed_at or self._access.now()) - job.started_at).total_seconds()
            for job in jobs
            if job.started_at and job.runner
        )
        ended = Ended(
            latest.conclusion == "cancelled", seconds, given_up=latest.status != "completed"
        )
        # The jobs that a shard needs may run on other machines.
        ran = [job for job in jobs if job.runner]
        shards = [job for job in ran if job.name.startswith("shard ")]
        ended.machine = next(((job.labels, job.group) for job in shards or ran), None)
        wanted = {f"{ARTIFACT_PREFIX}{n + 1}" for n in range(trial.request.shards)}
        listed = sorted(self._actions.artifacts(run), key=lambda artifact: artifact.id)
        for name, artifact in {own.name: own for own in listed if own.name in wanted}.items():
            try:
                with self._actions.download_artifact(artifact.id, 2 * MAX_ANSWER) as file:
                    ended.answers.append(Answer.from_json(_unpacked(file)))
            except (BadInput, NotFound, Gone, TooLarge) as error:
                ended.problems.append(f"{name}: {error}")
        steps = (step for job in jobs for step in job.steps if step.conclusion == "failure")
        if failed := next(steps, None):
            ended.problems.append(f'the step "{failed.name}" failed')
        elif latest.conclusion == "startup_failure":
            ended.problems.append("GitHub could not start the workflow")
        elif not (ended.answers or shards) and any(job.conclusion == "skipped" for job in jobs):
            ended.problems.append(f"no job of the workflow is a copy of {trial.job}")
        return ended


def _unpacked(file: BinaryIO) -> bytes:
    data = file.read()
    if not data.startswith(b"PK"):
        return data
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(ANSWER_FILE) as answer:
            # zipfile unpacks bzip2 and LZMA with no bound on memory.
            if archive.getinfo(ANSWER_FILE).compress_type > zipfile.ZIP_DEFLATED:
                raise BadInput(f"{ANSWER_FILE} is packed by a method other than deflate")
            return answer.read(MAX_ANSWER + 1)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError, OSError, ValueError):
        raise BadInput(f"it holds no readable {ANSWER_FILE}") from None
