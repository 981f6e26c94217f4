"""Keep the status issue up to date. Its body shows the present state; digests are its comments."""

from datetime import datetime

from sqlmodel import Session

from bot.jobs.context import Bot
from bot.jobs.digest.summary import Summary, summarise
from bot.jobs.digest.text import links_for, status_text
from bot.jobs.snapshot import Snapshot
from bot.lifecycle.machine import OPEN
from bot.store.health import HARM_DAYS, Week, last_days, trend
from bot.store.posts import STATUS, find_post, want_issue
from bot.store.survey import first_findings
from bot.store.tables.posts import Content, Post
from bot.store.tables.repositories import Repository
from bot.templates import say
from bot.templates.markdown import Markdown


def status_news(snapshot: Snapshot) -> object:
    """Return the values whose change updates the status issue at once.

    Its counts of runs wait for the schedule.
    """
    post, section = snapshot.status_post, snapshot.survey.section if snapshot.survey else ""
    if not (is_wanted(post) if post else section):
        return None
    return section, [(test.id, test.state) for test in snapshot.tests(OPEN)]


def update_status_issue(bot: Bot, repository: Repository) -> None:
    """Write the status issue, unless a person has closed or deleted it."""
    with bot.db.read() as session:
        content = status_content(bot, session, repository)
    with bot.change(repository) as (session, _):
        want_status(session, repository, content)


def is_wanted(post: Post) -> bool:
    """Return whether to keep updating the status issue: not once it is closed or deleted."""
    return post.wanted.open and not post.lost


def want_status(session: Session, repository: Repository, content: Content) -> Post | None:
    post = find_post(session, repository.id, STATUS)
    if post and not is_wanted(post):
        return None
    return want_issue(session, repository.id, STATUS, content)


def status_content(bot: Bot, session: Session, repository: Repository) -> Content:
    """Build the status issue's text.

    It omits this week's green runs, so that they cause no edit.
    """
    summary, this_week = recent_summary(session, repository, bot.now())
    setup = Markdown(first_findings(session, repository.id))
    body = status_text(summary, links_for(bot.settings, repository), this_week, setup)
    return Content(title=say("digest", "title"), body=body)


def recent_summary(session: Session, repository: Repository, now: datetime) -> tuple[Summary, Week]:
    """Return a summary of last week with the harm of the last four, and this week so far."""
    last_week, this_week = trend(session, repository, now, weeks=2)
    harm_days = last_days(repository, now, HARM_DAYS)
    return summarise(session, repository, now, last_week.days, harm_days), this_week
