"""Update each tracked test's state from the default branch: skipped, enabled, moved or deleted."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlmodel import Session

from bot.jobs.context import Bot
from bot.jobs.skips.due import FOLLOWED, followed_tests, needs_a_look
from bot.jobs.skips.green_runs import sync_streak
from bot.jobs.skips.source_search import Look, is_about_flakiness, look_for
from bot.jobs.source import CommitSource
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.lifecycle.machine import OPEN, is_tracked
from bot.markers.values import Presence, Skip
from bot.model.names import key_of
from bot.model.standing import Event, State
from bot.store.skips import issue_numbers, markers_of
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker
from bot.store.tables.tests import Test
from bot.store.tests import add_alias, find_test, tests_in

SEARCH_AGAIN = timedelta(days=7)  # for a test that could not be found


def follow_source(bot: Bot, repository: Repository, source: CommitSource) -> None:
    """Look up each followed test in `source`, and record any move, deletion or skip."""
    with bot.db.read() as session:
        tests = tests_in(session, repository.id, FOLLOWED)
        followed = followed_tests(tests, markers_of(session, repository.id), bot.now())
    tracked = {key for test, _ in followed for key in (test.key, key_of(test.name))}
    unchanged = []
    for test, marker in followed:
        if marker and not needs_a_look(test, marker):
            if marker.commit == source.commit:
                continue
            if _still_holds(source, test, marker, bot.now()):
                unchanged.append(marker)
                continue
        with bot.db.read() as session:
            numbers = issue_numbers(session, test)
        look = look_for(source, test, marker, numbers, tracked)
        moved = look.finding.moved_to
        is_other = bool(moved and _ran_side_by_side(bot, repository, test.key, key_of(moved)))
        at = bot.now()
        if bot.polls and marker and test.standing.marked and not look.finding.skip:
            # `sync` learns that a skip is gone only after CI has run the test, which must count.
            at = max(marker.looked_at, _first_run_at(bot, repository, source.commit))
        with bot.change(repository) as (session, repository):
            row = session.get_one(Test, test.id)
            row.unjudged |= bot.polls and row.standing.marked
            present = look.finding.presence == Presence.PRESENT and not is_other
            present = present and _relocate(session, repository, row, look, bot.now())
            _apply(session, row, look, present, source.commit, numbers, at)
    if unchanged:
        with bot.change(repository) as (session, _):
            for marker in unchanged:
                same = session.get_one(Marker, marker.test_id)
                if same.commit == marker.commit:
                    was_there = same.present_at == same.commit
                    same.commit = source.commit
                    same.present_at = source.commit if was_there else same.present_at


def _still_holds(source: CommitSource, test: Test, marker: Marker, now: datetime) -> bool:
    is_lost = test.state in OPEN and marker.present_at != marker.commit
    if is_lost and now - marker.looked_at >= SEARCH_AGAIN:
        return False
    return all(source.blobs.get(path) == blob for path, blob in marker.blobs.items())


def _first_run_at(bot: Bot, repository: Repository, commit: str) -> datetime:
    """Return when CI began to test a commit, or the present time if it has not."""
    with bot.history(repository) as history:
        origins = (record.run.origin for record in history.index.records.values())
        starts = [origin.started_at for origin in origins if origin.commit == commit]
    return min(filter(None, starts), default=bot.now())


def _ran_side_by_side(bot: Bot, repository: Repository, key: str, other: str) -> bool:
    """Whether two keys ran in one suite, which makes them two tests and not one that moved."""
    with bot.history(repository) as history:
        suites = history.index.suites_with(key)
        return key != other and any({key, other} <= suite.ran for suite, _ in suites)


def _relocate(
    session: Session, repository: Repository, test: Test, look: Look, now: datetime
) -> bool:
    """Store the test's new name and place. False if another test, with its own issue, has them."""
    finding = look.finding
    if finding.moved_to:
        other = find_test(session, repository.id, key_of(finding.moved_to))
        if other and other.id != test.id:
            if is_tracked(other.standing):
                return False
            session.delete(other)
            session.flush()
        add_alias(session, repository, test, key_of(finding.moved_to))
        add_to_timeline(session, test, "moved", now, was=test.name)
        test.name = finding.moved_to
    if test.path != finding.path:  # a line that shifts is not worth an edit of the issue
        mark_stale(session, test)
    test.found_at(finding.path, finding.line)
    return True


def _apply(
    session: Session,
    test: Test,
    look: Look,
    present: bool,
    commit: str,
    numbers: Collection[int],
    now: datetime,
) -> None:
    marker = session.get(Marker, test.id)
    if marker is None:
        marker = Marker(test_id=test.id, repository_id=test.repository_id, blobs={}, looked_at=now)
        marker.bystander = _bystander(test, look.finding.skip, numbers)
        session.add(marker)
    if marker.doubt != look.finding.why and test.standing.marked:
        mark_stale(session, test)
    marker.commit, marker.blobs, marker.looked_at = commit, look.blobs, now
    marker.doubt = look.finding.why
    if present:
        marker.present_at = commit
        if test.state == State.GONE:
            apply_event(session, test, Event.RESTORED, now, at=commit)
        _note_skip(session, test, marker, look, numbers, now)
    elif look.finding.presence != Presence.UNKNOWN and marker.present_at:
        # Only a test once seen here counts as deleted: one may flake before its branch is merged.
        marker.present_at = ""
        apply_event(session, test, Event.DELETED, now, at=commit)
    marker.skipped = test.standing.marked
    sync_streak(session, test, now)


def _bystander(test: Test, skip: Skip | None, numbers: Collection[int]) -> str | None:
    """Return the reason of a conditional skip unrelated to this flake, if there is one.

    An example is another platform's skip that was already there at the first failure.
    """
    if skip is None or not skip.conditional or test.standing.marked:
        return None
    return None if skip.ours or skip.issue_number in numbers else skip.reason


def _note_skip(
    session: Session,
    test: Test,
    marker: Marker,
    look: Look,
    numbers: Collection[int],
    now: datetime,
) -> None:
    skip = look.finding.skip
    if skip and not is_about_flakiness(skip, numbers):
        skip = None
    if skip and skip.conditional and skip.reason == marker.bystander:
        skip = None
    shape = (skip.xfail, skip.conditional, skip.ours) if skip else (False, False, False)
    if shape != (marker.xfail, marker.conditional, marker.ours):
        marker.xfail, marker.conditional, marker.ours = shape
        marker.widening = ""
        mark_stale(session, test)
    if skip or test.standing.marked:
        marker.refusal = look.refusal
    if skip:
        apply_event(session, test, Event.MARKED, now, at=marker.commit, xfail=skip.xfail)
    else:
        apply_event(session, test, Event.UNMARKED, now, at=marker.commit, commit=marker.commit)
