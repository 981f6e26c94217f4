"""Create an issue or a comment exactly once.

The post is stored first, with a nonce that is hidden in its body. After a doubtful outcome the bot
looks for that nonce under its own name before it tries again, as bot/jobs/once.py describes.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import count

from sqlmodel import col, func, select

from bot.errors import RetryLater
from bot.github.errors import Gone, NotFound
from bot.github.repo import Repo
from bot.github.values import EPOCH, Comment, Issue
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.once import record_try, wait_for_last_try
from bot.jobs.restore.issue_text import is_about_tests
from bot.jobs.restore.own_work import is_own_comment
from bot.model.hidden_text import Key, Section, framed, section_of
from bot.model.runs import CLOCK_SKEW
from bot.model.standing import State
from bot.store.columns import within
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow
from bot.store.tests import tests_of

LONGEST_KEY = 2500  # characters, which the limit on a body leaves room for
RECENT = timedelta(days=30)  # how far back an equal comment counts as the same one
MOST_LOOKUPS = 100
UNUSED_NUMBERS = 3  # in a row, to be past the newest: a transferred issue also gives 404
LISTING_LAG = timedelta(hours=1)
SPARE_ISSUES = 5  # a day, beyond `issues.per_day`: the status issue and those that people ask for


def body_of(bot: Bot, post: Post) -> str:
    """Return the post's text, with the hidden text that says what it is."""
    if post.kind == "comment" or post.adopted:
        return framed(post.wanted.body, post.nonce)
    with bot.db.read() as session:
        row = session.exec(select(IssueRow).filter_by(post_id=post.id)).first()
        tests = tests_of(session, row) if row else []
    while sum(len(test.name) + 30 for test in tests) > LONGEST_KEY:
        tests.pop()
    key = Key(
        repository=post.repository_id,
        post="" if row else post.key,
        kind=row.kind if row else "",
        tests=tuple((test.name, test.framework) for test in tests),
        skipped=tuple(n for n, test in enumerate(tests) if test.standing.marked),
        ignored=tuple(n for n, test in enumerate(tests) if test.state == State.IGNORED),
    )
    return framed(post.wanted.body, post.nonce, key)


def create_issue(bot: Bot, repository: Repository, post: Post) -> bool:
    """Create the issue if wanted, setting `post.number` and `post.sent`. False if it must wait."""
    wanted = post.wanted
    found = _find_issue(bot, bot.repo(repository), post) if post.tries else None
    if found:
        # It was made from an earlier `wanted`, perhaps, so its body counts as unknown.
        labels = tuple(label for label in wanted.labels if label in found.labels)
        sent = Content(body="", title=wanted.title, labels=labels)
    else:
        wait_for_last_try(bot, post)
        if not wanted.open:
            return True
        if _opened_today(bot, repository) >= repository.config.issues.per_day + SPARE_ISSUES:
            return False
        prepare_labels(bot, repository, wanted.labels)
        repo = _recording(bot, repository, post)
        found, sent = repo.issues.create(wanted.title, body_of(bot, post), wanted.labels), wanted
    with bot.change(repository) as (session, _):
        row = session.get_one(Post, post.id)
        if row.number is None:
            row.number, row.sent, row.created_at = found.number, sent, bot.now()
        post.number, post.sent = row.number, row.sent
    if post.number != found.number:  # this worker froze in mid-request, and another took over
        bot.enqueue(catalog.remove_double(issue=found.number), repository)
    return True


def prepare_labels(bot: Bot, repository: Repository, labels: Sequence[str]) -> None:
    """Create any of `labels` that the repository lacks."""
    config = repository.config
    colours = dict.fromkeys(config.broken_labels + config.incident_labels, "d73a4a")
    colours |= dict.fromkeys(config.labels, "fbca04") | {config.disabled_label: "5319e7"}
    for label in labels:
        bot.repo(repository).issues.ensure_label(label, colours.get(label, "c5def5"))


def create_comment(bot: Bot, repository: Repository, post: Post, number: int) -> bool:
    """Create or find the comment, and set `post.comment_id`. True if its text is up to date."""
    repo = bot.repo(repository)
    found = (_find_comment if post.tries else _find_forgotten_comment)(bot, repo, post, number)
    if found is None:
        wait_for_last_try(bot, post)
        found = _recording(bot, repository, post).issues.comment(number, body_of(bot, post))
    with bot.change(repository) as (session, _):
        row = session.get_one(Post, post.id)
        row.comment_id = post.comment_id = row.comment_id or found.id
    if post.comment_id != found.id:
        bot.enqueue(catalog.remove_double(comment=found.id), repository)
    return post.comment_id == found.id and found.body == body_of(bot, post)


def remove_double(
    bot: Bot, repository: Repository, issue: int | None = None, comment: int | None = None
) -> None:
    bot.confirm(repository)
    if issue:
        bot.repo(repository).issues.edit(issue, state="closed", state_reason="duplicate")
    if comment:
        bot.repo(repository).issues.delete_comment(comment)


def _recording(bot: Bot, repository: Repository, post: Post) -> Repo:
    """Return a `Repo` that records its write as a try at creating the post."""
    first = post.tried_at or bot.now()
    record = partial(record_try, bot, repository, post, "number", "comment_id", tried_at=first)
    return bot.repo(repository, last_check=record)


def is_ours(bot: Bot, post: Post, found: Issue | Comment) -> bool:
    """Return whether the bot wrote `found` for `post`."""
    section = section_of(found.body)
    has_nonce = section is not None and section.nonce == post.nonce
    return has_nonce and found.author == bot.github.identity().login


def _find_issue(bot: Bot, repo: Repo, post: Post) -> Issue | None:
    assert post.tried_at and post.sent_at
    since = post.tried_at - CLOCK_SKEW
    ours = partial(is_ours, bot, post)
    listed = repo.issues.list("all", creator=bot.github.identity().login, since=since)
    if found := next(filter(ours, reversed(listed)), None):
        return found
    # Listings can lag or come short. Numbers are given out in order, so the gaps can be asked for.
    try:
        return next(filter(ours, _created_since(repo, since)), None)
    except _TooMany:
        if bot.now() - post.sent_at < LISTING_LAG:
            raise RetryLater(f"it is not known yet whether {post.key} was created", 60) from None
        return None


class _TooMany(Exception):
    """The listing left more numbers unexplained than can be asked for."""


def _created_since(repo: Repo, since: datetime) -> Iterator[Issue]:
    listed = {issue.number: issue for issue in repo.issues.newest()}
    lookups = count(1)

    def ask(number: int) -> Issue | None:
        if next(lookups) > MOST_LOOKUPS:
            raise _TooMany
        try:
            return repo.issues.get(number)
        except Gone:
            return None

    top = last = number = max(listed, default=0)
    while (number := number + 1) <= last + UNUSED_NUMBERS:
        with suppress(NotFound):
            yield from filter(None, [ask(number)])
            last = number
    for number in range(top, 0, -1):
        with suppress(NotFound):
            if issue := listed.get(number) or ask(number):
                if issue.created_at < since:
                    return
                yield issue


def _find_comment(bot: Bot, repo: Repo, post: Post, number: int) -> Comment | None:
    expected = repo.issues.get(number).comments
    comments = repo.issues.comments(number)
    found = next((comment for comment in comments if is_ours(bot, post, comment)), None)
    # The count can stay too high for good, as when GitHub hides a spammer's comments.
    is_recent = post.sent_at and bot.now() - post.sent_at < LISTING_LAG
    if found is None and len(comments) < expected and is_recent:
        raise RetryLater(f"GitHub listed {len(comments)} of #{number}'s {expected} comments")
    return found


def _find_forgotten_comment(bot: Bot, repo: Repo, post: Post, number: int) -> Comment | None:
    """Find the comment if the bot wrote it before its row was pruned, or the database lost."""
    since = bot.now() - RECENT if post.parent_id else EPOCH
    own = [found for found in repo.issues.comments(number, since) if is_own_comment(bot, found)]
    with bot.db.read() as session:
        query = select(Post.comment_id).filter_by(repository_id=post.repository_id)
        known = set(session.exec(query.where(col(Post.comment_id).in_([c.id for c in own]))))
    for comment in reversed(own):
        section = section_of(comment.body)
        if section and comment.id not in known and _is_same(post, section):
            return comment
    return None


def _is_same(post: Post, section: Section) -> bool:
    if post.adopted:
        return is_about_tests(section)
    # A comment on one of our issues has a random nonce, but its first line says what happened.
    same_news = section.text.partition("\n")[0] == post.wanted.body.strip().partition("\n")[0]
    return section.nonce == post.nonce or (post.parent_id is not None and same_news)


def _opened_today(bot: Bot, repository: Repository) -> int:
    """How many issues were created in the last day: a second guard on the limit, for all kinds."""
    recent = within(Post.created_at, timedelta(days=1), bot.now())
    with bot.db.read() as session:
        return session.exec(
            select(func.count()).where(Post.repository_id == repository.id, recent)
        ).one()
