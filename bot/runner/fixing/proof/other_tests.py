"""Check that the other tests of the files that a patch touches still pass."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.errors import BadInput
from bot.markers.files import nearest_first
from bot.model.names import without_case
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.values import CannotRun

MOST_USERS = 10  # test files that use what the patch touches
USERS_SHARE = 0.15  # of the time that is left

Passed = Counter[str]  # cases by test, since a case's id may differ from run to run


class OtherTests:
    def __init__(self, checkout: Checkout, control: Conditions) -> None:
        self._checkout, self._control = checkout, replace(control, earlier=())
        self._before: dict[str, Passed] = {}

    def check(self, patch: Patch, polluters: Sequence[str]) -> tuple[int, list[str]]:
        """Return how many tests passed before the patch, and those that no longer do.

        Raise `BadInput` if the tests of a file that it edits cannot be run.
        """
        checkout = self._checkout
        homes = [test.partition("::")[0] for test in (checkout.test, *polluters)]
        due = list(dict.fromkeys([*homes, *filter(self._holds_tests, patch.paths)]))
        is_late = checkout.deadline(USERS_SHARE)
        files = []
        for file in [*due, *self._users(patch, due)]:
            if file in due or not is_late():
                with suppress(*[BadInput] * (file not in due)):
                    if file not in self._before:
                        self._before[file] = self._passed(UNPATCHED, file)
                    files.append(file)
        broken: list[str] = []
        for file in files:
            if lost := self._before[file] - self._passed_now(patch, file):
                broken += self._steadily(patch, file, lost)
        own = without_case(checkout.test)
        total = sum((self._before[file] for file in files), Passed())
        return total.total() - total[own], broken

    def _steadily(self, patch: Patch, file: str, lost: Passed) -> list[str]:
        """Return the tests that fail again with the patch, and pass again without it."""
        again = self._passed_now(patch, file)
        return list(lost & (self._passed(UNPATCHED, file) - again)) if lost - again else []

    def _passed_now(self, patch: Patch, file: str) -> Passed:
        try:
            return self._passed(patch, file)
        except BadInput:
            return Passed()

    def _passed(self, patch: Patch, file: str) -> Passed:
        lab = self._checkout.lab(patch)
        lab.patience = None
        if not lab.is_pytest:
            tests = [test for test in lab.driver.others() if test.partition("::")[0] == file]
            return Passed(without_case(test) for test in tests if self._passes(patch, test))
        run = lab.run(replace(self._control, earlier=(file,)), observe=("outcomes",))
        if "outcomes" not in run.seen:
            raise BadInput(f"the tests of {file} could not be run: {run.message}")
        outcomes = run.seen["outcomes"].items()
        return Passed(without_case(test) for test, outcome in outcomes if outcome == "passed")

    def _passes(self, patch: Patch, test: str) -> bool:
        try:
            return self._checkout.lab(patch, test).run(self._control).outcome == "passed"
        except CannotRun:
            return False
        finally:
            self._checkout.close()

    def _holds_tests(self, path: str) -> bool:
        name = posixpath.basename(path)
        is_named = name.startswith("test") or name.endswith("_test.py")
        return self._checkout.is_test_code(path) and is_named

    def _users(self, patch: Patch, due: list[str]) -> list[str]:
        """Return the nearest test files that name a touched module, or lie below a conftest.py."""
        files = self._checkout.files(UNPATCHED)
        touched = [path for path in patch.paths if path.endswith(".py") and path not in due]

        def uses(file: str, path: str) -> bool:
            folder, name = posixpath.split(path)
            if name == "conftest.py":
                return file.startswith(folder)
            name = posixpath.basename(folder) if name == "__init__.py" else name.removesuffix(".py")
            return name.encode() in files.read(file)

        tests = [path for path in files.paths if self._holds_tests(path) and path not in due]
        users = [file for file in tests if any(uses(file, path) for path in touched)]
        return nearest_first(users, due[0])[:MOST_USERS]
