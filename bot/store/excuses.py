"""The red jobs that were excused, and what that saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from bot.model.runs import Origin
from bot.store.tables.excuses import Excuse


@dataclass(frozen=True, slots=True)
class Saved:
    runs: int = 0
    seconds: float = 0


def note_excuse(
    session: Session, repository_id: int, origin: Origin, tests: Iterable[str], now: datetime
) -> None:
    run, job = ":".join(map(str, origin.identity[:3])), f"{origin.job} {origin.shard}".strip()
    if session.get(Excuse, (repository_id, run, job)) is None:
        session.add(
            Excuse(
                repository_id=repository_id,
                run=run,
                job=job,
                at=now,
                seconds=origin.seconds,
                tests=sorted(tests),
            )
        )


def saved_between(
    session: Session, repository_id: int, start: datetime, end: datetime, test: str | None = None
) -> Saved:
    query = select(Excuse).filter_by(repository_id=repository_id)
    rows = session.exec(query.where(col(Excuse.at) >= start, col(Excuse.at) < end))
    own = [row for row in rows if test is None or test in row.tests]
    return Saved(len({row.run for row in own}), sum(row.seconds for row in own))
