"""Each repository's recent runs, kept in memory for triage and topped up from the database.

Runs carry the revision at which they were stored or changed, and a repository's revisions commit
in order. So a process catches up by reading what is newer than its copy, whoever wrote it.
"""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlmodel import Session, col, select

from bot.config.triage import Triage
from bot.model.runs import Failure, Run
from bot.store.database import Database
from bot.store.shared import shared
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, RepeatsRow, RunRow
from bot.store.tables.tests import Alias, Test
from bot.store.thinning import Outline, thinned
from bot.triage.history import WINDOW, History

TIDY_EVERY = timedelta(days=1)  # how often runs older than the window are dropped
MOST_WHOLE = 15_000  # the newest job runs, of which none is folded
MOST_THINNED = 45_000  # what is kept of the older ones
BATCH = 500
MOST_REPOSITORIES = 16


@dataclass
class Recent:
    history: History
    built_for: tuple[Triage, int]
    aliases: dict[str, str]
    tidied_at: datetime
    revision: int = 0
    room: int = 0  # for runs, before it is thinned again
    # What `review` has yet to see, by revision: a run, or the key of a test that was repeated.
    unreviewed: dict[int, Run | str] = field(default_factory=dict)
    _weights: dict[int, int] = field(default_factory=dict)  # by row, where others were folded in
    _sets: dict[int, frozenset[str]] = field(default_factory=dict)
    _envs: dict[int, dict[str, str]] = field(default_factory=dict)
    _keys: dict[str, str] = field(default_factory=dict)  # similar sets share their strings

    @property
    def is_overgrown(self) -> bool:
        return 0 < self.room < len(self.history.index.records)

    def catch_up(self, session: Session, repository: Repository, now: datetime) -> None:
        if now - self.tidied_at >= TIDY_EVERY:
            self.history.forget_before(now - WINDOW)
            self._sets, self._keys, self.tidied_at = {}, {}, now
            self._envs = dict(list(self._envs.items())[-100:])
        self.unreviewed = {
            r: news for r, news in self.unreviewed.items() if r > repository.reviewed
        }
        if repository.revision <= self.revision:
            return
        start = now - WINDOW
        for ids in self._ids_to_read(session, repository, start):
            failures = _failures_of(session, ids)
            query = select(RunRow).where(col(RunRow.id).in_(ids)).order_by(col(RunRow.revision))
            for row in session.exec(query):
                run = self._whole(session, row, failures[row.id])
                self.history.add(run, self._weights.get(row.id, 1))
                if row.revision > repository.reviewed:
                    self.unreviewed[row.revision] = run
        self.room = self.room or len(self.history.index.records) + MOST_WHOLE
        repeats = select(RepeatsRow).where(
            RepeatsRow.repository_id == repository.id,
            col(RepeatsRow.revision).between(self.revision + 1, repository.revision),
            RepeatsRow.finished_at >= start,
        )
        for batch in session.exec(repeats):
            test = self.aliases.get(batch.facts.test, batch.facts.test)
            self.history.add_repeats(
                replace(batch.facts, test=test, failures=self._renamed(batch.facts.failures))
            )
            if batch.revision > repository.reviewed:
                self.unreviewed[batch.revision] = test
        self.revision = repository.revision

    def _ids_to_read(
        self, session: Session, repository: Repository, start: datetime
    ) -> Iterator[Sequence[int]]:
        ours = (
            col(RunRow.repository_id) == repository.id,
            col(RunRow.revision) <= repository.revision,
        )
        new = select(RunRow.id, RunRow.revision, RunRow.finished_at).where(
            *ours, RunRow.revision > self.revision
        )
        if not self.revision:
            new = new.where(RunRow.finished_at >= start).limit(MOST_WHOLE)
        found = session.exec(new.order_by(col(RunRow.revision).desc())).all()
        ids = [id for id, _, at in reversed(found) if at >= start]
        if not self.revision and len(found) == MOST_WHOLE:
            older = sa.select(*(getattr(RunRow, name) for name in Outline._fields))
            older = older.where(
                *ours, col(RunRow.revision) < found[-1][1], col(RunRow.finished_at) >= start
            )
            older = older.order_by(col(RunRow.finished_at), col(RunRow.id))
            rows = session.connection().execute(older.execution_options(yield_per=10 * BATCH))
            kept = thinned(map(Outline._make, rows), MOST_THINNED)
            self._weights = {id: weight for id, weight in kept.items() if weight > 1}
            ids = [*kept, *ids]
        return (ids[at : at + BATCH] for at in range(0, len(ids), BATCH))

    def _whole(self, session: Session, row: RunRow, failures: Sequence[Failure]) -> Run:
        if row.ran_id not in self._sets:
            keys = (self.aliases.get(key, key) for key in shared(session, row.ran_id))
            self._sets[row.ran_id] = frozenset(self._keys.setdefault(key, key) for key in keys)
        if row.env_id not in self._envs:
            self._envs[row.env_id] = shared(session, row.env_id)
        return replace(
            row.facts,
            origin=replace(row.facts.origin, env=self._envs[row.env_id]),
            ran=self._sets[row.ran_id],
            failures=self._renamed(failures),
        )

    def _renamed(self, failures: Sequence[Failure]) -> tuple[Failure, ...]:
        return tuple(
            replace(failure, test=self.aliases[failure.test])
            if failure.test in self.aliases
            else failure
            for failure in failures
        )


def _failures_of(session: Session, run_ids: Sequence[int]) -> dict[int, list[Failure]]:
    failures: dict[int, list[Failure]] = defaultdict(list)
    query = select(FailureRow.run_id, col(FailureRow.facts)).order_by(col(FailureRow.id))
    for run_id, failure in session.exec(query.where(col(FailureRow.run_id).in_(run_ids))):
        failures[run_id].append(failure)
    return failures


class Histories:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._guard = threading.Lock()
        self._locks: dict[int, threading.RLock] = defaultdict(threading.RLock)
        self._recent: OrderedDict[int, Recent] = OrderedDict()

    @contextmanager
    def of(self, repository_id: int, now: datetime) -> Iterator[Recent]:
        """Lock and yield the up-to-date history. Call this outside any transaction."""
        with self._guard:
            lock = self._locks[repository_id]
        with lock:
            with self._guard:
                recent = self._recent.pop(repository_id, None)
            with self._db.read() as session:
                repository = session.get_one(Repository, repository_id)
                needed = (repository.config.triage, repository.renames)
                # A clock that was ahead has made it forget runs that still count.
                was_ahead = recent is not None and recent.tidied_at > now + TIDY_EVERY
                if not recent or recent.built_for != needed or recent.is_overgrown or was_ahead:
                    aliases = select(Alias.key, Test.key).join(Test)
                    aliases = aliases.where(Alias.repository_id == repository_id)
                    recent = Recent(
                        History(needed[0]), needed, dict(session.exec(aliases).all()), now
                    )
                recent.catch_up(session, repository, now)
            with self._guard:
                self._recent[repository_id] = recent
                while len(self._recent) > MOST_REPOSITORIES:
                    self._recent.popitem(last=False)
            yield recent

    def catch_up(self, repository_id: int, recent: Recent, now: datetime) -> None:
        """Add the runs stored since `of` yielded this history. The caller must still hold it."""
        with self._db.read() as session:
            recent.catch_up(session, session.get_one(Repository, repository_id), now)
