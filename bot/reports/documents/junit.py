"""JUnit XML, in the many dialects that go by that name."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from bot.model.frameworks import PYTHON, framework_named
from bot.model.results import Ending, Outcome, Result, Seed
from bot.reports.documents.junit_runners import (
    framework_of_failure,
    framework_of_suite,
    id_of,
    message_of,
)
from bot.reports.documents.streaming import Attributes, Dialect, Node, find
from bot.reports.excerpts import message_in
from bot.reports.failures import note_trouble, retried, set_apart, skip_reason, warn
from bot.reports.limits import MAX_SEEDS
from bot.reports.paths import python_file, relative
from bot.reports.seeds import Scope, SeedFinder
from bot.reports.text import seconds_in

PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED

_STATUSES = {
    **dict.fromkeys(("fail", "failed", "failure", "error"), FAILED),
    **dict.fromkeys(("notrun", "disabled", "ignored", "skip", "skipped", "pending"), SKIPPED),
}
_SEED_PROPERTIES = {"random-seed": "--rng-seed", "seed": "--seed"}


class JUnit(Dialect):
    FORMAT = "junit"
    ROOTS = ("testsuites", "testsuite", "testcase")
    RECORDS = frozenset({"testcase"})
    RESUME_AT = rb"/?testsuites?|testcase"

    def __init__(self, seeds: SeedFinder) -> None:
        super().__init__(seeds)
        self.results = self.report.results
        self.framework = "unknown"
        self.suite = ""
        self.open: list[tuple[Attributes, int, int]] = []  # with the results and records before it
        self.starts: list[int] = [0]  # where in the results the suite changes
        self.places: list[tuple[str, str]] = [("", "")]  # and its name and host from there on
        self.records = 0
        self.failed: dict[str, Result] = {}
        self.module_seeds: dict[str, Seed] = {}
        self.suite_error = ""

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag in ("testsuites", "testsuite"):
            self.framework = framework_of_suite(attributes) or self.framework
            self.open.append((attributes, len(self.results), self.records))
            self.note_suite()
            self.add_seed("--gtest_random_seed", attributes.get("random_seed", "").lstrip("0"))
        elif tag == "property":
            name = attributes.get("name", "")
            if name in _SEED_PROPERTIES:
                self.add_seed(_SEED_PROPERTIES[name], attributes.get("value", ""))
            elif name == "go.version":
                self.framework = "go"
        elif tag in ("error", "failure"):
            self.suite_error = f"{self.suite}: {attributes.get('message') or 'the suite failed'}"

    def leave(self, tag: str) -> None:
        if tag not in ("testsuites", "testsuite") or not self.open:
            return
        attributes, start, records = self.open.pop()
        declared = _count(attributes, "tests")
        is_pytest = tag == "testsuite" and self.framework == "pytest"
        if is_pytest and 0 < declared < self.records - records:
            self.mark_reruns(start)
        if not self.open and (declared and not self.records):
            warn(self.report, f"it counts {declared} tests but lists none")
        if not self.failed and (
            red := _count(attributes, "failures") + _count(attributes, "errors")
        ):
            self.suite_error = (
                self.suite_error or f"The report counts {red} failures but names none"
            )
        self.note_suite()

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        self.records += 1
        container, name = attributes.get("classname"), attributes.get("name", "")
        file, seconds = attributes.get("file"), seconds_in(attributes.get("time"))
        is_title = framework_named(self.framework).xml_omits_file
        if container and name and container != name and not is_title:
            test = f"{container}::{name}"
        else:
            test = id_of(container or "", name, self.suite, file, self.framework)
        result = Result(test, PASSED, "", "", (), None, seconds, file, self.framework)
        if children or "status" in attributes:
            self.read_outcome(result, attributes, children)
        else:
            self.results.append(result)

    def read_outcome(self, result: Result, attributes: Attributes, nodes: Sequence[Node]) -> None:
        status = _STATUSES.get(attributes.get("status", "").lower(), PASSED)
        if "status" in attributes and attributes.get("classname") == attributes.get("name"):
            result.framework = "ctest"
        output = _output(nodes)
        self.note_seeds(result, output)
        errors = [node for node in nodes if node.tag in ("failure", "error")]
        if errors and errors[0].get("message") == "collection failure":
            self.report.stopped_early = True
            cause = message_in(errors[0].text)
            note_trouble(self.report, f"Could not collect {attributes.get('name')}: {cause}")
            return
        flakes = [node for node in nodes if node.tag in ("flakyFailure", "flakyError")]
        for node in flakes:
            self.add_failure(replace(result), [node], _output(node.children))
        if errors or status is FAILED:
            if flakes:  # nextest can be told to fail a test for passing late
                self.results.append(replace(result))
                return
            self.add_failure(result, errors, output)
            for node in nodes:
                if node.tag in ("rerunFailure", "rerunError"):
                    self.add_failure(replace(result, kind=None), [node], _output(node.children))
            return
        if (skip := find(nodes, "skipped")).tag or status is SKIPPED:
            result.outcome = SKIPPED
            prefix = "xfail: " if "xfail" in skip.get("type").lower() else ""
            result.message = skip_reason(prefix + skip.get("message"))
        self.results.append(result)

    def add_failure(self, result: Result, errors: Sequence[Node], output: str) -> None:
        first = errors[0] if errors else Node("", {})
        if first.get("message").startswith("failed on teardown") and result.test in self.failed:
            return  # the same attempt, which has failed already
        texts = [node.text.strip("\n") + find(node.children, "stackTrace").text for node in errors]
        text = "\n\n".join(filter(str.strip, texts)) or first.get("message")
        if result.framework == "unknown":
            result.framework = framework_of_failure(result.test, text)
        message = message_of(first, texts[0] if texts else "", output, result.framework)
        if output.strip():
            text += f"\n----- Captured output -----\n{output}" if text else output
        if result.file:
            result.file = relative(result.file)
        elif framework_named(result.framework).language is PYTHON:
            result.file = python_file(result.test.partition("::")[0], text)
        self.describe(result, text, message)
        if result.framework == "go" and result.message.startswith("panic: "):
            is_timeout = self.report.died_in == result.test
            self.report.ending = self.report.ending if is_timeout else Ending.CRASH
            self.report.died_in = result.test
        if (seed := self.module_seeds.get(_module(result))) and seed not in result.seeds:
            result.seeds += (seed,)
        self.failed[result.test] = result
        self.results.append(result)

    def note_suite(self) -> None:
        attributes = self.open[-1][0] if self.open else {}
        self.suite = attributes.get("name", "")
        self.starts.append(len(self.results))
        self.places.append((self.suite, attributes.get("hostname", "")))

    def note_seeds(self, result: Result, output: str) -> None:
        """A module's seed is printed by its first test, which may well have passed."""
        if "_SEED" in output:
            for _, seed, line in self.seeds.find(output):
                if line.scope is Scope.MODULE:
                    self.module_seeds[_module(result)] = seed

    def add_seed(self, name: str, value: str) -> None:
        if re.fullmatch(r"-?\d{1,40}", value) and len(self.report.seeds) < MAX_SEEDS:
            self.report.seeds = tuple(dict.fromkeys([*self.report.seeds, Seed(name, value)]))

    def mark_reruns(self, start: int) -> None:
        """pytest-rerunfailures writes a failed attempt as an empty, uncounted record."""
        later = set()
        for n in range(len(self.results) - 1, start - 1, -1):
            result = self.results[n]
            if result.test in later and result.outcome is PASSED:
                self.results[n] = self.failed[result.test] = retried(result)
            later.add(result.test)

    def finish(self) -> None:
        if not self.failed:
            if self.suite_error:
                note_trouble(self.report, self.suite_error)
            return
        namesakes = [(n, r) for n, r in enumerate(self.results) if r.test in self.failed]
        homes: dict[str, tuple[str, str]] = {}
        # A pass in another suite or browser is no retry, so it becomes another case.
        for n, result in sorted(namesakes, key=lambda pair: pair[1].outcome is not FAILED):
            place = self.places[bisect_right(self.starts, n) - 1]
            home = homes.setdefault(result.test, place)
            if result.framework == "jest":  # which writes one record a test, even if it retried
                if result.outcome is not FAILED:
                    set_apart(result)
            elif place != home:
                label = place[0] if place[0] != home[0] else place[1]
                result.test += f"[{label.replace('[', '(').replace(']', ')')}]"
            if result.outcome is FAILED:
                names = {seed.name for seed in result.seeds}
                result.seeds += tuple(s for s in self.report.seeds[:1] if s.name not in names)


def _output(nodes: Sequence[Node]) -> str:
    return "\n".join([node.text for node in nodes if node.tag in ("system-out", "system-err")])


def _module(result: Result) -> str:
    return re.sub(r"(?:\.[A-Z]\w*)+$", "", result.test.partition("::")[0][:500])


def _count(attributes: Attributes, name: str) -> int:
    value = attributes.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else 0
