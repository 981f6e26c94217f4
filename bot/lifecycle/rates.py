"""Count a test's failure rate in its current episode. Every surface shows the stored result."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from bot.lifecycle.current_episode import failures_at_hand, summary_of
from bot.model.runs import Trust
from bot.model.standing import FailureRecord, SettingCount, Standing
from bot.model.verdicts import Role
from bot.triage.history import History, counts_against
from bot.triage.passes import EVERY_BRANCH
from bot.triage.retried import was_retried
from bot.triage.successors import successors

MOST_OTHER_SETTINGS = 12
# Greens alone change an issue only once they amount to this much, or have waited this long.
FEWEST_RUNS, GROWTH, LONGEST_WAIT = 10, 0.25, timedelta(days=7)


def counted(
    history: History, key: str, standing: Standing, record: FailureRecord, now: datetime
) -> FailureRecord:
    """Return the record with its episode and its rate brought up to date from the history."""
    index, at_hand = history.index, failures_at_hand(history, key, standing, record.episode, now)
    failed = {
        sighting.origin.identity: sighting.role
        for sighting in at_hand.sightings
        if at_hand.is_breakage or counts_against(sighting)
    }
    failures = Counter(index.records[run].setting for run in failed)
    trusts = frozenset({Trust.DEFAULT}) if at_hand.is_breakage else EVERY_BRANCH
    passes = history.passes.count(key, at_hand.start, trusts)
    hit = sorted(failures, key=lambda setting: (-failures[setting], setting))
    others = sorted(passes.keys() - failures.keys())
    passed_too = [run for run, role in failed.items() if role is Role.RETRIED]
    retried = sum(was_retried(index, key, index.records[run]) for run in passed_too)
    # A job in which it failed for several commits has not been spared, though that is no flake.
    broke_in = {s.origin.job for s in at_hand.verdict.sightings if s.role is Role.STEADY}
    spared = set(others).difference(map(index.setting_of, broke_in))
    renewed = replace(
        record,
        episode=summary_of(history, at_hand, record.episode),
        failures=len(failed),
        runs=len(failed) + sum(passes[setting] for setting in hit),
        retried=retried,
        passed_same_code=len(passed_too) - retried,
        passes_elsewhere=sum(passes[setting] for setting in spared),
        settings=tuple(
            SettingCount(
                setting=setting,
                failures=failures[setting],
                runs=failures[setting] + passes[setting],
                successors=tuple(successors(index, setting)) if failures[setting] else (),
            )
            for setting in hit + others[:MOST_OTHER_SETTINGS]
        ),
    )
    return record if renewed == record and record.counted_at else replace(renewed, counted_at=now)


def is_news(record: FailureRecord, now: datetime, even_greens: bool = False) -> bool:
    """Return whether the counts have changed enough, since they were reported, to edit an issue."""
    if record.reported is None:
        return True
    failures, retried, runs, at = record.reported
    if (failures, retried) != (record.failures, record.retried):
        return True
    has_grown = record.runs - runs >= max(FEWEST_RUNS, GROWTH * runs)
    return runs != record.runs and (even_greens or has_grown or now - at >= LONGEST_WAIT)


def reported(
    history: History, key: str, standing: Standing, record: FailureRecord, now: datetime
) -> FailureRecord:
    """Return a freshly counted record, noting that its counts are about to be shown on GitHub."""
    return replace(
        record,
        reported=(record.failures, record.retried, record.runs, record.counted_at or now),
        until_last_flake=until_last_flake(history, key, standing, record),
    )


def until_last_flake(
    history: History, key: str, standing: Standing, record: FailureRecord
) -> tuple[int, int]:
    """Count the test's failures and runs from its last fix to its last flake."""
    if record.last_failure is None:
        return 0, 0
    later = max(record.last_failure + timedelta.resolution, standing.cutoff or record.last_failure)
    every, since = (
        history.tally(key, start, record.jobs).values() for start in (standing.cutoff, later)
    )
    failures = sum(tally.failures for tally in every) - sum(tally.failures for tally in since)
    runs = sum(tally.runs for tally in every) - sum(tally.runs for tally in since)
    return (failures, runs) if failures > 0 else record.while_flaking
