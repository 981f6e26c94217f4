"""Rehearse each new or changed job of the rerun workflow once, on a test that CI passes.

Until then nobody knows that the copy works, and the first to find out would be someone who has
asked for a rerun.
"""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from sqlmodel import Session, select

from bot.ci.provider import CiRun, Thrift
from bot.init.copied_jobs import job_for
from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.model.names import key_of, without_case
from bot.model.results import Outcome, Result
from bot.model.runs import Origin, Trust
from bot.model.sent_fields import MAX_ID
from bot.model.standing import State
from bot.model.survey import Gap, Readiness, RerunJob
from bot.model.trials import Request
from bot.store.shared import shared
from bot.store.survey import known_rerun_jobs
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.store.tables.trials import ForRehearsal, Trial
from bot.store.tests import tests_in
from bot.store.trials import find_trial, latest_by_job, minutes_today
from bot.triage.places import platform_of

RUNS = 3
SECONDS = 600  # for the project's command to reach the test, and for the runs
SHARE = 0.25  # of the day's minutes, after which no more rehearsals start
AT_ONCE = 2
STILL_RUNS = timedelta(days=14)  # a job with no run in that time was probably renamed or removed


def unrehearsed_jobs(snapshot: Snapshot) -> object:
    config, repository = snapshot.config, snapshot.repository
    if config.dry_run or not (config.rerun.rehearse and config.probes.minutes_per_day):
        return None
    if not (jobs := snapshot.survey and snapshot.survey.survey.rerun_jobs):
        return None
    trials = _rehearsals(snapshot.session, repository)
    versions = [job.version for job in jobs if job.version not in trials]
    under_way = sum(not trial.finished_at for trial in trials.values())
    return versions and (versions, under_way, bool(repository.last_result_at))


def rehearse(bot: Bot, repository: Repository) -> None:
    """Order the next rehearsal, if few are under way and the day's budget allows."""
    with bot.db.read() as session:
        under_way = sum(
            not trial.finished_at for trial in _rehearsals(session, repository).values()
        )
        used = minutes_today(session, repository.id, bot.now(), [ForRehearsal.purpose])
        has_room = under_way < AT_ONCE and used < repository.config.probes.minutes_per_day * SHARE
        if not has_room or (due := next(_due(session, repository), None)) is None:
            return
    if (head := bot.repo(repository).git.head(repository.default_branch)) is None:
        return
    job, origin, candidates = due
    test = _as_ci_names_it(bot, repository, origin, candidates)
    request = Request(
        secrets.token_hex(12),
        head,
        test.test,
        test.framework,
        test.file,
        runs=RUNS,
        seconds=SECONDS,
    )
    trial = Trial(
        repository_id=repository.id,
        test_id=None,
        key=f"rehearsal:{job.version}",
        kind=ForRehearsal(),
        purpose=ForRehearsal.purpose,
        commit=head,
        trust=Trust.DEFAULT,
        job=origin.job,
        labels=origin.labels,
        request=request,
        workflow=repository.config.rerun.workflow,
        ordered_at=bot.now(),
    )
    with bot.change(repository) as (session, _):
        if not find_trial(session, repository.id, trial.key):
            session.add(trial)


def _as_ci_names_it(
    bot: Bot, repository: Repository, origin: Origin, candidates: Sequence[Result]
) -> Result:
    """Choose one of the tests, with its id, file and framework if the run can still be read.

    Of a passing test only its key is stored, which not every runner can look up.
    """
    run = CiRun(provider="actions", id=origin.run, attempt=origin.attempt, event="push")
    thrift = Thrift(now=bot.now(), testless=(), is_awaited=lambda job: job == origin.job)
    collected = bot.ci(repository, "actions").read(run, lambda _: {}, thrift)
    keys = {key_of(candidate.test) for candidate in candidates}
    passed = [
        result
        for own, report in (collected.runs if collected else ())
        if own.job == origin.job
        for result in report.results
        if result.outcome is Outcome.PASSED and key_of(result.test) in keys
    ]
    plain = [result for result in passed if result.test == without_case(result.test)]
    chosen = sorted(plain or passed or candidates, key=lambda result: result.test)
    return replace(middle := chosen[len(chosen) // 2], test=without_case(middle.test)[:MAX_ID])


def readiness(session: Session, repository: Repository) -> Readiness:
    jobs, trials = known_rerun_jobs(session, repository.id), _rehearsals(session, repository)
    proven, untried, uncopied, gaps = [], [], [], []
    for row in _test_jobs(session, repository) if jobs else ():
        job = job_for(jobs, row.job)
        trial = trials.get(job.version) if job else None
        if job is None:
            uncopied.append(row.job)
        elif trial is None or trial.job != row.job or not trial.finished_at:
            untried.append(row.job)
        elif failure := _why_it_failed(trial):
            gaps.append(Gap("rehearsal_failed", (row.job, trial.request.test, failure, trial.url)))
        else:
            proven.append(row.job)
    gaps += [Gap("no_copy", tuple(uncopied))] if uncopied else []
    return Readiness(tuple(proven), tuple(untried), tuple(gaps))


def ended_rehearsals(session: Session, repository: Repository) -> list[int]:
    return sorted(
        trial.id for trial in _rehearsals(session, repository).values() if trial.finished_at
    )


def _why_it_failed(trial: Trial) -> str:
    answer = trial.answer
    if answer is None or trial.fault:
        return trial.detail or trial.state.replace("-", " ")
    if answer.problem:
        return (
            trial.detail
            or answer.detail.strip().partition("\n")[0]
            or answer.problem.replace("_", " ")
        )
    if answer.failed == answer.runs:
        return answer.causes[0].message.partition("\n")[0] if answer.causes else "no run ended"
    return ""


def _rehearsals(session: Session, repository: Repository) -> dict[str, Trial]:
    """Return the repository's rehearsals, by the version of the job that each tried."""
    query = select(Trial).filter_by(repository_id=repository.id, purpose=ForRehearsal.purpose)
    return {trial.key.partition(":")[2]: trial for trial in session.exec(query)}


def _test_jobs(session: Session, repository: Repository) -> list[RunRow]:
    """Return the last run of each job of Actions that runs tests, and that CI still has."""
    rows = [
        row
        for row in latest_by_job(session, repository.id, pulls_too=True)
        if row.facts.origin.provider == "actions"
        and (row.facts.unnamed_passes or shared(session, row.ran_id))
    ]
    last = max((row.finished_at for row in rows), default=None)
    recent = (row for row in rows if last and last - row.finished_at < STILL_RUNS)
    return sorted(recent, key=lambda row: row.job)


def _due(
    session: Session, repository: Repository
) -> Iterator[tuple[RerunJob, Origin, list[Result]]]:
    """Yield each job that has had no rehearsal, with a green CI run and tests to try."""
    jobs, done = known_rerun_jobs(session, repository.id), set(_rehearsals(session, repository))
    rows = [row for row in _test_jobs(session, repository) if not row.facts.origin.red]
    # The latest names, on Linux, where runs are cheapest.
    rows.sort(
        key=lambda row: (platform_of(row.facts.origin) != "linux", -row.finished_at.toordinal())
    )
    doubted = tests_in(session, repository.id, set(State) - {State.HEALTHY})
    for row in rows:
        job = job_for(jobs, row.job)
        if job is None or job.version in done:
            continue
        sound = set(shared(session, row.ran_id)) - {test.key for test in doubted}
        # A log of dots names only tests that have failed. A flaky one still passes most runs.
        candidates = [Result(key, Outcome.PASSED) for key in sound] or [
            Result(test.name, Outcome.PASSED, file=test.path, framework=test.framework)
            for test in doubted
            if test.state is State.FLAKY and row.job in test.record.jobs
        ]
        if candidates:
            yield job, row.facts.origin, candidates
