"""The two places where a trial can run, behind the same few words."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from bot.ci.jenkins import reruns
from bot.ci.jenkins.addresses import Place
from bot.ci.jenkins.builds import read_build
from bot.ci.jenkins.server import Jenkins, Missing
from bot.errors import BadInput
from bot.github.actions_values import WorkflowRun
from bot.github.errors import Forbidden, Gone, NotFound, Rejected, TooLarge
from bot.jobs.context import Bot
from bot.jobs.posts.create_once import CLOCK_SKEW
from bot.model.trials import ANSWER_FILE, ARTIFACT_PREFIX, MAX_ANSWER, Answer, workflow_inputs
from bot.store.tables.repositories import Repository
from bot.store.tables.trials import Trial, TrialState

TITLE = "flakybot rerun "  # the shipped workflow's `run-name`, before the nonce


class CannotGoOn(Exception):
    """The trial ends here. The message says why."""

    def __init__(self, state: TrialState, why: str = "") -> None:
        super().__init__(why)
        self.state = state


@dataclass(frozen=True)
class Started:
    run: int | None = None  # not known while it waits, or where the dispatch does not tell
    url: str = ""
    queue_item: int | None = None


@dataclass
class Ended:
    cancelled: bool
    seconds: float
    answers: list[Answer] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    given_up: bool = False  # it had not ended


def is_rerun_workflow(run: WorkflowRun, repository: Repository) -> bool:
    named = run.path.rpartition("/")[2] == repository.config.rerun.workflow.rpartition("/")[2]
    return run.event == "workflow_dispatch" and (named or run.title.startswith(TITLE))


class OnActions:
    def __init__(self, bot: Bot, repository: Repository, trial: Trial) -> None:
        self._bot, self._repository, self._trial = bot, repository, trial
        self._actions = bot.repo(repository).actions
        self._address = f"{bot.settings.web_url}/{repository.full_name}"

    def start(self, claim: Callable[[], None]) -> Started:
        trial = self._trial
        workflow = self._actions.workflow(trial.workflow)
        if workflow is None:
            raise CannotGoOn(TrialState.NO_WORKFLOW)
        if workflow.state != "active":
            raise CannotGoOn(TrialState.REFUSED, f"{workflow.path} is {workflow.state}")
        inputs = workflow_inputs(trial.request, trial.labels, trial.job)
        actions = self._bot.repo(self._repository, last_check=claim).actions
        run = actions.dispatch(trial.workflow, self._repository.default_branch, inputs)
        return Started(run, f"{self._address}/actions/runs/{run}" if run else "")

    def find(self) -> Started | None:
        """Anyone who may dispatch can copy a nonce, so only the bot's own first run counts."""
        trial, login = self._trial, self._bot.github.identity().login
        since = trial.ordered_at - CLOCK_SKEW
        runs = self._actions.runs(since, workflow=trial.workflow, event="workflow_dispatch")
        ours = [run for run in runs if trial.request.nonce in run.title and run.actor == login]
        first = min(ours, key=lambda run: run.id, default=None)
        return Started(first.id, first.url) if first else None

    def collect(self, run_id: int, give_up: bool) -> Ended | None:
        """None while it runs. To `give_up` is to cancel it and take what there is."""
        run = self._actions.run(run_id)
        if run.status != "completed":
            if not give_up:
                return None
            with suppress(Rejected, Forbidden):
                self._actions.cancel(run_id)
        jobs = self._actions.jobs(run_id, run.attempt)
        seconds = sum(
            ((job.completed_at or self._bot.now()) - job.started_at).total_seconds()
            for job in jobs
            if job.started_at and job.runner
        )
        ended = Ended(run.conclusion == "cancelled", seconds, given_up=run.status != "completed")
        wanted = {f"{ARTIFACT_PREFIX}{n + 1}" for n in range(self._trial.request.shards)}
        listed = sorted(self._actions.artifacts(run_id), key=lambda artifact: artifact.id)
        for name, artifact in {one.name: one for one in listed if one.name in wanted}.items():
            try:
                with self._actions.download_artifact(artifact.id, 2 * MAX_ANSWER) as file:
                    ended.answers.append(Answer.from_json(_unpacked(file)))
            except (BadInput, NotFound, Gone, TooLarge) as error:
                ended.problems.append(f"{name}: {error}")
        steps = (step for job in jobs for step in job.steps if step.conclusion == "failure")
        if failed := next(steps, None):
            ended.problems.append(f'the step "{failed.name}" failed')
        elif run.conclusion == "startup_failure":
            ended.problems.append("GitHub could not start the workflow")
        return ended


def _unpacked(file: BinaryIO) -> bytes:
    data = file.read()
    if not data.startswith(b"PK"):
        return data
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(ANSWER_FILE) as answer:
            return answer.read(MAX_ANSWER + 1)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError, OSError, ValueError):
        raise BadInput(f"it holds no readable {ANSWER_FILE}") from None


class OnJenkins:
    def __init__(self, jenkins: Jenkins, trial: Trial) -> None:
        self._jenkins, self._trial = jenkins, trial
        self._job = jenkins.place(trial.workflow).job

    def start(self, claim: Callable[[], None]) -> Started:
        trial = self._trial
        parameters = reruns.job_parameters(trial.request, trial.labels, trial.job)
        try:
            self._jenkins.api(self._job.path, "name")  # while Jenkins is down, no try is used up
        except Missing as error:
            raise CannotGoOn(TrialState.NO_WORKFLOW, str(error)) from None
        claim()
        return Started(queue_item=reruns.start(self._jenkins, self._job, parameters))

    def find(self) -> Started | None:
        jenkins, trial, nonce = self._jenkins, self._trial, self._trial.request.nonce
        try:
            build = reruns.find_build(jenkins, self._job, nonce, trial.queue_item)
        except reruns.Cancelled:
            raise CannotGoOn(TrialState.CANCELLED) from None
        if build:
            return Started(build.number, jenkins.url(build))
        waits = reruns.was_started(jenkins, self._job, nonce)
        return Started(queue_item=trial.queue_item) if waits else None

    def collect(self, number: int, give_up: bool) -> Ended | None:
        place = Place(self._job.names, number)
        found = reruns.fetch_answers(self._jenkins, place)
        if found is None:
            request = self._trial.request
            given_up = Ended(False, request.shards * request.seconds, given_up=True)
            return given_up if give_up else None
        build = read_build(self._jenkins, place)
        seconds = (build.finished_at - build.started_at).total_seconds()
        return Ended(build.result == "ABORTED", seconds * self._trial.request.shards, *found)


Venue = OnActions | OnJenkins


@contextmanager
def venue_of(bot: Bot, repository: Repository, trial: Trial) -> Iterator[Venue]:
    if not trial.on_jenkins:
        yield OnActions(bot, repository, trial)
        return
    jenkins = Jenkins.listed(bot.settings, trial.workflow)
    if jenkins is None:
        why = f"{trial.workflow} is on no server that the bot's FLAKYBOT_JENKINS lists"
        raise CannotGoOn(TrialState.NO_WORKFLOW, why)
    with jenkins:
        yield OnJenkins(jenkins, trial)
