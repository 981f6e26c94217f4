"""How a pass runs: each of its steps asks the database whether it is due.

A step's `work` function describes what there is to do, and returns a false value if there is
nothing. A step with no schedule runs whenever it has work, so it must finish that work. A step with
a schedule may leave its work in place. It runs when the description or the repository's config
changes, and otherwise at the schedule's next time.
"""

import hashlib
import logging
import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlmodel import Session, select

from bot.errors import DryRun, RetryLater
from bot.github.budget import Need
from bot.github.errors import Uninstalled
from bot.jobs.context import Bot
from bot.jobs.schedules import HOUR, Schedule, every
from bot.jobs.snapshot import Snapshot
from bot.logs import cause
from bot.store.tables.repositories import Repository
from bot.store.tables.steps import StepRun

log = logging.getLogger(__name__)

_FALLBACK = every(HOUR)  # for a step that had to wait, or whose job was lost


@dataclass(frozen=True)
class Step:
    run: Callable[[Bot, Repository], None]
    work: Callable[[Snapshot], object]  # its `repr` must be the same in every process
    again: Schedule | None = None
    need: Need | None = None  # it waits while GitHub's limit has fewer calls left than this
    inactive_too: bool = False  # it also runs where the App was removed or suspended

    @property
    def name(self) -> str:
        return self.run.__name__

    def digest(self, snapshot: Snapshot) -> str:
        """Return a hash of the step's work, or "" if it has none."""
        if not (work := self.work(snapshot)):
            return ""
        described = repr((work, snapshot.repository.settings, snapshot.repository.paused))
        return hashlib.sha256(described.encode(errors="replace")).hexdigest()

    def is_affordable(self, bot: Bot, repository: Repository) -> bool:
        return self.need is None or bot.repo(repository).has_calls_for(self.need)


def always(_: Snapshot) -> bool:
    return True


def run_steps(bot: Bot, repository: Repository, steps: Sequence[Step]) -> None:
    """Run the steps that are due, in order."""

    def due_steps() -> Iterable[Callable[[], None]]:
        left = list(steps)
        while found := _first_due(bot, repository.id, left):
            step, digest, seen, current = found
            del left[: left.index(step) + 1]
            yield partial(_run, bot, current, step, digest, seen)

    run_all(due_steps())


def run_all(
    actions: Iterable[Callable[[], object]], stop_at: type[Exception] | None = None
) -> None:
    """Run every action, even if some fail, and then raise the error that matters most."""
    errors: list[Exception] = []
    for action in actions:
        try:
            action()
        except DryRun as write:
            log.info("dry run: would %s", write)
        except Exception as error:
            errors.append(error)
            if stop_at and isinstance(error, stop_at):
                break
    if errors:
        first, *others = sorted(errors, key=_urgency)
        for other in others:
            log.warning("Another part of this job failed too: %s", cause(other))
        raise first


def _urgency(error: Exception) -> float:
    """Sort key. A lasting error soon ends a job's retries, which a transient one still needs."""
    if isinstance(error, Uninstalled):
        return -math.inf
    return error.seconds if isinstance(error, RetryLater) else math.inf


def _first_due(
    bot: Bot, repository_id: int, steps: Sequence[Step]
) -> tuple[Step, str, str, Repository] | None:
    """Return the step, the digest of its work, its stored digest, and the repository as it is."""
    with bot.db.read() as session:
        repository = session.get_one(Repository, repository_id)
        snapshot, last_runs = _snapshot(bot, session, repository), _last_runs(session, repository)
        for step in _applicable(steps, repository):
            digest, last = step.digest(snapshot), last_runs.get(step.name)
            is_done = last is not None and last.digest == digest and not last.failed
            if digest and not is_done and step.is_affordable(bot, repository):
                return step, digest, last.digest if last else "", repository
    return None


def _run(bot: Bot, repository: Repository, step: Step, digest: str, seen: str) -> None:
    failed = True
    try:
        step.run(bot, repository)
        failed = False
    finally:
        with bot.change(repository) as (session, repository):
            last = session.get(StepRun, (repository.id, step.name))
            is_done = not (last and last.digest not in ("", seen))  # or `make_due` came meanwhile
            schedule = step.again if step.again and not failed else _FALLBACK
            session.merge(
                StepRun(
                    repository_id=repository.id,
                    step=step.name,
                    digest=digest if is_done and (step.again or failed) else "",
                    failed=failed,
                    again_at=schedule(_snapshot(bot, session, repository)),
                )
            )


def plan_steps(
    bot: Bot, session: Session, repository: Repository, steps: Iterable[Step]
) -> set[str]:
    """Return the names of the steps that are due, and store when to look at the others again.

    A step that failed on this same work is left to the queue's retries. Needs `Database.change`.
    """
    snapshot, last_runs = _snapshot(bot, session, repository), _last_runs(session, repository)
    due = set()
    for step in _applicable(steps, repository):
        digest, last = step.digest(snapshot), last_runs.pop(step.name, None)
        if not digest:
            if last:
                session.delete(last)
            continue
        is_new = last is None or last.digest != digest
        again_at = (step.again if step.again and not is_new else _FALLBACK)(snapshot)
        last = last or StepRun(repository_id=repository.id, step=step.name, again_at=again_at)
        last.again_at = min(last.again_at, again_at)
        session.add(last)
        if is_new and step.is_affordable(bot, repository):
            due.add(step.name)
    for left_over in last_runs.values():
        session.delete(left_over)
    return due


def make_due(session: Session, repository: Repository, run: Callable[..., None]) -> None:
    """Have a step run again, after a change on GitHub that its `work` cannot see."""
    if last := session.get(StepRun, (repository.id, run.__name__)):
        last.digest = secrets.token_hex(8)  # matches no work, and a step that is running sees it


def _applicable(steps: Iterable[Step], repository: Repository) -> list[Step]:
    return [step for step in steps if repository.active or step.inactive_too]


def _snapshot(bot: Bot, session: Session, repository: Repository) -> Snapshot:
    return Snapshot(session, repository, bot.now(), bot.settings)


def _last_runs(session: Session, repository: Repository) -> dict[str, StepRun]:
    rows = session.exec(select(StepRun).filter_by(repository_id=repository.id))
    return {row.step: row for row in rows}
