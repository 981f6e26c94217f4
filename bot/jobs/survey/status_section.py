"""Run the survey of a repository's skips and set-up, and write its part of the status issue."""

from dataclasses import replace
from datetime import timedelta

from bot.jobs.context import Bot
from bot.jobs.issues.adoption import is_kept_up, matcher_for, view_of
from bot.jobs.snapshot import Snapshot
from bot.jobs.survey import gaps
from bot.jobs.survey.findings import Findings, findings_text, tests_found, with_issues
from bot.jobs.survey.old_skips import survey_skips
from bot.jobs.survey.past_runs import DAYS
from bot.jobs.trials.rehearsals import ended_rehearsals, readiness
from bot.lifecycle.machine import is_tracked
from bot.model.standing import State
from bot.model.survey import Gap
from bot.store.survey import issue_posts, reading_problems
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill, SurveyRow
from bot.store.tests import tests_in

SKIPS_KEEP = timedelta(days=6)  # so that a weekly survey never finds them fresh
PROBLEMS_KEEP = timedelta(days=7)
SECTION_LIMIT = 15_000


def survey_inputs(snapshot: Snapshot) -> object:
    """Describe when to survey: after the backfill, and then on each day with a CI result."""
    backfill, last = snapshot.backfill, snapshot.repository.last_result_at
    if backfill is None:
        return snapshot.config.probes.old_skips
    # In an organization most repositories have no CI, and want to hear nothing.
    is_wanted = backfill.listed or backfill.problem or last or snapshot.repository.settings
    if not is_wanted or not (backfill.finished_at or backfill.paused):
        return None
    return backfill.finished_at, last and last.date()


def survey(bot: Bot, repository: Repository) -> None:
    """Look for faults in the set-up. Once a week, also list the skips that people wrote."""
    with bot.db.read() as session:
        row, backfill = session.get(SurveyRow, repository.id), session.get(Backfill, repository.id)
    project = view_of(bot, repository)
    workflow_gaps, rerun_jobs = gaps.read_rerun_workflow(project.repo, repository.config)
    missing = (*_gaps(bot, repository, backfill), *workflow_gaps) if backfill else ()
    # The probes of old skips go by the list, so they get a fresh one for each survey.
    if row and abs(bot.now() - row.at) < SKIPS_KEEP and not repository.config.probes.old_skips:
        found, at = row.survey, row.at
    elif row and project.source and project.source.commit == row.survey.commit:
        found, at = row.survey, bot.now()
    else:
        found, at = survey_skips(project), bot.now()
    with bot.change(repository) as (session, _):
        row = session.get(SurveyRow, repository.id)
        row = row or SurveyRow(repository_id=repository.id, taken=[])
        row.at, row.survey, row.gaps = at, replace(found, rerun_jobs=rerun_jobs), missing
        session.add(row)


def _gaps(bot: Bot, repository: Repository, backfill: Backfill) -> list[Gap]:
    installation = bot.github.installation_for(repository.full_name)
    found = gaps.installation_gaps(installation) if installation else []
    if installation:
        found += gaps.wish_gaps(installation, repository.config, repository.codeowners)
    if bot.polls:
        found += gaps.sync_gaps(bot.repo(repository), repository.config, bot.now())
    if backfill.problem and repository.last_result_at is None:
        found.append(Gap("runs_unreadable", (backfill.problem,)))
    if backfill.left == ():
        with bot.db.read() as session:
            problems = reading_problems(session, repository.id, bot.now() - PROBLEMS_KEEP)
        with bot.history(repository) as history:
            found += gaps.result_gaps(history, problems, no_server=bot.polls)
    return found


def findings_inputs(snapshot: Snapshot) -> object:
    row, backfill = snapshot.survey, snapshot.backfill
    if row is None or backfill is None:
        return None
    tests = snapshot.tests(set(State))
    held = [(test.id, test.state, test.record.reported) for test in tests if test.standing.held]
    issues = [(test.id, test.issue_id) for test in tests if test.issue_id]
    reruns = row.survey.rerun_jobs, ended_rehearsals(snapshot.session, snapshot.repository)
    return reruns, row.at, row.gaps, backfill.finished_at, held, issues


def write_findings(bot: Bot, repository: Repository) -> None:
    """Write the status issue's section. A test drops out of it once it has an issue."""
    with bot.db.read() as session:
        row = session.get_one(SurveyRow, repository.id)
        backfill = session.get_one(Backfill, repository.id)
        tests = tests_in(session, repository.id, set(State) - {State.HEALTHY})
        posts = issue_posts(session, repository.id).items()
        reruns = readiness(session, repository)
    tracked = {test.key for test in tests if is_tracked(test.standing)}
    records = {test.key: test.record for test in tests if test.record.counted_at}
    with bot.history(repository) as history:
        findings = Findings(
            read=backfill.listed - len(backfill.left or ()),
            left=len(backfill.left or ()),
            days=DAYS,
            tests=tests_found(history, repository.config, records, tracked, past_only=True),
            incidents=[one for one in history.incidents() if one.runs[-1].backfilled],
            survey=row.survey,
            gaps=(*row.gaps, *reruns.gaps),
            reruns=reruns,
            waiting=backfill.left != (),
            adopted=sorted(number for number, post in posts if is_kept_up(post)),
        )
    project = view_of(bot, repository)
    if findings.accused:
        matcher = matcher_for(bot, repository, project)
        findings = replace(findings, tests=with_issues(findings.tests, matcher.match))
    section = findings_text(findings, repository.config, project.url, bot.now(), SECTION_LIMIT)
    with bot.change(repository) as (session, _):
        session.get_one(SurveyRow, repository.id).section = section
