"""Serve one test's page and JSON, and its lists of failures, state changes and trials."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial, wraps

from aiohttp import web
from sqlmodel import Session

from bot.jobs.issues.reproducing import diagnose_command
from bot.jobs.issues.subject import Subject
from bot.jobs.issues.updates import subject_of
from bot.store.health import HARM_DAYS
from bot.store.pages import (
    home_of,
    labelled_since,
    latest_changes,
    latest_failures,
    latest_trials,
    numbers_by_issue,
)
from bot.store.strips import strips_of
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import post_of, tests_of
from handlers.pages import evidence, rendering
from handlers.pages.errors import causes_of
from handlers.pages.evidence import Json
from handlers.pages.paging import Page, Paging, as_json
from handlers.pages.table import Rows, excused
from handlers.pages.trend import trend_of
from handlers.pages.visits import NoSuchPage, View, Visit

CAUSES_FROM = 30  # failures
CAUSES_FROM_TRIALS = 30
MOST_COMPANIONS = 20
FAILURES_SHOWN = Paging(1, 10)
TRIALS_SHOWN = Paging(1, 5)
CHANGES_SHOWN = Paging(1, 20)


def _of_a_test(view: Callable[[Visit, Session, Repository, Test], web.Response]) -> View:
    @wraps(view)
    def find(visit: Visit) -> web.Response:
        test_id = int(visit.request.match_info["id"])
        try:
            repository = visit.repository()
        except NoSuchPage:
            return _follow_rename(visit, test_id)
        with visit.bot.db.read() as session:
            test = session.get(Test, test_id)
            if test is None or test.repository_id != repository.id:
                raise NoSuchPage
            return view(visit, session, repository, test)

    return find


def _follow_rename(visit: Visit, test_id: int) -> web.Response:
    """Redirect a test's URL under an old repository name to the new one, if it is public.

    Closed issues keep the links that they had.
    """
    with visit.bot.db.read() as session:
        home = home_of(session, test_id)
    if home is None or not visit.access.is_public(home):
        raise NoSuchPage
    owner, repo = home.full_name.split("/")
    parts = {**visit.request.match_info, "owner": owner, "repo": repo}
    resource = visit.request.match_info.route.resource
    assert resource
    return visit.redirect(
        f"{visit.root}{resource.url_for(**parts).with_query(visit.request.query)}"
    )


@_of_a_test
def page(visit: Visit, session: Session, repository: Repository, test: Test) -> web.Response:
    post = post_of(session, test)
    return visit.page(
        "test",
        repository=repository,
        test=_whole(visit, session, repository, test),
        failures=_failures(session, test, FAILURES_SHOWN),
        changes=_changes(visit, session, repository, test, CHANGES_SHOWN),
        trials=_trials(session, test, TRIALS_SHOWN),
        since=labelled_since(session, test),
        draft=post.wanted if post and not post.number and repository.config.dry_run else None,
    )


@_of_a_test
def document(visit: Visit, session: Session, repository: Repository, test: Test) -> web.Response:
    return rendering.document(_whole(visit, session, repository, test))


@_of_a_test
def failures(visit: Visit, session: Session, repository: Repository, test: Test) -> web.Response:
    return _list(visit, repository, test, "failures", _failures(session, test, Paging.of(visit)))


@_of_a_test
def timeline(visit: Visit, session: Session, repository: Repository, test: Test) -> web.Response:
    changes = _changes(visit, session, repository, test, Paging.of(visit))
    return _list(visit, repository, test, "timeline", changes)


@_of_a_test
def trials(visit: Visit, session: Session, repository: Repository, test: Test) -> web.Response:
    return _list(visit, repository, test, "trials", _trials(session, test, Paging.of(visit)))


def _list(
    visit: Visit, repository: Repository, test: Test, name: str, items: Page[Json]
) -> web.Response:
    if visit.wants_json:
        return as_json(visit, name, items)
    return visit.page("list", repository=repository, test=test, name=name, page=items)


def _whole(visit: Visit, session: Session, repository: Repository, test: Test) -> Json:
    failed = latest_failures(session, test, CAUSES_FROM)
    tried = latest_trials(session, test, CAUSES_FROM_TRIALS)
    subject = _subject(session, test)
    sharing = tests_of(session, session.get_one(IssueRow, test.issue_id)) if test.issue_id else []
    others = [{"id": one.id, "name": one.name} for one in sharing if one.id != test.id]
    return Rows(visit, session, repository, only=test.id).of(test) | {
        "relapses": test.standing.relapses,
        "companions": others[:MOST_COMPANIONS],
        "trend": trend_of(session, repository, test, visit.bot.now()),
        "strips": evidence.of_strips(strips_of(session, test, failed)),
        "settings": [asdict(one) for one in test.record.settings],
        "excused": excused(session, repository, visit.bot.now(), HARM_DAYS, test.key),
        "causes": causes_of(session, test, subject, failed, tried),
        "diagnosis": evidence.of_diagnosis(subject.diagnosed),
        "diagnose": diagnose_command(subject.name, subject.framework, subject.record.package),
        "keeps_skip": subject.keeps_skip,
        "trials": [evidence.of_trial(one) for one in tried[: TRIALS_SHOWN.size]],
    }


def _subject(session: Session, test: Test) -> Subject:
    return subject_of(test, session.get(Marker, test.id))


def _trials(session: Session, test: Test, paging: Paging) -> Page[Json]:
    return paging.of_window(latest_trials(session, test, **paging.window)).mapped(evidence.of_trial)


def _failures(session: Session, test: Test, paging: Paging) -> Page[Json]:
    found = paging.of_window(latest_failures(session, test, **paging.window))
    return found.mapped(partial(evidence.of_failure, _subject(session, test)))


def _changes(
    visit: Visit, session: Session, repository: Repository, test: Test, paging: Paging
) -> Page[Json]:
    issues, url = numbers_by_issue(session, repository.id), visit.github_url(repository)
    found = paging.of_window(latest_changes(session, test, **paging.window))
    return found.mapped(
        lambda change: evidence.of_change(change, issues, url, repository.config.dry_run)
    )
