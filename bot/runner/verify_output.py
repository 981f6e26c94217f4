"""Format the result of `flakybot verify` as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.model.trials import Verified
from bot.model.verification import Verification
from bot.runner.diagnosis.output import headline, weakness_json, weakness_lines
from bot.runner.output import inert
from bot.templates.words import count, duration, percent
from bot.triage.statistics import upper_bound


def verify_json(
    result: Verification, base: str, unread: Sequence[str], seconds: float
) -> dict[str, Any]:
    return {
        "base": base,
        "tests": list(map(_json, result.tests)),
        "left_out": result.left_out,
        "unread": list(unread),
        "seconds": round(seconds, 2),
    }


def _json(one: Verified) -> dict[str, Any]:
    found = one.weakness
    return {
        "test": one.test,
        "outcome": _outcome(one),
        "runs": one.runs,
        "failed": one.failed,
        "cause": found and found.cause,
        "message": one.message or (found.message if found else ""),
        "reproduce": (found and found.reproduce) or one.reproduce or None,
        "upper_bound": upper_bound(one.failed, one.runs),
        "diagnosed": one.diagnosed,
        "weakness": found and weakness_json(found),
    }


def _outcome(one: Verified) -> str:
    if not one.runs:
        return one.problem or "left_out"
    if one.failed:
        return "flaky" if one.is_flaky else "fails"
    return "warning" if one.weakness else "passed"


def verify_text(result: Verification, base: str, unread: Sequence[str], seconds: float) -> str:
    tests = count(len(result.tests), "test")
    lines = [f"Since {base}, this branch adds or edits {tests} (tried in {duration(seconds)}).", ""]
    if not result.tests:
        lines = [f"Since {base}, this branch adds or edits no test."]
    lines += [_line(one) for one in result.tests]
    for one in (*result.flaky, *result.failing, *result.forced):
        lines += ["", *_details(one)]
    notes = [f"Not read: {why}." for why in unread]
    if result.passed:
        rate, runs = percent(upper_bound(0, result.fewest_runs)), count(result.fewest_runs, "run")
        notes.append(f"A failure rate below {rate} could have been missed in {runs}.")
    if result.undiagnosed:
        notes.append(f"No experiment was tried on {count(len(result.undiagnosed), 'test')}.")
    if result.left_out:
        left_out = count(len(result.left_out), "test")
        notes.append(f"No run of {left_out} ended in time. A larger --budget would go further.")
    return inert(lines + [""] * bool(notes) + notes)


def _line(one: Verified) -> str:
    outcome = "not run" if one.problem else _outcome(one).replace("_", " ")
    counted = f": {one.failed} of {count(one.runs, 'run')} failed" if one.runs else ""
    return f"{outcome:<8}  {one.test}" + (f": {headline(one.message)}" if one.problem else counted)


def _details(one: Verified) -> Iterator[str]:
    if one.weakness:
        how = "the cause is" if one.failed else "it failed only when forced, by"
        yield f"{one.test}: {how} {one.weakness.cause}."
        yield from weakness_lines(one.weakness)
    else:
        yield (
            f"{one.test}: no cause was found." if one.is_flaky else f"{one.test}: every run failed."
        )
        yield f"Failure:   {headline(one.message)}"
        yield f"Reproduce: {one.reproduce}"
