"""Parse TeamCity service messages (`##teamcity[...]`) in a CI log into test results."""

import re

from bot.model.results import Outcome
from bot.reports.excerpts import error_in
from bot.reports.failures import note_trouble
from bot.reports.logs.console import Console, Line, on
from bot.reports.logs.log import Death, Log
from bot.reports.text import seconds_in
from bot.reports.transcript import Transcript

MAX_RUNNING = 1000

_ATTRIBUTE = re.compile(r"(?<!\w)(\w++) ?= ?'((?:[^|']++|\|.)*+)'")
_ESCAPE = re.compile(r"\|(?:0x([0-9a-fA-F]{4})|(.))")
_ESCAPES = {"n": "\n", "r": "", "x": "\n", "l": "\n", "p": "\n"}
_DOTTED = re.compile(r"((?:[\w$/]++\.)++)([\w$/]++(?:[ (\[].*)?)", re.DOTALL)


class TeamCity(Console):
    FRAMEWORK = "unknown"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.suites: dict[str, list[str]] = {}  # by flow
        self.started: dict[tuple[str, str], Transcript] = {}  # by flow and id
        self.ended: set[tuple[str, str]] = set()  # failed or ignored, and yet to finish

    @property
    def holds_the_log(self) -> bool:
        return bool(self.started)

    @on(r"##teamcity\[(?P<kind>test\w+|buildProblem) (?P<rest>.*)", cue="##teamcity[")
    def message(self, line: Line) -> bool:
        fields = {name: _unescaped(value) for name, value in _ATTRIBUTE.findall(line["rest"])}
        kind, flow, name = line["kind"], fields.get("flowId", ""), fields.get("name", "")
        if kind == "buildProblem":
            note_trouble(self.log.report, fields.get("description", "TeamCity saw a build problem"))
        elif kind == "testSuiteStarted":
            self.suites[flow] = [*self.suites.get(flow, [])[-20:], name]
        elif kind == "testSuiteFinished":
            self.suites[flow] = self.suites.get(flow, [])[:-1]
        elif name:
            self.test_message(kind, (flow, self.id_of(name, flow)), fields)
        self.is_open = bool(self.started)
        return True

    def test_message(self, kind: str, key: tuple[str, str], fields: dict[str, str]) -> None:
        output = self.started.get(key) or Transcript()
        if kind == "testStarted" and len(self.started) < MAX_RUNNING:
            self.started[key] = self.log.listen(output)
        elif kind in ("testStdOut", "testStdErr"):
            self.log.listen(output).add("\n" + fields.get("out", ""))
        elif kind == "testFailed" and key not in self.ended:
            failing = self.log.fail(self.result(key[1], Outcome.FAILED), output)
            said, details = fields.get("message", ""), fields.get("details", "")
            failing.detail.add(details)
            failing.message = error_in(details) or said
            self.log.listen(output)
        elif kind == "testIgnored":
            self.log.add(self.result(key[1], Outcome.SKIPPED))
        elif kind == "testFinished" and key in self.started:
            del self.started[key]
            if key not in self.ended:
                took = seconds_in(fields.get("duration"))
                self.log.add(self.result(key[1], Outcome.PASSED, took and took / 1000), output)
            self.ended.discard(key)
            self.log.listen()
        if kind in ("testFailed", "testIgnored") and key in self.started:
            self.ended.add(key)

    def id_of(self, name: str, flow: str) -> str:
        if dotted := _DOTTED.fullmatch(name):
            return f"{dotted[1][:-1]}::{dotted[2]}"
        suites = self.suites.get(flow) or self.suites.get("")
        return f"{'.'.join(suites)}::{name}" if suites else name

    def victim(self, death: Death | None) -> str | None:
        if len(unfinished := self.started.keys() - self.ended) == 1:
            key = unfinished.pop()
            self.running, self.output = key[1], self.started[key]
        return self.running

    def close(self) -> None:
        super().close()
        self.started, self.ended = {}, set()


def _unescaped(value: str) -> str:
    return _ESCAPE.sub(
        lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2]),
        value,
    )
