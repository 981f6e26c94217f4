"""Act on people closing, reopening or deleting the bot's issues. Their decision stands."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from bot.github.errors import REFUSALS, Gone, NotFound
from bot.github.values import Issue
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.issues.maintainers import closed_by_stranger
from bot.jobs.posts.create_once import is_ours
from bot.jobs.restore.issue_text import was_ignored
from bot.jobs.restore.own_work import restore_unknown, unlisted_since
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import apply_event
from bot.model.standing import Event, State
from bot.store.posts import STATUS
from bot.store.tables.posts import DELETED, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import issue_numbered, tests_of

log = logging.getLogger(__name__)

DISMISSALS = ("not_planned", "duplicate")
LATE = timedelta(minutes=5)  # a close that is noticed later may have had runs and commits after it


def follow_issue(bot: Bot, repository: Repository, number: int) -> None:
    with bot.db.read() as session:
        query = select(Post).filter_by(repository_id=repository.id, kind="issue", number=number)
        post = session.exec(query).first()
    if post is None or post.lost:
        return
    repo = bot.repo(repository)
    try:
        issue = repo.issues.get(number)
    except (Gone, NotFound):
        issue = None
    # GitHub gives the same errors when the repository is out of reach, or has issues switched off.
    if not bot.confirm(repository).has_issues:
        return
    event, fix = _what_happened(post, issue), None
    if event == Event.CLOSED and issue and issue.closed_by == bot.github.identity().login:
        if post.closing:  # it is wanted open again, and sending.py sees to that
            return
        # The bot closed it for a reason that is not in this backup of its database.
        event = Event.DISMISSED if was_ignored(issue, bot.github.identity()) else event
    elif event and issue and post.adopted and closed_by_stranger(repo, issue):
        with bot.change(repository) as (session, _):
            row = session.get_one(Post, post.id)
            row.lost, row.due = "closed by a stranger", False  # so its tests get one of our own
        return
    if event == Event.CLOSED and issue is None:
        event = Event.ISSUE_DELETED  # which says nothing of a fix
    closed_at = issue.closed_at if issue and event == Event.CLOSED else None
    missed_at = closed_at if closed_at and bot.now() - closed_at > LATE else None
    if event == Event.CLOSED:
        fix = repo.issues.closing_commit(number)
        if missed_at and not fix:
            fix = repo.git.head_at(repository.default_branch, missed_at)
        fix = fix or repo.git.head(repository.default_branch)

    with bot.change(repository) as (session, repository):
        row = session.get_one(Post, post.id)
        story = issue_numbered(session, repository.id, number)
        if (story or row.key == STATUS) and event and row.sent and row.sent == post.sent:
            is_open = event == Event.TRACKED
            row.wanted, row.sent = (
                replace(row.wanted, open=is_open),
                replace(row.sent, open=is_open),
            )
            if not story and not is_open:  # a closed status issue keeps the text that it had
                row.wanted, row.due = row.sent, False
            by = issue.closed_by if issue and not is_open else ""
            for test in _tests_affected(tests_of(session, story), event) if story else ():
                # Probes measure from the time of the close, and have gone on without it.
                at = missed_at if missed_at and not test.standing.marked else bot.now()
                apply_event(session, test, event, at, commit=fix, by=by)
                test.unjudged |= bool(missed_at)  # it may have failed again since
        row.dismissed = _is_dismissed(issue)
        if issue is None or (issue.locked and issue.state == "closed" and row.wanted.open):
            row.lost, row.due = "locked" if issue else DELETED, False
        elif row.dismissed and not story and row.sent:
            row.sent = replace(row.sent, open=row.wanted.open)  # so it is never reopened


def _tests_affected(tests: list[Test], event: Event) -> list[Test]:
    """The tests `event` affects. Reopening revives ignored or deleted ones only if all are so."""
    if event != Event.TRACKED:
        return tests
    present = [test for test in tests if test.state != State.GONE]
    return [test for test in present if test.state != State.IGNORED] or present or tests


def _is_dismissed(issue: Issue | None) -> bool:
    return issue is not None and issue.state == "closed" and issue.state_reason in DISMISSALS


def _what_happened(post: Post, issue: Issue | None) -> Event | None:
    """Return what someone did to the issue, if its state is not the one that the bot wants."""
    # Bots that close stale issues say `not planned` too, which must not silence a test for good.
    if issue and _is_dismissed(issue) and not post.dismissed and "[bot]" not in issue.closed_by:
        return Event.DISMISSED
    is_open = issue is not None and issue.state == "open"
    if post.sent and post.sent.open == post.wanted.open != is_open:
        return Event.TRACKED if is_open else Event.CLOSED
    return None


def may_have_issues(snapshot: Snapshot) -> bool:
    """Return False for a repository with no CI, once a first look has found no issue of ours."""
    repository = snapshot.repository
    if repository.settings is None or not repository.has_issues:
        return False
    if repository.last_result_at or repository.issues_read_at is None:
        return True
    query = _open_to_changes(repository).with_only_columns(col(Post.id)).limit(1)
    return snapshot.session.scalar(query) is not None


def follow_issues(bot: Bot, repository: Repository) -> None:
    """Find changes to issues that no webhook brought, doubles, and issues that we have lost."""
    began = bot.now()
    try:
        listed = issues_to_follow(bot, repository)
    except REFUSALS as error:  # the next look starts from the same time
        log.warning("The issues of %s cannot be listed: %s", repository.full_name, error)
        return
    follow_listed(bot, repository, listed, began)


def issues_to_follow(bot: Bot, repository: Repository) -> list[Issue]:
    """List what has changed since the last listing, or the first time, all of the bot's own."""
    since = unlisted_since(bot, repository)
    creator = None if since else bot.github.identity().login  # or a first listing would be huge
    return bot.repo(repository).issues.list("all", (), creator, since, with_pulls=True)


def follow_listed(
    bot: Bot, repository: Repository, listed: Sequence[Issue], began: datetime
) -> None:
    """Act on a listing of the issues that have changed, which was asked for at `began`."""
    restore_unknown(bot, repository, listed)
    with bot.db.read() as session:
        ours = {post.number: post for post in session.exec(_open_to_changes(repository))}
    for issue in listed:
        if issue.number in ours and _what_happened(ours[issue.number], issue):
            follow_issue(bot, repository, issue.number)
        elif issue.number not in ours and _is_double(bot, issue, ours.values()):
            bot.enqueue(catalog.remove_double(issue=issue.number), repository)
    with bot.change(repository) as (_, repository):
        repository.issues_read_at = began


def _open_to_changes(repository: Repository) -> SelectOfScalar[Post]:
    query = select(Post).filter_by(repository_id=repository.id, kind="issue", lost="")
    return query.where(col(Post.number).is_not(None))


def _is_double(bot: Bot, issue: Issue, posts: Iterable[Post]) -> bool:
    """Whether `issue` duplicates a post, from a create that landed late. A reopened one stays."""
    is_untouched = issue.state == "open" and not issue.state_reason
    return is_untouched and any(is_ours(bot, post, issue) for post in posts if post.tries > 1)
