"""Carry out the `retry` command: choose a pull request's checks and run them again."""

from collections.abc import Sequence

from bot.ci.provider import PullCheck
from bot.ci.providers import PROVIDERS
from bot.grammar import Command
from bot.jobs.commands.comment import CommandComment, Refusal, jobs_meant, reply
from bot.jobs.retries import Retried, retry_checks
from bot.store.tables.commands import ReplyPart


def retry(asked: CommandComment, command: Command) -> ReplyPart:
    pull = asked.pull
    if pull is None or pull.state != "open":
        raise Refusal("retry_where")
    # Anyone can open a pull request from one of the repository's own branches, so its author
    # does not get to repeat what a push to that branch started.
    checks = [
        check
        for name in PROVIDERS
        for check in asked.bot.ci(asked.repository, name).checks(pull, pushes_too=asked.may_write)
    ]
    # The try that was cut off may have got through.
    started = [
        check
        for check in checks
        if asked.is_resumed and check.restarted_at and check.restarted_at >= asked.at
    ]
    chosen = [check for name in command.names if checks for check in _named(name, checks)]
    chosen = chosen or [check for check in checks if check.red]
    chosen = [check for check in chosen if all(check.run != earlier.run for earlier in started)]
    if not (chosen or started):
        running = any(check.running for check in checks)
        raise Refusal("nothing_to_retry", head=pull.head, known=bool(checks), running=running)
    outcomes = retry_checks(asked.bot, asked.repository, chosen, checks, asked.id)
    return reply("retried", outcomes=[Retried(started, "started")] * bool(started) + outcomes)


def _named(name: str, checks: Sequence[PullCheck]) -> list[PullCheck]:
    """Return the checks that `name` means. Where it fits several, only the red ones."""
    names = jobs_meant(name, [check.name for check in checks])
    meant = [check for check in checks if check.name in names]
    if len(meant) > 1 and not any(check.red for check in meant):
        raise Refusal("ambiguous_job", name=name, jobs=names)
    return [check for check in meant if check.red] or meant
