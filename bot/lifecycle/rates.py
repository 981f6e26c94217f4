"""Count a test's failure rate. Every issue, comment and page shows the stored result."""

from dataclasses import replace
from datetime import datetime, timedelta

from bot.model.standing import FailureRecord, SettingCount, Standing
from bot.model.verdicts import Role
from bot.triage.history import History
from bot.triage.retried import was_retried
from bot.triage.successors import successors

MOST_OTHER_SETTINGS = 12
# Greens alone change an issue only once they amount to this much, or have waited this long.
FEWEST_RUNS, GROWTH, LONGEST_WAIT = 10, 0.25, timedelta(days=7)


def counted(
    history: History, key: str, standing: Standing, record: FailureRecord, now: datetime
) -> FailureRecord:
    """Return the record with its counts brought up to date from the history."""
    until = until_last_flake(history, key, standing, record)
    return replace(with_rate(history, key, standing, record, now), until_last_flake=until)


def with_rate(
    history: History, key: str, standing: Standing, record: FailureRecord, now: datetime
) -> FailureRecord:
    """Return the record with every count up to date but `until_last_flake`."""
    index, tallies = history.index, history.tally(key)
    hit = {setting: tally for setting, tally in tallies.items() if tally.failures}
    record = replace(record, counted_at=now)
    if not hit and standing.flaky and not standing.held:
        return record  # its flakes have left the history, and the last count stands
    others = [setting for setting in tallies if setting not in hit]
    shown = sorted(hit, key=lambda setting: -hit[setting].failures) + others[:MOST_OTHER_SETTINGS]
    verdict = history.judge(key)
    passed_too = {s.origin.identity for s in verdict.flakes if s.role == Role.RETRIED}
    retried = sum(was_retried(index, key, index.records[run]) for run in passed_too)
    # A job in which it failed for several commits has not been spared, though that is no flake.
    broke_in = {index.setting_of(s.origin.job) for s in verdict.sightings if s.role == Role.STEADY}
    failures = sum(tally.failures for tally in hit.values())
    return replace(
        record,
        settled=record.settled and failures == record.failures,
        failures=failures,
        runs=sum(tally.runs for tally in hit.values()),
        retried=retried,
        passed_same_code=len(passed_too) - retried,
        passes_elsewhere=sum(
            tallies[setting].passes for setting in others if setting not in broke_in
        ),
        settings=tuple(
            SettingCount(
                setting=setting,
                failures=tallies[setting].failures,
                runs=tallies[setting].runs,
                successors=tuple(successors(index, setting)) if setting in hit else (),
            )
            for setting in shown
        ),
    )


def is_news(old: FailureRecord, new: FailureRecord) -> bool:
    """Return whether the counts have changed enough to edit the test's issue."""
    if not old.counted_at or not new.counted_at:
        return True
    return (
        (old.failures, old.retried) != (new.failures, new.retried)
        or new.runs - old.runs >= max(FEWEST_RUNS, GROWTH * old.runs)
        or new.counted_at - old.counted_at >= LONGEST_WAIT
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
