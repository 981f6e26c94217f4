"""Read a finished run of a CI system that the bot can reach."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from bot.ci.actions.jobs import has_tests
from bot.ci.provider import CiRun, StillRunning, Thrift
from bot.errors import RetryLater
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.intake.results import record
from bot.store.runs import readings_of
from bot.store.sources import awaited_jobs, note_sources, sources_to_skip
from bot.store.survey import backfilled_rows, count_as_news
from bot.store.tables.repositories import Repository

LOOK_AGAIN = 120  # seconds, while a build runs
LONGEST_BUILD = timedelta(days=2)
NOT_FOUND_WAITS = (30, 120, 600, 1800, 7200, 43200)  # seconds before each new try after a 404
FEW_TRIES = 2  # when waiting holds up the results that did come, or a backfill


def read_workflow_run(
    bot: Bot, repository: Repository, run: int, attempt: int, event: str = "", tries: int = 0
) -> None:
    which = CiRun(provider="actions", id=str(run), attempt=attempt, event=event)
    read_run(bot, repository, which, tries=tries)
    with bot.db.read() as session:
        overtaken = backfilled_rows(session, repository.id, run, attempt)
    if overtaken:  # the backfill read it first, and took it for a run of the past
        with bot.change(repository) as (session, repository):
            count_as_news(session, repository, run, attempt)


def read_build(bot: Bot, repository: Repository, url: str, sha: str) -> None:
    try:
        read_run(bot, repository, CiRun(provider="jenkins", url=url, commit=sha))
    except StillRunning as build:
        # Some pipelines post a status for each stage, and none when the build ends. The id is
        # made from the time, so that all of those wait as one.
        if bot.now() - build.started_at < LONGEST_BUILD:
            turn = int(bot.now().timestamp() // LOOK_AGAIN)
            key = f"read_build:{repository.id}:{build.url}:{sha}:{turn}"
            task = catalog.read_build(url=build.url, sha=sha)
            bot.enqueue(task, repository, id=key, delay=LOOK_AGAIN)


def read_run(
    bot: Bot, repository: Repository, run: CiRun, backfilled: bool = False, tries: int = 0
) -> None:
    """Read and store a run. If GitHub cannot find all of it, try again a few times first."""

    def already(id: str) -> Mapping[int, Sequence[int]]:
        with bot.db.read() as session:
            readings = readings_of(session, repository.id, run.provider, id)
        return {reading.attempt: reading.artifacts for reading in readings}

    @cache
    def awaited() -> set[str]:
        with bot.db.read() as session:
            return awaited_jobs(session, repository.id, bot.now())

    with bot.db.read() as session:
        testless = sources_to_skip(session, repository.id, bot.now())
    thrift = Thrift(now=bot.now(), testless=testless, is_awaited=lambda job: job in awaited())
    if found := bot.ci(repository, run.provider).read(run, already, thrift):
        has_results = any(has_tests(report) for _, report in found.runs)
        most_tries = FEW_TRIES if has_results or backfilled else len(NOT_FOUND_WAITS)
        if found.may_appear and tries < most_tries:
            if backfilled:  # the backfill tries again itself, within its own share of the calls
                raise RetryLater(f"GitHub cannot find all of run {run.id}", NOT_FOUND_WAITS[tries])
            again = catalog.read_workflow_run(
                run=int(run.id), attempt=run.attempt, event=run.event, tries=tries + 1
            )
            bot.enqueue(again, repository, delay=NOT_FOUND_WAITS[tries])
            return
        runs = [(replace(origin, backfilled=backfilled), report) for origin, report in found.runs]
        record(
            bot, repository, found.attempt, runs, found.problems, found.artifact_ids, found.left_out
        )
        if found.sources:
            with bot.change(repository) as (session, _):
                note_sources(session, repository.id, found.sources, bot.now())
