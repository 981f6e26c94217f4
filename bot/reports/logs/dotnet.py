"""Parse `dotnet test` output (VSTest or Microsoft.Testing.Platform) into test results."""

import re

from bot.model.results import Ending, Kind, Outcome
from bot.reports.documents.dotnet import dotnet_id
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering
from bot.reports.logs.log import Log
from bot.reports.paths import relative

_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED, "skipped": Outcome.SKIPPED}
_OUTCOMES["x"] = Outcome.FAILED
_TIME = r"(?:< ?)?\d++ ?(?:ms|[smh])(?: \d++ ?(?:ms|[sm]))*"
_NAME = r"(?P<name>\S.*?)"


class DotNetTest(Gathering):
    FRAMEWORK = "dotnet"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.counts: dict[str, int] | None = None  # of a summary in several lines

    @property
    def is_mid_run(self) -> bool:
        return self.is_open and self.counts is None

    @on(r"Test run for \S.*\.(?:dll|exe) ?\(\.NET|Starting test execution, please wait")
    def began(self, line: Line) -> bool:
        if self.counts is not None:
            self.close()
        self.is_open = True
        return True

    @on(rf"  (?P<word>Passed|Failed|Skipped) {_NAME} \[{_TIME}\]$")
    @on(rf"  (?P<word>Passed|Failed|Skipped|X) {_NAME}(?: \[{_TIME}\])?$", later=True)
    @on(
        rf"(?P<word>passed|failed|skipped) (?:\(canceled\) )?(?P<name>\w[\w.+`]*+.*?) \({_TIME}\)$",
        later=True,
    )
    def test_ended(self, line: Line) -> bool:
        if line["word"].istitle() and not (self.is_open or line[0].endswith("]")):
            return False
        if re.match(r"to [a-z]+ ", line["name"]):  # a sentence, and no test
            return False
        self.is_open = True
        entry = self.note(None, line["name"], _OUTCOMES[line["word"].lower()])
        self.log.listen(entry.error(0) if entry.outcome is Outcome.FAILED else None)
        return True

    @on(r"Running tests from \S.*\.(?:dll|exe) \(net|(?:MSTest|xUnit\.net|TUnit) v\d")
    def platform_began(self, line: Line) -> bool:
        self.is_awake = True
        return False

    @on(r"\[xUnit\.net [\d:.]+\] |Results File: ", later=True)
    def interjection(self, line: Line) -> bool:
        self.log.listen()
        return self.is_open

    @on(
        r"(?:Passed|Failed|Skipped)! +- Failed: +\d+, Passed: +(?P<passes>\d{1,9}),"
        r" Skipped: +(?P<skips>\d{1,9}), Total: .*?(?: - (?P<assembly>.+))?$"
    )
    def finished(self, line: Line) -> bool:
        # A pass under another target framework is no retry.
        self.log.starts.current.interpreter = line["assembly"] or ""
        self.count(int(line["passes"]), int(line["skips"]))
        self.close()
        self.log.listen()
        return True

    @on(r"Test Run (?:Successful|Failed)\.$|Total tests: \d|Test run summary: ", later=True)
    def summary_began(self, line: Line) -> bool:
        if self.is_open or self.entries or "summary" in line[0]:
            self.is_open, self.counts = True, self.counts or {}
            self.log.listen()
        return self.is_open

    @on(r" ++(?P<word>Passed|succeeded|[Ss]kipped): (?P<count>\d{1,9})$", later=True)
    def counted(self, line: Line) -> bool:
        if self.counts is not None:
            self.counts[line["word"].lower().replace("succeeded", "passed")] = int(line["count"])
        return self.counts is not None

    @on(r" Total time: |  duration: ", later=True)
    def summary_ended(self, line: Line) -> bool:
        if self.counts is not None:
            self.close()
        return False

    @on(r"The active test run was aborted\. Reason: (?P<words>.*)")
    def aborted(self, line: Line) -> bool:
        self.log.died(Ending.CRASH)
        self.log.report.stopped_early = True
        note_trouble(self.log.report, line["words"], Kind.CRASH)
        self.counts = self.counts or {}
        return True

    def finish_entries(self) -> None:
        if self.counts is not None:
            self.count(self.counts.get("passed", 0), self.counts.get("skipped", 0))
        self.counts = None
        for key, entry in list(self.entries.items()):
            text = entry.errors[0].text() if entry.errors else ""
            entry.test, entry.file = _located(entry.test, text)
            if "::" not in entry.test and not entry.errors:
                del self.entries[key]  # NUnit and MSTest name no class, so it is only counted


def _located(shown: str, stack: str) -> tuple[str, str | None]:
    """Return a test's id and file, taking the class from the stack if the name has none."""
    test = dotnet_id(shown)
    method = re.escape(re.split(r"[ (<]", test.rpartition("::")[2])[0])
    frame = re.search(
        rf"^ *at ([\w.+`]+)\.{method}[(\[](?:(?>.*? in )(.+):(?:line )?\d+$)?", stack, re.M
    )
    if frame and "::" not in test:
        test = f"{frame[1]}::{shown}"
    return test, relative(frame[2]) if frame and frame[2] else None
