"""Read what is new on GitHub, run the server's jobs until none is due, and say what happened."""

import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from sqlmodel import func, select

from bot.errors import BadInput
from bot.github.actions_values import WorkflowRun
from bot.github.errors import GitHubError
from bot.github.one_token import NO_INSTALLATION, OneToken
from bot.github.values import RepoInfo
from bot.jobs import repositories
from bot.jobs.context import Bot, utc_now
from bot.jobs.dispatch import perform
from bot.jobs.timers import wake_changed, wake_scheduled
from bot.logs import about, cause
from bot.queue.attempts import is_transient
from bot.queue.timing import Timing
from bot.settings import Settings
from bot.store.pages import active_repositories
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.sync import files
from bot.sync.news import News
from bot.sync.queue import FileQueue

log = logging.getLogger(__name__)

LONGEST = timedelta(minutes=20)  # then no job is begun; the workflow stops its step after 25
MOST_WAITED = 45  # seconds in all, for retries and delayed jobs. A runner is paid by the minute


@dataclass(frozen=True)
class Write:
    what: str  # as in "open issue 'Flaky test: test_a'"
    error: str = ""  # GitHub's answer, if it refused


@dataclass(frozen=True)
class Problem:
    work: str
    error: str
    is_lasting: bool  # trying again is not likely to help


@dataclass
class Outcome:
    writes: list[Write] = field(default_factory=list)
    problems: dict[str, Problem] = field(default_factory=dict)  # by task, unless a retry worked
    jobs_read: int = 0  # of CI, with results
    waiting: int = 0  # jobs that are left for the next sync


class SyncBot(Bot):
    """A bot for one repository, with a token in place of the App and its state in one folder."""

    polls = True
    queue: FileQueue

    def __init__(
        self, settings: Settings, github: OneToken, now: Callable[[], datetime] = utc_now
    ) -> None:
        database = files.open_database(settings.data_dir)
        super().__init__(settings, database, FileQueue(settings.data_dir, now, Timing()), now)
        self._github, self.outcome = github, Outcome()
        github.report_refused_writes(self._note_refusal)

    def _before_write(self, repository: Repository, what: str) -> None:
        super()._before_write(repository, what)
        log.info("Asking GitHub to %s", what)
        self.outcome.writes.append(Write(what))

    def _note_refusal(self, error: Exception) -> None:
        if self.outcome.writes:
            self.outcome.writes[-1] = replace(self.outcome.writes[-1], error=cause(error))


@contextmanager
def only_sync_in(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other syncs out of it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"{folder} cannot be the data folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another sync is using {folder}") from None
        yield
    finally:
        os.close(handle)


def sync(bot: SyncBot, info: RepoInfo, announced: WorkflowRun | None = None) -> Repository:
    """Do all that is due. `announced` is the run whose end started this sync, if one did."""
    with bot.db.read() as session:
        known = session.get(Repository, info.id)
    repository = _enrol(bot, info, is_new=known is None)
    before = _count_results(bot)
    if repository.active:
        news = News(bot, repository, bot.settings.data_dir)
        _attempt(bot, "list pushes", partial(news.of_pushes, known.head if known else ""))
        _attempt(bot, "list runs", partial(news.of_runs, announced))
        if _attempt(bot, "list issues", news.of_issues) is None:  # commands need the bot's issues
            _attempt(bot, "list comments", news.of_comments)
        _run_jobs(bot)
    bot.outcome.jobs_read = _count_results(bot) - before
    with bot.db.read() as session:
        return session.get_one(Repository, info.id)


def _count_results(bot: Bot) -> int:
    """Return a number that each stored CI job raises by one, and that pruning does not lower."""
    with bot.db.read() as session:
        return session.exec(select(func.max(RunRow.id))).one() or 0


def _enrol(bot: Bot, info: RepoInfo, is_new: bool) -> Repository:
    """Store the repository and its config as they are now."""
    with bot.db.read() as session:
        for other in active_repositories(session):
            if other.id != info.id or other.installation != NO_INSTALLATION:
                whose = "a server" if other.installation else other.full_name
                raise BadInput(f"{bot.settings.data_dir} holds the data of {whose}; name another")
    repository = repositories.enrol(bot, NO_INSTALLATION, info, backfill=is_new)
    repositories.follow_default_branch(bot, repository)
    with bot.db.read() as session:
        return session.get_one(Repository, info.id)


def _run_jobs(bot: SyncBot) -> None:
    deadline, may_wait = bot.now() + LONGEST, float(MOST_WAITED)
    wake_scheduled(bot)
    while bot.now() < deadline:
        if (attempt := bot.queue.take()) is not None:
            task = attempt.task
            error = _attempt(bot, task.job, partial(perform, bot, task), attempt.key)
            if not bot.queue.finish(error) and error:
                log.error("Gave up on %s after %d tries", task.job, attempt.failures + 1)
        elif not wake_changed(bot):
            # After a lasting error, a retry within seconds is not worth a runner's time.
            times = (entry.due_at for entry in bot.queue.waiting if not entry.attempt.errors)
            wait = max(0, (min(times, default=deadline) - bot.now()).total_seconds())
            if (may_wait := may_wait - wait) < 0:
                break
            bot.sleep(wait)
    bot.outcome.waiting = len(bot.queue.waiting)


def _attempt(
    bot: SyncBot, work: str, action: Callable[[], None], key: str = ""
) -> Exception | None:
    """Run `action`. An error is recorded and returned, and stops nothing else."""
    bot.outcome.problems.pop(key or work, None)
    with about(job=work):
        try:
            action()
        except Exception as error:
            is_lasting = not is_transient(error)
            is_a_bug = is_lasting and not isinstance(error, BadInput | GitHubError)
            log.warning("%s", cause(error), exc_info=error if is_a_bug else None)
            bot.outcome.problems[key or work] = Problem(work, cause(error), is_lasting)
            return error
    return None
