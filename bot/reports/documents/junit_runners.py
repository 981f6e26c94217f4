"""What differs between the runners that write JUnit XML."""

import re

from bot.model.frameworks import FRAMEWORKS, framework_named
from bot.reports.documents.streaming import Attributes, Node
from bot.reports.excerpts import error_in, message_in
from bot.reports.logs.gtest import gtest_summary
from bot.reports.paths import relative

_SUITE_NAMES = {name: row.id for row in FRAMEWORKS.values() for name in row.suite_names}
_TRACES = [(row.id, re.compile(row.trace, re.M)) for row in FRAMEWORKS.values() if row.trace]
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_SAYS_NOTHING = re.compile(r"(?:test )?(?:fail(?:ed|ure)|error)?", re.IGNORECASE)


def framework_of_suite(attributes: Attributes) -> str | None:
    if "surefire" in attributes.get("xsi:noNamespaceSchemaLocation", ""):
        return "maven"
    return _SUITE_NAMES.get(attributes.get("name", ""))


def framework_of_failure(test: str, text: str) -> str:
    if re.search(r"^\s*at org\.apache\.maven\.surefire\.", text, re.MULTILINE):
        return "maven"
    return next((framework for framework, trace in _TRACES if trace.search(text)), "unknown")


def id_of(container: str, name: str, suite: str, file: str | None, framework: str) -> str:
    """The id of a record whose class is missing, or is no class."""
    if framework_named(framework).xml_omits_file:
        if container == "Test suite failed to run":
            return name
        path = relative(file or suite) if file or re.search(r"\.[cm]?[jt]sx?$", suite) else ""
        if re.search(r"\.[cm]?[jt]sx?$", container):
            path, container = container, ""
        title = name if name.startswith(container) else f"{container} {name}"
        title = title.replace(" \u203a ", " ").strip()
        return f"{path}::{title}" if path else title
    if container or not suite or suite == name or suite in _SUITE_NAMES:
        return name or container or suite or "(unnamed)"
    return f"{suite}::{name}"


def message_of(error: Node, text: str, output: str, framework: str) -> str:
    """The error as the runner's console gives it, so that a log and its XML agree."""
    said = error.get("message").strip()
    if phase := _PHASE.fullmatch(said):
        said = phase[1]
    if framework == "ctest":
        return (
            "\n".join(filter(None, [said, gtest_summary(output) or error_in(output)])) or "Failed"
        )
    if framework == "gtest":
        return message_in(re.sub(r"\A(?:.*:\d+|unknown file)\n", "", text or said))
    if marked := error_in(text):
        return marked
    if _SAYS_NOTHING.fullmatch(said):
        opening = message_in(text) or error_in(output) or said
        return opening.removeprefix("Error: ") if framework == "jest" else opening
    thrown = error.get("type")
    is_class = re.fullmatch(r"[\w.$]+(?:Error|Exception|Failure)", thrown) and thrown not in said
    return message_in(f"{thrown}: {said}" if is_class else said)
