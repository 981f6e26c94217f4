"""A pull request's one comment: the failures that are not its fault, and the flakes that it adds.

If only known flakes failed, their jobs are retried.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sqlmodel import Session, select

from bot.ci.changes import Changes
from bot.github.values import Pull
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.excuses.check import check_excuses
from bot.jobs.issues.reproducing import diagnose_command
from bot.jobs.issues.updates import issue_links
from bot.jobs.retries import can_retry, retry_flakes
from bot.jobs.verifications import verification_text
from bot.lifecycle.evidence import is_known_flake
from bot.model.runs import Origin, Run, Trust
from bot.model.standing import State
from bot.store.posts import find_post, want_comment
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.tests import post_of, tests_by_key
from bot.store.trials import last_verification
from bot.templates import render, say
from bot.triage.history import History
from bot.triage.pulls import PullFailure, passing_only_on_retry, sort_failures


@dataclass(frozen=True, slots=True)
class Line:
    """One test in the comment, with every job that it failed in."""

    failed: PullFailure
    origins: list[Origin]
    issue: int | None
    failures: int
    runs: int


def queue_pull_passes(bot: Bot, repository: Repository, runs: Iterable[Run]) -> None:
    """Queue the pass of these runs' pull requests and checks. Runs before the install get none."""
    origins = [
        run.origin
        for run in runs
        if not run.origin.backfilled and run.origin.finished_at >= repository.enrolled_at
    ]
    red = (o for o in origins if o.red and o.trust != Trust.DEFAULT and o.event)
    # A `pull_request_target` run may have tested the base. Its pending check is looked at later.
    checked = (o for o in red if o.head or o.event != "pull_request_target")
    for head in sorted(set(map(_checked_commit, checked))) if repository.config.check.jobs else ():
        bot.enqueue(catalog.update_check(head=head), repository)
    for number in sorted({origin.pull_request for origin in origins if origin.pull_request}):
        bot.enqueue(catalog.update_pull(number=number), repository)


def comment_on_pull(
    bot: Bot, repository: Repository, number: int, get_pull: Callable[[], Pull]
) -> None:
    key = f"pull:{number}"
    with bot.db.read() as session:
        has_comment = find_post(session, repository.id, key) is not None
        trial = last_verification(session, repository.id, number)
    verified = _about_its_tests(bot, repository, get_pull, trial, has_comment) if trial else ""
    in_ci = _about_ci(bot, repository, number, get_pull, has_comment and not verified)
    if repository.config.pull_requests.comment and (verified or in_ci):
        body = "\n\n---\n\n".join(filter(None, (in_ci, verified)))
        with bot.change(repository) as (session, _):
            want_comment(session, repository.id, key, body, on=number)


def _about_its_tests(
    bot: Bot, repository: Repository, pull: Callable[[], Pull], trial: Trial, has_comment: bool
) -> str:
    """Return what its verification found. One that was asked for has a reply of its own."""
    found = trial.verification
    is_news = trial.purpose != "command" and (found.flaky or found.forced)
    if not (is_news or has_comment) or pull().state != "open":
        return ""
    links = issue_links(bot, repository)
    with bot.db.read() as session:  # a forced push may have gone back to an earlier commit
        own = last_verification(session, repository.id, pull().number, pull().head)
    if own and (has_comment or own.id == trial.id):
        return verification_text(own, links)
    return say("verification", "not_tried", head=pull().head, links=links) if has_comment else ""


def _about_ci(
    bot: Bot,
    repository: Repository,
    number: int,
    get_pull: Callable[[], Pull],
    has_comment: bool,
) -> str:
    """Return what to say of its CI runs, and retry the jobs that only known flakes made red."""
    with bot.history(repository) as history, bot.db.read() as session:
        runs = _latest_runs(session, repository, history, number)
        failing = {failure.test for run in runs for failure in run.failures}
        tests = tests_by_key(session, repository.id, failing)
        known = {
            key: test.record.signatures
            for key, test in tests.items()
            if is_known_flake(test.standing)
        }
        found = sort_failures(history, runs, known)
        unsteady = [
            failed
            for failed in passing_only_on_retry(history, runs)
            if failed.failure.test not in known
        ]
        if not runs or not (found.any_known or unsteady or has_comment):
            return ""
        lines = {
            sort: _lines(session, getattr(found, sort), tests)
            for sort in ("flakes", "fallout", "on_default", "outage", "new")
        }
    newest, pull = runs[-1].origin, get_pull()
    # An upload may name only a merge commit, which cannot be compared with the head.
    comparable = newest.head or newest.provider == "actions"
    if pull.state != "open" or (comparable and _head_of(newest) != pull.head):
        return ""
    is_excused = bool(found.flakes) and check_excuses(bot, repository, _checked_commit(newest))
    retried = [] if is_excused else retry_flakes(bot, repository, found)
    changes = Changes(bot.repo(repository).git)
    unsteady = [
        failed for failed in unsteady if changes.added(failed.failure, pull.base, pull.head)
    ]
    if not (found.any_known or unsteady or has_comment):
        return ""
    first = unsteady[0].failure if unsteady else None
    return render(
        "pull_comment",
        **lines,
        found=found,
        head=_head_of(newest),
        unsteady=unsteady,
        diagnose=first and diagnose_command(first.case, first.framework, first.package),
        retried=retried,
        excused_by=repository.config.check.name if is_excused else "",
        ejected=any(
            failed.origin.in_queue for failed in (*found.flakes, *found.on_default, *found.outage)
        ),
        can_retry=can_retry(newest),
        links=issue_links(bot, repository),
    )


def _head_of(origin: Origin) -> str:
    return origin.head or origin.commit


def _checked_commit(origin: Origin) -> str:
    """The one that GitHub shows the run's checks on."""
    return origin.commit if origin.in_queue else _head_of(origin)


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


def _lines(session: Session, failures: Sequence[PullFailure], tests: dict[str, Test]) -> list[Line]:
    lines: dict[str, Line] = {}
    for failed in failures:
        key = failed.failure.test
        if key not in lines:
            test = tests.get(key)
            post = post_of(session, test) if test and test.state != State.FIXED else None
            rate = (
                (test.record.failures, test.record.runs)
                if test and not test.record.is_breakage
                else (0, 0)
            )
            lines[key] = Line(failed, [], post.number if post else None, *rate)
        lines[key].origins.append(failed.origin)
    return list(lines.values())
