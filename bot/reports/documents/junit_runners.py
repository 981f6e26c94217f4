"""Detect which runner wrote a JUnit XML report, and read its test ids and error messages."""

import re
from string import digits

from bot.model.frameworks import FRAMEWORKS, framework_named
from bot.reports.documents.streaming import Attributes, Node
from bot.reports.excerpts import error_in, message_in
from bot.reports.logs.gtest import gtest_summary
from bot.reports.paths import relative
from bot.reports.runner_errors import TIMED_OUT, error_of

_SUITE_NAMES = {name: row.id for row in FRAMEWORKS.values() for name in row.suite_names}
_LAYOUTS = {row.suite_attributes: row.id for row in FRAMEWORKS.values() if row.suite_attributes}
_FIXTURE = re.compile(r"((?:setUp|tearDown)(?:Class|Module)) \(([\w.]+)\)")
_TRACES = [(row.id, re.compile(row.trace, re.M)) for row in FRAMEWORKS.values() if row.trace]
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_SAYS_NOTHING = re.compile(r"(?:test )?(?:fail(?:ed|ure)|error)?", re.IGNORECASE)


def framework_of_suite(attributes: Attributes) -> str | None:
    name = attributes.get("name", "")
    if "surefire" in attributes.get("xsi:noNamespaceSchemaLocation", ""):
        return "maven"
    if "filepath" in attributes and "assertions" in attributes:
        return "minitest"
    return _SUITE_NAMES.get(name.rstrip(digits)) or _LAYOUTS.get(" ".join(attributes))


def framework_of_failure(test: str, text: str) -> str:
    if re.search(r"^[ \t]*+at org\.apache\.maven\.surefire\.", text, re.MULTILINE):
        return "maven"
    if re.match(r"(?:\w:)?[^\s:]++(?<=\.go):\d++\n", text):  # the spec's own place
        return "ginkgo"
    return next((framework for framework, trace in _TRACES if trace.search(text)), "unknown")


def id_of(container: str, name: str, suite: str, file: str | None, framework: str) -> str:
    """Build the id of a record whose `classname` is missing, or is no class."""
    if framework_named(framework).xml_omits_file:
        if container == "Test suite failed to run":
            return name
        path = relative(file or suite) if file or re.search(r"\.[cm]?[jt]sx?$", suite) else ""
        if re.search(r"\.[cm]?[jt]sx?$", container):
            path, container = container, ""
        title = name if name.startswith(container) else f"{container} {name}"
        title = title.replace(" \u203a ", " ").strip()
        return f"{path}::{title}" if path else title
    if fixture := _FIXTURE.fullmatch(name):
        return f"{fixture[2]}::{fixture[1]}"
    if container or not suite or suite == name or suite in _SUITE_NAMES:
        return name or container
    suite = re.sub(r"-20\d{12}$", "", suite)  # unittest-xml-reporting adds the time
    return f"{suite}::{name}" if name else ""


def mocha_id(container: str, name: str, file: str) -> str:
    """Build a Mocha test's id.

    mocha-junit-reporter gives the title and the full title, either way round.
    """
    short, full = sorted((container, name), key=len)
    if not short or not (full == short or full.endswith(" " + short)):  # Mocha's own `xunit`
        return f"{container}::{name}" if container else name
    full = full.removeprefix("Root Suite ").strip()
    return f"{file}::{full}" if file else full


def gradle_method(test: str, stack: str) -> str:
    """Find in the stack the method of a parameterized test, which Gradle names by arguments."""
    owner, _, name = test.partition("::")
    frames = re.findall(rf"at (?:\S+/)?{re.escape(owner)}\.(\w+)\(", stack.split("Caused by")[0])
    return frames[-1] if frames and is_label(name) else ""


def is_label(name: str) -> bool:
    return bool(re.match(r"\[\d+\](?: |$)|repetition \d+ of ", name))


def message_of(error: Node, text: str, output: str, framework: str) -> str:
    """Return the error as the runner's console gives it, so that a log and its XML agree."""
    said = error.get("message").strip()
    if phase := _PHASE.fullmatch(said):
        said = phase[1]
    if framework == "ctest":
        return (
            "\n".join(filter(None, [said, gtest_summary(output) or error_in(output)])) or "Failed"
        )
    if framework == "gtest":
        return message_in(re.sub(r"\A(?:.*:\d+|unknown file)\n", "", text or said))
    if framework == "nextest":
        signal = re.search(r"\((SIG\w+)\)", said)
        if error.get("type") == "test timeout":
            return TIMED_OUT
        return f"Aborted with {signal[1]}" if signal else error_of(framework, text + output) or said
    if marked := error_of(framework, text) or error_in(text):
        return marked
    if _SAYS_NOTHING.fullmatch(said):
        text = re.sub(r"(?m)^ *(?:===|---) [A-Z]+:? .*", "", text) if framework == "go" else text
        first = message_in(text) or error_in(output) or said
        return first.removeprefix("Error: ") if framework == "jest" else first
    thrown = error.get("type")
    is_class = re.fullmatch(r"[\w.$]+(?:Error|Exception|Failure)", thrown) and thrown not in said
    return message_in(f"{thrown}: {said}" if is_class else said)
