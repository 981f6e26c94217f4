"""Carry out each command in a comment once, if its author may give it, and reply."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from bot.github.errors import REFUSALS, Forbidden, Gone, NotFound, Rejected
from bot.grammar import (
    LONGEST_LINE,
    MOST_COMMANDS,
    NAME,
    USAGE,
    Command,
    Mistake,
    Verb,
    read_comment,
)
from bot.jobs.commands import label, rerun, retry, states, verify
from bot.jobs.commands.comment import CommandComment, Refusal, reply
from bot.jobs.commands.replies import write_reply
from bot.jobs.context import Bot
from bot.jobs.digest.status_issue import update_status_issue
from bot.store.commands import recent_commands
from bot.store.tables.commands import CommandRow, ReplyPart
from bot.store.tables.repositories import Repository

log = logging.getLogger(__name__)

TOO_OLD = timedelta(days=90)  # an older comment's record may be pruned, so it could run twice
OPEN_TO_ALL = (Verb.HELP, Verb.STATUS)
# Comments answered in an hour, in one repository.
FOR_A_WRITER = 60
FOR_A_STRANGER = 5
FOR_ALL_STRANGERS = 30


def _help(asked: CommandComment, command: Command) -> ReplyPart:
    return reply("help", usage=USAGE, config=asked.repository.config)


ACTIONS: dict[Verb, Callable[[CommandComment, Command], ReplyPart]] = {
    Verb.RERUN: rerun.rerun,
    Verb.BISECT: rerun.rerun,
    Verb.DIAGNOSE: rerun.rerun,
    Verb.FIX: rerun.rerun,
    Verb.VERIFY: verify.verify,
    Verb.STATUS: states.status,
    Verb.HELP: _help,
    Verb.DISABLE: states.change_state,
    Verb.ENABLE: states.change_state,
    Verb.TRACK: states.change_state,
    Verb.IGNORE: states.change_state,
    Verb.FIXED_BY: states.fixed_by,
    Verb.RETRY: retry.retry,
    Verb.LABEL: label.label,
}


def answer_comment(bot: Bot, repository: Repository, comment: dict[str, Any]) -> None:
    said: dict[str, Any] = comment | {"at": datetime.fromisoformat(comment["at"])}
    asked = CommandComment(bot=bot, repository=repository, **said)
    identity = bot.github.identity()
    # A mention of a shared login, such as @github-actions, is meant for someone else.
    commands = read_comment(asked.body, NAME if identity.is_shared else identity.slug)
    row = _accept(asked) if commands else None
    if row is None:
        return
    asked.may_write = row.may_write
    for done in range(len(row.parts), len(commands)):
        part = _carry_out(asked, commands[done])
        last_words = _at_the_limit(asked) if done + 1 == len(commands) else ()
        with bot.change(repository) as (session, _):
            row = session.get_one(CommandRow, (repository.id, asked.id))
            row.parts = (*row.parts[:done], part, *last_words)
    if asked.locked:
        update_status_issue(bot, repository)
    write_reply(bot, repository, asked.id)


def _accept(asked: CommandComment) -> CommandRow | None:
    """Put the comment on record and react to it, unless it is past a limit or deleted."""
    bot, repository = asked.bot, asked.repository
    with bot.db.read() as session:
        if known := session.get(CommandRow, (repository.id, asked.id)):
            asked.is_resumed = True
            return known
    if bot.now() - asked.at > TOO_OLD:
        return None
    asked.may_write = asked.repo.permission(asked.author) in ("admin", "write")
    if _answers_left(asked) <= 0:
        log.warning("%s's comment on #%d is past the hourly limit", asked.author, asked.number)
        return None
    try:
        with suppress(Forbidden, Rejected):  # such as on a locked issue
            # A reaction that is there already is from a try that the database has lost.
            asked.is_resumed = not asked.repo.issues.react(asked.id)
    except (NotFound, Gone):
        return None
    row = CommandRow(
        repository_id=repository.id,
        comment_id=asked.id,
        number=asked.number,
        author=asked.author,
        may_write=asked.may_write,
        locked=asked.locked,
        at=bot.now(),
    )
    with bot.change(repository) as (session, _):
        session.add(row)
    return row


def _answers_left(asked: CommandComment) -> int:
    with asked.bot.db.read() as session:
        recent = recent_commands(session, asked.repository.id, asked.bot.now())
    own = sum(command.author == asked.author for command in recent)
    if asked.may_write:
        return FOR_A_WRITER - own
    return min(
        FOR_A_STRANGER - own, FOR_ALL_STRANGERS - sum(not command.may_write for command in recent)
    )


def _at_the_limit(asked: CommandComment) -> tuple[ReplyPart, ...]:
    """Return a notice if this is the last reply that the hourly limit allows."""
    return (reply("at_the_limit"),) if _answers_left(asked) <= 0 else ()


def _carry_out(asked: CommandComment, command: Command | Mistake) -> ReplyPart:
    try:
        if isinstance(command, Mistake):
            limits = {"commands": MOST_COMMANDS, "line": LONGEST_LINE}
            raise Refusal("mistake", mistake=command, usage=USAGE, limits=limits)
        if not _is_allowed(asked, command.verb):
            raise Refusal("not_allowed", verb=command.verb)
        return ACTIONS[command.verb](asked, command)
    except Refusal as refusal:
        return refusal.reply
    except REFUSALS as error:
        return Refusal("github_refused", line=command.line, why=str(error)).reply


def _is_allowed(asked: CommandComment, verb: Verb) -> bool:
    if asked.may_write or verb in OPEN_TO_ALL:
        return True
    return verb is Verb.RETRY and asked.pull is not None and asked.pull.author == asked.author
