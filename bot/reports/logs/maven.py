"""Parse Maven Surefire and Failsafe output in a CI log into test results."""

import re

from bot.model.names import without_case
from bot.model.results import Ending, Kind, Outcome
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.invocations import MOST_DOTS
from bot.reports.logs.log import Failing, Log
from bot.reports.text import seconds_in

# The Actions page spells the levels its own way, and people copy logs from there.
_ERROR = r"(?:\[ERROR\] |Error:  )"
_LEVEL = r"(?:\[(?:INFO|WARNING|WARN|ERROR)\] |Error:  |Warning:  |)"
_TOTALS = (
    r"Tests run: (?P<run>\d{1,9}), Failures: (?P<failures>\d{1,9}), Errors: (?P<errors>\d{1,9}),"
    r" Skipped: (?P<skipped>\d{1,9})(?:, Flakes: (?P<flakes>\d{1,9}))?"
)
_CLASS = r"(?:[a-z]\w*+\.)*+[A-Z][\w$]*+"
_FAILED = (
    r"(?P<title>\S.*?) (?:--| ) ?Time elapsed: (?P<took>[\d.,]+) s(?:ec)? ++<<< (?:FAILURE|ERROR)!"
)
_FORK_DIED = "The forked VM terminated without properly saying goodbye"
_FLAKE_TITLE = re.compile(rf"{_LEVEL}([\w$]\S*(?:, \S+)*) *")
_OLD_TITLE = re.compile(rf"(?P<name>.+)\((?P<owner>(?=\w+\.|\w*Test){_CLASS})\)")
_TITLE = re.compile(rf"(?P<owner>{_CLASS})\.(?P<name>.+)")


class Maven(Console):
    FRAMEWORK = "maven"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.owner = ""  # the class that is running
        self.unfinished: set[str] = set()  # several, where classes run in parallel
        self.classes: dict[str, None] = {}
        self.failed: dict[str, Failing] = {}  # by the id that the console gives
        self.attempts: list[Failing] = []
        self.passes = 0
        self.in_flakes = False
        self.crashed = False
        self.fork_ending = Ending.CRASH
        self.own_trouble = False  # the report's trouble is only Maven's line for a failed goal

    @on(rf"{_LEVEL} T E S T S$")
    def began(self, line: Line) -> bool:
        self.is_open = True
        return True

    @on(rf"{_LEVEL}Running (?P<owner>{_CLASS})$", later=True)
    def class_began(self, line: Line) -> bool:
        if self.is_open:
            self.owner = line["owner"]
            self.unfinished.add(self.owner)
            self.log.death = None
            self.log.listen()
        return self.is_open

    @on(rf"{_LEVEL}{_TOTALS}, Time elapsed.*?(?: in (?P<owner>\S+))?$")
    def class_ended(self, line: Line) -> bool:
        self.is_open = True
        owner, run, skipped = line["owner"] or self.owner, int(line["run"]), int(line["skipped"])
        self.classes[owner] = None
        self.unfinished.discard(owner)
        if owner and max(run, skipped) <= MOST_DOTS:
            marks, known = "." * (run - skipped) + "s" * skipped, self.log.report.marks
            known[owner] = max(marks, known.get(owner, ""), key=lambda seen: seen.count("s"))
        self.owner = ""
        self.log.listen()
        return True

    @on(rf"{_ERROR}{_FAILED}")
    @on(rf"^{_LEVEL}{_FAILED}", cue=" <<< ", later=True)
    def test_failed(self, line: Line) -> bool:
        self.is_open = True
        test = _id_of(line["title"], next(reversed(self.classes), ""))
        if failing := self.end(test, Outcome.FAILED, seconds_in(line["took"])):
            self.failed[test] = failing
            self.attempts.append(failing)
            self.log.listen(failing.detail)
        return True

    @on(rf"{_LEVEL}(?P<title>Results ?|Flakes|Flaked tests|Failures|Errors): *$", later=True)
    def list_began(self, line: Line) -> bool:
        if self.is_open:
            self.in_flakes = line["title"].startswith("Flake")
            self.name_nested_classes()
            self.log.listen()
        return self.is_open

    @on(rf"{_LEVEL} ++Run \d+: PASS", later=True)
    def retry_passed(self, line: Line) -> bool:
        if not self.in_flakes:
            return False
        above = reversed(self.log.sink.text().split("\n"))
        title = next(filter(None, map(_FLAKE_TITLE.fullmatch, above)), None)
        test = _id_of(title[1], "") if title else ""
        if (owner := test.removesuffix("::<beforeAll>")) != test:
            # It is followed by a PASS for each test of the class, and counts as none of them.
            failing = self.failed.pop(f"{owner}::initializationError", None)
            failing = failing or self.failed.pop(owner, None)
        elif failing := self.failed.get(test):
            self.passes += 1
        if failing:
            output = self.log.sink
            self.end(failing.result.test, Outcome.PASSED)
            self.log.sink = output  # which holds the title for any further run
        return True

    def name_nested_classes(self) -> None:
        """Add the nested class from the stack trace to each failed test's id.

        The console may give a @Nested test its outer class, while the XML never does.
        """
        for failing in self.attempts:
            owner, _, method = without_case(failing.result.test).partition("::")
            frame = rf"at {re.escape(owner)}((?:\$[A-Z]\w*)*)\.{re.escape(method)}\("
            if nested := re.findall(frame, failing.detail.text()):
                failing.result.test = failing.result.test.replace("::", f"{nested[-1]}::", 1)
        self.attempts = []

    @on(rf"{_LEVEL}{_TOTALS} *$")
    def finished(self, line: Line) -> bool:
        run, failures, errors, skipped = map(
            int, line.group("run", "failures", "errors", "skipped")
        )
        report = self.log.report
        report.unnamed_passes += max(run - failures - errors - skipped - self.passes, 0)
        report.unnamed_skips += skipped
        report.unnamed_in += tuple(filter(None, self.classes))
        self.log.counted(failures + errors, ran_to_end=False)  # later modules may be skipped
        if failures + errors and not self.failed:
            note_trouble(report, f"Surefire counted {failures + errors} failures and named none")
        self.classes, self.failed, self.passes, self.in_flakes = {}, {}, 0, False
        self.sum_up()
        return True

    @on(rf"{_ERROR}(?:\S*Exception:? |Failed to execute goal .*)?{_FORK_DIED}")
    def fork_died(self, line: Line) -> bool:
        if not self.log.report.died_in:
            self.forget_goal()
            self.own_trouble = not self.log.report.trouble
            note_trouble(self.log.report, _FORK_DIED, Kind.CRASH)
            self.log.died(Ending.CRASH)
            self.log.report.stopped_early = True
        return True

    @on(rf"{_ERROR}Process Exit Code: (?P<code>\d+)$")
    def fork_exited(self, line: Line) -> bool:
        self.fork_ending = Ending.KILLED if line["code"] in ("137", "143") else Ending.CRASH
        return False

    @on(rf"{_ERROR}Crashed tests:$")
    def crashes_began(self, line: Line) -> bool:
        self.crashed = True
        return True

    @on(rf"{_ERROR}(?P<owner>{_CLASS})$")
    def class_crashed(self, line: Line) -> bool:
        """Blame the class that the JVM died in, since Surefire does not know the method."""
        if self.crashed and self.log.report.died_in != line["owner"]:
            self.blame(line["owner"], self.fork_ending, _FORK_DIED)
        self.crashed = False
        return False

    def blame(self, owner: str, ending: Ending, message: str) -> None:
        failing = self.log.fail(self.result(owner, Outcome.FAILED), in_order=False)
        failing.message = message
        self.forget_goal()
        self.log.died(ending, failing.result)
        self.log.report.stopped_early = True

    @on(rf"{_ERROR}Failed to execute goal (?P<words>.*)")
    def goal_failed(self, line: Line) -> bool:
        if "There was a timeout" in line["words"]:
            if len(self.unfinished) == 1:
                self.blame(self.unfinished.pop(), Ending.TIMEOUT, "There was a timeout in the fork")
                return True
            self.log.died(Ending.TIMEOUT)
        elif self.log.failures and re.search(r"surefire|failsafe", line["words"]):
            return False
        self.own_trouble = not self.log.report.trouble
        note_trouble(self.log.report, line["words"])
        return True

    def forget_goal(self) -> None:
        if self.own_trouble:
            self.log.report.trouble, self.log.report.trouble_kind = "", None
        self.own_trouble = False


def _id_of(title: str, owner: str) -> str:
    title = title.strip()
    if found := _OLD_TITLE.fullmatch(title) or _TITLE.fullmatch(title):
        return f"{found['owner']}::{found['name']}"
    return f"{owner}::{title}" if owner and title != owner else title
