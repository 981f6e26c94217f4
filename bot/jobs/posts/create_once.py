"""Creating an issue or a comment exactly once, though GitHub may fail after doing it.

The intent is stored first, with a nonce that is hidden in the body. After any doubtful outcome the
bot looks for that nonce under its own name before it tries again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import count

from sqlmodel import func, select

from bot.errors import RetryLater
from bot.github.errors import Gone, NotFound
from bot.github.repo import Repo
from bot.github.values import Comment, Issue
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.model.runs import CLOCK_SKEW
from bot.store.columns import within
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository

NONCE_TAG = "<!-- flakybot:v1 "
MOST_LOOKUPS = 100
UNUSED_NUMBERS = 3  # in a row, to be past the newest: a transferred issue also gives 404
LISTING_LAG = timedelta(hours=1)
SPARE_ISSUES = 5  # a day, beyond `issues.per_day`: the status issue and those that people ask for


def _marks(post: Post) -> tuple[str, str]:
    return f"{NONCE_TAG}{post.nonce} -->", f"<!-- /flakybot:v1 {post.nonce} -->"


def framed(post: Post) -> str:
    begin, end = _marks(post)
    return f"{begin}\n{post.wanted.body}\n\n{end}"


def with_section(body: str, post: Post) -> str:
    """`body` with the bot's part replaced. What people wrote above or below it stays."""
    begin, end = _marks(post)
    start, stop = body.find(begin), body.rfind(end)
    if 0 <= start < stop:
        return body[:start] + framed(post) + body[stop + len(end) :]
    return f"{body.replace(begin, '').replace(end, '')}\n\n{framed(post)}".strip()


def create_issue(bot: Bot, repository: Repository, post: Post) -> bool:
    """Create the issue if wanted, setting `post.number` and `post.sent`. False if it must wait."""
    wanted = post.wanted
    found = _find_issue(bot, bot.repo(repository), post) if post.tries else None
    if found:
        # It was made from an earlier `wanted`, perhaps, so its body counts as unknown.
        labels = tuple(label for label in wanted.labels if label in found.labels)
        sent = Content(body="", title=wanted.title, labels=labels)
    else:
        _let_settle(bot, post)
        if not wanted.open:
            return True
        if _opened_today(bot, repository) >= repository.config.issues.per_day + SPARE_ISSUES:
            return False
        prepare_labels(bot, repository, wanted.labels)
        repo = _claim(bot, repository, post)
        found, sent = repo.issues.create(wanted.title, framed(post), wanted.labels), wanted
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
    may_exist = post.tries or (post.number and post.number <= repository.forgotten_up_to)
    found = _find_comment(bot, bot.repo(repository), post, number) if may_exist else None
    if found is None:
        _let_settle(bot, post)
        found = _claim(bot, repository, post).issues.comment(number, framed(post))
    with bot.change(repository) as (session, _):
        row = session.get_one(Post, post.id)
        row.comment_id = post.comment_id = row.comment_id or found.id
    if post.comment_id != found.id:
        bot.enqueue(catalog.remove_double(comment=found.id), repository)
    return post.comment_id == found.id and found.body == framed(post)


def remove_double(
    bot: Bot, repository: Repository, issue: int | None = None, comment: int | None = None
) -> None:
    bot.confirm(repository)
    if issue:
        bot.repo(repository).issues.edit(issue, state="closed", state_reason="duplicate")
    if comment:
        bot.repo(repository).issues.delete_comment(comment)


def _claim(bot: Bot, repository: Repository, post: Post) -> Repo:
    """A `Repo` that records the create just before sending it, and stops if another worker has."""

    def claim() -> None:
        with bot.change(repository) as (session, _):
            row = session.get_one(Post, post.id)
            if (row.tries, row.number, row.comment_id) != (
                post.tries,
                post.number,
                post.comment_id,
            ):
                raise RetryLater(f"another worker is creating {post.key}")
            row.tries += 1
            row.tried_at, row.claimed_at = row.tried_at or bot.now(), bot.now()

    return bot.repo(repository, last_check=claim)


def _let_settle(bot: Bot, post: Post) -> None:
    """Raise `RetryLater` while an earlier create that was given up on may still take effect."""
    if post.claimed_at:
        wait = bot.settings.settle_seconds - (bot.now() - post.claimed_at).total_seconds()
        if wait > 0:
            raise RetryLater(f"GitHub may yet have created {post.key}", wait)


def is_ours(bot: Bot, post: Post, found: Issue | Comment) -> bool:
    """Whether the bot wrote `found` for `post`, by its first nonce: later ones may be quotes."""
    first = found.body.find(NONCE_TAG)
    has_marker = first >= 0 and found.body.startswith(_marks(post)[0], first)
    return has_marker and found.author == bot.github.identity().login


def _find_issue(bot: Bot, repo: Repo, post: Post) -> Issue | None:
    assert post.tried_at and post.claimed_at
    since = post.tried_at - CLOCK_SKEW
    ours = partial(is_ours, bot, post)
    listed = repo.issues.list("all", creator=bot.github.identity().login, since=since)
    if found := next(filter(ours, reversed(listed)), None):
        return found
    # Listings can lag or come short. Numbers are given out in order, so the gaps can be asked for.
    try:
        return next(filter(ours, _created_since(repo, since)), None)
    except _TooMany:
        if bot.now() - post.claimed_at < LISTING_LAG:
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
    is_recent = post.claimed_at and bot.now() - post.claimed_at < LISTING_LAG
    if found is None and len(comments) < expected and is_recent:
        raise RetryLater(f"GitHub listed {len(comments)} of #{number}'s {expected} comments")
    return found


def _opened_today(bot: Bot, repository: Repository) -> int:
    """How many issues were created in the last day: a second guard on the limit, for all kinds."""
    recent = within(Post.created_at, timedelta(days=1), bot.now())
    with bot.db.read() as session:
        return session.exec(
            select(func.count()).where(Post.repository_id == repository.id, recent)
        ).one()
