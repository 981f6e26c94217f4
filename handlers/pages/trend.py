"""Build a test's trend: its failures on each of the last 90 days, and what happened to it."""

from collections import Counter
from datetime import datetime, timedelta

from sqlmodel import Session

from bot.model.standing import Event
from bot.store.health import day_of, flakes_by_day, last_days
from bot.store.pages import changes_since, failure_times
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import keys_of
from bot.triage.history import WINDOW
from handlers.pages.evidence import Json

_MARKED: dict[str, str] = {
    Event.BROKE: "broken",
    Event.MENDED: "passing again",
    Event.MARKED: "skipped",
    Event.UNMARKED: "enabled",
    Event.FIX_NAMED: "fixed",
    Event.CLOSED: "fixed",
    Event.STAYED_GREEN: "stayed green",
}


def trend_of(session: Session, repository: Repository, test: Test, now: datetime) -> Json:
    config, days = repository.config.digest, last_days(repository, now, WINDOW.days)
    start, keys = days.moments(config)[0], keys_of(session, test)
    failures = Counter(day_of(config, at) for at in failure_times(session, test, keys, start))
    flakes = flakes_by_day(session, repository.id, keys, days)
    marks = [(at, _MARKED[event]) for at, event in changes_since(session, test, _MARKED, start)]
    if (episode := test.record.episode) and episode.first_at >= start:
        marks.append((episode.first_at, "began"))
    return {
        "days": [
            {"day": day, "failures": failures[day], "flakes": min(flakes[day], failures[day])}
            for day in (days.first + timedelta(days=number) for number in range(WINDOW.days))
        ],
        "marks": [{"day": day_of(config, at), "what": what} for at, what in sorted(marks)],
    }
