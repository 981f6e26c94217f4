"""A `Bot` that needs no server: its tables and history are in memory, and it has no GitHub."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlmodel import Session

from bot.config.repository import Config
from bot.github.values import RepoInfo
from bot.jobs.context import Bot
from bot.queue.tasks import Task
from bot.settings import Settings
from bot.store.database import Database
from bot.store.tables import metadata
from bot.store.tables.repositories import Repository
from bot.triage.history import History


class MemoryDatabase(Database):
    """The server's tables, for one thread. Every block shares one session, which never commits."""

    def __init__(self) -> None:
        self.is_sqlite, self.engine = True, sa.create_engine("sqlite://")
        metadata().create_all(self.engine)
        self.session = Session(self.engine)
        self._rows: list[object] = []  # a session reloads a row that nothing else refers to
        sa.event.listen(self.session, "pending_to_persistent", lambda _, r: self._rows.append(r))

    @contextmanager
    def read(self) -> Iterator[Session]:
        yield self.session

    def write(self) -> AbstractContextManager[Session]:  # type: ignore[override]
        return self.read()

    @contextmanager
    def change(self, repository_id: int) -> Iterator[tuple[Session, Repository]]:
        yield self.session, self.session.get_one(Repository, repository_id)


class NoQueue:
    """Drops every task: a scan runs the steps that it needs itself."""

    def put(self, *tasks: Task) -> None:
        pass


class OfflineBot(Bot):
    """A bot with one repository, and a clock that its caller sets."""

    offline = True

    def __init__(self, config: Config, info: RepoInfo | None, web_url: str) -> None:
        settings = Settings.model_construct(github_web_url=web_url)
        self.clock = datetime.now(UTC)
        super().__init__(settings, MemoryDatabase(), NoQueue(), lambda: self.clock)
        self.runs = History(config.triage)
        self.repository = Repository(
            id=1,
            full_name=info.full_name if info else "",
            installation=0,
            default_branch=info.default_branch if info else "",
            enrolled_at=self.clock,
            settings=config.model_dump(mode="json", exclude_defaults=True, by_alias=True),
        )
        with self.db.write() as session:
            session.add(self.repository)

    @contextmanager
    def history(self, repository: Repository) -> Iterator[History]:
        yield self.runs
