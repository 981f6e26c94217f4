"""Define `Report` and `Result`, the parsed form of a test report or log."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

MAX_SEEDS = 16  # that go to or from CI together
SEED_NAME = r"[A-Za-z_]\w{0,99}|--?[A-Za-z][\w.-]{0,99}"
SEED_VALUE = r"-?\w[\w:.+/=-]{0,199}"
RETRIED = "Failed and was retried; the runner kept no error"  # stands in for the message


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Ending(StrEnum):
    FINISHED = "finished"
    CRASH = "crash"
    TIMEOUT = "timeout"
    KILLED = "killed"
    TRUNCATED = "truncated"


class Kind(StrEnum):
    """The kind of a failure."""

    ASSERTION = "assertion"
    TOLERANCE = "tolerance"
    TIMEOUT = "timeout"
    CRASH = "crash"
    OOM = "oom"
    NETWORK = "network"
    INFRASTRUCTURE = "infrastructure"
    ERROR = "error"  # any other exception


@dataclass(frozen=True, slots=True)
class Seed:
    name: str  # as its user would write it: `MXNET_TEST_SEED`, `--randomly-seed`
    value: str


def first_of_each(seeds: Iterable[Seed]) -> tuple[Seed, ...]:
    """Keep only the first seed of each name."""
    first: dict[str, Seed] = {}
    for seed in seeds:
        first.setdefault(seed.name, seed)
    return tuple(first.values())


@dataclass(slots=True)
class Result:
    """One execution of one test. A retried test has one result an attempt, in order."""

    test: str  # its id, with parameters; see bot.model.names
    outcome: Outcome
    message: str = ""  # the error in a line or a few, redacted
    excerpt: str = ""  # the frames that matter, redacted and bounded
    seeds: tuple[Seed, ...] = ()
    kind: Kind | None = None  # set on every failure
    seconds: float | None = None
    file: str | None = None  # the test's source file, as the runner printed it
    framework: str = ""  # an id in bot.model.frameworks, or unknown
    group: str = field(default="", compare=False)  # as in `Failure`
    invocation: str = field(default="", compare=False)  # a key of `Report.invocations`
    package: str | None = ""  # as in `Failure`; see bot.triage.packages
    left_out: str = ""  # as in `Failure`
    redacted_id: str = field(default="", compare=False)  # replaces `test` once the file is read


@dataclass(slots=True)
class Invocation:
    """One start of a test runner in a job, with its retries: a step, a tox session, a file."""

    folder: str = ""  # that its ids are relative to, as the runner or the command names it
    dots: dict[str, str] = field(default_factory=dict)  # what pytest printed for each file


@dataclass(slots=True)
class Report:
    format: str
    results: list[Result] = field(default_factory=list)  # in the order they ran, where known
    ending: Ending = Ending.FINISHED
    died_in: str | None = None  # that test also has a failed result
    seeds: tuple[Seed, ...] = ()  # of the whole run
    warnings: list[str] = field(default_factory=list)
    # Dots and totals count tests that they do not name.
    unnamed_passes: int = 0
    unnamed_skips: int = 0
    unnamed_in: tuple[str, ...] = ()  # the files that printed dots; empty where not shown (-q)
    # For classes of those whose tests are only counted: a dot for each that ran, an `s` for a skip.
    marks: dict[str, str] = field(default_factory=dict)
    stopped_early: bool = False  # -x, --maxfail, a collection error: some tests were not reached
    # Why the run was red although no test failed, or why it died: a build error, a lost runner.
    trouble: str = ""
    trouble_kind: Kind | None = None
    # What the runner's summary holds beside the failed tests, such as an unhandled error.
    other_error: str = ""
    ran_to_end: bool = False  # each runner's summary shows that it ran every test that it found
    versions: dict[str, str] = field(default_factory=dict)  # dependencies that the log names
    # By a name that stays the same from run to run. A result that names none is of the first.
    invocations: dict[str, Invocation] = field(default_factory=dict, compare=False)


def usable_seeds(seeds: Iterable[Seed]) -> tuple[Seed, ...]:
    """Return the seeds that are a variable or a flag with a plain value."""
    return tuple(
        seed
        for seed in seeds
        if re.fullmatch(SEED_NAME, seed.name, re.ASCII)
        and re.fullmatch(SEED_VALUE, seed.value, re.ASCII)
    )[:MAX_SEEDS]
