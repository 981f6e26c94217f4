"""Workflows, runs, jobs, logs and artifacts."""

from tests.standin import run_shapes, shapes, workflows
from tests.standin.logs import job_log, run_logs
from tests.standin.routing import Reply, route
from tests.standin.rules import Refused, check_length, found, not_found
from tests.standin.runs import RED, Run, packed

WORKFLOW, RUN = "~/actions/workflows/{workflow_id}", "~/actions/runs/{run_id}"
JOB, ARTIFACT = "~/actions/jobs/{job_id}", "~/actions/artifacts/{artifact_id}"
READ, WRITE = "actions:read", "actions:write"


def workflow_of(call):
    wanted = call.args["workflow_id"]
    known = workflows.known(call.repo)
    return found(it for it in known if wanted in (str(it.id), it.path, it.path.rpartition("/")[2]))


def run_of(call):
    return found(run for run in call.repo.runs if run.id == call.number("run_id"))


def attempt_of(call):
    return found(it for it in run_of(call).attempts if it.number == call.number("attempt_number"))


def job_of(call, name="job_id"):
    jobs = ((run, job) for run in call.repo.runs for it in run.attempts for job in it.jobs)
    return found((run, job) for run, job in jobs if job.id == call.number(name))


def artifact_of(call):
    artifacts = ((run, it) for run in call.repo.runs for it in run.artifacts)
    return found((run, it) for run, it in artifacts if it.id == call.number("artifact_id"))


@route("GET", "~/actions/workflows", READ)
def list_workflows(call):
    known = [run_shapes.workflow(call.repo, it) for it in workflows.known(call.repo)]
    return call.page(known, dict, "workflows")


@route("GET", WORKFLOW, READ)
def workflow(call):
    return run_shapes.workflow(call.repo, workflow_of(call))


@route("PUT", f"{WORKFLOW}/disable", WRITE)
def disable(call):
    workflow_of(call).state = "disabled_manually"
    return Reply(status=204)


@route("POST", f"{WORKFLOW}/dispatches", WRITE)
def dispatch(call):
    repo, workflow, ref = call.repo, workflow_of(call), call.json["ref"]
    branch = ref.removeprefix("refs/heads/")
    if workflow.path not in repo.files():
        raise not_found()
    if branch not in repo.branches:
        raise Refused(422, f"No ref found for: {ref}")
    if workflow.state != "active":
        raise Refused(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    source = workflows.read(repo, workflow.path, branch)
    most = 10 if call.github.enterprise else 25
    inputs = workflows.accept_inputs(source, call.json.get("inputs", {}), most)
    sha = repo.branches[branch]
    run = Run(repo, workflow, "workflow_dispatch", sha=sha, branch=branch, by=call.user)
    run.inputs = inputs
    run.title = workflows.run_name(run, source)
    run.announce("requested")
    if call.json.get("return_run_details") and call.github.dispatch_returns_run:
        return {"workflow_run_id": run.id, "run_url": run.url, "html_url": run.html_url}
    return Reply(status=204)


def in_range(stamp, query):
    """GitHub's search syntax for dates. A bare date stands for its whole day."""
    query = query.replace("+00:00", "Z")
    if ".." in query:
        first, last = query.split("..")
        return all(in_range(stamp, end) for end in (f">={first}", f"<={last}") if "*" not in end)
    bound = query.lstrip("<>=")
    sign, value = query.removesuffix(bound), stamp[: len(bound)]
    return sign in ("", ">=", "<=") if value == bound else sign[:1] == "<>"[value > bound]


def list_runs(call, runs):
    tests = {
        "branch": lambda run, value: run.branch == value,
        "event": lambda run, value: run.event == value,
        "head_sha": lambda run, value: run.head_sha == value,
        "actor": lambda run, value: run.attempts[0].actor == value,
        "status": lambda run, value: value in (run.status, run.conclusion),
        "created": lambda run, value: in_range(shapes.stamp(run.created_at), value),
    }
    filters = [(tests[name], value) for name, value in call.query.items() if name in tests]
    matching = [run for run in runs if all(test(run, value) for test, value in filters)]
    matching.sort(key=lambda run: (run.created_at, run.id), reverse=True)
    hidden = {"pull_requests": []} if call.query.get("exclude_pull_requests") == "true" else {}
    most = 1000 if filters else None
    if filters:  # they come from a search index, whose total also counts what it has lost
        call.shorten = call.shorten or (lambda runs: [run for run in runs if run.is_indexed])
    return call.page(matching, lambda run: run_shapes.run(run) | hidden, "workflow_runs", most)


@route("GET", "~/actions/runs", READ)
def runs(call):
    return list_runs(call, call.repo.runs)


@route("GET", f"{WORKFLOW}/runs", READ)
def workflow_runs(call):
    workflow = workflow_of(call)
    return list_runs(call, [run for run in call.repo.runs if run.workflow is workflow])


@route("GET", RUN, READ)
def run(call):
    return run_shapes.run(run_of(call))


@route("GET", RUN + "/attempts/{attempt_number}", READ)
def attempt(call):
    return run_shapes.run(run_of(call), attempt_of(call))


def list_jobs(call, attempts):
    run, jobs = run_of(call), [job for attempt in attempts for job in attempt.jobs]
    if min(len(jobs), call.page_size) >= 90:
        raise Refused(502, "Server Error")
    return call.page(jobs, lambda job: run_shapes.job(run, job), "jobs")


@route("GET", f"{RUN}/jobs", READ)
def jobs(call):
    attempts = run_of(call).attempts
    return list_jobs(call, attempts if call.query.get("filter") == "all" else attempts[-1:])


@route("GET", RUN + "/attempts/{attempt_number}/jobs", READ)
def attempt_jobs(call):
    return list_jobs(call, [attempt_of(call)])


@route("GET", JOB, READ)
def job(call):
    return run_shapes.job(*job_of(call))


@route("GET", f"{JOB}/logs", READ)
def log(call):
    run, job = job_of(call)
    if run.expired:
        raise Refused(410, "Gone")
    if job.log is None or job.conclusion == "skipped":
        raise not_found()
    return call.download(job_log(run, job))


@route("GET", RUN + "/attempts/{attempt_number}/logs", READ)
def logs(call):
    run = run_of(call)
    if run.expired:
        raise Refused(410, "Gone")
    return call.download(packed(run_logs(run, attempt_of(call))), call.github.log_archive_limit)


@route("GET", "~/check-runs/{check_run_id}/annotations", "checks:read")
def annotations(call):
    run, job = job_of(call, "check_run_id")
    return call.page(job.annotations, lambda message: run_shapes.annotation(run, message))


@route("POST", "~/check-runs", "checks:write")
def create_check_run(call):
    if call.json["head_sha"] not in call.repo.git.commits:
        raise Refused(422, "No commit found for SHA")
    check_length("CheckRun", "summary", call.json["output"]["summary"].encode(), 65535)
    call.repo.check_runs.append(check := call.json | {"id": call.github.next_id()})
    return Reply(run_shapes.check_run(call.repo, check), 201)


@route("PATCH", "~/check-runs/{check_run_id}", "checks:write")
def update_check_run(call):
    check = found(it for it in call.repo.check_runs if it["id"] == call.number("check_run_id"))
    check_length("CheckRun", "summary", call.json["output"]["summary"].encode(), 65535)
    check.update(call.json)
    return run_shapes.check_run(call.repo, check)


@route("GET", "~/commits/{ref}/check-runs", "checks:read")
def check_runs(call):
    """Only the App's. GitHub also lists one for each job."""
    sha = found([call.repo.resolve(call.args["ref"])])
    runs = [it for it in call.repo.check_runs if it["head_sha"] == sha]
    if call.query.get("filter") != "all":
        runs = list({it["name"]: it for it in runs}.values())
    runs = [it for it in runs[::-1] if call.query.get("status", it["status"]) == it["status"]]
    return call.page(runs, lambda it: run_shapes.check_run(call.repo, it), "check_runs")


@route("GET", f"{RUN}/artifacts", READ)
def artifacts(call):
    run = run_of(call)
    named = [it for it in run.artifacts if call.query.get("name", it.name) == it.name]
    return call.page(named, lambda it: run_shapes.artifact(run, it), "artifacts")


@route("GET", "~/actions/artifacts", READ)
def all_artifacts(call):
    pairs = [(run, it) for run in call.repo.runs for it in run.artifacts]
    named = [(run, it) for run, it in pairs if call.query.get("name", it.name) == it.name]
    named.sort(key=lambda pair: -pair[1].id)
    return call.page(named, lambda pair: run_shapes.artifact(*pair), "artifacts")


@route("DELETE", ARTIFACT, WRITE)
def delete_artifact(call):
    run, artifact = artifact_of(call)
    run.artifacts.remove(artifact)
    return Reply(status=204)


@route("GET", ARTIFACT, READ)
def artifact(call):
    return run_shapes.artifact(*artifact_of(call))


@route("GET", ARTIFACT + "/{archive_format}", READ)
def download_artifact(call):
    run, artifact = artifact_of(call)
    if run.expired or artifact.expired:
        raise Refused(410, "Artifact has expired")
    return call.download(artifact.data)


@route("POST", f"{RUN}/rerun", WRITE)
def rerun(call):
    run_of(call).restart(None, call.user)
    return Reply({}, 201)


@route("POST", f"{RUN}/rerun-failed-jobs", WRITE)
def rerun_failed_jobs(call):
    run = run_of(call)
    if run.conclusion == "success":
        raise Refused(403, "This workflow run cannot be retried")
    run.restart({job.name for job in run.jobs if job.conclusion in RED}, call.user)
    return Reply({}, 201)


@route("POST", f"{JOB}/rerun", WRITE)
def rerun_job(call):
    run, job = job_of(call)
    if run.status == "completed" and job.attempt != run.attempt:
        raise Refused(403, "Only jobs from the current attempt can be re-run")
    run.restart({job.name}, call.user)
    return Reply({}, 201)


@route("POST", f"{RUN}/cancel", WRITE)
def cancel(call):
    run = run_of(call)
    if run.status == "completed":
        raise Refused(409, "Cannot cancel a workflow run that is completed.")
    run.cancel()
    return Reply({}, 202)
