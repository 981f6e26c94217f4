"""Carry out `verify`: order a CI trial of the tests that a pull request adds or edits."""

from bot.grammar import Command
from bot.jobs.commands.comment import CommandComment, Refusal
from bot.jobs.commands.rerun import code_to_test, refuse_too_many
from bot.jobs.verifications import changed_in, order_verification
from bot.store.tables.commands import ReplyPart
from bot.templates import say


def verify(asked: CommandComment, command: Command) -> ReplyPart:
    pull = asked.pull
    if pull is None or pull.state != "open":
        raise Refusal("verify_where")
    code_to_test(asked)  # refuses a fork that may not be run
    refuse_too_many(asked)
    changed = changed_in(asked.repo, pull)
    if not changed.tests:
        return ReplyPart(text=say("verification", "no_tests", unread=changed.unread))
    with asked.bot.change(asked.repository) as (session, repository):
        trial = order_verification(asked.bot, session, repository, pull, changed, asked.id)
    return ReplyPart(trial=trial.id)
