"""Store runs from any CI system, and trust a fork's runs once its pull request is merged."""

import logging
from collections.abc import Sequence
from functools import partial

from sqlmodel import Session

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.skips.green_runs import count_xfails
from bot.model.frameworks import framework_named
from bot.model.results import Report
from bot.model.runs import Origin, Run, Trust
from bot.store.runs import add_run, note_reading, trust_pull
from bot.store.tables.repositories import Repository
from bot.store.tests import add_alias, find_test, methods_like, twins_of
from bot.triage.facts import order_of, to_run

log = logging.getLogger(__name__)


def record(
    bot: Bot,
    repository: Repository,
    attempt: tuple[str, str, int],
    reports: Sequence[tuple[Origin, Report]],
    problems: Sequence[str] = (),
    artifacts: Sequence[int] = (),
) -> int:
    """Store the jobs of one (provider, run, attempt), start triage, and count the new ones."""
    runs = [(to_run(origin, report), report) for origin, report in reports]
    added = 0
    with bot.change(repository) as (session, repository):
        for run, report in runs:
            if add_run(session, repository, run, partial(order_of, report)):
                _learn_spellings(session, repository, run)
                count_xfails(session, repository, run.origin, report, bot.now())
                repository.last_result_at = bot.now()
                added += 1
        note_reading(session, repository.id, attempt, bot.now(), problems, artifacts)
    for problem in problems:
        log.warning("%s run %s, attempt %s: %s", *attempt, problem)
    if runs:
        bot.enqueue(catalog.review(), repository)
    return added


def _learn_spellings(session: Session, repository: Repository, run: Run) -> None:
    """Add aliases for known tests that a job in another folder spells with more or less path."""
    if run.origin.trust == Trust.FORK:
        return
    dumped = {
        one.test
        for one in run.failures
        if one.died and framework_named(one.framework).dump_hides_class
    }
    for key in list(dict.fromkeys(failure.test for failure in run.failures))[:50]:
        if find_test(session, repository.id, key) is None:
            twins = twins_of(session, repository.id, key)
            if not twins and key in dumped:
                twins = methods_like(session, repository.id, key)
            if len(twins) == 1 and twins[0].key not in run.ran:
                add_alias(session, repository, twins[0], key)


def trust_merged_pull(bot: Bot, repository: Repository, number: int) -> None:
    with bot.change(repository) as (session, repository):
        trust_pull(session, repository, number, bot.now())
    bot.enqueue(catalog.review(), repository)
