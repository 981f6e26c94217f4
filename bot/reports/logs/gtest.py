"""Parse GoogleTest output in a CI log into test results."""

import re

from bot.model.results import Outcome
from bot.reports.excerpts import error_in
from bot.reports.failures import note_other_error
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.log import Log

_NAME = r"[\w/]+\.[\w/]+"
_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
_FAILURE = re.compile(r": Failure$|\): error: ", re.MULTILINE)
_EVENT = re.compile(rf"\[ +(RUN|OK|FAILED|SKIPPED) +\] ({_NAME})")


class GTest(Console):
    FRAMEWORK = "gtest"
    SUMS_UP_PARTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.passes = 0  # named in this round

    @on(r"\[==========\] Running \d+ tests? from")
    def began(self, line: Line) -> bool:
        self.close()
        self.is_open = True
        self.passes = 0
        self.log.listen()
        return True

    @on(rf"\[ RUN      \] (?P<name>{_NAME})")
    def test_began(self, line: Line) -> bool:
        self.note_stray_failure()
        self.start(line["name"].replace(".", "::"))
        return True

    @on(rf"\[ +(?P<word>OK|FAILED|SKIPPED) +\] (?P<name>{_NAME})(?P<rest>.*)")
    # Output with no newline of its own is glued to the front.
    @on(rf"\[ +(?P<word>OK) \] (?P<name>{_NAME})(?P<rest>.*)", cue="[       OK ] ", later=True)
    @on(rf"\[  (?P<word>FAILED)  \] (?P<name>{_NAME})(?P<rest>.*)", cue="[  FAILED  ] ", later=True)
    def test_ended(self, line: Line) -> bool:
        test = line["name"].replace(".", "::")
        took = re.search(r"\((\d{1,12}) ms\)$", line["rest"].rstrip()[-30:])
        if test != self.running:
            if not took:  # the summary names failures again, without a time
                return not self.running
            self.output = self.log.sink  # --gtest_brief prints no RUN line
            self.running = test
        self.log.write("\n" + line.string[: line.start()])
        self.passes += line["word"] == "OK"
        self.end(test, _OUTCOMES[line["word"]], int(took[1]) / 1000 if took else None)
        return True

    @on(r"\[==========\] \d+ tests? from .* ran\.")
    def finished(self, line: Line) -> bool:
        self.note_stray_failure()
        self.sum_up()
        return True

    def note_stray_failure(self) -> None:
        """Record a failure between tests, in the set-up or teardown of a suite or environment."""
        if self.is_open and not self.log.in_test and _FAILURE.search(text := self.log.sink.text()):
            note_other_error(self.log.report, f"Outside any test: {error_in(text)}")

    @on(r"\[  PASSED  \] (?P<count>\d{1,9}) tests?\.")
    def counted(self, line: Line) -> bool:
        self.log.report.unnamed_passes += max(int(line["count"]) - self.passes, 0)
        self.passes = 0
        return True


def gtest_summary(output: str) -> str:
    """Describe which case of a gtest program failed or never ended, and how."""
    running = ""
    start = 0
    for event in _EVENT.finditer(output):
        if event[1] == "FAILED":
            return f"{event[2]}: {error_in(output[start : event.start()]) or 'failed'}"
        running, start = (event[2] if event[1] == "RUN" else ""), event.end()
    return f"in {running}" if running else ""
