"""Parse CTest output in a CI log into test results.

A result is a target; the gtest case inside it is named in the message.
"""

import re

from bot.model.results import Ending, Kind, Outcome
from bot.reports.excerpts import error_in, message_in
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.gtest import gtest_summary
from bot.reports.logs.log import Death, Failing, Log
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

MAX_RUNNING = 1000


class CTest(Console):
    FRAMEWORK = "ctest"
    OUTLIVES_TESTS = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.started: dict[str, tuple[str, Transcript]] = {}  # by number
        self.failed: list[tuple[Failing, str]] = []  # with ctest's word for it

    @property
    def holds_the_log(self) -> bool:
        return self.is_open

    @on(r" {2,}+Start ++(?P<number>\d+): (?P<name>\S.*)")
    def test_began(self, line: Line) -> bool:
        self.is_open = True
        if len(self.started) < MAX_RUNNING:
            self.started[line["number"]] = (line["name"].rstrip(), Transcript())
        self.log.death = None
        self.explain()
        self.log.listen()
        return True

    @on(r"(?P<number>\d++):(?: |$)(?P<text>.*)", later=True)
    def verbose_output(self, line: Line) -> bool:
        if not (started := self.started.get(line["number"])):
            return False
        self.log.listen(started[1]).add("\n" + line["text"])
        return True

    @on(
        r" *+(?:\d++/\d++ )? *+Test ++#(?P<number>\d+): (?>(?P<name>.+?) \.++ *+(?=[A-Z*]))"
        r"(?P<word>Passed|[A-Z*].*?)(?<! ) ++(?P<took>[\d.,]++) sec"
    )
    @on(r" *+(?:\d++/\d++ )? *+Test ++#(?P<number>\d+): (?P<name>.+?) \.++(?P<word>\*.*)(?P<took>)")
    def test_ended(self, line: Line) -> bool:
        self.is_open = True
        self.explain()
        test, word = line["name"], " ".join(line["word"].replace("***", " ").split())
        self.running, self.output = test, self.started.pop(line["number"], ("", Transcript()))[1]
        outcome = Outcome.PASSED if word == "Passed" else Outcome.FAILED
        if word.startswith(("Skipped", "Not Run")):
            outcome = Outcome.SKIPPED
        if word == "Not Run" and "Failed test dependencies" not in (why := self.log.sink.text()):
            cause = message_in(why[-2000:]).partition("\n")[0] or "its program was not found"
            note_trouble(self.log.report, f"{test} was not run: {cause}", Kind.INFRASTRUCTURE)
        if failing := self.end(test, outcome, seconds_in(line["took"])):
            self.failed.append((failing, word.removesuffix(" Exception:")))
            if not failing.output.size:  # --output-on-failure prints it after the result
                self.log.listen(failing.output)
        return True

    @on(r"\d+% tests passed(?:, \d+ tests? failed)? out of \d+")
    def finished(self, line: Line) -> bool:
        self.explain()
        self.started = {}
        self.sum_up()
        return True

    def explain(self) -> None:
        for failing, word in self.failed:
            text = failing.output.text()
            inside = gtest_summary(text) or error_in(text)
            if ending := _ending_of(word):
                self.log.died(ending, failing.result)
            is_plain = word == "Failed" and inside
            glue = " " if inside.startswith("in ") else "\n"
            failing.message = inside if is_plain else f"{word}{glue}{inside}".strip()
        self.failed = []

    def victim(self, death: Death | None) -> str | None:
        if len(self.started) != 1:
            return None
        [(self.running, self.output)] = self.started.values()
        return self.running

    def close(self) -> None:
        self.explain()
        super().close()
        self.started = {}


def _ending_of(word: str) -> Ending | None:
    if word.startswith("Timeout"):
        return Ending.TIMEOUT
    if re.search(r"(?:Subprocess|Child) (?:killed|terminated)", word):
        return Ending.KILLED
    return Ending.CRASH if re.match(r"Exception|Subprocess|Child|Exit code 0xc", word) else None
