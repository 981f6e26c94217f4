"""Stores and revises CI runs. Call every function here inside `Database.change`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import bindparam, insert
from sqlmodel import Session, col, select

from bot.model.runs import Origin, Repeats, Run, Trust
from bot.store.shared import share
from bot.store.tables.repositories import MergedPull, Repository
from bot.store.tables.runs import FailureRow, Reading, RepeatsRow, RunRow
from bot.store.thinning import likeness_of

EXCERPTS_A_RUN = 200  # an outage fails thousands of tests with one story
_IDENTITY = ("repository_id", "provider", "run", "attempt", "job", "shard")
_ONE_RUN = select(RunRow).filter_by(**{name: bindparam(name) for name in _IDENTITY})


def find_run(session: Session, repository_id: int, origin: Origin) -> RunRow | None:
    values = dict(zip(_IDENTITY, (repository_id, *origin.identity), strict=True))
    return session.exec(_ONE_RUN, params=values).first()


def add_run(
    session: Session, repository: Repository, run: Run, order: Callable[[], Sequence[str]]
) -> bool:
    """Store a run. Return False if it was stored already."""
    origin = run.origin
    if find_run(session, repository.id, origin):
        return False
    merged = origin.pull_request and session.get(MergedPull, (repository.id, origin.pull_request))
    if merged and origin.trust == Trust.FORK:
        origin = replace(origin, trust=Trust.BRANCH)
    repository.revision += 1
    row = RunRow(
        repository_id=repository.id,
        revision=repository.revision,
        provider=origin.provider,
        run=origin.run,
        attempt=origin.attempt,
        job=origin.job,
        shard=origin.shard,
        pull_request=origin.pull_request,
        finished_at=origin.finished_at,
        red=any(not f.recovered for f in run.failures) if origin.red is None else origin.red,
        seconds=origin.seconds,
        likeness=likeness_of(replace(run, origin=origin), bool(run.failures)),
        facts=replace(run, origin=replace(origin, env={}), ran=frozenset(), failures=()),
        ran_id=share(session, repository.id, sorted(run.ran)),
        env_id=share(session, repository.id, dict(origin.env)),
        order_id=share(session, repository.id, order()) if run.failures else None,
    )
    session.add(row)
    session.flush()
    failures = [
        {
            "repository_id": repository.id,
            "run_id": row.id,
            "test": failure.test,
            "facts": failure if index < EXCERPTS_A_RUN else replace(failure, excerpt=""),
        }
        for index, failure in enumerate(run.failures)
    ]
    if failures:
        session.connection().execute(insert(FailureRow), failures)
    return True


def add_repeats(session: Session, repository: Repository, repeats: Repeats) -> None:
    query = select(RepeatsRow).filter_by(repository_id=repository.id, trial=repeats.id)
    if session.exec(query).first():
        return
    repository.revision += 1
    session.add(
        RepeatsRow(
            repository_id=repository.id,
            revision=repository.revision,
            trial=repeats.id,
            finished_at=repeats.finished_at,
            facts=repeats,
        )
    )


def revise(repository: Repository, row: RunRow, facts: Run) -> None:
    """Change a stored run and raise its revision, so that cached histories reload it."""
    repository.revision += 1
    row.revision, row.facts = repository.revision, facts
    row.pull_request = facts.origin.pull_request
    row.likeness = likeness_of(facts, len(row.likeness) < 2) if row.likeness else ""


def trust_pull(session: Session, repository: Repository, number: int, now: datetime) -> None:
    """Mark the runs of a fork's pull request as trusted, now that it is merged."""
    session.merge(MergedPull(repository_id=repository.id, number=number, at=now))
    rows = select(RunRow).filter_by(repository_id=repository.id, pull_request=number)
    for row in session.exec(rows.order_by(col(RunRow.id))).all():
        if row.facts.origin.trust == Trust.FORK:
            origin = replace(row.facts.origin, trust=Trust.BRANCH, from_fork=True)
            revise(repository, row, replace(row.facts, origin=origin))


def note_mended(
    session: Session, repository: Repository, origin: Origin, test: str, mended: bool
) -> bool:
    row = find_run(session, repository.id, origin)
    if row is None or test in row.facts.mended:
        return False
    revise(repository, row, replace(row.facts, mended={**row.facts.mended, test: mended}))
    return True


def readings_of(session: Session, repository_id: int, provider: str, run: str) -> list[Reading]:
    query = select(Reading).filter_by(repository_id=repository_id, provider=provider, run=run)
    return list(session.exec(query))


def note_reading(
    session: Session,
    repository_id: int,
    attempt: tuple[str, str, int],
    at: datetime,
    problems: Sequence[str],
    artifacts: Sequence[int] = (),
    left_out: int = 0,
) -> None:
    """Record that (provider, run, attempt) was read, and any problems in reading it."""
    provider, run, number = attempt
    known = [r for r in readings_of(session, repository_id, provider, run) if r.attempt == number]
    row = known[0] if known else None
    row = row or Reading(
        repository_id=repository_id,
        provider=provider,
        run=run,
        attempt=number,
        at=at,
        artifacts=[],
        problems=[],
    )
    row.left_out = left_out
    row.artifacts = sorted({*row.artifacts, *artifacts})
    row.problems = list(dict.fromkeys([*row.problems, *problems]))[:100]
    session.add(row)
