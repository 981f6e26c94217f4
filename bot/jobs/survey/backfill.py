"""Read the runs from before the installation, a few at a time."""

from bot.ci.provider import CiRun
from bot.github.budget import Need
from bot.github.errors import REFUSALS, GitHubError, RateLimited, Uninstalled
from bot.github.repo import Repo
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.intake.results import record
from bot.jobs.intake.runs import read_run
from bot.jobs.survey.past_runs import past_attempts
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill

BATCH = 10  # attempts; then the repository goes to the back of the queue
PAUSE = 15 * 60
MOST_TRIES = 8


def backfill(bot: Bot, repository: Repository) -> None:
    with bot.db.read() as session:
        state = session.get(Backfill, repository.id)
    if state is None or state.finished_at:
        return
    repo = bot.repo(repository)
    try:
        repo.info()  # its reply says how many requests are left
        if state.left is None and repo.has_calls_for(Need.PAST):
            state = _list(bot, repository, repo)
        for attempt in (state.left or ())[:BATCH]:
            if not repo.has_calls_for(Need.PAST):
                break
            state = _read(bot, repository, attempt)
    except RateLimited as limit:
        _go_on(bot, repository, state, max(limit.seconds, 60))
        return
    if state.left == ():
        # Before `finished_at` is set, so that a crash cannot lose it.
        bot.enqueue(catalog.survey(anew=True), repository)
        with bot.change(repository) as (session, _):
            session.get_one(Backfill, repository.id).finished_at = bot.now()
    elif repo.has_calls_for(Need.PAST):
        _go_on(bot, repository, state, 0)
    else:
        bot.enqueue(catalog.survey(anew=True), repository, id=f"{_name(state)}:paused")
        _go_on(bot, repository, state, PAUSE)


def _list(bot: Bot, repository: Repository, repo: Repo) -> Backfill:
    try:
        attempts, problem = past_attempts(repo, repository.config, bot.now()), ""
    except REFUSALS as error:
        attempts, problem = [], str(error)
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        if state.left is None:
            state.left, state.listed, state.problem = tuple(attempts), len(attempts), problem
    return state


def _read(bot: Bot, repository: Repository, attempt: tuple[int, int]) -> Backfill:
    """Read one attempt. One that keeps failing or killing the worker is dropped, to go on."""
    run, number = attempt
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        state.tries += 1
    trouble = f"given up after {MOST_TRIES} tries" if state.tries > MOST_TRIES else ""
    try:
        if not trouble:
            which = CiRun(provider="actions", id=str(run), attempt=number, event="listed")
            read_run(bot, repository, which, backfilled=True)
    except Uninstalled:
        raise
    except GitHubError as error:
        trouble = str(error)
    if trouble:
        record(bot, repository, ("actions", str(run), number), [], [f"Run {run}: {trouble}"])
    with bot.change(repository) as (session, _):
        state = session.get_one(Backfill, repository.id)
        if state.left:
            state.left, state.tries = tuple(one for one in state.left if one != attempt), 0
    return state


def _go_on(bot: Bot, repository: Repository, state: Backfill, delay: float) -> None:
    """Queue the next batch, under an id that makes the timer's task and this one a single task."""
    moment = int((bot.now().timestamp() + delay) // delay) if delay else 0
    id = f"{_name(state)}:{len(state.left or ())}:{moment}"
    bot.enqueue(catalog.backfill(), repository, id=id, delay=delay)


def _name(state: Backfill) -> str:
    return f"backfill:{state.repository_id}:{state.began_at.timestamp():.0f}"
