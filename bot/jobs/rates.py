"""Keep each listed test's episode and failure rate up to date, so that a page only reads them."""

from datetime import datetime

from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import mark_stale
from bot.lifecycle.machine import OPEN
from bot.lifecycle.rates import counted, is_news, reported
from bot.model.standing import FailureRecord, State
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import tests_by_key, tests_in
from bot.triage.history import History

LISTED = set(State) - {State.HEALTHY}


def has_counts(snapshot: Snapshot) -> bool:
    """Return whether time can change a count, or one is from before episodes were stored."""
    return any(test.record.failures for test in snapshot.tests(LISTED))


def recount_rates(bot: Bot, repository: Repository, after_late_runs: bool = False) -> None:
    """Count every rate again. An issue is edited only for news, or if its count was incomplete."""
    now, changed = bot.now(), {}
    with bot.history(repository) as history:
        with bot.db.read() as session:
            tests = tests_in(session, repository.id, LISTED)
        for test in tests:
            key, record = test.key, test.record
            if record.failures or history.index.failing[key] or history.repeats_of(key):
                record = counted(history, key, test.standing, record, now)
                if test.state in OPEN and is_news(record, now, after_late_runs):
                    record = reported(history, key, test.standing, record, now)
                if record != test.record:
                    changed[key] = test, record
        if not changed:
            return
        with bot.change(repository) as (session, _):
            for key, test in tests_by_key(session, repository.id, changed).items():
                seen, record = changed[key]
                if (test.standing, test.record) != (seen.standing, seen.record):
                    record = counted(history, key, test.standing, test.record, now)
                if record.reported != test.record.reported:
                    mark_stale(session, test)
                _store(test, record)


def count_for_its_issue(history: History, test: Test, now: datetime) -> None:
    record = counted(history, test.key, test.standing, test.record, now)
    _store(test, reported(history, test.key, test.standing, record, now))


def _store(test: Test, record: FailureRecord) -> None:
    """Store the record. When a fixed test has failed again, drop a diagnosis of another error."""
    old, new = test.record.episode, record.episode
    test.record = record
    # A skipped test's probes still need the trigger.
    if old and new and new.fixed_at and new.fixed_at != old.fixed_at and not test.standing.marked:
        back = {error.signature for error in new.errors if error.last_at >= new.fixed_at}
        if not test.weakness or test.weakness.trigger.signature not in back:
            test.diagnosed = None
