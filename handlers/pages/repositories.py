"""Serve the list of repositories, and one repository's health page, JSON and badge."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta

from aiohttp import web
from sqlmodel import Session

from bot.errors import RetryLater
from bot.github.errors import GitHubError, Unauthorized
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.model.labels import by_label
from bot.store.health import HARM_DAYS, Week, job_health, last_days, trend, weeks_to
from bot.store.pages import count_states, has_active_repository, latest_problems
from bot.store.sign_ins import Visitor
from bot.store.skips import open_pulls
from bot.store.sources import jobs_left_out
from bot.store.tables.repositories import Repository
from handlers.pages import rendering
from handlers.pages.evidence import Json
from handlers.pages.paging import Paging, as_json
from handlers.pages.shared_causes import shared_causes
from handlers.pages.table import STATES, Rows, excused, table_of
from handlers.pages.visits import NoSuchPage, Visit

FIX_FIRST = 3


def index(visit: Visit) -> web.Response:
    owner = visit.request.match_info.get("owner", "")
    listed, is_whole = _listed(visit)
    listed = [one for one in listed if owner.lower() in ("", one.full_name.split("/")[0].lower())]
    if owner and not listed and is_whole:
        raise NoSuchPage
    found = Paging.of(visit).of_all(listed)
    with visit.bot.db.read() as session:
        counts = count_states(session, [one.id for one in found.items])
        shown = found.mapped(lambda one: _summary(visit, session, one, counts[one.id]))
    if visit.wants_json:
        return as_json(visit, "repositories", shown)
    if visit.bot.settings.registered:
        _look_for_installations(visit.bot)
    app_url = _app_url(visit) if is_whole and not listed else ""
    return visit.page("index", page=shown, owner=owner, is_whole=is_whole, app_url=app_url)


def _look_for_installations(bot: Bot) -> None:
    """Ask GitHub soon, unless webhooks seem to work. Whoever just installed the App comes here."""
    with bot.db.read() as session:
        has_any = has_active_repository(session)
    if not (has_any and bot.settings.public_url):
        # The visits of one period share the look at its end.
        period, now = 60 if has_any else 5, bot.now().timestamp()
        end = (int(now) // period + 1) * period
        bot.enqueue(catalog.update_installations(), id=f"looked_for:{end}", delay=end - now)


def _listed(visit: Visit) -> tuple[list[Repository], bool]:
    """Return the repositories that the visitor may see, and whether the list is complete.

    A JSON request gets all or an error.
    """
    try:
        return visit.access.listed(visit.visitor), True
    except Unauthorized:
        raise
    except (GitHubError, RetryLater):
        if visit.wants_json:
            raise
    try:
        return visit.access.listed(Visitor()), False
    except RetryLater:
        return visit.access.public_one_by_one(), False


def page(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        rows = Rows(visit, session, repository)
        health = _health(visit, session, repository, rows)
        table = table_of(visit, session, repository, rows)
    return visit.page(
        "repository", repository=repository, health=health, table=table, harm_days=HARM_DAYS
    )


def document(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        return rendering.document(
            _health(visit, session, repository, Rows(visit, session, repository))
        )


def listing(visit: Visit) -> web.Response:
    repository = visit.repository()
    with visit.bot.db.read() as session:
        rows = Rows(visit, session, repository)
        return as_json(visit, "tests", table_of(visit, session, repository, rows).page)


def badge(visit: Visit) -> web.Response:
    """Serve the SVG badge for a README."""
    repository = visit.repository()
    with visit.bot.db.read() as session:
        labels = by_label(count_states(session, [repository.id])[repository.id])
    counts = {label: labels[label] for label in ("broken", "flaky", "skipped")}
    response = rendering.image(
        "badge",
        has_results=repository.last_result_at is not None,
        counts=counts if any(counts.values()) else counts | {"suspect": labels["suspect"]},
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
        "labels": by_label(states),
        "dry_run": repository.config.dry_run,
        "last_7_days": _week(lately),
        "previous_7_days": _week(before),
    }


def _health(visit: Visit, session: Session, repository: Repository, rows: Rows) -> Json:
    now, states = visit.bot.now(), count_states(session, [repository.id])[repository.id]
    return _summary(visit, session, repository, states) | {
        "fix_first": [rows.of(test) for test in rows.to_fix_first(FIX_FIRST)],
        "shared_causes": shared_causes(session, repository.id, rows.unresolved),
        "excused": excused(session, repository, now, 7),
        "trend": [_week(week) for week in trend(session, repository, now)],
        "pull_requests": [
            {name: getattr(pull, name) for name in ("number", "kind", "title", "opened_at")}
            for pull in open_pulls(session, repository.id)
        ],
        "silent_jobs": _silent_jobs(session, repository, now),
        "unread": latest_problems(session, repository.id),
        "left_out": jobs_left_out(session, repository.id, now - timedelta(days=7)),
        "config_error": repository.config_error or None,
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
