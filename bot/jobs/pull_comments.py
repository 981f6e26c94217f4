"""Tell a pull request which of its failures are not its fault, and retry those that are flakes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlmodel import Session, select

from bot.ci.jenkins.reruns import rebuild
from bot.ci.jenkins.server import Jenkins, Refused
from bot.github.errors import Forbidden, Gone, NotFound, Rejected
from bot.jobs.context import Bot
from bot.jobs.dispatch import DryRun, job
from bot.jobs.issues.updates import setting_of
from bot.lifecycle.machine import OPEN
from bot.model.runs import Origin, Run
from bot.model.standing import State
from bot.queue.tasks import Lane
from bot.store.posts import find_post, want_comment
from bot.store.tables.repositories import Repository
from bot.store.tables.retries import Rebuild
from bot.store.tables.runs import RunRow
from bot.store.tables.tests import Test
from bot.store.tests import post_of, tests_by_key
from bot.templates import render
from bot.triage.history import History
from bot.triage.pulls import Failed, SortedFailures, sort_failures

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Line:
    """One test in the comment, with every job that it failed in."""

    failed: Failed
    origins: list[Origin]
    issue: int | None
    failures: int
    runs: int


def note_pulls(bot: Bot, repository: Repository, runs: Iterable[Run]) -> None:
    """Queue a look at each pull request that these runs belong to, unless they are old news."""
    runs = (run for run in runs if not run.origin.backfilled)
    recent = (run.origin for run in runs if run.origin.finished_at >= repository.enrolled_at)
    for number in sorted({origin.pull_request for origin in recent if origin.pull_request}):
        bot.then("note-pull", repository, number=number)


@job("note-pull", Lane.DECIDE)
def note_pull(bot: Bot, repository: Repository, number: int) -> None:
    key, wishes = f"pull:{number}", repository.config.pull_requests
    with bot.history(repository) as history, bot.db.read() as session:
        runs = _latest_runs(session, repository, history, number)
        failing = {failure.test for run in runs for failure in run.failures}
        tests = tests_by_key(session, repository.id, failing)
        known = {key: test.record.signatures for key, test in tests.items() if _is_known(test)}
        found = sort_failures(history, runs, known)
        if not runs or not (found.any_known or find_post(session, repository.id, key)):
            return
        lines = {
            sort: _lines(session, getattr(found, sort), tests)
            for sort in ("flakes", "fallout", "on_default", "outage", "new")
        }
    newest = runs[-1].origin
    try:
        pull = bot.repo(repository).pulls.get(number)
    except (NotFound, Gone):
        return
    # An upload may name only a merge commit, which cannot be compared with the head.
    comparable = newest.head or newest.provider == "actions"
    if pull.state != "open" or (comparable and _head_of(newest) != pull.head):
        return
    retrying = wishes.retry and found.only_flakes and _retry(bot, repository, found)
    if wishes.comment:
        body = render(
            "pull_note",
            **lines,
            found=found,
            head=_head_of(newest),
            retrying=retrying,
            can_retry=newest.provider in ("actions", "jenkins"),
            setting=setting_of(bot, repository),
        )
        with bot.change(repository) as (session, _):
            want_comment(session, repository.id, key, body, on=number)
        bot.then("publish", repository)


def _is_known(test: Test) -> bool:
    return test.standing.flaky and test.state in {*OPEN, State.IGNORED}


def _head_of(origin: Origin) -> str:
    return origin.head or origin.commit


def _latest_runs(
    session: Session, repository: Repository, history: History, number: int
) -> list[Run]:
    """Every attempt at the pull request's newest head, oldest first."""
    attempts = select(RunRow.provider, RunRow.run, RunRow.attempt).distinct()
    attempts = attempts.filter_by(repository_id=repository.id, pull_request=number)
    runs = [run for attempt in session.exec(attempts) for run in history.runs_of(*attempt)]
    runs = [run for run in runs if run.origin.pull_request == number]
    runs.sort(key=lambda run: (run.origin.started_at or run.origin.finished_at, run.origin.attempt))
    return [run for run in runs if _head_of(run.origin) == _head_of(runs[-1].origin)]


def _lines(session: Session, failures: Sequence[Failed], tests: dict[str, Test]) -> list[Line]:
    lines: dict[str, Line] = {}
    for failed in failures:
        key = failed.failure.test
        if key not in lines:
            test = tests.get(key)
            post = post_of(session, test) if test and test.state != State.FIXED else None
            rate = (test.record.failures, test.record.runs) if test else (0, 0)
            lines[key] = Line(failed, [], post.number if post else None, *rate)
        lines[key].origins.append(failed.origin)
    return list(lines.values())


def _retry(bot: Bot, repository: Repository, found: SortedFailures) -> bool:
    """Only a first attempt is retried, so none is retried twice. Its results are stored by now."""
    origins = {(one.origin.provider, one.origin.run): one.origin for one in found.flakes}.values()
    ways = {"actions": _rerun_failed_jobs, "jenkins": _rebuild}
    if not all(origin.attempt == 1 and origin.provider in ways for origin in origins):
        return False
    try:
        for origin in origins:
            ways[origin.provider](bot, repository, origin)
    except DryRun as write:
        log.info("dry run: would %s", write)
    except (Forbidden, Rejected, NotFound, Refused) as error:
        log.warning("A flaky run of %s could not be retried: %s", repository.full_name, error)
        return False
    return True


def _rerun_failed_jobs(bot: Bot, repository: Repository, origin: Origin) -> None:
    actions = bot.repo(repository).actions
    if actions.run(int(origin.run)).attempt == origin.attempt:
        actions.rerun_failed(int(origin.run))


def _rebuild(bot: Bot, repository: Repository, origin: Origin) -> None:
    if repository.config.dry_run:
        raise DryRun(f"rebuild {origin.url}")
    jenkins = Jenkins.listed(bot.settings, origin.url)
    if jenkins is None:
        raise Refused(f"{origin.url} is no longer on a server of FLAKYBOT_JENKINS")
    with bot.change(repository) as (session, _):
        if session.get(Rebuild, (repository.id, origin.run)):
            return
        session.add(Rebuild(repository_id=repository.id, run=origin.run))
    with jenkins:
        rebuild(jenkins, jenkins.place(origin.url))
