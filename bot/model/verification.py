"""Group the results of rerunning a branch's changed tests: flaky, failing, passed or not run."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.model.trials import Verified


@dataclass(frozen=True)
class Verification:
    tests: Sequence[Verified] = ()

    @property
    def flaky(self) -> list[Verified]:
        return [one for one in self.tests if one.is_flaky]

    @property
    def failing(self) -> list[Verified]:
        """Return the tests that failed in every run."""
        return [one for one in self.tests if one.failed == one.runs > 0]

    @property
    def forced(self) -> list[Verified]:
        """Return the tests that failed only in an experiment."""
        return [one for one in self.tests if one.weakness and not one.failed]

    @property
    def passed(self) -> list[Verified]:
        """Return the tests that passed every plain repeat, whatever an experiment found."""
        return [one for one in self.tests if one.runs and not one.failed]

    @property
    def fewest_runs(self) -> int:
        return min(one.runs for one in self.passed)

    @property
    def undiagnosed(self) -> list[Verified]:
        return [one for one in self.passed if not one.diagnosed]

    @property
    def not_run(self) -> list[Verified]:
        return [one for one in self.tests if one.problem]

    @property
    def left_out(self) -> list[str]:
        return [one.test for one in self.tests if not (one.runs or one.problem)]
