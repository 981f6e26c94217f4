"""Define the results of triage: a test's verdict, the role of each failure, and incidents."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.model.runs import Failure, Origin


class Role(StrEnum):
    """What one failure is evidence of."""

    RETRIED = "retried"  # it then passed on the same code in the same setting
    ISOLATED = "isolated"  # no change explains it, and the runs around it passed
    RERUN = "rerun"  # it failed some of the bot's own reruns
    STEADY = "steady"  # part of a breakage on the default branch
    INHERITED = "inherited"  # a pull request met that breakage
    OWN = "own"  # the pull request's own change explains it
    OUTAGE = "outage"
    FALLOUT = "fallout"
    SHARED = "shared"  # its error strikes any test
    CANCELLED = "cancelled"
    OPEN = "open"  # too early to say


class Call(StrEnum):
    HEALTHY = "healthy"
    SUSPECT = "suspect"
    FLAKY = "flaky"
    BROKEN = "broken"


@dataclass(frozen=True, slots=True)
class Sighting:
    origin: Origin
    failure: Failure
    role: Role


@dataclass(frozen=True, slots=True, kw_only=True)
class Breakage:
    """A steady failure on the default branch, in one setting."""

    job: str
    last_good: Origin | None
    first_bad: Origin
    commits: int  # different ones
    runs: int
    tests: int = 0  # how many broke with it, where its first commit broke many at once


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    test: str
    call: Call  # BROKEN only while it lasts: three greens end it
    sightings: tuple[Sighting, ...] = ()  # oldest first; of a frequent failer, only the latest
    flakes: tuple[Sighting, ...] = ()  # those of them that count as this test flaking
    breakage: Breakage | None = None
    companions: tuple[str, ...] = ()  # tests that fail together with it, for one cause


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """An outage, an error that strikes any test, or a dying suite. It accuses no test."""

    key: str  # stays the same as more runs join it
    kind: str  # outage, shared-cause or dying-suite
    message: str
    excerpt: str = ""
    runs: tuple[Origin, ...]  # oldest first
    tests_hit: int = 0
    struck: tuple[Sighting, ...] = ()  # of a shared cause: each test's failure in each run
    owners: tuple[str, ...] = ()  # tests that it strikes so often that they are judged for it
    place: str = ""  # where a shared cause's error is raised, as `file:function`
    over_at: datetime | None = None
