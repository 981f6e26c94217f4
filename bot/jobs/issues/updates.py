"""Rewrite out-of-date issues, and write the comments that are due on them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from sqlmodel import Session, col, select

from bot.github.codeowners import matches, owners_of
from bot.github.errors import GitHubError
from bot.jobs.context import Bot
from bot.jobs.issues.locating import locate
from bot.jobs.issues.subject import Subject
from bot.jobs.issues.text import (
    IssueLinks,
    body_of,
    evidence_of,
    labels_of,
    outlook_of,
    title_of,
)
from bot.jobs.rates import count_for_its_issue
from bot.jobs.skips.progress import way_back
from bot.jobs.snapshot import Snapshot
from bot.lifecycle.machine import is_tracked, wants_open_issue
from bot.model.names import short_name
from bot.model.standing import State
from bot.store.posts import want_comment, want_issue
from bot.store.tables.posts import DELETED, Content, Post
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker
from bot.store.tables.tests import Change, IssueRow, Test
from bot.store.tests import stale_issues, tests_of
from bot.templates import say
from bot.triage.history import History

MOST_OUTLOOKS = 10
_NUMBER = re.compile(r"(?<=[ (*])\d[\d,.]*(?=[ %)*])|(?<=counted on )\S+ \S+")


def outdated_issues(snapshot: Snapshot) -> list[int]:
    return [issue.id for issue in stale_issues(snapshot.session, snapshot.repository.id)]


def update_issues(bot: Bot, repository: Repository) -> None:
    with bot.db.read() as session:
        stale = stale_issues(session, repository.id)
        new = [tests_of(session, issue)[:MOST_OUTLOOKS] for issue in stale if issue.post_id is None]
    with suppress(GitHubError):  # an issue without owners is better than none
        locate(bot, repository, [test for tests in new for test in tests if test.path is None])
    for issue in stale:
        update_issue(bot, repository, issue.id)


def update_issue(bot: Bot, repository: Repository, issue_id: int) -> None:
    """Rewrite an issue's text, if it is out of date."""
    with bot.db.read() as session:
        if not session.get_one(IssueRow, issue_id).stale:
            return
    with bot.history(repository) as history, bot.change(repository) as (session, repository):
        write_issue(bot, session, repository, history, session.get_one(IssueRow, issue_id))


def issue_links(bot: Bot, repository: Repository, tests: Sequence[Test] = ()) -> IssueLinks:
    public = (bot.settings.public_url or "").rstrip("/")
    owners = (owners_of(repository.codeowners, test.path) for test in tests if test.path)
    return IssueLinks(
        repo_url=repository.full_name and f"{bot.settings.web_url}/{repository.full_name}",
        branch=repository.default_branch,
        page_url=f"{public}/r/{repository.full_name}/tests/{tests[0].id}"
        if public and tests
        else "",
        owners=list(dict.fromkeys(owner for some in owners for owner in some)),
    )


def subject_of(test: Test, marker: Marker | None = None) -> Subject:
    is_liftable = marker is not None and marker.ours and not marker.refusal
    return Subject(
        key=test.key,
        name=test.name,
        standing=test.standing,
        record=test.record,
        path=test.path,
        line=test.line,
        framework=test.framework,
        diagnosed=None if test.record.is_breakage else test.diagnosis,
        is_skipped=test.standing.marked,
        keeps_skip=test.standing.marked and not is_liftable,
    )


def write_issue(
    bot: Bot, session: Session, repository: Repository, history: History, issue: IssueRow
) -> None:
    """Store what an issue should say now, and any comment that is due on it."""
    issue.stale = False
    tests, key = tests_of(session, issue), f"issue:{issue.id}"
    post = session.get(Post, issue.post_id) if issue.post_id else None
    if tests:
        for test in tests:  # since the issue is edited anyway
            count_for_its_issue(history, test, bot.now())
        issue.evidence, content = _content(bot, session, repository, history, issue, tests)
        # A title is chosen once: people search and link by it.
        content = replace(content, title=post.wanted.title) if post and post.sent else content
    elif post:  # its tests have gone on to other issues
        content = replace(post.wanted, open=False)
    else:
        return
    was_open = post is not None and post.wanted.open
    post = want_issue(session, repository.id, post.key if post else key, content)
    issue.post_id = post.id
    _comment(bot, session, repository, history, issue, post, tests, was_open)


def has_more_to_say(
    bot: Bot, session: Session, repository: Repository, history: History, issue: IssueRow
) -> bool:
    """Return whether rewriting the issue would change more than its numbers.

    Any green run changes those.
    """
    tests = tests_of(session, issue)
    post = session.get(Post, issue.post_id) if issue.post_id else None
    if not tests or post is None:
        return True
    _, new = _content(bot, session, repository, history, issue, tests)
    old = post.wanted
    return new.labels != old.labels or _NUMBER.sub("", new.body) != _NUMBER.sub("", old.body)


def _content(
    bot: Bot,
    session: Session,
    repository: Repository,
    history: History,
    issue: IssueRow,
    tests: Sequence[Test],
) -> tuple[str, Content]:
    """Return the issue's evidence section, as a skip would quote it, and its whole content."""
    config = repository.config
    subjects = [subject_of(test, session.get(Marker, test.id)) for test in tests]
    links = issue_links(bot, repository, tests)
    earlier = select(Post).join(IssueRow).where(IssueRow.id == issue.earlier_id)
    if post := session.exec(earlier).first():
        links = replace(links, earlier=post.number, earlier_is_deleted=post.lost == DELETED)
    evidence = (
        evidence_of(history, subjects, links, bot.now())
        or issue.evidence
        or say("changes", "no_evidence", tests=subjects)
    )
    quoted = evidence
    if tests[0].state == State.DISABLING:  # the pull request is read after its merge too
        skipped = [replace(subjects[0], is_skipped=True), *subjects[1:]]
        quoted = evidence_of(history, skipped, links, bot.now()) or evidence
    outlooks = [
        outlook_of(history, subject, config) | {"back": way_back(session, test, config)}
        for test, subject in zip(tests[:MOST_OUTLOOKS], subjects, strict=False)
    ]
    paths = [test.path for test in tests if test.path]
    areas = [
        label
        for label, patterns in config.areas.items()
        if any(matches(pattern, path) for pattern in patterns for path in paths)
    ]
    is_unfixed = all(test.state == State.IGNORED or not is_tracked(test.standing) for test in tests)
    return quoted, Content(
        title=title_of(issue.kind, subjects, _has_namesake(session, tests[0])),
        body=body_of(evidence, outlooks, config, links),
        labels=tuple(dict.fromkeys(labels_of(issue.kind, subjects, config) + areas)),
        open=any(wants_open_issue(test.standing) for test in tests),
        reason="not_planned" if is_unfixed else "completed",
    )


def _has_namesake(session: Session, test: Test) -> bool:
    """Return whether another issue is already about a test of the same short name."""
    ending = col(Test.name).endswith(f"::{short_name(test.name)}", autoescape=True)
    query = select(Test.id).filter_by(repository_id=test.repository_id).where(ending)
    return session.exec(query.where(col(Test.issue_id) < test.issue_id)).first() is not None


def _comment(
    bot: Bot,
    session: Session,
    repository: Repository,
    history: History,
    issue: IssueRow,
    post: Post,
    tests: Sequence[Test],
    was_open: bool,
) -> None:
    """Write one comment on all unreported changes, or now and then one on repeated flakes."""
    untold = select(Change).filter_by(issue_id=issue.id, told=False).order_by(col(Change.id))
    alike: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
    for change in session.exec(untold).all():
        change.told = True
        alike[change.event, change.before, change.after].append(change)
    if post.number is None and not post.tries:
        return  # the body will say it all
    parts = [
        say(
            "changes",
            "comment",
            change=changes[-1],
            names=[short_name(session.get_one(Test, change.test_id).name) for change in changes],
            links=issue_links(bot, repository),
            config=repository.config,
            is_open=post.wanted.open,
            was_open=was_open,
        )
        for changes in alike.values()
    ]
    if body := "\n\n".join(filter(None, parts)):
        key = f"change:{max(change.id for changes in alike.values() for change in changes)}"
    else:
        body = _recurrences(bot, repository, history, issue, tests)
        key = f"recurrences:{issue.id}:{issue.told_at:%Y-%m-%dT%H:%M}"
    if body:
        want_comment(session, repository.id, key, body, on=post)
        issue.told_at = bot.now()


def _recurrences(
    bot: Bot, repository: Repository, history: History, issue: IssueRow, tests: Sequence[Test]
) -> str:
    if bot.now() - issue.told_at < timedelta(days=repository.config.issues.comment_every_days):
        return ""
    origins = {
        flake.origin.identity[:3]: flake.origin
        for test in tests
        if test.state in (State.FLAKY, State.DISABLING)
        for flake in history.judge(test.key, test.standing.cutoff).flakes
        if flake.origin.finished_at > issue.told_at and flake.origin.provider != "rerun"
    }.values()
    if not origins:
        return ""
    return say(
        "changes",
        "recurrences",
        runs=len(origins),
        pulls=len({origin.pull_request for origin in origins} - {None}),
        since=issue.told_at,
        latest=max(origins, key=lambda origin: origin.finished_at),
    )
