"""Parse Gradle test output in a CI log into test results.

By default Gradle names only failures, and counts tests only if one failed.
"""

import re

from bot.model.names import with_case
from bot.model.results import Ending, Kind, Outcome
from bot.reports.failures import note_other_error, note_trouble
from bot.reports.logs.console import Line, on
from bot.reports.logs.gathering import Gathering, counts_in
from bot.reports.logs.log import Log
from bot.reports.transcript import Transcript

_OUTCOMES = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
_TEST_TASK = re.compile(
    r".*:(?:test|test\w+UnitTest|(?:unit|integration|integ|functional|jvm|e2e|smoke)Test)"
)
_NO_PART = re.compile(r"Gradle (?:Test (?:Run|Executor) .*|suite|test)")
_METHOD = re.compile(r"(\w+)\(.*\)")


class Gradle(Gathering):
    FRAMEWORK = "gradle"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.task = ""
        self.uncounted: set[str] = set()  # test tasks that ran, and gave no totals
        self.failed_tasks: set[str] = set()
        self.passes = self.skips = 0
        self.printed: tuple[object, Transcript] = (None, Transcript())

    @on(r"> Task (?P<task>:\S+)(?: (?P<word>[A-Z-]+))?$")
    def task_began(self, line: Line) -> bool:
        self.is_awake, self.task = True, line["task"]
        if line["word"] == "FAILED":
            self.failed_tasks.add(self.task)
        if line["word"]:
            self.uncounted.discard(self.task)
        elif _TEST_TASK.fullmatch(self.task):
            self.uncounted.add(self.task)
        if self.is_open:
            self.log.listen()
        return self.task in self.uncounted

    @on(r"^(?P<path>[^\s>](?>.*? > ).+) (?P<word>FAILED)$", cue=" FAILED")
    @on(
        r"(?P<path>[^\s>](?>.*? > ).+) (?P<word>PASSED|SKIPPED|STANDARD_OUT|STANDARD_ERROR)$",
        later=True,
    )
    def test_line(self, line: Line) -> bool:
        parts = [part for part in line["path"].split(" > ") if not _NO_PART.fullmatch(part)]
        if not parts or not (self.task or re.fullmatch(r"[\w.$]+", parts[0])):
            return False
        self.is_open, key = True, (self.task, *parts)
        if line["word"] not in _OUTCOMES:
            self.printed = (key, self.printed[1] if self.printed[0] == key else Transcript())
            self.log.listen(self.printed[1])
            return True
        test, method = _id_of(parts)
        entry = self.note(key, test, _OUTCOMES[line["word"]])
        self.log.listen()
        if entry.outcome is Outcome.FAILED:
            detail = self.log.listen(entry.error(len(entry.errors)))
            detail.seeds = dict(self.printed[1].seeds) if self.printed[0] == key else {}
            entry.test = with_case(test, method)
        return True

    @on(r"(?P<counts>\d{1,9} tests? completed(?:, \d{1,9} \w+)*)$", later=True)
    def counted(self, line: Line) -> bool:
        counts = counts_in(line["counts"])
        self.passes += counts["tests"] + counts["test"] - counts["failed"] - counts["skipped"]
        self.skips += counts["skipped"]
        self.uncounted.discard(self.task)
        self.log.listen()
        return True

    @on(r".*Process 'Gradle Test Executor \d+' finished with non-zero exit value \d+", later=True)
    def executor_died(self, line: Line) -> bool:
        code = line[0].rpartition(" ")[2]
        self.log.died(Ending.KILLED if code in ("137", "143") else Ending.CRASH)
        self.log.report.stopped_early = True
        note_trouble(self.log.report, f"Gradle's test JVM ended with exit code {code}", Kind.CRASH)
        return False

    @on(r"FAILURE: Build (?:failed|completed) with", later=True)
    def failures_ended(self, line: Line) -> bool:
        if self.is_open:
            self.log.listen()
        return False

    @on(r"BUILD (?P<word>SUCCESSFUL|FAILED) in \d", later=True)
    def finished(self, line: Line) -> bool:
        # A green task counts as one pass, as a package of Go's does.
        self.count(self.passes + len(self.uncounted) * (line["word"] != "FAILED"), self.skips)
        self.close()
        return False

    def finish_entries(self) -> None:
        tested = {
            key[0] for key, entry in self.entries.items() if isinstance(key, tuple) and entry.errors
        }
        if tested and (others := self.failed_tasks - tested):
            note_other_error(self.log.report, f"The task {min(others)} failed")
        self.failed_tasks = set()
        self.task, self.uncounted, self.passes, self.skips = "", set(), 0, 0


def _id_of(parts: list[str]) -> tuple[str, str]:
    """Return the id that Gradle's XML gives, and the method where that leaves it out."""
    *owners, name = parts
    if not owners:
        owner, _, name = name.rpartition(".")
        return f"{owner}::{name}" if owner else name, ""
    methods = [
        (n, found[1]) for n, owner in enumerate(owners) if (found := _METHOD.fullmatch(owner))
    ]
    size, method = next((method for method in methods if method[0]), (len(owners), ""))
    if not method and size > 1 and re.match(r"\[\d+\] |repetition \d", name):
        size -= 1  # the method has a display name
    classes = [owner for n, owner in enumerate(owners[:size]) if not (n and owner.startswith("["))]
    return f"{'$'.join(classes)}::{name}", method
