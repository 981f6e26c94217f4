"""Parse the output of CPython's regrtest in a CI log into test results.

regrtest wraps unittest. It reports a failure briefly, and may run it again in full.
"""

import re

from bot.model.results import RETRIED, Outcome
from bot.reports.excerpts import message_in
from bot.reports.logs.console import Line, on
from bot.reports.logs.log import Log
from bot.reports.logs.unittest import Unittest
from bot.reports.paths import relative
from bot.reports.transcript import Transcript

MAX_FILES = 1000

_FRAME = re.compile(r'File "(?P<path>[^"\n]+\.py)", line \d+, in (?P<name>test\w*)')


class Regrtest(Unittest):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.brief: dict[str, Transcript] = {}  # by module: its one traceback, or nothing
        self.rerun = ""  # the module that is being run again
        self.matching: set[str] = set()  # and its tests that had failed

    @on(r"test (?P<module>[\w.]++) failed -- (?P<rest>Traceback .*|multiple errors occurred.*)")
    def module_failed(self, line: Line) -> bool:
        if len(self.brief) < MAX_FILES:
            self.brief[line["module"]] = self.log.listen(Transcript())
            self.log.write("\n" + line["rest"])
        return True

    @on(r"\d+:\d\d:\d\d (?:load avg|\[)|[\w.]++ failed \(|== Tests result: ", later=True)
    def progress(self, line: Line) -> bool:
        if self.brief and not self.running:
            self.log.listen()
        return False

    @on(
        r"Re-running (?P<module>\S+) in verbose mode \(matching: (?P<names>.*)\)",
        cue="Re-running ",
        later=True,
    )
    def rerun_began(self, line: Line) -> bool:
        self.rerun, self.matching = line["module"], set(line["names"].split(", "))
        return True

    def start(self, test: str) -> None:
        """Start a test. If it is a rerun, record the earlier failure, whose class is now known."""
        name = test.rpartition("::")[2]
        if self.rerun in self.brief and name in self.matching:
            self.matching.remove(name)
            self.add_failure(test, self.brief[self.rerun])
            if not self.matching:
                del self.brief[self.rerun]
        super().start(test)

    def add_failure(self, test: str, detail: Transcript) -> None:
        failing = self.log.fail(self.result(test, Outcome.FAILED), in_order=False)
        failing.fallback = RETRIED
        if frame := _FRAME.search(detail.text()):
            failing.detail, failing.result.file = detail, relative(frame["path"])

    def close(self) -> None:
        death = self.log.death
        for module, detail in self.brief.items():
            frame = _FRAME.search(detail.text())
            self.add_failure(f"{module}::{frame['name']}" if frame else module, detail)
            if not frame:
                self.log.failing[-1].message = message_in(detail.text())
        self.brief, self.log.death = {}, death
        super().close()
