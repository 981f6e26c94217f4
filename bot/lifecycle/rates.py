"""A test's failure rate. It is worked out here alone, and stored for all that show it."""

from dataclasses import replace
from datetime import datetime, timedelta

from bot.model.standing import FailureRecord, SettingCount, Standing
from bot.model.verdicts import Role
from bot.triage.history import History
from bot.triage.successors import successors

MOST_OTHER_SETTINGS = 12
# Greens alone change an issue only once they amount to this much, or have waited this long.
FEWEST_RUNS, GROWTH, LONGEST_WAIT = 10, 0.25, timedelta(days=7)


def counted(
    history: History, key: str, standing: Standing, record: FailureRecord, now: datetime
) -> FailureRecord:
    """The record, with every run of the history counted."""
    tallies = history.tally(key)
    hit = {setting: tally for setting, tally in tallies.items() if tally.failures}
    record = replace(
        record, counted_at=now, until_last_flake=_until_last_flake(history, key, standing, record)
    )
    if not hit and standing.flaky and not standing.held:
        return record  # its flakes have left the history, and the last count stands
    others = [setting for setting in tallies if setting not in hit]
    shown = sorted(hit, key=lambda one: -hit[one].failures) + others[:MOST_OTHER_SETTINGS]
    sightings = history.judge(key).sightings
    failures = sum(tally.failures for tally in hit.values())
    return replace(
        record,
        settled=record.settled and failures == record.failures,
        failures=failures,
        runs=sum(tally.runs for tally in hit.values()),
        retried=len({one.origin.identity for one in sightings if one.role == Role.RETRIED}),
        passes_elsewhere=sum(tallies[setting].passes for setting in others),
        settings=tuple(
            SettingCount(
                setting=setting,
                failures=tallies[setting].failures,
                runs=tallies[setting].runs,
                successors=tuple(successors(history.index, setting)) if setting in hit else (),
            )
            for setting in shown
        ),
    )


def is_news(old: FailureRecord, new: FailureRecord) -> bool:
    """Whether a new count is worth an edit of the test's issue."""
    if not old.counted_at or not new.counted_at:
        return True
    return (
        (old.failures, old.retried) != (new.failures, new.retried)
        or new.runs - old.runs >= max(FEWEST_RUNS, GROWTH * old.runs)
        or new.counted_at - old.counted_at >= LONGEST_WAIT
    )


def _until_last_flake(
    history: History, key: str, standing: Standing, record: FailureRecord
) -> tuple[int, int]:
    if record.last_failure is None:
        return 0, 0
    later = max(record.last_failure + timedelta.resolution, standing.cutoff or record.last_failure)
    every, since = (
        history.tally(key, start, record.jobs).values() for start in (standing.cutoff, later)
    )
    failures = sum(one.failures for one in every) - sum(one.failures for one in since)
    runs = sum(one.runs for one in every) - sum(one.runs for one in since)
    return (failures, runs) if failures > 0 else record.while_flaking
