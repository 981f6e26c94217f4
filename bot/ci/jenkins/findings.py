"""Match a Jenkins build's test reports to its stages, and merge the tries of `retry` blocks."""

from dataclasses import dataclass, replace

from bot.ci.jenkins.stages import Names, Stage
from bot.model.names import short_name
from bot.model.results import Ending, Outcome, Report, Result
from bot.reports.merging import merge


@dataclass(eq=False)
class StageFindings:
    stage: Stage
    log: Report | None = None
    junit: Report | None = None


def after_retries(earlier: list[Report], last: Report) -> Report:
    """Return the report of a `retry` block's last try, with the earlier tries' failures added."""
    failures = [r for report in earlier for r in report.results if r.outcome == Outcome.FAILED]
    named = {result.test for result in last.results}
    went_through = last.unnamed_passes and last.ending == Ending.FINISHED and not last.stopped_early
    passes = [
        Result(test, Outcome.PASSED)
        for test in dict.fromkeys(failure.test for failure in failures)
        if went_through and test not in named  # it was one of the dots
    ]
    return replace(
        last,
        results=[*failures, *last.results, *passes],
        unnamed_passes=max(last.unnamed_passes - len(passes), 0),
    )


def place_report(junit: Report, names: Names, found: list[StageFindings]) -> None:
    """Give a test report to the stage that ran it, so that no failure is counted in two jobs.

    Many pipelines publish their reports from a later stage, or from a `post` section.
    """
    own = next((one for one in found if one.stage.names == names), None)
    if own is None:
        found.append(own := StageFindings(Stage(names)))
    siblings = [
        one
        for one in found[: found.index(own)]
        if one.stage.branches[: len(own.stage.branches)] == own.stage.branches
        and has_tests(one.log)
        and not one.junit
    ]
    if has_tests(own.log) or not siblings:
        own.junit = merge([own.junit, junit]) if own.junit else junit
    elif len(siblings) == 1:
        siblings[0].junit = junit
    else:  # it does not say which of them ran what, so their logs speak for their failures
        logs = [one.log for one in siblings if one.log]
        told = {short_name(r.test) for log in logs for r in log.results if r.kind}
        junit.results = [r for r in junit.results if short_name(r.test) not in told]
        own.junit = junit


def has_tests(report: Report | None) -> bool:
    return bool(report and (report.results or report.unnamed_passes))


def has_failure(report: Report | None) -> bool:
    last = {result.test: result.outcome for result in report.results} if report else {}
    return Outcome.FAILED in last.values()
