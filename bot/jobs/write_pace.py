"""Space out an installation's writes to GitHub, across all workers."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete
from sqlmodel import Session, col, func, or_, select

from bot.github.errors import RateLimited
from bot.store.database import Database
from bot.store.tables.repositories import Write

WRITES_AN_HOUR = 480  # GitHub allows 500
LONGEST_SLEEP = timedelta(minutes=1)  # for a turn; with a longer wait the job is retried instead
_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class WritePace:
    db: Database
    installation: int
    interval: timedelta  # zero turns all of this off
    now: datetime

    def reserve_turn(self) -> float:
        """Reserve the next free time to write, and return the seconds until then."""
        if not self.interval:
            return 0
        with self.db.write() as session:
            times = self._times(session)
            if len(times) >= WRITES_AN_HOUR:
                wait = times[0] + _HOUR - self.now
                raise RateLimited("this hour's writes to GitHub are used up", wait.total_seconds())
            turn = max(self.now, times[-1] + self.interval) if times else self.now
            if (wait := turn - self.now) > self._longest_wait:
                raise RateLimited("writes to GitHub must wait", wait.total_seconds())
            session.add(Write(installation=self.installation, at=turn))
        return wait.total_seconds()

    def hold(self, seconds: float) -> None:
        """Keep every worker from writing. GitHub may ban an App that goes on past a limit."""
        if self.interval:
            until = self.now + timedelta(seconds=seconds)
            with self.db.write() as session:
                if all(at < until - timedelta(seconds=1) for at in self._times(session)):
                    session.add(Write(installation=self.installation, at=until, is_hold=True))

    def is_busy(self) -> bool:
        """Return whether a write is waiting for its turn, or half of the hour's are used."""
        if not self.interval:
            return False
        with self.db.write() as session:
            times = self._times(session)
        return len(times) >= WRITES_AN_HOUR / 2 or any(at > self.now for at in times)

    @property
    def _longest_wait(self) -> timedelta:
        return max(LONGEST_SLEEP, self.interval)

    def _times(self, session: Session) -> list[datetime]:
        """Lock the installation's writes, and return the times of those that still count."""
        if not self.db.is_sqlite:
            session.exec(select(func.pg_advisory_xact_lock(self.installation)))
        ours, at = col(Write.installation) == self.installation, col(Write.at)
        # A turn or a hold that is further ahead than any can be came from a wrong clock.
        too_late = (at > self.now + 2 * self._longest_wait) & ~col(Write.is_hold)
        outdated = or_(at <= self.now - _HOUR, too_late, at > self.now + 2 * _HOUR)
        session.exec(delete(Write).where(ours, outdated))
        return list(session.exec(select(Write.at).where(ours).order_by(at)))
