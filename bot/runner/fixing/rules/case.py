"""Give a rule what it starts from: the weakness, the source, and a way to edit it."""

import ast
from dataclasses import dataclass, field
from functools import cached_property

from bot.model.diagnoses import Weakness
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.functions import Definition, Functions, split_place
from bot.runner.fixing.patches import Patch
from bot.runner.fixing.rules.editor import Editor
from bot.runner.values import Execution


@dataclass(frozen=True)
class Candidate:
    patch: Patch
    does: str  # a sentence or two


@dataclass
class Case:
    checkout: Checkout
    base: Patch  # the version that has the weakness
    weakness: Weakness
    control: Conditions
    reasons: list[str] = field(default_factory=list)  # why a rule holds back

    @cached_property
    def functions(self) -> Functions:
        return Functions(self.checkout.files(self.base))

    @cached_property
    def test(self) -> Definition | None:
        return self.functions.of_test(self.checkout.test)

    @cached_property
    def polluters(self) -> list[Definition]:
        """Return the tests that leave something behind: for `repeat`, the test itself."""
        tests = self.weakness.trigger.earlier or [self.checkout.test]
        found = filter(None, map(self.functions.of_test, (t for t in tests if "::" in t)))
        return list({function.name: function for function in found}.values())

    @property
    def forced(self) -> Conditions:
        trigger = self.weakness.trigger
        return Conditions(trigger.seeds, trigger.changes, trigger.earlier)

    @cached_property
    def failure(self) -> Execution | None:
        lab = self.checkout.lab(self.base)
        lab.patience = self.weakness.trigger.timeout or None
        runs = (
            lab.run(self.forced, from_start=True) for _ in range(self.weakness.trigger.runs + 2)
        )
        return next((run for run in runs if run.failed), None)

    @cached_property
    def state_kinds(self) -> dict[str, list[str]]:
        """Return the kind, module, file and first value of each piece of state that has changed."""
        run = self.checkout.lab(self.base).run(self.forced, observe=("state",))
        return dict(run.seen.get("state_kinds", {}))

    @property
    def failed_in(self) -> list[str]:
        """Return the project's `file:line` places in the failure's traceback, outermost first."""
        return list(self.failure.seen.get("failed_in", ())) if self.failure else []

    @cached_property
    def failing(self) -> tuple[Definition, ast.stmt] | None:
        """Return the innermost statement of the tests' code at which it fails."""
        for place in reversed(self.failed_in):
            function = self.functions.at(place) if self.is_in_tests(place) else None
            if function and (statement := function.statement_at(split_place(place)[1])):
                return function, statement
        return None

    def is_in_tests(self, place: str) -> bool:
        return self.checkout.is_test_code(split_place(place)[0])

    def editor(self, path: str) -> Editor:
        return Editor(self.functions, path)

    def candidate(self, does: str, *editors: Editor) -> Candidate:
        patch = self.base
        for editor in editors:
            patch = patch.then(editor.patch())
        return Candidate(patch, does)
