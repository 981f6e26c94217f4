"""The check that can be required in place of the test jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase

from bot.ci.actions.jobs import job_names
from bot.ci.actions.jobs_to_come import jobs_to_come
from bot.ci.actions.runs import is_a_trial
from bot.github.actions_values import WorkflowJob, WorkflowRun
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.excuses.edits import edits_of
from bot.jobs.excuses.rulings import Ruled, note_excused, rule_on
from bot.jobs.excuses.sending import send_check
from bot.jobs.snapshot import Snapshot
from bot.model.runs import Run
from bot.store.checks import LONGEST_WAIT, forget_outdated_checks, unsettled_checks
from bot.store.runs import readings_of
from bot.store.tables.excuses import SentCheck
from bot.store.tables.repositories import Repository
from bot.store.trials import last_verification
from bot.templates import say
from bot.triage.excuses import Ruling

# A `pull_request_target` run is listed under the pull request's head; only GITHUB_SHA is the base.
CHECKED_EVENTS = ("pull_request", "pull_request_target", "merge_group", "push")
FIRST_LOOK = timedelta(minutes=5)
MOST_PULLS = 500  # open ones, newest first, that get the check again when its config changes
_GREEN = ("success", "skipped", "neutral")


@dataclass
class _Jobs:
    """Those of one commit that the config names."""

    ended: int = 0
    waiting: list[str] = field(default_factory=list)
    red: list[Run] = field(default_factory=list)
    stopped: list[tuple[str, str]] = field(default_factory=list)  # with the reason


def is_checked(event: str, branch: str, default_branch: str) -> bool:
    """Return whether a run's commit gets the check: it does until it has landed."""
    return event in CHECKED_EVENTS and (event, branch) != ("push", default_branch)


def update_check(bot: Bot, repository: Repository, head: str, rerun: bool = False) -> None:
    check_excuses(bot, repository, head, rerun)


def has_pending_checks(snapshot: Snapshot) -> bool:
    session, has_check = snapshot.session, snapshot.config.check.jobs
    return bool(has_check and unsettled_checks(session, snapshot.repository.id, snapshot.now))


def queue_pending_checks(bot: Bot, repository: Repository) -> None:
    """Look again at the checks that have been pending for a while, in case an event was lost.

    So too at an open pull request's check, if its name or its jobs have changed since.
    """
    with bot.db.read() as session:
        checks = unsettled_checks(session, repository.id, bot.now())
    outdated = {check.head for check in checks if not check.summary}
    due = {check.head for check in checks if check.summary and bot.now() - check.at >= FIRST_LOOK}
    if outdated:
        due |= outdated & {pull.head for pull in bot.repo(repository).pulls.list(limit=MOST_PULLS)}
        due |= {c.head for c in checks if not c.conclusion and bot.now() - c.at < LONGEST_WAIT}
    for head in sorted(due):
        bot.enqueue(catalog.update_check(head=head), repository)
    if outdated:
        with bot.change(repository) as (session, _):
            forget_outdated_checks(session, repository.id)


def check_excuses(bot: Bot, repository: Repository, head: str, rerun: bool = False) -> bool:
    """Bring a commit's check up to date. Returns whether it excuses every failure so far."""
    if not repository.config.check.jobs:
        return False
    jobs, ruled = _named_jobs(bot, repository, head), Ruled(Ruling(), {})
    if jobs.red:
        is_edited = edits_of(bot, repository, jobs.red[0].origin)
        ruled = rule_on(bot, repository, jobs.red, is_edited)
    is_green = ruled.ruling.is_green and not jobs.stopped
    with bot.db.read() as session:
        trial = last_verification(session, repository.id, commit=head)
    flaky = trial.verification.flaky if trial else []
    jobs.waiting += ["flakybot verify"] if trial and not trial.finished_at else []
    waiting = jobs.waiting if is_green and not flaky else []
    values = {"waiting": waiting, "ruling": ruled.ruling, "stopped": jobs.stopped, "trial": trial}
    links = f"{bot.settings.web_url}/{repository.full_name}"
    summary = say("check", "summary", issues=ruled.issues, links=links, jobs=jobs.ended, **values)
    conclusion = "" if waiting else "success" if is_green and not flaky else "failure"
    sent = SentCheck(
        repository_id=repository.id, head=head, at=bot.now(), conclusion=conclusion, summary=summary
    )
    if not send_check(bot, repository, sent, say("check", "title", **values), rerun):
        return False
    if conclusion == "success":
        note_excused(bot, repository, ruled.ruling)
    return is_green and bool(ruled.ruling.excused)


def _named_jobs(bot: Bot, repository: Repository, head: str) -> _Jobs:
    repo, config, found = bot.repo(repository), repository.config, _Jobs()
    latest: dict[tuple[int, str], WorkflowRun] = {}
    for run in repo.actions.runs(head=head, limit=100):
        if run.event in CHECKED_EVENTS and not is_a_trial(run, config):
            latest.setdefault((run.workflow_id, run.event), run)
    unmatched = dict.fromkeys(config.check.jobs)
    with_named: set[int] = set()  # workflows, whose run for another event will have them too
    unfinished: list[tuple[WorkflowRun, list[WorkflowJob], list[WorkflowJob]]] = []
    for run in sorted(latest.values(), key=lambda run: run.status != "completed"):
        listed = repo.actions.jobs(run.id, run.attempt)
        names = job_names(run, listed)
        named = [job for job in listed if _patterns_for(names[job.id], config.check.jobs)]
        for job in named:
            for pattern in _patterns_for(names[job.id], config.check.jobs):
                unmatched.pop(pattern, None)
        with_named.update(run.workflow_id for _ in named)
        has_passed = {job.conclusion for job in named} == {"success"}
        if run.status == "completed":
            if named:
                _sort_ended(bot, repository, run, [(names[job.id], job) for job in named], found)
        elif running := [names[job.id] for job in named if job.status != "completed"]:
            found.waiting += running
        elif not has_passed and run.workflow_id in with_named:  # it is read when it has ended
            found.waiting.append(run.name)
        else:
            unfinished.append((run, listed, named))
    found.waiting += unmatched
    for run, listed, named in unfinished:
        if found.waiting:  # spare the calls
            break
        # A run lists a job only once those that it needs have ended.
        if (to_come := jobs_to_come(repo, run, listed)) is None:
            found.waiting += [run.name] if named or not listed else []
        elif any(_patterns_for(name, config.check.jobs) for name in to_come):
            found.waiting.append(run.name)
        found.ended += len(named)
    return found


def _patterns_for(name: str, patterns: Sequence[str]) -> list[str]:
    """`test` means `ci / test`, and each job of its matrix, such as `ci / test (3.12)`."""
    parts = name.casefold().split(" / ")
    spellings = [
        " / ".join(parts[a:b])
        for a in range(len(parts))
        for b in range(a + 1, len(parts) + 1)
        if b > 1
    ]
    spellings += [one.partition(" (")[0] for one in spellings]
    return [
        pattern
        for pattern in patterns
        if any(
            one == pattern.casefold() or fnmatchcase(one, pattern.casefold()) for one in spellings
        )
    ]


def _sort_ended(
    bot: Bot,
    repository: Repository,
    run: WorkflowRun,
    named: list[tuple[str, WorkflowJob]],
    found: _Jobs,
) -> None:
    found.ended += len(named)
    if run.conclusion not in _GREEN:
        found.stopped += [(name, "skipped") for name, job in named if job.conclusion == "skipped"]
    if not (red := [(name, job) for name, job in named if job.conclusion not in _GREEN]):
        return
    with bot.db.read() as session:
        readings = readings_of(session, repository.id, "actions", str(run.id))
    if all(reading.attempt != run.attempt for reading in readings):
        found.waiting += [name for name, _ in red]
        return
    with bot.history(repository) as history:
        attempts = (history.runs_of("actions", str(run.id), n + 1) for n in range(run.attempt))
        stored = {one.origin.job: one for runs in attempts for one in runs}
    blocking = [one for one in stored.values() if one.origin.red and not one.origin.optional]
    for name, job in red:
        own = stored.get(name)
        if own and own.origin.red:
            found.red.append(own)
        elif job.conclusion == "failure" and blocking:  # a gate job, which follows these
            found.red += blocking
        else:
            found.stopped.append((name, "cancelled" if job.conclusion == "cancelled" else "unread"))
