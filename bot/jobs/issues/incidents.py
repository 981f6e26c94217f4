"""Open and close one issue for each CI incident: an outage, a shared cause or a dying suite."""

from dataclasses import replace
from datetime import timedelta

from sqlmodel import Session, col, select

from bot.jobs.context import Bot
from bot.jobs.issues.text import incident_text
from bot.jobs.issues.updates import issue_links
from bot.jobs.snapshot import Snapshot
from bot.store.posts import want_issue
from bot.store.tables.health import IncidentSeen
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository

NEWS_FOR = timedelta(days=3)  # one that is older than this when it is first seen gets no issue
LONGEST_WAIT = timedelta(days=7)


def incidents_seen(snapshot: Snapshot) -> object:
    """Describe the incidents that are going on, or whose issue has yet to be closed."""
    repository = snapshot.repository
    going_on = select(IncidentSeen.key).filter_by(repository_id=repository.id, over=False)
    posts = _posts(snapshot.session, repository).values()
    is_live = snapshot.session.exec(going_on).first() or any(post.wanted.open for post in posts)
    return is_live and repository.reviewed


def _posts(session: Session, repository: Repository) -> dict[str, Post]:
    query = select(Post).filter_by(repository_id=repository.id, kind="issue")
    posts = session.exec(query.where(col(Post.key).startswith("incident:")))
    return {post.key: post for post in posts}


def report_incidents(bot: Bot, repository: Repository) -> None:
    with bot.history(repository) as history:
        incidents = {f"incident:{incident.key}": incident for incident in history.incidents()}
    with bot.change(repository) as (session, _):
        posts = _posts(session, repository)
        for key in posts.keys() - incidents.keys():  # forgotten, or explained in another way
            if posts[key].wanted.open:
                want_issue(session, repository.id, key, replace(posts[key].wanted, open=False))
        for key, incident in incidents.items():
            post, last = posts.get(key), incident.runs[-1]
            # It can take a later run to show that a cause is shared.
            is_recent = incident.kind == "shared-cause" or bot.now() - last.finished_at < NEWS_FOR
            is_news = is_recent and not last.backfilled
            if not (post and post.wanted.open) and (incident.over_at or not is_news):
                continue
            # Trouble that comes and goes would otherwise close and reopen its issue each time.
            lasted = last.finished_at - incident.runs[0].finished_at
            is_calm = bot.now() - last.finished_at >= min(lasted, LONGEST_WAIT)
            shown = incident if is_calm else replace(incident, over_at=None)
            title, body = incident_text(shown, issue_links(bot, repository))
            content = Content(
                title=post.wanted.title if post else title,
                body=body,
                labels=repository.config.incident_labels,
                open=shown.over_at is None,
            )
            want_issue(session, repository.id, key, content)
