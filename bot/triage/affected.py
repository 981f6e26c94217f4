"""Find the tests whose verdict a new run can change, so that only those are judged again."""

from collections.abc import Iterable, Iterator
from itertools import islice, product, takewhile

from bot.triage.deaths import deaths_near
from bot.triage.incidents import at_same_time, cause_of
from bot.triage.index import NEAR, Index, after, before
from bot.triage.records import Record
from bot.triage.successors import successors

_MOST_NEIGHBOURS = 20


def affected_tests(index: Index, record: Record, greens: int) -> set[str]:
    """Return those tests. `greens` is the number of passes that ends a breakage."""
    if record.origin.cancelled:
        return set()
    tests = {test for other in _related(index, record) for test in other.accused}
    tests.update(other.victim for other in deaths_near(index, record) if other.victim)
    if record.on_default:
        line = index.default[record.setting]
        for side in (before, after):
            for test in _candidates(index, record, side(line, record), greens) - tests:
                if _is_pending(index, test, record, side(line, record), greens):
                    tests.add(test)
        tests.update(_failing_in_replaced_settings(index, record, greens))
    return tests


def _related(index: Index, record: Record) -> Iterator[Record]:
    """Yield the runs whose failures this run may explain."""
    setting = record.setting
    yield from (other for other in index.same_code(record) if other.setting == setting)
    if not record.on_default:
        yield from islice(before(index.default[setting], record), 1)
        for side, line in product(
            (before, after), (index.change[record.change], index.proposed[setting])
        ):
            near = takewhile(lambda r: abs(r.began - record.began) < NEAR, side(line, record))
            yield from islice((r for r in near if r.setting == setting), _MOST_NEIGHBOURS)
    elif cause_of(record):
        for line in (*index.default.lists.values(), *index.proposed.lists.values()):
            yield from at_same_time(line, record)


def _failing_in_replaced_settings(index: Index, record: Record, greens: int) -> Iterator[str]:
    """Yield tests that were failing in a setting which this run's setting has replaced."""
    for setting, line in index.default.lists.items():
        if line[-1].began < record.began:
            last = line[-greens * max(1, len(line[-1].beside)) :]
            tests = {test for other in last if other.failures for test in other.accused}
            if tests and record.setting in successors(index, setting):
                yield from tests


def _candidates(index: Index, record: Record, line: Iterable[Record], greens: int) -> set[str]:
    """Return tests that have failed before, and did not pass in all of the nearest runs."""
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
    """Return whether this run is the first pass next to a failure, or helps end a breakage."""
    failing = (r for side in (before, after) for r in side(index.accused[test], record))
    failed = next((r for r in failing if r.on_default and r.setting == record.setting), None)
    if failed is None or not record.passed(test, failed):
        return False
    outcomes = (r.failed(test) for r in line if r.failed(test) or r.passed(test, failed))
    for passes, failure in enumerate(islice(outcomes, greens)):
        if failure:
            # A failure that stands by itself was explained by the first pass.
            return passes == 0 or any(islice(outcomes, greens))
    return False
