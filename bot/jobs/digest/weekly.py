"""Post each week's digest, once."""

from datetime import datetime

from sqlmodel import Session, col, select

from bot.jobs.context import Bot
from bot.jobs.digest.schedule import WEEK, Edition, edition_due, latest_edition
from bot.jobs.digest.slack import webhook_of
from bot.jobs.digest.status_issue import status_content, want_status
from bot.jobs.digest.summary import summarise
from bot.jobs.digest.text import digest_text, links_for, slack_text
from bot.jobs.posts.closed_by_people import follow_issue
from bot.jobs.snapshot import Snapshot
from bot.store.posts import STATUS, find_post, want_comment
from bot.store.tables.health import SentDigest
from bot.store.tables.repositories import Repository


def digest_due(snapshot: Snapshot) -> object:
    session, repository = snapshot.session, snapshot.repository
    # Where the App is installed on a whole organization, many repositories have no CI at all.
    is_wanted = repository.last_result_at or snapshot.status_post
    if not (is_wanted and snapshot.config.digest.enabled):
        return None
    return _due(session, repository, snapshot.now) or "not yet"


def post_digest(bot: Bot, repository: Repository) -> None:
    now = bot.now()
    with bot.db.read() as session:
        edition = _due(session, repository, now)
        status = find_post(session, repository.id, STATUS)
    if edition:
        if status and status.number:
            follow_issue(bot, repository, status.number)  # its closing may have been missed
        _write(bot, repository, edition, now)


def _due(session: Session, repository: Repository, now: datetime) -> Edition | None:
    config = repository.config.digest
    query = select(col(SentDigest.week), SentDigest.at).filter_by(repository_id=repository.id)
    since = latest_edition(config, now).covers.first - WEEK
    near = (col(SentDigest.week) >= since) | (col(SentDigest.at) > now - WEEK)
    return edition_due(config, now, repository.enrolled_at, session.exec(query.where(near)).all())


def _write(bot: Bot, repository: Repository, edition: Edition, now: datetime) -> None:
    with bot.db.read() as session:
        summary = summarise(session, repository, now, edition.covers)
        content = status_content(bot, session, repository)
    place = links_for(bot.settings, repository)
    body = digest_text(summary, place)
    to_slack = webhook_of(bot.settings, repository.full_name) and not repository.config.dry_run
    message = slack_text(summary, place) if to_slack else ""
    with bot.change(repository) as (session, repository):
        if _due(session, repository, now) != edition:
            return  # another worker was quicker
        session.add(
            SentDigest(repository_id=repository.id, week=edition.week, at=now, for_slack=message)
        )
        if status := want_status(session, repository, content):
            want_comment(session, repository.id, edition.key, body, on=status)
