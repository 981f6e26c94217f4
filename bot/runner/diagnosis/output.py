"""Format the result of `flakybot diagnose` as text and as JSON."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from bot.model.diagnoses import Explanation, FlakeCause, Unexplained, Weakness
from bot.runner.diagnosis.lab import Lab
from bot.runner.output import inert, took
from bot.templates import weaknesses

SHOWN_WAITS = 5


def diagnosis_json(explanation: Explanation, lab: Lab) -> dict[str, Any]:
    driver, found = lab.driver, explanation.found
    return {
        "test": driver.test,
        "runner": driver.runner,
        **(
            weakness_json(found)
            if found
            else {"cause": None, "where": [], "state": [], **_unexplained_json(explanation)}
        ),
        "second": explanation.second and weakness_json(explanation.second),
        "tried": [asdict(one) for one in explanation.tried],
        "waits": [asdict(wait) for wait in explanation.waits],
        "unforced_runs": explanation.unforced_runs,
        "unforced_failed": explanation.unforced_failed,
        "stopped": None if found else driver.processes.stopped or None,
        "seconds": round(driver.processes.seconds, 2),
        "notes": list(driver.notes.values()),
    }


def _unexplained_json(explanation: Explanation) -> dict[str, Any]:
    failure = explanation.unexplained
    return (
        asdict(failure) | {"reproduce": failure.reproduce or None}
        if failure
        else {"reproduce": None}
    )


def weakness_json(found: Weakness) -> dict[str, Any]:
    words = {"summary": weaknesses.summary(found), "fix": list(weaknesses.usual_fix(found))}
    return {"cause": found.cause, **words, **asdict(found)}


def diagnosis_text(explanation: Explanation, lab: Lab) -> str:
    driver, found = lab.driver, explanation.found
    if found:
        lines = [f"{driver.test}: the cause is {found.cause} (found in {took(driver)}).", ""]
        lines += weakness_lines(found)
    else:
        whose = " of CI's failure" * bool(lab.signatures)
        stopped = " It was interrupted." * (driver.processes.stopped == "interrupted")
        lines = [f"{driver.test}: no cause{whose} was found in {took(driver)}.{stopped}"]
        if failure := explanation.unexplained:
            lines += unexplained_lines(failure)
        if explanation.tried:
            lines += ["", "Tried:"]
            lines += [f"  {one.cause:<11} {weaknesses.tried(one)}" for one in explanation.tried]
        if driver.processes.stopped == "out of time":
            lines += ["", "A larger --budget would go further."]
    if explanation.waits and (not found or found.cause is FlakeCause.TIMING):
        lines += ["", "Waits, with the least headroom first:"]
        lines += [f"  {weaknesses.headroom(wait)}" for wait in explanation.waits[:SHOWN_WAITS]]
    if second := explanation.second:
        lines += ["", f"A second weakness, which fails in another way, is {second.cause}:"]
        lines += [textwrap.indent(line, "  ") for line in weakness_lines(second)]
    if driver.notes:
        lines += ["", *driver.notes.values()]
    return inert(lines)


def weakness_lines(found: Weakness) -> Iterator[str]:
    yield weaknesses.summary(found)
    if found.tolerance:
        yield found.tolerance
    yield weaknesses.evidence(found)
    yield ""
    yield from failure_lines(found)


def unexplained_lines(failure: Unexplained) -> list[str]:
    lines = ["", weaknesses.unexplained(failure), "", f"Failure:   {headline(failure.message)}"]
    return lines + [f"Reproduce: {failure.reproduce}"] * bool(failure.reproduce)


def failure_lines(found: Weakness) -> Iterator[str]:
    yield f"Failure:   {headline(found.message)}"
    if found.where:
        yield f"Where:     {', '.join(found.where)}"
    if found.reproduce:
        yield f"Reproduce: {found.reproduce}"
    first, second = weaknesses.usual_fix(found)
    yield f"Usual fix: {first}"
    yield f"           {second}"


def headline(message: str) -> str:
    return message.strip().partition("\n")[0][:200]
