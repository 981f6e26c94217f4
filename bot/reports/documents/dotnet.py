"""Parse .NET's XML test reports (TRX, NUnit and xUnit.net) into test results."""

import re
from collections.abc import Sequence

from bot.model.results import Ending, Kind, Outcome, Result
from bot.reports.documents.streaming import Attributes, Dialect, Node, find
from bot.reports.excerpts import message_in
from bot.reports.failures import note_trouble
from bot.reports.seeds import SeedFinder
from bot.reports.text import seconds_in

_PASSES = {"passed", "pass", "success", "passedbutrunaborted", "warning", "completed"}
_FAILURES = {"failed", "fail", "failure", "error", "timeout", "aborted"}
_QUALIFIED = re.compile(r"((?:[\w+`]++\.)++)(\w++(?:[(<].*)?)", re.DOTALL)


class _DotNet(Dialect):
    complaint = ""  # an error outside any test, which is the trouble if no test failed

    def add(self, test: str, word: str, seconds: float | None, said: str, *texts: str) -> Result:
        outcome = Outcome.PASSED if word.lower() in _PASSES else Outcome.SKIPPED
        result = Result(test, outcome, seconds=seconds, framework="dotnet")
        if word.lower() in _FAILURES:
            result.kind = Kind.TIMEOUT if word.lower() == "timeout" else None
            self.describe(result, "\n".join([said, *texts]), message_in(said) or word)
        self.report.results.append(result)
        return result

    def finish(self) -> None:
        if self.complaint and not self.failures:
            note_trouble(self.report, self.complaint)


def dotnet_id(shown: str, owner: str = "", method: str = "") -> str:
    """Build a .NET test's id from its display name, class and method.

    A display name becomes a case of its method, which is what can be run.
    """
    if owner and method:
        name = shown.removeprefix(owner + ".")
        is_method = name == method or name.startswith((method + "(", method + "<", method + " ("))
        return f"{owner}::{name}" if is_method else f"{owner}::{method}[{shown}]"
    if qualified := _QUALIFIED.fullmatch(shown):
        return f"{qualified[1][:-1]}::{qualified[2]}"
    return f"{owner}::{shown}" if owner else shown


class Trx(_DotNet):
    FORMAT = "trx"
    ROOTS = ("TestRun",)
    RECORDS = frozenset({"UnitTestResult", "UnitTest", "RunInfo"})
    RESUME_AT = rb"UnitTestResult|UnitTest|/?Results|/?TestDefinitions|/TestRun"

    def __init__(self, seeds: SeedFinder) -> None:
        super().__init__(seeds)
        self.methods: dict[str, tuple[str, str]] = {}  # the class and method of each test id
        self.runs: list[tuple[str, str, Result]] = []  # with their start and test id

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        if tag == "UnitTest":
            method = find(children, "TestMethod")
            owner = method.get("className").partition(",")[0]
            name = method.get("name").removeprefix(owner + ".").partition("(")[0].strip()
            self.methods[attributes.get("id", "")] = (owner, name)
        elif tag == "RunInfo":
            text = find(children, "Text").text
            if re.search(r"test run was aborted|process crashed", text, re.IGNORECASE):
                self.report.ending, self.report.stopped_early = Ending.CRASH, True
                note_trouble(self.report, message_in(text), Kind.CRASH)
            elif attributes.get("outcome") == "Error":
                self.complaint = self.complaint or message_in(text)
        elif rows := find(children, "InnerResults").children:
            for row in rows:
                self.record(tag, attributes | row.attributes, row.children)
        else:
            self.add_run(attributes, find(children, "Output").children)

    def add_run(self, attributes: Attributes, output: Sequence[Node]) -> None:
        parts = [seconds_in(part) or 0 for part in attributes.get("duration", "").split(":")[-3:]]
        result = self.add(
            attributes.get("testName", ""),
            attributes.get("outcome", ""),
            sum(part * 60**power for power, part in enumerate(reversed(parts))),
            find(output, "ErrorInfo", "Message").text,
            find(output, "ErrorInfo", "StackTrace").text,
            find(output, "StdOut").text,
        )
        self.runs.append((attributes.get("startTime", ""), attributes.get("testId", ""), result))

    def finish(self) -> None:
        for _, test_id, result in self.runs:
            result.test = dotnet_id(result.test, *self.methods.get(test_id, ("", "")))
        saved = set(map(id, self.report.results))
        in_order = sorted(self.runs, key=lambda run: run[0])
        self.report.results[:] = [result for _, _, result in in_order if id(result) in saved]
        super().finish()


class NUnit(_DotNet):
    FORMAT = "nunit"
    ROOTS = ("test-run", "test-results", "test-suite")
    RECORDS = frozenset({"test-case", "failure"})
    RESUME_AT = rb"test-case|/?test-suite|/?results|/test-run|/test-results"

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        get = attributes.get
        if tag == "failure":  # of a whole fixture or assembly
            self.complaint = self.complaint or message_in(find(children, "message").text)
            return
        word = get("result") or {"true": "passed", "false": "failed"}.get(
            get("success", "").lower(), ""
        )
        if not word and find(children, "failure").tag:
            word = "failed"
        elif not word and "success" not in attributes and get("executed", "").lower() == "true":
            word = "passed"
        if get("executed", "").lower() == "false" or get("label") == "Invalid":
            word = "skipped"
        self.add(
            dotnet_id(get("name", ""), get("classname", ""), get("methodname", ""))
            if "methodname" in attributes
            else dotnet_id(get("fullname") or get("name", "")),
            word,
            seconds_in(get("duration") or get("time")),
            find(children, "failure", "message").text,
            find(children, "failure", "stack-trace").text,
            find(children, "output").text,
        )


class XUnit(_DotNet):
    FORMAT = "xunit"
    ROOTS = ("assemblies", "assembly")
    RECORDS = frozenset({"test", "error"})
    RESUME_AT = rb"test|/?collection|/?class|/?assembly|/assemblies"

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        get = attributes.get
        said = find(children, "failure", "message").text
        if tag == "error":  # in a fixture's clean-up, or fatal
            note_trouble(self.report, message_in(said) or get("type", "error"))
            return
        self.add(
            dotnet_id(get("name", ""), get("type", ""), get("method", "")),
            get("result", ""),
            seconds_in(get("time")),
            said,
            find(children, "failure", "stack-trace").text,
            find(children, "output").text,
        )
