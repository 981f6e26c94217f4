"""Define dataclasses for GitHub Actions' workflows, runs, jobs and artifacts, read from JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from bot.github.values import EPOCH, GitHubValue, Json, Names, Url, at, key, text


@dataclass(frozen=True, slots=True, kw_only=True)
class Workflow(GitHubValue):
    id: int = 0
    name: str = ""
    path: str = ""
    state: str = ""  # active, or why not: disabled_manually, disabled_inactivity, ...


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkflowRun(GitHubValue):
    id: int = 0
    attempt: Annotated[int, key("run_attempt")] = 1
    name: str = ""
    title: Annotated[str, key("display_title")] = ""  # its `run-name`
    workflow_id: int = 0
    path: str = ""  # the workflow's file
    event: str = ""
    status: str = ""
    conclusion: str = ""  # empty until it is completed
    head: Annotated[str, key("head_sha")] = ""
    head_tree: Annotated[str, key("head_commit", "tree_id")] = ""
    head_branch: str = ""  # or a tag; in a fork's run, the fork's own name for it
    repo_id: Annotated[int, key("repository", "id")] = 0
    head_repo_id: Annotated[int, key("head_repository", "id")] = 0  # 0 when the fork was deleted
    head_repo: Annotated[str, key("head_repository", "full_name")] = ""  # OWNER/REPO
    pulls: tuple[int, ...] = ()  # open ones with this head; none for a fork
    actor: Annotated[str, key("actor", "login")] = ""
    url: Url = ""
    created_at: datetime = EPOCH
    started_at: datetime = EPOCH  # of this attempt
    updated_at: datetime = EPOCH

    @staticmethod
    def _derived(data: Json) -> Json:
        return {
            "path": text(data, "path").partition("@")[0],
            # The list also has pull requests that forks opened against themselves from here.
            "pulls": [
                pull.get("number") or 0
                for pull in data.get("pull_requests") or ()
                if pull and at(pull, "base", "repo", "id") in (at(data, "repository", "id"), None)
            ],
            "started_at": data.get("run_started_at") or data.get("created_at"),
            "updated_at": data.get("updated_at") or data.get("created_at"),
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class JobStep(GitHubValue):
    name: str = ""
    conclusion: str = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkflowJob(GitHubValue):
    id: int = 0
    name: str = ""
    attempt: Annotated[int, key("run_attempt")] = 1
    status: str = ""
    conclusion: str = ""
    runner: Annotated[str, key("runner_name")] = ""
    group: str = ""  # of runners; empty for those that GitHub makes
    labels: Names = ()
    steps: tuple[JobStep, ...] = ()
    check_run_id: int = 0
    url: Url = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None

    @staticmethod
    def _derived(data: Json) -> Json:
        check_run = text(data, "check_run_url").rpartition("/")[2]
        group = text(data, "runner_group_name")
        return {
            "check_run_id": check_run if check_run.isdecimal() else data.get("id"),
            "group": "" if group.lower() in ("github actions", "default") else group,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Annotation(GitHubValue):
    level: Annotated[str, key("annotation_level")] = ""  # notice, warning, failure
    message: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckRun(GitHubValue):
    id: int = 0
    name: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Artifact(GitHubValue):
    id: int = 0
    name: str = ""
    size: Annotated[int, key("size_in_bytes")] = 0
    expired: bool = False
    run_id: Annotated[int, key("workflow_run", "id")] = 0
    head_repo_id: Annotated[int, key("workflow_run", "head_repository_id")] = 0
    created_at: datetime | None = None
