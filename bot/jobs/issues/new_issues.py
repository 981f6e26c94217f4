"""Open an issue for each test that needs one, within the daily and per-run limits."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from sqlmodel import Session, col, or_, select

from bot.jobs.context import Bot
from bot.jobs.issues.adoption import find_matches, issue_for
from bot.jobs.issues.existing import Match, Use
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import add_to_timeline, apply_event
from bot.lifecycle.decide import as_waiting, kind_of_issue, signatures_of, steady_failures
from bot.lifecycle.issue_limits import Waiting, next_issues
from bot.lifecycle.machine import OPEN, wants_open_issue
from bot.model.standing import Event
from bot.store.survey import issues_today, was_asked_for
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import find_test, past_issues
from bot.triage.history import History


def tests_without_issue(snapshot: Snapshot) -> object:
    tests = snapshot.tests(OPEN) and waiting_tests(snapshot.session, snapshot.repository)
    return tests and ([(test.id, test.standing) for test in tests], snapshot.repository.reviewed)


def open_issues(bot: Bot, repository: Repository) -> None:
    """Give waiting tests an issue, as far as the limits allow."""
    with bot.history(repository) as history, bot.db.read() as session:
        if not waiting_tests(session, repository):
            return
        cause = _cause(session, repository, bot.now())
        _, groups = _plan(session, repository, history, bot.now(), cause)
    tests = [test for group in groups for test in group]
    matches = (
        dict.fromkeys(t.id for t in tests) if bot.offline else find_matches(bot, repository, tests)
    )
    with bot.history(repository) as history, bot.change(repository) as (session, repository):
        _file(session, repository, history, bot.now(), cause, matches)


def _cause(session: Session, repository: Repository, now: datetime) -> str:
    """Return what new issues count against: the CI run that was just read, or else this hour."""
    last_at = repository.last_result_at
    if last_at and now - last_at < timedelta(hours=1):
        query = select(RunRow.provider, RunRow.run).filter_by(repository_id=repository.id)
        if last := session.exec(query.order_by(col(RunRow.revision).desc()).limit(1)).first():
            return ":".join(last)
    return f"{now:%Y-%m-%dT%H}"


def waiting_tests(session: Session, repository: Repository) -> list[Test]:
    query = select(Test).outerjoin(IssueRow).outerjoin(Post)
    query = query.where(Test.repository_id == repository.id, col(Test.state).in_(sorted(OPEN)))
    homeless = session.exec(query.where(or_(col(Test.issue_id).is_(None), Post.lost != "")))
    return [test for test in homeless if wants_open_issue(test.standing)]


def _plan(
    session: Session, repository: Repository, history: History, now: datetime, cause: str
) -> tuple[list[tuple[Test, IssueRow]], list[list[Test]]]:
    """Return the tests that join an existing issue, and the groups that get a new one now."""
    tests = {test.key: test for test in waiting_tests(session, repository)}
    joining, waiting = [], []
    for test in tests.values():
        entry = as_waiting(history, test.key, test.standing)
        if shared := _companions_issue(session, repository, entry, tests):
            joining.append((test, shared))
        else:
            is_first = test.issue_id is None and not test.standing.relapses
            waiting.append(replace(entry, asked=is_first and was_asked_for(session, test)))
    today = issues_today(session, repository.id, now)
    opened = (len(today), sum(issue.opened_by == cause for issue in today))
    groups = next_issues(waiting, *opened, repository.config.issues)
    return joining, [[tests[entry.test] for entry in group] for group in groups]


def _file(
    session: Session,
    repository: Repository,
    history: History,
    now: datetime,
    cause: str,
    matches: Mapping[int, Match | None],
) -> None:
    """Put the planned tests in issues."""
    joining, groups = _plan(session, repository, history, now, cause)
    for test, issue in joining:
        _place(session, history, test, issue, "joined", now)
    for group in groups:
        dismissed = [
            (test, match.issue)
            for test in group
            if (match := matches.get(test.id)) and match.use == Use.RESPECT
        ]
        for test, theirs in dismissed:
            apply_event(session, test, Event.DISMISSED, now, by=theirs.closed_by, url=theirs.url)
        if dismissed or any(test.id not in matches for test in group):
            continue
        found = [match for test in group if (match := matches[test.id])]
        match = min(found, key=lambda match: match.use != Use.ADOPT, default=None)
        issue = _issue(session, repository, group[0], match, now, cause)
        for test in group:
            _place(session, history, test, issue, "filed", now)


def _issue(
    session: Session,
    repository: Repository,
    lead: Test,
    match: Match | None,
    now: datetime,
    cause: str,
) -> IssueRow:
    theirs = issue_for(session, repository, match, lead, now, cause) if match else None
    if match and theirs and match.use == Use.ADOPT:
        return theirs
    earlier = next((old for old in past_issues(session, lead) if old.post_id), theirs)
    issue = IssueRow(
        repository_id=repository.id,
        kind=kind_of_issue(lead.standing),
        lead_id=lead.id,
        earlier_id=earlier.id if earlier else None,
        opened_at=now,
        opened_by=cause,
        told_at=now,
    )
    session.add(issue)
    session.flush()
    return issue


def _companions_issue(
    session: Session, repository: Repository, entry: Waiting, waiting: dict[str, Test]
) -> IssueRow | None:
    for key in entry.companions:
        other = None if key in waiting else find_test(session, repository.id, key)
        if other and other.issue_id and wants_open_issue(other.standing):
            issue = session.get_one(IssueRow, other.issue_id)
            if issue.kind == entry.kind:
                return issue
    return None


def _place(
    session: Session, history: History, test: Test, issue: IssueRow, how: str, now: datetime
) -> None:
    verdict = history.judge(test.key, test.standing.cutoff)
    grounds = verdict.flakes if issue.kind == "flaky" else steady_failures(verdict)
    issue.signatures = tuple(dict.fromkeys(issue.signatures + signatures_of(grounds)))
    test.issue_id = issue.id
    add_to_timeline(session, test, how, now)
