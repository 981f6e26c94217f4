"""Take one of the bot's issues back into the database, with its tests in the state it shows."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, select

from bot.github.values import Issue
from bot.jobs.context import Bot
from bot.jobs.restore.issue_text import error_in, evidence_in, key_of_issue, was_ignored
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.lifecycle.evidence import matches
from bot.model.hidden_text import Key, Section, section_of
from bot.model.standing import Event, State
from bot.store.posts import STATUS, find_post
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import ensure_test, post_of, tests_of
from bot.triage.signatures import signature

log = logging.getLogger(__name__)

BRANCHES_LAST = timedelta(days=30)  # after this, no run is expected on code from before a fix


@dataclass(frozen=True)
class PastEvent:
    event: Event
    fix: str | None = None


def restore_issue(bot: Bot, repository: Repository, issue: Issue) -> None:
    if (section := section_of(issue.body)) is None:
        return
    with bot.db.read() as session:
        query = select(Post).filter_by(repository_id=repository.id, nonce=section.nonce)
        same = session.exec(query).first()
    if same and same.tries:  # posts/create_once.py finds it, or closes it as a double
        return
    key = key_of_issue(issue, section, repository.config)
    if key.repository not in (0, repository.id):
        return
    log.info("%s#%d is ours, and was not in the database", repository.full_name, issue.number)
    closing = _closing_of(bot, repository, issue) if key.tests else None
    with bot.change(repository) as (session, repository):
        if not key.tests:
            _restore_notice(session, repository, issue, section, key)
            return
        row = _add_issue(session, repository, issue, section, key)
        for position, (name, framework) in enumerate(key.tests):
            test = ensure_test(session, repository.id, name, framework)
            row.lead_id = row.lead_id or test.id
            current = post_of(session, test)
            if not (current and current.number and current.number > issue.number):
                _leave_issue(session, test)
                at = (issue.closed_at or issue.updated_at) if closing else bot.now()
                _restore_standing(session, test, _events(key, position, closing), at)
                test.issue_id, test.unjudged = row.id, True
                add_to_timeline(session, test, "filed", issue.created_at)
        row.stale = issue.state == "open"


def _closing_of(bot: Bot, repository: Repository, issue: Issue) -> PastEvent | None:
    if issue.state == "open":
        return None
    repo, at = bot.repo(repository), issue.closed_at or issue.updated_at
    if issue.state_reason in ("not_planned", "duplicate"):
        by = repo.issues.get(issue.number).closed_by
        # Bots that close stale issues say `not planned` too, which must not silence a test.
        is_our_doing = by == issue.author and was_ignored(issue, bot.github.identity())
        if is_our_doing or not by.endswith("[bot]"):
            return PastEvent(Event.DISMISSED)
    if bot.now() - at > BRANCHES_LAST:
        return PastEvent(Event.CLOSED)
    fix = repo.issues.closing_commit(issue.number)
    return PastEvent(Event.CLOSED, fix or repo.git.head_at(repository.default_branch, at))


def _post_for(repository: Repository, issue: Issue, section: Section, key: str) -> Post:
    config = repository.config
    ours = {*config.labels, *config.broken_labels, *config.incident_labels, config.disabled_label}
    labels = tuple(label for label in issue.labels if label in ours)
    sent = Content(body=section.text, title=issue.title, labels=labels, open=issue.state == "open")
    return Post(
        repository_id=repository.id,
        key=key,
        kind="issue",
        nonce=section.nonce,
        wanted=sent,
        sent=sent,
        due=False,
        number=issue.number,
        dismissed=issue.state_reason == "not_planned",
        tries=1,
        created_at=issue.created_at,
    )


def _restore_notice(
    session: Session, repository: Repository, issue: Issue, section: Section, key: Key
) -> None:
    """Restore an issue that is about no test: the status issue, a bad config's or an incident's."""
    unsent = select(Post).filter_by(repository_id=repository.id, kind="issue", number=None, tries=0)
    waiting = find_post(session, repository.id, key.post) or next(
        (post for post in session.exec(unsent) if post.wanted.title == issue.title), None
    )
    if waiting and (waiting.number or waiting.tries):
        return  # it has been replaced already
    if not (waiting or key.post):
        return  # an old incident's, which only its title can match once it is wanted again
    found = _post_for(repository, issue, section, waiting.key if waiting else key.post)
    if waiting is None:
        session.add(found)
        return
    for field in ("nonce", "sent", "number", "dismissed", "tries", "created_at"):
        setattr(waiting, field, getattr(found, field))
    if issue.state == "closed" and (waiting.key == STATUS or found.dismissed):
        waiting.wanted, waiting.due = found.wanted, False  # someone wanted no more of it


def _add_issue(
    session: Session, repository: Repository, issue: Issue, section: Section, key: Key
) -> IssueRow:
    post = _post_for(repository, issue, section, f"restored:{issue.number}")
    session.add(post)
    session.flush()
    error = error_in(section)
    row = IssueRow(
        repository_id=repository.id,
        kind=key.kind,
        lead_id=0,
        post_id=post.id,
        opened_at=issue.created_at,
        signatures=(signature(error),) if error else (),
        evidence=evidence_in(section),
        told_at=issue.updated_at,
    )
    session.add(row)
    session.flush()
    return row


def _leave_issue(session: Session, test: Test) -> None:
    """Take a test out of its issue. One that was about to be opened a second time is dropped."""
    if test.issue_id is None:
        return
    row, post = session.get_one(IssueRow, test.issue_id), post_of(session, test, even_deleted=True)
    if post is None or post.wanted.open:
        mark_stale(session, test)
    test.issue_id = None
    if not tests_of(session, row) and not (post and (post.number or post.tries)):
        session.delete(row)
        session.flush()
        if post:
            session.delete(post)


def _events(key: Key, position: int, closing: PastEvent | None) -> list[PastEvent]:
    """Return what has happened to one of the issue's tests. The source pass checks a skip."""
    events = [PastEvent(Event.BROKE if key.kind == "broken" else Event.TRACKED)]
    events += [PastEvent(Event.MARKED)] if position in key.skipped else []
    if position in key.ignored:
        return [*events, PastEvent(Event.DISMISSED)]
    return [*events, closing] if closing else events


def _restore_standing(session: Session, test: Test, events: list[PastEvent], at: datetime) -> None:
    """Replay these events. The test has no issue meanwhile, so none of them gets a comment."""
    config = session.get_one(Repository, test.repository_id).config
    # So that taking it off the config's list brings it back.
    details = {"by": "config"} if matches(test.name, config.ignore) else {}
    if test.state in (State.IGNORED, State.GONE):
        apply_event(session, test, Event.TRACKED, at)
    for happened in events:
        own = details if happened.event == Event.DISMISSED else {}
        apply_event(session, test, happened.event, at, commit=happened.fix, **own)
