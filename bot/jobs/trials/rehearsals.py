"""Rehearse each new or changed job of the rerun workflow once, on a test that CI passes.

Until then nobody knows that the copy works, and the first to find out would be someone who has
asked for a rerun.
"""

import secrets
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlmodel import Session, select

from bot.init.copied_jobs import job_for
from bot.jobs.context import Bot
from bot.jobs.snapshot import Snapshot
from bot.model.runs import Trust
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
from bot.store.trials import latest_by_job, minutes_today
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
    """Order the rehearsals that are due, a few at a time and within the day's budget."""
    with bot.db.read() as session:
        if not any(_due(session, repository)):
            return
    if (head := bot.repo(repository).git.head(repository.default_branch)) is None:
        return
    budget = repository.config.probes.minutes_per_day * SHARE
    with bot.change(repository) as (session, repository):
        for job, row, test in list(_due(session, repository)):
            trials = _rehearsals(session, repository).values()
            used = minutes_today(session, repository.id, bot.now(), [ForRehearsal.purpose])
            if used >= budget or sum(not trial.finished_at for trial in trials) >= AT_ONCE:
                return
            request = Request(secrets.token_hex(12), head, test, runs=RUNS, seconds=SECONDS)
            trial = Trial(
                repository_id=repository.id,
                test_id=None,
                key=f"rehearsal:{job.version}",
                kind=ForRehearsal(),
                purpose=ForRehearsal.purpose,
                commit=head,
                trust=Trust.DEFAULT,
                job=row.job,
                labels=row.facts.origin.labels,
                request=request,
                workflow=repository.config.rerun.workflow,
                ordered_at=bot.now(),
            )
            session.add(trial)
            session.flush()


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


def _due(session: Session, repository: Repository) -> Iterator[tuple[RerunJob, RunRow, str]]:
    """Yield each job that has had no rehearsal, with a green CI run and a test to try."""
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
        passed = _short(sorted(set(shared(session, row.ran_id)) - {test.key for test in doubted}))
        # A log of dots names only tests that have failed. A flaky one still passes most runs.
        flaky = _short(
            [
                test.name
                for test in doubted
                if test.state is State.FLAKY and row.job in test.record.jobs
            ]
        )
        if tests := passed or flaky:
            done.add(job.version)
            yield job, row, tests[len(tests) // 2]


def _short(tests: Sequence[str]) -> list[str]:
    return [test for test in tests if len(test) <= MAX_ID]
