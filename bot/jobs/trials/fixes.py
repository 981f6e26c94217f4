"""Decide whether the patch that a fix trial sent may be proposed. skips/kinds/fix.py proposes it.

The code under test could have written the answer, so the patch is checked like any other input.
"""

import hashlib
from datetime import datetime

from sqlmodel import Session, select

from bot.jobs.standing import apply_event
from bot.lifecycle.machine import is_tracked, wants_open_issue
from bot.model.fixes import MAX_LINES, Fix, is_test_file
from bot.model.runs import Trust
from bot.model.standing import Event
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Proposal
from bot.store.tables.tests import Test
from bot.store.tables.trials import ForCommand, ForNewProof, Trial
from bot.store.trials import trials_of


def proven_in(trial: Trial) -> Fix | None:
    """Return the fix that a trial of the default branch proved, in the test's own setting."""
    fix = trial.answer.fix if trial.answer and not trial.answer.problem else None
    is_trusted = trial.request.fix and trial.trust is Trust.DEFAULT and not trial.fault
    return fix if is_trusted and fix and fix.is_proven and fix.weakness else None


def objection_to(fix: Fix, test: Test) -> str:
    """Return why the patch is not one that a rule may write, or "" if it is."""
    paths = [file.path for file in fix.patch]
    lines = sum(hunk.removed + len(hunk.added) for file in fix.patch for hunk in file.hunks)
    if not 0 < lines <= MAX_LINES:
        return f"it changes {lines:,} lines, and may change from 1 to {MAX_LINES}"
    for path in paths:
        is_odd = any(not part or part.startswith(".") for part in path.split("/"))
        is_odd = is_odd or "\\" in path or not path.isprintable()
        if is_odd or not (is_test_file(path) or path == test.path):
            return f"{path} is not a test file"
    return "it names a file twice" if len(set(paths)) < len(paths) else ""


def fingerprint(fix: Fix) -> str:
    """Hash what a patch does, which stays the same when other lines of its files change."""
    edits = [(file.path, hunk.removed, hunk.added) for file in fix.patch for hunk in file.hunks]
    return hashlib.sha256(ascii(sorted(edits)).encode()).hexdigest()[:24]


def proposed_in(session: Session, test: Test, fix: Fix, outcome: str = "declined") -> int | None:
    """Return the number of a pull request that had the same patch, and ended in this way."""
    query = select(Proposal).filter_by(issue_id=test.issue_id, kind="fix", outcome=outcome)
    return next((row.number for row in session.exec(query) if fingerprint(fix) in row.body), None)


def last_proven(session: Session, test: Test) -> tuple[Trial, Fix] | None:
    """Return the test's latest fix that may be proposed, with its trial."""
    for trial in reversed(trials_of(session, test)):
        if (fix := proven_in(trial)) and not objection_to(fix, test):
            return trial, fix
    return None


def offer_fix(
    session: Session, repository: Repository, test: Test, trial: Trial, now: datetime
) -> None:
    """Make a pull request due for the fix that a trial has just proved. Needs `Bot.change`."""
    fix, standing = proven_in(trial), test.standing
    comment = trial.kind.comment if isinstance(trial.kind, ForCommand) else None
    if not fix or objection_to(fix, test) or proposed_in(session, test, fix):
        if isinstance(trial.kind, ForNewProof):
            test.unjudged |= apply_event(session, test, Event.FIX_DROPPED, now, url=trial.url)
        return
    if standing.cutoff and standing.cutoff > trial.ordered_at:
        return  # someone has fixed it meanwhile
    is_as_it_was = (standing.since or trial.ordered_at) <= trial.ordered_at
    if comment and not wants_open_issue(standing) and (is_as_it_was or not is_tracked(standing)):
        apply_event(session, test, Event.TRACKED, now, comment=comment)  # for an issue to fix
    is_unasked = repository.config.fix.auto and not isinstance(trial.kind, ForNewProof)
    is_unasked = is_unasked and not proposed_in(session, test, fix, "merged")  # and then reverted
    if comment or is_unasked or standing.offer:
        where = {"at": trial.commit, "url": trial.url}
        apply_event(session, test, Event.FIX_PROVEN, now, comment=comment, **where)
