"""Remember a test's unexplained failures for longer than the history goes back.

Where CI runs a few times a week, a flake may never fail twice within one history.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.model.runs import Trust
from bot.model.standing import FailureRecord
from bot.model.verdicts import Role, Sighting
from bot.triage.history import WINDOW
from bot.triage.signatures import BLANK

_KEPT_FOR = timedelta(days=365)
_MOST_KEPT = 10


def with_unexplained(
    record: FailureRecord, flakes: Sequence[Sighting], now: datetime
) -> FailureRecord:
    """Return the record with these failures, and with those that have left the history."""
    kept = {entry for entry in record.unexplained if WINDOW < now - entry[0] <= _KEPT_FOR}
    by_run = {
        flake.origin.identity[:2]: (flake.origin.finished_at, flake.failure.signature)
        for flake in flakes
        if flake.origin.trust is not Trust.FORK
        and flake.role is not Role.RERUN
        and flake.failure.signature != BLANK
    }
    return replace(record, unexplained=tuple(sorted(kept.union(by_run.values()))[-_MOST_KEPT:]))


def earlier_alike(record: FailureRecord, flakes: Sequence[Sighting]) -> list[datetime]:
    """Return when the test failed as in these flakes, in runs that have left the history."""
    signatures = {flake.failure.signature for flake in flakes}
    first = min((flake.origin.finished_at for flake in flakes), default=None)
    return [at for at, error in record.unexplained if first and at < first and error in signatures]
