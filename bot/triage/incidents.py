"""Outages and dying suites: one incident a cause, however many runs and tests it hit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import islice

from bot.config.triage import Triage
from bot.model.results import Ending
from bot.model.verdicts import Incident
from bot.triage.deaths import suite_is_dying
from bot.triage.fallout import OWN_CHECKS, SURROUNDINGS
from bot.triage.index import NEAR, Index, after, between
from bot.triage.records import Record
from bot.triage.signatures import BLANK, signature
from bot.triage.successors import successors

_SAME_TIME = timedelta(hours=6)
_LOST_JOBS = 3  # a runner that is lost now and then is not worth an issue


def incidents_in(index: Index, policy: Triage) -> list[Incident]:
    found = [*_outages(index, policy), *_dying_suites(index, policy)]
    return sorted(found, key=lambda incident: (incident.runs[0].finished_at, incident.key))


def may_change(index: Index, incidents: Sequence[Incident], record: Record) -> bool:
    """Whether the incidents need working out again, now that this run has been added."""
    if any(not incident.over_at or incident.over_at >= record.began for incident in incidents):
        return True
    return any(cause_of(r) or r.death for r in index.same_code(record))


def cause_of(record: Record) -> str | None:
    """The signature of the mass failure or infrastructure error that hit this run."""
    if record.spread.outage:
        return record.spread.outage.signature
    if record.run.trouble_kind in SURROUNDINGS and not record.run.failures:
        return signature(record.run.trouble)
    return None


def is_outage(index: Index, record: Record) -> bool:
    """A pull request can break a hundred tests by itself, so there it takes more to say so."""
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
    """Whether the test failed with the error of an outage that hit another run at the time."""
    failure = record.failures[test][0]
    if failure.kind in OWN_CHECKS or failure.signature == BLANK or test == record.spread.first_hit:
        return False
    hit = (other for other in at_same_time(index.troubled[None], record) if other.on_default)
    return any(cause_of(other) == failure.signature for other in hit)


def at_same_time(records: Sequence[Record], record: Record) -> Sequence[Record]:
    return between(records, record.began - _SAME_TIME, record.began + _SAME_TIME)


def _hit_with(index: Index, record: Record) -> list[Record]:
    cause, near = cause_of(record), at_same_time(index.troubled[None], record)
    return [other for other in near if other.trusted and cause_of(other) == cause]


def _cleared_on_retry(index: Index, record: Record) -> bool:
    retries = after(index.same_code(record), record)
    return any(_same_job(retry, record) and _is_clean(retry) for retry in retries)


def _same_job(one: Record, other: Record) -> bool:
    return (one.setting, one.shard) == (other.setting, other.shard)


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


def _dying_suites(index: Index, policy: Triage) -> Iterator[Incident]:
    for (setting, ending), deaths in index.deaths.lists.items():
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
        # A suite that dies in one run of ten is not mended by three greens.
        runs = len(between(index.default[setting], hit[0].began, hit[-1].began))
        yield Incident(
            key=_key("dying-suite", f"{setting}\n{ending}"),
            kind="dying-suite",
            message=hit[-1].run.trouble or (failures[-1].message if failures else str(ending)),
            excerpt=failures[-1].excerpt if failures else "",
            runs=tuple(record.origin for record in hit),
            tests_hit=len({failure.test for failure in failures}),
            over_at=_over_at(index, hit, policy.mended_after * max(1, runs // (len(hit) - 1))),
        )


def _key(kind: str, cause: str) -> str:
    return f"{kind}-{sha256(cause.encode(errors='replace')).hexdigest()[:12]}"


def _over_at(index: Index, hit: Sequence[Record], greens: int) -> datetime | None:
    """When the job that was hit last, or its successor, had run cleanly often enough."""
    last = hit[-1]
    for setting in (last.setting, *successors(index, last.setting)):
        line = after(index.default[setting] or index.proposed[setting], last)
        own = (r for r in line if r.shard == last.shard or setting != last.setting)
        if enough := next(
            islice((r for r in own if r.trusted and _is_clean(r)), greens - 1, None), None
        ):
            return enough.origin.finished_at
    return None
