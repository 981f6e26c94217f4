"""Parse cargo-nextest output in a CI log into test results."""

import re

from bot.model.results import Kind, Outcome
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering, counts_in
from bot.reports.logs.log import Log
from bot.reports.runner_errors import TIMED_OUT
from bot.reports.text import seconds_in

_PASSES = ("PASS", "LEAK", "FLAKY", "TMPASS", "TIMEOUT-PASS")
_FAILURES = re.compile(r"FAIL(?: \+ LEAK)?|FL\+LK|LEAK-FAIL|LKFAIL|XFAIL")
_SIGNAL = re.compile(r"(?:SIG)?(ABRT|SEGV|BUS|ILL|FPE|KILL|TRAP|PIPE|SYS)|ABORT|(?:ABORT )?SIG \d+")


class Nextest(Gathering):
    FRAMEWORK = "nextest"
    OUTLIVES_TESTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.in_recap = False  # it lists its failures again, perhaps with their output

    @property
    def holds_the_log(self) -> bool:
        return self.is_open or self.in_recap

    @on(r" {4}Starting \d+ tests? across \d+ binar")
    def began(self, line: Line) -> bool:
        self.begin()
        return True

    @on(
        r"(?: *+TRY (?P<try>\d{1,9}) | ++)(?P<word>[A-Z][A-Z+ -]*?(?: \d+)?)"
        r"(?: (?P<last>\d{1,9})/\d+)? \[ *(?P<took>[\d.]+)s\] (?:\[[\d/ ]+\] )?(?:\([^)]*\) )?"
        r"(?P<binary>\S++) ++(?P<name>\S.*)",
    )
    def attempt_ended(self, line: Line) -> bool:
        word, test = line["word"], f"{line['binary']}::{line['name']}"
        is_timeout, signal = word in ("TIMEOUT", "TMT"), _SIGNAL.fullmatch(word)
        if not (word in _PASSES or is_timeout or signal or _FAILURES.fullmatch(word)):
            return False
        self.is_open = not self.totals
        outcome = Outcome.PASSED if word in _PASSES else Outcome.FAILED
        entry = (self.totals and self.entries.get(test)) or self.note(test, test, outcome)
        entry.seconds = seconds_in(line["took"])
        attempt = max(int(line["try"] or line["last"] or 1), 1)
        self.log.listen()
        if word in _PASSES and attempt > 1:
            entry.error(attempt - 2)
        elif word not in _PASSES and not entry.error(attempt - 1).size:
            self.log.listen(entry.error(attempt - 1))
        if is_timeout:
            entry.message = TIMED_OUT
        elif signal:
            entry.message = f"Aborted with SIG{signal[1]}" if signal[1] else "Aborted"
            entry.kind = Kind.CRASH
        return True

    @on(r" *+Summary \[ *[\d.]+s\] \d+(?P<part>/\d+)? tests? run: (?P<counts>.*)")
    def finished(self, line: Line) -> bool:
        counts = counts_in(line["counts"])
        self.log.report.stopped_early |= bool(line["part"])
        self.count(counts["passed"], counts["skipped"])
        self.log.counted(counts["failed"] + counts["timed"] + counts["exec"])
        self.in_recap = bool(counts["failed"] or counts["timed"])
        self.log.listen()
        return True

    @on(r"error: test run failed$", later=True)
    def gave_up(self, line: Line) -> bool:
        if self.totals:
            self.close()
            self.log.listen()
        return False

    def finish_entries(self) -> None:
        self.in_recap = False
