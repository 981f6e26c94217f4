"""Split a log into test runner invocations, and work out which of them are retries.

A job may run one suite in each tox or nox session, or against each database. A pass there says
nothing of a failure in another, so it is dropped. Only a pass with a sign of a retry is kept.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from bot.model.results import Invocation, Outcome, Report, Result
from bot.reports.excerpts import shortened
from bot.reports.failures import clean, note_miscount
from bot.reports.logs.prefixes import folder_in

MOST_DOTS = 2000  # for one file

_FOLDER = re.compile(r"(?:\bcd|\bpushd|--prefix|--dir|--filter|--workspace| -C| -pl)[ =]+(\S+)")
_ONLY_FAILURES = re.compile(r"--lf\b|--last-failed|--onlyFailures|--rerun-failed")


@dataclass(eq=False)
class CiStep:
    command: str = ""
    header: str = ""  # its whole script and its variables, as Actions prints them
    failed: bool = False


@dataclass(eq=False)
class RunnerStart:
    """One start of a runner, up to its totals."""

    step: CiStep = field(default_factory=CiStep)
    session: str = ""  # of tox or nox
    source: str = ""  # what pnpm, Compose or the like put before its lines
    interpreter: str = ""
    root: str = ""
    announced: bool = False  # the line before it said that it is a retry
    results: list[Result] = field(default_factory=list)
    unnamed: int = 0  # passes
    dots: dict[str, str] = field(default_factory=dict)
    finished: bool = False
    counted: int = 0  # failures and errors, by the runner's summary
    ran_to_end: bool | None = None  # None until it gives a summary

    @property
    def setting(self) -> tuple[str, str, str, str]:
        return self.source, self.session, self.interpreter, self.root

    @property
    def failing(self) -> list[Result]:
        """Return the last attempt of each test that ended in failure."""
        red = {result.test for result in self.results if result.outcome is Outcome.FAILED}
        last = {result.test: result for result in self.results if result.test in red}
        return [result for result in last.values() if result.outcome is Outcome.FAILED]

    @property
    def executed(self) -> int:
        ran = {result.test for result in self.results if result.outcome is not Outcome.SKIPPED}
        return len(ran) + self.unnamed

    def add_dots(self, file: str, dots: str) -> None:
        self.dots[file] = (self.dots.get(file, "") + dots)[:MOST_DOTS]


class Starts:
    def __init__(self, report: Report) -> None:
        self.current = RunnerStart()
        self._report = report
        self._ended: list[RunnerStart] = []
        self.results_before = self._unnamed = 0  # that the ended ones hold

    def end(self, finished: bool = False) -> None:
        """Record all that was read since the last call as one start of a runner."""
        report, start = self._report, self.current
        start.results, start.finished = report.results[self.results_before :], finished
        start.unnamed = report.unnamed_passes - self._unnamed
        self.results_before, self._unnamed = len(report.results), report.unnamed_passes
        if start.results or start.unnamed:
            self._ended.append(start)
            self.current = RunnerStart(start.step, start.session, start.source)

    def close(self) -> None:
        """Give the report its invocations, and keep only the passes that may follow a failure."""
        self.end()
        report, names = self._report, Counter[str]()
        report.ran_to_end = bool(self._ended) and all(
            start.ran_to_end or not start.failing for start in self._ended
        )
        for start in self._ended:
            if start.counted and start.counted > (failing := len(start.failing)):
                note_miscount(report, start.counted, failing)
        chains = _with_retries(self._ended)
        failed: set[str] = set()
        dropped: set[int] = set()
        for chain in chains:
            first = chain[0]
            name = shortened(clean(first.session or first.source or first.step.command), 100)
            names[name] += 1
            name += f" ({names[name]})" if names[name] > 1 else ""
            named = _FOLDER.search(f"{first.step.command}\n{first.step.header}")
            folder = (
                first.root or folder_in(first.source) or (named[1].strip("\"'") if named else "")
            )
            report.invocations[name] = Invocation(shortened(clean(folder), 300), first.dots)
            if len(self._ended) == 1:
                return
            for earlier, retry in pairwise(chain):
                passes = _unnamed_passes(earlier, retry)
                retry.results += passes
                report.results += passes
                report.unnamed_passes -= min(len(passes), report.unnamed_passes)
            for result in (result for start in chain for result in start.results):
                result.invocation = name
                if result.test in failed and result.outcome is Outcome.PASSED:
                    dropped.add(id(result))
            whole = RunnerStart(results=[result for start in chain for result in start.results])
            failed.update(result.test for result in whole.failing)
        if dropped:
            report.results[:] = [result for result in report.results if id(result) not in dropped]


def _with_retries(starts: list[RunnerStart]) -> list[list[RunnerStart]]:
    """Group the starts into chains: each one that is no retry, followed by its retries."""
    chains: list[list[RunnerStart]] = []
    for _, group in groupby(
        starts, lambda start: (start.setting, start.step.command, start.step.header)
    ):
        alike = list(group)
        # A loop over settings goes on after a green start. A loop of retries stops at the first.
        until_green = len(alike) > 1 and all(earlier.failing for earlier in alike[:-1])
        until_green = until_green and not alike[-1].failing and not alike[-1].step.failed
        for start in alike:
            is_repeat = until_green and start is not alike[0]
            if chains and (is_repeat or _is_retry(start, chains[-1][-1])):
                chains[-1].append(start)
            else:
                chains.append([start])
    return chains


def _is_retry(start: RunnerStart, earlier: RunnerStart) -> bool:
    """Return whether the log calls this start a retry, or it ran only what had just failed."""
    if start.setting != earlier.setting or not (failing := earlier.failing):
        return False
    if start.announced or _ONLY_FAILURES.search(start.step.command + start.step.header):
        return True
    is_small = start.executed <= len(failing) and start.executed < earlier.executed
    if start.unnamed:
        return (
            is_small and bool(start.dots) and set(start.dots) <= {result.file for result in failing}
        )
    return is_small and {result.test for result in start.results} <= {
        result.test for result in failing
    }


def _unnamed_passes(earlier: RunnerStart, retry: RunnerStart) -> list[Result]:
    """Return passes for the earlier failures that a retry showed only as dots."""
    failing = earlier.failing
    if not (retry.finished and retry.unnamed) or retry.executed not in (
        len(failing),
        earlier.executed,
    ):
        return []
    named = {result.test for result in retry.results}
    return [
        Result(failed.test, Outcome.PASSED, file=failed.file, framework=failed.framework)
        for failed in failing
        if failed.test not in named
    ]
