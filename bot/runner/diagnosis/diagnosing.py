"""Run the diagnosis experiments within a time budget, and pick the cause to report."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.model.diagnoses import MAX_WAITS, Explanation, FlakeCause, Tried, Wait, Weakness
from bot.model.sent_fields import MAX_ID, MAX_TEXT
from bot.runner.diagnosis import chance, clock, leaks, surroundings, timing
from bot.runner.diagnosis.control import find_control
from bot.runner.diagnosis.lab import LATER, Lab, Lead, Steps
from bot.runner.diagnosis.unexplained import compare_with_plain_runs, unexplained
from bot.runner.repeating import signature_of
from bot.runner.values import Stopped


@dataclass(frozen=True)
class Experiment:
    steps: Callable[[Lab], Steps]
    share: float  # of the budget, for its first turn
    most_seconds: float  # for that turn
    hint: str = "(?!)"  # a pattern for errors that point to it


# Without evidence, this is their order: a cause that a suite meets by itself comes before one that
# needs bad luck.
EXPERIMENTS = {
    FlakeCause.SEED: Experiment(chance.seed, 0.12, 4, r"toleran|not (?:close|almost)|approx|±"),
    FlakeCause.POLLUTED: Experiment(leaks.polluted, 1, math.inf),  # it keeps its own time
    FlakeCause.REPEAT: Experiment(leaks.repeat, 0.1, 60, r"already (?:regist|exist|defin)"),
    FlakeCause.FILE_ORDER: Experiment(surroundings.file_order, 0.1, 60),
    FlakeCause.CLOCK: Experiment(
        clock.clock, 0.2, 60, r"\d{4}-\d\d-\d\d|datetime|out of range for"
    ),
    FlakeCause.CONCURRENT: Experiment(surroundings.concurrent, 0.1, 60, r"in ?use\b|is locked"),
    FlakeCause.TIMING: Experiment(timing.timing, 0.3, 120, r"time[d ]*out|deadline|\brace\b"),
    FlakeCause.HASH_ORDER: Experiment(chance.hash_order, 0.1, 4),
}
FAILS_OFTEN = 3  # failures while the control was sought
TURN_SECONDS = 2
LIKELY_TURNS = 4  # a likely experiment's later turns are so many times as long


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
    others = (other for other in schedule.findings if not found or other.trigger != found.trigger)
    tried = [
        Tried(
            cause,
            lab.runs[cause],
            lab.details.get(cause, "")[:MAX_TEXT],
            cause not in lab.unfinished or bool(found and found.cause is cause),
        )
        for cause in (*EXPERIMENTS, FlakeCause.BRITTLE, FlakeCause.NETWORK)
        if cause in lab.details or (cause in lab.unfinished and not found)
    ]
    return Explanation(
        found,
        next(others, None),
        tuple(tried),
        lab.unforced_runs,
        len(lab.unforced) * (not lab.are_failures_ours),
        None if found else unexplained(lab),
        tuple(
            Wait(wait["place"][:MAX_ID], min(wait["limit"], 10**9), round(wait["took"], 4))
            for wait in lab.seen.get("waits", [])[:MAX_WAITS]
        ),
    )


def _likely(lab: Lab) -> list[FlakeCause]:
    """Return the causes that the evidence points to, the likeliest first."""
    errors = "\n".join(
        [lab.recorded_error.partition("\n")[0], *(run.message for run in lab.unforced)]
    )
    hinted = [cause for cause, kind in EXPERIMENTS.items() if re.search(kind.hint, errors, re.I)]
    suspected = [cause for cause in lab.suspected if cause in EXPERIMENTS]
    # A seed that has failed takes one run to try again.
    has_seeds = lab.recorded_seeds or (lab.unforced and not lab.is_unsteady)
    replayed = [FlakeCause.SEED] * bool(has_seeds)
    races = [FlakeCause.TIMING] * (timing.shows_races(lab) or lab.is_unsteady)
    drawn = [FlakeCause.SEED] * chance.draws_numbers(lab)
    return list(dict.fromkeys([*suspected, *replayed, *hinted, *races, *drawn]))


class _Schedule:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.findings: list[Weakness] = []
        self._steps: dict[FlakeCause, Steps] = {}
        self._has_compared = False

    def is_the_answer(self, found: Weakness) -> bool:
        """Return whether it fails as CI did or, if that is unknown, as unforced runs do."""
        return not self.lab.wanted or found.trigger.signature in self.lab.wanted

    def run(self) -> None:
        """Give each experiment a first turn, and then the unfinished ones more."""
        lab, processes = self.lab, self.lab.driver.processes
        if not lab.can_force("offline"):
            lab.details[FlakeCause.NETWORK] = "left out: connections are refused only in Python"
        if len(lab.unforced) >= FAILS_OFTEN:
            self._compare_once()
        likely = _likely(lab)
        order = dict.fromkeys([*likely, *EXPERIMENTS])
        self._steps = {cause: EXPERIMENTS[cause].steps(lab) for cause in order}
        lab.unfinished = set(order)
        for cause in order:
            kind = EXPERIMENTS[cause]
            seconds = min(kind.share * processes.budget, kind.most_seconds)
            # A slow test has time for the likely experiments only.
            if self._turn(cause, max(seconds, 3 * lab.seconds_a_run * (cause in likely))):
                return
        while not self._pursue_a_lead() and (self._steps or self._leads()):
            likely = _likely(lab)
            for cause in list(self._steps):
                if self._turn(cause, TURN_SECONDS * (LIKELY_TURNS if cause in likely else 1)):
                    return
        if not any(map(self.is_the_answer, self.findings)):
            self._compare_once()

    def _leads(self) -> list[Lead]:
        """Return the leads that could be tried again. A test that fails by itself has too many."""
        lab = self.lab
        return [
            lead
            for lead in lab.leads
            if lead.cause
            and not lab.is_unsteady
            and (not lab.wanted or signature_of(lead.failure) in lab.wanted)
        ]

    def _pursue_a_lead(self) -> bool:
        """Spend runs on the lead that failed most often, and return whether it is the answer."""
        lead = max(self._leads(), key=lambda lead: lead.failed / lead.runs, default=None)
        if found := lead and self.lab.pursue(lead):
            self.findings.append(found)
        return bool(found and self.is_the_answer(found))

    def _turn(self, cause: FlakeCause, seconds: float) -> bool:
        """Run one experiment for about `seconds`, and return whether it found the answer."""
        lab, processes = self.lab, self.lab.driver.processes
        lab.trying, until = cause, processes.seconds + seconds
        try:
            for found in self._steps[cause]:
                if isinstance(found, Weakness):
                    self.findings.append(found)
                    if self.is_the_answer(found):
                        return True
                if found == LATER or processes.seconds > until:
                    if processes.seconds > processes.budget / 2:
                        self._compare_once()
                    return False
            lab.unfinished.remove(cause)
        except Stopped:  # perhaps only this experiment's own time
            processes.check()
        del self._steps[cause]
        return False

    def _compare_once(self) -> None:
        if self.lab.unforced and not self._has_compared:
            self._has_compared = True
            compare_with_plain_runs(self.lab)
