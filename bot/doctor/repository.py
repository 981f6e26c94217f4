"""Check one repository's config, issues, rerun workflow or job, and latest results."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache

from sqlmodel import col, select

from bot.ci.jenkins.server import Jenkins, Refused
from bot.config.reading import MAX_BYTES, PATHS, read_config
from bot.config.repository import Config
from bot.doctor.checks import Check, Severity, guarded, of_gap, ok, problem, warning
from bot.errors import BadInput, RetryLater
from bot.github.app_values import Installation
from bot.github.errors import TooLarge
from bot.github.repo import Repo
from bot.github.values import RepoInfo
from bot.jobs.repositories import first_of
from bot.jobs.survey.gaps import unread_jobs, wish_gaps, workflow_gaps
from bot.jobs.trials.rehearsals import readiness
from bot.logs import cause
from bot.model.survey import Gap
from bot.settings import Settings
from bot.store.database import Database
from bot.store.shared import shared
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow
from bot.templates import say

QUIET = timedelta(days=14)
LATEST_RUNS = 5000
ACCESS = "Check the installation's permissions."


def check_repository(
    settings: Settings,
    repo: Repo,
    info: RepoInfo,
    stored: Repository | None,
    installation: Installation,
    now: datetime,
) -> Iterator[Check]:
    config = stored.config if stored else Config()
    try:
        config = read_config(data := first_of(repo, PATHS, MAX_BYTES))
    except (BadInput, TooLarge) as error:
        meanwhile = "the last valid settings are used"
        if not (stored and stored.settings):
            config, meanwhile = Config(), "the bot writes nothing but an issue about it"
        mend = f"Mend it on the default branch. Until then {meanwhile}."
        yield problem("config", f"{PATHS[0]}: {error}", mend)
    else:
        yield ok("config", "It is valid." if data else "There is none: the defaults apply.")
    if config.dry_run:
        mend = f"Remove `dry_run` from {PATHS[0]} when you have seen enough."
        yield warning("dry-run", "The bot writes nothing here.", mend)
    if info.has_issues:
        yield ok("issues", "Issues are enabled.")
    else:
        mend = 'Turn on "Issues" under "Features" in the repository\'s settings.'
        yield problem("issues", "Issues are disabled, so no test can be reported.", mend)
    for gap in wish_gaps(installation, config, stored.codeowners if stored else ""):
        is_mild = gap.kind == "team_permission"
        yield of_gap("permissions", gap, Severity.WARNING if is_mild else Severity.PROBLEM)
    yield from guarded("reruns", _reruns(settings, repo, config), ACCESS)
    if stored:
        yield from _rehearsals(settings, stored)
    yield _results(stored, now)
    if stored and (unread := _unread_jobs(settings, stored)):
        yield of_gap("unread-jobs", Gap("nothing_read", unread), Severity.WARNING)


def _reruns(settings: Settings, repo: Repo, config: Config) -> Iterator[Check]:
    if config.rerun.jenkins_job:
        yield _jenkins_job(settings, config.rerun.jenkins_job)
        return
    gaps = workflow_gaps(repo, config)
    for gap in gaps:
        is_a_choice = gap.kind == "no_workflow" and not config.probes.minutes_per_day
        is_mild = is_a_choice or gap.kind == "workflow_drift"
        yield of_gap("reruns", gap, Severity.WARNING if is_mild else Severity.PROBLEM)
    if not gaps:
        yield ok("reruns", f"{config.rerun.workflow} is ready.")


def _rehearsals(settings: Settings, stored: Repository) -> Iterator[Check]:
    with closing(Database(settings.database)) as db, db.read() as session:
        reruns = readiness(session, stored)
    for gap in reruns.gaps:
        severity = Severity.WARNING if gap.kind == "no_copy" else Severity.PROBLEM
        yield of_gap("rehearsals", gap, severity)
    words = str(say("survey", "readiness", reruns=reruns))
    if reruns.proven:
        yield ok("rehearsals", words)
    elif reruns.untried and stored.config.rerun.rehearse and not reruns.gaps:
        mend = "A rehearsal needs a green run that names its tests, as JUnit XML does."
        yield warning("rehearsals", words, mend)


def _jenkins_job(settings: Settings, url: str) -> Check:
    jenkins = Jenkins.listed(settings, url)
    if jenkins is None:
        mend = "Add the server's address and credentials to FLAKYBOT_JENKINS."
        return problem("reruns", f"{url} is on no server that the bot may use.", mend)
    try:
        with jenkins:
            jenkins.api(jenkins.place(url).job.path, "name")
    except (RetryLater, Refused) as error:
        mend = "Check `rerun.jenkins_job`, and the credentials in FLAKYBOT_JENKINS."
        return problem("reruns", cause(error), mend)
    return ok("reruns", f"The Jenkins job {url} answers.")


def _results(stored: Repository | None, now: datetime) -> Check:
    last = stored.last_result_at if stored else None
    if last is None:
        return of_gap("results", Gap("no_results"), Severity.WARNING)
    message = f"The last results came in on {last:%Y-%m-%d}."
    if now - last > QUIET:
        return warning("results", message, "If CI has run since, see the deliveries and the queue.")
    return ok("results", message)


def _unread_jobs(settings: Settings, stored: Repository) -> tuple[str, ...]:
    rows = (
        select(RunRow).filter_by(repository_id=stored.id).order_by(col(RunRow.finished_at).desc())
    )
    with closing(Database(settings.database)) as db, db.read() as session:
        latest = session.exec(rows.limit(LATEST_RUNS)).all()[::-1]
        names_tests = cache(lambda ran_id: bool(shared(session, ran_id)))
        tested: set[str] = set()
        for row in latest:
            if row.job not in tested and (row.facts.unnamed_passes or names_tests(row.ran_id)):
                tested.add(row.job)
        return unread_jobs([row.facts for row in latest], tested)
