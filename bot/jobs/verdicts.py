"""Judge tests from the stored runs, and update their standings."""

from collections.abc import Collection
from datetime import timedelta
from functools import cache, partial

from sqlmodel import Session, select

from bot.errors import RetryLater
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.digest.totals import count_harm
from bot.jobs.intake.mends import look_for_mends
from bot.jobs.issues.updates import has_more_to_say
from bot.jobs.pull_comments import queue_pull_passes
from bot.jobs.rates import recount_rates
from bot.jobs.skips.due import propose_skips
from bot.jobs.skips.green_runs import act_on_flakes
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import add_to_timeline, apply_config, apply_event, mark_stale
from bot.lifecycle.decide import Judgement, issue_to_reopen, judge
from bot.lifecycle.evidence import Contains
from bot.lifecycle.machine import OPEN, is_tracked
from bot.model.names import without_case
from bot.model.results import RETRIED, Kind
from bot.model.runs import Origin, Run
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.store.histories import Recent
from bot.store.skips import xfailed_tests
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import IssueRow, Test
from bot.store.tests import (
    backlog_of,
    past_issues,
    tests_by_key,
    tests_in,
)
from bot.triage.history import History
from bot.triage.signatures import BLANK

LATE = timedelta(hours=1)  # a run that is read later than this belongs in counts already shown


def new_results(snapshot: Snapshot) -> object:
    repository = snapshot.repository
    if repository.reviewed < repository.revision:
        return repository.revision
    return [test.id for test in snapshot.tests(set(State)) if test.unjudged]


def review_new_results(bot: Bot, repository: Repository) -> None:
    """Judge the tests that new runs and reruns bear on, and count what those runs cost."""
    with bot.db.read() as session:
        query = select(Test.key).filter_by(repository_id=repository.id, unjudged=True)
        unjudged = session.exec(query).all()
    with bot.histories.of(repository.id, bot.now()) as recent:
        keys = _tests_with_news(recent).union(unjudged)
        while look_for_mends(bot, repository, recent.history, keys):
            bot.histories.catch_up(repository.id, recent, bot.now())
            keys |= _tests_with_news(recent)
        runs = [news for news in recent.unreviewed.values() if isinstance(news, Run)]
        reconsider(bot, repository, recent.history, keys)
        recount_rates(bot, repository)
        count_harm(bot, repository, recent.history, runs, keys)
        queue_pull_passes(bot, repository, runs)
        if any(run.origin.backfilled or bot.now() - run.origin.finished_at > LATE for run in runs):
            # Late runs come in a crowd, so one edit a minute serves them all.
            id = f"recount:{repository.id}:{bot.now():%Y-%m-%dT%H:%M}"
            bot.enqueue(catalog.update_repository(recount=True), repository, id=id, delay=60)
        with bot.change(repository) as (session, repository):
            repository.reviewed = max(repository.reviewed, recent.revision)
            for test in tests_by_key(session, repository.id, unjudged).values():
                test.unjudged = False


def _tests_with_news(recent: Recent) -> set[str]:
    news = recent.unreviewed.values()
    runs = (item for item in news if isinstance(item, Run))
    return {item for item in news if isinstance(item, str)}.union(
        *map(recent.history.affected_by, runs)
    )


def reconsider(bot: Bot, repository: Repository, history: History, keys: Collection[str]) -> None:
    if not keys:
        return
    with bot.db.read() as session:  # offline no fix has a commit, so there is nothing to look up
        known = () if bot.offline else tests_by_key(session, repository.id, keys).values()
    contains = _ancestry(bot, repository, history, [test for test in known if test.standing.fix])
    config = repository.config
    with bot.change(repository) as (session, repository):
        tests = tests_by_key(session, repository.id, keys)
        backlog, due_a_skip = cache(partial(backlog_of, session, repository.id)), []
        for key in sorted(keys):
            test = tests.get(key)
            standing, record = (
                (test.standing, test.record) if test else (Standing(), FailureRecord())
            )
            found = judge(history, key, standing, record, config, bot.now(), contains, backlog)
            if test is None and found.latest and found.events != [Event.CLEARED]:
                name = without_case(found.latest.case)
                session.add(test := Test(repository_id=repository.id, key=key, name=name))
                session.flush()
            if test:
                _act_on(bot, session, repository, test, found)
                if Event.FLAKED_OFTEN in found.events and test.state == State.FLAKY:
                    due_a_skip.append((test, found))
        propose_skips(session, repository, history, due_a_skip, bot.now())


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
    details, moved = found.last_seen, False
    for event in found.events:
        if event == Event.FLAKED_OFTEN:
            continue  # `propose_skips` first compares it with the other flakes
        is_over = test.state == State.FIXED or not is_tracked(test.standing)
        if is_over and event in (Event.FLAKED, Event.BROKE):
            earlier = issue_to_reopen(past_issues(session, test), found)
            test.issue_id = earlier.id if earlier else None
        elif is_over and event == Event.FLAKED_RARELY:
            test.issue_id = None  # its closed issue is about another error
        moved |= apply_event(session, test, event, now, **details)
    act_on_flakes(session, test, found.grounds, now)
    if test.state not in OPEN or not test.issue_id:
        return
    issue = session.get_one(IssueRow, test.issue_id)
    issue.signatures = tuple(dict.fromkeys(issue.signatures + found.signatures_for(issue.kind)))
    new_kinds = [kind for kind in test.record.kinds if kind not in before.kinds]
    # Without a recorded error, before or now, nothing shows that it fails in a new way.
    failures = (
        sighting.failure for sighting in found.grounds if sighting.failure.message != RETRIED
    )
    anew = next((failure for failure in failures if failure.kind in new_kinds), None)
    was_unexplained = before.signatures == (BLANK,) and before.kinds == (Kind.ERROR,)
    if anew and before.kinds and not was_unexplained and not moved:
        add_to_timeline(
            session, test, "failed-anew", now, kind=anew.kind, message=anew.message, **details
        )
    if test.record != before or test.state == State.BROKEN:
        mark_stale(session, test)


def has_tracked_tests(snapshot: Snapshot) -> bool:
    return bool(snapshot.tests({State.SUSPECT}, OPEN))


def review_tracked_tests(bot: Bot, repository: Repository) -> None:
    """Judge every tracked test again: failures age out, and the config changes."""
    with bot.change(repository) as (session, repository):
        apply_config(session, repository, bot.now())  # a test may have moved into a listed path
        for test, probing in xfailed_tests(session, repository.id):
            if probing.streak.greens:  # CI's runs add to it without a write
                mark_stale(session, test)
        tests = tests_in(session, repository.id, {State.SUSPECT, *OPEN})
    with bot.history(repository) as history:
        reconsider(bot, repository, history, {test.key for test in tests})
    for issue_id in sorted({test.issue_id for test in tests if test.issue_id}):
        with bot.history(repository) as history, bot.change(repository) as (session, row):
            issue = session.get_one(IssueRow, issue_id)
            issue.stale = issue.stale or has_more_to_say(bot, session, row, history, issue)
