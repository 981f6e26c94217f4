"""One issue for an outage or a dying suite, in place of one for each test that it hit."""

from dataclasses import replace
from datetime import timedelta

from sqlmodel import select

from bot.jobs.context import Bot
from bot.jobs.issues.text import incident_text
from bot.jobs.issues.updates import issue_links
from bot.jobs.snapshot import Snapshot
from bot.store.posts import find_post, want_issue
from bot.store.tables.health import IncidentSeen
from bot.store.tables.posts import Content
from bot.store.tables.repositories import Repository

NEWS_FOR = timedelta(days=3)  # one that is older than this when it is first seen gets no issue
LONGEST_WAIT = timedelta(days=7)


def incidents_seen(snapshot: Snapshot) -> object:
    """Describe the incidents that are going on, or whose issue has yet to be closed."""
    repository = snapshot.repository
    seen = snapshot.session.exec(select(IncidentSeen).filter_by(repository_id=repository.id)).all()
    posts = (find_post(snapshot.session, repository.id, f"incident:{row.key}") for row in seen)
    is_live = any(not row.over for row in seen) or any(post and post.wanted.open for post in posts)
    return is_live and repository.reviewed


def report_incidents(bot: Bot, repository: Repository) -> None:
    with bot.history(repository) as history:
        incidents = history.incidents()
    with bot.change(repository) as (session, _):
        for incident in incidents:
            key = f"incident:{incident.key}"
            post = find_post(session, repository.id, key)
            last = incident.runs[-1]
            is_news = bot.now() - last.finished_at < NEWS_FOR and not last.backfilled
            if not (post and post.wanted.open) and (incident.over_at or not is_news):
                continue
            # Trouble that comes and goes would otherwise close and reopen its issue each time.
            lasted = last.finished_at - incident.runs[0].finished_at
            is_calm = bot.now() - last.finished_at >= min(lasted, LONGEST_WAIT)
            told = incident if is_calm else replace(incident, over_at=None)
            title, body = incident_text(told, issue_links(bot, repository))
            content = Content(
                title=post.wanted.title if post else title,
                body=body,
                labels=repository.config.incident_labels,
                open=told.over_at is None,
            )
            want_issue(session, repository.id, key, content)
