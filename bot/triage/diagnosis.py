"""Summarise what CI's runs show about a failing test: where, since when, and with which seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import ceil, comb, log

from bot.model.names import parameter_of, without_case
from bot.model.results import Kind, Seed
from bot.model.runs import Origin, Repeats, Trust
from bot.model.verdicts import Role, Sighting, Verdict
from bot.triage.history import History, counts_against
from bot.triage.index import first_since, place_of
from bot.triage.places import RISK, Where, places, platform_of
from bot.triage.records import Record, began
from bot.triage.statistics import fisher_tail
from bot.triage.tolerances import Tolerance, tolerance_of

_RECENT_RUNS = 2000
_ALONE_RISK = 0.05
_SCOPE_RISK = 0.2  # a skip that is too narrow only lets the test fail once more


@dataclass(frozen=True, slots=True)
class EnvChange:
    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Onset:
    last_good: Origin
    first_bad: Origin
    passes_before: int
    changes: tuple[EnvChange, ...]  # in the recorded settings and versions
    exact: bool  # False for a flake: `last_good` is then far enough back to precede its cause


@dataclass(frozen=True, slots=True, kw_only=True)
class SeedEffect:
    decides: bool  # False: the same seeds both passed and failed
    seeds: tuple[Seed, ...]
    failed: int  # of the replays with these seeds
    runs: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Alone:
    passes: bool  # it never failed alone, in enough runs for that to mean something
    failed: int
    runs: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    kind: Kind | None = None
    where: tuple[Where, ...] = ()  # a second place is counted within the first
    is_partial: bool = False  # `where` counts only the latest runs, and not every failure
    onset: Onset | None = None
    seeding: SeedEffect | None = None
    alone: Alone | None = None
    polluters: tuple[str, ...] = ()
    cumulative: bool = False  # no one test pollutes: it takes many before it
    tolerance: Tolerance | None = None
    fallout: int = 0  # the most tests that one of its failures took down


@dataclass(frozen=True, slots=True, kw_only=True)
class SkipScope:
    platform: str | None = None  # linux, windows or macos
    cases: tuple[str, ...] = ()  # ids, with parameters


def diagnose(history: History, verdict: Verdict, start: datetime | None = None) -> Diagnosis:
    """Summarise the failures and reruns from `start` on."""
    sightings = [s for s in _grounds(verdict) if not start or began(s.origin) >= start]
    if not sightings:
        return Diagnosis()
    failed, passed = _outcomes(history, verdict, sightings, start)
    repeats = [
        batch
        for batch in history.repeats_of(verdict.test)
        if batch.trust is not Trust.FORK and (not start or batch.finished_at >= start)
    ]
    bisected = next((r for r in reversed(repeats) if r.polluters or r.cumulative), None)
    onset = _onset(verdict, failed, passed)
    # Runs from before it began would make whatever is new look guilty.
    since = [o for o in passed if not onset or began(o) >= began(onset.first_bad)]
    return Diagnosis(
        kind=Counter(s.failure.kind for s in reversed(sightings)).most_common(1)[0][0],
        where=(*places(failed, since), *_parameter(sightings, len(failed) + len(since))),
        is_partial=len(failed)
        < len({s.origin.identity for s in sightings if s.role is not Role.RERUN}),
        onset=onset,
        seeding=_seeding(repeats),
        alone=_alone(repeats, len(failed), len(failed) + len(since)),
        polluters=bisected.polluters if bisected else (),
        cumulative=bool(bisected and bisected.cumulative),
        tolerance=tolerance_of(sighting.failure for sighting in sightings),
        fallout=max(_fallout(history, sighting) for sighting in sightings),
    )


def scope(history: History, verdict: Verdict) -> SkipScope:
    """Return the platform or cases that a skip can be limited to. Empty if it must cover all."""
    sightings = _grounds(verdict)
    failed, passed = _outcomes(history, verdict, sightings)
    platforms = {platform_of(sighting.origin) for sighting in sightings}
    platform = platforms.pop() if len(platforms) == 1 else None
    if platform:
        others = Counter(platform_of(origin) for origin in passed)
        here = len(failed) + others.pop(platform, 0)
        del others[None]
        if fisher_tail(len(failed), here, 0, others.total()) * (len(others) + 1) > _SCOPE_RISK:
            platform = None
    return SkipScope(platform=platform, cases=_only_cases(sightings, _SCOPE_RISK))


def _grounds(verdict: Verdict) -> list[Sighting]:
    if verdict.breakage:
        start = began(verdict.breakage.first_bad)
        steady = (s for s in verdict.sightings if s.role in (Role.STEADY, Role.OPEN))
        return [s for s in steady if s.origin.trust is Trust.DEFAULT and began(s.origin) >= start]
    return [s for s in verdict.sightings if s.role is Role.RERUN or counts_against(s)]


def _outcomes(
    history: History, verdict: Verdict, sightings: Sequence[Sighting], since: datetime | None = None
) -> tuple[list[Origin], list[Origin]]:
    """Return the recent CI runs in which the test failed, and those in which it passed."""
    failed = {s.origin.identity: s.origin for s in sightings if s.role is not Role.RERUN}
    forks_count = any(origin.trust is Trust.FORK for origin in failed.values())
    start = None if verdict.breakage else history.index.window(verdict.test, since)
    ran = [
        record
        for suite, records in history.index.suites_with(verdict.test)
        if suite.trust is Trust.DEFAULT
        or (not verdict.breakage and (forks_count or suite.trust is Trust.BRANCH))
        for record in records[first_since(records, start) :][-_RECENT_RUNS:]
    ]
    recent = sorted(ran, key=place_of)[-_RECENT_RUNS:]
    return (
        [_unsharded(record) for record in recent if record.origin.identity in failed],
        [
            origin
            for record in recent
            if verdict.test not in record.failures
            for origin in [_unsharded(record)] * record.weight
        ],
    )


def _unsharded(record: Record) -> Origin:
    """Return the run's origin, with the shard's number taken out of the job's name."""
    origin = record.origin
    return origin if origin.job == record.setting else replace(origin, job=record.setting)


def _onset(verdict: Verdict, failed: Sequence[Origin], passed: Sequence[Origin]) -> Onset | None:
    breakage = verdict.breakage
    on_default = [origin for origin in failed if origin.trust is Trust.DEFAULT]
    if not breakage and not on_default:
        return None
    first = breakage.first_bad if breakage else on_default[0]
    start, jobs = began(first if breakage else failed[0]), {origin.job for origin in failed}
    earlier = [origin for origin in passed if origin.job in jobs and began(origin) < start]
    line = [
        o for o in earlier if o.job == (on_default or [first])[0].job and o.trust is Trust.DEFAULT
    ]
    good = breakage.last_good if breakage else next(reversed(line), None)
    if good is None:
        return None
    if not breakage:
        # The chance that every failure falls this late, if the rate never changed.
        later = len(failed) + sum(origin.job in jobs for origin in passed) - len(earlier)
        if len(failed) < 3 or fisher_tail(len(failed), later, 0, len(earlier)) * len(failed) > RISK:
            return None
        # A flake passes for a while after its cause lands; three times its usual gap covers 95%.
        good = line[-min(len(line), ceil(3 * later / len(failed)))]
    changes = tuple(
        EnvChange(name, good.env.get(name), first.env.get(name))
        for name in sorted({*good.env, *first.env})
        if good.env and first.env and good.env.get(name) != first.env.get(name)
    )
    return Onset(
        last_good=good,
        first_bad=first,
        passes_before=len(line),
        changes=changes,
        exact=breakage is not None,
    )


def _only_cases(sightings: Sequence[Sighting], risk: float) -> tuple[str, ...]:
    """Return the parameter cases that failed, unless chance could have spared the others."""
    cases = {s.failure.case.rpartition("::")[2]: s.failure.case for s in sightings}
    if not cases or any(without_case(case) == case for case in cases.values()):
        return ()
    total = max(sighting.failure.cases for sighting in sightings) or len(cases) + 1
    runs = len({sighting.origin.identity for sighting in sightings})
    if len(cases) >= total:
        return ()
    log_chance = log(comb(total, len(cases))) + max(runs, len(cases)) * log(len(cases) / total)
    return tuple(sorted(cases.values())) if runs > 1 and log_chance < log(risk) else ()


def _parameter(sightings: Sequence[Sighting], runs: int) -> list[Where]:
    """Return the one case that fails, if any. Every case is taken to have run in every run."""
    in_ci = [sighting for sighting in sightings if sighting.role is not Role.RERUN]
    cases, failed = _only_cases(in_ci, RISK), len({sighting.origin.identity for sighting in in_ci})
    if len(cases) != 1:
        return []
    runs = max(runs, failed)
    return [
        Where(
            facet="parameter",
            value=parameter_of(cases[0]),
            failed=failed,
            runs=runs,
            failed_elsewhere=0,
            runs_elsewhere=runs,
        )
    ]


def _seeding(repeats: Sequence[Repeats]) -> SeedEffect | None:
    for batch in reversed(repeats):
        for seeds, failed, runs in batch.replays:
            if 0 < failed < runs:
                return SeedEffect(decides=False, seeds=seeds, failed=failed, runs=runs)
        alike = [r for r in repeats if (r.commit, r.company) == (batch.commit, batch.company)]
        fresh = sum(r.failed for r in alike), sum(r.runs for r in alike)
        sure = [(seeds, runs) for seeds, failed, runs in batch.replays if failed == runs > 1]
        times = sum(runs for _, runs in sure)
        if sure and fisher_tail(times, times, *fresh) < RISK:
            seeds, runs = sure[0]
            return SeedEffect(decides=True, seeds=seeds, failed=runs, runs=runs)
        for seeds, failed, runs in batch.replays:
            if failed == 0 < runs and batch.failed:
                return SeedEffect(decides=False, seeds=seeds, failed=failed, runs=runs)
    return None


def _alone(repeats: Sequence[Repeats], failed_in_ci: int, runs_in_ci: int) -> Alone | None:
    alone = [batch for batch in repeats if batch.company == "alone"]
    failed, runs = sum(batch.failed for batch in alone), sum(batch.runs for batch in alone)
    if failed:
        return Alone(passes=False, failed=failed, runs=runs)
    if any(times for batch in alone for _, times, _ in batch.replays):
        return None
    others = [batch for batch in repeats if batch.company != "alone"]
    together = (
        failed_in_ci + sum(batch.failed for batch in others),
        runs_in_ci + sum(batch.runs for batch in others),
    )
    if runs and fisher_tail(*together, 0, runs) < _ALONE_RISK:
        return Alone(passes=True, failed=0, runs=runs)
    return None


def _fallout(history: History, sighting: Sighting) -> int:
    record = history.index.records.get(sighting.origin.identity)
    blamed = record.spread.blamed_on.values() if record else ()
    return sum(head == sighting.failure.test for head in blamed)
