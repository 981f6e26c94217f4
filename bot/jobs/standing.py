"""Change a test's standing (only here) and add to its timeline. Needs `Bot.change`."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlmodel import Session

from bot.lifecycle.evidence import matches
from bot.lifecycle.machine import OPEN, is_tracked, step
from bot.lifecycle.when_to_skip import may_skip
from bot.model.standing import Event, State
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Change, IssueRow, Test
from bot.store.tests import ignored_by_config, tests_in


def apply_event(session: Session, test: Test, event: Event, now: datetime, **details: Any) -> bool:
    """Apply an event, and say whether it changed anything.

    `details` go on the timeline and to the comment. `commit` is the fix that the event names.
    """
    before = test.standing
    after = step(before, event, now, details.get("commit"))
    if after == before:
        return False
    if after.state != State.DISABLING:
        after = replace(after, platform=None)
    test.standing, test.state = after, after.state
    add_to_timeline(session, test, event, now, before.state, **details)
    return True


def add_to_timeline(
    session: Session, test: Test, what: str, now: datetime, before: str = "", /, **details: Any
) -> None:
    """Put something on the timeline. templates/changes.md says which of these get a comment."""
    session.add(
        Change(
            repository_id=test.repository_id,
            test_id=test.id,
            issue_id=test.issue_id,
            at=now,
            event=what,
            before=before or test.state,
            after=test.state,
            details=details,
        )
    )
    mark_stale(session, test)


def mark_stale(session: Session, test: Test) -> None:
    """Have the test's issue written again."""
    if test.issue_id:
        session.get_one(IssueRow, test.issue_id).stale = True


def apply_config(session: Session, repository: Repository, now: datetime) -> None:
    """Make the tests' standings agree with the config's `ignore` and `never_disable`."""
    config = repository.config
    for test in ignored_by_config(session, repository.id):
        if not matches(test.name, config.ignore):
            apply_event(session, test, Event.UNLISTED, now)
            test.unjudged = True
    for test in tests_in(session, repository.id, {State.SUSPECT, *OPEN}):
        if is_tracked(test.standing) and matches(test.name, config.ignore):
            apply_event(session, test, Event.DISMISSED, now, by="config")
        if not may_skip(test.name, config):
            apply_event(session, test, Event.SKIP_FORBIDDEN, now)
