"""Define the results of diagnosing a flaky test, as they are sent from CI and stored."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import StrictBool

from bot.model.sent_fields import Count, Id, Ids, Seeds, Signature, Text, sent

MAX_WAITS = 10
Seconds = Annotated[float, sent(strict=True, ge=0, le=10**9)]


class FlakeCause(StrEnum):
    """Why a test is flaky, as `diagnose` names it."""

    SEED = "seed"
    HASH_ORDER = "hash_order"
    FILE_ORDER = "file_order"
    TIMING = "timing"
    CLOCK = "clock"
    POLLUTED = "polluted"  # by another test
    BRITTLE = "brittle"  # it needs another test to run first
    REPEAT = "repeat"  # by its own earlier run
    CONCURRENT = "concurrent"  # with a copy of itself, or with any process for a port
    NETWORK = "network"


@dataclass(frozen=True)
class Trigger:
    """All that it takes to make a test fail on purpose. Store it, and send it back as it is."""

    cause: FlakeCause
    signature: Signature = ""  # of the failure that it forces
    seeds: Seeds = ()
    changes: Ids = ()  # as `flakybot rerun --force` takes them
    paused_lines: Ids = ()  # the source at each pause, by which a line that has moved is found
    earlier: Ids = ()  # the polluters
    runs: Count = 1  # enough for one to fail, while the fault is there
    timeout: Seconds = 0  # if the failure is a hang


@dataclass(frozen=True)
class Weakness:
    """A way to make a test fail, tried against a control. See bot/templates/weaknesses.py."""

    trigger: Trigger
    failed: Count
    runs: Count
    control_failed: Count = 0
    control_runs: Count = 0  # none for `network`: no connection is let through
    matches_ci: StrictBool | None = None  # None: CI's failure was not known
    where: Ids = ()  # each `file:line`
    state: Ids = ()  # what leaked, the contested ports and paths, the hosts, or the tests it needs
    message: Text = ""
    reproduce: Text = ""  # a shell command; untrusted like the rest
    tolerance: Text = ""  # the spread of the error, and a bound that would hold

    @property
    def cause(self) -> FlakeCause:
        return self.trigger.cause


@dataclass(frozen=True)
class Tried:
    """One experiment of a diagnosis."""

    cause: FlakeCause
    runs: Count = 0
    detail: Text = ""  # what was varied, or why nothing was
    finished: StrictBool = True


@dataclass(frozen=True)
class Unexplained:
    """A failure that a diagnosis saw, but for which it proved no cause."""

    message: Text
    failed: Count
    runs: Count
    is_forced: StrictBool = False  # by the changes in its command, too seldom to rule out chance
    matches_ci: StrictBool | None = None
    reproduce: Text = ""


@dataclass(frozen=True)
class Wait:
    """A wait with a timeout, which ended in time."""

    place: Id
    limit: Seconds
    took: Seconds


@dataclass(frozen=True)
class Explanation:
    """What a diagnosis found."""

    found: Weakness | None = None  # never one whose failure differs from CI's
    second: Weakness | None = None  # one that fails in another way
    tried: Annotated[tuple[Tried, ...], sent(max_length=20)] = ()
    unforced_runs: Count = 0  # runs with nothing forced on them but seeds
    unforced_failed: Count = 0
    unexplained: Unexplained | None = None  # only where no cause was found
    waits: Annotated[tuple[Wait, ...], sent(max_length=MAX_WAITS)] = ()  # least headroom first


@dataclass(frozen=True)
class Diagnosed:
    """A test's latest diagnosis on the default branch."""

    explanation: Explanation
    commit: str
    url: str = ""
    confirmed: bool = True  # False: its controls lacked our hooks, so it is found again first
