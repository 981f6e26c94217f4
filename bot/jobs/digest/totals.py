"""Keep the digest's stored counts of harm, CI jobs and incidents in step with the verdicts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

from sqlmodel import Session, select

from bot.config.digest import Digest
from bot.jobs.context import Bot
from bot.jobs.digest.harm import count_of, ran_tests
from bot.model.runs import Identity, Origin, Run, Trust
from bot.model.verdicts import Call, Incident, Role
from bot.store.excuses import excused_among
from bot.store.health import day_of
from bot.store.tables.health import IncidentSeen, JobSeen
from bot.store.tables.repositories import Repository
from bot.store.tests import tests_by_key
from bot.store.totals import Attempt, counted_failures, recount
from bot.triage.history import History
from bot.triage.records import Record, began

JOB_DAYS = 20  # enough to know a job's habits


def count_harm(
    bot: Bot, repository: Repository, history: History, runs: Sequence[Run], keys: Collection[str]
) -> None:
    """Count harm for new `runs`, and for `keys` whose verdicts may have changed. Safe to repeat."""
    if not runs and not keys:
        return
    now, config = bot.now(), repository.config.digest
    flakes = _Flakes(history, runs)
    replaced = {identity[:3] for run in runs for identity in run.replaces}
    attempts = {run.origin.identity[:3] for run in runs} | replaced
    with bot.db.read() as session:
        counted = counted_failures(session, repository.id, keys, now)
        flakes.look_up(session, repository, keys)
        for key in keys:
            attempts |= flakes.miscounted(key, counted[key])
        jobs = {attempt: found for attempt in attempts if (found := history.index.attempt[attempt])}
        failed = {test for some in jobs.values() for job in some for test in job.accused}
        flakes.look_up(session, repository, failed.difference(keys))
    counts = {attempt: count_of(some, flakes.flaked, config) for attempt, some in jobs.items()}
    counts = dict.fromkeys(replaced) | counts
    incidents = history.incidents()
    with bot.change(repository) as (session, _):
        flaked = {attempt: count for attempt, count in counts.items() if count and count.flaked}
        for attempt in excused_among(session, repository.id, flaked):  # it blocked no pull request
            counts[attempt] = replace(flaked[attempt], pull_request=None)
        recount(session, repository.id, counts, now)
        _note_jobs(session, repository.id, runs, config)
        _note_incidents(session, repository.id, incidents, config)


class _Flakes:
    """Tells which failures were flakes, by today's verdicts."""

    def __init__(self, history: History, news: Sequence[Run]) -> None:
        self.history = history
        self.earliest = min((began(run.origin) for run in news), default=None)
        self.called_flaky: set[str] = set()
        self._found: dict[tuple[str, bool], set[Identity]] = {}

    def look_up(self, session: Session, repository: Repository, keys: Collection[str]) -> None:
        tests = tests_by_key(session, repository.id, keys)
        self.called_flaky.update(key for key, test in tests.items() if test.standing.flaky)

    def flaked(self, test: str, record: Record) -> bool:
        start = self.history.index.window(test)
        return record.origin.identity in self._of(test, bool(start and record.began < start))

    def miscounted(self, test: str, counted: Counter[Attempt]) -> set[Attempt]:
        start = self.history.index.window(test)
        whole = bool(start and self.earliest and self.earliest < start)
        actual = Counter(identity[:3] for identity in self._of(test, whole))
        differing = {
            attempt for attempt in {*actual, *counted} if actual[attempt] != counted[attempt]
        }
        if whole or not start:
            return differing
        jobs = self.history.index.attempt
        return {
            attempt for attempt in differing if any(job.began >= start for job in jobs[attempt])
        }

    def _of(self, test: str, whole: bool) -> set[Identity]:
        """Return the runs where `test` flaked.

        If it fails often, only its latest, unless `whole`.
        """
        if (test, whole) not in self._found:
            verdict = self.history.judge_whole(test) if whole else self.history.judge(test)
            # One failure between two passes may as well have been a mistake that was put right.
            known = verdict.call is Call.FLAKY or test in self.called_flaky
            roles = (Role.RETRIED, Role.ISOLATED) if known else (Role.RETRIED,)
            flakes = (flake for flake in verdict.flakes if flake.role in roles)
            self._found[test, whole] = {flake.origin.identity for flake in flakes}
        return self._found[test, whole]


def _note_jobs(session: Session, repository_id: int, runs: Sequence[Run], config: Digest) -> None:
    by_job: dict[str, list[Origin]] = defaultdict(list)
    for run in runs:
        if ran_tests(run) and run.origin.trust != Trust.FORK:
            by_job[run.origin.job].append(run.origin)
    for name, origins in by_job.items():
        last = max(origins, key=lambda origin: origin.finished_at)
        row = session.get(JobSeen, (repository_id, name))
        row = row or JobSeen(repository_id=repository_id, job=name, last_at=last.finished_at)
        if last.finished_at >= row.last_at:
            row.last_at, row.url = last.finished_at, last.url
        days = {*row.days, *(day_of(config, origin.finished_at) for origin in origins)}
        row.days = tuple(sorted(days)[-JOB_DAYS:])
        session.add(row)


def _note_incidents(
    session: Session, repository_id: int, incidents: Sequence[Incident], config: Digest
) -> None:
    """Store the history's incidents, and delete those that have left it or were explained away."""
    query = select(IncidentSeen).filter_by(repository_id=repository_id)
    rows = {row.key: row for row in session.exec(query)}
    for incident in incidents:
        days: dict[Attempt, date] = {
            origin.identity[:3]: day_of(config, origin.finished_at) for origin in incident.runs
        }
        row = rows.pop(incident.key, None)
        row = row or IncidentSeen(repository_id=repository_id, key=incident.key, over=False)
        row.kind, row.message = incident.kind, incident.message.partition("\n")[0][:200]
        row.over, row.runs = incident.over_at is not None, dict(Counter(days.values()))
        session.add(row)
    for row in rows.values():
        session.delete(row)
