"""Track and probe skipped tests that the bot has no record of.

Those with flakybot's own marker always qualify: a lost database must not leave them skipped for
ever. Those that people skipped as flaky do with `probes.old_skips`.
"""

from datetime import datetime

from sqlmodel import Session

from bot.config.repository import Config
from bot.jobs.context import Bot
from bot.jobs.issues.adoption import view_of
from bot.jobs.issues.new_issues import waiting_tests
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import apply_event
from bot.lifecycle.evidence import matches
from bot.lifecycle.machine import is_tracked
from bot.markers.editing import inspect
from bot.markers.files import language_of
from bot.markers.values import Finding, Target
from bot.model.frameworks import LANGUAGES, usual_framework
from bot.model.names import key_of
from bot.model.standing import Event
from bot.model.survey import OldSkip
from bot.store.survey import OLD_SKIP, issue_posts, issues_today
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import SurveyRow
from bot.store.tests import ensure_test, find_test, twins_of


def old_skips_left(snapshot: Snapshot) -> object:
    row = snapshot.survey
    return row and _untracked(snapshot.session, row, snapshot.config) and row.survey.commit


def _untracked(session: Session, row: SurveyRow, config: Config) -> list[OldSkip]:
    known_issues = issue_posts(session, row.repository_id) if row.survey.own else {}
    orphans = [skip for skip in row.survey.own if skip.issue not in known_issues]
    peoples = filter(_can_be_probed, row.survey.skips if config.probes.old_skips else ())
    taken = set(row.taken)
    return [
        skip
        for skip in (*orphans, *peoples)
        if key_of(skip.test) not in taken and not matches(skip.test, config.ignore)
    ]


def track_old_skips(bot: Bot, repository: Repository) -> None:
    """Track a few old skips, oldest first, leaving room in the day's issue limit for new flakes."""
    config = repository.config
    with bot.db.read() as session:
        row = session.get(SurveyRow, repository.id)
        if row is None or waiting_tests(session, repository):
            return
        today = len(issues_today(session, repository.id, bot.now()))
        untracked = _untracked(session, row, config)
    share = max(1, config.issues.per_day - config.issues.per_run)
    room = max(0, min(config.issues.per_run, share - today))
    due = untracked[:room]
    source = view_of(bot, repository).source if due else None
    if source is None:
        return
    # The survey may be a week old.
    findings = {skip: inspect(source, _target(skip)) for skip in due}
    with bot.change(repository) as (session, repository):
        row = session.get_one(SurveyRow, repository.id)
        row.taken = [*row.taken, *(key_of(skip.test) for skip in due)]
        for skip, finding in findings.items():
            if _still_stands(finding):
                _take(session, repository, skip, finding, bot.now())


def _can_be_probed(skip: OldSkip) -> bool:
    """Return whether a skip calls itself flaky, holds on every machine, and covers one test."""
    is_liftable = language_of(skip.path) in LANGUAGES and not skip.shared
    return skip.flaky and is_liftable and not skip.conditional


def _target(skip: OldSkip) -> Target:
    return Target(skip.test, usual_framework(language_of(skip.path)).id, skip.path)


def _still_stands(finding: Finding) -> bool:
    skip = finding.skip
    if skip is None or finding.moved_to:
        return False
    return skip.ours or (skip.flaky and not (skip.conditional or skip.shared))


def _take(
    session: Session, repository: Repository, skip: OldSkip, finding: Finding, now: datetime
) -> None:
    key, framework = key_of(skip.test), _target(skip).framework
    test = find_test(session, repository.id, key)
    if test is None and len(twins := twins_of(session, repository.id, key)) == 1:
        test = twins[0]
    test = test or ensure_test(session, repository.id, skip.test, framework)
    if not is_tracked(test.standing):
        test.found_at(skip.path, finding.line)
        test.framework = test.framework or framework
        apply_event(session, test, Event.TRACKED, now, by=OLD_SKIP)
        apply_event(session, test, Event.MARKED, now)
