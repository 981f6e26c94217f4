"""Define a test's lifecycle states, the events that change them, and its failure counts."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.model.results import Seed
from bot.model.runs import Identity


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
    FLAKED_EARLIER = "flaked-earlier"  # only in runs from before the installation
    FLAKED_RARELY = "flaked-rarely"  # too seldom for an issue, beside the repository's other flakes
    NOT_TO_BLAME = "not-to-blame"  # its errors have turned out to strike any test
    BROKE_EARLIER = "broke-earlier"
    MENDED = "mended"
    STAYED_GREEN = "stayed-green"
    SKIP_FORBIDDEN = "skip-forbidden"  # the config no longer lets the bot skip it unasked
    # What probes showed.
    PROBE_FAILED = "probe-failed"
    STREAK_DONE = "streak-done"
    # What became of a rule's fix.
    FIX_PROVEN = "fix-proven"
    SKIP_REPLACED = "skip-replaced"  # the fix's pull request has been opened
    FIX_DROPPED = "fix-dropped"  # its patch no longer applies, or GitHub refused it
    # What the default branch's source says.
    MARKED = "marked"
    UNMARKED = "unmarked"
    DELETED = "deleted"
    RESTORED = "restored"
    CANNOT_EDIT = "cannot-edit"
    # What people did.
    TRACKED = "tracked"  # `track`, or reopening the issue
    CLOSED = "closed"
    ISSUE_DELETED = "issue-deleted"
    DISMISSED = "dismissed"  # `ignore`, or closing the issue as not planned
    UNLISTED = "unlisted"  # the config's `ignore` no longer names it
    FIX_NAMED = "fix-named"
    SKIP_ASKED = "skip-asked"
    UNSKIP_ASKED = "unskip-asked"
    SKIP_DECLINED = "skip-declined"
    UNSKIP_DECLINED = "unskip-declined"
    FIX_DECLINED = "fix-declined"


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    """A rule's proven fix that waits to be merged. Its patch is in the test's trials."""

    since: datetime
    proven_at: datetime  # later than `since` once its files have changed


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    state: State = State.HEALTHY
    since: datetime | None = None  # when it entered that state
    flaky: bool = False  # it has been called flaky, so it stays open when a breakage is fixed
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
    held: bool = False  # it gets no issue until it fails again; see lifecycle/holding.py
    rare: bool = False  # held for flaking seldom, so a quiet spell does not show a fix
    deleted_at: datetime | None = None  # of its issue; it gets another when it fails after this
    offer: Offer | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SettingCount:
    """How one test did in one setting."""

    setting: str
    failures: int
    runs: int
    successors: tuple[str, ...] = ()  # the settings that carry on for it, if it has stopped


@dataclass(frozen=True, slots=True, kw_only=True)
class SeenError:
    """The failures of one episode that have one signature."""

    signature: str
    line: str  # the first of its message
    runs: int  # CI runs, however many of their jobs failed
    jobs: tuple[str, ...]
    last_at: datetime
    example: Identity  # the run that shows it best
    case: str  # that failed there
    seeds: tuple[tuple[Seed, ...], ...]  # with which that case failed, the latest first
    place: str | None  # where shared code raises it; None if it is the test's own


@dataclass(frozen=True, slots=True, kw_only=True)
class CurrentEpisode:
    """The flake or breakage that a test has now, or had last. See lifecycle/current_episode.py."""

    is_breakage: bool
    since: datetime | None  # the break or the fix before which no run counts
    fixed_at: datetime | None  # the last fix after which it failed again
    first_at: datetime  # of its failures
    last_at: datetime
    errors: tuple[SeenError, ...]  # the one to lead with, then the commonest
    parameters: tuple[tuple[str, int], ...]  # each with the CI runs in which it failed


@dataclass(frozen=True, slots=True, kw_only=True)
class FailureRecord:
    """What is remembered of a test's failures, for longer than the history is."""

    signatures: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()  # where it flaked
    last_failure: datetime | None = None
    # The time and signature of its latest unexplained failures. See lifecycle/rare_flakes.py.
    unexplained: tuple[tuple[datetime, str], ...] = ()
    package: str = ""  # the folder before its id, where it has a namesake
    sought: bool = False  # its file has been looked for

    episode: CurrentEpisode | None = None
    # Its failure rate in that, as every issue, comment and page shows it. See lifecycle/rates.py.
    failures: int = 0
    runs: int = 0  # in the settings where it failed
    retried: int = 0  # of `failures`, those that passed on a retry
    passed_same_code: int = 0  # of the other failures, those whose code passed in another run
    passes_elsewhere: int = 0
    settings: tuple[SettingCount, ...] = ()  # those where it failed, then some of the others
    counted_at: datetime | None = None  # when a count last changed
    # `failures`, `retried`, `runs` and `counted_at`, when they were last worth an issue's edit.
    reported: tuple[int, int, int, datetime] | None = None
    # The failures and runs since its last fix, up to its last flake.
    until_last_flake: tuple[int, int] | None = None

    @property
    def rate(self) -> float | None:
        return self.failures / self.runs if self.runs else None

    @property
    def error(self) -> str:
        """Return the first line of the error to lead with, if one is known."""
        return self.episode.errors[0].line if self.episode else ""

    @property
    def is_breakage(self) -> bool:
        return self.episode is not None and self.episode.is_breakage

    @property
    def fixed_at(self) -> datetime | None:
        """Return the time of the last fix after which it failed again."""
        return self.episode.fixed_at if self.episode else None

    @property
    def while_flaking(self) -> tuple[int, int]:
        """Return the failures and runs from which to compute how many green runs prove a fix.

        Later greens stay out, or each would raise the number that is needed.
        """
        return self.until_last_flake or (self.failures, self.runs)
