"""Choose the failures that are at hand for a test. Every issue, comment and page shows those.

A test's life has episodes. A breakage is one. A flake is another, and a new one begins at a fix
after which the test fails only with errors that it did not have before.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta

from bot.model.names import parameter_of
from bot.model.results import Seed
from bot.model.runs import Trust
from bot.model.standing import CurrentEpisode, SeenError, Standing, State
from bot.model.verdicts import Breakage, Role, Sighting, Verdict
from bot.triage.error_sources import source_of
from bot.triage.error_text import error_with_place, has_message
from bot.triage.history import WINDOW, History, counts_against
from bot.triage.records import began
from bot.triage.signatures import BLANK

MOST_KEPT = 10  # of an episode's errors and parameters, and of an error's seeds
_RECENT = 50  # failures, from which the leading error is chosen
_LONGEST_LINE = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class AtHand:
    """The current episode, as far as the history holds it."""

    verdict: Verdict
    sightings: Sequence[Sighting]  # oldest first
    start: datetime  # of the runs that count
    is_breakage: bool = False
    breakage: Breakage | None = None  # while it lasts
    since: datetime | None = None  # these two as in CurrentEpisode
    fixed_at: datetime | None = None

    @property
    def recent(self) -> Sequence[Sighting]:
        """Return its latest failures. What has come back since a fix may not be what was fixed."""
        return (_since(self.sightings, self.fixed_at) or self.sightings)[-_RECENT:]


def window_start(now: datetime) -> datetime:
    """Return the start of the last 90 days, today included, in UTC."""
    return datetime.combine(now.astimezone(UTC).date() - WINDOW + timedelta(days=1), time(), UTC)


def failures_at_hand(
    history: History, key: str, standing: Standing, known: CurrentEpisode | None, now: datetime
) -> AtHand:
    """Return the test's current episode. `known` is the one that was last stored."""
    verdict, start = history.judge_whole(key), window_start(now)
    fixed_at = known.fixed_at if known else None
    breakage = verdict.breakage and history.judge(key, standing.cutoff).breakage
    is_suspect = standing.state in (State.HEALTHY, State.SUSPECT)
    since = began(breakage.first_bad) if breakage else None
    if known and known.is_breakage and not (standing.flaky or is_suspect):
        since = since or known.since  # it passes again, and nothing else has happened to it
    if since:
        start = max(start, since)
        return AtHand(
            verdict=replace(verdict, breakage=breakage),
            sightings=[
                sighting
                for sighting in _since(verdict.sightings, start)
                if sighting.origin.trust is Trust.DEFAULT
                and (sighting.role is Role.STEADY or counts_against(sighting))
            ],
            start=start,
            is_breakage=True,
            breakage=breakage,
            since=since,
            fixed_at=fixed_at,
        )

    own = [s for s in verdict.sightings if s.role is Role.RERUN or counts_against(s)]
    if is_suspect and not own:  # it failed alike in several pull requests
        own = [sighting for sighting in verdict.sightings if sighting.role is Role.OPEN]
    if standing.state not in (State.WATCHING, State.FIXED) and standing.cutoff:
        fixed_at = standing.cutoff if _since(own, standing.cutoff) else fixed_at
    since = known.since if known and not known.is_breakage and known.since != fixed_at else None
    if fixed_at and _fails_only_in_new_ways(own, fixed_at):
        since = fixed_at
    start = max(start, since or start)
    return AtHand(
        verdict=replace(verdict, breakage=None),
        sightings=_since(own, start),
        start=start,
        since=since,
        fixed_at=fixed_at,
    )


def _since(sightings: Iterable[Sighting], moment: datetime | None) -> list[Sighting]:
    return [sighting for sighting in sightings if not moment or began(sighting.origin) >= moment]


def _fails_only_in_new_ways(sightings: Sequence[Sighting], fixed_at: datetime) -> bool:
    later = [s for s in _since(sightings, fixed_at) if s.role is not Role.RERUN]
    # Another branch may lack the fix.
    later = [sighting for sighting in later if sighting.origin.trust is Trust.DEFAULT] or later
    errors = {sighting.failure.signature for sighting in later} - {BLANK}
    earlier = (s.failure.signature for s in sightings if began(s.origin) < fixed_at)
    return bool(errors) and errors.isdisjoint(earlier)


def best_example(sightings: Sequence[Sighting]) -> Sighting:
    """Return a failure with the commonest error, with a seed and a log if one has them.

    A pull request's failure comes last unless a retry passed, since its change may be at fault.
    """
    counts = Counter(
        error for error, _ in {(s.failure.signature, s.origin.identity) for s in sightings}
    )
    return max(
        reversed(sightings),
        key=lambda sighting: (
            sighting.origin.trust is not Trust.FORK,
            has_message(sighting.failure),
            _is_no_fault_of_a_change(sighting),
            counts[sighting.failure.signature],
            bool(sighting.failure.seeds),
            bool(sighting.failure.excerpt),
            sighting.origin.trust is Trust.DEFAULT,
        ),
    )


def _is_no_fault_of_a_change(sighting: Sighting) -> bool:
    return sighting.origin.trust is Trust.DEFAULT or sighting.role is Role.RETRIED


def seeds_of(history: History, sighting: Sighting) -> tuple[Seed, ...]:
    record = history.index.records.get(sighting.origin.identity)
    return record.run.seeds_of(sighting.failure) if record else sighting.failure.seeds


def summary_of(
    history: History, at_hand: AtHand, known: CurrentEpisode | None
) -> CurrentEpisode | None:
    """Return what to store of the episode. It outlives its failures, until another begins."""
    is_known = known and (known.is_breakage, known.since) == (at_hand.is_breakage, at_hand.since)
    first_at = known.first_at if known and is_known and known.first_at < at_hand.start else None
    if not at_hand.sightings:
        return known if first_at else None
    lead = best_example(at_hand.recent)
    by_error, by_parameter = defaultdict(list), defaultdict(list)
    for sighting in at_hand.sightings:
        by_error[sighting.failure.signature].append(sighting)
        by_parameter[parameter_of(sighting.failure.case)].append(sighting)
    errors = [_error(history, by_error.pop(lead.failure.signature), lead)] + [
        _error(history, alike, best_example(alike[-_RECENT:]))
        for alike in sorted(by_error.values(), key=_ci_runs, reverse=True)[: MOST_KEPT - 1]
    ]
    parameters = Counter({name: _ci_runs(alike) for name, alike in by_parameter.items() if name})
    in_ci = [s for s in at_hand.sightings if s.role is not Role.RERUN] or at_hand.sightings
    times = [sighting.origin.finished_at for sighting in in_ci]
    return CurrentEpisode(
        is_breakage=at_hand.is_breakage,
        since=at_hand.since,
        fixed_at=at_hand.fixed_at,
        first_at=first_at or min(times),
        last_at=max(times),
        errors=tuple(errors),
        parameters=tuple((+parameters).most_common(MOST_KEPT)),
    )


def _ci_runs(sightings: Iterable[Sighting]) -> int:
    return len({s.origin.identity[:3] for s in sightings if s.role is not Role.RERUN})


def _error(history: History, alike: Sequence[Sighting], example: Sighting) -> SeenError:
    failure = example.failure
    seeds = dict.fromkeys(
        seeds_of(history, sighting)
        for sighting in reversed(alike[-_RECENT:])
        if sighting is example
        or (
            sighting.role is not Role.RERUN
            and _is_no_fault_of_a_change(sighting)
            and parameter_of(sighting.failure.case) == parameter_of(failure.case)
        )
    )
    line = error_with_place(failure, " ").partition("\n")[0] if has_message(failure) else ""
    source = source_of(failure)
    return SeenError(
        signature=failure.signature,
        line=line[:_LONGEST_LINE],
        runs=_ci_runs(alike),
        jobs=tuple(sorted({sighting.origin.job for sighting in alike} - {""})),
        last_at=max(sighting.origin.finished_at for sighting in alike),
        example=example.origin.identity,
        case=failure.case,
        seeds=tuple(filter(None, seeds))[:MOST_KEPT],
        place=source.place if source else None,
    )
