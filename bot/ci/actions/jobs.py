"""Work out which Actions jobs ran in an attempt, what to call them, and why they stopped."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.ci.actions.log import LogFacts
from bot.github.actions_values import WorkflowJob, WorkflowRun
from bot.model.results import Ending, Kind, Outcome, Report

_HOSTED = re.compile(r"GitHub Actions \d+|Hosted Agent")
_TIMED_OUT = "exceeded the maximum execution time"
_RUNNER_FAULTS = {
    "lost communication with the server": "The runner lost communication with the server.",
    "received a shutdown signal": "The runner was shut down.",
    "was not acquired by": "No runner took the job.",
    "job was not started because": "GitHub did not start the job.",
    "IOException: No space left": "The runner's disk was full.",
}


@dataclass(eq=False)
class JobFindings:
    job: WorkflowJob
    name: str
    facts: LogFacts | None = None  # None where the log could not be had
    console: Report | None = None
    files: list[Report] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # its annotations

    @property
    def timed_out(self) -> bool:
        # GitHub mostly calls such a job cancelled, like one that a person stopped.
        return self.job.conclusion == "timed_out" or any(_TIMED_OUT in e for e in self.errors)

    @property
    def runner_fault(self) -> str | None:
        """Return the runner failure that the job's annotations report, if any."""
        faults = (text for sign, text in _RUNNER_FAULTS.items() if sign in "\n".join(self.errors))
        return next(faults, None)

    @property
    def seconds(self) -> float:
        began, ended = self.job.started_at, self.job.completed_at
        return (ended - began).total_seconds() if began and ended else 0

    @property
    def printed_tests(self) -> bool:
        return self.console is not None and has_tests(self.console)


def has_tests(report: Report) -> bool:
    return bool(report.results or report.unnamed_passes or report.unnamed_skips)


def ran_in(attempt: WorkflowRun, job: WorkflowJob) -> bool:
    # A check that an action posts is listed as a job, with neither a runner nor steps.
    if job.conclusion in ("", "skipped") or not (job.runner or job.steps or job.labels):
        return False
    if job.conclusion == "cancelled" and not (job.runner or job.steps):
        return False
    return not is_carried_over(attempt, job)


def is_carried_over(attempt: WorkflowRun, job: WorkflowJob) -> bool:
    """Return whether the job's result was copied from an earlier attempt.

    After a partial re-run, the other jobs are listed again with their old times.
    """
    began, ended = job.started_at or attempt.started_at, job.completed_at or attempt.started_at
    is_old = began < attempt.started_at and ended <= attempt.started_at
    return attempt.attempt > 1 and (is_old or job.attempt < attempt.attempt)


def workflow_name(run: WorkflowRun) -> str:
    # The run's own name will not do: `run-name` changes it, and two workflows may share one.
    return PurePosixPath(run.path).stem or run.name


def job_names(run: WorkflowRun, jobs: Sequence[WorkflowJob]) -> dict[int, str]:
    """Return a stable name for each job id, such as `ci / test (ubuntu-latest, 3.12)`."""
    workflow = workflow_name(run)
    passing = re.compile(rf"\b(?:{re.escape(run.head[:7])}[0-9a-f]*|(?=\d{{7}}){run.id})\b")
    namesakes = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.id):
        namesakes[f"{workflow} / {passing.sub('*', job.name)}"].append(job)
    names = {}
    for name, group in namesakes.items():
        # A matrix with a fixed `name:`. Its legs must not pass for retries of each other.
        labels_differ = len({job.labels for job in group}) == len(group)
        for position, job in enumerate(group, 1):
            leg = ", ".join(job.labels) if labels_differ else position
            names[job.id] = f"{name} [{leg}]" if len(group) > 1 else name
    return names


def machine(job: WorkflowJob) -> str:
    """Return the runner's name, or "" for a hosted runner, which lasts for only one job."""
    return "" if _HOSTED.fullmatch(job.runner) else job.runner


def explain(report: Report, found: JobFindings) -> bool:
    """Add to the report what only GitHub knows of how the job ended. Return whether it failed."""
    job = found.job
    if found.timed_out:
        report.trouble, report.trouble_kind = "The job ran out of time.", Kind.TIMEOUT
        if report.ending != Ending.CRASH:
            report.ending = Ending.TIMEOUT
        return True
    if found.runner_fault:
        report.trouble = found.runner_fault
        report.trouble_kind = Kind.INFRASTRUCTURE
        if report.ending == Ending.FINISHED and not has_tests(report):
            report.ending = Ending.KILLED
        return True
    if job.conclusion not in ("failure", "startup_failure"):
        return False
    red_steps = [step.name for step in job.steps if step.conclusion == "failure"]
    with_failures = {r.invocation for r in report.results if r.outcome == Outcome.FAILED}
    if not report.trouble and with_failures and len(red_steps) > len(with_failures):
        report.trouble = f"More steps failed than tests explain: {', '.join(red_steps)}."
        report.trouble_kind = Kind.ERROR
    elif not report.trouble and not with_failures:
        where = f' in the step "{red_steps[0]}"' if red_steps else ""
        report.trouble = f"The job failed{where}, and no failed test was found."
        report.trouble_kind = Kind.ERROR
    return True
