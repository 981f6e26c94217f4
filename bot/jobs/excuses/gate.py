"""`upload --gate`: whether known flakes explain the exit code of the command that ran the tests."""

from dataclasses import dataclass, replace

from bot.errors import RetryLater
from bot.jobs.context import Bot
from bot.jobs.excuses.edits import edits_of
from bot.jobs.excuses.rulings import note_excused, rule_on
from bot.model.frameworks import framework_named
from bot.model.results import Report
from bot.model.runs import Origin, Run, Trust
from bot.store.tables.repositories import Repository
from bot.templates import say
from bot.triage.excuses import RedJob, Ruling
from bot.triage.facts import to_run
from bot.triage.packages import Packages

MOST_NAMED = 200


@dataclass(frozen=True)
class GateAnswer:
    passes: bool
    excused: list[str]
    blocking: list[str]
    reasons: list[str]  # one sentence for each test or job that stays red, and each that is excused


def answer_gate(
    bot: Bot,
    repository: Repository | None,
    origin: Origin,
    report: Report,
    code: int,
    is_whole: bool,
) -> GateAnswer:
    """`is_whole`: every file of the upload was read."""
    if code == 0:
        return GateAnswer(True, [], [], [])
    if repository is None:
        return GateAnswer(False, [], [], ["GitHub could not be asked which repository this is."])
    # CircleCI names any open pull request of the branch, such as one from main to a release.
    if (origin.branch, origin.commit) == (repository.default_branch, repository.head):
        origin = replace(origin, pull_request=None)
    is_default = origin.branch in ("", repository.default_branch) and not origin.pull_request
    if is_default and origin.trust is not Trust.FORK:
        origin = replace(origin, trust=Trust.DEFAULT)
    report = Packages(repository.namesakes.splitlines()).qualify(report, origin.job)
    run = to_run(
        replace(origin, seconds=sum(result.seconds or 0 for result in report.results)), report
    )
    try:
        ruled = rule_on(bot, repository, [run], edits_of(bot, repository, origin))
    except RetryLater:
        return GateAnswer(False, [], [], ["GitHub could not be asked what this change edits."])
    ruling = ruled.ruling
    if not is_whole:
        ruling.jobs.append(RedJob(run.origin, "unread"))
    if not ruling.jobs and not means_failed_tests(code, run):
        ruling.jobs.append(RedJob(run.origin, "exit-code"))
    if ruling.is_green:
        note_excused(bot, repository, ruling)
    return _answer(ruling, dict(ruled.issues))


def means_failed_tests(code: int, run: Run) -> bool:
    rows = [framework_named(name) for name in {failure.framework for failure in run.failures}]
    if len(rows) == 1 and rows[0].exits_with_count and code == len(run.failures):
        return True
    return all(code == row.failure_exit_code for row in rows)


def _answer(ruling: Ruling, issues: dict[str, int]) -> GateAnswer:
    excused, blocking = ruling.excused[:MOST_NAMED], ruling.blocking[:MOST_NAMED]
    reasons = [f"This job {say('check', 'job_reason', job=job)}" for job in ruling.jobs]
    reasons += [
        f"{failed.failure.case} {say('check', 'reason', word=failed.because)}."
        for failed in blocking
    ]
    for failed in excused:
        issue = issues.get(failed.failure.test)
        reasons.append(
            f"{failed.failure.case} is a known flake" + f" (#{issue})" * bool(issue) + "."
        )
    return GateAnswer(
        passes=ruling.is_green,
        excused=[failed.failure.case for failed in excused],
        blocking=[failed.failure.case for failed in blocking],
        reasons=reasons,
    )
