"""Write the brief from which a person or a coding agent can fix a flaky test, as plain text.

`flakybot fix --with` sends it to the agent, and the test's issue holds it in a code block.
"""

import shlex
import textwrap
from collections.abc import Sequence

from bot.model.diagnoses import Weakness
from bot.model.fixes import Checked, ProofPart
from bot.templates import weaknesses

ERROR_LINES = 12
LONGEST_DIFF = 8000  # characters of a refused attempt

PARTS = {
    ProofPart.TRIGGER: "It passes under its trigger",
    ProofPart.STILL_TESTS: "It still tests",
    ProofPart.OTHER_TESTS: "The other tests pass",
    ProofPart.DIAGNOSIS: "A fresh diagnosis finds no cause",
}
_TERMS = """\
The fix is done when all of these hold:
1. The test passes under that command, and under longer pauses if it forces any.
2. The test still tests. Each old assertion is reached or replaced, and the test still catches the
   small faults in the code under test that it caught before.
3. The other tests of the files that you touch still pass.
4. `flakybot diagnose {test}` finds no cause.

These are not fixes, and are refused: a skip or xfail, a retry, a swallowed error, an assertion that
cannot fail, a longer sleep, a pinned seed, or a mock in place of the code under test.

If the fault is in the product's code, fix it there. Keep the patch small and in the project's
style, and add no dependency."""


def brief(test: str, found: Weakness) -> str:
    error = "\n".join(found.message.strip().splitlines()[:ERROR_LINES])
    cause = [weaknesses.summary(found), found.tolerance, weaknesses.evidence(found)]
    parts = [
        f"Fix the flaky test {test}.",
        f"The error:\n{textwrap.indent(error, '    ')}" * bool(error),
        f"The cause is {found.cause}. {' '.join(filter(None, cause))}",
        f"Where: {', '.join(found.where)}" * bool(found.where),
        f"This command makes it fail:\n    {found.reproduce}" * bool(found.reproduce),
        f"The usual fix: {' '.join(weaknesses.usual_fix(found))}",
        _TERMS.format(test=shlex.quote(test)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def verdict(checked: Checked) -> str:
    """Say in a line how one part of a proof went."""
    word = {True: "yes", False: "no", None: "not known"}[checked.holds]
    return f"{PARTS[checked.part]}: {word}. {checked.detail}".strip()


def refusals(attempts: Sequence[tuple[str, str]]) -> str:
    """Tell an agent of its earlier attempts, each given as its diff and why it was refused."""
    return "".join(
        f"\nAttempt {number} was refused, and has been undone. {why}\n"
        + f"\n{textwrap.indent(diff, '    ')}" * bool(diff)
        for number, (diff, why) in enumerate(attempts, 1)
    )
