"""Adopt or link to an issue that people already opened for a test, to avoid a duplicate."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlmodel import Session, select

from bot.github.errors import REFUSALS
from bot.jobs.context import Bot, info_of
from bot.jobs.issues.existing import Match, Matcher, RepoView, Use, known_tests, list_issues
from bot.jobs.source import target_of
from bot.lifecycle.decide import kind_of_issue
from bot.store.posts import adopt_issue
from bot.store.survey import issue_posts, note_issues, old_issues, was_asked_for
from bot.store.tables.posts import Post
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import IssueListing
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import past_issues

log = logging.getLogger(__name__)

OVERLAP = timedelta(days=1)  # listings lag, and clocks differ
ONLY_LINKED = "only linked to"


def view_of(bot: Bot, repository: Repository) -> RepoView:
    info = info_of(repository)
    named = partial(bot.github.repo, repository.installation)
    repo, login = bot.repo(repository), bot.github.identity().login
    return RepoView(repo, info, repository.config, bot.settings.web_url, named, login)


def matcher_for(bot: Bot, repository: Repository, project: RepoView) -> Matcher:
    """Return a `Matcher` over today's issues.

    GitHub is asked only for those changed since last time.
    """
    with bot.db.read() as session:
        last = session.get(IssueListing, repository.id)
    began = bot.now()
    try:
        listed = list_issues(project, last.at - OVERLAP if last else None)
    except REFUSALS as error:
        log.warning("the issues of %s cannot be listed: %s", repository.full_name, error)
    else:
        with bot.change(repository) as (session, _):
            note_issues(session, repository.id, listed, began)
    with bot.history(repository) as history:
        known = known_tests(history)
    with bot.db.read() as session:
        return Matcher(project, old_issues(session, repository.id), known)


def find_matches(
    bot: Bot, repository: Repository, tests: Sequence[Test]
) -> dict[int, Match | None]:
    """Return the existing issue that matches each test, if any, by test id."""
    if not tests:
        return {}
    matcher = matcher_for(bot, repository, view_of(bot, repository))
    with bot.db.read() as session:
        posts = issue_posts(session, repository.id)
        had_one = {test.id for test in tests if past_issues(session, test)}
        asked = {test.id for test in tests if was_asked_for(session, test)}
    # A person's issue may name several tests.
    taken = {n for n, post in posts.items() if not is_kept_up(post) and post.lost != ONLY_LINKED}
    matches: dict[int, Match | None] = {}
    for test in tests:
        match = matcher.match(target_of(test), kind_of_issue(test.standing), taken)
        if match and match.use != Use.ADOPT and test.id in had_one:
            match = None  # the bot's own last issue for this test takes precedence
        elif match and match.use == Use.RESPECT and test.id in asked:
            match = Match(Use.LINK, match.issue)
        matches[test.id] = match
    return matches


def is_kept_up(post: Post) -> bool:
    return post.adopted and post.wanted.open and not post.lost


def issue_for(
    session: Session, repository: Repository, match: Match, lead: Test, now: datetime, cause: str
) -> IssueRow:
    """Return the row for a person's issue, creating it if needed.

    One that is only linked holds no test and gets no write.
    """
    theirs, adopted = match.issue, match.use == Use.ADOPT
    post = issue_posts(session, repository.id).get(theirs.number)
    issue = post and session.exec(select(IssueRow).filter_by(post_id=post.id)).first()
    if post and issue and (post.lost != ONLY_LINKED or not adopted):
        return issue
    post = adopt_issue(session, repository.id, f"theirs:{theirs.number}", theirs.number, adopted)
    post.lost = "" if adopted else ONLY_LINKED
    issue = issue or IssueRow(repository_id=repository.id, post_id=post.id, stale=False)
    issue.kind, issue.lead_id, issue.told_at = kind_of_issue(lead.standing), lead.id, now
    # An adoption notifies people, so it counts against the limits. A link does not.
    issue.opened_at = now if adopted else min(theirs.created_at, now - timedelta(days=1))
    issue.opened_by = cause if adopted else ""
    session.add(issue)
    session.flush()
    return issue
