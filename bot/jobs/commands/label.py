"""Carry out the `label add` and `label remove` commands on an issue or pull request."""

import difflib

from bot.grammar import Command
from bot.jobs.commands.comment import CommandComment, Refusal, reply
from bot.store.tables.commands import ReplyPart

MOST_LABELS = 10


def label(asked: CommandComment, command: Command) -> ReplyPart:
    """Add or remove labels. Unknown ones are refused: GitHub would make a label of each typo."""
    if len(command.names) > MOST_LABELS:
        raise Refusal("too_many_labels", most=MOST_LABELS)
    issues = asked.repo.issues
    known = {name.casefold(): name for name in issues.labels()}
    for name in command.names:
        if name.casefold() not in known:
            near = difflib.get_close_matches(name.casefold(), known)
            raise Refusal("unknown_label", name=name, near=[known[close] for close in near])
    labels = list(dict.fromkeys(known[name.casefold()] for name in command.names))
    if command.remove:
        for name in labels:
            issues.remove_label(asked.number, name)
    else:
        issues.add_labels(asked.number, labels)
    return reply("labelled", labels=labels, removed=command.remove)
