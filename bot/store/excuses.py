"""Records the red jobs that were excused as known flakes, and sums the CI time saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from bot.model.runs import Origin
from bot.store.runs import find_run, revise
from bot.store.tables.excuses import Excuse
from bot.store.tables.repositories import Repository
from bot.store.totals import Attempt


@dataclass(frozen=True, slots=True)
class Saved:
    runs: int = 0
    seconds: float = 0


def note_excuse(
    session: Session, repository: Repository, origin: Origin, tests: Iterable[str], now: datetime
) -> None:
    run, job = _name(origin.identity[:3]), f"{origin.job} {origin.shard}".strip()
    if session.get(Excuse, (repository.id, run, job)):
        return
    session.add(
        Excuse(
            repository_id=repository.id,
            run=run,
            job=job,
            at=now,
            seconds=origin.seconds,
            tests=sorted(tests),
        )
    )
    if row := find_run(session, repository.id, origin):  # so that its harm is counted again
        revise(repository, row, row.facts)


def excused_among(
    session: Session, repository_id: int, attempts: Iterable[Attempt]
) -> set[Attempt]:
    query = select(Excuse.run).filter_by(repository_id=repository_id)
    return {
        attempt for attempt in attempts if session.exec(query.filter_by(run=_name(attempt))).first()
    }


def _name(attempt: Attempt) -> str:
    return ":".join(map(str, attempt))


def saved_between(
    session: Session, repository_id: int, start: datetime, end: datetime, test: str | None = None
) -> Saved:
    query = select(Excuse).filter_by(repository_id=repository_id)
    rows = session.exec(query.where(col(Excuse.at) >= start, col(Excuse.at) < end))
    own = [row for row in rows if test is None or test in row.tests]
    return Saved(len({row.run for row in own}), sum(row.seconds for row in own))
