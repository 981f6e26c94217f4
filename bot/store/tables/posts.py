"""The table of the bot's issues and comments."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import SQLModel

from bot.store.columns import Id, Moment, Value, Words, column, refers_to, row_id

DELETED = "deleted"  # one reason in `Post.lost`


@dataclass(frozen=True, kw_only=True)
class Content:
    body: str
    title: str = ""  # the rest are an issue's only
    labels: tuple[str, ...] = ()
    open: bool = True
    reason: str = "completed"  # of closing


class Post(SQLModel, table=True):
    """An issue or a comment, with its wanted content and the content last sent to GitHub."""

    __tablename__ = "posts"
    __table_args__ = (
        UniqueConstraint("repository_id", "key"),
        Index(None, "repository_id", "due"),
        Index(None, "repository_id", "number"),
    )

    id: int = row_id()
    repository_id: int = refers_to("repositories")
    key: str = column(Words)  # what it is for, such as `issue:12` or `digest:2026-W52`
    kind: str = column(Words)  # issue or comment
    nonce: str = column(Words)  # stored before the create, and hidden in the body
    wanted: Content = column(Value(Content))
    sent: Content | None = column(Value(Content), None)
    due: bool = True  # `wanted` has yet to be sent
    logged: bool = False  # a dry run has reported `wanted`
    number: int | None = column(Id, None)  # the issue's own, or the one that a comment is on
    parent_id: int | None = refers_to("posts", None)  # a comment's issue, which may not exist yet
    comment_id: int | None = column(Id, None)
    adopted: bool = False  # a person's issue: our text goes in the comment `comment_id`
    dismissed: bool = False  # it is known to be closed as not planned
    closing: bool = False  # the bot has asked GitHub to close it, and has had no answer
    tries: int = 0  # creates that were begun; any of them may have worked
    tried_at: datetime | None = column(Moment, None)  # of the first
    sent_at: datetime | None = column(Moment, None)  # of the last
    created_at: datetime | None = column(Moment, None)
    done_at: datetime | None = column(Moment, None)  # when it last ceased to be due
    lost: str = column(Words, "")  # why it can no longer be written to
