"""Find outages, shared causes and dying suites: one incident for each, however often it recurs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import islice

from bot.config.triage import Triage
from bot.model.results import Ending
from bot.model.verdicts import Incident, Role, Sighting
from bot.triage.deaths import suite_is_dying
from bot.triage.error_sources import Source
from bot.triage.fallout import OWN_CHECKS, SURROUNDINGS
from bot.triage.index import NEAR, Index, after, between
from bot.triage.records import Record, began
from bot.triage.shared_causes import FEWEST_TESTS, SharedCauses, came_and_went
from bot.triage.signatures import BLANK, signature
from bot.triage.successors import successors

SAME_TIME = timedelta(hours=6)
_QUIET = timedelta(days=14)  # the least that a shared cause must stay away
_LOST_JOBS = 3  # a runner that is lost now and then is not worth an issue


def incidents_in(index: Index, causes: SharedCauses, policy: Triage) -> list[Incident]:
    outages = {incident.key: incident for incident in _outages(index, policy)}
    # An error that is an outage in some runs and strikes a few tests in others has one issue.
    shared = {incident.key: incident for incident in _shared_causes(index, causes, policy)}
    for key in outages.keys() & shared.keys():
        shared[key] = _joined(shared[key], outages[key])
    found = [*(outages | shared).values(), *_dying_suites(index, policy)]
    return sorted(found, key=lambda incident: (incident.runs[0].finished_at, incident.key))


def may_change(index: Index, incidents: Sequence[Incident], record: Record) -> bool:
    """Return whether the incidents must be recomputed now that this run has been added."""
    if any(not incident.over_at or incident.over_at >= record.began for incident in incidents):
        return True
    return any(cause_of(r) or r.death for r in index.same_code(record))


def cause_of(record: Record) -> str | None:
    """Return the signature of the mass failure or infrastructure error in this run, if any."""
    if record.spread.outage:
        return record.spread.outage.signature
    if record.run.trouble_kind in SURROUNDINGS and not record.run.failures:
        return signature(record.run.trouble)
    return None


def is_outage(index: Index, record: Record) -> bool:
    """Return whether an outage hit the run. On a pull request, another run must confirm it."""
    if cause_of(record) is None:
        return False
    if record.on_default:
        return True
    if _met_a_breakage(index, record):
        return False
    if _cleared_on_retry(index, record):
        return True
    return any(r.on_default or r.change != record.change for r in _hit_with(index, record))


def _met_a_breakage(index: Index, record: Record) -> bool:
    near = between(index.masses[None], record.began - NEAR, record.began + NEAR)
    return any(r.spread.broke and r.mass and r.mass.signature == cause_of(record) for r in near)


def shares_outage(index: Index, record: Record, test: str) -> bool:
    """Return whether the test failed with the error of an outage in a run at the same time."""
    failure = record.failures[test][0]
    if failure.kind in OWN_CHECKS or failure.signature == BLANK or test == record.spread.first_hit:
        return False
    hit = (other for other in at_same_time(index.troubled[None], record) if other.on_default)
    return any(cause_of(other) == failure.signature for other in hit)


def at_same_time(records: Sequence[Record], record: Record) -> Sequence[Record]:
    return between(records, record.began - SAME_TIME, record.began + SAME_TIME)


def _hit_with(index: Index, record: Record) -> list[Record]:
    cause, near = cause_of(record), at_same_time(index.troubled[None], record)
    return [other for other in near if other.trusted and cause_of(other) == cause]


def _cleared_on_retry(index: Index, record: Record) -> bool:
    retries = after(index.same_code(record), record)
    return any(_same_job(retry, record) and _is_clean(retry) for retry in retries)


def _same_job(first: Record, other: Record) -> bool:
    return (first.setting, first.shard) == (other.setting, other.shard)


def _is_clean(record: Record) -> bool:
    run = record.run
    tested = bool(run.ran or run.unnamed_passes) or record.origin.red is False
    return tested and run.ending is Ending.FINISHED and not (record.spread.outage or run.trouble)


def _outages(index: Index, policy: Triage) -> Iterator[Incident]:
    by_cause = defaultdict(list)
    for record in index.troubled[None]:
        if record.trusted and (cause := cause_of(record)):
            by_cause[cause].append(record)
    for cause, records in by_cause.items():
        hit = [record for record in records if is_outage(index, record)]
        sample = next((record.spread.outage for record in hit if record.spread.outage), None)
        if sample or any(len(_hit_with(index, record)) >= _LOST_JOBS for record in hit):
            yield Incident(
                key=_key("outage", cause),
                kind="outage",
                message=sample.message if sample else hit[0].run.trouble,
                excerpt=sample.excerpt if sample else "",
                runs=tuple(record.origin for record in hit),
                tests_hit=len(set().union(*(record.spread.excused for record in hit))),
                over_at=_over_at(index, hit, policy.mended_after),
            )


def _shared_causes(index: Index, causes: SharedCauses, policy: Triage) -> Iterator[Incident]:
    by_error: dict[str, list[tuple[Record, Source]]] = defaultdict(list)
    for source, cause in sorted(causes.shared().items()):
        hit = [r for r in causes.strikes(source) if not cause.owners.issuperset(r.struck[source])]
        if not cause.wanders:  # tests that fail together from one commit on are a breakage
            hit = [r for r in hit if came_and_went(index, r, r.struck[source][0])]
            crowded = {r.origin.identity[:2] for r in hit if len(r.struck[source]) >= FEWEST_TESTS}
            if not crowded or len({r.origin.identity[:2] for r in hit}) < 2:
                continue
        for record in hit:
            by_error[source.signature].append((record, source))
    for error, strikes in by_error.items():
        strikes.sort(key=lambda strike: strike[0].place)
        hit = list(dict.fromkeys(record for record, _ in strikes))
        struck = [
            Sighting(record.origin, record.failures[test][0], Role.SHARED)
            for record, source in strikes
            for test in record.struck[source]
        ]
        # Where it struck many tests at once, the first of them is the nearest to the cause.
        worst, source = max(reversed(strikes), key=lambda strike: len(strike[0].struck[strike[1]]))
        sample = worst.failures[worst.struck[source][0]][0]
        usual_gap = (hit[-1].began - hit[0].began) / max(1, len(hit) - 1)
        yield Incident(
            key=_key("outage", error),
            kind="shared-cause",
            message=sample.message,
            excerpt=sample.excerpt,
            runs=tuple(record.origin for record in hit),
            tests_hit=len({sighting.failure.test for sighting in struck}),
            struck=tuple(struck),
            place=source.place,
            owners=tuple(sorted(causes.shared()[source].owners)),
            over_at=_over_at(index, hit, policy.mended_after, max(_QUIET, 3 * usual_gap)),
        )


def _joined(shared: Incident, outage: Incident) -> Incident:
    runs = {origin.identity: origin for origin in (*shared.runs, *outage.runs)}
    return replace(
        shared,
        runs=tuple(sorted(runs.values(), key=lambda origin: (began(origin), origin.identity))),
        tests_hit=max(shared.tests_hit, outage.tests_hit),
        over_at=shared.over_at and outage.over_at and max(shared.over_at, outage.over_at),
    )


def _dying_suites(index: Index, policy: Triage) -> Iterator[Incident]:
    for ending, deaths in index.deaths.lists.items():
        hit = [
            record
            for record in deaths
            if record.victim not in record.spread.excused
            and not cause_of(record)
            and suite_is_dying(index, record, record.victim)
        ]
        if len(hit) < 2:
            continue
        failures = [record.failures[record.victim][-1] for record in hit if record.victim]
        # A suite that dies in one run of ten is not shown to be fixed by three greens.
        runs = len(between(index.default[hit[-1].setting], hit[0].began, hit[-1].began))
        yield Incident(
            key=_key("dying-suite", ending),
            kind="dying-suite",
            message=hit[-1].run.trouble or (failures[-1].message if failures else str(ending)),
            excerpt=failures[-1].excerpt if failures else "",
            runs=tuple(record.origin for record in hit),
            tests_hit=len({failure.test for failure in failures}),
            over_at=_over_at(index, hit, policy.mended_after * max(1, runs // (len(hit) - 1))),
        )


def _key(kind: str, cause: str) -> str:
    return f"{kind}-{sha256(cause.encode(errors='replace')).hexdigest()[:12]}"


def _over_at(
    index: Index, hit: Sequence[Record], greens: int, quiet: timedelta = timedelta()
) -> datetime | None:
    """Return when the job that was hit last, or its successor, had run cleanly for long enough."""
    last = hit[-1]
    for setting in (last.setting, *successors(index, last.setting)):
        line = after(index.default[setting] or index.proposed[setting], last)
        own = (r for r in line if r.shard == last.shard or setting != last.setting)
        clean = islice((r for r in own if r.trusted and _is_clean(r)), greens - 1, None)
        if enough := next((r for r in clean if r.began >= last.began + quiet), None):
            return enough.origin.finished_at
    return None
