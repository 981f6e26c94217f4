"""Where one test is in its life."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class State(StrEnum):
    HEALTHY = "healthy"
    SUSPECT = "suspect"
    FLAKY = "flaky"
    DISABLING = "disabling"
    DISABLED = "disabled"
    ENABLING = "enabling"
    WATCHING = "watching"
    FIXED = "fixed"
    BROKEN = "broken"
    IGNORED = "ignored"
    GONE = "gone"


class Event(StrEnum):
    # What CI showed.
    SUSPECTED = "suspected"
    CLEARED = "cleared"
    FLAKED = "flaked"
    FLAKED_OFTEN = "flaked-often"
    BROKE = "broke"
    MENDED = "mended"
    STAYED_GREEN = "stayed-green"
    SKIP_FORBIDDEN = "skip-forbidden"  # the config no longer lets the bot skip it unasked
    # What probes showed.
    PROBE_FAILED = "probe-failed"
    STREAK_DONE = "streak-done"
    # What the default branch's source says.
    MARKED = "marked"
    UNMARKED = "unmarked"
    DELETED = "deleted"
    RESTORED = "restored"
    CANNOT_EDIT = "cannot-edit"
    # What people did.
    TRACKED = "tracked"  # `track`, or reopening the issue
    CLOSED = "closed"
    DISMISSED = "dismissed"  # `ignore`, or closing the issue as not planned
    UNLISTED = "unlisted"  # the config's `ignore` no longer names it
    FIX_NAMED = "fix-named"
    SKIP_ASKED = "skip-asked"
    UNSKIP_ASKED = "unskip-asked"
    SKIP_DECLINED = "skip-declined"
    UNSKIP_DECLINED = "unskip-declined"


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    state: State = State.HEALTHY
    since: datetime | None = None  # when it entered that state
    flaky: bool = False  # it has been called flaky, so a mended breakage is not the end
    marked: bool = False  # the default branch skips it
    closed: bool = False  # a person closed its issue, and nothing has proved them wrong
    asked: bool = False  # a person asked for the pull request that is due
    platform: str | None = None  # the only one that they asked to have it skipped on
    keep_enabled: bool = False  # propose no skip unasked
    keep_disabled: bool = False  # propose no unskip unasked
    relapses: int = 0
    fix: str | None = None  # only failures at commits that contain this one count
    cutoff: datetime | None = None  # only runs that started after this count
    tracked_at: datetime | None = None  # when a person last reopened or asked for its issue


@dataclass(frozen=True, slots=True, kw_only=True)
class FailureRecord:
    """What is remembered of a test's failures, for longer than the history is."""

    signatures: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()  # where it flaked
    failures: int = 0  # of `runs`, in those jobs, up to the last failure
    runs: int = 0
    last_failure: datetime | None = None
