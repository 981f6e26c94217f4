"""Try the tests that a pull request adds or edits, in one trial for each push."""

import json
import logging
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import accumulate

from sqlmodel import Session

from bot.ci.pull_sources import changed_tests_limited
from bot.github.errors import Gone, NotFound, Rejected, TooLarge
from bot.github.repo import Repo
from bot.github.values import Pull
from bot.jobs.context import Bot
from bot.jobs.issues.text import IssueLinks
from bot.jobs.source import CommitSource
from bot.jobs.trials.plan import has_copy, labels_of
from bot.markers.changed_tests import ChangedTests, worth_reading
from bot.model.names import key_of
from bot.model.runs import Trust
from bot.model.sent_fields import MAX_ID, MAX_NAMED
from bot.model.trials import MAX_REQUEST, ChangedTest, Request
from bot.store.shared import shared
from bot.store.tables.repositories import Repository
from bot.store.tables.trials import ForVerification, Trial
from bot.store.trials import (
    find_trial,
    latest_by_job,
    minutes_today,
    verification_key,
)
from bot.templates import say
from bot.triage.places import platform_of
from bot.triage.statistics import upper_bound

log = logging.getLogger(__name__)

PURPOSE = "verify"  # of those that nobody asked for
MOST_FILES = 60  # each costs two calls to GitHub


def verify_pull(bot: Bot, repository: Repository, pull: Pull) -> None:
    config = repository.config
    if not config.verify.pull_requests or pull.state != "open":
        return
    if pull.author == bot.github.identity().login or (pull.from_fork and not config.probes.forks):
        return
    with bot.db.read() as session:
        if find_trial(session, repository.id, verification_key(pull.number, pull.head)):
            return
    try:
        _start_unasked(bot, repository, pull)
    except (NotFound, Gone, Rejected, TooLarge) as error:
        log.warning("#%d of %s cannot be verified: %s", pull.number, repository.full_name, error)


def _start_unasked(bot: Bot, repository: Repository, pull: Pull) -> None:
    changed = changed_in(bot.repo(repository), pull)
    if not changed.tests or not bot.ci(repository).can_run_trials():
        return
    with bot.change(repository) as (session, repository):
        used = minutes_today(session, repository.id, bot.now(), [PURPOSE])
        if used >= repository.config.verify.minutes_per_day:
            log.warning("%s has used up verify.minutes_per_day", repository.full_name)
            return
        order_verification(bot, session, repository, pull, changed)


def changed_in(repo: Repo, pull: Pull) -> ChangedTests:
    if not (paths := worth_reading(repo.git.changed_paths(pull.base, pull.head))):
        return ChangedTests()
    base = repo.git.merge_base(pull.base, pull.head)
    changed = changed_tests_limited(
        CommitSource(repo, pull.head), paths[:MOST_FILES], lambda p: repo.git.file(p, base) or b""
    )
    if paths[MOST_FILES:]:
        changed.unread.append(f"only the first {MOST_FILES} of {len(paths)} test files are read")
    return changed


def order_verification(
    bot: Bot,
    session: Session,
    repository: Repository,
    pull: Pull,
    changed: ChangedTests,
    comment: int | None = None,
) -> Trial:
    """One for each push, and for each comment that asks. Needs `Bot.change`."""
    key = verification_key(pull.number, pull.head, comment)
    if known := find_trial(session, repository.id, key):
        return known
    config, sent = repository.config, _as_many_as_fit(changed.tests)
    frameworks, job = {one.framework for one in sent}, _job_for(session, repository, sent)
    kind = ForVerification(
        pull=pull.number,
        comment=comment,
        left_out=tuple(test.test[:MAX_ID] for test in changed.tests if test not in sent),
        unread=tuple(changed.unread),
    )
    trial = Trial(
        repository_id=repository.id,
        test_id=None,
        key=key,
        kind=kind,
        purpose=kind.purpose,
        commit=pull.head,
        trust=Trust.FORK if pull.from_fork else Trust.BRANCH,
        job=job,
        labels=labels_of(session, repository, job, ()),
        request=Request(
            secrets.token_hex(12),
            pull.head,
            changed.tests[0].test[:MAX_ID],
            framework=frameworks.pop() if len(frameworks) == 1 else "",
            runs=0,
            seconds=config.verify.seconds,
            verify=sent,
        ),
        workflow=config.rerun.jenkins_job or config.rerun.workflow,
        on_jenkins=bool(config.rerun.jenkins_job),
        ordered_at=bot.now(),
    )
    session.add(trial)
    session.flush()
    return trial


def verification_text(trial: Trial, links: IssueLinks) -> str:
    result = trial.verification
    missed = upper_bound(0, result.fewest_runs) if result.passed else None
    return say("verification", "told", trial=trial, result=result, missed=missed, links=links)


def _as_many_as_fit(tests: Sequence[ChangedTest]) -> tuple[ChangedTest, ...]:
    short = [one for one in tests if max(map(len, (one.test, one.file, one.pattern))) <= MAX_ID]
    sizes = accumulate(len(json.dumps(asdict(one))) for one in short)
    fitting = (one for one, size in zip(short, sizes, strict=True) if size < MAX_REQUEST / 2)
    return tuple(fitting)[:MAX_NAMED]


def _job_for(session: Session, repository: Repository, tests: Sequence[ChangedTest]) -> str:
    """The CI job that runs the nearest tests. Of equals, one on Linux, where runs are cheapest."""
    wanted = _packages(key_of(one.test) for one in tests)
    rows = latest_by_job(session, repository.id, pulls_too=True)
    rows = [row for row in rows if has_copy(session, repository, row.job)]
    nearness = {
        suite: len(wanted & _packages(shared(session, suite)))
        for suite in {row.ran_id for row in rows}
    }
    rows.sort(key=lambda row: (-nearness[row.ran_id], platform_of(row.facts.origin) != "linux"))
    return rows[0].job if rows else ""


def _packages(keys: Iterable[str]) -> set[tuple[str, ...]]:
    """Each class, module and folder that holds one of these tests. The empty one holds any."""
    groups = {tuple(key.split(".")[:-1]) for key in keys}
    return {group[:length] for group in groups for length in range(len(group) + 1)}
