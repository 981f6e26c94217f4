"""Decide whether failures in a row on the default branch are a breakage or a flake's bad luck."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bot.config.triage import Triage
from bot.model.verdicts import Breakage
from bot.triage.episodes import Episode
from bot.triage.index import Index, after
from bot.triage.records import Record
from bot.triage.statistics import binomial_tail
from bot.triage.successors import successors

IMPROBABLE = 0.02
_ENOUGH_FOR_A_RATE = 3  # failures


def bad_luck(
    streaks: Iterable[Episode],
    flakes: Iterable[Episode],
    passes: Mapping[str, int],
    rerun_rate: float,
) -> set[Episode]:
    """Return the streaks that chance could produce, given the test's failure rate."""
    failures = Counter(episode.records[0].setting for episode in flakes)
    explained = set()
    for streak in sorted(streaks, key=lambda streak: len(streak.records) + streak.echoes):
        setting, length = streak.records[0].setting, len(streak.records)
        failed, runs = failures.total(), failures.total() + sum(passes.values())
        rate = overall = max(failed / (runs + 1), rerun_rate)
        if failures[setting]:
            runs = failures[setting] + passes.get(setting, 0)
            rate = max(failures[setting] / (runs + 1), overall)
        # What it has shown in its worst setting, it may show in any.
        rate = max([rate, *(_shown_rate(n, passes.get(other, 0)) for other, n in failures.items())])
        # In a wide matrix, a frequent flake often fails in several jobs of one commit.
        echoed = binomial_tail(streak.echoes, streak.echoes + streak.spared, overall)
        if (runs + length) * rate**length * max(echoed, rate**streak.echoes) >= IMPROBABLE:
            explained.add(streak)
            if streak.next_good:
                failures[setting] += length
    return explained


def _shown_rate(failures: int, passes: int) -> float:
    return failures / (failures + passes + 1) if failures >= _ENOUGH_FOR_A_RATE else 0


def lasting_breakage(
    index: Index, test: str, streaks: Sequence[Episode], policy: Triage
) -> Breakage | None:
    """Return the oldest breakage that enough passes in a row have not yet ended."""
    for streak in streaks:
        is_steady = streak.at_once or streak.commits >= policy.broken_after
        if is_steady and not _has_ended(index, test, streak.records[-1], policy):
            first = streak.records[0]
            is_mass = first.spread.broke or len(first.accused) >= policy.outage_tests
            return Breakage(
                job=first.origin.job,
                last_good=streak.last_good.origin if streak.last_good else None,
                first_bad=first.origin,
                commits=len({record.origin.commit for record in streak.records}),
                runs=len(streak.records),
                tests=len(first.failures) if is_mass and streak.last_good else 0,
            )
    return None


def _has_ended(index: Index, test: str, last: Record, policy: Triage) -> bool:
    def is_green_in(setting: str) -> bool:
        greens = 0
        for record in after(index.default[setting], last):
            if record.failed(test):
                greens = 0
            elif record.passed(test, last) and (greens := greens + 1) >= policy.mended_after:
                return True
        return False

    return is_green_in(last.setting) or any(map(is_green_in, successors(index, last.setting)))
