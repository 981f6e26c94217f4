"""Delete old rows, a batch at a time. Every function that deletes needs `Database.change`.

What stays grows with a repository's tests, issues and skips, and not with time.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, SQLModel, col, func, select

from bot.model.standing import Event
from bot.store.tables.commands import CommandRow
from bot.store.tables.excuses import Excuse, PullEdits, SentCheck
from bot.store.tables.health import CiDay, HarmDay, JobSeen, SentDigest
from bot.store.tables.posts import Post
from bot.store.tables.repositories import MergedPull, Repository
from bot.store.tables.runs import (
    FailureRow,
    Reading,
    Rebuild,
    RepeatsRow,
    RunRow,
    SharedValue,
    SourceSeen,
)
from bot.store.tables.skips import FixCheck
from bot.store.tables.tests import Change, Test
from bot.store.tables.trials import ForRehearsal, Trial
from bot.store.tests import keys_of
from bot.store.trials import MOST_FAILURES

BATCH = 200
KEPT_TRIALS = 20  # of each purpose, for a test with an open issue
SUMS_OUTLIVE_RUNS = timedelta(days=185)  # by default they cover a year


@dataclass(frozen=True, slots=True)
class Evidence:
    """The ids of the runs and trials that are kept however old they are."""

    runs: set[int]
    trials: set[int]


def evidence_of(session: Session, tests: Collection[Test]) -> Evidence:
    """Return the failed runs that a probe could be planned from, and the latest trials."""
    found = Evidence(set(), set())
    for test in tests:
        keys = keys_of(session, test)
        failed = select(RunRow.id).join(FailureRow).order_by(col(RunRow.finished_at).desc())
        failed = failed.where(
            FailureRow.repository_id == test.repository_id, col(FailureRow.test).in_(keys)
        )
        found.runs.update(session.exec(failed.limit(MOST_FAILURES)))
        trials = select(Trial.id).filter_by(test_id=test.id).order_by(col(Trial.id).desc())
        for purpose in session.exec(select(Trial.purpose).filter_by(test_id=test.id).distinct()):
            found.trials.update(session.exec(trials.filter_by(purpose=purpose).limit(KEPT_TRIALS)))
    return found


def delete_old(session: Session, repository: Repository, before: datetime, kept: Evidence) -> int:
    """Delete one batch from the first table that has old rows. Return the number deleted."""
    return next(filter(None, _batches(session, repository, before, kept)), 0)


def _batches(
    session: Session, repository: Repository, before: datetime, kept: Evidence
) -> Iterator[int]:
    def drop(table: type[SQLModel], *old: Any, sparing: Collection[int] = ()) -> int:
        return _drop(session, repository, table, old, sparing)

    yield drop(RunRow, RunRow.finished_at < before, sparing=kept.runs)
    references = (RunRow.ran_id, RunRow.env_id, RunRow.order_id)
    yield drop(
        SharedValue,
        *(~sa.exists().where(col(reference) == SharedValue.id) for reference in references),
    )
    yield drop(Reading, Reading.at < before)
    yield drop(SourceSeen, SourceSeen.at < before)
    yield drop(RepeatsRow, RepeatsRow.finished_at < before)
    is_proof = col(Trial.purpose) == ForRehearsal.purpose  # without it, a job is rehearsed again
    yield drop(Trial, col(Trial.finished_at) < before, ~is_proof, sparing=kept.trials)
    yield drop(PullEdits, PullEdits.at < before)
    yield drop(SentCheck, SentCheck.at < before)
    yield drop(Excuse, Excuse.at < before)
    yield drop(CommandRow, CommandRow.at < before)

    old = (col(Post.kind) == "comment", ~col(Post.due), col(Post.done_at) < before)
    highest = select(func.max(Post.number)).filter_by(repository_id=repository.id).where(*old)
    repository.forgotten_up_to = max(repository.forgotten_up_to, session.exec(highest).one() or 0)
    yield drop(Post, *old)

    passing = col(Change.event).in_([Event.SUSPECTED, Event.CLEARED])
    yield drop(Change, Change.at < before, passing)
    yield drop(MergedPull, MergedPull.at < before)
    yield drop(FixCheck, col(FixCheck.trial_id).is_(None), _has_no_comment(repository))
    same_run = (col(RunRow.repository_id) == repository.id, col(RunRow.run) == Rebuild.run)
    yield drop(Rebuild, ~sa.exists().where(*same_run, col(RunRow.provider) == "jenkins"))
    yield drop(JobSeen, JobSeen.last_at < before)
    day = (before - SUMS_OUTLIVE_RUNS).date()
    yield drop(CiDay, CiDay.day < day)
    yield drop(HarmDay, HarmDay.day < day)
    yield drop(SentDigest, SentDigest.week < day)


def _has_no_comment(repository: Repository) -> sa.ColumnElement[bool]:
    """Match the fix checks whose pull request's comments have all been pruned."""
    there = (col(Post.repository_id) == repository.id, col(Post.number) == FixCheck.pull)
    return (col(FixCheck.pull) <= repository.forgotten_up_to) & ~sa.exists().where(*there)


def _drop(
    session: Session,
    repository: Repository,
    model: type[SQLModel],
    old: Collection[Any],
    sparing: Collection[int],
) -> int:
    table = sa.inspect(model, raiseerr=True).local_table
    key = list(table.primary_key)
    query = sa.select(*key).where(table.c.repository_id == repository.id, *old)
    if "id" in table.c and session.get_bind().dialect.name == "sqlite":
        # SQLite would give the highest id out again, and keys and caches are made from ids.
        query = query.where(table.c.id < sa.select(func.max(table.alias().c.id)).scalar_subquery())
    found = session.connection().execute(query.limit(BATCH + len(sparing)))
    rows = [tuple(row) for row in found if row[0] not in sparing][:BATCH]
    if rows:
        doomed = sa.tuple_(*key).in_(rows) if key[1:] else key[0].in_([row[0] for row in rows])
        session.connection().execute(sa.delete(table).where(doomed))
    return len(rows)
