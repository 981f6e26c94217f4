"""Fetch a Jenkins build's test report and convert it to JUnit XML for the usual parser."""

from collections import defaultdict
from typing import Any

from lxml import etree

from bot.ci.jenkins.addresses import BuildPath
from bot.ci.jenkins.server import Jenkins, Missing
from bot.ci.jenkins.stages import Names, tidy
from bot.model.controls import UNSTORABLE, without_colour

MAX_OUTPUTS = 100  # failures whose captured output is fetched, at one request each

_CASES = "cases[className,name,status,duration,errorDetails,errorStackTrace,skippedMessage]"
_FAILED = ("FAILED", "REGRESSION")


def read_test_report(jenkins: Jenkins, build: BuildPath) -> dict[Names, bytes]:
    """Return a JUnit XML document for each stage that ran a `junit` step."""
    path = f"{build.path}testReport/"
    try:
        report = jenkins.api(path, f"suites[name,enclosingBlockNames,{_CASES}]")
    except Missing:
        return {}
    suites = report.get("suites") or []
    _fetch_output(jenkins, path, suites)
    by_stage = defaultdict(list)
    for suite in suites:
        by_stage[tidy(reversed(suite.get("enclosingBlockNames") or []))].append(suite)
    return {names: _document(own) for names, own in by_stage.items()}


def _fetch_output(jenkins: Jenkins, path: str, suites: list[dict[str, Any]]) -> None:
    """Fetch the captured output of the failed cases, and add it to `suites`.

    A case with no output of its own answers with its whole suite's. Asking for every case's would
    multiply that, and would lend one test's seed to the others.

    Asking for every case's would multiply that, and would lend one test's seed to the others.
    """
    failures = [
        (i, j, case)
        for i, suite in enumerate(suites)
        for j, case in enumerate(suite["cases"])
        if case["status"] in _FAILED and "stdout" not in case  # a proxy may drop `tree`
    ]
    for i, j, case in failures[:MAX_OUTPUTS]:
        tree = f"suites[stdout,stderr,cases[stdout,stderr]{{{j}}}]{{{i}}}"
        suite = jenkins.api(path, tree)["suites"][0]
        for stream in ("stdout", "stderr"):
            suites[i][stream] = suite.get(stream)
            output = suite["cases"][0].get(stream)
            case[stream] = output if output != suite.get(stream) else None


def _document(suites: list[dict[str, Any]]) -> bytes:
    # Jenkins pours suites of one name together, such as those of two Python versions. A pass
    # beside a failure is therefore no sign of a retry, and is left out.
    cases = [case for suite in suites for case in suite["cases"]]
    failed = {(case["className"], case["name"]) for case in cases if case["status"] in _FAILED}
    root = etree.Element("testsuites")
    for suite in suites:
        element = _child(root, "testsuite", name=suite.get("name"))
        for case in suite["cases"]:
            if case["status"] in _FAILED or (case["className"], case["name"]) not in failed:
                _case(element, case)
        _output(element, suite)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True)


def _case(suite: etree._Element, case: dict[str, Any]) -> None:
    seconds = str(case.get("duration") or 0)
    element = _child(
        suite, "testcase", classname=case["className"], name=case["name"], time=seconds
    )
    if case["status"] in _FAILED:
        _child(element, "failure", case.get("errorStackTrace"), message=case.get("errorDetails"))
        _output(element, case)
    elif case["status"] == "SKIPPED":
        _child(element, "skipped", message=case.get("skippedMessage"))


def _output(element: etree._Element, owner: dict[str, Any]) -> None:
    for stream, tag in (("stdout", "system-out"), ("stderr", "system-err")):
        if owner.get(stream):
            _child(element, tag, owner[stream])


def _child(
    parent: etree._Element, tag: str, text: str | None = None, **attributes: str | None
) -> etree._Element:
    element = etree.SubElement(parent, tag, {k: _clean(v) for k, v in attributes.items() if v})
    element.text = _clean(text) if text else None
    return element


def _clean(text: str) -> str:
    return UNSTORABLE.sub("", without_colour(text))
