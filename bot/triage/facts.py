"""Reduce a parsed test report to the facts that are stored for a run."""

from collections import Counter
from dataclasses import replace

from bot.model.names import key_of, without_case
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Failure, Origin, Run
from bot.triage.signatures import signature

MOST_INVOCATIONS = 30  # more than this means one report for each class or file
MOST_ERRORS = 10  # kept for one case, besides its first


def to_run(origin: Origin, report: Report) -> Run:
    """Return the run to store: the set of tests that ran, and each failed case in full."""
    positions: dict[str, int] = {}
    failures: dict[str, Failure] = {}
    skipped, failed = Outcome.SKIPPED, Outcome.FAILED
    for result in report.results:
        if result.outcome is skipped:
            continue
        case = result.test
        position = positions.setdefault(case, len(positions))
        if case in failures:
            earlier = replace(failures[case], recovered=result.outcome is not failed)
            failures[case] = earlier if earlier.recovered else _with_error(earlier, result)
        elif result.outcome is failed:
            failures[case] = _failure(result, position, died=case == report.died_in)
    keys = list(map(key_of, positions))
    if failures and not report.unnamed_passes:
        cases = Counter(keys)
        failures = {case: replace(f, cases=cases[f.test]) for case, f in failures.items()}
    marks = _progress_marks(report)
    invocations = tuple(report.invocations)
    executed = {(r.invocation, r.test) for r in report.results if r.outcome is not skipped}
    return Run(
        origin=replace(origin, env={**report.versions, **origin.env}),
        ending=report.ending,
        ran=frozenset(keys),
        failures=_without_parents(failures),
        seeds=report.seeds,
        unnamed_passes=report.unnamed_passes,
        unnamed_skips=report.unnamed_skips,
        unnamed_in=report.unnamed_in,
        stopped_early=report.stopped_early,
        trouble=report.trouble,
        trouble_kind=report.trouble_kind,
        other_error=report.other_error,
        ran_to_end=report.ran_to_end,
        executed=report.unnamed_passes + len(executed),
        skips=report.unnamed_skips + sum(r.outcome is skipped for r in report.results),
        file_sizes=tuple(map(len, marks.values())),
        marks={file: line for file, line in marks.items() if line.strip(".")},
        invocations=invocations if len(invocations) <= MOST_INVOCATIONS else (),
    )


def _progress_marks(report: Report) -> dict[str, str]:
    """Return the marks, such as `..sF`, that pytest printed for each file with unnamed passes.

    If a file ran more than once, keep the run with a failure, or else with the most skips.
    """
    marks = {file: report.marks.get(file, "") for file in report.unnamed_in}
    for invocation in report.invocations.values():
        for file in marks.keys() & invocation.dots.keys():
            both = (invocation.dots[file], marks[file])
            marks[file] = max(both, key=lambda line: ("F" in line, len(line) - line.count(".")))
    return marks


def order_of(report: Report) -> list[str]:
    """Return the ids of the tests that ran, each once. `Failure.position` is an index into this."""
    return list({r.test: None for r in report.results if r.outcome is not Outcome.SKIPPED})


def _failure(result: Result, position: int, died: bool) -> Failure:
    return Failure(
        test=key_of(result.test),
        case=result.test,
        signature=signature(result.message, result.excerpt),
        kind=result.kind or Kind.ERROR,
        message=result.message,
        excerpt=result.excerpt,
        group=result.group,
        seeds=result.seeds,
        position=position,
        died=died,
        file=result.file,
        framework=result.framework,
        invocation=result.invocation,
        package=result.package,
        left_out=result.left_out,
    )


def _with_error(failure: Failure, other: Result | Failure) -> Failure:
    """Add another error of the same test, so that the check excuses it only if it knows all."""
    error = (other.message, other.excerpt)
    if error == (failure.message, failure.excerpt) or error in failure.also:
        return failure
    return replace(failure, also=(*failure.also[1 - MOST_ERRORS :], error))


def _without_parents(failures: dict[str, Failure]) -> tuple[Failure, ...]:
    """Drop the failures of tests that have a failed subtest.

    A test fails whenever a subtest does, and only the subtest says why.
    """
    parents = {parent: case for case in failures if (parent := without_case(case)) != case}
    for parent, case in parents.items():
        if parent in failures:  # it may have an error of its own as well
            failures[case] = _with_error(failures[case], failures[parent])
    kept = (f for f in failures.values() if f.died or f.case not in parents)
    return tuple(sorted(kept, key=lambda failure: failure.position))
