"""Take printed environments out of what the first release stored and posted."""

import logging
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, SQLModel, select

from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.model.redaction.environments import without_environments
from bot.store.tables.commands import CommandRow
from bot.store.tables.health import IncidentSeen
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import FailureRow, RepeatsRow, RunRow
from bot.store.tables.survey import SurveyRow
from bot.store.tables.tests import IssueRow
from bot.store.tables.trials import Trial

log = logging.getLogger(__name__)

BATCH = 200
# Posts come last, as they are written from the others.
_COLUMNS: dict[type[SQLModel], str] = {
    FailureRow: "facts",
    RunRow: "facts",
    RepeatsRow: "facts",
    Trial: "answer",
    IncidentSeen: "message",
    CommandRow: "parts",
    SurveyRow: "section",
    IssueRow: "evidence",
    Post: "wanted",
}
_PRINTED = ("message", "excerpt", "trouble")
_MARKDOWN = ("body", "evidence", "section", "text")
# A block, or code within a line. Only a block of `text` is output; the others are commands.
_CODE = re.compile(r"^(`{3,})(\w*)\n(.*?)\n\1$|(`+)([^\n]+?)\4(?!`)", re.DOTALL | re.MULTILINE)


def clean_old_secrets(bot: Bot, repository: Repository) -> None:
    if repository.secrets_cleaned:
        return
    for table, column in _COLUMNS.items():
        for session, row in _rows(bot, repository, table):
            if (clean := cleaned(getattr(row, column), column)) != getattr(row, column):
                setattr(row, column, clean)
                if isinstance(row, Post):
                    _send_again(session, repository, row)
        if table is RepeatsRow:
            with bot.change(repository) as (_, repository):
                repository.renames += 1  # every process then reads its history anew
    with bot.change(repository) as (_, repository):
        repository.secrets_cleaned = True
    bot.enqueue(catalog.publish(), repository)


def _rows(bot: Bot, repository: Repository, table: Any) -> Iterator[tuple[Session, Any]]:
    """In a transaction for each batch."""
    key, last = list(sa.inspect(table).primary_key)[-1], None
    query = select(table).filter_by(repository_id=repository.id).order_by(key).limit(BATCH)
    while True:
        with bot.change(repository) as (session, _):
            rows = session.exec(query if last is None else query.where(key > last)).all()
            yield from ((session, row) for row in rows)
        if len(rows) < BATCH:
            return
        last = getattr(rows[-1], key.name)


def _send_again(session: Session, repository: Repository, post: Post) -> None:
    if post.sent:
        number = session.get_one(Post, post.parent_id).number if post.parent_id else post.number
        log.warning(
            "%s#%s has shown an environment. Change its secrets, and delete the old text from "
            "the edit history",
            repository.full_name,
            number,
        )
    if post.lost:
        post.sent = cleaned(post.sent)
    post.due = not post.lost


def cleaned(value: Any, name: str = "") -> Any:
    """`name` is that of the field or column that holds the value."""
    if isinstance(value, tuple):
        return tuple(map(cleaned, value))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {one.name: cleaned(getattr(value, one.name), one.name) for one in fields(value)}
        return replace(value, **parts)
    if name in _PRINTED and value:
        return without_environments(value)
    return _CODE.sub(_cleaned_code, value) if name in _MARKDOWN else value


def _cleaned_code(code: re.Match[str]) -> str:
    if code[5]:
        return f"{code[4]}{without_environments(code[5])}{code[4]}"
    if code[2] == "text":
        return f"{code[1]}text\n{without_environments(code[3])}\n{code[1]}"
    return code[0]
