"""From a test's episodes to its verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from bot.config.triage import Triage
from bot.model.results import Kind
from bot.model.runs import Failure, Repeats, Trust
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.breakages import bad_luck, lasting_breakage
from bot.triage.episodes import Episode
from bot.triage.evidence import UNEXPLAINED, is_suspect, shows_flake
from bot.triage.index import Index, first_since
from bot.triage.records import began
from bot.triage.signatures import BLANK
from bot.triage.statements import is_elsewhere, statement_of
from bot.triage.statistics import lower_bound

FLAKING = (*UNEXPLAINED, Role.RERUN)


def verdict_of(
    index: Index,
    test: str,
    episodes: Sequence[Episode],
    repeats: Sequence[Repeats],
    start: datetime | None,
    policy: Triage,
) -> Verdict:
    reruns = list(_rerun_sightings(repeats))
    flaky = bool(reruns) or shows_flake(_with_a_say(index, test, episodes), policy.flaky_after)
    chance = _put_down_to_chance(index, test, episodes, repeats, start) if flaky else set()
    streaks = [episode for episode in episodes if episode.commits and episode not in chance]
    broken = lasting_breakage(index, test, streaks, policy)
    sightings = list(reruns)
    for episode in episodes:
        role = episode.role
        if episode in chance:
            # The newest failure on the default branch may yet be the start of a breakage.
            role = Role.OPEN if episode.commits and not episode.next_good else Role.ISOLATED
        elif episode.commits >= policy.broken_after:
            role = Role.STEADY
        sightings += episode.sightings(test, role)
    sightings.sort(key=lambda sighting: began(sighting.origin))
    if broken:
        call = Call.BROKEN
    elif flaky:
        call = Call.FLAKY
    else:
        call = Call.SUSPECT if is_suspect(episodes) else Call.HEALTHY
    return Verdict(
        test=test,
        call=call,
        sightings=tuple(sightings),
        flakes=tuple(sighting for sighting in sightings if sighting.role in FLAKING),
        breakage=broken,
    )


def count_passes(
    index: Index,
    test: str,
    since: datetime | None = None,
    trusted_only: bool = False,
    heirs: Mapping[str, str] | None = None,
) -> Counter[str]:
    """By setting, the runs in which the test ran and no attempt at it failed."""
    passes: Counter[str] = Counter()
    for suite, records in index.suites_with(test, heirs):
        recent = not since or records[-1].began >= since
        if recent and (not trusted_only or suite.trust is not Trust.FORK):
            passes[suite.setting] += len(records) - first_since(records, since)
            if folded := index.folded[suite]:
                passes[suite.setting] += sum(
                    r.weight - 1 for r in folded[first_since(folded, since) :]
                )
    failing = index.failing[test]
    passes.subtract(
        record.setting
        for record in failing[first_since(failing, since) :]
        if test in record.run.ran
        and not record.origin.cancelled
        and (not trusted_only or record.trusted)
    )
    return +passes


def _with_a_say(index: Index, test: str, episodes: Sequence[Episode]) -> Sequence[Episode]:
    """A test that the default branch lacks is the business of the pull requests that add it."""
    firsts = [episode.records[0] for episode in episodes]
    if all(first.has_landed for first in firsts):
        return episodes
    if any(suite.trust is Trust.DEFAULT for suite, _ in index.suites_with(test)):
        return episodes
    return [
        episode
        for episode, first in zip(episodes, firsts, strict=True)
        # Where the default branch never runs the job, it cannot show that it has the test.
        if first.trusted
        and (
            first.has_landed
            or first.origin.in_queue
            or first.origin.target
            or not any(len(r.run.ran) > len(r.failures) for r in index.default[first.setting][-20:])
        )
    ]


def _put_down_to_chance(
    index: Index,
    test: str,
    episodes: Sequence[Episode],
    repeats: Sequence[Repeats],
    start: datetime | None,
) -> set[Episode]:
    """Once a test is known to flake, more of its failures in the same way are flakes too."""
    flakes = [episode for episode in episodes if episode.role in UNEXPLAINED]
    known = {episode.signature for episode in flakes} | {
        s.failure.signature for s in _rerun_sightings(repeats)
    }
    statements = {statement_of(case) for e in flakes for case in e.records[0].failures[test]}
    alike = [
        episode
        for episode in episodes
        if episode.role in (Role.OPEN, Role.STEADY)
        and episode.signature in known
        and not episode.records[0].spread.broke
        and not is_elsewhere(episode.records[0].failures[test][0], statements)
    ]
    unretried = [episode for episode in alike if not episode.commits]
    streaks = [episode for episode in alike if episode.commits]
    if not streaks:
        return set(unretried)
    trusted = [episode for episode in flakes + unretried if episode.records[0].trusted]
    passes = count_passes(index, test, start, trusted_only=True)
    mixed = [r for r in repeats if r.trust is Trust.DEFAULT and 0 < r.failed < r.runs]
    rerun_rate = lower_bound(sum(r.failed for r in mixed), sum(r.runs for r in mixed))
    return bad_luck(streaks, trusted, passes, rerun_rate).union(unretried)


def _rerun_sightings(repeats: Sequence[Repeats]) -> Iterator[Sighting]:
    """The bot's own reruns count where one default-branch commit both failed and passed."""
    by_code = defaultdict(list)
    for batch in repeats:
        if batch.trust is Trust.DEFAULT:
            by_code[batch.commit, batch.job].append(batch)
    for batches in by_code.values():
        if any(_failed(batch) < _executed(batch) for batch in batches):
            for batch in filter(_failed, batches):
                yield from _sightings_in(batch)


def _failed(batch: Repeats) -> int:
    return batch.failed + sum(failed for _, failed, _ in batch.replays)


def _executed(batch: Repeats) -> int:
    return batch.runs + sum(runs for _, _, runs in batch.replays)


def _sightings_in(batch: Repeats) -> Iterator[Sighting]:
    origin = batch.origin
    unknown = Failure(test=batch.test, case=batch.test, signature=BLANK, kind=Kind.ERROR)
    return (Sighting(origin, failure, Role.RERUN) for failure in batch.failures or (unknown,))
