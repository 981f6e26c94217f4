"""Detect an upload's commit, branch, job and other fields from CI's environment variables."""

import hashlib
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from bot.ci.upload.fields import COMMIT

Fields = dict[str, str]


def from_environment(environ: Mapping[str, str]) -> Fields:
    """Detect the CI system, and return the upload fields for which it gives a value."""
    env = defaultdict(str, environ)
    read = next((read for name, read in _SYSTEMS.items() if env[name]), None)
    fields = read(env) if read else {}
    if not COMMIT.fullmatch(fields.get("commit", "")):  # Buildkite may say HEAD
        fields["commit"] = ""
    return {name: value for name, value in fields.items() if value}


def from_checkout(name: str) -> str:
    """Ask git in this folder for `repo`, `commit` or `branch`. Return "" if it does not know."""
    question = {
        "repo": ["remote", "get-url", "origin"],
        "commit": ["rev-parse", "--verify", "HEAD"],
        "branch": ["branch", "--show-current"],
    }[name]
    return _repository(_git(*question)) if name == "repo" else _git(*question)


def _git(*question: str) -> str:
    try:
        return subprocess.run(
            ["git", *question], capture_output=True, encoding="utf-8", errors="replace", check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def _actions(env: Fields) -> Fields:
    try:
        pull = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request") or {}
    except (OSError, ValueError):
        pull = {}
    repo, head = env["GITHUB_REPOSITORY"], pull.get("head", {})
    return {
        "repo": repo,
        "commit": env["GITHUB_SHA"],
        "head": head.get("sha", ""),
        "branch": env["GITHUB_HEAD_REF"] or env["GITHUB_REF_NAME"] or env["GITHUB_REF"],
        "pull_request": str(pull.get("number", "")) or _pull_in(env["GITHUB_REF"]),
        "fork": _flag(head and (head.get("repo") or {}).get("full_name") != repo),
        "job": _joined(env["GITHUB_WORKFLOW"], env["GITHUB_JOB"]),
        "run": env["GITHUB_RUN_ID"],
        "attempt": env["GITHUB_RUN_ATTEMPT"],
        "runner": env["RUNNER_NAME"],
        "build_url": env["GITHUB_SERVER_URL"]
        and f"{env['GITHUB_SERVER_URL']}/{repo}/actions/runs/{env['GITHUB_RUN_ID']}",
    }


def _jenkins(env: Fields) -> Fields:
    # A multibranch job's name ends in its branch, and each branch counts its builds from 1.
    project, _, branch_job = env["JOB_NAME"].rpartition("/")
    if not (env["BRANCH_NAME"] and project):
        project, branch_job = env["JOB_NAME"], ""
    head, base = _merged(env["CHANGE_ID"] and env["GIT_COMMIT"])
    checked_out = re.sub(r"^(?:refs/remotes/)?origin/", "", env["GIT_BRANCH"])
    return {
        "repo": _repository(env["GIT_URL"]),
        "commit": env["GIT_COMMIT"],
        "head": env["ghprbActualCommit"] or head,
        "base": base,
        "branch": env["CHANGE_BRANCH"] or env["BRANCH_NAME"] or checked_out,
        "pull_request": env["CHANGE_ID"] or env["ghprbPullId"],
        "fork": _flag(env["CHANGE_FORK"]),
        "job": _joined(project, env["STAGE_NAME"]),
        "run": env["BUILD_NUMBER"] and f"{branch_job}#{env['BUILD_NUMBER']}".lstrip("#"),
        "runner": env["NODE_NAME"],
        "build_url": env["BUILD_URL"],
    }


def _merged(commit: str) -> tuple[str, str]:
    """Return the head and base of a merge that Jenkins made itself, which GitHub never sees."""
    said = _git("log", "-1", "--format=%P%n%s", commit) if COMMIT.fullmatch(commit) else ""
    found = re.fullmatch(r"(\w+) (\w+)\nMerge commit '\2' into HEAD", said)
    return (found[1], found[2]) if found else ("", "")


def _teamcity(env: Fields) -> Fields:
    """Read TeamCity's fields, most of which are in two properties files."""
    known = defaultdict(str, _properties(env["TEAMCITY_BUILD_PROPERTIES_FILE"]))
    known |= _properties(known["teamcity.configuration.properties.file"])
    build, branch = known["teamcity.build.id"], known["teamcity.build.branch"]
    if branch in ("", "<default>"):
        refs = (ref for key, ref in known.items() if key.startswith("teamcity.build.vcs.branch."))
        branch = next(refs, "")
    server = known["teamcity.serverUrl"]
    return {
        "repo": _repository(known["vcsroot.url"]),
        "commit": env["BUILD_VCS_NUMBER"],
        "branch": known["teamcity.pullRequest.source.branch"] or branch,
        "pull_request": known["teamcity.pullRequest.number"] or _pull_in(branch),
        "job": _joined(env["TEAMCITY_PROJECT_NAME"], env["TEAMCITY_BUILDCONF_NAME"]),
        "run": build or env["BUILD_NUMBER"],
        "runner": known["agent.name"],
        "build_url": server and build and f"{server}/viewLog.html?buildId={build}",
    }


def _gitlab(env: Fields) -> Fields:
    """Read GitLab's fields. Only an external pull request's number applies on GitHub."""
    source, target = (
        env[f"CI_EXTERNAL_PULL_REQUEST_{side}_REPOSITORY"] for side in ("SOURCE", "TARGET")
    )
    job, is_shard = re.subn(r" \d+/\d+$", "", env["CI_JOB_NAME"])
    return {
        "repo": _repository(target),  # a mirror's own path need not be its name on GitHub
        "commit": env["CI_COMMIT_SHA"],
        "branch": env["CI_COMMIT_REF_NAME"],
        "pull_request": env["CI_EXTERNAL_PULL_REQUEST_IID"],
        "fork": _flag(source != target),
        "job": job,
        "shard": env["CI_NODE_INDEX"] if is_shard else "",
        "run": env["CI_JOB_ID"] or env["CI_PIPELINE_ID"],  # a retry keeps its pipeline's id
        "runner": env["CI_RUNNER_DESCRIPTION"],
        "build_url": env["CI_JOB_URL"],
    }


def _circleci(env: Fields) -> Fields:
    return {
        "repo": _repository(f"{env['CIRCLE_PROJECT_USERNAME']}/{env['CIRCLE_PROJECT_REPONAME']}"),
        "commit": env["CIRCLE_SHA1"],
        "branch": env["CIRCLE_BRANCH"] or env["CIRCLE_TAG"],
        "pull_request": env["CIRCLE_PR_NUMBER"] or _pull_in(env["CIRCLE_PULL_REQUEST"]),
        "fork": _flag(env["CIRCLE_PR_NUMBER"]),  # set for forks only
        "job": env["CIRCLE_JOB"],
        "shard": env["CIRCLE_NODE_INDEX"] if env["CIRCLE_NODE_TOTAL"] not in ("", "1") else "",
        "run": env["CIRCLE_BUILD_NUM"] or env["CIRCLE_WORKFLOW_ID"],
        "build_url": env["CIRCLE_BUILD_URL"],
    }


def _buildkite(env: Fields) -> Fields:
    repo, source = (_repository(env[f"BUILDKITE_{n}"]) for n in ("REPO", "PULL_REQUEST_REPO"))
    pull, retries = env["BUILDKITE_PULL_REQUEST"], env["BUILDKITE_RETRY_COUNT"]
    step = env["BUILDKITE_LABEL"] or env["BUILDKITE_STEP_KEY"]
    # The jobs of a matrix may share a label, and nothing names their values.
    if own := env["BUILDKITE_COMMAND"] + env["BUILDKITE_AGENT_META_DATA_QUEUE"]:
        lasting = re.sub(r"[0-9a-f-]{7,}|\d{4,}", "", own)  # without commits and build numbers
        step += f" [{hashlib.sha256(lasting.encode(errors='replace')).hexdigest()[:4]}]"
    return {
        "repo": repo,
        "commit": env["BUILDKITE_COMMIT"],
        "branch": env["BUILDKITE_BRANCH"],
        "pull_request": pull if pull.isdecimal() else "",
        "fork": _flag(source and source.lower() != repo.lower()),
        "job": _joined(env["BUILDKITE_PIPELINE_SLUG"], step),
        "shard": env["BUILDKITE_PARALLEL_JOB"],
        "run": env["BUILDKITE_BUILD_NUMBER"] or env["BUILDKITE_BUILD_ID"],
        "attempt": str(int(retries) + 1) if retries.isdecimal() else "",
        "runner": env["BUILDKITE_AGENT_NAME"],
        "build_url": env["BUILDKITE_BUILD_URL"],
    }


_SYSTEMS: dict[str, Callable[[Fields], Fields]] = {
    "GITHUB_ACTIONS": _actions,
    "GITLAB_CI": _gitlab,
    "CIRCLECI": _circleci,
    "BUILDKITE": _buildkite,
    "TEAMCITY_VERSION": _teamcity,
    "JENKINS_URL": _jenkins,  # last: people set it on other machines too, to talk to Jenkins
}


def _repository(address: str) -> str:
    found = re.search(r"(?:^|[:/])([\w-]+/[\w.-]+?)(?:\.git)?/?$", address)
    return found[1] if found else ""


def _pull_in(ref: str) -> str:
    return found[1] if (found := re.search(r"(?:^|/)pull/(\d+)(?:/merge|/head)?$", ref)) else ""


def _flag(value: object) -> str:
    return "true" if value else ""


def _joined(*names: str) -> str:
    return " / ".join(filter(None, names))


def _properties(path: str) -> Fields:
    """Parse a file as Java's `Properties.store` writes it."""
    try:
        lines = Path(path).read_text(encoding="latin-1").splitlines()
    except OSError:
        return {}
    pairs = (line.partition("=") for line in lines if not line.startswith("#"))
    return {key: re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescape, value) for key, _, value in pairs}


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else match[1]
