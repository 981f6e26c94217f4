"""Decide whether a test's unexplained failures are enough to call it flaky, or a suspect."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from bot.model.verdicts import Role
from bot.triage.episodes import Episode
from bot.triage.records import Record
from bot.triage.statistics import poisson_tail

UNEXPLAINED = (Role.RETRIED, Role.ISOLATED)

# Changes break a test in many ways; a flake keeps failing in one. This is the share of a test's
# breakages that are expected to have any one signature.
_ALIKE_BY_CHANCE = 0.25
_RISK = 0.05


def shows_flake(episodes: Sequence[Episode], needed: int) -> bool:
    """Return whether these failures, none of which is proof by itself, together show a flake."""
    unexplained = [episode for episode in episodes if episode.role in UNEXPLAINED]
    by_signature = defaultdict(list)
    for episode in unexplained:
        by_signature[episode.signature].append(episode)
    for signature, alike in by_signature.items():
        count = len(_witnesses(alike))
        if count >= needed or (count == needed - 1 and _recurs(signature, alike, episodes)):
            return True
    return len(_witnesses(unexplained)) > needed + _ALIKE_BY_CHANCE * _breakages(episodes).total()


def is_suspect(episodes: Sequence[Episode]) -> bool:
    unretried = defaultdict(list)
    for episode in episodes:
        if episode.role in UNEXPLAINED:
            return True
        if episode.role is Role.OPEN:
            if episode.records[0].on_default:
                return True
            unretried[episode.signature].append(episode)
    return any(len(_witnesses(alike)) > 1 for alike in unretried.values())


def _recurs(signature: str, alike: Sequence[Episode], episodes: Sequence[Episode]) -> bool:
    """Return whether too many pull requests failed this way for each to have broken the test."""
    waiting = (e for e in episodes if e.role is Role.OPEN and e.signature == signature)
    unretried = [episode for episode in waiting if not episode.records[0].on_default]
    seen = len(_witnesses([*alike, *unretried])) - len(_witnesses(alike))
    broken = _breakages(episodes, but=unretried)
    expected = broken.pop(signature, 0) + _ALIKE_BY_CHANCE * (1 + broken.total())
    return poisson_tail(seen, expected) < _RISK


def _breakages(episodes: Iterable[Episode], but: Iterable[Episode] = ()) -> Counter[str]:
    """Count, by signature, the changes that seem to have broken the test."""
    left_out = set(but)
    changes = {
        (episode.signature, _witness(episode.records[0]))
        for episode in episodes
        if episode.role in (Role.STEADY, Role.OWN, Role.OPEN) and episode not in left_out
    }
    return Counter(signature for signature, _ in changes)


def _witnesses(episodes: Iterable[Episode]) -> set[str]:
    """Return the distinct commits, pull requests or fork authors behind these episodes."""
    records = [episode.records[0] for episode in episodes]
    vouched = {record.origin.author for record in records if record.trusted} - {""}
    return {_witness(r) for r in records if r.trusted or r.origin.author not in vouched}


def _witness(record: Record) -> str:
    if record.has_landed:
        return record.origin.commit
    return record.change if record.trusted else f"@{record.origin.author}"
