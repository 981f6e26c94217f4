"""Collect and render what the backfill and survey found, for the status issue and `scan`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from bot.config.repository import Config
from bot.jobs.issues.existing import Match
from bot.lifecycle.decide import steady_failures
from bot.lifecycle.evidence import matches
from bot.markers.values import Target
from bot.model.names import without_case
from bot.model.standing import FailureRecord
from bot.model.survey import Gap, Readiness, Survey
from bot.model.verdicts import Call, Incident, Verdict
from bot.templates import render, say
from bot.templates.markdown import Markdown
from bot.triage.history import History

ROWS = 30
_WORST_FIRST = (Call.BROKEN, Call.FLAKY, Call.SUSPECT)


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundTest:
    test: str
    framework: str
    call: Call
    failures: int
    runs: int  # in the settings where it failed
    counted_at: datetime
    message: str
    last_at: datetime
    last_url: str
    match: Match | None = None

    @property
    def use(self) -> str:
        """Say what the bot will do with the test's existing issue."""
        return say("survey", "use", use=self.match.use) if self.match else ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    read: int  # attempts of workflow runs
    left: int = 0
    days: int
    tests: Sequence[FoundTest] = ()
    incidents: Sequence[Incident] = ()
    survey: Survey
    gaps: Sequence[Gap]
    reruns: Readiness | None = None
    waiting: bool = False  # for the rate limit, to read on
    adopted: Sequence[int] = ()

    @property
    def accused(self) -> list[FoundTest]:
        return [test for test in self.tests if test.call != Call.SUSPECT]

    @property
    def suspects(self) -> list[FoundTest]:
        return [test for test in self.tests if test.call == Call.SUSPECT]


def tests_found(
    history: History,
    config: Config,
    records: Mapping[str, FailureRecord],
    apart_from: Collection[str] = (),
    past_only: bool = False,
) -> list[FoundTest]:
    """Return the unhealthy tests, worst first.

    With `past_only`, those that failed in a backfilled run.
    """
    keys = (key for key in records if key not in apart_from)
    verdicts = (history.judge(key) for key in list(keys))
    found = [
        _found(verdict, records[verdict.test])
        for verdict in verdicts
        if verdict.call in _WORST_FIRST
        and any(not past_only or sighting.origin.backfilled for sighting in verdict.sightings)
    ]
    found = [test for test in found if not matches(test.test, config.ignore)]
    return sorted(
        found, key=lambda test: (_WORST_FIRST.index(test.call), -test.failures, test.test)
    )


def _found(verdict: Verdict, record: FailureRecord) -> FoundTest:
    last = (steady_failures(verdict) or verdict.flakes or verdict.sightings)[-1]
    return FoundTest(
        test=without_case(last.failure.case),
        framework=last.failure.framework,
        call=verdict.call,
        failures=record.failures,
        runs=record.runs,
        counted_at=record.counted_at or last.origin.finished_at,
        message=record.error,
        last_at=last.origin.finished_at,
        last_url=last.origin.url,
    )


def with_issues(
    tests: Sequence[FoundTest], match: Callable[[Target, str], Match | None]
) -> list[FoundTest]:
    """Return `tests`, with the worst of them matched to their existing issues."""
    return [
        replace(test, match=match(Target(test.test, test.framework), test.call))
        if position < ROWS and test.call != Call.SUSPECT
        else test
        for position, test in enumerate(tests)
    ]


def age(since: datetime | None, now: datetime) -> str:
    """Format an age in words, so coarsely that it seldom changes the status issue."""
    return say("survey", "age", months=since and int((now - since).days / 30.44))


def findings_text(
    findings: Findings, config: Config, repo_url: str, now: datetime, limit: int
) -> Markdown:
    """Render the findings in at most `limit` characters, shortening the tables to fit."""
    for rows in (ROWS, 10, 3, 0):
        text = render(
            "findings",
            found=findings,
            config=config,
            repo_url=repo_url,
            age=partial(age, now=now),
            rows=rows,
        )
        if len(text) <= limit:
            break
    return text
