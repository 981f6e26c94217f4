"""Carry out the commands that show or change a test's state, such as `status` and `disable`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import Session

from bot.github.errors import NotFound
from bot.grammar import Command, Verb
from bot.jobs.commands.comment import CommandComment, Refusal, reply
from bot.jobs.commands.named_tests import NamedTest, find, tests_meant, tests_of_issue
from bot.jobs.issues.text import outlook_of
from bot.jobs.issues.updates import issue_links, subject_of
from bot.jobs.skips.source_search import is_about_flakiness
from bot.jobs.source import CommitSource
from bot.jobs.standing import apply_event, mark_stale
from bot.jobs.trials.plan import is_plain
from bot.lifecycle.evidence import matches
from bot.lifecycle.machine import OPEN
from bot.lifecycle.rates import counted
from bot.markers.editing import inspect
from bot.markers.values import Target
from bot.model.runs import Trust
from bot.model.standing import Event, State
from bot.store.skips import issue_numbers, live_proposal
from bot.store.tables.commands import ReplyPart
from bot.store.tables.tests import Test
from bot.store.tests import change_by_comment, find_test, post_of, tests_in
from bot.store.trials import trials_of

EVENTS = {
    Verb.TRACK: Event.TRACKED,
    Verb.IGNORE: Event.DISMISSED,
    Verb.DISABLE: Event.SKIP_ASKED,
    Verb.ENABLE: Event.UNSKIP_ASKED,
    Verb.FIXED_BY: Event.FIX_NAMED,
}
MOST_TOLD = 5  # of the tests that share an issue


def status(asked: CommandComment, command: Command) -> ReplyPart:
    tests = [find(asked, command.test)] if command.test else tests_of_issue(asked)
    if tests:
        return _joined([_status_of(asked, test) for test in tests])
    with asked.bot.db.read() as session:
        rows = tests_in(session, asked.repository.id, {State.SUSPECT, *OPEN})
    return reply("overview", states=Counter(row.state for row in rows))


def _status_of(asked: CommandComment, named: NamedTest) -> ReplyPart:
    bot, repository = asked.bot, asked.repository
    with bot.history(repository) as history, bot.db.read() as session:
        test = find_test(session, repository.id, named.key)
        trials = trials_of(session, test) if test else []
        post = post_of(session, test) if test else None
        test = test or Test(repository_id=repository.id, **vars(named))
        record = test.record  # as its issue and its page have it
        if not record.failures:
            record = counted(history, test.key, test.standing, record, bot.now())
        ran = [t for t in trials if t.answer and t.answer.runs and t.trust is Trust.DEFAULT]
        ran = [trial for trial in ran if is_plain(trial) and not trial.fault]
        return reply(
            "status",
            test=test,
            issue=post.number if post and post.number != asked.number else None,
            record=record,
            trial=next((trial for trial in reversed(ran) if not trial.request.seed), None),
            outlook=outlook_of(history, subject_of(test), repository.config),
            config=repository.config,
        )


def change_state(asked: CommandComment, command: Command) -> ReplyPart:
    """Carry out `track`, `ignore`, `disable` or `enable`."""
    tests = tests_meant(asked, command.verb, command.test)
    for test in tests:
        if command.verb is not Verb.IGNORE and matches(test.name, asked.repository.config.ignore):
            raise Refusal("ignored_by_config", name=test.name)
    only = {"platform": command.platform} if command.platform else {}
    return _joined([_apply(asked, command.verb, test, **only) for test in tests])


def fixed_by(asked: CommandComment, command: Command) -> ReplyPart:
    tests = tests_of_issue(asked)
    if not tests or asked.on_pull:
        raise Refusal("not_a_tests_issue")
    commit = _fix(asked, command)
    return _joined([_apply(asked, command.verb, test, commit=commit) for test in tests])


def _fix(asked: CommandComment, command: Command) -> str:
    """Return the fix's commit.

    It must be on the default branch: only failures that contain it count.
    """
    repo, repository = asked.repo, asked.repository
    if command.repository.lower() not in ("", repository.full_name.lower()):
        raise Refusal("fix_elsewhere", name=command.repository)
    try:
        if command.pull is None:
            commit = repo.git.commit(command.commit).sha
        elif (pull := repo.pulls.get(command.pull)).merged:
            commit = pull.merge_commit
        else:
            raise Refusal("fix_not_merged", pull=pull, issue=asked.number)
    except NotFound:
        raise Refusal("unknown_fix", commit=command.commit, pull=command.pull) from None
    if not repo.git.contains(asked.default_head, commit):
        raise Refusal("fix_not_landed", commit=commit, branch=repository.default_branch)
    return commit


def _apply(asked: CommandComment, verb: Verb, named: NamedTest, **details: Any) -> ReplyPart:
    bot, details = asked.bot, details | {"by": asked.author, "comment": asked.id}
    events = [*adopt_skip(asked, named), EVENTS[verb]] if verb is Verb.ENABLE else [EVENTS[verb]]
    with bot.change(asked.repository) as (session, repository):
        test = named.row(session, repository.id)
        post = post_of(session, test)
        # A worker may have died between making the change and recording its reply.
        if made := change_by_comment(session, test, EVENTS[verb], asked.id):
            before, changed = made.before, True
        else:
            before, standing = test.state, test.standing
            for event in events:
                apply_event(session, test, event, bot.now(), **details)
            changed = test.standing != standing
            if verb is Verb.DISABLE and test.state == State.DISABLING:
                _limit_skip(session, test, details.get("platform"))
    return reply(
        verb.replace("-", "_"),
        test=test,
        before=before,
        changed=changed,
        issue=post and post.number,
        here=post is not None and post.number == asked.number,
        links=issue_links(bot, repository),
    )


def _limit_skip(session: Session, test: Test, platform: str | None) -> None:
    """Have the skip hold on this platform alone, also in a pull request that is open already."""
    if platform != test.standing.platform:
        test.standing = replace(test.standing, platform=platform)
        if test.issue_id and (proposal := live_proposal(session, test.issue_id)):
            proposal.tests = [test_id for test_id in proposal.tests if test_id != test.id]
        mark_stale(session, test)


def adopt_skip(asked: CommandComment, named: NamedTest) -> list[Event]:
    """Return the events that start tracking a hand-written skip, so that it can be lifted."""
    with asked.bot.db.read() as session:
        test = find_test(session, asked.repository.id, named.key)
        numbers = issue_numbers(session, test) if test else set()
    if test and test.standing.marked:
        return []
    target = Target(named.name, test.framework if test else "", named.path)
    skip = inspect(CommitSource(asked.repo, asked.default_head), target).skip
    if skip and is_about_flakiness(skip, numbers):
        return [Event.TRACKED, Event.MARKED]
    if skip and not skip.conditional:
        raise Refusal("another_skip", name=named.name, reason=skip.reason)
    return []


def _joined(parts: Sequence[ReplyPart]) -> ReplyPart:
    more = [reply("more_tests", tests=len(parts) - MOST_TOLD)] if parts[MOST_TOLD:] else []
    return ReplyPart(text="\n\n".join(part.text for part in [*parts[:MOST_TOLD], *more]))
