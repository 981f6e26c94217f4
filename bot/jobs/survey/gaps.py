"""Find gaps in a repository's set-up: permissions, events, the rerun workflow and test results.

The status issue, `scan` and `doctor` share this.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

from bot.config.repository import Config
from bot.errors import BadInput
from bot.github.app_values import Installation
from bot.github.errors import REFUSALS, TooLarge
from bot.github.manifest import shipped_manifest
from bot.github.repo import Repo
from bot.init import runner_bundle
from bot.init.ci_jobs import FOLDER, copy_ci
from bot.init.copied_jobs import rerun_jobs
from bot.init.files import SOURCE_LINE
from bot.init.no_server import WRITES_CHECKS
from bot.init.stamps import drifted, evidence_in, is_a_copy
from bot.model import sync_workflow
from bot.model.results import Kind
from bot.model.runs import Run, Trust
from bot.model.survey import Gap, RerunJob
from bot.shipped import shipped
from bot.templates import say
from bot.triage.history import History
from bot.workflows.jobs import MAX_BYTES, load
from bot.workflows.values import mapping

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_NOTHING_TO_MEND = ("has expired", "is gone")
_OTHER_WORK = re.compile(
    r"lint|format|\bfmt|style|clippy|mypy|type.?check|pre-commit|spell|\bdocs?\b|deploy|release"
    r"|publish|codeql|audit|label|stale|changelog|dependabot|flakybot"
)
UNREAD_KEEPS = timedelta(days=14)
# GitHub disables a public repository's scheduled workflows after this long with no activity.
QUIET_LIMIT = timedelta(days=60)
QUIET_WARNING = timedelta(days=45)  # a quiet repository is surveyed once a week


def words_for(gap: Gap) -> dict[str, str]:
    return {part: str(say("survey", part, gap=gap)) for part in ("problem", "mend")}


def missing_permissions(held: Mapping[str, str]) -> list[str]:
    """Return the permissions that every installation needs and `held` lacks."""
    # Only the required check needs to write these two.
    wanted = shipped_manifest()["default_permissions"] | {"checks": "read", "statuses": "read"}
    needed = {name: level for name, level in wanted.items() if name != "members"}
    return [
        f"{name}: {level}"
        for name, level in needed.items()
        if _LEVELS.get(held.get(name, ""), 0) < _LEVELS[level]
    ]


def missing_events(held: Iterable[str]) -> list[str]:
    return sorted(set(shipped_manifest()["default_events"]) - set(held))


def installation_gaps(installation: Installation) -> list[Gap]:
    lacking = {
        "permissions": missing_permissions(installation.permissions),
        "events": missing_events(installation.events),
    }
    return [Gap(kind, tuple(names)) for kind, names in lacking.items() if names]


def wish_gaps(installation: Installation, config: Config, codeowners: str) -> list[Gap]:
    """Return the missing permissions that only this repository's config calls for."""
    held, gaps = installation.permissions, []
    if config.check.jobs and held.get("checks") != "write":
        gaps.append(Gap("check_permission"))
    if (
        config.issues.mention_owners
        and "members" not in held
        and re.search(r"@[\w-]+/", codeowners)
    ):
        gaps.append(Gap("team_permission"))
    return gaps


def sync_gaps(repo: Repo, config: Config, now: datetime) -> list[Gap]:
    """Return what keeps, or will soon keep, the workflow that runs `sync` from its work."""
    if (workflow := repo.git.file(sync_workflow.PATH, limit=MAX_BYTES)) is None:
        return []
    info, gaps = repo.info(), []
    if config.check.jobs and WRITES_CHECKS.encode() not in workflow:
        gaps.append(Gap("workflow_checks", (sync_workflow.PATH,)))
    if not info.private and info.pushed_at and now - info.pushed_at > QUIET_WARNING:
        stops_at = info.pushed_at + QUIET_LIMIT
        gaps.append(Gap("schedule_stops", (sync_workflow.PATH, f"{stops_at:%Y-%m-%d}")))
    return gaps


def workflow_gaps(repo: Repo, config: Config) -> list[Gap]:
    return read_rerun_workflow(repo, config)[0]


def read_rerun_workflow(repo: Repo, config: Config) -> tuple[list[Gap], tuple[RerunJob, ...]]:
    """Return what is wrong with the rerun workflow, and its jobs if it can be started."""
    if config.rerun.jenkins_job:
        return [], ()
    path = f".github/workflows/{config.rerun.workflow.rpartition('/')[2]}"
    try:
        data = repo.git.file(path, limit=MAX_BYTES)
        workflow = repo.actions.workflow(path) if data is not None else None
    except REFUSALS as error:
        return [Gap("workflow_unreadable", (path, str(error)))], ()
    if data is None:
        return [Gap("no_workflow", (path,))], ()
    text, gaps = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"), []
    if workflow and workflow.state != "active":
        gaps.append(Gap("workflow_disabled", (path,)))
    wanted = _inputs(shipped("flakybot-rerun.yml").read_text(encoding="utf-8"))
    if lacking := sorted(wanted - _inputs(text)):
        gaps.append(Gap("workflow_inputs", (path, *lacking)))
    if SOURCE_LINE.search(text) and runner_bundle.PATH not in text:
        gaps.append(Gap("workflow_source", (path,)))
    elif SOURCE_LINE.search(text) and runner_bundle.PATH not in repo.git.folder(".github"):
        gaps.append(Gap("workflow_runner", (path, runner_bundle.PATH)))
    own_jobs = () if gaps else rerun_jobs(data)
    if is_a_copy(text):
        read = cache(lambda name: repo.git.file(name, limit=MAX_BYTES))
        with suppress(TooLarge):
            if jobs := drifted(text, copy_ci(repo.git.folder(FOLDER), read, evidence_in(text))):
                gaps.append(Gap("workflow_drift", (path, *jobs)))
    return gaps, own_jobs


def _inputs(workflow: str) -> set[str]:
    try:
        triggers = mapping(load("", workflow.encode()).get("on"))
    except BadInput:
        return set()
    return set(mapping(mapping(triggers.get("workflow_dispatch")).get("inputs")))


def result_gaps(history: History, problems: Iterable[str], no_server: bool = False) -> list[Gap]:
    """Return the gaps in CI's test results.

    `problems` are what could not be read of recent runs.
    """
    runs = sorted(
        (record.run for record in history.index.records.values()),
        key=lambda run: run.origin.finished_at,
    )
    tested = [run for run in runs if run.ran or run.unnamed_passes]
    gaps = [] if tested else [Gap("no_results", ("no server",) * no_server)]
    latest = {run.origin.job: run for run in tested if run.origin.trust != Trust.FORK}
    if dots := sorted(job for job, run in latest.items() if run.unnamed_passes):
        gaps.append(Gap("no_xml", tuple(dots)))
    if unread := unread_jobs(runs, {run.origin.job for run in tested}):
        gaps.append(Gap("nothing_read", unread))
    # One mistake shows in every run, each time with that run's numbers.
    lasting = [one for one in problems if not any(sign in one for sign in _NOTHING_TO_MEND)]
    alike = {re.sub(r"\d+", "", one): one for one in reversed(lasting)}
    commonest = Counter(re.sub(r"\d+", "", one) for one in lasting).most_common(5)
    if commonest:
        gaps.append(Gap("unreadable", tuple(alike[shape] for shape, _ in commonest)))
    return gaps


def unread_jobs(runs: Sequence[Run], with_tests: Collection[str]) -> tuple[str, ...]:
    """Return the jobs that failed lately and have never reported a test.

    `runs` are in the order they finished.
    """
    unread = {
        run.origin.job
        for run in runs
        if run.origin.red
        and run.origin.trust != Trust.FORK
        and run.trouble_kind is not Kind.INFRASTRUCTURE
        and runs[-1].origin.finished_at - run.origin.finished_at < UNREAD_KEEPS
    }
    return tuple(sorted(job for job in unread - set(with_tests) if _may_run_tests(job)))


def _may_run_tests(job: str) -> bool:
    own = job.lower().partition(" (")[0].rpartition(" / ")[2]
    return bool(re.search("test|spec|e2e", own)) or not _OTHER_WORK.search(job.lower())
