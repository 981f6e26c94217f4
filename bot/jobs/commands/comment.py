"""Define what all commands share: the comment, replies, refusals and CI job name matching."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from bot.github.repo import Repo
from bot.github.values import Comment, Issue, Pull, stamp
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.queue.tasks import Task
from bot.store.tables.commands import ReplyPart
from bot.store.tables.repositories import Repository
from bot.templates import say

# The job knows the bot's name and reads the Markdown. This only spares the queue ordinary talk.
STARTS_WITH_A_MENTION = re.compile(r"^[^\w@\n]{0,20}(?:\d+[.)] +)?@\w", re.MULTILINE)


def answering(comment: Comment, issue: Issue) -> Task:
    """Return the task that answers a comment. It holds the text, which may be edited meanwhile."""
    said = {
        "id": comment.id,
        "body": comment.body,
        "author": comment.author,
        "at": stamp(comment.created_at),
        "number": issue.number,
        "on_pull": issue.is_pull,
        "locked": issue.locked,
    }
    return catalog.answer_comment(comment=said)


class Refusal(Exception):
    """A command cannot be carried out. The reply, a macro of templates/refusals.md, says why."""

    def __init__(self, macro: str, /, **values: Any) -> None:
        self.reply = ReplyPart(text=say("refusals", macro, **values))


def reply(macro: str, /, **values: Any) -> ReplyPart:
    return ReplyPart(text=say("commands", macro, **values))


@dataclass(kw_only=True)
class CommandComment:
    """A comment that holds commands, with the repository and pull request that it is on."""

    bot: Bot
    repository: Repository
    id: int
    body: str
    author: str
    at: datetime
    number: int
    on_pull: bool
    locked: bool = False
    may_write: bool = False
    is_resumed: bool = False  # an earlier try at it was cut off

    @cached_property
    def repo(self) -> Repo:
        return self.bot.repo(self.repository)

    @cached_property
    def pull(self) -> Pull | None:
        return self.repo.pulls.get(self.number) if self.on_pull else None

    @cached_property
    def default_head(self) -> str:
        head = self.repo.git.head(self.repository.default_branch)
        if head is None:
            raise Refusal("no_branch", branch=self.repository.default_branch)
        return head


def jobs_meant(name: str, jobs: Collection[str]) -> list[str]:
    """Return the CI jobs matching `name`: by whole name, else by one part, else by words."""
    wanted = name.casefold()
    meant = (
        [job for job in jobs if job.casefold() == wanted]
        or [job for job in jobs if wanted in job.casefold().split(" / ")]
        or [job for job in jobs if all(word in job.casefold() for word in wanted.split())]
    )
    if not meant:
        near = difflib.get_close_matches(name, jobs, n=len(jobs) or 1, cutoff=0)
        raise Refusal("unknown_job", name=name, jobs=near)
    return meant
