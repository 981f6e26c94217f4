"""A flaky test's whole life through the workflow that `init --no-server` writes, run by `act`.

    python -m tests.benchmarks.sync_workflow

It needs Linux, and `act`, `unshare` and `ip` on the PATH. First it downloads the wheels that
the workflow installs. The rest happens in a network namespace that has only loopback, because
`act` looks for a route to the internet whenever it starts.

GitHub is the stand-in, which also decides when the workflow starts. Each run installs flakybot
anew, and has only the last artifact. The actions of other repositories are replaced by a few lines
of shell, and the days pass by setting the bot's clock ahead.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import yaml

from bot.init.no_server import WAKE_JOB
from bot.model import sync_workflow
from bot.shipped import shipped
from tests.scenarios.real_project import CONFIG, FILES, TESTS, UNLUCKY, RealProject
from tests.scenarios.story import Story
from tests.standin import rerun_workflow
from tests.sync.serverless import Serverless

TOP = Path(__file__).parents[2]
WORKFLOW = shipped(sync_workflow.FILE).read_text()
CI = """\
name: CI
on: [push, pull_request]
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python -m pytest -v --junitxml=junit.xml
"""
CLOCK = """\
import sys
if "sync" in sys.orig_argv:
    from datetime import datetime, timedelta
    from bot.jobs import context
    class Ahead(datetime):
        now = staticmethod(lambda zone: datetime.now(zone) + timedelta(seconds={ahead}))
    context.datetime = Ahead
"""
# What each action is replaced by: its inputs, and a script.
ACTIONS = {
    "actions/setup-python": (
        ["python-version"],
        f'{sys.executable} -m venv "$RUNNER_TEMP/py"; echo "$RUNNER_TEMP/py/bin" >> "$GITHUB_PATH"',
    ),
    "actions/upload-artifact": (
        ["name", "path", "if-no-files-found", "overwrite"],
        'cp -r "${{ inputs.path }}" "$UPLOADS/${{ inputs.name }}"',
    ),
    "actions/create-github-app-token": ([], "exit 1"),
}


class UnderAct(Serverless):
    def __init__(self, home):
        super().__init__(datetime.now(UTC).replace(microsecond=0))
        self.home, self.replaced, self.steps = home, [], {}
        for action, (inputs, script) in ACTIONS.items():
            runs = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
            declared = {name: {"description": name} for name in inputs}
            (folder := home / action).mkdir(parents=True, exist_ok=True)
            described = {"name": action, "description": action, "inputs": declared, "runs": runs}
            (folder / "action.yml").write_text(yaml.safe_dump(described))
            self.replaced.append(f"{re.search(rf'{action}@[0-9a-f]+', WORKFLOW)[0]}={folder}")

    def run_job(self, synced, folder, token):
        run, ahead = synced.run, self.now - datetime.now(UTC)
        (uploads := folder / "uploads").mkdir()
        (folder / "sitecustomize.py").write_text(CLOCK.format(ahead=ahead.total_seconds()))
        variables = {
            "GITHUB_API_URL": self.github.api_url,
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_REPOSITORY": run.repo.full_name,
            "GITHUB_REF": run.ref,
            "UPLOADS": uploads,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self.home / "wheels",
            "UV_OFFLINE": 1,
            "UV_FIND_LINKS": self.home / "wheels",
            "UV_CACHE_DIR": folder / "uv",
            "PYTHONPATH": folder,
        }
        command = ["act", run.event, "--eventpath", folder / "event.json", "--no-cache-server"]
        command += ["--workflows", sync_workflow.PATH, "--platform", "ubuntu-latest=-self-hosted"]
        command += ["--container-daemon-socket", "-", "--secret", f"GITHUB_TOKEN={token}"]
        command += [f"--env={name}={value}" for name, value in variables.items()]
        command += [f"--local-repository={pair}" for pair in self.replaced]
        machine = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "ACT_DISABLE_VERSION_CHECK": "1",
        }
        machine["DOCKER_HOST"] = f"unix://{folder}/no-docker"
        checkout, start = run.repo.checkout(run.sha, folder / "checkout"), time.monotonic()
        done = subprocess.run(command, cwd=checkout, env=machine, capture_output=True, text=True)
        self.skip(seconds=round(time.monotonic() - start))
        log = done.stdout + done.stderr
        (self.home / "last.log").write_text(log)
        assert done.returncode == 0 and "Traceback" not in log, log[-6000:]
        for step, number, unit in re.findall(r"Success - Main (.+) \[([\d.]+)(m?s)\]", log):
            self.steps.setdefault(step, []).append(float(number) / (1000 if unit == "ms" else 1))
        writes = re.findall(r"Asking GitHub to (?!store|commit|point|react)(.+?) job=", log)
        print(f"  {run.event}: {'; '.join(writes) or 'nothing to write'}", flush=True)
        state = uploads / sync_workflow.STATE_ARTIFACT
        return {file.name: file.read_bytes() for file in state.iterdir()}


class Initialised(RealProject):
    """The project after `flakybot init --no-server` and a commit, with nothing edited."""

    def __init__(self, world):
        config = CONFIG | {"green_runs": 20, "disable": {"after_flakes": 2}}
        config["rerun"] = {"rehearse": False}
        files = FILES | {".github/workflows/ci.yml": CI}
        files[".github/flakybot.yml"] = yaml.safe_dump(config)
        Story.__init__(self, world, "acme/bill", files, installed=False)
        folder = self.checkout(self.head, world.home / "project")
        subprocess.run(["flakybot", "init", "--no-server"], cwd=folder, check=True)
        written = (file for file in folder.glob(".github/**/*") if file.is_file())
        self.commit({str(file.relative_to(folder)): file.read_bytes() for file in written})
        self.actions_may_open_pulls = True

    def probe(self):
        """Run the rerun workflow's own steps, down to the one that wakes the bot."""
        while self.dispatches:
            run = self.dispatches[0].execute(instead=rerun_workflow.QUICK)
            assert any(WAKE_JOB.replace("-", " ") == job.name for job in run.jobs)
            assert self.dispatches[0].workflow.path == sync_workflow.PATH
            self.settle()


def whole_life(world):
    shop = Initialised(world)
    print("CI passes, and then flakes twice")
    shop.build()
    for _ in range(2):
        shop.push()
        shop.flake()
    (issue,), (skip,) = shop.accusations, shop.bot_pulls
    assert "Approve workflows to run" in skip.body
    print("Someone comments, and then asks for a rerun")
    before = len(world.synced)
    assert shop.say(issue, "Seen this too") is None and len(world.synced) == before
    reply = shop.say(issue, "@flakybot rerun 20x")
    shop.probe()
    assert "of 20 runs" in reply.body
    print("The skip is merged, and the first probe fails")
    shop.merge(skip)
    assert shop.build(UNLUCKY).conclusion == "success" and "Disabled test" in issue.labels
    shop.probe()
    print("A fix is merged, and the probes pass")
    shop.merge(shop.offer_fix(issue))
    for _ in range(6):
        if not shop.bot_pulls[1:]:
            shop.wait(days=1)
            shop.probe()
    print("The test is enabled again, and stays green")
    shop.merge(shop.bot_pulls[1])
    assert shop.read("tests/test_bill.py") == TESTS
    shop.build()
    shop.build(UNLUCKY)
    shop.wait(days=15, step=timedelta(days=15))
    assert issue.state == "closed" and shop.accusations == [issue]
    print(f"The issue is closed, after {len(world.synced)} runs of the workflow.")
    print(f"Medians, at a load average of {os.getloadavg()[2]:.1f}:")
    for step in ("Install flakybot", "Sync"):
        print(
            f"  {step}: {median(world.steps[step]):.1f} s, at most {max(world.steps[step]):.1f} s"
        )


def main():
    if sys.argv[1:]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        with UnderAct(Path(sys.argv[1])) as world:
            whole_life(world)
        return
    if missing := [tool for tool in ("act", "unshare", "ip") if not shutil.which(tool)]:
        sys.exit(f"Install {', '.join(missing)} first.")
    with tempfile.TemporaryDirectory() as home:
        wanted = [TOP, re.search(r"uv==\S+", WORKFLOW)[0]]
        pip = [sys.executable, "-m", "pip", "wheel", "-qq", "--wheel-dir", f"{home}/wheels"]
        subprocess.run([*pip, *wanted], check=True)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        inside = ["unshare", "--net", "--map-root-user", sys.executable, "-m", __spec__.name, home]
        sys.exit(subprocess.run(inside, env=os.environ | {"PATH": path}).returncode)


if __name__ == "__main__":
    main()
