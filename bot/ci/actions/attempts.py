"""Collects the results of one attempt of a workflow run, from its logs and artifacts."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from datetime import datetime
from functools import cached_property
from typing import BinaryIO

from bot.ci.actions import artifacts
from bot.ci.actions.code import Code, CodeFinder
from bot.ci.actions.jobs import JobFindings, explain, has_tests, job_names, machine, ran_in
from bot.ci.actions.log import Checkout, read_facts, spell_out_timeout
from bot.ci.actions.red_jobs import red_jobs
from bot.ci.actions.run_logs import FEWEST_JOBS, RunLogs, logs_of
from bot.ci.actions.spending import Spending, source_of_artifact, source_of_job
from bot.ci.provider import Collected, Thrift
from bot.ci.sandbox import merge_limited, run_limited
from bot.config.seeds import SeedPattern
from bot.errors import BadInput, RetryLater
from bot.github.actions import ARTIFACT_LIMIT
from bot.github.actions_values import Artifact, WorkflowJob
from bot.github.budget import Need
from bot.github.errors import Forbidden, Gone, NotFound, Rejected, TooLarge
from bot.github.repo import Repo
from bot.github.values import RepoInfo
from bot.model.results import Report
from bot.model.runs import Origin
from bot.reports.bundles import read_bundle
from bot.reports.reading import NotAReport, Unreadable, read_report

ARTIFACTS_PER_JOB = 20
MOST_ANNOTATED = (
    12  # jobs with one conclusion, apart from timeouts: fail-fast cancels a whole matrix
)
WAIT_FOR_CALLS = 600  # seconds; each look at a run that must wait costs a few
_SHORT = "the calls that are left this hour are kept for more urgent work"


def collect(
    repo: Repo,
    info: RepoInfo,
    run_id: int,
    attempt: int,
    *,
    seed_patterns: Sequence[SeedPattern] = (),
    seen_artifacts: Collection[int] = (),
    thrift: Thrift | None = None,
) -> Collected:
    """Read an attempt's results, as one run for each job that ran tests or failed.

    `seen_artifacts` are the ids of those already credited to other attempts.
    """
    try:
        return _Attempt(repo, info, run_id, attempt, seed_patterns, thrift).collect(seen_artifacts)
    except (NotFound, Gone) as error:
        return missing_run(run_id, attempt, error)


def missing_run(run_id: int, attempt: int, error: NotFound | Gone) -> Collected:
    problem = f"Attempt {attempt} of run {run_id} is gone: {error}"
    which = ("actions", str(run_id), attempt)
    return Collected(which, problems=[problem], may_appear=isinstance(error, NotFound))


class _Attempt:
    def __init__(
        self,
        repo: Repo,
        info: RepoInfo,
        run_id: int,
        number: int,
        seeds: Sequence[SeedPattern],
        thrift: Thrift | None,
    ) -> None:
        self._repo, self._actions, self._seeds = repo, repo.actions, seeds
        self._run = repo.actions.run(run_id)
        is_latest = number == self._run.attempt
        self._attempt = self._run if is_latest else repo.actions.attempt(run_id, number)
        self._finder = CodeFinder(repo, info, self._run)
        self._collected = Collected(("actions", str(run_id), number))
        self._spending = Spending(repo, self._attempt, thrift)
        self._left_out: set[JobFindings] = set()

    def collect(self, seen: Collection[int]) -> Collected:
        attempt = self._attempt
        if attempt.status != "completed":
            raise RetryLater(f"attempt {attempt.attempt} of run {attempt.id} has not finished", 30)
        listed = self._actions.jobs(attempt.id, attempt.attempt)
        names = job_names(self._run, listed)
        jobs = [JobFindings(job, names[job.id]) for job in listed if ran_in(attempt, job)]
        files = self._actions.artifacts(self._run.id) if jobs else []
        self._read_annotations(jobs)
        if self._is_worth_reading(jobs, files):
            self._read_logs(jobs, listed)
            self._read_artifacts(jobs, files, seen)
            self._add_runs(jobs, listed)
            self._learn(jobs)
        self._collected.left_out = len(self._left_out)
        return self._collected

    def _is_worth_reading(self, jobs: list[JobFindings], files: Sequence[Artifact]) -> bool:
        spending = self._spending
        if all(spending.is_testless(source_of_job(found), found) for found in jobs) and all(
            spending.is_testless(source_of_artifact(self._attempt, artifact))
            for artifact in files
            if artifacts.may_hold_reports(artifact.name)
        ):
            return False
        if spending.can_pay_for(jobs) or (
            len(jobs) >= FEWEST_JOBS and self._repo.has_calls_for(Need.RUN_LOGS)
        ):
            return True
        if any(spending.need_of(found) is Need.RED for found in jobs):
            raise RetryLater(_SHORT, WAIT_FOR_CALLS)
        self._left_out.update(jobs)
        return False

    def _may_spend_on(self, found: JobFindings) -> bool:
        if self._spending.can_pay_for([found]):
            return True
        if self._spending.need_of(found) is Need.RED:
            raise RetryLater(_SHORT, WAIT_FOR_CALLS)
        self._left_out.add(found)
        return False

    def _learn(self, jobs: list[JobFindings]) -> None:
        """Record which jobs have tests. Only a green job that was read whole proves it has none."""
        for found in jobs:
            had_tests = found.printed_tests or any(map(has_tests, found.files))
            is_whole = found.facts and found not in self._left_out
            if had_tests or (is_whole and found.job.conclusion == "success"):
                self._collected.sources[source_of_job(found)] = had_tests

    def _add_runs(self, jobs: list[JobFindings], listed: Sequence[WorkflowJob]) -> None:
        runs: dict[int, tuple[Origin, Report]] = {}
        for found in jobs:
            report, red = self._report(found)
            # A job with no tests that is green on a re-run may have been red before.
            if red or has_tests(report) or (self._attempt.attempt > 1 and not self._waited):
                code = self._finder.code(self._checkout(found, jobs))
                runs[found.job.id] = (self._origin(found, code, red), report)
        if red_ones := [origin for origin, _ in runs.values() if origin.red]:
            is_merge = self._run.event == "pull_request"
            commit = red_ones[0].commit if is_merge else self._run.head
            roles = red_jobs(self._repo, self._attempt, listed, commit)
            runs = {
                id: (replace(origin, optional=id in roles.optional), report)
                for id, (origin, report) in runs.items()
                if id not in roles.following or has_tests(report)
            }
        self._collected.runs += runs.values()

    @cached_property
    def _waited(self) -> bool:
        if self._attempt.attempt != 2 or self._run.event != "pull_request":
            return False
        return self._actions.attempt(self._run.id, 1).conclusion == "action_required"

    def _read_annotations(self, jobs: list[JobFindings]) -> None:
        """Find timeouts and lost runners, which only a job's annotations tell of.

        GitHub calls a job that timed out cancelled, so this comes before jobs are ranked.
        """
        asked: Counter[str] = Counter()
        for found in sorted(jobs, key=lambda found: -found.seconds):  # timeouts take longest
            conclusion = found.job.conclusion
            if conclusion == "success" or asked[conclusion] >= MOST_ANNOTATED:
                continue
            if not self._spending.has_calls_for_red:
                raise RetryLater(_SHORT, WAIT_FOR_CALLS)
            with self._noting(f"The check run of {found.name}"):
                notes = self._actions.annotations(found.job)
                found.errors = [note.message for note in notes if note.level == "failure"]
            asked[conclusion] += not found.timed_out

    def _read_logs(self, jobs: list[JobFindings], listed: Sequence[WorkflowJob]) -> None:
        is_wide = len(jobs) >= FEWEST_JOBS
        with (
            logs_of(self._actions, self._attempt, listed)
            if is_wide
            else nullcontext(RunLogs()) as logs
        ):
            for found in jobs:
                ran_to_its_end = found.job.conclusion != "cancelled" and not found.runner_fault
                with self._noting(f"The log of {found.name}", ran_to_its_end or found.timed_out):
                    if log := logs.take(found.job) or self._download_log(found):
                        with log:
                            self._read_log(found, log)

    def _download_log(self, found: JobFindings) -> BinaryIO | None:
        try:
            return self._actions.download_log(found.job.id) if self._may_spend_on(found) else None
        except NotFound:
            if self._spending.has_just_ended:
                raise RetryLater(f"the log of {found.name} is not there yet", 20) from None
            raise

    def _read_log(self, found: JobFindings, log: BinaryIO) -> None:
        found.facts = run_limited(read_facts, log)
        if found.timed_out:
            spell_out_timeout(log)
        try:
            found.console = run_limited(read_report, log, seed_patterns=self._seeds)
        except NotAReport as error:
            if isinstance(error, Unreadable):  # else it just ran no tests, like most jobs
                raise

    def _read_artifacts(
        self, jobs: list[JobFindings], listed: list[Artifact], seen: Collection[int]
    ) -> None:
        made = self._credit([a for a in listed if artifacts.may_hold_reports(a.name)], jobs, seen)
        listed_ids = {artifact.id for artifact in listed}
        for found in sorted(jobs, key=lambda found: found.job.started_at or self._run.created_at):
            if artifacts.only_gathers(found, jobs):
                continue
            for upload in sorted(found.facts.uploads if found.facts else (), key=str):
                lost = upload.id and upload.id not in listed_ids
                if lost and artifacts.may_hold_reports(upload.name):
                    self._note(f"Artifact {upload.name} is missing: deleted, or lost in a re-run")
            own = sorted(made[found], key=lambda artifact: artifact.size)
            for artifact in own[:ARTIFACTS_PER_JOB]:
                self._read_artifact(artifact, found)
            if len(own) > ARTIFACTS_PER_JOB:
                self._note(f"Only {ARTIFACTS_PER_JOB} artifacts of {found.name} were read")

    def _credit(
        self, listed: list[Artifact], jobs: list[JobFindings], seen: Collection[int]
    ) -> dict[JobFindings, list[Artifact]]:
        made: dict[JobFindings, list[Artifact]] = {found: [] for found in jobs}
        until = self._next_attempt_start() if listed else None
        for artifact in sorted(listed, key=lambda artifact: artifact.id):
            maker = artifacts.claimed_by(artifact, jobs)
            if not maker and (artifact.id in seen or not self._made_now(artifact, until)):
                continue
            if maker := maker or artifacts.likely_maker(artifact, jobs):
                made[maker].append(artifact)
                self._collected.artifact_ids.append(artifact.id)
            else:
                self._note(
                    f"Artifact {artifact.name} was left out: which job made it is not clear."
                    " Put the job's name and matrix values in the artifact's name"
                )
        return made

    def _next_attempt_start(self) -> datetime | None:
        following = self._attempt.attempt + 1
        if following > self._run.attempt:
            return None
        if following == self._run.attempt:
            return self._run.started_at
        return self._actions.attempt(self._run.id, following).started_at

    def _made_now(self, artifact: Artifact, until: datetime | None) -> bool:
        if artifact.created_at is None:
            return self._run.attempt == 1
        begun = self._attempt.attempt == 1 or artifact.created_at >= self._attempt.started_at
        return begun and (until is None or artifact.created_at < until)

    def _read_artifact(self, artifact: Artifact, found: JobFindings) -> None:
        what, source = f"Artifact {artifact.name}", source_of_artifact(self._attempt, artifact)
        if self._spending.is_testless(source, found):
            return
        if artifact.expired:
            self._note(f"{what} has expired")
        elif artifact.size > ARTIFACT_LIMIT or not artifacts.worth_its_size(artifact):
            self._note(f"{what} was left out: {artifact.size >> 20} MB is too large for reports")
        elif self._may_spend_on(found):
            with self._noting(what), self._actions.download_artifact(artifact.id) as file:
                bundle = run_limited(read_bundle, file, artifact.name, seed_patterns=self._seeds)
                found.files += [report for _, report in bundle.reports]
                sources = self._collected.sources
                sources[source] = sources.get(source) or bool(bundle.reports or bundle.problems)
                for problem in bundle.problems:
                    self._note(f"{what}: {problem.removeprefix(f'{artifact.name}: ')}")

    def _report(self, found: JobFindings) -> tuple[Report, bool]:
        parts = [*found.files, *filter(None, [found.console])]
        report = merge_limited(parts, self._note)
        return report, explain(report, found)

    def _checkout(self, found: JobFindings, jobs: list[JobFindings]) -> Checkout | None:
        """Return the job's checkout, or else the one that the other jobs agree on.

        A job that shows none has lost its log, or tests what another job built.
        """
        for group in [found], jobs:
            shown = (self._finder.checkout_among(f.facts.checkouts) for f in group if f.facts)
            checkouts = {checkout.commit: checkout for checkout in shown if checkout}
            if len(checkouts) == 1:
                return checkouts.popitem()[1]
        return None

    def _origin(self, found: JobFindings, code: Code, red: bool) -> Origin:
        job, image = found.job, found.facts.image if found.facts else ""
        finished_at = job.completed_at or self._attempt.updated_at
        return Origin(
            provider="actions",
            run=str(self._run.id),
            attempt=self._attempt.attempt,
            job=found.name,
            **asdict(code),
            runner=machine(job),
            labels=job.labels,
            group=job.group,
            env={"runner image": image} if image else {},
            started_at=self._run.created_at,
            finished_at=finished_at,
            seconds=max((finished_at - (job.started_at or finished_at)).total_seconds(), 0),
            url=job.url or self._attempt.url,
            event=self._run.event,
            red=red,
            waited=self._waited,
            cancelled=job.conclusion == "cancelled" and not red,
        )

    @contextmanager
    def _noting(self, what: str, should_exist: bool = True) -> Iterator[None]:
        """Note a file that cannot be had, and go on with the rest. Transient errors are raised."""
        try:
            yield
        except Gone:
            self._note(f"{what} has expired")
        except NotFound:
            self._note(f"{what} is missing")
            self._collected.may_appear |= should_exist
        except (BadInput, Forbidden, Rejected, TooLarge) as error:
            self._note(f"{what} could not be read: {error}")

    def _note(self, problem: str) -> None:
        self._collected.problems.append(problem)
