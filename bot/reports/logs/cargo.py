"""Parse `cargo test` output in a CI log into test results."""

import re

from bot.model.results import Ending, Outcome, Result
from bot.reports.failures import note_other_error
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Entry, Gathering, counts_in
from bot.reports.logs.log import Death, Log
from bot.reports.transcript import Transcript

_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")
_DOC_TEST = re.compile(r"(.*?) ?\((line \d+)\)")


class Cargo(Gathering):
    FRAMEWORK = "cargo"
    SUMS_UP_PARTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.target: tuple[str, str | None] = ("", None)  # its name, and the file at its root
        self.upcoming: list[tuple[str, str | None]] = []  # stderr may run ahead of stdout
        self.unfinished: dict[str, None] = {}
        self.latest = ""  # the test whose result is still to come, with --nocapture
        self.in_failures = False
        self.red_targets = 0

    @property
    def holds_the_log(self) -> bool:
        return self.is_open

    @on(r" {5}Running (?:(?:unittests )?(?P<file>\S+\.rs) \()?\S*deps[/\\](?P<name>\w+)-\w{16}")
    @on(r" {3}Doc-tests (?P<name>[\w-]+)(?P<file>)$")
    def target_named(self, line: Line) -> bool:
        file = (line["file"] or "").replace("\\", "/") or None
        # A target with a harness of its own never says that it is running.
        self.upcoming = [*self.upcoming[-1:] * self.is_open, (line["name"].replace("-", "_"), file)]
        return True

    @on(r"running \d+ tests?(?: \(shuffle seed: \d+\))?$")
    def began(self, line: Line) -> bool:
        self.begin()
        self.target = self.upcoming.pop(0) if self.upcoming else ("", None)
        self.log.listen()
        return True

    @on(r"test (?P<name>\S.*?) \.\.\.(?: (?P<word>ok|FAILED|ignored)(?=$|[, ]))?", later=True)
    @on(r"(?P<name>\S++(?: - .*)?) --- (?P<word>FAILED)$", later=True)
    def test_line(self, line: Line) -> bool:
        if not self.is_open or " ... bench: " in line.string:
            return False
        name = _MODE.sub("", line["name"])
        if line["word"]:
            self.add(name, _OUTCOMES[line["word"]])
        else:
            self.latest, self.unfinished[name] = name, None
            self.output = self.log.listen(Transcript())
            self.log.write(line.string[line.end() :])
        return True

    @on(r"(?P<word>ok|FAILED)$", later=True)
    def test_ended(self, line: Line) -> bool:
        if self.latest not in self.unfinished:
            return False
        entry = self.add(self.latest, _OUTCOMES[line["word"]])
        entry.errors = [self.output] * (line["word"] == "FAILED")
        self.log.listen()
        return True

    @on(r"test (?P<name>\S+) has been running for over", later=True)
    def test_is_slow(self, line: Line) -> bool:
        self.unfinished[line["name"]] = None
        return self.is_open

    @on(r"---- (?P<name>.+) stdout ----$", later=True)
    def section_began(self, line: Line) -> bool:
        if self.is_open and self.in_failures:
            self.log.listen(self.add(line["name"], Outcome.FAILED).error(0))
        return self.is_open

    @on(r"failures:$|successes:$", later=True)
    def list_began(self, line: Line) -> bool:
        self.in_failures = line[0] == "failures:"
        if self.is_open:
            self.log.listen()
        return self.is_open

    @on(r"thread '(?P<name>[\w:]+)' (?:\(\d+\) )?has overflowed its stack", later=True)
    def overflowed(self, line: Line) -> bool:
        if self.is_open:
            self.unfinished = {} if line["name"] == "main" else {line["name"]: None}
            self.log.death = Death(Ending.CRASH, "The test has overflowed its stack", self.log.size)
        return False

    @on(r" *+process didn't exit successfully: .*\((?P<how>[^()]+)\)$", later=True)
    def died(self, line: Line) -> bool:
        if self.is_open:
            ending = Ending.KILLED if re.search("SIGKILL|SIGTERM", line["how"]) else Ending.CRASH
            words = f"The test program ended with {line['how']}"
            self.log.death = self.log.death or Death(ending, words, self.log.size)
            self.close()
        return False

    @on(r"test result: (?:ok|FAILED)\. (?P<counts>.*)", later=True)
    def finished(self, line: Line) -> bool:
        if not self.is_open:
            return False
        counts = counts_in(line["counts"])
        for name in re.findall(r"^ {4}(\S.*)", self.log.sink.text(), re.MULTILINE):
            if name in self.unfinished and self.in_failures:  # output had hidden its result
                self.add(name, Outcome.FAILED)
        self.count(counts["passed"], counts["ignored"])
        self.log.counted(counts["failed"], ran_to_end=not counts["failed"])
        self.red_targets += bool(counts["failed"])
        self.close()
        self.unfinished, self.in_failures = {}, False
        self.log.listen()
        return True

    @on(r"error: (?P<count>\d{1,9}) targets? failed:$", later=True)
    def targets_counted(self, line: Line) -> bool:
        """Read the count of failed targets, which only `--no-fail-fast` prints."""
        self.log.starts.current.ran_to_end = True
        if int(line["count"]) > self.red_targets:
            note_other_error(self.log.report, "A cargo target failed with no failed test")
        self.red_targets = 0
        return False

    def add(self, name: str, outcome: Outcome) -> Entry:
        self.unfinished.pop(name, None)
        return self.note(name, self.id_of(name), outcome, self.target[1])

    def id_of(self, name: str) -> str:
        if doc := _DOC_TEST.fullmatch(name):  # its line changes with each edit above it
            name = f"{doc[1]}[{doc[2]}]"
        return f"{self.target[0]}::{name}" if self.target[0] else name

    def result(self, test: str, outcome: Outcome, seconds: float | None = None) -> Result:
        return Result(test, outcome, file=self.target[1], framework=self.framework)

    def victim(self, death: Death | None) -> str | None:
        names, self.unfinished = list(self.unfinished), {}
        return self.id_of(names[0]) if len(names) == 1 else None
