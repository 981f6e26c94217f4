"""Parse unittest and nose output in a CI log into test results."""

import re

from bot.model.results import Outcome, Result
from bot.reports.excerpts import message_in
from bot.reports.failures import note_other_error, note_trouble
from bot.reports.limits import MAX_EXCERPTS
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.log import Death, Failing, Log
from bot.reports.logs.stacks import test_in_stack
from bot.reports.paths import python_file
from bot.reports.transcript import Transcript

PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED

_OUTCOMES = {
    **dict.fromkeys(("ok", "unexpected success"), PASSED),
    **dict.fromkeys(("FAIL", "ERROR"), FAILED),
    **dict.fromkeys(("skipped", "SKIP", "expected failure"), SKIPPED),
}
_STATUS = r"(?P<word>ok|FAIL|ERROR|expected failure|unexpected success|skipped(?= ['\"])|SKIP)"
_LONE_STATUS = re.compile(rf"^{_STATUS}(?: \([\d.]+s\)|(?<=SKIP):.*|(?<=skipped) .*)? *$", re.M)
_GLUED_STATUS = re.compile(r"(?P<word>ok|FAIL|ERROR)\s*\Z")
_METHOD = r"(?P<name>\w++) \((?P<where>\w++(?:\.\w++)*+)\)"
_METHOD_TITLE = re.compile(rf"{_METHOD}(?P<case> [(\[].*[)\]])?")
_DOTTED_TITLE = re.compile(r"(?P<where>(?:\w++\.)++)(?P<name>\w++(?:\(.*\))?)")
_NOT_A_TEST = re.compile(r"Failure: |\S+ \(unittest\.loader\.|test suite for <")


class Unittest(Console):
    FRAMEWORK = "unittest"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.titled = ""  # a test whose docstring comes on the next line
        self.named: dict[str, Failing] = {}
        self.passes = self.skips = 0
        self.sections: list[tuple[str, Transcript]] = []
        self.after_rule = -1  # where a line of = ended
        self.ran = 0

    @property
    def holds_the_log(self) -> bool:
        return bool(self.sections)

    def test_in(self, title: str) -> str | None:
        if method := _METHOD_TITLE.fullmatch(title):
            where = method["where"].removesuffix("." + method["name"])
            return f"{where}::{method['name']}{method['case'] or ''}"
        if (dotted := _DOTTED_TITLE.fullmatch(title)) and "test" in title.lower():
            self.framework = "nose"
            return f"{dotted['where'][:-1]}::{dotted['name']}"
        return None

    @on(r"={70}$")
    def rule(self, line: Line) -> bool:
        self.record_running()
        self.after_rule = self.log.size
        return self.is_open

    @on(r"(?:FAIL|ERROR): (?P<title>.*)")
    def section_began(self, line: Line) -> bool:
        title = line["title"].rstrip()
        if not 0 <= self.log.size - len(line.string) - self.after_rule <= 2:
            return False
        self.is_open = True
        if len(self.sections) < 20 * MAX_EXCERPTS:
            detail = self.log.listen(Transcript())
            if len(self.sections) >= MAX_EXCERPTS:
                detail = Transcript()  # the name is kept and the text is not
            self.sections.append((title, detail))
        return True

    @on(rf"{_METHOD}$")
    def title_alone(self, line: Line) -> bool:
        if self.sections or "test" not in line["name"].lower():
            return False
        self.record_running()
        self.titled = self.test_in(line[0]) or ""
        return True

    @on(r"^ *+(?P<title>.+?) \.\.\.(?: (?P<rest>.*)|$)", cue=" ...")
    def test_began(self, line: Line) -> bool:
        if self.sections:
            return False
        title, rest = line["title"], line["rest"] or ""
        test, self.titled = self.test_in(title) or self.titled, ""
        status = _LONE_STATUS.match(rest)
        # nose shows a docstring in place of a name, and build tools print such lines too.
        if not test and not (self.is_open and status):
            return False
        self.record_running()
        self.start(test or title)
        self.log.write("\n" + rest)
        if status and not _NOT_A_TEST.match(title):
            self.record_running()
        elif _NOT_A_TEST.match(title):
            self.running = None
        return True

    @on(r"Ran (?P<count>\d{1,9}) tests? in [\d.]+s$")
    def finished(self, line: Line) -> bool:
        self.record_running()
        self.log.counted(len(self.sections), ran_to_end=False)  # `--failfast` leaves no sign
        self.read_sections()
        failed = {test.partition(" ")[0] for test in self.named}
        self.ran = max(int(line["count"]) - self.passes - len(failed), 0)
        self.log.report.unnamed_passes += max(self.ran - self.skips, 0)
        self.named, self.passes = {}, 0
        self.sum_up()
        return True

    @on(r"OK$|(?:OK|FAILED) \((?P<counts>(?:[a-zA-Z ]+=\d{1,9}(?:, )?)+)\)$")
    def verdict(self, line: Line) -> bool:
        counts = re.findall(r"(?:skipped|SKIP|expected failures)=(\d+)", line["counts"] or "")
        skips = min(sum(map(int, counts)), self.ran) - self.skips
        if skips > 0:
            self.log.report.unnamed_passes -= skips
            self.log.report.unnamed_skips += skips
        if "unexpected successes" in (line["counts"] or ""):
            note_other_error(self.log.report, line[0])
        if not self.is_open:
            self.ran = self.skips = 0
        return False

    def record_running(self) -> None:
        """Record the running test's result, which comes after whatever the test printed."""
        if not (test := self.running):
            return
        text = self.output.text()
        statuses = list(_LONE_STATUS.finditer(text)) or list(_GLUED_STATUS.finditer(text[-50:]))
        if not statuses:
            self.running = None  # the parent of a subtest that failed
            return
        outcome = _OUTCOMES[statuses[-1]["word"]]
        if outcome is not FAILED and "::" not in test:  # a docstring is no name to count it by
            self.running = None
            return
        self.passes += outcome is PASSED
        self.skips += outcome is SKIPPED
        if test in self.named and outcome is FAILED:  # in its teardown as well
            self.running = None
        elif failing := self.end(test, outcome):
            self.named[test] = failing
            self.output.parts = [_LONE_STATUS.sub("", text)]

    def read_sections(self) -> None:
        for title, detail in self.sections:
            text = re.sub(r"\A(?:\n.*)?\n-{70}|\n-{40,70}\s*\Z", "", detail.text())
            if _NOT_A_TEST.match(title):
                self.log.report.stopped_early = True
                note_trouble(self.log.report, f"Could not load {title}: {message_in(text)}")
                continue
            test = self.test_in(title) or title
            if not (failing := self.named.get(test)):
                failing = self.log.fail(self.result(test, FAILED), in_order=False)
                self.named[test] = failing
            if not failing.detail.size:
                failing.detail.add(text)
                failing.detail.seeds = detail.seeds
            self.locate(failing.result, text)
        self.sections = []

    def locate(self, result: Result, text: str) -> None:
        result.file = python_file(result.test.partition("::")[0], text)
        if re.search(r'[/\\]nose[/\\]case\.py"|>> begin captured', text):
            self.framework = "nose"
        result.framework = self.framework

    def victim(self, death: Death | None) -> str | None:
        return self.running or (test_in_stack(death.stack) if death and death.stack else None)

    def close(self) -> None:
        death = self.log.death
        if self.running and _LONE_STATUS.search(self.output.text()):
            self.record_running()
        self.read_sections()
        self.named, self.passes, self.skips = {}, 0, 0
        self.log.death = death
        super().close()
