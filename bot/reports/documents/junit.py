"""Parse JUnit XML reports, in their many dialects, into test results."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from operator import eq

from bot.model.frameworks import PYTHON, framework_named
from bot.model.names import with_case
from bot.model.results import Ending, Outcome, Result, Seed
from bot.model.tracebacks import frames_in
from bot.reports.documents.junit_attempts import mark_reruns, set_namesakes_apart
from bot.reports.documents.junit_runners import (
    framework_of_failure,
    framework_of_suite,
    gradle_method,
    id_of,
    message_of,
    mocha_id,
)
from bot.reports.documents.streaming import Attributes, Dialect, Node, find
from bot.reports.excerpts import message_in
from bot.reports.failures import note_miscount, note_other_error, note_trouble, skip_reason, warn
from bot.reports.go_blame import sort_out
from bot.reports.limits import MAX_EXCERPTS, MAX_SEEDS
from bot.reports.logs.ginkgo import is_suite_node, spec_text
from bot.reports.logs.node import node_id
from bot.reports.paths import python_file, relative, script_in
from bot.reports.runner_errors import error_of
from bot.reports.seeds import Scope, SeedFinder
from bot.reports.text import seconds_in

PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED

_STATUSES = {
    **dict.fromkeys(("fail", "failed", "failure", "error"), FAILED),
    **dict.fromkeys(("notrun", "disabled", "ignored", "skip", "skipped", "pending"), SKIPPED),
}
_PLAIN_PASSES = [
    rb'<testcase %s="[^"&<\t\n\r]++" %s="[^"&<\t\n\r]++" time="[\d.,]*+"'
    rb"(?: ?/>|>\s*+</testcase>)\s*+" % order
    for order in ((b"classname", b"name"), (b"name", b"classname"))
]
_GINKGO_ATTEMPT = re.compile(r"\] Failure recorded during attempt \d++:\n")
_SEED_PROPERTIES = {"random-seed": "--rng-seed", "seed": "--seed", "RandomSeed": "-ginkgo.seed"}


class JUnit(Dialect):
    FORMAT = "junit"
    ROOTS = ("testsuites", "testsuite", "testcase")
    RECORDS = frozenset({"testcase"})
    RESUME_AT = rb"/?testsuites?|testcase"
    PLAIN_RUN = re.compile(
        rb"|".join(rb"%s((?:%s){3,}+)" % (record, record) for record in _PLAIN_PASSES)
    )

    def __init__(self, seeds: SeedFinder) -> None:
        super().__init__(seeds)
        self.results = self.report.results
        self.framework = "unknown"
        self.suite = ""
        # Each with the results, records and errors before it.
        self.open: list[tuple[Attributes, int, int, int]] = []
        self.errors = 0  # the elements that tell of a test's failure, in any attempt
        self.starts: list[int] = [0]  # where in the results the suite changes
        self.places: list[tuple[str, str]] = [("", "")]  # and its name and host from there on
        self.records = 0
        self.failed: dict[str, Result] = {}
        self.module_seeds: dict[str, Seed] = {}
        self.suite_error = ""
        self.script = ""  # the file that Mocha last named
        self.has_plain_ids = True  # the class and the name make the id
        self.go_outputs: dict[str, dict[str, str]] = {}  # of failures, by package and name
        self.nameless = 0
        self.retries: set[int] = set()

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag in ("testsuites", "testsuite"):
            self.framework = framework_of_suite(attributes) or self.framework
            self.script = relative(attributes.get("file", "")) or self.script
            self.open.append((attributes, len(self.results), self.records, self.errors))
            self.note_suite()
            self.add_seed("--gtest_random_seed", attributes.get("random_seed", "").lstrip("0"))
        elif tag == "property":
            name = attributes.get("name", "")
            if name in _SEED_PROPERTIES:
                self.add_seed(_SEED_PROPERTIES[name], attributes.get("value", ""))
            elif name == "go.version":
                self.framework = "go"
            elif name == "SuiteSucceeded":
                self.framework, self.has_plain_ids = "ginkgo", False
            elif name == "SpecialSuiteFailureReason" and attributes.get("value"):
                note_other_error(self.report, attributes["value"])
        elif tag in ("error", "failure"):
            self.suite_error = f"{self.suite}: {attributes.get('message') or 'the suite failed'}"

    def leave(self, tag: str) -> None:
        if tag not in ("testsuites", "testsuite") or not self.open:
            return
        attributes, start, records, errors = self.open.pop()
        declared = _count(attributes, "tests")
        if tag == "testsuite" and self.framework == "pytest" and declared:
            for result in mark_reruns(self.results, start, declared - (self.records - records)):
                self.failed[result.test] = result
        if not self.open and (declared and not self.records):
            warn(self.report, f"it counts {declared} tests but lists none")
        red = _count(attributes, "failures") + _count(attributes, "errors")
        if self.failed and red > (named := self.errors - errors):
            note_miscount(self.report, red, named)
        if red and not self.failed:
            self.suite_error = (
                self.suite_error or f"The report counts {red} failures but names none"
            )
        self.note_suite()

    def record(self, tag: str, attributes: Attributes, children: Sequence[Node]) -> None:
        self.records += 1
        container, name = attributes.get("classname"), attributes.get("name", "")
        file, seconds = attributes.get("file"), seconds_in(attributes.get("time"))
        if self.has_plain_ids and container and name and name != container != "test":
            test = f"{container}::{name}"
        else:
            test = self.id_of(container or "", name, file)
            file = file or (self.script if self.framework == "mocha" else None) or None
        result = Result(test, PASSED, "", "", (), None, seconds, file, self.framework)
        if self.framework == "ginkgo" and is_suite_node(name):
            if error := next((node for node in children if node.tag in ("failure", "error")), None):
                note_trouble(self.report, f"{container} {name}: {error_of('ginkgo', error.text)}")
        elif not test:
            self.read_nameless(children)
        elif children or "status" in attributes:
            self.read_outcome(result, attributes, children)
        else:
            self.results.append(result)

    def record_run(self, text: str) -> bool:
        values = text.split('"')
        containers, names = values[1::6], values[3::6]
        if text.startswith("<testcase name"):
            containers, names = names, containers
        if not self.has_plain_ids or "test" in containers or any(map(eq, containers, names)):
            return False
        self.records += len(names)
        framework = self.framework
        self.results += [
            Result(f"{container}::{name}", PASSED, "", "", (), None, seconds, None, framework)
            for container, name, seconds in zip(
                containers, names, map(seconds_in, values[5::6]), strict=True
            )
        ]
        return True

    def id_of(self, container: str, name: str, file: str | None) -> str:
        is_bare = len(self.open) == 1 and not self.open[0][0]
        if container == "test" and is_bare and self.framework == "unknown":
            self.framework = "node"
        if self.framework == "node":
            return node_id([*(suite.get("name", "") for suite, *_ in self.open[1:]), name])
        if self.framework == "ginkgo":
            return f"{container}::{spec_text(name, has_labels=True)}"
        if self.framework == "mocha":
            return mocha_id(container, name, self.script)
        if not (container and name) or name == container or self.framework == "jest":
            return id_of(container, name, self.suite, file, self.framework)
        if self.framework == "playwright" and not name.startswith("["):
            return with_case(f"{container}::{name}", self.places[-1][1])
        return f"{container}::{name}"

    def read_nameless(self, nodes: Sequence[Node]) -> None:
        """Count a test case that has no name, without recording a result for it."""
        self.nameless += 1
        if error := next((node for node in nodes if node.tag in ("failure", "error")), None):
            cause = error.get("message") or message_in(error.text)
            note_trouble(self.report, f"A test with no name failed: {cause}")
        elif find(nodes, "skipped").tag:
            self.report.unnamed_skips += 1
        else:
            self.report.unnamed_passes += 1

    def read_outcome(self, result: Result, attributes: Attributes, nodes: Sequence[Node]) -> None:
        status = _STATUSES.get(attributes.get("status", "").lower(), PASSED)
        if "status" in attributes and attributes.get("classname") == attributes.get("name"):
            result.framework = "ctest"
        output = _output(nodes)
        self.note_seeds(result, output)
        errors = [node for node in nodes if node.tag in ("failure", "error")]
        self.errors += sum(node.tag.lower().endswith(("failure", "error")) for node in nodes) or (
            status is FAILED
        )
        if self.framework == "ginkgo" and (retry := _GINKGO_ATTEMPT.search(output)) and not errors:
            errors, attributes = [Node("failure", {})], {**attributes, "flaky": "true"}
            errors[0].content.add(output[retry.end() :].partition("\n< Exit ")[0])
        if errors and errors[0].get("message") == "collection failure":
            self.report.stopped_early = True
            cause = message_in(errors[0].text)
            note_trouble(self.report, f"Could not collect {attributes.get('name')}: {cause}")
            return
        if result.framework == "node" and errors:
            is_todo = find(nodes, "skipped").tag
            if is_todo or errors[0].get("type") == "cancelledByParent":
                errors, status = [], SKIPPED
            if not errors and not is_todo:
                self.suite_error = self.suite_error or f"{self.suite}: its tests were cancelled"
        flakes = [node for node in nodes if node.tag in ("flakyFailure", "flakyError")]
        if attributes.get("flaky") == "true":  # Flank keeps the failures, and the last try passed
            flakes, errors = flakes + errors, []
        for node in flakes:
            self.add_failure(attempt := replace(result), [node], _output(node.children))
            result.test, result.framework = attempt.test, attempt.framework
            self.retries.add(id(result))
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
            note_other_error(self.report, f"{result.test} {first.get('message')}")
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
        elif result.framework == "ginkgo":
            own = [f.file for f in frames_in(text) if f.file.endswith("_test.go")]
            result.file = relative(own[-1]) if own else None
        elif result.framework == "node":
            result.file = script_in(text)
        if result.framework == "gradle":
            result.test = with_case(result.test, gradle_method(result.test, text))
        elif result.framework == "go" and self.failures < MAX_EXCERPTS:
            package, _, name = result.test.partition("::")
            self.go_outputs.setdefault(package, {}).setdefault(name, text)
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
        self.has_plain_ids = not framework_named(self.framework).xml_ids_need_work
        self.starts.append(len(self.results))
        self.places.append((self.suite, attributes.get("hostname", "")))

    def note_seeds(self, result: Result, output: str) -> None:
        """Remember a module's seed, which its first test prints even if it passes."""
        if "_SEED" in output:
            for _, seed, line in self.seeds.find(output):
                if line.scope is Scope.MODULE:
                    self.module_seeds[_module(result)] = seed

    def add_seed(self, name: str, value: str) -> None:
        if re.fullmatch(r"-?\d{1,40}", value) and len(self.report.seeds) < MAX_SEEDS:
            self.report.seeds = tuple(dict.fromkeys([*self.report.seeds, Seed(name, value)]))

    def finish(self) -> None:
        if self.nameless:
            warn(
                self.report, f"{self.nameless:,} of its records have no name, and were only counted"
            )
        if not self.failed:
            if self.suite_error:
                note_trouble(self.report, self.suite_error)
            return
        if self.suite_error:
            note_other_error(self.report, self.suite_error)
        failed = [(n, r) for n, r in enumerate(self.results) if r.test in self.failed]
        placed = [(r, self.places[bisect_right(self.starts, n) - 1]) for n, r in failed]
        set_namesakes_apart(placed, self.retries)
        for package, outputs in self.go_outputs.items():
            self.blame_in_go(package, outputs)
        for _, result in failed:
            if result.outcome is FAILED:
                names = {seed.name for seed in result.seeds}
                result.seeds += tuple(s for s in self.report.seeds[:1] if s.name not in names)

    def blame_in_go(self, package: str, outputs: dict[str, str]) -> None:
        idle, dumps = sort_out(outputs)
        if idle:
            gone = {f"{package}::{name}" for name in idle}
            self.report.died_in = None if self.report.died_in in gone else self.report.died_in
            self.results[:] = [
                r for r in self.results if r.outcome is not FAILED or r.test not in gone
            ]
        for name, dump in dumps.items():
            test = f"{package}::{name}"
            if dump not in outputs.get(name, "") and (
                own := next((result for result in self.results if result.test == test), None)
            ):  # it was printed among the lines of another test
                own.kind = None
                self.report.ending, self.report.died_in = Ending.CRASH, test
                self.describe(own, dump)


def _output(nodes: Sequence[Node]) -> str:
    return "\n".join([node.text for node in nodes if node.tag in ("system-out", "system-err")])


def _module(result: Result) -> str:
    return re.sub(r"(?:\.[A-Z]\w*+){1,9}$", "", result.test.partition("::")[0][:500])


def _count(attributes: Attributes, name: str) -> int:
    value = attributes.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else 0
