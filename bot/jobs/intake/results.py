"""Store the runs of any CI system."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from bot.jobs.context import Bot
from bot.jobs.intake.spellings import follow_into_packages, learn_spellings, packages_of
from bot.jobs.skips.green_runs import StandsFor, count_xfails
from bot.model.results import Report
from bot.model.runs import Origin
from bot.store.runs import add_run, note_reading
from bot.store.same_job import join_uploads
from bot.store.skips import xfailed_tests
from bot.store.tables.repositories import Repository
from bot.triage.facts import order_of, to_run
from bot.triage.packages import Packages

log = logging.getLogger(__name__)


def record(
    bot: Bot,
    repository: Repository,
    attempt: tuple[str, str, int],
    reports: Sequence[tuple[Origin, Report]],
    problems: Sequence[str] = (),
    artifacts: Sequence[int] = (),
    left_out: int = 0,
) -> int:
    """Store the jobs of one (provider, run, attempt), and count the new ones."""
    packages = packages_of(bot, repository) if reports else Packages(())
    reports = [(origin, packages.qualify(report, origin.job)) for origin, report in reports]
    runs = [(to_run(origin, report), report) for origin, report in reports]
    new = []
    with (
        _job_matcher(bot, repository) as stands_for,
        bot.change(repository) as (session, repository),
    ):
        for run, report in runs:
            if add_run(session, repository, run, partial(order_of, report)):
                follow_into_packages(session, repository, run, report)
                learn_spellings(session, repository, run, packages)
                new.append((run, report))
                repository.last_result_at = bot.now()
        twice = join_uploads(session, repository, attempt) if new else set()
        for run, report in new:
            if run.origin.identity not in twice:
                count_xfails(session, repository, run, report, stands_for, bot.now())
        note_reading(session, repository.id, attempt, bot.now(), problems, artifacts, left_out)
    for problem in problems:
        log.warning("%s run %s, attempt %s: %s", *attempt, problem)
    return len(new)


@contextmanager
def _job_matcher(bot: Bot, repository: Repository) -> Iterator[StandsFor]:
    """Yield a test of whether one job stands for others. Lock the history only if needed."""
    with bot.db.read() as session:
        is_needed = bool(xfailed_tests(session, repository.id))
    if is_needed:
        with bot.history(repository) as history:
            yield history.stands_for
    else:
        yield lambda job, jobs: job in jobs
