"""Collect a skipped test's progress towards being enabled, for issues and pull requests."""

from typing import Any

from sqlmodel import Session

from bot.config.repository import Config
from bot.lifecycle import streaks
from bot.store.skips import fix_pull, live_proposal, progress_of
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.tests import Test


def way_back(session: Session, test: Test, config: Config) -> dict[str, Any]:
    """Return the values that templates/next.md and templates/pulls.md know as `back`."""
    proposal, probing = live_proposal(session, test.issue_id), session.get(Probing, test.id)
    values: dict[str, Any] = {
        "marker": session.get(Marker, test.id),
        "pull": proposal.number if proposal and test.id in proposal.tests else None,
        "fix": fix_pull(session, test),
        "next_streak": probing.streak.number + probing.over if probing else 1,
    }
    if probing is None or probing.over:
        return values
    streak, progress = probing.streak, progress_of(test, probing, config)
    greens = max(streak.greens, progress.needed)
    return values | {
        "probing": probing,
        "progress": progress,
        "days": streaks.days_needed(streak, config),
        "falls_short": greens < streaks.greens_for_confidence(streak)
        and streak.trigger != "cleared",
        "confidence": streaks.confidence(streak, greens),
        "ruled_out": streaks.rate_ruled_out(greens),
    }
