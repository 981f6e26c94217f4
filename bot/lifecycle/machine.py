"""A test's state machine, as one table. docs/lifecycle.md draws it.

An event that a state's row does not list leaves the state unchanged. Whether an issue or a pull
request should be open is derived from the standing, so transitions have no side effects.
"""

from dataclasses import replace
from datetime import datetime

from bot.model.standing import Event as E
from bot.model.standing import Offer, Standing
from bot.model.standing import State as S

_UNTRACKED = {
    E.FLAKED: S.FLAKY,
    E.BROKE: S.BROKEN,
    E.TRACKED: S.FLAKY,
    E.SKIP_ASKED: S.DISABLING,
    E.DISMISSED: S.IGNORED,
}
_HELD = {E.FLAKED_EARLIER: S.FLAKY, E.FLAKED_RARELY: S.FLAKY, E.BROKE_EARLIER: S.BROKEN}
_ENDS = {E.DISMISSED: S.IGNORED, E.DELETED: S.GONE}
_RUNNING = {E.MARKED: S.DISABLED, E.CLOSED: S.FIXED, **_ENDS}

TABLE: dict[S, dict[E, S]] = {
    S.HEALTHY: {E.SUSPECTED: S.SUSPECT, **_HELD, **_UNTRACKED},
    S.SUSPECT: {E.CLEARED: S.HEALTHY, **_HELD, **_UNTRACKED},
    S.FLAKY: {
        E.FLAKED_OFTEN: S.DISABLING,
        E.SKIP_ASKED: S.DISABLING,
        E.BROKE: S.BROKEN,
        E.FIX_NAMED: S.WATCHING,
        E.STAYED_GREEN: S.FIXED,
        E.NOT_TO_BLAME: S.HEALTHY,
        **_RUNNING,
    },
    S.DISABLING: {
        E.SKIP_DECLINED: S.FLAKY,
        E.SKIP_FORBIDDEN: S.FLAKY,
        E.SKIP_REPLACED: S.FLAKY,
        E.CANNOT_EDIT: S.FLAKY,
        E.UNSKIP_ASKED: S.FLAKY,
        E.ISSUE_DELETED: S.FLAKY,
        E.BROKE: S.BROKEN,
        E.FIX_NAMED: S.WATCHING,
        E.STAYED_GREEN: S.FIXED,
        E.NOT_TO_BLAME: S.HEALTHY,
        **_RUNNING,
    },
    S.DISABLED: {
        E.STREAK_DONE: S.ENABLING,
        E.UNSKIP_ASKED: S.ENABLING,
        E.UNMARKED: S.WATCHING,
        **_ENDS,
    },
    S.ENABLING: {
        E.UNMARKED: S.WATCHING,
        E.PROBE_FAILED: S.DISABLED,
        E.UNSKIP_DECLINED: S.DISABLED,
        E.CANNOT_EDIT: S.DISABLED,
        E.SKIP_ASKED: S.DISABLED,
        **_ENDS,
    },
    S.WATCHING: {
        E.STAYED_GREEN: S.FIXED,
        E.FLAKED: S.FLAKY,
        E.BROKE: S.BROKEN,
        E.SKIP_ASKED: S.DISABLING,
        **_RUNNING,
    },
    S.FIXED: {E.MARKED: S.DISABLED, E.FLAKED_RARELY: S.FLAKY, **_UNTRACKED},
    S.BROKEN: {E.MENDED: S.FIXED, E.SKIP_ASKED: S.DISABLING, **_RUNNING},
    S.IGNORED: {
        E.TRACKED: S.FLAKY,
        E.SKIP_ASKED: S.DISABLING,
        E.UNSKIP_ASKED: S.ENABLING,
        E.UNLISTED: S.FLAKY,
    },
    S.GONE: {E.RESTORED: S.FLAKY, E.TRACKED: S.FLAKY, E.DISMISSED: S.IGNORED},
}

OPEN = frozenset({S.FLAKY, S.DISABLING, S.DISABLED, S.ENABLING, S.WATCHING, S.BROKEN})
UNFIXED = OPEN - {S.WATCHING}
SKIPPED = frozenset({S.DISABLED, S.ENABLING})


def wants_open_issue(standing: Standing) -> bool:
    return standing.state in OPEN and not (standing.closed or standing.held)


def is_tracked(standing: Standing) -> bool:
    """Return whether the bot has acted on the test, and not only judged it."""
    return standing.state not in (S.HEALTHY, S.SUSPECT) and not standing.held


def step(standing: Standing, event: E, now: datetime, commit: str | None = None) -> Standing:
    """Return the standing after `event`. `commit` is the fix, where the event names one."""
    if standing.held and event != E.STAYED_GREEN:
        return _step_held(standing, event, now)
    state = _next_state(standing, event)
    after = _noted(standing, event, state, now, commit)
    after = after if after.closed else replace(after, deleted_at=None)
    if state not in OPEN or after.cutoff != standing.cutoff:  # it is fixed, or no longer followed
        after = replace(after, offer=None)
    return after if state == standing.state else replace(after, state=state, since=now)


def _step_held(standing: Standing, event: E, now: datetime) -> Standing:
    """Move a held test as if it were healthy, since it has no issue yet."""
    if event != E.CLEARED and event not in TABLE[S.HEALTHY]:
        return standing
    healthy = replace(standing, state=S.HEALTHY, flaky=False, held=False, rare=False)
    after = replace(step(healthy, event, now), since=now)
    return standing if after.held and after.state == standing.state else after


def _next_state(standing: Standing, event: E) -> S:
    state = TABLE[standing.state].get(event, standing.state)
    if state == standing.state or _overruled(standing, event):
        return standing.state
    if event == E.MENDED and standing.flaky:
        return S.FLAKY
    if standing.state == S.DISABLING and state == S.FLAKY and not standing.flaky:
        return S.BROKEN
    if event in (E.RESTORED, E.UNLISTED) and not (standing.flaky or standing.marked):
        return S.FIXED  # if it is still broken, its next runs will say so
    if state == S.WATCHING and standing.closed:
        return S.FIXED
    if standing.marked and event != E.UNMARKED and state in OPEN - SKIPPED:
        return S.DISABLED
    return state


def _overruled(standing: Standing, event: E) -> bool:
    """Return whether the standing blocks `event`, as a person's decision does."""
    match event:
        case E.FLAKED_OFTEN:
            return standing.keep_enabled
        case E.STREAK_DONE:
            return standing.keep_disabled
        case E.NOT_TO_BLAME:
            return standing.asked or standing.tracked_at is not None
        case E.STAYED_GREEN if standing.rare:
            return True
        case E.BROKE | E.PROBE_FAILED | E.STAYED_GREEN | E.SKIP_FORBIDDEN | E.SKIP_REPLACED:
            return standing.asked
        case E.UNSKIP_ASKED:
            return standing.state == S.IGNORED and not standing.marked
    return False


def _noted(old: Standing, event: E, state: S, now: datetime, commit: str | None) -> Standing:
    """Return the standing with the fields other than the state updated for `event`."""
    moved = state != old.state
    asks = (event, state) in ((E.SKIP_ASKED, S.DISABLING), (E.UNSKIP_ASKED, S.ENABLING))
    new = replace(old, asked=asks or (old.asked and not moved))
    match event:
        case E.FLAKED | E.BROKE | E.RESTORED if moved:
            relapsed = event == E.FLAKED and old.flaky
            flaky = event == E.FLAKED or (old.flaky and old.state != S.FIXED)
            return replace(new, flaky=flaky, closed=False, relapses=old.relapses + relapsed)
        case E.FLAKED | E.BROKE if old.deleted_at and not old.marked:
            return replace(new, closed=False)
        case E.FLAKED_EARLIER | E.FLAKED_RARELY | E.BROKE_EARLIER if moved:
            rare = event == E.FLAKED_RARELY
            return replace(new, held=True, flaky=state == S.FLAKY, rare=rare, closed=False)
        case E.NOT_TO_BLAME if moved:
            return replace(new, flaky=False, closed=False)
        case E.ISSUE_DELETED if wants_open_issue(old):
            return replace(new, closed=True, deleted_at=now)
        case E.PROBE_FAILED if state == S.DISABLED:
            return replace(new, closed=False)
        case E.STAYED_GREEN if moved:
            fix = old.fix if old.state == S.WATCHING else commit
            return replace(new, cutoff=now, fix=fix, held=False)
        case E.MARKED if old.state not in (S.HEALTHY, S.SUSPECT, S.GONE):
            return replace(new, marked=True)
        case E.UNMARKED | E.DELETED if old.marked:
            new = replace(new, marked=False, keep_disabled=False)
            return replace(new, fix=commit, cutoff=now) if event == E.UNMARKED else new
        case E.CLOSED if old.state in OPEN and not old.closed:
            return replace(new, closed=True, fix=commit, cutoff=now, keep_disabled=False)
        case E.FIX_NAMED if state in OPEN | {S.FIXED}:
            return replace(new, fix=commit, cutoff=now, keep_disabled=False)
        case E.TRACKED:
            was_broken = old.state in OPEN and not old.flaky
            tracked_at = old.tracked_at if wants_open_issue(old) else now
            return replace(new, closed=False, flaky=not was_broken, tracked_at=tracked_at)
        case E.SKIP_ASKED:
            untracked = old.state not in OPEN and state in OPEN
            new = replace(new, closed=False, keep_enabled=False, flaky=old.flaky or untracked)
            return replace(new, keep_disabled=old.keep_disabled or old.state == S.ENABLING)
        case E.UNSKIP_ASKED if moved:
            return replace(new, keep_disabled=False, keep_enabled=old.state == S.DISABLING)
        case E.SKIP_DECLINED | E.CANNOT_EDIT if old.state == S.DISABLING:
            return replace(new, keep_enabled=True)
        case E.UNSKIP_DECLINED | E.CANNOT_EDIT if old.state == S.ENABLING:
            return replace(new, keep_disabled=True)
        case E.FIX_PROVEN:
            since = old.offer.since if old.offer else now
            return replace(new, offer=Offer(since=since, proven_at=now))
        case E.FIX_DECLINED | E.FIX_DROPPED:
            return replace(new, offer=None)
    return new
