"""Parse Jest output in a CI log into test results."""

import re
from collections import Counter

from bot.model.results import Outcome, Result
from bot.reports.failures import note_other_error, set_apart
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.gathering import counts_in
from bot.reports.logs.log import Failing, Log
from bot.reports.transcript import Transcript

_OUTCOMES = {
    **dict.fromkeys("✓√", Outcome.PASSED),
    **dict.fromkeys("✕\u00d7", Outcome.FAILED),
    **dict.fromkeys("○✎", Outcome.SKIPPED),
}
_TOOK = re.compile(r" \([\d.]+ ?m?s\)$")
_NOT_FAILURES = (
    "Console",
    "Deprecation Warning",
    "Validation ",
    "Cannot log after",
    "process.exit",
)


class Jest(Console):
    FRAMEWORK = "jest"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.file = ""
        self.is_red = False
        self.tree: Transcript | None = None  # the lines between two results: describe blocks
        self.groups: list[tuple[int, str]] = []  # with their indents
        self.failing: dict[str, Failing] = {}
        self.others: list[Result] = []  # the passes and skips of this file
        self.retries: list[tuple[str, Transcript]] = []  # printed before their file is named
        self.retried = ""
        self.unnamed: list[str] = []  # retried tests of this file, with no result yet
        self.counts: Counter[Outcome] = Counter()
        self.files: dict[str, None] = {}
        self.repeating = False

    def result(self, test: str, outcome: Outcome, seconds: float | None = None) -> Result:
        return Result(test, outcome, file=self.file, framework="jest")

    @on(r" ?(?P<word>PASS|FAIL) ++(?:\S++ ++)??(?P<file>\S+\.[cm]?[jt]sx?)(?: \(.*\))? *$")
    def file_ended(self, line: Line) -> bool:
        self.finish_entries()
        self.is_open = True
        self.file, self.is_red, self.groups = line["file"], line["word"] == "FAIL", []
        self.files[self.file] = None
        for title, detail in self.retries:
            self.log.fail(self.result(f"{self.file}::{title}", Outcome.FAILED)).detail = detail
            self.unnamed.append(f"{self.file}::{title}")
        self.retries = []
        self.tree = self.log.listen()
        return True

    @on(r"(?P<indent>(?:  )++)(?P<mark>[✓✕○✎√\u00d7]) (?P<title>.*)", later=True)
    def test_ended(self, line: Line) -> bool:
        if not self.is_open or not self.tree or self.repeating:
            return False
        for text in [*self.tree.text().split("\n"), line["indent"] + "."]:
            if text.strip() and (indent := len(text) - len(text.lstrip())):
                self.groups = [*(group for group in self.groups if group[0] < indent)][:50]
                self.groups.append((indent, text.strip()))
        self.groups.pop()
        outcome, title = _OUTCOMES[line["mark"]], _TOOK.sub("", line["title"].rstrip())
        if outcome is Outcome.SKIPPED:
            title = title.partition(" ")[2]  # after `skipped` or `todo`
        self.record(" ".join([*(name for _, name in self.groups), title]), outcome)
        self.tree = self.log.listen()
        return True

    @on(r"  ● (?P<title>.+)", later=True)
    def section_began(self, line: Line) -> bool:
        if not self.is_open:
            return False
        self.tree = None
        self.log.listen()
        title = line["title"].rstrip().replace(" \u203a ", " ")
        if self.is_red and not self.repeating and not title.startswith(_NOT_FAILURES):
            title = "" if title == "Test suite failed to run" else title
            failing = self.failing.get(self.id_of(title)) or self.record(title, Outcome.FAILED)
            self.log.listen(failing.detail if failing else None)
        return True

    @on(r" ?LOGGING RETRY ERRORS ++(?P<title>.*)")
    def retries_began(self, line: Line) -> bool:
        self.retried = line["title"].rstrip()
        return True

    @on(r" ?RETRY \d+ *$", later=True)
    def attempt_began(self, line: Line) -> bool:
        if self.retried and len(self.retries) < 1000:
            self.retries.append((self.retried, self.log.listen(Transcript())))
        return bool(self.retried)

    @on(r"Summary of all failing tests$", later=True)
    def summary_began(self, line: Line) -> bool:
        self.finish_entries()
        self.repeating = self.is_open
        return self.is_open

    @on(r"Test Suites: |Seed: {8}|-{5,}+\|-", later=True)
    def sections_ended(self, line: Line) -> bool:
        if self.is_open:
            self.finish_entries()
            self.log.listen()
            self.log.report.stopped_early |= line[0].startswith("Test") and " of " in line.string
        return self.is_open

    @on(r"Jest: (?:[^\n]{0,300} )?[Cc]overage .*+", later=True)
    def coverage_fell_short(self, line: Line) -> bool:
        note_other_error(self.log.report, line[0])
        return False

    @on(r"Tests: ++(?P<counts>(?:\d{1,9} [a-z]+, )*)\d+ total")
    def finished(self, line: Line) -> bool:
        self.finish_entries()
        totals = counts_in(line["counts"])
        report, skips = self.log.report, totals["skipped"] + totals["todo"]
        if (passes := totals["passed"] - self.counts[Outcome.PASSED]) > 0:
            report.unnamed_passes += passes
            report.unnamed_in += tuple(self.files)
        report.unnamed_skips += max(skips - self.counts[Outcome.SKIPPED], 0)
        self.log.counted(totals["failed"])
        self.counts, self.files, self.repeating = Counter(), {}, False
        self.sum_up()
        return True

    def id_of(self, title: str) -> str:
        return f"{self.file}::{title}" if title else self.file

    def record(self, title: str, outcome: Outcome) -> Failing | None:
        test = self.id_of(title)
        self.counts[outcome] += 1
        if self.unnamed:
            self.unnamed = [other for other in self.unnamed if other != test]
        if failing := self.end(test, outcome):
            self.failing[test] = failing
        else:
            self.others.append(self.log.results[-1])
        return failing

    def finish_entries(self) -> None:
        """Complete the current file's results.

        Without --verbose, a retried test that is not named again has passed.
        """
        for test in dict.fromkeys(self.unnamed):
            self.counts[Outcome.PASSED] += 1
            self.end(test, Outcome.PASSED)
        for result in self.others:
            if result.test in self.failing:
                set_apart(result)
        self.unnamed, self.failing, self.others = [], {}, []
