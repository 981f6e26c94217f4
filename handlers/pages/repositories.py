"""The list of repositories, and one repository's health and badge."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime

from aiohttp import web
from sqlmodel import Session

from bot.errors import RetryLater
from bot.github.errors import GitHubError
from bot.lifecycle.machine import SKIPPED
from bot.model.standing import State
from bot.store.health import Week, job_health, last_days, trend, weeks_to
from bot.store.pages import count_states, latest_problems
from bot.store.skips import open_pulls
from bot.store.tables.repositories import Repository
from handlers.pages import rendering
from handlers.pages.evidence import Json
from handlers.pages.paging import Paging, as_json
from handlers.pages.table import HARM_DAYS, STATES, table_of
from handlers.pages.visits import Visit


def index(visit: Visit) -> web.Response:
    found = Paging.of(visit).of_all(visit.access.listed(visit.visitor))
    with visit.bot.db.read() as session:
        counts = count_states(session, [one.id for one in found.items])
        shown = found.mapped(lambda one: _summary(visit, session, one, counts[one.id]))
    if visit.wants_json:
        return as_json(visit, "repositories", shown)
    return visit.page("index", page=shown, app_url="" if shown.total else _app_url(visit))


def page(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        health, table = _health(visit, session, repository), table_of(visit, session, repository)
    return visit.page(
        "repository", repository=repository, health=health, table=table, harm_days=HARM_DAYS
    )


def document(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        return rendering.document(_health(visit, session, repository))


def listing(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        return as_json(visit, "tests", table_of(visit, session, repository).page)


def badge(visit: Visit) -> web.Response:
    """The badge for a README."""
    repository = visit.repository()
    with visit.bot.db.read() as session:
        states = count_states(session, [repository.id])[repository.id]
    response = rendering.image(
        "badge",
        has_results=repository.last_result_at is not None,
        counts={
            "broken": states[State.BROKEN],
            "flaky": states[State.FLAKY] + states[State.DISABLING],
            "skipped": sum(states[state] for state in SKIPPED),
        },
    )
    if not visit.visitor.token:
        response.headers["Cache-Control"] = "max-age=300"
    return response


def _app_url(visit: Visit) -> str:
    try:
        return visit.bot.github.identity().url
    except (GitHubError, RetryLater):
        return ""


def _summary(visit: Visit, session: Session, repository: Repository, states: Counter[str]) -> Json:
    before, lately = weeks_to(session, repository.id, last_days(repository, visit.bot.now(), 7), 2)
    return {
        "name": repository.full_name,
        "url": f"{visit.site}/r/{repository.full_name}",
        "private": repository.private,
        "last_result_at": repository.last_result_at,
        "tests": {state: states[state] for state in STATES},
        "last_7_days": _week(lately),
        "previous_7_days": _week(before),
    }


def _health(visit: Visit, session: Session, repository: Repository) -> Json:
    now, states = visit.bot.now(), count_states(session, [repository.id])[repository.id]
    return _summary(visit, session, repository, states) | {
        "trend": [_week(week) for week in trend(session, repository, now)],
        "pull_requests": [
            {name: getattr(pull, name) for name in ("number", "kind", "title", "opened_at")}
            for pull in open_pulls(session, repository.id)
        ],
        "silent_jobs": _silent_jobs(session, repository, now),
        "unread": latest_problems(session, repository.id),
        "config_error": repository.config_error or None,
        "dry_run": repository.config.dry_run,
    }


def _week(week: Week) -> Json:
    return asdict(week.days) | {
        "runs": week.runs,
        "red": week.red,
        "red_by_flakes": week.flaked,
        "share": week.share,
        "seconds_lost": week.seconds,
        "untimed": week.untimed,
    }


def _silent_jobs(session: Session, repository: Repository, now: datetime) -> list[Json]:
    jobs = job_health(session, repository, now)
    return [{"job": one.job, "last_at": one.last_at} for one in jobs if one.stopped_on]
