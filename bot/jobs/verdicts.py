"""Judge tests from stored runs, update their standings, and queue the work that follows."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from sqlmodel import Session

from bot.errors import RetryLater
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.digest.totals import count_harm
from bot.jobs.intake.mends import look_for_mends
from bot.jobs.issues.incidents import report_incidents
from bot.jobs.issues.new_issues import open_issues
from bot.jobs.issues.updates import has_more_to_say, update_issues
from bot.jobs.pull_comments import queue_pull_comments
from bot.jobs.skips.due import are_skips_behind, has_room_to_skip
from bot.jobs.skips.green_runs import act_on_flakes
from bot.jobs.skips.probes import start_probes
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.lifecycle.decide import Judgement, issue_to_reopen, judge
from bot.lifecycle.evidence import Contains, matches
from bot.lifecycle.machine import OPEN, is_tracked
from bot.lifecycle.rates import counted
from bot.lifecycle.when_to_skip import may_skip
from bot.model.names import without_case
from bot.model.results import RETRIED, Kind
from bot.model.runs import Origin, Run
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.store.histories import Recent
from bot.store.posts import has_posts_due
from bot.store.skips import xfailed_tests
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import (
    ignored_by_config,
    issue_numbered,
    past_issues,
    stale_issues,
    tests_by_key,
    tests_in,
    tests_of,
)
from bot.triage.history import History
from bot.triage.signatures import BLANK

LATE = timedelta(hours=1)  # a run that is read later than this belongs in counts already shown


def review(bot: Bot, repository: Repository) -> None:
    with bot.histories.of(repository.id, bot.now()) as recent:
        keys = _tests_with_news(recent)
        while look_for_mends(bot, repository, recent.history, keys):
            bot.histories.catch_up(repository.id, recent, bot.now())
            keys |= _tests_with_news(recent)
        history = recent.history
        runs = [one for one in recent.unreviewed.values() if isinstance(one, Run)]
        reconsider(bot, repository, history, keys)
        report_incidents(bot, repository, history)
        count_harm(bot, repository, history, runs, keys)
        queue_pull_comments(bot, repository, runs)
        with bot.change(repository) as (_, repository):
            repository.reviewed = max(repository.reviewed, recent.revision)
    if any(run.origin.backfilled or bot.now() - run.origin.finished_at > LATE for run in runs):
        # Late runs come in a crowd, so one count a minute serves them all.
        id = f"recount:{repository.id}:late:{bot.now():%Y-%m-%dT%H:%M}"
        bot.enqueue(catalog.recount(late=True), repository, id=id, delay=60)
    cause = f"{runs[-1].origin.provider}:{runs[-1].origin.run}" if runs else ""
    open_and_follow_up(bot, repository, cause)


def _tests_with_news(recent: Recent) -> set[str]:
    news = recent.unreviewed.values()
    runs = (one for one in news if isinstance(one, Run))
    return {one for one in news if isinstance(one, str)}.union(
        *map(recent.history.affected_by, runs)
    )


def open_and_follow_up(bot: Bot, repository: Repository, cause: str = "") -> None:
    open_issues(bot, repository, cause)
    follow_up(bot, repository)


def follow_up(bot: Bot, repository: Repository) -> None:
    """Start probes, rewrite issues, and queue posts and skips. Queue this after a test changes."""
    with bot.db.read() as session:
        has_changed = bool(stale_issues(session, repository.id))
    if has_changed:
        start_probes(bot, repository)
        update_issues(bot, repository)
    with bot.db.read() as session:
        posts_due = has_posts_due(session, repository.id)
        skips_due = has_changed and are_skips_behind(session, repository.id, bot.now())
    if posts_due:
        bot.enqueue(catalog.publish(), repository)
    if skips_due:
        bot.enqueue(catalog.sync_skips(), repository)


def reconsider(bot: Bot, repository: Repository, history: History, keys: Collection[str]) -> None:
    if not keys:
        return
    with bot.db.read() as session:
        known = tests_by_key(session, repository.id, keys).values()
    contains = _ancestry(bot, repository, history, [test for test in known if test.standing.fix])
    config, has_findings_changed = repository.config, False
    with bot.change(repository) as (session, repository):
        tests = tests_by_key(session, repository.id, keys)
        for key in sorted(keys):
            test = tests.get(key)
            standing, record = (
                (test.standing, test.record) if test else (Standing(), FailureRecord())
            )
            found = judge(history, key, standing, record, config, bot.now(), contains)
            if test is None and found.latest and found.events != [Event.CLEARED]:
                name = without_case(found.latest.case)
                session.add(test := Test(repository_id=repository.id, key=key, name=name))
                session.flush()
            if test:
                _act_on(bot, session, repository, test, found)
                was_held, is_held = standing.held, test.standing.held
                has_changed = (standing, record) != (test.standing, test.record)
                has_findings_changed |= (was_held or is_held) and has_changed
    if has_findings_changed:
        bot.enqueue(catalog.write_findings(), repository)


def _ancestry(bot: Bot, repository: Repository, history: History, tests: list[Test]) -> Contains:
    """Ask GitHub up front which failing commits contain each fix: no transaction may wait on it."""
    answers: dict[tuple[str, str], bool] = {}

    def ask(origin: Origin, fix: str) -> bool:
        if (origin.commit, fix) not in answers:
            git = bot.repo(repository).git
            # A pull request's merge commit may be gone; then its two parents tell.
            commits = dict.fromkeys(filter(None, (origin.commit, origin.base, origin.head)))
            answers[origin.commit, fix] = any(git.contains(commit, fix) for commit in commits)
        return answers[origin.commit, fix]

    def recall(origin: Origin, fix: str) -> bool:
        if (origin.commit, fix) not in answers:
            raise RetryLater("a test's fix changed while it was being judged")
        return answers[origin.commit, fix]

    for test in tests:
        judge(history, test.key, test.standing, test.record, repository.config, bot.now(), ask)
    return recall


def _act_on(
    bot: Bot, session: Session, repository: Repository, test: Test, found: Judgement
) -> None:
    now, before = bot.now(), test.record
    if found.latest:
        test.framework = test.framework or found.latest.framework
        if ".py::" in found.latest.case and ".py::" not in test.name:  # the spelling that runs
            test.name = without_case(found.latest.case)
        if found.latest.package and not test.path:
            test.path = found.latest.file
    test.record = found.record
    last = found.grounds[-1] if found.grounds else None
    details = {"url": last.origin.url, "at": last.origin.commit} if last else {}
    moved = False
    for event in found.events:
        if event == Event.FLAKED_OFTEN and not has_room_to_skip(session, repository):
            continue
        if test.state == State.FIXED and event in (Event.FLAKED, Event.BROKE):
            earlier = issue_to_reopen(past_issues(session, test), found)
            test.issue_id = earlier.id if earlier else None
        moved |= apply_event(session, test, event, now, **details)
    act_on_flakes(session, test, found.grounds, now)
    if test.state not in OPEN or not test.issue_id:
        return
    issue = session.get_one(IssueRow, test.issue_id)
    issue.signatures = tuple(dict.fromkeys(issue.signatures + found.signatures_for(issue.kind)))
    new_kinds = [kind for kind in test.record.kinds if kind not in before.kinds]
    # Without a recorded error, before or now, nothing shows that it fails in a new way.
    failures = (one.failure for one in found.grounds if one.failure.message != RETRIED)
    anew = next((failure for failure in failures if failure.kind in new_kinds), None)
    was_unexplained = before.signatures == (BLANK,) and before.kinds == (Kind.ERROR,)
    if anew and before.kinds and not was_unexplained and not moved:
        add_to_timeline(
            session, test, "failed-anew", now, kind=anew.kind, message=anew.message, **details
        )
    if test.record != before or test.state == State.BROKEN:
        mark_stale(session, test)


def review_tracked(bot: Bot, repository: Repository, config_changed: bool = False) -> None:
    """Judge every tracked test again: failures age out, the config changes, and counts move on."""
    with bot.change(repository) as (session, _):
        unlisted = []
        for test in ignored_by_config(session, repository.id):
            if not matches(test.name, repository.config.ignore):
                apply_event(session, test, Event.UNLISTED, bot.now())
                unlisted.append(test)
        for test, probing in xfailed_tests(session, repository.id):
            if probing.streak.greens:  # CI's runs add to it without a write
                mark_stale(session, test)
        tests = tests_in(session, repository.id, {State.SUSPECT, *OPEN})
        for test in tests:
            if config_changed:
                mark_stale(session, test)
            if is_tracked(test.standing) and matches(test.name, repository.config.ignore):
                apply_event(session, test, Event.DISMISSED, bot.now(), by="config")
            if not may_skip(test.name, repository.config):
                apply_event(session, test, Event.SKIP_FORBIDDEN, bot.now())
    with bot.history(repository) as history:
        reconsider(bot, repository, history, {test.key for test in tests + unlisted})
        unsettled = [test.key for test in tests if not test.record.settled]
        _count_again(bot, repository, history, unsettled, settle=True)
    for issue_id in sorted({test.issue_id for test in tests if test.issue_id}):
        with bot.history(repository) as history, bot.change(repository) as (session, row):
            issue = session.get_one(IssueRow, issue_id)
            issue.stale = issue.stale or has_more_to_say(bot, session, row, history, issue)
    open_and_follow_up(bot, repository)


def recount(bot: Bot, repository: Repository, late: bool = False) -> None:
    """Count again after `late` runs, and judge the tests that an earlier release stored."""
    with bot.db.read() as session:
        tests = tests_in(session, repository.id, set(State) - {State.HEALTHY})
    uncounted = {test.key for test in tests if not test.record.counted_at}
    followed = [test.key for test in tests if late and test.state in {State.SUSPECT, *OPEN}]
    if not uncounted and not followed:
        return
    with bot.history(repository) as history:
        reconsider(bot, repository, history, uncounted)
        _count_again(bot, repository, history, followed)
    open_and_follow_up(bot, repository)


def _count_again(
    bot: Bot, repository: Repository, history: History, keys: Collection[str], settle: bool = False
) -> None:
    with bot.change(repository) as (session, _):
        tests = tests_by_key(session, repository.id, keys).values()
        for test in tests:
            record = counted(history, test.key, test.standing, test.record, bot.now())
            test.record = replace(record, settled=record.settled or settle)
            mark_stale(session, test)
    if any(test.standing.held for test in tests):
        bot.enqueue(catalog.write_findings(), repository)


def review_closed(bot: Bot, repository: Repository, number: int) -> None:
    """Judge an issue's tests on the runs between its closing and the bot's hearing of it."""
    with bot.db.read() as session:
        issue = issue_numbered(session, repository.id, number)
        keys = [test.key for test in tests_of(session, issue)] if issue else []
    with bot.history(repository) as history:
        reconsider(bot, repository, history, keys)
    open_and_follow_up(bot, repository)
