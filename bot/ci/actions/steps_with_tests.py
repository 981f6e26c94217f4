"""Learn from the logs of recent runs which steps of CI's jobs run tests, for `flakybot init`."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from bot.ci.actions.jobs import has_tests
from bot.errors import BadInput
from bot.github.actions import Actions
from bot.github.actions_values import WorkflowJob
from bot.github.errors import Gone, NotFound, TooLarge
from bot.init.ci_jobs import Evidence, workflow_paths
from bot.init.job_values import CI_EVENTS, ci_events, source_of
from bot.reports.reading import read_report
from bot.workflows.jobs import Leg, Read, leg_named, legs_of

RUNS_LISTED = 30  # of each workflow
RUNS_READ = 2  # since a job may run only on a push, or only on a pull request
LOGS_A_JOB = 2  # legs of a matrix

_HEADING = re.compile(rb"^\S* ?##\[group\]Run (.*?)\r?$", re.MULTILINE)


def steps_with_tests(actions: Actions, paths: Iterable[str], read: Read) -> Evidence:
    """Return, for each CI job, the steps whose output held test results.

    A job is missing where it has no green log. A fork's runs are not read.
    """
    evidence = {}
    for path in workflow_paths(paths):
        with suppress(BadInput, NotFound):  # `init` names a bad file; a new one has no runs
            legs = [
                leg for leg in legs_of(path, read) if ci_events(leg.with_callers()[-1].workflow)
            ]
            for source, jobs in _green_jobs(actions, path, legs).items():
                with suppress(Gone, NotFound, TooLarge):
                    found = [heading for job in jobs for heading in _headings(actions, job)]
                    evidence[source] = list(dict.fromkeys(found))
    return evidence


def _green_jobs(actions: Actions, path: str, legs: Sequence[Leg]) -> dict[str, list[WorkflowJob]]:
    latest = {}
    for run in actions.runs(workflow=path, limit=RUNS_LISTED) if legs else ():
        is_own = run.event in CI_EVENTS and run.head_repo_id == run.repo_id
        if is_own and run.conclusion == "success" and run.event not in latest:
            latest[run.event] = run
    jobs = defaultdict[str, list[WorkflowJob]](list)
    for run in list(latest.values())[:RUNS_READ]:
        for job in actions.jobs(run.id, run.attempt):
            if job.conclusion == "success" and (leg := leg_named(legs, job.name)):
                jobs[source_of(leg)].append(job)
    # A log with fewer skipped steps shows more of what the job does.
    return {source: sorted(own, key=_skipped_steps)[:LOGS_A_JOB] for source, own in jobs.items()}


def _skipped_steps(job: WorkflowJob) -> int:
    return sum(step.conclusion == "skipped" for step in job.steps)


def _headings(actions: Actions, job: WorkflowJob) -> Iterator[str]:
    with actions.download_log(job.id) as log:
        log.seek(0)
        parts = _HEADING.split(log.read())[1:]
    for heading, output in zip(parts[::2], parts[1::2], strict=True):
        with suppress(BadInput):
            if has_tests(read_report(io.BytesIO(output))):
                yield heading.decode(errors="replace").strip()[:200]
