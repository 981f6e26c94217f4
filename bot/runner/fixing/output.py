"""Format the result of `flakybot fix` as text and as JSON."""

import textwrap
from dataclasses import asdict
from typing import Any

from bot.model.fixes import ProofPart
from bot.runner.diagnosis.output import failure_lines, unexplained_lines
from bot.runner.fixing.fixing import Outcome
from bot.runner.fixing.patches import Patch
from bot.runner.output import inert
from bot.templates import briefs, weaknesses
from bot.templates.words import duration


def fix_json(test: str, outcome: Outcome, kept: Patch, seconds: float) -> dict[str, Any]:
    """`kept` is all that was left in the checkout."""
    found, best = outcome.explanation.found, outcome.best
    return {
        "test": test,
        "runner": outcome.runner,
        "fixed": bool(outcome.proven),
        "cause": found.cause if found else None,
        "files": kept.paths,
        "why": outcome.why,
        "where": list(found.where) if found else [],
        "reproduce": (found and found.reproduce) or None,
        "trigger": asdict(found.trigger) if found else None,
        "diff": kept.diff(),
        "proof": asdict(best.proof) if best and best.proof.parts else None,
        "refused": [
            {
                "by": "rule" if tried.by_rule else "command",
                "why": tried.why_not,
                "diff": tried.patch.diff(),
            }
            for tried in outcome.attempts
            if not tried.proof.holds
        ],
        "seconds": round(seconds, 2),
        "notes": outcome.notes,
    }


def fix_text(test: str, outcome: Outcome, kept: Patch, seconds: float) -> str:
    found, failure = outcome.explanation.found, outcome.explanation.unexplained
    lines = [f"{test}: {'fixed' if outcome.proven else 'not fixed'} (in {duration(seconds)}).", ""]
    if found:
        lines += [f"The cause is {found.cause}. {weaknesses.summary(found)}"]
    lines += [outcome.why]
    if outcome.proven:
        parts = {checked.part: checked for checked in outcome.proven.proof.parts}
        lines += ["", textwrap.indent(kept.diff().rstrip("\n"), "    ", lambda _: True), ""]
        lines += [briefs.verdict(parts[part]) for part in ProofPart]
        lines += ["", "The patch is in the working tree. Read it before you commit it."]
    elif found:
        lines += ["", *failure_lines(found)]
        lines += ["", "Nothing was changed."]
        if all(attempt.by_rule for attempt in outcome.attempts) and "command" not in outcome.why:
            lines[-1] += " To hand the test to a coding agent, add --with 'COMMAND'."
    elif failure:
        lines += unexplained_lines(failure)
    return inert([*lines, *[""] * bool(outcome.notes), *outcome.notes])
