"""Runs a workflow file's own `run` steps with bash, one job at a time, each in a new folder."""

import contextlib
import itertools
import os
import platform
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.standin import workflows
from tests.standin.emulated_actions import ACTIONS, StepFailed
from tests.standin.expressions import evaluate, expand, text_of, truthy

SHELLS = {
    None: ["bash", "-e"],
    "sh": ["sh", "-e"],
    "bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail"],
}
STATUS_CHECKS = ("always(", "success(", "failure(", "cancelled(")
NOT_INHERITED = ("FLAKYBOT_", "GITHUB_", "PYTEST_", "PYTHON", "DATABASE_URL", "VIRTUAL_ENV")
COMMAND_FILES = ("ENV", "PATH", "OUTPUT", "STEP_SUMMARY")


def execute(run, env, changes):
    """The fields of each finished `Job`. A job must come after those that it needs."""
    source = workflows.read(run.repo, run.workflow.path, run.sha)
    assert source.get("jobs"), f"{run.workflow.path} has no jobs"
    finished, results = [], {}
    for key, job in source["jobs"].items():
        needs = {name: results[name] for name in listed(job.get("needs", []))}
        contexts = workflows.contexts(run) | {"needs": needs}
        if "actions" in job.get("permissions", {}):
            contexts["github"]["token"] = run.github.workflow_token(run.repo, job["permissions"])
        if not should_run(job, contexts, any(it["result"] != "success" for it in needs.values())):
            results[key] = {"result": "skipped", "outputs": {}}
            finished.append({"name": key, "conclusion": "skipped"})
            continue
        entries = matrix_entries(expand(job.get("strategy", {}).get("matrix", {}), contexts))
        result = results[key] = {"result": "success", "outputs": {}}
        for index, matrix in enumerate(entries):
            strategy = {"job-index": index, "job-total": len(entries)}
            with tempfile.TemporaryDirectory(dir=run.github.folder) as folder:
                own = contexts | {"matrix": matrix, "strategy": strategy}
                runner = Runner(run, Path(folder), own, env, finished)
                finished.append(runner.work(source, key, changes))
            result["outputs"] |= runner.texts(job.get("outputs"))
            if runner.failed:
                result["result"] = "failure"
    return finished


def listed(value):
    return value if isinstance(value, list) else [value]


def matrix_entries(matrix):
    axes = {name: values for name, values in matrix.items() if name != "include"}
    extras = matrix.get("include", [])
    assert "exclude" not in axes, "that is not emulated"
    assert all(isinstance(values, list) and values for values in matrix.values()), matrix
    entries = [dict(zip(axes, it, strict=True)) for it in itertools.product(*axes.values())]
    if axes and extras:
        [extra] = extras
        assert not extra.keys() & axes.keys(), "that is not emulated"
        entries = [entry | extra for entry in entries]
    assert len(entries) <= 256, "a matrix makes at most 256 jobs"
    return entries if axes or not extras else extras


def should_run(part, contexts, failed):
    condition = text_of(part.get("if", True)).strip().removeprefix("${{").removesuffix("}}")
    if not any(check in condition for check in STATUS_CHECKS):
        condition = f"success() && ({condition})"
    checks = {
        "always": lambda: True,
        "cancelled": lambda: False,
        "success": lambda: not failed,
        "failure": lambda: failed,
    }
    return truthy(evaluate(condition, contexts | {"()": checks}))


def read_assignments(path):
    """`NAME=value` lines, and `NAME<<END` blocks."""
    values, lines = {}, iter(path.read_text().splitlines())
    for line in lines:
        name, is_block, end = line.partition("<<")
        if is_block and "=" not in name:
            values[name] = "\n".join(iter(lines.__next__, end))
        elif line:
            name, value = line.split("=", 1)
            values[name] = value
    return values


class Runner:
    """One job, for one entry of its matrix."""

    def __init__(self, run, folder, contexts, extra_env, earlier_jobs):
        self.run, self.folder, self.earlier_jobs = run, folder, earlier_jobs
        self.workspace, self.temp = folder / "work" / run.repo.name, folder / "temp"
        self.workspace.mkdir(parents=True)
        self.temp.mkdir()
        self.log, self.artifacts, self.commit, self.failed = [], {}, False, False
        runner = {"os": platform.system().replace("Darwin", "macOS"), "temp": str(self.temp)}
        runner |= {"arch": "X64", "name": "GitHub Actions 1", "environment": "github-hosted"}
        github = contexts["github"] | {"workspace": str(self.workspace)}
        self.contexts = contexts | {"github": github, "runner": runner, "env": {}, "steps": {}}
        self.machine = {
            **{k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)},
            **{f"GITHUB_{k.upper()}": v for k, v in github.items() if isinstance(v, str)},
            **{f"RUNNER_{k.upper()}": v for k, v in runner.items()},
            # A workflow's `pip install` must not leave the machine unless the test says so.
            "PIP_NO_INDEX": "1",
            "UV_OFFLINE": "1",
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            **extra_env,
        }

    def texts(self, mapping, contexts=None):
        expanded = expand(mapping or {}, contexts or self.contexts)
        return {name: text_of(value) for name, value in expanded.items()}

    def add_path(self, folder):
        self.machine["PATH"] = f"{folder}{os.pathsep}{self.machine['PATH']}"

    def work(self, source, key, changes):
        job, defaults, steps = source["jobs"][key], {}, []
        self.machine["GITHUB_JOB"] = key
        for level in (source, job):
            self.contexts["env"] |= self.texts(level.get("env"))
            defaults |= level.get("defaults", {}).get("run", {})
        for step in job["steps"]:
            name = step.get("name") or f"Run {step.get('uses') or step['run'].splitlines()[0]}"
            step = defaults | step | changes.get(name, {})
            wanted = should_run(step, self.contexts, self.failed)
            steps.append((name, self.take(step) if wanted else "skipped"))
        values = ", ".join(map(text_of, self.contexts["matrix"].values()))
        name = job.get("name", key)
        suffix = f" ({values})" if values and "${{" not in name else ""
        return {
            "name": text_of(expand(name, self.contexts)) + suffix,
            "conclusion": "failure" if self.failed else "success",
            "log": "\n".join(self.log),
            "artifacts": self.artifacts,
            "labels": tuple(listed(expand(job["runs-on"], self.contexts))),
            "steps": tuple(steps),
            "checkout": self.commit,
        }

    def take(self, step):
        env = self.contexts["env"] | self.texts(step.get("env"))
        contexts, outputs, outcome = self.contexts | {"env": env}, {}, "success"
        try:
            if "uses" in step:
                action = step["uses"].partition("@")[0]
                assert action in ACTIONS, f"{action} is not emulated: leave its step out by `skip`"
                ACTIONS[action](self, self.texts(step.get("with"), contexts), outputs)
            else:
                self.bash(step, contexts, outputs)
        except StepFailed as error:
            self.log.append(f"##[error]{error}")
            outcome = "failure"
        conclusion = "success" if expand(step.get("continue-on-error"), contexts) else outcome
        self.failed |= conclusion == "failure"
        state = {"outputs": outputs, "outcome": outcome, "conclusion": conclusion}
        self.contexts["steps"][step.get("id")] = state
        return conclusion

    def bash(self, step, contexts, outputs):
        script = text_of(expand(step["run"], contexts))
        files = {name: self.folder / name for name in (*COMMAND_FILES, "script", "printed")}
        for name, path in files.items():
            path.write_text(script if name == "script" else "")
        env = self.machine | contexts["env"]
        env |= {f"GITHUB_{name}": str(files[name]) for name in COMMAND_FILES}
        with files["printed"].open("wb") as printed:
            process = subprocess.Popen(
                [*SHELLS[step.get("shell")], files["script"]],
                cwd=self.workspace / expand(step.get("working-directory", "."), contexts),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )
        try:
            code = process.wait()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        first, *rest = script.splitlines() or [""]
        self.log += [f"##[group]Run {first}", *rest, "##[endgroup]"]
        self.log += files["printed"].read_text(errors="replace").splitlines()
        outputs |= read_assignments(files["OUTPUT"])
        exported = read_assignments(files["ENV"])
        assert "NODE_OPTIONS" not in exported, "GitHub refuses that variable in $GITHUB_ENV"
        self.contexts["env"] |= exported
        for folder in files["PATH"].read_text().splitlines():
            self.add_path(folder)
        if code:
            raise StepFailed(f"Process completed with exit code {code}.")
