"""Merge one CI job's report files and logs into a single report, without duplicate results."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.model.frameworks import FRAMEWORKS, framework_named, is_named
from bot.model.names import key_of
from bot.model.results import (
    RETRIED,
    Ending,
    Invocation,
    Kind,
    Outcome,
    Report,
    Result,
    first_of_each,
)
from bot.reports.failures import NAMESAKE, NO_BLOCKS, warn
from bot.reports.limits import MAX_SEEDS
from bot.reports.masked import share_masks
from bot.reports.pairing import Attempts, by_test, give_class_to_dead, pair
from bot.reports.seeds import is_of_run

DOCUMENTS = frozenset({"junit", "trx", "nunit", "xunit", "jest-json"})

_A_RETRY = re.compile(r"(?i)(?:retry|re-?run)[-_.]?\d*\.xml$|attempt[-_]?[2-9]")
_GRAVE = (Kind.INFRASTRUCTURE, Kind.OOM)


def merge(reports: Sequence[Report]) -> Report:
    """Merge a job's reports so that each test execution appears once.

    An XML or JSON document is trusted for outcomes; a log adds what only it knows.
    """
    if len(reports) == 1:
        return reports[0]
    distinct: list[Report] = []
    seen: defaultdict[tuple[int, str], list[Report]] = defaultdict(list)
    for report in reports:
        alike = seen[len(report.results), report.results[0].test if report.results else ""]
        if report not in alike:
            alike.append(report)
            distinct.append(report)
    documents = [report for report in distinct if report.format in DOCUMENTS]
    logs = [report for report in distinct if report.format not in DOCUMENTS]
    share_masks(logs, documents)
    merged = Report("+".join(dict.fromkeys(report.format for report in [*documents, *logs])))
    _name_invocations(merged, documents, logs)
    written, printed = _in_turn(documents), _in_turn(_without_steps(logs))
    printed = _by_title(printed, written)
    _warn_of_dropped(merged, documents, written)
    renamed: dict[str, str] = {}
    merged.results = written or printed
    if written and printed:
        # A log that shows every start of the runner has shown every retry too.
        may_lack_retries = all(len(log.invocations) <= 1 for log in logs)
        merged.results = _join(written, printed, renamed, may_lack_retries)
    _sum_up(merged, [*documents, *_without_steps(logs)], renamed)
    _count_unnamed(merged, _without_steps(logs), written, printed)
    _share_seeds(merged, logs)
    give_class_to_dead(merged)
    if written and NO_BLOCKS in merged.warnings:
        merged.warnings.remove(NO_BLOCKS)
    return merged


def _name_invocations(merged: Report, documents: list[Report], logs: list[Report]) -> None:
    """Copy the reports' invocations to `merged`, and give each result its invocation.

    Where the logs name just one folder, the documents were written there too.
    """
    folders = {invocation.folder for log in logs for invocation in log.invocations.values()} - {""}
    for report in (*documents, *logs):
        for name, invocation in report.invocations.items():
            is_there = len(folders) == 1 and report.format in DOCUMENTS
            merged.invocations.setdefault(
                name, Invocation(min(folders)) if is_there else invocation
            )
        if first := next(iter(report.invocations), ""):
            for result in report.results:
                result.invocation = result.invocation or first


def _without_steps(logs: list[Report]) -> list[Report]:
    """Drop the logs whose results the largest log already holds.

    An archive of Actions logs holds each step twice: alone, and inside the job's log.
    """
    if len(logs) < 2 or len(logs) > 200:
        return logs
    whole = max(logs, key=lambda log: (len(log.results), log.unnamed_passes))
    reported = {(result.test, result.outcome, result.message) for result in whole.results}
    return [
        log
        for log in logs
        if log is whole
        or not log.results
        or any(
            (result.test, result.outcome, result.message) not in reported for result in log.results
        )
    ]


def _in_turn(reports: list[Report]) -> list[Result]:
    """Concatenate the reports' results, with retries last.

    A pass in another file is a retry only if that file reran nothing but failures, or is named as a
    retry. Otherwise it is dropped, as more likely the same suite in another configuration.

    Otherwise it is more likely the same suite in another configuration.
    """
    if len(reports) == 1:
        return reports[0].results
    failed = {r.test for report in reports for r in report.results if r.outcome is Outcome.FAILED}
    results: list[Result] = []
    reruns: list[Result] = []
    size = max((len(report.results) for report in reports), default=0)
    for report in reports:
        own = {result.test for result in report.results if result.outcome is Outcome.FAILED}
        passes = any(result.outcome is Outcome.PASSED for result in report.results)
        only_failures = len(report.results) < size and all(r.test in failed for r in report.results)
        if passes and (only_failures or any(map(_A_RETRY.search, report.invocations))):
            reruns += report.results
        else:
            results += [r for r in report.results if r.test in own or r.test not in failed]
    return results + reruns


def _warn_of_dropped(merged: Report, documents: list[Report], kept: list[Result]) -> None:
    if sum(len(document.results) for document in documents) == len(kept):
        return
    ids = set(map(id, kept))
    passes = (r for document in documents for r in document.results if r.outcome is Outcome.PASSED)
    if tests := list(dict.fromkeys(r.test for r in passes if id(r) not in ids)):
        who = tests[0] + f" and {len(tests) - 1:,} more" * (len(tests) > 1)
        why = "that is no retry, since the other file ran more than the failures"
        warn(merged, f"{who} failed in one file and passed in another; {why}")


def _by_title(printed: list[Result], written: list[Result]) -> list[Result]:
    """Rename the results of Jest's log to the ids of its XML, where that leaves out the files."""
    titled = {row.id for row in FRAMEWORKS.values() if row.xml_omits_file}
    if not any(result.framework in titled for result in printed):
        return printed
    titles = {result.test for result in written if result.framework in titled}
    failed = {result.test for result in printed if result.outcome is Outcome.FAILED}

    def as_written(result: Result) -> Result:
        title = result.test.removeprefix(f"{result.file}::")
        if result.test not in failed and title + NAMESAKE in titles:
            title += NAMESAKE
        return replace(result, test=title) if title in titles else result

    return [as_written(result) if result.framework in titled else result for result in printed]


def _join(
    written: list[Result], printed: list[Result], renamed: dict[str, str], may_lack_retries: bool
) -> list[Result]:
    documents, logs = by_test(written), by_test(printed)
    pairs = pair(documents, logs)
    joined: Attempts = {}
    for test, twin in pairs.items():
        # A green job's log may never be read, so the key has to stay the document's.
        renamed[test] = renamed[twin] = test if key_of(test) == key_of(twin) else twin
        joined[test] = joined[twin] = _attempts(
            documents[twin], logs[test], renamed[test], may_lack_retries
        )
    # Only a log that names every test knows the order better.
    first, second = (printed, written) if len(pairs) == len(documents) else (written, printed)
    results = []
    for result in (*first, *second):
        if (attempts := joined.get(result.test)) is None:
            results.append(result)
        else:
            results += attempts
            attempts.clear()
    return results


def _attempts(
    written: list[Result], printed: list[Result], test: str, may_lack_retries: bool
) -> list[Result]:
    if printed[-1].message.startswith("The log ends"):
        printed = printed[:-1]  # it was only cut off
    failures = [result for result in printed if result.outcome is Outcome.FAILED]
    if len(printed) > len(written) or (failures and all(r.kind is None for r in written)):
        # A document keeps only the last attempt, or was written by a later run.
        is_later_pass = len(printed) <= len(written) and written[-1].outcome is Outcome.PASSED
        attempts = printed + written if is_later_pass and may_lack_retries else printed
        others = [result for result in written if result.outcome is Outcome.FAILED]
        is_written = False
    else:
        attempts, others, is_written = written, failures, True
    joined = []
    for result in reversed(attempts):
        if result.outcome is Outcome.FAILED and others:
            other = others.pop()
            result = _failure(*((result, other) if is_written else (other, result)))
        file = result.file or (printed[0].file if printed else None)
        # Only the log's invocation knows its own folder.
        invocation = printed[0].invocation if len(printed) == len(attempts) == 1 else ""
        joined.append(
            replace(result, test=test, file=file, invocation=invocation or result.invocation)
        )
    return joined[::-1]


def _failure(written: Result, printed: Result) -> Result:
    # ctest's XML does not tell a timeout from a crash.
    runs_programs = framework_named(written.framework).runs_programs
    log_knows_more = runs_programs or written.message in ("", RETRIED)
    best, other = (printed, written) if log_knows_more and printed.message else (written, printed)
    built_on = framework_named(printed.framework).built_on
    xml_names_runner = is_named(written.framework) and written.framework != built_on
    return replace(
        best,
        excerpt=best.excerpt or other.excerpt,
        seeds=first_of_each([*written.seeds, *printed.seeds]),
        seconds=written.seconds,
        group=printed.group,
        file=printed.file or written.file,
        framework=written.framework if xml_names_runner else printed.framework,
    )


def _sum_up(merged: Report, reports: list[Report], renamed: dict[str, str]) -> None:
    failed = {result.test for result in merged.results if result.outcome is Outcome.FAILED}
    for report in reports:
        died_in = renamed.get(report.died_in or "", report.died_in)
        is_cut = report.ending is Ending.TRUNCATED
        is_made_good = is_cut and died_in and died_in not in failed
        says_more = merged.ending is Ending.FINISHED or (
            not is_cut and (died_in or not merged.died_in)
        )
        if report.ending is not Ending.FINISHED and not is_made_good and says_more:
            merged.ending, merged.died_in = (
                report.ending,
                died_in if died_in in failed else None,
            )
        merged.stopped_early |= report.stopped_early and not is_made_good
        merged.warnings += [text for text in report.warnings if text not in merged.warnings]
        merged.versions |= report.versions
        merged.other_error = merged.other_error or report.other_error
        # A log with no results cannot know that a failed test is why its step failed.
        is_explained = failed and not report.results and report.format not in DOCUMENTS
        is_plain = report.ending is Ending.FINISHED and report.trouble_kind not in _GRAVE
        if not merged.trouble and not (is_explained and is_plain and not report.stopped_early):
            merged.trouble, merged.trouble_kind = report.trouble, report.trouble_kind
    merged.seeds = tuple(dict.fromkeys(s for report in reports for s in report.seeds))[:MAX_SEEDS]
    del merged.warnings[20:]
    # A log speaks for a document only if the document's failures are in it.
    logs = [r for r in reports if r.format not in DOCUMENTS and (r.results or r.unnamed_passes)]
    reported = {r.test for log in logs for r in log.results if r.outcome is Outcome.FAILED}
    merged.ran_to_end = (
        bool(logs) and len(reported) >= len(failed) and all(log.ran_to_end for log in logs)
    )


def _count_unnamed(
    merged: Report, logs: list[Report], written: list[Result], printed: list[Result]
) -> None:
    def named(outcome: Outcome) -> int:
        """Count the results with this outcome that only the documents name."""
        more = sum(r.outcome is outcome for r in merged.results)
        return max(more - sum(r.outcome is outcome for r in printed), 0) if written else 0

    if passes := sum(log.unnamed_passes for log in logs):
        merged.unnamed_passes = max(passes - named(Outcome.PASSED), 0)
    if skips := sum(log.unnamed_skips for log in logs):
        merged.unnamed_skips = max(skips - named(Outcome.SKIPPED), 0)
    if merged.unnamed_passes:
        merged.unnamed_in = tuple(dict.fromkeys(file for log in logs for file in log.unnamed_in))
        printed_marks = (pair for log in logs for pair in log.marks.items())
        merged.marks = dict(sorted(printed_marks, key=lambda pair: pair[1].count("s")))


def _share_seeds(merged: Report, logs: list[Report]) -> None:
    """Give each failure the run-wide seeds that had just one value in the logs."""
    values = defaultdict(set)
    for seed in (seed for log in logs for seed in log.seeds):
        values[seed.name].add(seed)
    single = [next(iter(seeds)) for seeds in values.values() if len(seeds) == 1]
    if not single:
        return
    merged.results = [
        replace(
            r, seeds=first_of_each([*r.seeds, *(s for s in single if is_of_run(s, r.framework))])
        )
        if r.outcome is Outcome.FAILED
        else r
        for r in merged.results
    ]
