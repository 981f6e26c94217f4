"""Decide which failures count for a test in a given state, and when it has stayed green."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from bot.config.repository import Fixed
from bot.lifecycle.machine import OPEN, is_tracked
from bot.model.names import key_of, short_name, without_case
from bot.model.runs import Origin, Trust
from bot.model.standing import Event, FailureRecord, Standing, State
from bot.model.verdicts import Call, Sighting, Verdict

Contains = Callable[[Origin, str], bool]  # whether a run tested a commit that contains another

CHANCE = 0.05  # silence that is less likely than this at a test's rate means that it was fixed


def matches(test: str, patterns: Sequence[str]) -> bool:
    """Return whether one of the config's patterns names this test id, in any spelling."""
    spellings = {test, without_case(test), key_of(test), short_name(test), test.partition("::")[0]}
    return any(
        key_of(pattern) == key_of(test)
        or any(fnmatchcase(spelling, pattern) for spelling in spellings)
        or _matches_as_module(test, pattern)
        for pattern in patterns
    )


def _matches_as_module(test: str, pattern: str) -> bool:
    """Whether a pattern of paths names a test that JUnit XML spells as `tests.test_op::test_b`."""
    path, _, name = pattern.partition("::")
    if "/" in test.partition("::")[0] or not ("/" in path or re.search(r"\w\*?\.py\Z", path)):
        return False
    module = path.removesuffix(".py").replace("/", ".")
    if name or path.endswith(".py"):
        module += "." + (name.replace("::", ".") or "*")
    return fnmatchcase(key_of(test), module)


def is_known_flake(standing: Standing) -> bool:
    return standing.flaky and standing.state in {*OPEN, State.IGNORED}


def flakes_that_count(
    standing: Standing, record: FailureRecord, verdict: Verdict, contains: Contains
) -> list[Sighting]:
    """Return the flakes to act on. A new error needs a flaky verdict; a known one does not."""
    known = record.signatures if standing.flaky else ()
    # A flake with an open issue is still flaky after its earlier failures have been forgotten.
    is_flaky = verdict.call == Call.FLAKY or (
        known and verdict.call == Call.SUSPECT and standing.state in (State.FLAKY, State.DISABLING)
    )
    seen = [s for s in verdict.flakes if is_flaky or s.failure.signature in known]
    is_unfixed = is_tracked(standing) and standing.state not in (State.WATCHING, State.FIXED)
    if is_unfixed or not standing.cutoff:
        return seen
    fix = standing.fix
    return [
        sighting
        for sighting in seen
        if sighting.origin.trust != Trust.FORK
        and (contains(sighting.origin, fix) if fix else sighting.origin.trust == Trust.DEFAULT)
    ]


def events_of(standing: Standing, call: Call, flakes: Sequence[Sighting]) -> list[Event]:
    if call == Call.BROKEN:
        return [Event.BROKE]
    events = [Event.MENDED] if standing.state == State.BROKEN else []
    if flakes:
        return [*events, Event.FLAKED]
    return [*events, Event.SUSPECTED if call == Call.SUSPECT else Event.CLEARED]


def remembered(record: FailureRecord, failures: Sequence[Sighting]) -> FailureRecord:
    """Return the record with these failures' signatures, kinds and jobs. rates.py counts them."""
    times = [sighting.origin.finished_at for sighting in failures]
    signatures = [*record.signatures, *(sighting.failure.signature for sighting in failures)]
    return replace(
        record,
        signatures=tuple(dict.fromkeys(signatures))[-200:],
        kinds=tuple(dict.fromkeys([*record.kinds, *(str(s.failure.kind) for s in failures)])),
        jobs=tuple(dict.fromkeys([*record.jobs, *(s.origin.job for s in failures)])),
        last_failure=max(filter(None, [record.last_failure, *times]), default=None),
    )


def quiet_since(standing: Standing, record: FailureRecord) -> datetime | None:
    """Return when the wait for `fixed` began: the last failure, unskip, fix or reopening."""
    moments = (record.last_failure, standing.cutoff, standing.tracked_at)
    return max(filter(None, moments), default=standing.since)


def wait_for(standing: Standing, record: FailureRecord, policy: Fixed) -> list[tuple[int, int]]:
    """Return two (days, passes) pairs. Reaching either closes the issue."""
    longer = 1 + standing.relapses
    improbable, (failures, runs) = 0, record.while_flaking
    if standing.state != State.WATCHING and 0 < failures < runs:
        improbable = math.ceil(math.log(CHANCE) / math.log1p(-failures / runs))
    return [
        (policy.days * longer, max(policy.passes * longer, improbable)),
        (policy.slow_days * longer, max(policy.slow_passes * longer, improbable)),
    ]


def stayed_green(
    standing: Standing, record: FailureRecord, passes: int, policy: Fixed, now: datetime
) -> bool:
    since = quiet_since(standing, record)
    if since is None or standing.state not in OPEN or standing.marked:
        return False
    return any(
        now - since >= timedelta(days=days) and passes >= needed
        for days, needed in wait_for(standing, record, policy)
    )
