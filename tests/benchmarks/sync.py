"""What one `flakybot sync --restore` costs, in seconds and calls, from start to exit.

    python -m tests.benchmarks.sync [DAYS]

The repository has 30 CI runs a day, of 20 jobs and 500 tests each, and DAYS (default 30) of them
are in its state. Each measure is the real command in a new process and an empty folder, against the
stand-in, whose every answer is delayed as GitHub's would be.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import ceil
from pathlib import Path
from statistics import median

from bot.model.runs import Origin, Run
from bot.store.runs import add_run
from bot.sync import files
from tests.scenarios.story import TESTS, job
from tests.standin.runs import packed
from tests.sync.serverless import Project, Serverless

LATENCY = 0.15  # seconds for each request, to the API or to storage
JOBS = [f"linux-{number}" for number in range(20)]
SUITE = (*TESTS, *(f"test_case_{number}" for number in range(494)))
RUNS_A_DAY, SCHEDULED_A_DAY, OVERHEAD = 30, 4, 30  # seconds to set up the job and install


class AsProcesses(Serverless):
    def __init__(self):
        super().__init__(datetime.now(UTC))
        self.github.clock = lambda: datetime.now(UTC)
        self.costs = []

    def run_job(self, synced, folder, token):
        env = {"GITHUB_TOKEN": token, "GITHUB_REPOSITORY": synced.run.repo.full_name}
        env |= {"GITHUB_API_URL": self.github.api_url, "FLAKYBOT_DATA_DIR": str(folder / "state")}
        env |= {"GITHUB_EVENT_PATH": str(folder / "event.json")}
        command = [Path(sys.executable).with_name("flakybot"), "sync", "--restore"]
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        self.costs.append((time.perf_counter() - start, cpu))
        assert done.returncode == 0, done.stderr
        return {file.name: file.read_bytes() for file in folder.glob("state/*")}


def quick(name, fails=()):
    return replace(job(name, fails, tests=SUITE), minutes=None)


def ci(repo, fails=()):
    jobs = [quick(name, fails if name == JOBS[0] else ()) for name in JOBS]
    run = repo.repo.ci(*jobs, sha=repo.commit({"NEWS": f"{repo.head}\n"}))
    repo.settle()
    return run


def add_history(repo, days):
    """Put green runs straight into the last state, which is quicker than reading each."""
    (artifact,) = repo.world.synced[-1].run.artifacts
    ran, now = frozenset(f"tests.test_operator.{name}" for name in SUITE), datetime.now(UTC)
    with tempfile.TemporaryDirectory() as name:
        Path(name, "state.zip").write_bytes(artifact.data)
        subprocess.run([sys.executable, "-m", "zipfile", "-e", "state.zip", "."], cwd=name)
        with closing(files.open_database(Path(name))) as db, db.change(repo.id) as (session, row):
            for number in range(days * RUNS_A_DAY, 0, -1):
                at = now - timedelta(days=number / RUNS_A_DAY)
                for job_name in JOBS:
                    where = {"run": str(number), "job": f"ci / {job_name}", "branch": "main"}
                    where |= {"commit": f"{number:040x}", "finished_at": at, "red": False}
                    add_run(
                        session, row, Run(origin=Origin(provider="actions", **where), ran=ran), list
                    )
            row.changed = True
        state = (file for file in Path(name).iterdir() if file.name in files.FILES)
        artifact.data = packed({file.name: file.read_bytes() for file in state})


def measure(world, what, acts):
    found = []
    for act in acts:
        act()
        found.append((*world.costs[-1], len(world.synced[-1].calls)))
    seconds, cpu, calls = map(median, zip(*found, strict=True))
    cost = f"{seconds:.1f} s, {cpu:.1f} s of CPU, {calls:.0f} calls"
    print(f"{what}: {cost}, at a load average of {os.getloadavg()[0]:.1f}", flush=True)
    return seconds


def main():
    days = int(sys.argv[1]) if sys.argv[1:] else 30
    with AsProcesses() as world:
        repo = Project(world, {"disable": {"after_flakes": 100}})
        add_history(repo, days)
        ci(repo, "test_countsketch").rerun(quick(JOBS[0]))
        repo.settle()
        repo.sync()
        answer = world.github.server.answer
        world.github.server.answer = lambda *request: time.sleep(LATENCY) or answer(*request)
        idle = measure(world, "Nothing to do", [repo.sync] * 5)
        green = measure(world, "A green run", [lambda: ci(repo)] * 3)
        red = measure(world, "A red run", [lambda: ci(repo, "test_countsketch")] * 3)
        size = len(world.synced[-1].run.artifacts[0].data)
    billed = [ceil((OVERHEAD + seconds) / 60) for seconds in (max(green, red), idle)]
    minutes = 30 * (RUNS_A_DAY * billed[0] + SCHEDULED_A_DAY * billed[1])
    print(f"The state is {size / 1e6:.1f} MB")
    print(f"With {OVERHEAD} s of set-up for each run: {minutes:,} runner minutes a month")


if __name__ == "__main__":
    main()
