"""Run the diagnosis experiments within a time budget, and pick the cause to report."""

import math
from collections.abc import Callable
from contextlib import suppress

from bot.model.diagnoses import Explanation, FlakeCause, Tried, Weakness
from bot.model.sent_fields import MAX_TEXT
from bot.runner.diagnosis import chance, clock, leaks, surroundings, timing
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.lab import LATER, Lab, Steps
from bot.runner.repeating import signature_of
from bot.runner.values import Stopped

# In this order, each first gets its share of the budget, but no more than its seconds. A cause that
# a suite meets by itself comes before one that needs bad luck. Those unfinished then take turns.
EXPERIMENTS: dict[FlakeCause, tuple[Callable[[Lab], Steps], float, float]] = {
    FlakeCause.SEED: (chance.seed, 0.12, 4),
    FlakeCause.POLLUTED: (leaks.polluted, 1, math.inf),  # it keeps its own time
    FlakeCause.REPEAT: (leaks.repeat, 0.1, 60),
    FlakeCause.FILE_ORDER: (surroundings.file_order, 0.1, 60),
    FlakeCause.CLOCK: (clock.clock, 0.2, 60),
    FlakeCause.CONCURRENT: (surroundings.concurrent, 0.1, 60),
    FlakeCause.TIMING: (timing.timing, 0.25, 120),
    FlakeCause.HASH_ORDER: (chance.hash_order, 0.1, 4),
}
TURN_SECONDS = 2


def diagnose(lab: Lab) -> Explanation:
    """Run the experiments on a test, and return the cause found and what was tried.

    If stopped, return the results so far, or raise `Stopped` if the test has not run once.
    """
    schedule = _Schedule(lab)
    with suppress(Stopped):
        control = find_control(lab)
        if isinstance(control, Weakness):
            schedule.findings.append(control)
        elif control:
            schedule.run()
    if not lab.runs:
        raise Stopped(lab.driver.processes.stopped)
    found = next(filter(schedule.is_the_answer, schedule.findings), None)
    if not lab.signatures:
        found = found or next(iter(schedule.findings), None)
    others = (one for one in schedule.findings if not found or one.trigger != found.trigger)
    if lab.lead and not found:
        lab.driver.notes["lead"] = (
            f"It was stopped while it checked a failure in the {lab.trying} experiment: "
            + lab.lead.strip().partition("\n")[0][:200]
        )
    tried = [
        Tried(
            cause,
            lab.runs[cause],
            lab.details.get(cause, "")[:MAX_TEXT],
            cause not in schedule.unfinished or bool(found and found.cause is cause),
        )
        for cause in (*EXPERIMENTS, FlakeCause.NETWORK)
        if cause in lab.details or (cause in schedule.unfinished and not found)
    ]
    return Explanation(
        found, next(others, None), tuple(tried), lab.unforced_runs, len(lab.unforced)
    )


class _Schedule:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.findings: list[Weakness] = []
        self.unfinished: set[FlakeCause] = set()
        self._steps: dict[FlakeCause, Steps] = {}

    def is_the_answer(self, found: Weakness) -> bool:
        """Return whether it fails as CI did or, if that is unknown, as unforced runs do."""
        wanted = self.lab.signatures or set(map(signature_of, self.lab.unforced))
        return not wanted or found.trigger.signature in wanted

    def run(self) -> None:
        lab, processes = self.lab, self.lab.driver.processes
        if not lab.sees_inside:
            lab.details[FlakeCause.NETWORK] = "left out: it needs pytest"
        self._steps = {cause: steps(lab) for cause, (steps, _, _) in EXPERIMENTS.items()}
        self.unfinished = set(self._steps)
        for cause, (_, share, most) in EXPERIMENTS.items():
            if self._turn(cause, min(share * processes.budget, most)):
                return
        while self._steps:
            for cause in list(self._steps):
                if self._turn(cause, TURN_SECONDS):
                    return

    def _turn(self, cause: FlakeCause, seconds: float) -> bool:
        """Run one experiment for about `seconds`, and return whether it found the answer."""
        lab, processes = self.lab, self.lab.driver.processes
        lab.trying, until = cause, processes.seconds + seconds
        try:
            for found in self._steps[cause]:
                if found == LATER:
                    return False
                if isinstance(found, Weakness):
                    self.findings.append(found)
                    if self.is_the_answer(found):
                        return True
                if processes.seconds > until:
                    return False
            self.unfinished.remove(cause)
        except Stopped:  # perhaps only this experiment's own time
            processes.check()
        del self._steps[cause]
        return False
