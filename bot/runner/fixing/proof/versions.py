"""Observe a test in the old or the patched code, and run it there with a fault put in."""

from dataclasses import dataclass

from bot.errors import BadInput
from bot.runner import seeds
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.assertions import Assertion, assertions_in
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.functions import Definition, Functions
from bot.runner.fixing.patches import Patch
from bot.runner.fixing.proof.faults import Ran, Source
from bot.runner.values import Execution

CONFIRMATIONS = 3
NOTICEABLE = 0.05  # seconds


class Refused(Exception):
    """Raised with the sentence that says how a test no longer tests."""


@dataclass
class Version:
    """A test in the old or the patched code, and what it does when it passes."""

    checkout: Checkout
    patch: Patch
    test: str
    control: Conditions

    def __post_init__(self) -> None:
        self.functions = Functions(self.checkout.files(self.patch))
        lab = self.checkout.lab(self.patch, self.test)
        lab.patience, self.cases = None, len(lab.driver.cases)
        if not (function := self.functions.of_test(lab.driver.test)):
            raise BadInput(f"the source of {self.test} was not found")
        self.function: Definition = function
        runs = [lab.run(self.control) for _ in range(2)]
        self.passes = any(run.outcome == "passed" for run in runs)
        self.seconds: float = min(run.seen.get("seconds", 0) for run in runs)
        self.draws = any(run.seen.get("draws") for run in runs)
        self._files = list(runs[0].seen.get("resources", ()))
        traced = (lab.run(self.control, observe=("ran",)) for _ in range(CONFIRMATIONS))
        self.ran: Ran = next((run.seen["ran"] for run in traced if run.outcome == "passed"), {})

    def run(self, source: Source, attempt: int = 0) -> Execution:
        """Run it with a fault. Later attempts have other seeds, if it draws any."""
        lab = self.checkout.lab(self.patch, self.test)
        lab.patience = 1 + 5 * self.seconds
        reseeded = self.control.seeded(seeds.OURS, 1000 + attempt)
        return lab.run(reseeded if attempt else self.control, fault=self.fault(source))

    def fault(self, source: Source) -> tuple[str, str, list[str]]:
        return *source, self._files

    def reached(self) -> list[Assertion]:
        """Return the assertions of the test's code that it reaches: all its own if it fails."""
        if not self.ran:
            return assertions_in(self.function)
        return [
            assertion
            for path, lines in self.ran.items()
            if self.checkout.is_test_code(path) or path == self.function.module.path
            for function in self.functions.of_file(path).values()
            for assertion in assertions_in(function)
            if not set(assertion.lines).isdisjoint(lines)
        ]
