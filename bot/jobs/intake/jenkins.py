"""A commit status that points at a Jenkins build -> recorded runs."""

import logging
from dataclasses import fields, replace
from datetime import timedelta

from sqlmodel import select

from bot.ci.actions.code import Code
from bot.ci.jenkins.addresses import Place
from bot.ci.jenkins.builds import attempt_of, read_build
from bot.ci.jenkins.results import PROVIDER, Collected, collect
from bot.ci.jenkins.server import Jenkins, Refused
from bot.ci.trust import checked
from bot.jobs.context import Bot
from bot.jobs.dispatch import job, task
from bot.jobs.intake.results import record
from bot.queue.tasks import Lane
from bot.store.tables.repositories import Repository
from bot.store.tables.runs import RunRow

LOOK_AGAIN = 120  # seconds, while the build runs
LONGEST_BUILD = timedelta(days=2)

log = logging.getLogger(__name__)


@job("read-jenkins", Lane.FETCH)
def read_jenkins(bot: Bot, repository: Repository, url: str, sha: str) -> None:
    jenkins = Jenkins.listed(bot.settings, url)
    if jenkins is None:
        log.info("A status points at %s, which is on no server of FLAKYBOT_JENKINS", url[:200])
        return
    with jenkins:
        try:
            _read(bot, repository, jenkins, jenkins.place(url), sha)
        except Refused as error:
            record(bot, repository, (PROVIDER, url[:300], 1), [], [str(error)])


def _read(bot: Bot, repository: Repository, jenkins: Jenkins, place: Place, sha: str) -> None:
    build = read_build(jenkins, place)
    if {"NONCE", "REQUEST"} <= build.parameters.keys():
        return  # one of the bot's own trials, whose failures are no CI run's
    if build.building:
        # Some pipelines post a status for each stage, and none when the build ends. The id is
        # made from the time, so that all of those wait as one.
        if bot.now() - build.started_at < LONGEST_BUILD:
            url, turn = jenkins.url(place), int(bot.now().timestamp() // LOOK_AGAIN)
            key = f"read-jenkins:{repository.id}:{url}:{sha}:{turn}"
            bot.queue.put(
                task("read-jenkins", repository.id, id=key, delay=LOOK_AGAIN, url=url, sha=sha)
            )
        return
    first, attempt, _ = attempt_of(jenkins, build)
    if _is_recorded(bot, repository, str(first), attempt):
        bot.then("review", repository)
        return
    _record(bot, repository, collect(jenkins, build, sha, repository.config.seeds))


def _is_recorded(bot: Bot, repository: Repository, run: str, attempt: int) -> bool:
    query = select(RunRow.id).filter_by(repository_id=repository.id, provider=PROVIDER)
    with bot.db.read() as session:
        return session.exec(query.filter_by(run=run, attempt=attempt)).first() is not None


def _record(bot: Bot, repository: Repository, collected: Collected) -> None:
    runs, problems = collected.runs, collected.problems
    if runs:
        code, doubts = checked(bot.repo(repository), repository.default_branch, runs[0][0])
        if code.base:
            # A merge that Jenkins made is on its agent alone, with a new hash in every build.
            # Its two parents name the same code, and can be linked to and checked out.
            code = replace(code, commit=code.head or code.commit, head="")
        known = {field.name: getattr(code, field.name) for field in fields(Code)}
        runs = [(replace(origin, **known), report) for origin, report in runs]
        problems = problems + doubts
    record(bot, repository, collected.attempt, runs, problems)
