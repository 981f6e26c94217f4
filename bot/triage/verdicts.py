"""Decide from a test's episodes and the bot's reruns: healthy, suspect, flaky or broken."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.config.triage import Triage
from bot.model.results import Kind
from bot.model.runs import Failure, Repeats, Trust
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.breakages import bad_luck, lasting_breakage
from bot.triage.episodes import Episode
from bot.triage.evidence import UNEXPLAINED, is_suspect, shows_flake
from bot.triage.index import Index
from bot.triage.passes import TRUSTED, Passes
from bot.triage.records import began
from bot.triage.shared_causes import SharedCauses
from bot.triage.signatures import BLANK
from bot.triage.statements import is_elsewhere, statement_of
from bot.triage.statistics import lower_bound

FLAKING = (*UNEXPLAINED, Role.RERUN)


def verdict_of(
    index: Index,
    passes: Passes,
    causes: SharedCauses,
    test: str,
    episodes: Sequence[Episode],
    repeats: Sequence[Repeats],
    start: datetime | None,
    policy: Triage,
) -> Verdict:
    shared = {episode: None for episode in episodes if _is_shared(causes, test, episode, policy)}
    episodes = [episode for episode in episodes if episode not in shared]
    reruns = [rerun for rerun in _rerun_sightings(repeats) if not causes.explains(rerun.failure)]
    counted = _episodes_that_count(index, test, episodes)
    flaky = (
        bool(reruns)
        or any(_is_proof(causes, test, episode) for episode in counted)
        or shows_flake(counted, policy.flaky_after)
    )
    chance = _explained_by_chance(passes, test, episodes, repeats, start) if flaky else set()
    streaks = [episode for episode in episodes if episode.commits and episode not in chance]
    broken = lasting_breakage(index, test, streaks, policy)
    sightings = [*reruns, *(s for episode in shared for s in episode.sightings(test, Role.SHARED))]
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


def _is_shared(causes: SharedCauses, test: str, episode: Episode, policy: Triage) -> bool:
    """Return whether a shared cause explains an episode that might count as a flake."""
    if episode.role not in (*UNEXPLAINED, Role.OPEN) or episode.commits >= policy.broken_after:
        return False
    return all(causes.explains(f) for record in episode.records for f in record.failures[test])


def _is_proof(causes: SharedCauses, test: str, episode: Episode) -> bool:
    """Return whether one episode shows a flake, and shows it to be this test's own."""
    failures = episode.records[0].failures[test]
    return episode.conclusive and not all(map(causes.may_explain, failures))


def _episodes_that_count(index: Index, test: str, episodes: Sequence[Episode]) -> Sequence[Episode]:
    """Return the episodes that count. Those of a test that only pull requests have do not."""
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


def _explained_by_chance(
    passes: Passes,
    test: str,
    episodes: Sequence[Episode],
    repeats: Sequence[Repeats],
    start: datetime | None,
) -> set[Episode]:
    """Return the other episodes of a known flake that have its error and are likely flakes too."""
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
    passed = passes.count(test, start, TRUSTED)
    mixed = [r for r in repeats if r.trust is Trust.DEFAULT and 0 < r.failed < r.runs]
    rerun_rate = lower_bound(sum(r.failed for r in mixed), sum(r.runs for r in mixed))
    return bad_luck(streaks, trusted, passed, rerun_rate).union(unretried)


def _rerun_sightings(repeats: Sequence[Repeats]) -> Iterator[Sighting]:
    """Yield the bot's failed reruns, where one default-branch commit both failed and passed."""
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
