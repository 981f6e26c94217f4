"""Which tests' verdicts one more run can change."""

from collections.abc import Iterable, Iterator
from itertools import islice

from bot.triage.deaths import deaths_near
from bot.triage.incidents import at_same_time, cause_of
from bot.triage.index import Index, after, before
from bot.triage.records import Record


def affected_tests(index: Index, record: Record, greens: int) -> set[str]:
    if record.origin.cancelled:
        return set()
    tests = {test for other in _related(index, record) for test in other.accused}
    tests.update(other.victim for other in deaths_near(index, record) if other.victim)
    if record.on_default:
        line = index.default[record.origin.job]
        for side in (before, after):
            for test in _candidates(index, record, side(line, record), greens) - tests:
                if _is_pending(index, test, record, side(line, record), greens):
                    tests.add(test)
    return tests


def _related(index: Index, record: Record) -> Iterator[Record]:
    """The runs whose failures this one may explain."""
    job = record.origin.job
    yield from (other for other in index.commit[record.origin.commit] if other.origin.job == job)
    if not record.on_default:
        yield from islice(before(index.default[job], record), 1)
    elif cause_of(record):
        for line in (*index.default.lists.values(), *index.proposed.lists.values()):
            yield from at_same_time(line, record)


def _candidates(index: Index, record: Record, line: Iterable[Record], greens: int) -> set[str]:
    """The tests that have failed here some time, and did not pass in each of the nearest runs."""
    accused = index.accused.lists.keys()
    tests: set[str] = set()
    for other in islice(line, greens):
        if other.dots != record.dots:
            return set(accused)
        tests.update(other.failures)
        if other.run.ran is not record.run.ran:
            tests |= {t for t in accused if t in record.run.ran and t not in other.run.ran}
    return accused & tests


def _is_pending(
    index: Index, test: str, record: Record, line: Iterator[Record], greens: int
) -> bool:
    """Whether this run is the first pass beside a failure, or helps to end a breakage."""
    failing = (r for side in (before, after) for r in side(index.accused[test], record))
    failed = next((r for r in failing if r.on_default and r.origin.job == record.origin.job), None)
    if failed is None or not record.passed(test, failed):
        return False
    outcomes = (r.failed(test) for r in line if r.failed(test) or r.passed(test, failed))
    for passes, failure in enumerate(islice(outcomes, greens)):
        if failure:
            # A failure that stands by itself was settled by the first pass.
            return passes == 0 or any(islice(outcomes, greens))
    return False
