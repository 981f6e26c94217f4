"""Find passes of the same code, in the same setting, before or after a failure."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice, takewhile

from bot.triage.index import NEAR, Index, after, before, between
from bot.triage.records import Record, same_versions

NIGHT = timedelta(hours=12)


def nearest(test: str, records: Iterable[Record], failed: Record) -> list[Record]:
    """Return the first of `records` in which the test passed or failed, if within a week."""
    near = takewhile(lambda r: abs(r.began - failed.began) < NEAR, records)
    return list(islice((r for r in near if r.failed(test) or r.passed(test, failed)), 1))


def passed_on_retry(index: Index, test: str, record: Record) -> bool:
    """Return whether a re-run passed or, off the default branch, any later run of the code."""
    return any(
        other.is_attempt_of(record)
        or (not record.on_default and same_versions(other.origin, record.origin))
        for other in _passes(index, test, record)
        if other.place > record.place
    )


def was_retried(index: Index, test: str, record: Record) -> bool:
    """Return whether a retry passed: one inside the run, or a later attempt of the same CI run."""
    passes = _passes(index, test, record)
    return any(other.is_attempt_of(record) and other.place >= record.place for other in passes)


def passed_anew(index: Index, test: str, record: Record) -> bool:
    """Return whether a later run passed with the same code and recorded settings."""
    passes = _passes(index, test, record)
    return any(r.place > record.place and r.origin.env == record.origin.env for r in passes)


def lapsed(index: Index, test: str, record: Record) -> bool:
    """Return whether the same code passed and then failed, and the next run did not fail too."""
    passes = _passes(index, test, record)
    lines = [after(index.default[record.setting], record)]
    if not any(r.is_attempt_of(record) and r.origin.env == record.origin.env for r in passes):
        if record.on_default or not any(_ran_alongside(other, record) for other in passes):
            return False
        # So does a fault that only one event meets, such as the merge queue's.
        for side in (before, after):
            line = side(index.proposed[record.setting], record)
            lines.append(r for r in line if r.origin.event == record.origin.event)
    others = ((r for r in line if not r.is_attempt_of(record)) for line in lines)
    return not any(r.failed(test) for line in others for r in nearest(test, line, record))


def passed_on_a_newer_base(index: Index, test: str, record: Record) -> bool:
    """Return whether the same head passed on a newer base, and its first base was not broken."""
    origin = record.origin
    if not (origin.head_tree and origin.base):
        return False
    later = [
        other
        for other in after(index.change[record.change], record)
        if other.origin.head_tree == origin.head_tree and _is_comparable(index, test, other, record)
    ]
    if not any(other.passed(test, record) for other in nearest(test, later, record)):
        return False
    bases = (base for base in index.commit[origin.base] if base.setting == record.setting)
    if any(base.passed(test, record) for base in bases):
        return True
    line = index.default[record.setting]
    around = [r for side in (before, after) for r in nearest(test, side(line, record), record)]
    # In the merge queue, the base may be another pull request, which never landed.
    return not origin.in_queue and [r.passed(test, record) for r in around] == [True, True]


def _ran_alongside(other: Record, record: Record) -> bool:
    is_near = other.change == record.change and abs(other.began - record.began) < NIGHT
    return is_near and same_versions(other.origin, record.origin)


def _passes(index: Index, test: str, record: Record) -> list[Record]:
    origin = record.origin
    return [
        other
        for other in index.same_code(record)
        if other.setting == record.setting
        # Where the merge commit is not known, one commit stands for a merge onto any base.
        and (origin.tree or not origin.base or other.origin.base in ("", origin.base))
        and other.passed(test, record)
        and _is_comparable(index, test, other, record)
    ]


def _is_comparable(index: Index, test: str, other: Record, failed: Record) -> bool:
    if other.setting != failed.setting or (failed.on_default and not other.on_default):
        return False
    if failed.trusted and not other.trusted:
        return False
    if not failed.lacks_secrets or other.lacks_secrets or other.is_attempt_of(failed):
        return True
    # A test that needs a secret fails for every fork, and passes once the change is merged.
    near = between(index.proposed[failed.setting], failed.began - NEAR, failed.began + NEAR)
    return any(run.lacks_secrets and run.passed(test, failed) for run in near)
