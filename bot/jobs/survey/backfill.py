"""Read the runs from before the installation, a few at a time."""

from bot.ci.provider import CiRun
from bot.errors import RetryLater
from bot.github.budget import Need
from bot.github.errors import REFUSALS, GitHubError, NotFound, Uninstalled
from bot.github.repo import Repo
from bot.jobs.context import Bot
from bot.jobs.intake.results import record
from bot.jobs.intake.runs import read_run
from bot.jobs.snapshot import Snapshot
from bot.jobs.survey.past_runs import past_attempts
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill

BATCH = 10  # attempts; then the repository goes to the back of the queue
MOST_TRIES = 8
NOT_FOUND_TRIES = 3  # GitHub sometimes answers 404 for what exists


def past_runs_left(snapshot: Snapshot) -> object:
    state = snapshot.backfill
    if state is None or state.finished_at or snapshot.repository.settings is None:
        return None
    return state.began_at, state.left and len(state.left)


def read_past_runs(bot: Bot, repository: Repository) -> None:
    """Read the next few attempts, for as long as GitHub's limit has calls to spare."""
    with bot.db.read() as session:
        state = session.get_one(Backfill, repository.id)
    repo = bot.repo(repository)
    if state.left is None:
        state = _list(bot, repository, repo)
    for attempt in (state.left or ())[:BATCH]:
        if repo.has_calls_for(Need.PAST):
            _read(bot, repository, attempt)
    with bot.change(repository) as (session, _):
        row = session.get_one(Backfill, repository.id)
        row.finished_at = bot.now() if row.left == () else None
        row.paused = row.paused or not repo.has_calls_for(Need.PAST)


def _list(bot: Bot, repository: Repository, repo: Repo) -> Backfill:
    tries = _count_try(bot, repository)
    try:
        attempts, problem = past_attempts(repo, repository.config, bot.now()), ""
    except REFUSALS as error:
        _retry_if_not_found(error, tries)
        attempts, problem = [], str(error)
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        if state.left is None:
            state.left, state.listed, state.problem = tuple(attempts), len(attempts), problem
            state.tries = 0
    return state


def _read(bot: Bot, repository: Repository, attempt: tuple[int, int]) -> None:
    """Read one attempt. One that keeps failing or killing the worker is dropped, to go on."""
    run, number = attempt
    tries = _count_try(bot, repository)
    trouble = f"given up after {MOST_TRIES} tries" if tries > MOST_TRIES else ""
    try:
        if not trouble:
            which = CiRun(provider="actions", id=str(run), attempt=number, event="listed")
            read_run(bot, repository, which, backfilled=True, tries=tries - 1)
    except Uninstalled:
        raise
    except GitHubError as error:
        _retry_if_not_found(error, tries)
        trouble = str(error)
    if trouble:
        record(bot, repository, ("actions", str(run), number), [], [f"Run {run}: {trouble}"])
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        if state.left:
            state.left, state.tries = tuple(other for other in state.left if other != attempt), 0


def _count_try(bot: Bot, repository: Repository) -> int:
    """Count one more try at the listing, or at the first attempt that is left."""
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        state.tries += 1
    return state.tries


def _retry_if_not_found(error: GitHubError, tries: int) -> None:
    if isinstance(error, NotFound) and tries < NOT_FOUND_TRIES:
        raise RetryLater(str(error)) from error
