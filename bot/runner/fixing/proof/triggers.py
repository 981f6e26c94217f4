"""Run a test under its trigger, before and after a patch."""

import re
from dataclasses import dataclass, replace

from bot.model.diagnoses import Trigger
from bot.model.pauses import Pause, pauses_in
from bot.runner.changes import kind_named
from bot.runner.diagnosis.lab import Conditions
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.repeating import runs_to_see
from bot.runner.values import Execution

FEWEST_RUNS = 5
MOST_RUNS = 100
LONGER = 0.3  # seconds
SHORTEST_PATIENCE = 30  # seconds; a poll in a fix may well wait for ten
_AT_IMPORT_TOO = {"clock", "zone", "listing", "tick", "draws", "offline"}
_PLACE = re.compile(r"((?:pause=|collect=|listing=\w+,))(.+?):(\d+)(?=,|$)")


@dataclass
class Triggered:
    """A trigger, and how the old code fares under it."""

    checkout: Checkout
    trigger: Trigger
    failure: Execution | None = None
    failed: int = 0
    runs: int = 0
    is_fresh: bool = False  # it takes a new process for each run
    longer_by: float = 0  # its pauses must be so much longer on this machine

    def try_before(self) -> bool:
        """Return whether the old code fails."""
        count = min(max(FEWEST_RUNS, 2 * self.trigger.runs), MOST_RUNS)
        ways = [(False, 0.0), (True, 0), *[(False, LONGER)] * bool(pauses_in(self.trigger.changes))]
        for self.is_fresh, self.longer_by in ways:
            runs = [self.run(UNPATCHED) for _ in range(count)]
            if failures := [run for run in runs if run.failed]:
                break
        self.failure, self.failed, self.runs = next(iter(failures), None), len(failures), count
        return bool(failures)

    def try_after(self, patch: Patch) -> list[Execution]:
        """Return runs of the patched code: enough to rule out luck, or up to one that fails."""
        runs: list[Execution] = []
        enough = max(FEWEST_RUNS, 2 * runs_to_see(self.failed, self.runs))
        while len(runs) < enough and all(run.outcome == "passed" for run in runs):
            runs.append(self.run(patch))
        return runs

    def run(self, patch: Patch, longer_by: float = 0, **how: object) -> Execution:
        trigger, lab = self.trigger, self.checkout.lab(patch)
        longer_by += self.longer_by
        changes = [_lengthened(_moved(change, patch), longer_by) for change in trigger.changes]
        took = self.failure.seen.get("seconds") if self.failure else None
        patience = trigger.timeout or (took is not None and max(SHORTEST_PATIENCE, 10 * took))
        lab.patience = patience + longer_by if patience else None
        return lab.run(
            Conditions(trigger.seeds, tuple(changes), trigger.earlier),
            fresh=self.is_fresh,
            from_start=bool(_AT_IMPORT_TOO & set(map(kind_named, changes))),
            **how,
        )


def _moved(change: str, patch: Patch) -> str:
    def follow(found: re.Match[str]) -> str:
        return f"{found[1]}{found[2]}:{patch.moved(found[2], int(found[3]))}"

    return _PLACE.sub(follow, change, count=1)


def _lengthened(change: str, seconds: float) -> str:
    pause = Pause.parse(change)
    return str(replace(pause, seconds=round(pause.seconds + seconds, 3))) if pause else change
