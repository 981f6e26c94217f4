"""Prove that a patch fixes a flaky test, or say which part of the proof fails."""

import ast
from collections.abc import Callable
from contextlib import suppress

from bot.errors import BadInput
from bot.model.diagnoses import Explanation, FlakeCause, Trigger, Weakness
from bot.model.fixes import Checked, Proof, ProofPart
from bot.model.pauses import pauses_in
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Conditions, Lab
from bot.runner.diagnosis.output import headline
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.functions import Functions
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.fixing.proof.other_tests import OtherTests
from bot.runner.fixing.proof.shortcuts import shortcut
from bot.runner.fixing.proof.still_tests import check_still_tests
from bot.runner.fixing.proof.triggers import FEWEST_RUNS, Triggered
from bot.runner.fixing.proof.versions import Refused, Version
from bot.runner.repeating import redacted_texts
from bot.runner.values import CannotRun, Execution, Stopped
from bot.templates import weaknesses
from bot.templates.words import count, duration

MOST_EDITED_TESTS = 3
MOST_OLD_WEAKNESSES = 2  # of other kinds, past which a fresh diagnosis goes on
_DOING = {
    ProofPart.TRIGGER: "Running the test under its trigger",
    ProofPart.STILL_TESTS: "Putting faults in",
    ProofPart.OTHER_TESTS: "Running the other tests",
    ProofPart.DIAGNOSIS: "Diagnosing the patched test",
}

Result = tuple[bool | None, str]


class Prover:
    """Proves patches against one trigger, and remembers what it learns of the old code."""

    def __init__(
        self,
        checkout: Checkout,
        trigger: Trigger,
        control: Conditions,
        seconds: float,
        matches_ci: bool,
    ) -> None:
        """`control` lets the old test pass, and `seconds` is the length of a fresh diagnosis.

        `matches_ci` says that the trigger gives CI's error, so that no other is the cause.
        """
        self._matches_ci = matches_ci
        self.checkout, self.triggered = checkout, Triggered(checkout, trigger)
        self.still_found: Weakness | None = None  # in the last patch, by the fresh diagnosis
        self._control, self._seconds = control, seconds
        self._other_triggers: list[Triggered] = []  # that earlier patches turned out to miss
        self._others = OtherTests(checkout, control)
        self._old: dict[str, Version] = {}
        self._after: list[Execution] = []

    def prove(self, patch: Patch, past_doubts: bool = False) -> Proof:
        """Check each part in turn, until one fails. `past_doubts` goes on after an unknown one."""
        checkout, triggered = self.checkout, self.triggered
        self.still_found, self._after = None, []
        checks: dict[ProofPart, Callable[[Patch], Result]] = {
            ProofPart.TRIGGER: self._cures,
            ProofPart.STILL_TESTS: self._still_tests,
            ProofPart.OTHER_TESTS: self._other_tests,
            ProofPart.DIAGNOSIS: self._has_no_cause,
        }
        parts = []
        old, new = (Functions(checkout.files(version)) for version in (UNPATCHED, patch))
        if found := shortcut(patch, triggered.trigger.cause, old, new, checkout.is_test_code):
            parts.append(Checked(ProofPart.STILL_TESTS, False, found))
        for part, check in checks.items():
            checkout.doing = _DOING[part]
            try:
                parts.append(Checked(part, *check(patch)))
            except Stopped as reason:
                parts.append(Checked(part, None, f"It was stopped: {reason}."))
                break
            if any(c.holds is False or not (c.holds or past_doubts) for c in parts):
                break
        failed = sum(run.outcome != "passed" for run in self._after)
        return Proof(tuple(parts), triggered.failed, triggered.runs, failed, len(self._after))

    def _cures(self, patch: Patch) -> Result:
        triggered = self.triggered
        if not triggered.runs:
            triggered.try_before()
        before = f"It failed {triggered.failed} of {count(triggered.runs, 'run')} before"
        try:
            self._after = triggered.try_after(patch) if triggered.failed else [triggered.run(patch)]
            runs = self._after
            for other in self._other_triggers if runs[-1].outcome == "passed" else ():
                runs = runs if runs[-1].outcome != "passed" else other.try_after(patch)
        except CannotRun as error:
            return False, f"The test cannot be run: {error.detail}."
        if (last := runs[-1]).outcome != "passed":
            how = "It still fails" if last.failed else "It is skipped"
            return False, f"{how}: {headline(redacted_texts(last)[0])}"
        if not triggered.failed:
            return None, f"{before}, so the trigger shows nothing."
        after = f"{before}, and 0 of {len(self._after)} now."
        if pauses_in(triggered.trigger.changes) and not self._after[0].seen.get("pauses"):
            return True, f"{after} No run reaches the line of its pause any more."
        return True, after

    def _still_tests(self, patch: Patch) -> Result:
        checkout = self.checkout
        if not checkout.lab(patch).is_python:
            return None, "Faults can be put only into Python."
        assertions = caught = 0
        try:
            for test in [checkout.test, *self._edited_tests(patch)]:
                is_own = test == checkout.test
                with suppress(*[CannotRun] * (not is_own)):  # it only looks like a test
                    if test not in self._old:
                        self._old[test] = Version(checkout, UNPATCHED, test, self._control)
                    if is_own or self._old[test].passes:
                        triggered = self.triggered if is_own else None
                        counts = check_still_tests(self._old[test], patch, triggered)
                        assertions, caught = assertions + counts[0], caught + counts[1]
        except Refused as reason:
            return False, str(reason)
        except BadInput as error:
            checkout.processes.check()
            return None, f"It could not be checked, since {error}."
        checked = f"{count(assertions, 'assertion')} can still fail. " * bool(assertions)
        if not caught:
            return (
                True,
                f"{checked}No fault was found that the old test catches and this one misses.",
            )
        return True, (
            f"{checked}It catches {count(caught, 'small fault')} put into what it runs, and misses "
            "none that the old test catches."
        )

    def _edited_tests(self, patch: Patch) -> list[str]:
        """Return the other tests that have lost or changed a statement, such as a polluter."""
        checkout = self.checkout
        old, new = (Functions(checkout.files(version)) for version in (UNPATCHED, patch))
        own = old.of_test(checkout.test)
        edited = [
            name
            for path in filter(checkout.is_test_code, patch.paths)
            for name, function in old.of_file(path).items()
            if function.node.name.startswith("test") and name != (own and own.name)
            if (now := new.named(name))
            and list(map(ast.dump, now.node.body)) != list(map(ast.dump, function.node.body))
        ]
        edited.sort(key=lambda name: not name.startswith(self.triggered.trigger.earlier))
        return edited[:MOST_EDITED_TESTS]

    def _other_tests(self, patch: Patch) -> Result:
        try:
            passed, broken = self._others.check(patch, self.triggered.trigger.earlier)
        except BadInput as error:
            return None, f"It could not be checked, since {error}."
        if broken:
            more = f" So it is with {len(broken) - 1} more." * (len(broken) > 1)
            return False, f"{broken[0]} passed before, and now fails, is skipped or is gone.{more}"
        return True, f"{count(passed, 'test')} passed before, and still do." if passed > 1 else (
            "The one other test passed before, and still does." if passed else "There are none."
        )

    def _has_no_cause(self, patch: Patch) -> Result:
        """Diagnose afresh. Let be only an old weakness of another kind, whose error is not CI's."""
        checkout, trigger = self.checkout, self.triggered.trigger
        known: list[Weakness] = []
        for _ in range(1 + MOST_OLD_WEAKNESSES):
            explanation, lab = self._diagnose(patch, known)
            if not (found := explanation.found):
                break
            self.still_found = found
            old = Triggered(checkout, found.trigger)
            is_old = not pauses_in(found.trigger.changes) and old.try_before()
            is_other = self._matches_ci and found.cause is not trigger.cause
            if not (is_old and is_other and found.trigger.signature != trigger.signature):
                self._other_triggers += [old] * is_old
                return False, f"The cause is {found.cause}. {weaknesses.summary(found)}"
            known.append(found)
        self.still_found = None
        if checkout.processes.stopped:
            raise Stopped(checkout.processes.stopped)
        if explanation.unforced_failed and explanation.unexplained:
            failure = explanation.unexplained
            return False, f"{weaknesses.unexplained(failure)} {headline(failure.message)}"
        is_hurried = lab.driver.processes.budget < self._seconds / 2
        if is_hurried or not _was_tried(trigger.cause, explanation):
            return None, f"There was no time to look for {trigger.cause} again."
        runs, took = count(lab.runs.total(), "run"), duration(lab.driver.processes.seconds)
        left = [
            f" As before the patch, it has a second weakness, with another error. "
            f"{weaknesses.summary(old)}"
            for old in known
        ]
        return True, f"It made {runs} in {took}.{''.join(left)}"

    def _diagnose(self, patch: Patch, known: list[Weakness]) -> tuple[Explanation, Lab]:
        """Diagnose, and again for longer if it did not get to the old cause."""
        checkout, cause, seconds = self.checkout, self.triggered.trigger.cause, self._seconds
        while True:
            is_last = seconds >= 0.9 * checkout.seconds_left
            try:
                with checkout.new_lab(patch, min(seconds, 0.9 * checkout.seconds_left)) as lab:
                    lab.suspected = [cause]
                    lab.explained = {(old.cause, old.trigger.signature) for old in known}
                    explanation = diagnose(lab)
            except Stopped:
                if is_last or checkout.processes.stopped:
                    raise
            else:
                is_over = explanation.found or not lab.driver.processes.stopped
                if is_last or is_over or _was_tried(cause, explanation):
                    return explanation, lab
            seconds *= 2


def _was_tried(cause: FlakeCause, explanation: Explanation) -> bool:
    if cause in (FlakeCause.BRITTLE, FlakeCause.NETWORK):  # a control that passes rules these out
        return explanation.unforced_runs > explanation.unforced_failed
    return any(
        tried.cause is cause and (tried.finished or tried.runs >= FEWEST_RUNS)
        for tried in explanation.tried
    )
