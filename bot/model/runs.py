"""Define `Run`, the record of one CI job's origin and failures, from which verdicts are derived."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from bot.model.results import Ending, Kind, Seed, first_of_each

CLOCK_SKEW = timedelta(minutes=10)  # the most that our clock is taken to differ from GitHub's

Identity = tuple[str, str, int, str, str]  # provider, run, attempt, job and shard


class Trust(StrEnum):
    """Whose code a run tested. The server works this out; a report cannot claim it."""

    DEFAULT = "default"  # the default branch
    BRANCH = "branch"  # another branch of the repository, or a pull request that was merged
    FORK = "fork"


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """Where a run came from."""

    provider: str  # actions, jenkins, upload
    run: str
    attempt: int = 1
    job: str  # stable from run to run, with its matrix values
    shard: str = ""
    commit: str  # what was really tested: for a pull request, the merge commit where known
    head: str = ""  # a pull request's own head, where that differs
    base: str = ""  # the default-branch commit that it was merged onto, where known
    tree: str = ""  # of `commit`, where known. Commits with one tree are the same code
    head_tree: str = ""  # of `head`
    branch: str = ""
    target: str = ""  # the branch that a pull request goes into, unless that is the default one
    pull_request: int | None = None
    event: str = ""  # what started it, in Actions' words, where known
    trust: Trust = Trust.DEFAULT
    from_fork: bool = False  # so it ran without secrets. Unlike `trust`, a merge leaves this alone
    author: str = ""
    runner: str = ""  # the machine
    labels: tuple[str, ...] = ()  # the kind of machine: `runs-on`, or a Jenkins label
    group: str = ""  # its runner group, unless that is one that GitHub made
    env: Mapping[str, str] = field(default_factory=dict)  # recorded settings and versions
    started_at: datetime | None = None  # of the first attempt: orders commits; re-runs end late
    finished_at: datetime
    seconds: float = 0
    url: str = ""
    red: bool | None = None  # as the CI system saw it, where known
    optional: bool = False  # it is allowed to fail, as with `continue-on-error`
    cancelled: bool = False
    waited: bool = False  # attempt 1 only waited for a maintainer's approval, and ran nothing
    backfilled: bool = False  # it had ended before the App came, so it is nobody's news

    @property
    def identity(self) -> Identity:
        return (self.provider, self.run, self.attempt, self.job, self.shard)

    @property
    def code(self) -> str:
        return self.tree or self.commit

    @property
    def in_queue(self) -> bool:
        """Return whether the run tested a pull request in the merge queue."""
        return self.event == "merge_group"

    @property
    def can_block(self) -> bool:
        """Return whether its failures can block a merge: the job is neither optional nor green."""
        return not self.optional and self.red is not False


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    """One case of one test that failed in one run."""

    test: str  # its key
    case: str  # its id as reported, with parameters
    signature: str  # versioned; equal for failures that differ only in numbers, paths and the like
    kind: Kind
    message: str = ""
    excerpt: str = ""
    # The messages and excerpts of its later attempts, and of its parent test, where they differ.
    also: tuple[tuple[str, str], ...] = ()
    group: str = ""  # its Go package, which `Run.unnamed_in` holds if all its tests pass unnamed
    seeds: tuple[Seed, ...] = ()
    position: int = 0  # among the run's executed tests, from 0
    cases: int = 0  # how many cases of the test ran; 0 where the report does not name them all
    recovered: bool = False  # a retry inside the run passed
    died: bool = False  # the process crashed, hung or was killed in it
    file: str | None = None
    framework: str = ""
    invocation: str = ""  # one of `Run.invocations`
    # Where namesakes exist: the folder that was put before its id, or None if that is not known.
    package: str | None = ""
    command: str = ""  # of a failure in a trial: the runner's own command that reproduces it
    # A short hash of the plain words that redaction took from `message`, such as a subprocess's
    # arguments. Two errors that read alike are the same error only if this is equal too.
    left_out: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    origin: Origin
    ending: Ending = Ending.FINISHED
    # The keys that passed or failed. Failures are included so that red and green runs of one
    # suite share one stored set; the passes are what is left without `failures`.
    ran: frozenset[str] = frozenset()
    failures: tuple[Failure, ...] = ()
    seeds: tuple[Seed, ...] = ()
    unnamed_passes: int = 0  # these four as in Report
    unnamed_skips: int = 0
    unnamed_in: tuple[str, ...] = ()
    stopped_early: bool = False
    trouble: str = ""
    trouble_kind: Kind | None = None
    other_error: str = ""  # these two as in Report
    ran_to_end: bool = False
    executed: int = 0  # cases, named or not, counted once in each invocation; 0 if not known
    skips: int = 0  # named or not
    file_sizes: tuple[int, ...] = ()  # how many marks each file of `unnamed_in` printed
    marks: Mapping[str, str] = field(default_factory=dict)  # of those files, if not all dots
    invocations: tuple[str, ...] = ()  # the job's starts of a runner: steps, sessions or reports
    # By test: whether the next commits ended its failure by a revert or an edit to the test.
    mended: Mapping[str, bool] = field(default_factory=dict)
    replaces: tuple[Identity, ...] = ()  # the same job's results, which came in another way too

    def seeds_of(self, failure: Failure) -> tuple[Seed, ...]:
        """Return the failure's own seeds, then those of the whole run that have other names."""
        return first_of_each([*failure.seeds, *self.seeds])


@dataclass(frozen=True, slots=True, kw_only=True)
class Repeats:
    """What the bot learnt by running one test many times: a rerun, a probe or a bisection."""

    id: int
    test: str  # its key
    commit: str
    job: str
    trust: Trust
    finished_at: datetime
    company: str = "alone"  # alone, order (after its recorded predecessors or polluter), or file
    runs: int = 0  # with fresh seeds
    failed: int = 0
    failures: tuple[Failure, ...] = ()  # a sample: the first of each cause
    replays: tuple[tuple[tuple[Seed, ...], int, int], ...] = ()  # seeds, times failed, times run
    polluters: tuple[str, ...] = ()
    cumulative: bool = False
    url: str = ""

    @property
    def origin(self) -> Origin:
        """Return an `Origin` for these repeats, so that their failures can be listed with CI's."""
        return Origin(
            provider="rerun",
            run=str(self.id),
            job=self.job,
            commit=self.commit,
            finished_at=self.finished_at,
            url=self.url,
        )
