"""Implement `Provider` for Jenkins: read builds, rebuild them and start trials."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from typing import ClassVar

from bot.ci.actions.code import Code
from bot.ci.jenkins import reruns
from bot.ci.jenkins.addresses import BuildPath
from bot.ci.jenkins.builds import attempt_of, read_build
from bot.ci.jenkins.results import PROVIDER, collect
from bot.ci.jenkins.server import Jenkins, Missing, Refused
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
    StillRunning,
    Thrift,
    TrialOrder,
)
from bot.ci.trust import checked
from bot.github.values import Pull, Status
from bot.model.trials import TrialState

log = logging.getLogger(__name__)


class JenkinsProvider:
    retries_single_jobs: ClassVar[bool] = False
    announces_trials: ClassVar[bool] = False

    def __init__(self, access: CiAccess) -> None:
        self._access = access

    def read(self, run: CiRun, already: AlreadyRead, thrift: Thrift) -> Collected | None:
        jenkins = Jenkins.listed(self._access.settings, run.url)
        if jenkins is None:
            log.info(
                "A status points at %.200s, which is on no server of FLAKYBOT_JENKINS", run.url
            )
            return None
        try:
            with jenkins:
                build = read_build(jenkins, jenkins.place(run.url))
                if {"NONCE", "REQUEST"} <= build.parameters.keys():
                    return None  # one of the bot's own trials, whose failures are no CI run's
                if build.building:
                    raise StillRunning(jenkins.url(build.place), build.started_at)
                first, attempt, _ = attempt_of(jenkins, build)
                if attempt in already(str(first)):
                    return None
                return self._checked(collect(jenkins, build, run.commit, self._access.config.seeds))
        except Refused as error:
            return Collected((PROVIDER, run.url[:300], 1), problems=[str(error)])

    def _checked(self, found: Collected) -> Collected:
        """Return the runs with their commit and trust level checked against GitHub."""
        if not found.runs:
            return found
        access = self._access
        code, doubts = checked(access.repo(), access.info.default_branch, found.runs[0][0])
        if code.base:
            # A merge that Jenkins made is on its agent alone, with a new hash in every build.
            # Its two parents name the same code, and can be linked to and checked out.
            code = replace(code, commit=code.head or code.commit, head="")
        known = {field.name: getattr(code, field.name) for field in fields(Code)}
        runs = [(replace(origin, **known), report) for origin, report in found.runs]
        return replace(found, runs=runs, problems=found.problems + doubts)

    def checks(self, pull: Pull, pushes_too: bool) -> Iterator[PullCheck]:
        latest: dict[str, Status] = {}
        if self._access.settings.jenkins:
            for status in self._access.repo().git.statuses(pull.head):
                latest.setdefault(status.context, status)
        for name, status in latest.items():
            url = build = status.target_url
            if jenkins := Jenkins.listed(self._access.settings, url):
                # A pipeline may post a status for each stage, all of one build.
                with jenkins, suppress(Refused):
                    build = jenkins.url(jenkins.place(url))
                run = CiRun(provider=PROVIDER, url=build, commit=pull.head)
                yield PullCheck(name, status.state in RED, status.state == "pending", url, run)

    def was_retried(self, run: CiRun) -> None:
        return None

    def retry(self, run: CiRun, job: int | None = None) -> None:
        jenkins = Jenkins.listed(self._access.settings, run.url)
        if jenkins is None:
            raise Refused(f"{run.url} is no longer on a server of FLAKYBOT_JENKINS")
        with jenkins:
            reruns.rebuild(jenkins, jenkins.place(run.url))

    def can_run_trials(self) -> bool:
        return True  # a job that is missing shows when a trial starts

    def start_trial(self, trial: TrialOrder, claim: Callable[[], None]) -> Started:
        parameters = reruns.job_parameters(trial.request, trial.labels, trial.job)
        with self._server_for(trial) as jenkins:
            job = jenkins.place(trial.workflow).job
            try:
                jenkins.api(job.path, "name")  # while Jenkins is down, no try is used up
            except Missing as error:
                raise CannotGoOn(TrialState.NO_WORKFLOW, str(error)) from None
            claim()
            return Started(queue_item=reruns.start(jenkins, job, parameters))

    def find_trial(self, trial: TrialOrder) -> Started | None:
        with self._server_for(trial) as jenkins:
            job, nonce = jenkins.place(trial.workflow).job, trial.request.nonce
            try:
                build = reruns.find_build(jenkins, job, nonce, trial.queue_item)
            except reruns.Cancelled:
                raise CannotGoOn(TrialState.CANCELLED) from None
            if build:
                return Started(build.number, jenkins.url(build))
            waits = reruns.was_started(jenkins, job, nonce)
        return Started(queue_item=trial.queue_item) if waits else None

    def end_of_trial(self, trial: TrialOrder, run: int, give_up: bool) -> Ended | None:
        shards = trial.request.shards
        with self._server_for(trial) as jenkins:
            place = BuildPath(jenkins.place(trial.workflow).job.names, run)
            found = reruns.fetch_answers(jenkins, place)
            if found is None:
                given_up = Ended(False, shards * trial.request.seconds, given_up=True)
                return given_up if give_up else None
            build = read_build(jenkins, place)
        seconds = (build.finished_at - build.started_at).total_seconds()
        return Ended(build.result == "ABORTED", seconds * shards, *found)

    def _server_for(self, trial: TrialOrder) -> Jenkins:
        jenkins = Jenkins.listed(self._access.settings, trial.workflow)
        if jenkins is None:
            why = f"{trial.workflow} is on no server that the bot's FLAKYBOT_JENKINS lists"
            raise CannotGoOn(TrialState.NO_WORKFLOW, why)
        return jenkins
