"""Parse `bazel test` output in a CI log into test results.

A result is a target, as in CTest; the case inside is named in the message.
"""

from bot.model.results import Kind, Outcome
from bot.reports.excerpts import error_in
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering
from bot.reports.logs.gtest import gtest_summary
from bot.reports.logs.log import Log
from bot.reports.runner_errors import TIMED_OUT
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

_TARGET = r"(?P<target>(?:@[\w@.~+-]*+)?//[^\s:]*+:\S+?)"
_OUTCOMES = {
    **dict.fromkeys(("PASSED", "FLAKY"), Outcome.PASSED),
    **dict.fromkeys(("FAILED", "TIMEOUT"), Outcome.FAILED),
}


class Bazel(Gathering):
    FRAMEWORK = "bazel"
    OUTLIVES_TESTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.outputs: dict[str, list[Transcript]] = {}
        self.in_output = False

    @property
    def holds_the_log(self) -> bool:
        return self.in_output

    @on(rf"={{20}} Test output for {_TARGET}(?: \(.*\))?:$")
    def output_began(self, line: Line) -> bool:
        self.is_open = self.in_output = True
        output = self.log.listen(Transcript())
        self.outputs[line["target"]] = [*self.outputs.get(line["target"], [])[:20], output]
        return True

    @on(r"={80}$|INFO: (?:Found \d+ |Elapsed time: )", later=True)
    def output_ended(self, line: Line) -> bool:
        if was_in_output := self.in_output:
            self.in_output, self.log.death = False, None
            self.log.listen()
        return was_in_output

    @on(
        rf"{_TARGET} ++(?:\([\w/ ]*cached\) )?(?P<word>FAILED TO BUILD|NO STATUS|SKIPPED|INCOMPLETE"
        r"|PASSED|FLAKY|FAILED|TIMEOUT)(?:(?:, failed)? in (?P<failed>\d{1,9}) out of \d+)?"
        r"(?: in (?P<took>[\d.]+)s)?$"
    )
    def target_listed(self, line: Line) -> bool:
        self.is_open, self.in_output = True, False
        target, word = line["target"], line["word"]
        entry = self.note(target, target, _OUTCOMES.get(word, Outcome.SKIPPED))
        entry.seconds = seconds_in(line["took"])
        if word in ("FAILED TO BUILD", "NO STATUS", "INCOMPLETE"):
            self.log.report.stopped_early = True
        if word == "FAILED TO BUILD":
            note_trouble(self.log.report, f"{target} failed to build")
        elif word in ("FLAKY", "FAILED", "TIMEOUT"):
            entry.errors = self.outputs.get(target, [])[: int(line["failed"] or 1)]
            entry.error(max(int(line["failed"] or 1), 1) - 1 if word == "FLAKY" else 0)
            text = entry.errors[0].text()
            entry.message = gtest_summary(text) or error_in(text)
        if word == "TIMEOUT":
            entry.message, entry.kind = TIMED_OUT, Kind.TIMEOUT
        return True

    @on(r"Executed \d+ out of \d+ tests?: (?:(?P<passes>\d{1,9}) tests? pass)?")
    def finished(self, line: Line) -> bool:
        self.count(int(line["passes"] or 0), 0)
        self.close()
        return True

    def finish_entries(self) -> None:
        self.outputs, self.in_output = {}, False
