"""Parse RSpec and minitest output in a CI log into test results."""

import re

from bot.model.results import Outcome
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering, counts_in
from bot.reports.logs.log import Log
from bot.reports.paths import relative
from bot.reports.runner_errors import error_of
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

_METHOD = r"(?P<owner>[^\s#][^#\n]*+)#(?P<name>test_.*?)"


class RSpec(Gathering):
    FRAMEWORK = "rspec"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.sections: list[Transcript] | None = None  # None outside `Failures:`
        self.errors_by_title: dict[
            str, list[Transcript]
        ] = {}  # those of a finished run, by their titles
        self.outside: Transcript | None = None

    @on(r"Failures:$")
    def failures_began(self, line: Line) -> bool:
        self.is_awake, self.sections = True, []
        return False

    @on(r" {2}(?P<number>\d{1,9})\) (?P<title>.+)", later=True)
    def section_began(self, line: Line) -> bool:
        if self.sections is None or int(line["number"]) != len(self.sections) + 1:
            return False
        self.sections.append(self.log.listen(Transcript()))
        self.errors_by_title.setdefault(line["title"].strip(), []).append(self.sections[-1])
        return True

    @on(r"An error occurred (?:while loading \S+|in an? `\w+\(:\w+\)` hook)\.$")
    def broke(self, line: Line) -> bool:
        self.outside = self.outside or self.log.listen(Transcript())
        return True

    @on(r"Finished in [\d.]+ \w.* \(files took ")
    def sections_ended(self, line: Line) -> bool:
        self.is_open, self.sections = True, None
        self.log.listen()
        return True

    @on(r"\d{1,9} examples?, \d{1,9} failures?.*", later=True)
    def finished(self, line: Line) -> bool:
        if not self.is_open:
            return False  # parallel_tests adds them up again
        self.is_open = False
        self.close()
        counts = counts_in(line[0].replace("examples", "example").replace("failures", "failure"))
        self.count(counts["example"] - counts["failure"] - counts["pending"], counts["pending"])
        self.log.counted(counts["failure"], ran_to_end=False)  # `--fail-fast` leaves no sign
        if self.outside and "outside of examples" in line[0]:
            self.log.report.stopped_early = True
            cause = error_of("rspec", self.outside.text())
            note_trouble(self.log.report, f"RSpec failed outside its examples: {cause}")
        self.outside = None
        return True

    @on(r"rspec '?(?P<file>\S+?\.rb)(?::\d+|\[[\d:]+\])'? # (?P<title>.+)", later=True)
    def failure_listed(self, line: Line) -> bool:
        if not self.totals:
            return False
        file, title = relative(line["file"]), line["title"].strip()
        container = file.removesuffix(".rb").replace("/", ".").strip(".")
        entry = self.note(line[0], f"{container}::{title}", Outcome.FAILED, file)
        if not entry.errors and self.errors_by_title.get(title):
            entry.errors = [self.errors_by_title[title].pop(0)]
        return True


class Minitest(Gathering):
    """Parses minitest's output, also as Rails and minitest-reporters print it."""

    FRAMEWORK = "minitest"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.heading = ("", 0)  # Failure, Error or Skipped, and where that line ended

    @on(r"Run options: .*--seed[ =]\d|Started with run options .*--seed[ =]\d")
    def announced(self, line: Line) -> bool:
        self.is_awake = True
        return False

    @on(r"# Running(?: tests)?:$", later=True)
    def began(self, line: Line) -> bool:
        self.begin()
        return True

    @on(rf"{_METHOD} = (?P<took>[\d.]+) s = (?P<mark>[.FES])$", later=True)
    def test_ended(self, line: Line) -> bool:
        outcome = {".": Outcome.PASSED, "S": Outcome.SKIPPED}.get(line["mark"], Outcome.FAILED)
        test = f"{line['owner']}::{line['name']}"
        self.note(test, test, outcome).seconds = seconds_in(line["took"])
        return True

    @on(r"(?: *\d+\) )?(?P<word>Failure|Error|Skipped):$", later=True)
    def heading_seen(self, line: Line) -> bool:
        self.heading = (line["word"], self.log.size)
        return self.is_open

    @on(rf"{_METHOD}(?: \[(?P<file>[^\[\]]+):\d+\])?:$", later=True)
    def section_began(self, line: Line) -> bool:
        word, ended = self.heading
        if self.log.size - len(line.string) - ended > 1:
            return False
        self.add(line, word != "Skipped", line["file"])
        if line["file"]:  # for its place
            self.log.write(f"\n{word}:\n{line[0]}")
        return True

    @on(rf" ?(?P<word>FAIL|ERROR|SKIP) {_METHOD} \([\d.]+s\)$", later=True)
    def reported(self, line: Line) -> bool:
        self.add(line, line["word"] != "SKIP", None)
        return True

    def add(self, line: Line, is_red: bool, file: str | None) -> None:
        self.is_open, test = True, f"{line['owner']}::{line['name']}"
        entry = self.note(test, test, Outcome.FAILED if is_red else Outcome.SKIPPED)
        entry.file = relative(file) if file else entry.file
        self.log.listen(entry.error(0) if is_red else None)

    @on(r"\d{1,9} (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, \d+ skips")
    def finished(self, line: Line) -> bool:
        run, _, failures, errors, skips = (int(n[:9]) for n in re.findall(r"\d+", line[0]))
        self.count(run - failures - errors - skips, skips)
        self.log.counted(failures + errors, ran_to_end=False)
        self.close()
        self.log.listen()
        return True

    def finish_entries(self) -> None:
        for entry in self.entries.values():
            text = entry.errors[0].text() if entry.errors else ""
            own = re.findall(r"(?<![^\s:])([^\s:]*(?:_test|_spec|/test_\w+)\.rb):\d+", text)
            entry.file = relative(own[-1]) if own else entry.file
