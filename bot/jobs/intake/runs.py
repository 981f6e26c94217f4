"""Read a finished workflow run."""

from dataclasses import replace

from bot.ci.actions.attempts import collect
from bot.github.errors import Gone, NotFound
from bot.github.values import RepoInfo
from bot.jobs.context import Bot
from bot.jobs.dispatch import job
from bot.jobs.intake.results import record
from bot.jobs.trials.venues import is_rerun_workflow
from bot.queue.tasks import Lane
from bot.store.onboarding import backfilled_rows, count_as_news
from bot.store.runs import readings_of
from bot.store.tables.repositories import Repository


@job("ingest", Lane.FETCH)
def ingest(bot: Bot, repository: Repository, run: int, attempt: int, event: str = "") -> None:
    """`event` is what started the run. Where that is known, it saves a request."""
    read_attempt(bot, repository, run, attempt, event)
    with bot.db.read() as session:
        overtaken = backfilled_rows(session, repository.id, run, attempt)
    if overtaken:
        with bot.change(repository) as (session, repository):
            count_as_news(session, repository, run, attempt)
        bot.then("review", repository)


def read_attempt(
    bot: Bot, repository: Repository, run: int, attempt: int, event: str, backfilled: bool = False
) -> None:
    with bot.db.read() as session:
        readings = readings_of(session, repository.id, "actions", str(run))
    if any(reading.attempt == attempt for reading in readings):
        if repository.reviewed < repository.revision:  # an earlier try may have died before asking
            bot.then("review", repository)
        return
    info = RepoInfo(
        id=repository.id, full_name=repository.full_name, default_branch=repository.default_branch
    )
    which = ("actions", str(run), attempt)
    try:
        repo = bot.repo(repository)
        if event in ("", "workflow_dispatch") and is_rerun_workflow(
            repo.actions.run(run), repository
        ):
            record(bot, repository, which, [])  # its failures were asked for, and are no CI run's
            return
        found = collect(
            repo,
            info,
            run,
            attempt,
            seed_patterns=repository.config.seeds,
            seen_artifacts={artifact for reading in readings for artifact in reading.artifacts},
        )
    except (NotFound, Gone) as error:
        record(bot, repository, which, [], [f"the run is gone: {error}"])
        return
    runs = [(replace(origin, backfilled=backfilled), report) for origin, report in found.runs]
    record(bot, repository, which, runs, found.problems, list(found.artifact_ids))
