"""Merges an Actions job's results with its own upload, so that the job counts once.

Call it inside `Database.change`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from bot.model.runs import Identity
from bot.store.runs import revise
from bot.store.shared import share, shared
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, RunRow

ACTIONS, UPLOAD = "actions", "upload"
# A separate provider, or a stranger could take the run numbers that trusted CI is about to use.
UNTRUSTED = "untrusted upload"


@dataclass(frozen=True)
class _Stored:
    row: RunRow
    ran: set[str]
    failed: set[str]

    @property
    def has_tests(self) -> bool:
        return bool(self.ran or self.row.facts.unnamed_passes)


def join_uploads(
    session: Session, repository: Repository, attempt: tuple[str, str, int]
) -> set[Identity]:
    """Merge an attempt's uploads into the jobs that sent them.

    Return the runs of `attempt`'s provider whose tests the other provider had already stored.
    """
    query = select(RunRow).filter_by(
        repository_id=repository.id, run=attempt[1], attempt=attempt[2]
    )
    providers = col(RunRow.provider).in_((ACTIONS, UPLOAD, UNTRUSTED))
    kinds = query.with_only_columns(col(RunRow.provider)).where(providers).distinct()
    if not {ACTIONS} < set(session.connection().execute(kinds).scalars()):
        return set()
    stored = [
        _read(session, row) for row in session.exec(query.where(providers).order_by(col(RunRow.id)))
    ]
    jobs, twice = [run for run in stored if run.row.provider == ACTIONS], set()
    for upload in (run for run in stored if run.row.provider != ACTIONS):
        if (job := _sender(upload, jobs)) is None:
            continue
        if job.has_tests:
            twice.add((job if attempt[0] == ACTIONS else upload).row.facts.origin.identity)
            _fold(session, repository, upload, job)
        elif upload.failed and upload.row.provider == UPLOAD:
            # Its green runs are known only by upload, so the red ones go under that name too.
            jobs.remove(job)
            _drop(session, repository, job.row, kept=upload.row)
    return twice


def _read(session: Session, row: RunRow) -> _Stored:
    failed = session.exec(select(FailureRow.test).filter_by(run_id=row.id))
    return _Stored(row, set(shared(session, row.ran_id)), set(failed))


def _sender(upload: _Stored, jobs: Sequence[_Stored]) -> _Stored | None:
    """Return the job that sent an upload: its results agree, and its name is the closest."""
    sent = upload.row.facts.origin
    words = _words(f"{sent.job} {sent.shard}")

    def fits(job: _Stored) -> bool:
        own = job.row.facts.origin
        if not {sent.commit, sent.head} & {own.commit, own.head} - {""}:
            return False
        if not job.has_tests:
            return job.row.red and _words(sent.job.rpartition(" / ")[2]) <= _words(own.job)
        if job.row.facts.unnamed_passes:
            return job.failed & upload.ran == upload.failed
        return bool(job.ran & upload.ran) and job.failed & upload.ran == upload.failed & job.ran

    def likeness(job: _Stored) -> tuple[int, int, int]:
        return (
            len(words & _words(job.row.job)),
            len(job.ran & upload.ran),
            -len(job.row.facts.replaces),
        )

    return max(filter(fits, jobs), key=likeness, default=None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)*|[a-z]+", name.lower()))


def _fold(session: Session, repository: Repository, upload: _Stored, job: _Stored) -> None:
    """Add to the job the tests that only the upload names, and delete the upload."""
    if upload.row.provider == UPLOAD and (gained := upload.ran - job.ran):
        job.ran.update(gained)
        job.row.ran_id = share(session, repository.id, sorted(job.ran))
        job.row.order_id = job.row.order_id or upload.row.order_id
        unnamed = max(job.row.facts.unnamed_passes - len(gained), 0)
        job.row.facts = replace(job.row.facts, unnamed_passes=unnamed)
        theirs = (
            col(FailureRow.run_id) == upload.row.id,
            col(FailureRow.test).in_(upload.failed & gained),
        )
        session.exec(update(FailureRow).where(*theirs).values(run_id=job.row.id))
    _drop(session, repository, upload.row, kept=job.row)


def _drop(session: Session, repository: Repository, row: RunRow, kept: RunRow) -> None:
    replaces = tuple(dict.fromkeys([*kept.facts.replaces, row.facts.origin.identity]))
    revise(repository, kept, replace(kept.facts, replaces=replaces))
    session.exec(delete(FailureRow).where(col(FailureRow.run_id) == row.id))
    session.delete(row)
