"""Queries for the web pages. None scans all of a repository's runs."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlmodel import Session, col, func, select

from bot.model.labels import label_of
from bot.model.runs import Run
from bot.model.standing import SeenError
from bot.store.tables.posts import DELETED, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, Reading, RepeatsRow, RunRow
from bot.store.tables.tests import Change, IssueRow, Test
from bot.store.tables.trials import Trial
from bot.store.tests import keys_of
from bot.store.trials import FAILURES, StoredFailure


def public_named(session: Session, full_name: str) -> list[Repository]:
    """Return the public repositories of this name. There are two while a rename is unreported."""
    query = select(Repository).filter_by(active=True, private=False)
    return list(session.exec(query.where(func.lower(Repository.full_name) == full_name.lower())))


def active_repositories(session: Session) -> list[Repository]:
    query = select(Repository).filter_by(active=True).order_by(func.lower(Repository.full_name))
    return list(session.exec(query))


def has_active_repository(session: Session) -> bool:
    return session.exec(select(Repository.id).filter_by(active=True).limit(1)).first() is not None


def home_of(session: Session, test_id: int) -> Repository | None:
    return session.exec(select(Repository).join(Test).where(Test.id == test_id)).first()


def count_states(session: Session, repository_ids: Collection[int]) -> dict[int, Counter[str]]:
    query = select(Test.repository_id, Test.state, func.count())
    query = query.where(col(Test.repository_id).in_(repository_ids))
    counts: dict[int, Counter[str]] = {repository_id: Counter() for repository_id in repository_ids}
    for repository_id, state, count in session.exec(
        query.group_by(col(Test.repository_id), Test.state)
    ):
        counts[repository_id][state] = count
    return counts


def numbers_by_issue(session: Session, repository_id: int) -> dict[int, int]:
    """Map our issue ids to GitHub's numbers, for the issues that exist there."""
    query = select(IssueRow.id, Post.number).join(Post).where(Post.lost != DELETED)
    found = session.exec(query.where(IssueRow.repository_id == repository_id))
    return {issue_id: number for issue_id, number in found if number}


def deleted_issues(session: Session, repository_id: int) -> set[int]:
    query = select(IssueRow.id).join(Post).where(Post.lost == DELETED)
    return set(session.exec(query.where(IssueRow.repository_id == repository_id)))


def latest_problems(session: Session, repository_id: int) -> list[str]:
    """Return the problems that came up while the latest run was read."""
    query = select(Reading).filter_by(repository_id=repository_id)
    reading = session.exec(query.order_by(col(Reading.at).desc()).limit(1)).first()
    return reading.problems if reading else []


def latest_failures(
    session: Session, test: Test, limit: int, offset: int = 0
) -> list[StoredFailure]:
    """Return a test's failures, latest first by the run's end, since backfilled ones come late."""
    order = (col(RunRow.finished_at).desc(), col(FailureRow.id).desc())
    own = select(FailureRow.id).filter_by(repository_id=test.repository_id).join(RunRow)
    own = own.where(col(FailureRow.test).in_(keys_of(session, test)))
    ids = session.exec(own.order_by(*order).offset(offset).limit(limit)).all()
    query = FAILURES.where(col(FailureRow.id).in_(ids)).order_by(*order)
    return [StoredFailure(*row) for row in session.exec(query)]


def example_of(session: Session, test: Test, error: SeenError) -> StoredFailure | None:
    """Return the failure that stands for one of an episode's errors, unless it has been pruned."""
    provider, run, attempt, job, shard = error.example
    if provider == "rerun":
        batch = select(RepeatsRow).filter_by(repository_id=test.repository_id, trial=int(run))
        found = [
            StoredFailure(failure, Run(origin=row.facts.origin), None)
            for row in session.exec(batch)
            for failure in row.facts.failures
        ]
    else:
        there = select(RunRow.id).filter_by(repository_id=test.repository_id, provider=provider)
        there = there.filter_by(run=run, attempt=attempt, job=job, shard=shard)
        query = FAILURES.where(
            col(FailureRow.run_id).in_(there), col(FailureRow.test).in_(keys_of(session, test))
        )
        found = [StoredFailure(*row) for row in session.exec(query)]
    wanted = (error.signature, error.case)
    return next((it for it in found if (it.failure.signature, it.failure.case) == wanted), None)


def failure_times(
    session: Session, test: Test, keys: Collection[str], start: datetime
) -> Sequence[datetime]:
    """Return when each job in which the test failed ended."""
    failed = select(FailureRow.run_id).filter_by(repository_id=test.repository_id)
    query = select(RunRow.finished_at).where(
        col(RunRow.id).in_(failed.where(col(FailureRow.test).in_(keys))),
        RunRow.finished_at >= start,
    )
    return session.exec(query).all()


def changes_since(
    session: Session, test: Test, events: Collection[str], start: datetime
) -> Sequence[tuple[datetime, str]]:
    query = select(Change.at, Change.event).filter_by(test_id=test.id)
    return session.exec(query.where(col(Change.event).in_(list(events)), Change.at >= start)).all()


def labelled_since(session: Session, test: Test) -> datetime | None:
    """Return when the test got its label, which a proposal or a new issue does not change."""
    query = select(Change.at, Change.before, Change.after).filter_by(test_id=test.id)
    changes = session.exec(
        query.where(Change.before != Change.after).order_by(col(Change.id).desc())
    )
    moves = (at for at, before, after in changes if label_of(before) != label_of(after))
    return next(moves, test.standing.since)


def latest_changes(session: Session, test: Test, limit: int, offset: int = 0) -> list[Change]:
    query = select(Change).filter_by(test_id=test.id).order_by(col(Change.id).desc())
    return list(session.exec(query.offset(offset).limit(limit)))


def latest_trials(session: Session, test: Test, limit: int, offset: int = 0) -> list[Trial]:
    query = select(Trial).filter_by(test_id=test.id).order_by(col(Trial.id).desc())
    return list(session.exec(query.offset(offset).limit(limit)))
