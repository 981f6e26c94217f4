"""Collect the figures and test lists for the digest and the status issue, without reading runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from sqlmodel import Session

from bot.github.codeowners import owners_of
from bot.lifecycle.machine import OPEN, SKIPPED, UNFIXED
from bot.model.names import short_name
from bot.model.standing import State
from bot.store.digest import incidents_of, news_between, states_of, tests_with_issues, trial_costs
from bot.store.excuses import Saved, saved_between
from bot.store.health import (
    Days,
    Harm,
    JobHealth,
    Week,
    harm_by_test,
    job_health,
    weeks_to,
    worst_first,
)
from bot.store.skips import OpenPull, Progress, open_pulls, progress_by_test
from bot.store.tables.repositories import Repository
from bot.store.trials import UNASKED

Item = TypeVar("Item")
Shown = TypeVar("Shown")

WEEKS = 8
ROWS = 5  # of each list: the pages have the rest
NEWS = ("new", "reopened", "relapsed", "broken", "fixed", "skipped", "unskipped")


@dataclass(frozen=True, slots=True)
class Some(Generic[Item]):
    """The head of a list that may be long."""

    first: Sequence[Item]
    total: int

    def __bool__(self) -> bool:
        return self.total > 0


@dataclass(frozen=True, slots=True, kw_only=True)
class DigestTest:
    id: int
    test: str
    name: str  # short
    state: str
    issue: int | None
    owners: tuple[str, ...]
    error: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Culprit:
    test: DigestTest
    harm: Harm


@dataclass(frozen=True, slots=True, kw_only=True)
class SkippedTest:
    test: DigestTest
    progress: Progress | None


@dataclass(frozen=True, slots=True, kw_only=True)
class DigestIncident:
    kind: str
    message: str
    runs: int
    over: bool
    issue: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    runs: int = 0
    seconds: float = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    days: Days  # the period that the harm, the news and the costs cover
    weeks: Sequence[Week]  # the last is the one to lead with
    states: dict[str, int]
    suspects: int = 0
    fix_first: Some[Culprit]
    news: dict[str, Some[DigestTest]]
    broken: Some[DigestTest]
    skips: Some[SkippedTest]
    pulls: Some[OpenPull]
    incidents: Some[DigestIncident]
    stopped: Some[JobHealth]
    probes: Cost
    asked: Cost  # the reruns that people asked for
    saved: Saved  # by excusing flakes
    last_result_at: datetime | None

    @property
    def is_quiet(self) -> bool:
        return not (
            self.weeks[-1].flaked or self.saved.runs or self.news or self.incidents or self.stopped
        )


def summarise(
    session: Session, repository: Repository, now: datetime, week: Days, days: Days | None = None
) -> Summary:
    """Summarise `week` for the headline, and `days` (by default `week`) for harm, news, costs."""
    days = days or week
    start, end = days.moments(repository.config.digest)
    states = states_of(session, repository.id, OPEN)
    harms = harm_by_test(session, repository.id, days)
    progress = progress_by_test(session, repository)
    news = news_between(session, repository.id, start, end)
    costs = trial_costs(session, repository.id, start, end)

    def name(ids: Sequence[int]) -> Some[DigestTest]:
        return Some(_named(session, repository, ids[:ROWS]), len(ids))

    skipped = sorted(id for id, state in states.items() if state in SKIPPED)
    skipped.sort(key=lambda id: progress[id].skipped_since if id in progress else now)
    unfixed = name(worst_first((id for id in harms if states.get(id) in UNFIXED), harms))
    return Summary(
        days=days,
        weeks=weeks_to(session, repository.id, week, WEEKS),
        states=dict(Counter(states.values())),
        suspects=len(states_of(session, repository.id, {State.SUSPECT})),
        fix_first=_each(unfixed, lambda test: Culprit(test=test, harm=harms[test.id])),
        news={kind: name(worst_first(news[kind], harms)) for kind in NEWS if kind in news},
        broken=name(sorted(id for id, state in states.items() if state == State.BROKEN)),
        skips=_each(
            name(skipped), lambda test: SkippedTest(test=test, progress=progress.get(test.id))
        ),
        pulls=_head(open_pulls(session, repository.id)),
        incidents=_head(_outages(session, repository, days)),
        stopped=_head(_stopped_since(job_health(session, repository, now), days)),
        probes=_cost(costs, UNASKED),
        asked=_cost(costs, costs.keys() - set(UNASKED)),
        saved=saved_between(session, repository.id, start, end),
        last_result_at=repository.last_result_at,
    )


def _head(items: Sequence[Item]) -> Some[Item]:
    return Some(items[:ROWS], len(items))


def _each(some: Some[Item], shown: Callable[[Item], Shown]) -> Some[Shown]:
    return Some([shown(item) for item in some.first], some.total)


def _named(session: Session, repository: Repository, ids: Sequence[int]) -> list[DigestTest]:
    found = tests_with_issues(session, ids) if ids else []
    return [
        DigestTest(
            id=test.id,
            test=test.name,
            name=short_name(test.name),
            state=test.state,
            issue=number,
            error=test.record.error,
            owners=owners_of(repository.codeowners, test.path) if test.path else (),
        )
        for test, number in sorted(found, key=lambda pair: ids.index(pair[0].id))
    ]


def _outages(session: Session, repository: Repository, days: Days) -> list[DigestIncident]:
    """Return the incidents that hit a run in `days`, the worst first."""
    outages = [
        DigestIncident(kind=row.kind, message=row.message, runs=runs, over=row.over, issue=number)
        for row, number in incidents_of(session, repository.id)
        if (runs := sum(count for day, count in row.runs.items() if day in days))
    ]
    return sorted(outages, key=lambda outage: (outage.over, -outage.runs))


def _stopped_since(jobs: Iterable[JobHealth], days: Days) -> list[JobHealth]:
    """Return the CI jobs that stopped in `days`, so that each is mentioned only once."""
    return [job for job in jobs if job.stopped_on and job.stopped_on in days]


def _cost(costs: dict[str, tuple[int, float]], purposes: Iterable[str]) -> Cost:
    chosen = [costs[purpose] for purpose in purposes if purpose in costs]
    return Cost(runs=sum(runs for runs, _ in chosen), seconds=sum(time for _, time in chosen))
