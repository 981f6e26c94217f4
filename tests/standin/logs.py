"""A job's log as the Actions runner writes it."""

from tests.standin.rules import as_bytes


def checkout_lines(run, sha):
    merging = run.pull and sha == run.sha
    ref = f"pull/{run.pull.number}/merge" if merging else f"origin/{run.branch}"
    ref, git = f"refs/remotes/{ref}", "[command]/usr/bin/git"
    subject = run.repo.git.commits[sha].message.partition("\n")[0]
    if merging or sha != run.sha:
        target, outcome = ref if merging else sha, f"HEAD is now at {sha[:7]} {subject}"
    else:
        target, outcome = f"-B {run.branch} {ref}", f"Switched to a new branch '{run.branch}'"
    wanted = f"+{sha}:{ref}" if sha == run.sha else sha
    return [
        "##[group]Run actions/checkout@v4",
        "with:",
        f"  repository: {run.repo.full_name}",
        "  token: ***",
        "##[endgroup]",
        f"Syncing repository: {run.repo.full_name}",
        "##[group]Fetching the repository",
        f"{git} -c protocol.version=2 fetch --no-tags --prune --no-recurse-submodules"
        f" --depth=1 origin {wanted}",
        "##[endgroup]",
        "##[group]Checking out the ref",
        f"{git} checkout --progress --force {target}",
        outcome,
        "##[endgroup]",
        f"{git} log -1 --format=%H",
        sha,
    ]


def job_log(run, job):
    before = ["Current runner version: '2.329.0'"]
    if "self-hosted" in job.labels:
        before.append(f"Runner name: '{job.runner}'")
    before.append(f"Complete job name: {job.name}")
    if job.checkout:
        before += checkout_lines(run, run.sha if job.checkout is True else job.checkout)
    after = {
        "failure": ["##[error]Process completed with exit code 1."],
        "cancelled": ["##[error]The operation was canceled."],
    }.get(job.conclusion, [])
    text = as_bytes(job.log).splitlines()
    if any(line.startswith(b"##[error]") for line in text[-3:]):
        after = []
    after += [
        f"Artifact {it.name} has been successfully uploaded!"
        f" Final size is {len(it.data)} bytes. Artifact ID is {it.id}"
        for it in job.uploads
    ]
    lines = [*before, *text, *after, "Post job cleanup.", "Cleaning up orphan processes"]
    stamp = job.started_at.strftime("%Y-%m-%dT%H:%M:%S.%f0Z ").encode()
    return "\ufeff".encode() + b"".join(stamp + as_bytes(line) + b"\n" for line in lines)


def run_logs(run, attempt):
    """The files in an attempt's zip. A job that was carried over has none."""
    files = {}
    for n, job in enumerate(attempt.jobs):
        if (
            job.log is not None
            and job.conclusion != "skipped"
            and job.started_at >= attempt.started_at
        ):
            name = job.name.replace("/", "").replace(":", "")[:90].strip()
            files[f"{n}_{name}.txt"] = job_log(run, job)
            files[f"{name}/system.txt"] = f"Waiting for a runner to pick up {job.name}"
    return files
