"""Parse pytest output in a CI log into test results: dots, -v, -q and -s, xdist and reruns."""

import re

from bot.model.results import Ending, Outcome, Result
from bot.reports.failures import note_other_error, note_trouble, warn
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.log import Death, Log
from bot.reports.logs.pytest_session import STATUS, Session, split_id
from bot.reports.logs.stacks import test_in_stack

_FILE = r"[^\s:]++(?<=\w)"
_NODE = rf"{_FILE}::[^\s\[]++"
_PROGRESS = r"(?:\[ *\d+(?:%|/\d+)\]|[\d.]+[mu]?s|\d+[mh] \d+[sm])"
_TAIL = rf"(?:[ (\[].*[)\]])? *+{_PROGRESS}? *+$"
_DOTS = r"[.FEsxXRu,y-]"
_COUNTS = r"(?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran"

_RESULT = re.compile(
    rf"(?>(?P<id>{_NODE}(?:\[.*\](?:@[^\s\]]++)?)?) (?:<- \S++ )?(?P<word>{STATUS})(?![^ (\[\d]))"
    + _TAIL
)
_LONE_STATUS = re.compile(rf"^ ?({STATUS})(?: \(.*\))? *+{_PROGRESS}? *+$", re.MULTILINE)
_GLUED_STATUS = re.compile(r"(PASSED|FAILED|SKIPPED|XFAIL|XPASS|RERUN|RETRY)")
_LAST_STATUS = re.compile(rf"{_GLUED_STATUS.pattern}\s*\Z")


class Pytest(Console):
    FRAMEWORK = "pytest"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.session = Session(log)
        self.nested = 0  # runs of pytest in a test's captured output

    @property
    def holds_the_log(self) -> bool:
        return self.is_open and (self.session.has_header or bool(self.session.part))

    def result(self, test: str, outcome: Outcome, seconds: float | None = None) -> Result:
        return self.session.result(test, outcome)

    def take(self, line: str) -> bool:
        """Handle a line, with a fast path for results, which are most of a verbose run."""
        is_running = self.is_open and not (self.running or self.nested or self.session.part)
        if is_running and ".py::" in line and (ended := _RESULT.match(line)):
            self.session.record(ended["id"], ended["word"], reason=line[ended.end("word") :])
            return True
        return super().take(line)

    @on(r"=+ test session starts =+")
    def began(self, line: Line) -> bool:
        in_a_test = self.running or self.session.part in ("FAILURES", "ERRORS", "PASSES")
        if self.is_mid_run and in_a_test and not self.log.death:
            self.nested += 1
            return False
        if self.is_open:
            self.close()
        self.session.has_header = self.is_open = True
        self.session.early_death, self.log.death = self.log.death, None
        self.log.listen()
        return True

    @on(r"platform \w+ -- Python (?P<python>[\w.+]{1,20})\S*, pytest-(?P<pytest>[\w.+]{1,40}).*")
    def platform(self, line: Line) -> bool:
        if not self.nested:
            self.log.report.versions.update(line.groupdict())
            self.log.starts.current.interpreter += line[0]
        return not self.nested

    @on(r"cachedir: (?P<cache>.*)|rootdir: (?P<root>[^,\n]*)", later=True)
    def folders(self, line: Line) -> bool:
        if self.is_open and not self.nested:
            start = self.log.starts.current
            start.interpreter += line["cache"] or ""  # tox keeps one for each environment
            self.session.root = start.root = line["root"] or self.session.root
        return False

    @on(rf"{_FILE}(?:(?<=\.py|\.md)|(?<=\.rst|\.txt|\.yml|yaml|pynb))::\S")
    def test_line(self, line: Line) -> bool:
        if self.nested or self.session.part:
            return False
        if ended := _RESULT.match(line.string):
            self.record_running()
            self.is_open = True
            self.session.record(ended["id"], ended["word"], reason=line.string[ended.end("word") :])
            return True
        test, rest = split_id(line.string)
        if not self.is_open and not rest:
            return False  # a list of tests, as from --collect-only
        self.record_running()
        self.log.file = test.partition("::")[0]
        self.session.started[test] = None
        if self.session.has_workers:
            return True
        self.start(test)
        self.log.write("\n" + rest)
        return not rest  # the rest may be news of a crash

    @on(rf"\[gw\d+\](?: {_PROGRESS})? (?P<word>{STATUS})(?:[(\[].*?[)\]])? (?P<rest>{_NODE}.*)")
    def worker_result(self, line: Line) -> bool:
        if self.nested or self.session.part:
            return False
        self.is_open = self.session.has_workers = True
        self.running = None
        self.session.record(split_id(line["rest"])[0], line["word"])
        return True

    @on(r"\d+ workers? \[\d+ items?\]|gw0 (?:I|\[\d+\])|scheduling tests via ", later=True)
    def workers(self, line: Line) -> bool:
        self.session.has_workers |= self.is_open and not self.nested
        return False

    @on(r"\[gw\d+\] node down: ")
    def worker_died(self, line: Line) -> bool:
        self.session.early_death = self.log.death or self.session.early_death
        return False

    @on(rf"(?P<file>{_FILE}(?<=\.py))(?: |$)(?P<dots>{_DOTS}*+)(?P<end> *{_PROGRESS} *$)?")
    @on(rf"(?P<file>)(?P<dots>{_DOTS}++)(?P<end> *\[ *\d+(?:%|/\d+)\] *$)")
    @on(r"(?P<file>)(?P<dots>[.FEsxXR]++)(?P<end>)(?:$|(?=atal Python|Fatal Python|\+{5}))")
    def dots(self, line: Line) -> bool:
        if self.nested or self.session.part or self.running or not (self.is_open or line["end"]):
            return False
        self.is_open = True
        is_fatal = line.string.startswith("atal Python", line.end("dots"))
        self.session.count_dots(line["file"], line["dots"][:-1] if is_fatal else line["dots"])
        if line["end"]:
            self.session.is_complete = "100%" in line["end"]
            self.log.death = None
            self.log.listen()
        return bool(line["end"])

    @on(rf"=+ (?P<counts>{_COUNTS}) in [\d.]+ ?s(?:econds)?(?: \([\w:, ]+\))? =+")
    @on(rf"(?P<counts>{_COUNTS}) in [\d.]+ ?s(?:econds)?(?: \([\w:, ]+\))? *$")
    def finished(self, line: Line) -> bool:
        counts = {
            word: int(n[:9]) for n, word in re.findall(r"(?<!\d)(\d++) ([a-z ]+)", line["counts"])
        }
        if not self.is_open and not {"passed", "failed", "error", "errors"} & set(counts):
            return False
        if self.nested:
            self.nested -= 1
            return False
        self.record_running()
        self.session.finish(counts)
        self.sum_up()
        return True

    @on(
        r"=+ (?P<title>FAILURES|ERRORS|X?PASSES|XFAILURES|tests coverage|slowest .*"
        r"|[a-z ]{1,30}summary[a-z ()]{0,30}) =+$"
    )
    @on(r"===(?P<title>Flaky Test Report)===")
    @on(r"=+ (?P<title>the following tests were retried|end of test retry report) =+$")
    def part_began(self, line: Line) -> bool:
        opens = line["title"] in ("FAILURES", "ERRORS", "short test summary info")
        if self.nested or not (self.is_open or opens):
            return False
        self.record_running()
        self.is_open = True
        self.session.part = line["title"]
        self.session.early_death = self.log.death or self.session.early_death
        self.log.death = None
        self.log.listen()
        return True

    @on(r"_+ (?P<title>(?!_ )\S.*) _+$", later=True)
    def section_began(self, line: Line) -> bool:
        if self.nested or not self.session.part:
            return False
        self.log.listen(self.session.section(line["title"]))
        return True

    @on(r"-+ (?:generated xml file|coverage): ", later=True)
    def sections_ended(self, line: Line) -> bool:
        if self.session.part and not self.nested:
            self.log.listen()
        return False

    @on(
        rf"(?P<word>{STATUS})(?:[(\[].*?[)\]])? (?P<rest>{_FILE}(?:::.*|(?<=\.py)(?: - .*)?$))",
        later=True,
    )
    def summary_line(self, line: Line) -> bool:
        if self.nested or "test summary info" not in self.session.part:
            return False
        test, rest = split_id(line["rest"])
        self.session.summary.append((line["word"], test, rest.removeprefix("- ")))
        return True

    @on(r"!+ (?P<words>\S.*) !+$", later=True)
    def stopped(self, line: Line) -> bool:
        if self.nested or not self.is_open:
            return False
        self.log.report.stopped_early = True
        if "KeyboardInterrupt" in line["words"]:
            self.running = None
            self.log.died(Ending.KILLED)
        if not re.search(r"stopping after|during collection", line["words"]):
            note_trouble(self.log.report, line["words"])
        return True

    @on(r"INTERNALERROR> (?P<words>[\w.]+(?:Error|Exception)\b.*)")
    @on(r"(?P<words>ImportError while loading conftest .*)")
    def broke(self, line: Line) -> bool:
        if self.nested or self.session.part:
            return False
        self.log.report.stopped_early = True
        note_trouble(self.log.report, line["words"])
        return True

    @on(r"(?:FAIL Required test coverage of|ERROR: Coverage failure:) .*+", later=True)
    def coverage_fell_short(self, line: Line) -> bool:
        if not self.nested:
            note_other_error(self.log.report, line[0])
        return False

    def record_running(self) -> None:
        """Record the running test's result, which -s or live logs bury in its output."""
        if test := self.running:
            self.running = None
            text = self.output.text()
            last = _LAST_STATUS.findall(text[-200:])
            if words := last or _LONE_STATUS.findall(text) or _GLUED_STATUS.findall(text):
                self.session.record(test, words[-1], self.output)

    def close(self) -> None:
        death, session = self.log.death, self.session
        # With -q, a dump may be the first sign of pytest.
        self.is_open |= bool(death and death.stack and "_pytest" in death.stack)
        if not self.is_open:
            return
        if self.running and _LONE_STATUS.search(self.output.text()):
            self.record_running()
        self.session.finish(None)
        self.log.death = death
        if session.is_complete and not session.has_header and not death:  # -qq prints no totals
            self.sum_up()
        super().close()

    def victim(self, death: Death | None) -> str | None:
        session = self.session
        if self.running or session.part:
            return self.running
        if (
            death
            and death.stack
            and (test := test_in_stack(death.stack, session.root, session.files))
        ):
            unfinished = (known for known in session.started if _is_same_function(known, test))
            if known := next(unfinished, None):
                return known
            warn(self.log.report, f"the dump shows no class for {test}; run pytest with -v")
            return test
        only_one = session.has_workers and len(session.started) == 1
        return next(iter(session.started)) if only_one else None

    def sum_up(self) -> None:
        super().sum_up()
        self.session = Session(self.log)
        self.nested = 0
        self.log.file = ""


def _is_same_function(known: str, from_stack: str) -> bool:
    file, _, name = from_stack.partition("::")
    return known.startswith(file) and known.partition("[")[0].endswith("::" + name)
