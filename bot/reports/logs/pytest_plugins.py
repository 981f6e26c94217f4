"""Parse the output of the `flaky`, pytest-retry and pytest-sugar plugins in a pytest log."""

from bot.reports.logs.console import Line, on
from bot.reports.logs.log import Log
from bot.reports.logs.pytest import Pytest
from bot.reports.transcript import Transcript

_SUGAR_WORDS = {"✓": "PASSED", "\u2a2f": "FAILED", "ₓ": "ERROR", "s": "SKIPPED", "x": "XFAIL"}
_SUGAR_WORDS |= {"X": "XPASS", "R": "RERUN"}


class PytestWithPlugins(Pytest):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.has_sugar = False
        self.counts: dict[str, int] | None = None  # sugar gives a line to each, and none to the end

    @property
    def is_mid_run(self) -> bool:
        return self.is_open and self.counts is None

    @on(r"(?P<name>\w++(?:\[.*\])?) failed \(\d+ runs remaining out of \d+\)\.", later=True)
    @on(r"\t(?P<name>\w++(?:\[.*\])?) failed on attempt \d+! Retrying!$", later=True)
    @on(
        r"\t\w++(?:\[.*\])? (?:passed on attempt \d+|failed after \d+ attempts)!(?P<name>)$",
        later=True,
    )
    def attempt_reported(self, line: Line) -> bool:
        if self.session.part not in ("Flaky Test Report", "the following tests were retried"):
            return False
        self.log.listen()
        if line["name"]:
            self.session.flaky.append((line["name"], self.log.listen(Transcript())))
        return True

    @on(r"Test session starts \(platform: \w+, Python (?P<python>[\w.+]{1,20}), pytest .*")
    def sugar_began(self, line: Line) -> bool:
        if not self.began(line):
            return False
        self.has_sugar = True
        self.log.report.versions["python"] = line["python"]
        self.log.starts.current.interpreter += line[0]
        return True

    @on(
        r" (?P<file>[^\s:]++(?<=\.py))(?:::(?P<name>\S.*?))? (?P<marks>[✓\u2a2fₓsxXR]++)(?: |$)",
        later=True,
    )
    def sugar_progress(self, line: Line) -> bool:
        if not self.has_sugar or self.nested:
            return False
        self.log.listen()
        if line["name"] and len(line["marks"]) == 1:
            name, bracket, parameters = line["name"].partition("[")
            test = f"{line['file']}::{name.replace('.', '::')}{bracket}{parameters}"
            self.session.record(test, _SUGAR_WORDS[line["marks"]])
            self.log.listen()
        elif not line["name"]:
            self.session.count_dots(line["file"], "")
        return True

    @on(r"―++ (?P<title>\S.*) ―+$", later=True)
    def sugar_section_began(self, line: Line) -> bool:
        if self.has_sugar and not self.nested:
            self.log.listen(self.session.add_section(line["title"]))
        return self.has_sugar and not self.nested

    @on(r"Results \([\d.]+s[^)]*\)+:$", later=True)
    def sugar_totals_began(self, line: Line) -> bool:
        if self.has_sugar:
            self.counts, self.session.has_header, self.session.part = (
                {},
                False,
                "",
            )  # the log is free
            self.log.listen()
        return self.has_sugar

    @on(r" {3,7}+(?P<count>\d{1,5}) (?P<word>x?passed|x?failed|error|skipped|rerun)$", later=True)
    def sugar_counted(self, line: Line) -> bool:
        if self.counts is not None:
            self.counts[line["word"]] = int(line["count"])
        return self.counts is not None

    def close(self) -> None:
        if self.counts is not None:
            death = self.log.death
            self.session.finish(self.counts)
            self.sum_up()
            self.log.death = death
        super().close()

    def sum_up(self) -> None:
        super().sum_up()
        self.has_sugar, self.counts = False, None
