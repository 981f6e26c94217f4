"""Which streaks on the default branch are breakages, and which are a known flake's bad luck."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bot.config.triage import Triage
from bot.model.verdicts import Breakage
from bot.triage.episodes import Episode
from bot.triage.index import Index, after
from bot.triage.records import Record
from bot.triage.successors import successors

IMPROBABLE = 0.02


def bad_luck(
    streaks: Iterable[Episode],
    flakes: Iterable[Episode],
    passes: Mapping[str, int],
    rerun_rate: float,
) -> set[Episode]:
    """The streaks that the test's rate would produce somewhere in this many runs."""
    failures = Counter(episode.records[0].setting for episode in flakes)
    explained = set()
    for streak in sorted(streaks, key=_length):
        setting = streak.records[0].setting
        if failures[setting]:
            failed, runs = failures[setting], failures[setting] + passes.get(setting, 0)
        else:
            failed, runs = failures.total(), failures.total() + sum(passes.values())
        rate = max(failed / (runs + 1), rerun_rate)
        if (runs + _length(streak)) * rate ** _length(streak) >= IMPROBABLE:
            explained.add(streak)
            if streak.next_good:
                failures[setting] += len(streak.records)
    return explained


def _length(streak: Episode) -> int:
    return len(streak.records) + streak.echoes


def lasting_breakage(
    index: Index, test: str, streaks: Sequence[Episode], policy: Triage
) -> Breakage | None:
    """The oldest breakage that has not been followed by enough greens in a row."""
    for streak in streaks:
        is_steady = streak.at_once or streak.commits >= policy.broken_after
        if is_steady and not _mended(index, test, streak.records[-1], policy):
            first = streak.records[0]
            is_mass = first.spread.broke or len(first.accused) >= policy.outage_tests
            return Breakage(
                job=first.origin.job,
                last_good=streak.last_good.origin if streak.last_good else None,
                first_bad=first.origin,
                commits=streak.commits,
                tests=len(first.failures) if is_mass and streak.last_good else 0,
            )
    return None


def _mended(index: Index, test: str, last: Record, policy: Triage) -> bool:
    def is_green_in(setting: str) -> bool:
        greens = 0
        for record in after(index.default[setting], last):
            if record.failed(test):
                greens = 0
            elif record.passed(test, last) and (greens := greens + 1) >= policy.mended_after:
                return True
        return False

    return is_green_in(last.setting) or any(map(is_green_in, successors(index, last.setting)))
