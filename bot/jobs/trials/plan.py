"""Plan a trial (a test's rerun in CI): its job, test order, seeds and number of machines."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches

from sqlmodel import Session

from bot.config.rerun import Rerun
from bot.init.copied_jobs import job_for
from bot.model.diagnoses import Trigger
from bot.model.results import Seed, usable_seeds
from bot.model.runs import Origin, Trust
from bot.model.sent_fields import MAX_ID, MAX_RUNS
from bot.model.trials import MAX_CAUSES, Bisected, Company, Mode, Request
from bot.store.shared import shared
from bot.store.survey import known_rerun_jobs
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tables.trials import ForSuspect, Trial, TrialKind
from bot.store.trials import (
    StoredFailure,
    find_trial,
    latest_by_job,
    stored_failures,
    trials_of,
    where_it_runs,
)
from bot.triage.history import History
from bot.triage.signatures import BLANK
from bot.triage.trial_faults import places_of_failure

REPLAYED = 5  # sets of recorded seeds
SECONDS_A_RUN = 0.5  # until a trial has measured it
SHARD_SECONDS = 600  # below this, another machine's set-up costs more than it saves


@dataclass(frozen=True)
class Code:
    """The code that a trial tests."""

    commit: str
    trust: Trust = Trust.DEFAULT
    pull_request: int | None = None  # whose failures guide the trial, even if it is a fork's


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """What a trial does to a test. What is None is worked out from the test's failures."""

    mode: Mode = Mode.RERUN
    runs: int = 1
    company: Company | None = None
    job: str | None = None
    case: str | None = None
    seed: str | None = None
    diagnose: bool = False
    fix: bool = False  # with `diagnose`, which is all that an older runner then does
    trigger: Trigger | None = None
    prove_since: str = ""
    minutes: float | None = None  # for all shards together; by default, the config's most


def order_trial(
    session: Session,
    test: Test,
    kind: TrialKind,
    key: str,
    code: Code,
    experiment: Experiment,
    now: datetime,
) -> Trial:
    """Return the trial for `key`, storing it first if it is new. Needs `Bot.change`."""
    repository = session.get_one(Repository, test.repository_id)
    if known := find_trial(session, repository.id, key):
        return known
    config = repository.config.rerun
    failures = _failures_to_follow(session, test, code.pull_request)
    past = _answered(session, test)
    ran_in = [failure.run.origin for failure in failures] or where_it_runs(session, test)
    job = experiment.job or _likeliest_job(session, repository, test, ran_in)
    failures.sort(key=lambda failure: failure.run.origin.job != job)
    request = _request(session, test, code.commit, experiment, failures, past)
    # A fix is written for the files as its pull request leaves them, with any other skip in place.
    lifts_any = not (experiment.fix or isinstance(kind, ForSuspect))
    request = replace(request, lift=test.standing.marked or lifts_any)
    trial = Trial(
        repository_id=repository.id,
        test_id=test.id,
        key=key,
        kind=kind,
        purpose=kind.purpose,
        commit=code.commit,
        trust=code.trust,
        job=job,
        labels=labels_of(session, repository, job, ran_in),
        request=_spread(request, config, past, experiment.minutes),
        workflow=config.jenkins_job or config.workflow,
        on_jenkins=bool(config.jenkins_job),
        ordered_at=now,
    )
    session.add(trial)
    session.flush()
    return trial


def _request(
    session: Session,
    test: Test,
    commit: str,
    experiment: Experiment,
    failures: Sequence[StoredFailure],
    past: Sequence[Trial],
) -> Request:
    mode, is_forced = experiment.mode, experiment.seed or experiment.trigger
    company = experiment.company or _company_it_fails_in(past)
    company = Company.ORDER if mode is Mode.BISECT else company
    earlier: Sequence[str] = ()
    if company is Company.ORDER or experiment.diagnose:
        earlier = (mode is Mode.RERUN and _polluters(past)) or _recorded_order(session, failures)
    return Request(
        nonce=secrets.token_hex(12),
        commit=commit,
        test=(experiment.case or test.name)[:MAX_ID],
        framework=test.framework,
        file=test.path,
        mode=mode,
        runs=min(experiment.runs, MAX_RUNS),
        seed=experiment.seed,
        replay=() if is_forced else _recorded_seeds(failures, past, mode),
        company=company,
        earlier=tuple(earlier),
        diagnose=experiment.diagnose,
        signatures=_errors_in_ci(test, failures) if experiment.diagnose else (),
        error=_error_in_ci(test, failures) if experiment.diagnose else "",
        trigger=experiment.trigger,
        fix=experiment.fix,
        prove_since=experiment.prove_since,
    )


def needs_its_polluters(session: Session, test: Test) -> bool:
    """Return whether the test is known to fail after its polluters, and has never failed alone."""
    past = _answered(session, test)
    return bool(_polluters(past)) and _company_it_fails_in(past) is Company.ORDER


def job_today(history: History, test: Test) -> str | None:
    """Return the job that replaced the one where the test fails. None if that still runs."""
    jobs = [origin.job for origin in places_of_failure(history, test.key, test.record.jobs)]
    if not jobs or set(jobs) & set(test.record.jobs):
        return None
    return get_close_matches(test.record.jobs[-1], jobs, n=1, cutoff=0)[0]


def _answered(session: Session, test: Test) -> list[Trial]:
    trusted = (one for one in trials_of(session, test) if one.trust != Trust.FORK)
    return [one for one in trusted if one.answer and one.fault != "set-up" and is_plain(one)]


def is_plain(trial: Trial) -> bool:
    """Return whether nothing was forced on its runs, so that they tell the test's own rate."""
    return not (trial.request.diagnose or trial.request.trigger)


def _errors_in_ci(test: Test, failures: Sequence[StoredFailure]) -> tuple[str, ...]:
    """Return the signatures of the test's flakes, or else of any of its failures.

    An error that a fix has ended is left out.
    """
    known = test.record.signatures[::-1] or [one.failure.signature for one in failures]
    if (episode := test.record.episode) and episode.since and not episode.is_breakage:
        known = [error.signature for error in episode.errors]
    return tuple(one for one in dict.fromkeys(known) if one != BLANK)[:MAX_CAUSES]


def _error_in_ci(test: Test, failures: Sequence[StoredFailure]) -> str:
    """Return the message and the end of the traceback of one of those errors."""
    wanted = _errors_in_ci(test, failures)
    stored = (found.failure for found in failures if found.failure.signature in wanted)
    return next((f"{error.message[:500]}\n{error.excerpt[-2000:]}" for error in stored), "")


def _failures_to_follow(
    session: Session, test: Test, pull_request: int | None
) -> list[StoredFailure]:
    """Return the failures to plan from, leaving out cancelled runs and other forks.

    A fork's log must not choose trusted code's variables or order.
    """
    return [
        one
        for one in stored_failures(session, test)
        if not one.run.origin.cancelled
        and (
            one.run.origin.trust != Trust.FORK
            or (pull_request and one.run.origin.pull_request == pull_request)
        )
    ]


def _likeliest_job(
    session: Session, repository: Repository, test: Test, origins: Sequence[Origin]
) -> str:
    """Return the job in which the test fails most, of those that the workflow has a copy of."""
    counts = Counter(origin.job for origin in origins)
    return max(
        [*counts, *test.record.jobs],
        key=lambda job: (job in test.record.jobs, has_copy(session, repository, job), counts[job]),
        default="",
    )


def has_copy(session: Session, repository: Repository, job: str) -> bool:
    """Return whether the rerun workflow takes this CI job.

    One that has not been surveyed takes any.
    """
    jobs = known_rerun_jobs(session, repository.id)
    return not jobs or job_for(jobs, job) is not None


def labels_of(
    session: Session, repository: Repository, job: str, origins: Sequence[Origin]
) -> tuple[str, ...]:
    """Return the runner labels of the job's last run on the trial's CI provider."""
    provider = repository.config.rerun.provider
    latest = [row.facts.origin for row in latest_by_job(session, repository.id, pulls_too=True)]
    fitting = (
        origin.labels
        for origin in (*latest, *origins)
        if (origin.job, origin.provider) == (job, provider) and origin.trust != Trust.FORK
    )
    return next(filter(None, fitting), ())


def _company_it_fails_in(past: Sequence[Trial]) -> Company:
    failed_in = {one.request.company for one in past if has_failed(one)}
    if Company.ALONE in failed_in:
        return Company.ALONE
    return Company.ORDER if Company.ORDER in failed_in else Company.FILE


def has_failed(trial: Trial) -> bool:
    """Return whether the test failed at all: in a fresh run, a replay or a bisection."""
    answer = trial.answer if trial.fault != "set-up" else None
    return answer is not None and bool(
        answer.failed
        or any(replay.failed for replay in answer.replays)
        or answer.finding in (Bisected.POLLUTERS, Bisected.CUMULATIVE, Bisected.UNSTEADY)
    )


def _polluters(past: Sequence[Trial]) -> tuple[str, ...]:
    answers = (one.answer for one in reversed(past) if one.answer)
    return next((one.polluters for one in answers if one.finding is Bisected.POLLUTERS), ())


def _recorded_order(session: Session, failures: Sequence[StoredFailure]) -> list[str]:
    for one in failures:
        # A console that prints dots names only the failures, which is no order to run in.
        if one.order_id and not one.run.unnamed_passes:
            return list(shared(session, one.order_id)[: one.failure.position])
    return []


def _recorded_seeds(
    failures: Sequence[StoredFailure], past: Sequence[Trial], mode: Mode
) -> tuple[tuple[Seed, ...], ...]:
    """Return the seeds to replay: the latest CI failures', and those that always fail in reruns."""
    in_ci = [
        {seed.name: seed for seed in (*one.run.seeds, *one.failure.seeds)}.values()
        for one in failures
    ]
    proven = [
        replay.seeds
        for trial in reversed(past)
        for replay in (trial.answer.replays if trial.answer and mode is Mode.RERUN else ())
        if replay.failed == replay.runs > 1
    ]
    sets = filter(None, map(usable_seeds, [*in_ci[:1], *proven[:2], *in_ci[1:]]))
    return tuple(dict.fromkeys(sets))[:REPLAYED]


def _spread(
    request: Request, config: Rerun, past: Sequence[Trial], minutes: float | None
) -> Request:
    longest = config.minutes * 60
    budget = longest * config.max_shards if minutes is None else minutes * 60
    shards = 1
    if request.mode is Mode.RERUN and not (request.diagnose or request.trigger):
        work = min(request.runs * _seconds_a_run(request, past), budget)
        wanted = math.ceil(work / min(SHARD_SECONDS, longest))
        shards = max(1, min(wanted, config.max_shards, request.runs))
    return replace(request, shards=shards, seconds=max(1, min(longest, budget / shards)))


def _seconds_a_run(request: Request, past: Sequence[Trial]) -> float:
    for trial in reversed(past):
        answer = trial.answer
        if answer and answer.runs and trial.request.company is request.company:
            return answer.seconds / (answer.runs + sum(one.runs for one in answer.replays))
    return SECONDS_A_RUN
