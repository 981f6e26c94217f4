"""Read from a rerun workflow which CI jobs it can run a test as."""

from collections.abc import Iterable

from bot.errors import BadInput
from bot.init.stamps import digest
from bot.model.survey import RerunJob
from bot.workflows.expressions import UNKNOWN, as_text, evaluate, is_true
from bot.workflows.jobs import load
from bot.workflows.references import terms_of
from bot.workflows.values import Yaml, listed, mapping


def rerun_jobs(data: bytes) -> tuple[RerunJob, ...]:
    """Return the jobs that run `flakybot perform`.

    Where none can be found, as behind a script, the whole file counts as one that takes any job.
    """
    try:
        workflow = load("the rerun workflow", data)
    except BadInput:
        workflow = {}
    jobs = {str(id): mapping(job) for id, job in mapping(workflow.get("jobs")).items()}
    found = []
    for job in jobs.values():
        if _performs(job):
            needed = [jobs.get(str(other)) for other in listed(job.get("needs"))]
            version = digest(as_text([workflow.get("env"), job, needed]))
            found.append(RerunJob(version, as_text(job.get("if"))))
    return tuple(found) or (RerunJob(digest(as_text(workflow))),)


def job_for(jobs: Iterable[RerunJob], ci_job: str) -> RerunJob | None:
    """Return the job that a rerun for this CI job starts, if there is one."""
    for job in jobs:
        results = (evaluate(term, {"inputs": {"job": ci_job}}) for term in terms_of(job.condition))
        if all(result is UNKNOWN or is_true(result) for result in results):
            return job
    return None


def _performs(job: Yaml) -> bool:
    return any(" perform" in as_text(mapping(step).get("run")) for step in listed(job.get("steps")))
