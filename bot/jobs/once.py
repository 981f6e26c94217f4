"""Create something on GitHub or in CI once, although a request may take effect after it failed.

Each try is recorded before it is sent. After a doubtful outcome the caller looks for what it may
have made, and tries again only when the last try can no longer take effect.
"""

from typing import Any

from bot.errors import RetryLater
from bot.jobs.context import Bot
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.trials import Trial

Created = Post | Proposal | Trial


def record_try(bot: Bot, repository: Repository, seen: Created, *same: str, **changes: Any) -> None:
    """Record a try, and store `changes` with it. Call this just before the request is sent.

    Raises RetryLater if another worker has tried since `seen` was read, or has changed one of the
    fields named in `same`.
    """
    changes |= {"tries": seen.tries + 1, "sent_at": bot.now()}
    with bot.change(repository) as (session, _):
        row = session.get_one(type(seen), seen.id)
        if any(getattr(row, name) != getattr(seen, name) for name in ("tries", *same)):
            raise RetryLater(f"another worker is creating {_name(seen)}")
        row.sqlmodel_update(changes)
    seen.sqlmodel_update(changes)


def wait_for_last_try(bot: Bot, seen: Created, at_least: float = 0) -> None:
    """Raise RetryLater while the last try may still take effect."""
    if seen.sent_at:
        # The distance, so that a time from a clock that was ahead blocks nothing.
        waited = abs(bot.now() - seen.sent_at).total_seconds()
        if (left := max(at_least, bot.settings.settle_seconds) - waited) > 0:
            raise RetryLater(f"the last try may yet have created {_name(seen)}", left)


def _name(row: Created) -> str:
    return row.branch if isinstance(row, Proposal) else row.key
