"""Queries on trials, and on the stored runs and failures that a trial is planned from."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from bot.model.results import Seed
from bot.model.runs import Failure, Origin, Run, Trust
from bot.store.shared import shared
from bot.store.tables.runs import FailureRow, RunRow
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.tests import keys_of

UNASKED = ("probe", "suspect", "rehearsal")  # the purposes that share `probes.minutes_per_day`
MOST_FAILURES = 200
MOST_JOBS = 300
# Its rows hold the fields of a StoredFailure.
FAILURES = select(col(FailureRow.facts), col(RunRow.facts), col(RunRow.order_id)).join(RunRow)


@dataclass(frozen=True, slots=True)
class StoredFailure:
    """A stored failure, and the run that it was in."""

    failure: Failure
    run: Run  # without its tests and failures
    order_id: int | None

    @property
    def seeds(self) -> tuple[Seed, ...]:
        return self.run.seeds_of(self.failure)


def find_trial(session: Session, repository_id: int, key: str) -> Trial | None:
    return session.exec(select(Trial).filter_by(repository_id=repository_id, key=key)).first()


def verification_key(pull: int, commit: str, comment: int | None = None) -> str:
    return f"verify:{pull}:{commit}:{comment or 'push'}"


def last_verification(
    session: Session, repository_id: int, pull: int | None = None, commit: str | None = None
) -> Trial | None:
    """Return the latest verification of a pull request, or of a commit."""
    query = select(Trial).filter_by(repository_id=repository_id, test_id=None)
    query = query.where(col(Trial.key).like(f"verify:{pull or '%'}:{commit or '%'}:%"))
    return session.exec(query.order_by(col(Trial.id).desc()).limit(1)).first()


def trials_of(session: Session, test: Test, purpose: str | None = None) -> list[Trial]:
    """Return a test's trials, oldest first."""
    query = select(Trial).filter_by(test_id=test.id).order_by(col(Trial.id))
    return list(session.exec(query.filter_by(purpose=purpose) if purpose else query))


def open_trials(session: Session, repository_id: int) -> list[Trial]:
    """Return the trials that have not ended, oldest first."""
    query = select(Trial).filter_by(repository_id=repository_id, finished_at=None)
    return list(session.exec(query.order_by(col(Trial.id))))


def last_ended(session: Session, repository_id: int) -> Trial | None:
    query = select(Trial).filter_by(repository_id=repository_id)
    ended = query.where(col(Trial.finished_at).is_not(None))
    return session.exec(ended.order_by(col(Trial.id).desc()).limit(1)).first()


def minutes_today(
    session: Session, repository_id: int, now: datetime, purposes: Collection[str] = UNASKED
) -> float:
    """Return the runner minutes since midnight UTC. Unfinished trials count at their limit."""
    midnight = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    query = select(Trial).where(
        Trial.repository_id == repository_id,
        Trial.ordered_at >= midnight,
        col(Trial.purpose).in_(sorted(purposes)),
    )
    seconds = (
        trial.seconds if trial.finished_at else trial.request.shards * trial.request.seconds
        for trial in session.exec(query)
    )
    return sum(seconds) / 60


def stored_failures(session: Session, test: Test) -> list[StoredFailure]:
    """Return a test's failures under any of its keys, the latest first."""
    keys = keys_of(session, test)
    query = FAILURES.where(
        FailureRow.repository_id == test.repository_id, col(FailureRow.test).in_(keys)
    ).order_by(col(RunRow.finished_at).desc(), col(FailureRow.id))
    return [StoredFailure(*row) for row in session.exec(query.limit(MOST_FAILURES))]


def latest_by_job(session: Session, repository_id: int, pulls_too: bool = False) -> list[RunRow]:
    """Return each job's last run outside pull requests, the latest first, leaving out forks."""
    if pulls_too:  # for the jobs that only pull requests run
        rows = _latest_by_job(session, repository_id, col(RunRow.pull_request).is_not(None))
        usual = latest_by_job(session, repository_id)
        return usual + [row for row in rows if all(row.job != other.job for other in usual)]
    return _latest_by_job(session, repository_id, col(RunRow.pull_request).is_(None))


def _latest_by_job(
    session: Session, repository_id: int, among: ColumnElement[bool]
) -> list[RunRow]:
    last = select(func.max(RunRow.id)).filter_by(repository_id=repository_id).where(among)
    query = select(RunRow).where(col(RunRow.id).in_(last.group_by(RunRow.job)))
    rows = session.exec(query.order_by(col(RunRow.id).desc()).limit(MOST_JOBS))
    return [row for row in rows if row.facts.origin.trust != Trust.FORK]


def keys_that_run(session: Session, repository_id: int) -> set[str]:
    """Return the keys of the tests in the last run of each job."""
    suites = {row.ran_id for row in latest_by_job(session, repository_id)}
    return {key for suite in suites for key in shared(session, suite)}


def where_it_runs(session: Session, test: Test) -> list[Origin]:
    """Return the last run of each job that ran the test, the latest first."""
    rows = latest_by_job(session, test.repository_id)
    suites = {suite for suite in {row.ran_id for row in rows} if test.key in shared(session, suite)}
    return [row.facts.origin for row in rows if row.ran_id in suites]
