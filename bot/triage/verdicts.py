"""From a test's episodes to its verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.config.triage import Triage
from bot.model.results import Kind
from bot.model.runs import Failure, Origin, Repeats, Trust
from bot.model.verdicts import Call, Role, Sighting, Verdict
from bot.triage.breakages import bad_luck, lasting_breakage
from bot.triage.episodes import Episode
from bot.triage.evidence import UNEXPLAINED, is_suspect, shows_flake
from bot.triage.index import Index, first_since
from bot.triage.records import began
from bot.triage.signatures import BLANK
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
    flaky = bool(reruns) or shows_flake(
        episodes, policy.flaky_after, lambda: _on_default(index, test)
    )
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
        breakage=broken[1] if broken else None,
    )


def count_passes(
    index: Index, test: str, since: datetime | None = None, trusted_only: bool = False
) -> Counter[str]:
    """By job, the runs in which the test ran and no attempt at it failed."""
    passes: Counter[str] = Counter()
    for suite, records in index.suites_with(test):
        recent = not since or records[-1].began >= since
        if recent and (not trusted_only or suite.trust is not Trust.FORK):
            passes[suite.job] += len(records) - first_since(records, since)
    failing = index.failing[test]
    passes.subtract(
        record.origin.job
        for record in failing[first_since(failing, since) :]
        if test in record.run.ran
        and not record.origin.cancelled
        and (not trusted_only or record.trusted)
    )
    return +passes


def _on_default(index: Index, test: str) -> bool:
    return any(suite.trust is Trust.DEFAULT for suite, _ in index.suites_with(test))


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
    alike = [e for e in episodes if e.role in (Role.OPEN, Role.STEADY) and e.signature in known]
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
    origin = Origin(
        provider="rerun",
        run=str(batch.id),
        job=batch.job,
        commit=batch.commit,
        finished_at=batch.finished_at,
        url=batch.url,
    )
    unknown = Failure(test=batch.test, case=batch.test, signature=BLANK, kind=Kind.ERROR)
    return (Sighting(origin, failure, Role.RERUN) for failure in batch.failures or (unknown,))
