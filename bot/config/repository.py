"""Every key of the config, with its default. The docstrings become the JSON Schema's."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from bot.config.digest import Digest
from bot.config.rerun import Rerun
from bot.config.section import MAX_DAYS, MAX_NUMBER, Section
from bot.config.seeds import SeedPattern
from bot.config.triage import Triage

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50)]


class Issues(Section):
    per_run: int = Field(default=3, ge=1, le=MAX_NUMBER)
    """The most new issues that one CI run may open. The rest wait, worst first."""
    per_day: int = Field(default=10, ge=1, le=MAX_NUMBER)
    """The most new issues in 24 hours."""
    comment_every_days: int = Field(default=7, ge=1, le=MAX_DAYS)
    """Recurrences are rolled into one comment in this many days."""
    mention_owners: bool = True
    """Whether a new issue notifies the test's CODEOWNERS."""


class Fixed(Section):
    days: int = Field(default=14, ge=0, le=MAX_DAYS)
    """Days without a failure before an issue closes."""
    passes: int = Field(default=30, ge=1, le=MAX_NUMBER)
    """Real CI passes needed in that time, in the jobs where the test failed."""
    slow_days: int = Field(default=90, ge=0, le=MAX_DAYS)
    """Where CI runs seldom, the days after which `slow_passes` are enough."""
    slow_passes: int = Field(default=10, ge=1, le=MAX_NUMBER)
    """The passes needed after `slow_days`."""


class Disable(Section):
    auto: bool = True
    """Whether the bot proposes skips without being asked."""
    after_flakes: int = Field(default=3, ge=1, le=MAX_NUMBER)
    """Trusted runs that a test must flake in before the bot proposes a skip."""
    within_days: int = Field(default=7, ge=1, le=MAX_DAYS)
    """The time in which those flakes must fall."""
    unless_excused: bool = False
    """Whether to leave a test running while the check or `upload --gate` can excuse its flakes."""
    auto_merge: bool = False
    """Whether to turn on GitHub's auto-merge for the pull requests that skip or enable a test."""


class Fix(Section):
    auto: bool = True
    """Whether the bot proposes a rule's proven fix without being asked, in place of a skip."""
    wait_days: int = Field(default=7, ge=0, le=MAX_DAYS)
    """Days for which a fix that nobody has merged holds back the test's skip."""


class Probes(Section):
    minutes_per_day: int = Field(default=120, ge=0, le=MAX_NUMBER)
    """Runner minutes a day for probes and for settling suspects. 0 turns both off."""
    min_days: int = Field(default=3, ge=1, le=MAX_DAYS)
    """The fewest separate days that a green streak must span."""
    min_greens: int = Field(default=50, ge=1, le=MAX_NUMBER)
    """The fewest green runs that `green_runs: auto` asks for."""
    max_greens: int = Field(default=3000, ge=1, le=MAX_NUMBER)
    """The most green runs that `green_runs: auto` asks for."""
    suspects: bool = True
    """Whether to rerun a suspect to settle whether it is flaky, and to diagnose a new flake."""
    old_skips: bool = False
    """Whether to probe skips that people wrote and that call themselves flaky or intermittent."""
    forks: bool = False
    """Whether to run a fork's code unasked: to check a fix, or for `verify.pull_requests`."""


class PullRequests(Section):
    comment: bool = True
    """Whether to tell a pull request which of its failures are known problems."""
    retry: bool = True
    """Whether to re-run the failed jobs once when every failure is a known flake."""


class Verify(Section):
    pull_requests: bool = False
    """Whether to try the tests that a pull request adds or edits, unasked, at each push."""
    seconds: int = Field(default=120, ge=10, le=3600)
    """The time for all the tests of one push, and the default of `flakybot verify --budget`."""
    minutes_per_day: int = Field(default=240, ge=1, le=MAX_NUMBER)
    """Runner minutes a day for the verifications that nobody asked for."""


class RequiredCheck(Section):
    jobs: tuple[str, ...] = Field(default=(), max_length=100)
    """The jobs that the check stands in for, as names or shell-style patterns. Empty: no check."""
    name: Label = "flakybot"
    """The check's name, to require in a ruleset or in branch protection."""


class HouseRules(Section):
    line_length: int | None = Field(default=None, ge=40, le=MAX_NUMBER)
    """The longest line of a marker. Unset, it is read from the formatter's or linter's config."""
    title_prefix: str | None = Field(default=None, pattern=r"^[^\r\n]{0,40}$")
    """What the titles of the bot's pull requests start with. Unset, it follows recent commits."""
    sign_off: bool | None = None
    """Whether its commits have a `Signed-off-by` line. Unset, it follows recent commits."""


class Config(Section):
    dry_run: bool = False
    """Log what the bot would do, and write nothing."""
    labels: tuple[Label, ...] = ("Flaky", "Test")
    """Labels of a flaky test's issue."""
    broken_labels: tuple[Label, ...] = ("Broken", "Test")
    """Labels of a broken test's issue."""
    incident_labels: tuple[Label, ...] = ("CI incident",)
    """Labels of an incident's issue."""
    disabled_label: Label = "Disabled test"
    """The label that an issue has while its test is skipped."""
    kind_labels: bool = True
    """Whether to label an issue with its kind of failure, as in `failure: timeout`."""
    areas: dict[Label, tuple[str, ...]] = Field(default_factory=dict)
    """Labels by path: each label's patterns, written as in CODEOWNERS."""
    ignore: tuple[str, ...] = ()
    """Tests that never get an issue, as names or shell-style patterns."""
    never_disable: tuple[str, ...] = ()
    """Tests that are never skipped unless someone asks, as names or shell-style patterns."""
    max_disabled: int = Field(default=20, ge=0, le=MAX_NUMBER)
    """The bot proposes no skip while this many of its own stand or wait to be merged."""
    green_runs: Annotated[int, Field(ge=1, le=MAX_NUMBER, strict=True)] | Literal["auto"] = "auto"
    """Green runs in a row that re-enable a test. `auto` works them out from its failure rate."""
    seeds: tuple[SeedPattern, ...] = Field(default=(), max_length=20)
    """The repository's own seed lines."""
    issues: Issues = Issues()
    triage: Triage = Triage()
    fixed: Fixed = Fixed()
    disable: Disable = Disable()
    fix: Fix = Fix()
    probes: Probes = Probes()
    rerun: Rerun = Rerun()
    pull_requests: PullRequests = PullRequests()
    verify: Verify = Verify()
    check: RequiredCheck = RequiredCheck()
    house_rules: HouseRules = HouseRules()
    digest: Digest = Digest()
