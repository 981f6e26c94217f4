"""Group the results of rerunning a branch's changed tests: flaky, failing, passed or not run."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.model.trials import Verified


@dataclass(frozen=True)
class Verification:
    tests: Sequence[Verified] = ()

    @property
    def flaky(self) -> list[Verified]:
        return [test for test in self.tests if test.is_flaky]

    @property
    def failing(self) -> list[Verified]:
        """Return the tests that failed in every run."""
        return [test for test in self.tests if test.failed == test.runs > 0]

    @property
    def forced(self) -> list[Verified]:
        """Return the tests that failed only in an experiment."""
        return [test for test in self.tests if test.weakness and not test.failed]

    @property
    def passed(self) -> list[Verified]:
        """Return the tests that passed every plain repeat, whatever an experiment found."""
        return [test for test in self.tests if test.runs and not test.failed]

    @property
    def fewest_runs(self) -> int:
        return min(test.runs for test in self.passed)

    @property
    def undiagnosed(self) -> list[Verified]:
        return [test for test in self.passed if not test.diagnosed]

    @property
    def not_run(self) -> list[Verified]:
        return [test for test in self.tests if test.problem]

    @property
    def left_out(self) -> list[str]:
        return [test.test for test in self.tests if not (test.runs or test.problem)]
