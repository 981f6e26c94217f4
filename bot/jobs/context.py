"""`Bot`, which gives every job the database, the queue, CI, and GitHub with paced writes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import ClassVar

from sqlmodel import Session

from bot.ci.provider import CiAccess, Provider
from bot.ci.providers import PROVIDERS
from bot.errors import DryRun, RetryLater
from bot.github.app import GitHubApp
from bot.github.errors import NotFound
from bot.github.repo import Repo
from bot.github.values import RepoInfo
from bot.jobs import catalog
from bot.jobs.write_pace import WritePace
from bot.queue.tasks import Queue, Task
from bot.settings import Settings
from bot.store.connections import Connections
from bot.store.database import Database
from bot.store.histories import Histories
from bot.store.tables.repositories import Repository
from bot.triage.history import History


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Bot:
    offline: ClassVar[bool] = False  # it replays a history, and has no GitHub to ask
    polls: ClassVar[bool] = False  # it is `sync`: no webhook comes, and it may lose its last run

    settings: Settings
    db: Database
    queue: Queue
    now: Callable[[], datetime] = utc_now
    sleep: Callable[[float], None] = time.sleep
    histories: Histories = field(init=False)
    _github: GitHubApp | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.histories = Histories(self.db)
        self.register(self.settings)

    def register(self, settings: Settings) -> None:
        self.settings = settings
        self._github = GitHubApp(settings) if settings.registered else None

    @property
    def github(self) -> GitHubApp:
        if self._github is None:
            raise RetryLater("the GitHub App is not registered yet", 60)
        return self._github

    def repo(self, repository: Repository, last_check: Callable[[], None] | None = None) -> Repo:
        """Return the GitHub client for a repository. Never use it inside a transaction.

        `last_check` runs just before each write leaves, and stops it by raising.
        """

        def before_write(what: str) -> None:
            self._before_write(repository, what)
            if last_check:
                last_check()

        return self.github.repo(
            repository.installation, repository.full_name, before_write=before_write
        )

    def confirm(self, repository: Repository) -> RepoInfo:
        """Raise unless the name still leads to this repository: issue numbers differ in another."""
        try:
            info = self.repo(repository).info()
            if info.id == repository.id and not info.archived:
                return info
        except NotFound:
            pass
        self.enqueue(catalog.update_installations(installation=repository.installation))
        raise RetryLater(f"{repository.full_name} was renamed, archived or taken out of reach")

    @contextmanager
    def change(self, repository: Repository) -> Iterator[tuple[Session, Repository]]:
        """Open a transaction on a repository's rows. Its passes then see what has become due."""
        with self.db.change(repository.id) as (session, row):
            row.changed = True
            yield session, row

    @contextmanager
    def history(self, repository: Repository) -> Iterator[History]:
        with self.histories.of(repository.id, self.now()) as recent:
            yield recent.history

    def enqueue(
        self,
        task: Task,
        repository: Repository | None = None,
        *,
        id: str | None = None,
        delay: float = 0,
    ) -> None:
        """Queue a task. Call it after the commit, even if a repeated job changed nothing.

        The passes of passes.py need no such call.
        """
        owner = repository.id if repository else task.repository
        self.queue.put(replace(task, repository=owner, id=id, delay=delay))

    def ci(self, repository: Repository, provider: str | None = None) -> Provider:
        """Return a CI system's provider. The default is the one that runs the trials."""
        access = CiAccess(
            settings=self.settings,
            info=info_of(repository),
            config=repository.config,
            repo=partial(self.repo, repository),
            login=lambda: self.github.identity().login,
            now=self.now,
        )
        return PROVIDERS[provider or access.config.rerun.provider](access)

    def _before_write(self, repository: Repository, what: str) -> None:
        if repository.config.dry_run:
            raise DryRun(what)
        self.sleep(self.pace(repository).reserve_turn())

    def pace(self, repository: Repository) -> WritePace:
        interval = timedelta(seconds=self.settings.write_interval)
        return WritePace(self.db, repository.installation, interval, self.now())


def info_of(repository: Repository) -> RepoInfo:
    return RepoInfo(
        id=repository.id, full_name=repository.full_name, default_branch=repository.default_branch
    )


def open_bot(settings: Settings, queue: Queue) -> Bot:
    connections = Connections(settings.database_connections)
    return Bot(settings, Database(settings.database, connections.tables), queue)
