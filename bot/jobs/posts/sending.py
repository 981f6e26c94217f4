"""Make GitHub's issues and comments match the database, by sending the difference."""

import logging
from dataclasses import replace

from sqlalchemy import exists
from sqlmodel import Session, col, select

from bot.errors import RetryLater
from bot.github.errors import Forbidden, GitHubError, Gone, NotFound, RateLimited, Uninstalled
from bot.github.values import Issue
from bot.jobs.context import Bot
from bot.jobs.posts.closed_by_people import DISMISSALS, follow_issue
from bot.jobs.posts.create_once import (
    body_of,
    create_comment,
    create_issue,
    prepare_labels,
)
from bot.jobs.restore.own_work import look_for_own_work
from bot.jobs.snapshot import Snapshot
from bot.model.hidden_text import with_section
from bot.store.posts import STATUS
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow

log = logging.getLogger(__name__)

BATCH = 25  # then the repository goes to the back of the queue
MOST_TRANSIENT_ERRORS = 5  # then GitHub is taken to be down


def due_posts(snapshot: Snapshot) -> object:
    posts = _due(snapshot.session, snapshot.repository)
    return [(post.id, post.number, post.wanted, post.sent) for post in posts]


def send_posts(bot: Bot, repository: Repository) -> None:
    with bot.db.read() as session:
        due = sorted(_due(session, repository), key=_urgency)
    if repository.config.dry_run:
        _log_only(bot, repository, [post for post in due if not _is_notice(post, repository)])
        due = [post for post in due if _is_notice(post, repository)]
        repository = Repository(**repository.model_dump())
        repository.settings, repository.config_error = {}, ""  # a copy that may write
    if bot.pace(repository).is_busy():  # they wait for a quieter moment, and hold up no flake
        due = [post for post in due if post.key.partition(":")[0] not in (STATUS, "digest")]
    if due and not bot.confirm(repository).has_issues and repository.has_issues:
        log.warning("%s has issues switched off, so its issues wait", repository.full_name)
        with bot.change(repository) as (_, row):
            row.has_issues = False
        return
    if any(post.kind == "issue" and not (post.number or post.tries) for post in due):
        look_for_own_work(bot, repository)
    sent, refusal = 0, None
    transient: list[RetryLater] = []
    for post in due:
        if sent == BATCH or len(transient) == MOST_TRANSIENT_ERRORS:
            break
        try:
            sent += _send(bot, repository, post.id)
        except RateLimited as limit:
            bot.pace(repository).hold(limit.seconds)
            raise
        except Uninstalled:
            raise
        except (RetryLater, GitHubError) as error:  # one post's error holds up no other
            log.warning("%s was not published: %s", post.key, error)
            if isinstance(error, RetryLater):
                transient.append(error)
            else:
                refusal = error
    # A refusal soon ends the job's retries, which posts with a transient error still need.
    if first := min(transient, key=lambda error: error.seconds, default=refusal):
        raise first


def _due(session: Session, repository: Repository) -> list[Post]:
    """Return the posts that are due and can be acted on now."""
    query = select(Post).filter_by(repository_id=repository.id, due=True).order_by(col(Post.id))
    # An issue is not opened with a text that is about to be rewritten, as after a dry run.
    is_outdated = exists().where(col(IssueRow.post_id) == Post.id, col(IssueRow.stale))
    posts = list(session.exec(query.where(col(Post.number).is_not(None) | ~is_outdated)))
    if posts and repository.config.dry_run:
        return [post for post in posts if not post.logged or _is_notice(post, repository)]
    if not repository.has_issues:
        return [post for post in posts if post.kind == "comment" and post.parent_id is None]
    return posts


def _is_notice(post: Post, repository: Repository) -> bool:
    """Return whether this is the issue about a bad config, which even a paused bot writes."""
    return post.key == "config" and bool(repository.paused or post.number) and repository.has_issues


def _urgency(post: Post) -> int:
    """Sort key: replies first, as someone waits; an issue's comments go before its closing."""
    if post.kind == "comment":
        return 0 if post.parent_id is None else 2
    return 1 if post.wanted.open else 3


def _log_only(bot: Bot, repository: Repository, due: list[Post]) -> None:
    with bot.change(repository) as (session, _):
        for post in (session.get_one(Post, seen.id) for seen in due if not seen.logged):
            wanted = post.wanted
            verb = "post" if post.sent is None else "update"
            what = f"{verb if wanted.open else 'close'} {post.kind} {wanted.title or post.key!r}"
            log.info("dry run: would %s in %s:\n%s", what, repository.full_name, wanted.body)
            # Issues are opened when the dry run ends; its comments would be old news by then.
            post.logged, post.due, post.done_at = True, post.kind == "issue", bot.now()


def _send(bot: Bot, repository: Repository, post_id: int) -> bool:
    """Send one post. Returns False if it is not due, or must wait for something else."""
    with bot.db.read() as session:
        post = session.get(Post, post_id)
        parent = session.get(Post, post.parent_id) if post and post.parent_id else None
        is_outdated = session.exec(select(IssueRow).filter_by(post_id=post_id, stale=True)).first()
    if post is None or not post.due or (is_outdated and post.number is None):
        return False
    if post.kind == "issue":
        return _send_issue(bot, repository, post)
    number = parent.number if parent else post.number
    if parent and (parent.lost or not (number or parent.due)):
        _done(bot, repository, post, None)
    elif number:
        _done(bot, repository, post, post.wanted, lost=_send_comment(bot, repository, post, number))
    return bool(number)


def _send_comment(bot: Bot, repository: Repository, post: Post, number: int) -> str:
    """Create or edit the comment. Returns why it can never be written, or else "" (empty)."""
    repo = bot.repo(repository)
    try:
        if post.comment_id is None:
            if create_comment(bot, repository, post, number):
                return ""
        elif post.sent and post.sent.body == post.wanted.body:
            return ""
        repo.issues.edit_comment(post.comment_id or 0, body_of(bot, post))
    except (NotFound, Gone):
        bot.confirm(repository)  # GitHub also answers 404 when the repository is out of reach
        return "deleted"
    except Forbidden as error:
        if error.permission:
            raise
        bot.confirm(repository)  # or archived
        return "locked"
    return ""


def _send_issue(bot: Bot, repository: Repository, post: Post) -> bool:
    if post.number is None:
        if not create_issue(bot, repository, post):
            return False
        if post.sent in (None, post.wanted):
            _done(bot, repository, post, post.sent)
            return True
    assert post.number and post.sent
    try:
        issue = bot.repo(repository).issues.get(post.number)
    except (NotFound, Gone):
        issue = None
    if issue is None or _would_override_a_person(post, post.sent, issue):
        follow_issue(bot, repository, post.number)
        return False
    # GitHub may have closed it for us, and the answer been lost.
    was_closed = post.closing and issue.closed_by == bot.github.identity().login
    _update(
        bot, repository, post, replace(post.sent, open=False) if was_closed else post.sent, issue
    )
    _done(bot, repository, post, post.wanted)
    return True


def _would_override_a_person(post: Post, sent: Content, issue: Issue) -> bool:
    """Return whether an edit would override what someone did since the bot last looked."""
    if post.key == STATUS and sent.open and issue.state == "closed":
        return True
    reopening = post.wanted.open and not sent.open and issue.state == "closed"
    return reopening and (issue.locked or (issue.state_reason in DISMISSALS and not post.dismissed))


def _update(bot: Bot, repository: Repository, post: Post, sent: Content, issue: Issue) -> None:
    """Edit the issue, sending only what the bot itself has changed, so people's edits stay."""
    wanted, issues = post.wanted, bot.repo(repository).issues
    changes = {}
    if post.adopted:
        _send_comment(bot, repository, post, issue.number)
    else:
        if issue.title == sent.title != wanted.title:
            changes["title"] = wanted.title
        body = with_section(issue.body, post.nonce, body_of(bot, post))
        if sent.body != wanted.body and body != issue.body:
            changes["body"] = body
    if wanted.open != sent.open and wanted.open != (issue.state == "open"):
        changes["state"] = "open" if wanted.open else "closed"
        changes["state_reason"] = "reopened" if wanted.open else wanted.reason
    has = {label.casefold() for label in issue.labels}
    added = [
        name for name in wanted.labels if name not in sent.labels and name.casefold() not in has
    ]
    prepare_labels(bot, repository, added)
    issues.add_labels(issue.number, added)
    for label in sent.labels:
        if label not in wanted.labels and label.casefold() in has:
            issues.remove_label(issue.number, label)
    if changes.get("state") == "closed":
        with bot.change(repository) as (session, _):
            session.get_one(Post, post.id).closing = True
    if changes:
        issues.edit(issue.number, **changes)


def _done(
    bot: Bot, repository: Repository, post: Post, sent: Content | None, lost: str = ""
) -> None:
    with bot.change(repository) as (session, _):
        row = session.get_one(Post, post.id)
        if sent and row.sent and post.sent and row.sent.open != post.sent.open:
            sent = replace(sent, open=row.sent.open)  # a person's doing, noticed meanwhile
        row.sent, row.lost, row.done_at = sent or row.sent, lost or row.lost, bot.now()
        row.closing = False
        # This worker may have been paused, and have written over a later text.
        row.due = not row.lost and row.wanted != post.wanted
