"""Make GitHub's issues and comments match the database, by sending the difference."""

import logging
from dataclasses import replace

from sqlmodel import col, select

from bot.errors import RetryLater
from bot.github.errors import Forbidden, GitHubError, Gone, NotFound, RateLimited, Uninstalled
from bot.github.values import Issue
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.posts.create_once import (
    create_comment,
    create_issue,
    framed,
    prepare_labels,
    with_section,
)
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository

log = logging.getLogger(__name__)

DISMISSALS = ("not_planned", "duplicate")
BATCH = 25  # then the repository goes to the back of the queue
MOST_FAULTS = 5  # then GitHub is taken to be down


def publish(bot: Bot, repository: Repository) -> None:
    with bot.db.read() as session:
        query = select(Post).filter_by(repository_id=repository.id, due=True)
        due = sorted(session.exec(query.order_by(col(Post.id))), key=_urgency)
    if repository.config.dry_run:
        # The issue about a bad config is still opened while that pauses the bot, and later closed.
        notices = [
            post for post in due if post.key == "config" and (repository.paused or post.number)
        ]
        _log_only(bot, repository, [post for post in due if post not in notices])
        due = notices
        repository = Repository(**repository.model_dump())
        repository.settings, repository.config_error = {}, ""  # a copy that may write
    if due and not bot.confirm(repository).has_issues:
        log.warning("%s has issues switched off, so its issues wait", repository.full_name)
        due = [post for post in due if post.kind == "comment" and post.parent_id is None]
    sent, refusal = 0, None
    faults: list[RetryLater] = []
    for post in due:
        if len(faults) == MOST_FAULTS:
            break
        if sent == BATCH:
            bot.enqueue(catalog.publish(), repository)
            break
        try:
            sent += _send(bot, repository, post.id)
        except RateLimited as limit:
            bot.hold_writes(repository, limit.seconds)
            raise
        except Uninstalled:
            raise
        except (RetryLater, GitHubError) as error:  # one post's trouble holds up no other
            log.warning("%s was not published: %s", post.key, error)
            if isinstance(error, RetryLater):
                faults.append(error)
            else:
                refusal = error
    # Prefer raising a fault: a refusal soon sets the task aside, with posts that only need time.
    if trouble := min(faults, key=lambda fault: fault.seconds, default=refusal):
        raise trouble


def _urgency(post: Post) -> int:
    """Sort key: replies first, as someone waits; an issue's comments go before its closing."""
    if post.kind == "comment":
        return 0 if post.parent_id is None else 2
    return 1 if post.wanted.open else 3


def _log_only(bot: Bot, repository: Repository, due: list[Post]) -> None:
    with bot.change(repository) as (session, _):
        for post in (session.get_one(Post, one.id) for one in due if not one.logged):
            wanted = post.wanted
            verb = "post" if post.sent is None else "update"
            what = f"{verb if wanted.open else 'close'} {post.kind} {wanted.title or post.key!r}"
            log.info("dry run: would %s in %s:\n%s", what, repository.full_name, wanted.body)
            # Issues are opened when the dry run ends; its comments would be old news by then.
            post.logged, post.due, post.done_at = True, post.kind == "issue", bot.now()


def _send(bot: Bot, repository: Repository, post_id: int) -> bool:
    """Send one post. Returns False if it is not due, or must wait for something else."""
    with bot.db.read() as session:
        post = session.get_one(Post, post_id)
        parent = session.get(Post, post.parent_id) if post.parent_id else None
    if not post.due:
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
        repo.issues.edit_comment(post.comment_id or 0, framed(post))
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
        bot.enqueue(catalog.follow_issue(number=post.number), repository)
        return False
    _update(bot, repository, post, post.sent, issue)
    _done(bot, repository, post, post.wanted)
    return True


def _would_override_a_person(post: Post, sent: Content, issue: Issue) -> bool:
    """Whether reopening would override what someone did since the bot last looked."""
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
        if sent.body != wanted.body and (body := with_section(issue.body, post)) != issue.body:
            changes["body"] = body
    if wanted.open != sent.open and wanted.open != (issue.state == "open"):
        changes["state"] = "open" if wanted.open else "closed"
        changes["state_reason"] = "reopened" if wanted.open else wanted.reason
    has = {label.casefold() for label in issue.labels}
    added = [one for one in wanted.labels if one not in sent.labels and one.casefold() not in has]
    prepare_labels(bot, repository, added)
    issues.add_labels(issue.number, added)
    for label in sent.labels:
        if label not in wanted.labels and label.casefold() in has:
            issues.remove_label(issue.number, label)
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
        row.due = not row.lost and row.wanted != post.wanted
    if row.due:  # this worker may have been paused, and have written over a later text
        bot.enqueue(catalog.publish(), repository)
