"""`retry`: run a pull request's failed jobs again, on Actions and on Jenkins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.ci.jenkins.addresses import server_of
from bot.ci.jenkins.reruns import rebuild
from bot.ci.jenkins.server import Jenkins, Refused
from bot.errors import RetryLater
from bot.github.actions_values import Job, WorkflowRun
from bot.github.errors import Forbidden, Rejected
from bot.github.values import Pull, Status
from bot.grammar import Command
from bot.jobs.commands.comment import Asked, Refusal, jobs_meant, reply
from bot.jobs.intake.jenkins import read_jenkins
from bot.jobs.intake.runs import ingest
from bot.store.tables.commands import Part

RED = ("failure", "timed_out", "cancelled", "error")
MOST_RUNS = 20


@dataclass(frozen=True)
class Check:
    """A job of a workflow run, or a status that points at a Jenkins build."""

    name: str
    red: bool
    running: bool
    url: str
    run: WorkflowRun | None = None
    job: Job | None = None


@dataclass(frozen=True)
class Outcome:
    checks: Sequence[Check]
    how: str  # started, running, unknown or refused
    why: str = ""


def retry(asked: Asked, command: Command) -> Part:
    pull = asked.pull
    if pull is None or pull.state != "open":
        raise Refusal("retry_where")
    checks = [*_on_actions(asked, pull), *_on_jenkins(asked, pull)]
    chosen = [check for name in command.names if checks for check in _named(name, checks)]
    chosen = chosen or [check for check in checks if check.red]
    if not chosen:
        running = any(check.running for check in checks)
        raise Refusal("nothing_to_retry", head=pull.head, known=bool(checks), running=running)
    groups: dict[int | str, list[Check]] = {}
    for check in dict.fromkeys(chosen):
        groups.setdefault(check.run.id if check.run else _build_of(asked, check), []).append(check)
    outcomes = [
        outcome
        for group in groups.values()
        for outcome in _start(asked, pull, group, [c for c in checks if c.run == group[0].run])
    ]
    return reply("retried", outcomes=outcomes)


def _named(name: str, checks: Sequence[Check]) -> list[Check]:
    """Where a name fits several, the red ones."""
    names = jobs_meant(name, [check.name for check in checks])
    meant = [check for check in checks if check.name in names]
    if len(meant) > 1 and not any(check.red for check in meant):
        raise Refusal("ambiguous_job", name=name, jobs=names)
    return [check for check in meant if check.red] or meant


def _on_actions(asked: Asked, pull: Pull) -> Iterator[Check]:
    # Anyone can open a pull request from one of the repository's own branches, so its author
    # does not get to repeat what a push to that branch started.
    events = {"pull_request", *(("push", "pull_request_target") if asked.may_write else ())}
    latest: dict[tuple[int, str], WorkflowRun] = {}
    for run in asked.repo.actions.runs(head=pull.head, limit=100):
        is_its = (run.head_repo_id, run.head_branch) == (pull.head_repo_id, pull.head_branch)
        # To re-run one that waits for approval would be to approve it.
        if is_its and run.event in events and run.conclusion != "action_required":
            latest.setdefault((run.workflow_id, run.event), run)
    for run in sorted(latest.values(), key=lambda run: run.conclusion not in RED)[:MOST_RUNS]:
        workflow, running = PurePosixPath(run.path).stem or run.name, run.status != "completed"
        jobs = asked.repo.actions.jobs(run.id, run.attempt)
        for job in jobs:
            yield Check(
                f"{workflow} / {job.name}", job.conclusion in RED, running, run.url, run, job
            )
        if not jobs:
            yield Check(workflow, run.conclusion in RED, running, run.url, run)


def _on_jenkins(asked: Asked, pull: Pull) -> Iterator[Check]:
    if not asked.bot.settings.jenkins:
        return
    latest: dict[str, Status] = {}
    for status in asked.repo.git.statuses(pull.head):
        latest.setdefault(status.context, status)
    for name, status in latest.items():
        if server_of(status.target_url, asked.bot.settings.jenkins):
            yield Check(name, status.state in RED, status.state == "pending", status.target_url)


def _build_of(asked: Asked, check: Check) -> str:
    """A pipeline may post a status for each stage, all of one build."""
    with _server(asked, check) as jenkins:
        try:
            return jenkins.url(jenkins.place(check.url))
        except Refused:
            return check.url


def _server(asked: Asked, check: Check) -> Jenkins:
    jenkins = Jenkins.listed(asked.bot.settings, check.url)
    assert jenkins
    return jenkins


def _start(asked: Asked, pull: Pull, group: list[Check], beside: list[Check]) -> list[Outcome]:
    if any(check.running for check in group):
        return [Outcome(group, "running")]
    try:
        if run := group[0].run:
            return _rerun(asked, run, group, [check for check in beside if check.red])
        return [_rebuild(asked, pull, group)]
    except (Forbidden, Rejected, Refused) as error:
        return [Outcome(group, "refused", str(error))]


def _rerun(asked: Asked, run: WorkflowRun, group: list[Check], red: list[Check]) -> list[Outcome]:
    """GitHub re-runs either one job of a run or all that failed, and then no more until it ends."""
    # A re-run can take the attempt's artifacts with it.
    ingest(asked.bot, asked.repository, run.id, run.attempt, run.event)
    first, actions = group[0], asked.repo.actions
    if first.job and group != red and sum(check.red for check in group) < 2:
        actions.rerun_job(first.job.id)
        started = [first]
    else:
        actions.rerun_failed(run.id)
        started = red
    waiting = [check for check in group if check not in started]
    return [Outcome(started, "started"), *([Outcome(waiting, "running")] if waiting else [])]


def _rebuild(asked: Asked, pull: Pull, group: list[Check]) -> Outcome:
    read_jenkins(asked.bot, asked.repository, group[0].url, pull.head)
    with _server(asked, group[0]) as jenkins:
        try:
            rebuild(jenkins, jenkins.place(group[0].url))
        except RetryLater as error:  # it may have started, and a second build costs hours
            return Outcome(group, "unknown", str(error))
    return Outcome(group, "started")
