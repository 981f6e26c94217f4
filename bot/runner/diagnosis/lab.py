"""Run a test under forced conditions, and confirm against a control that they make it fail.

Every diagnosis experiment makes its runs through the `Lab` defined here.
"""

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from bot.model.diagnoses import FlakeCause, Trigger, Weakness
from bot.model.pauses import pauses_in
from bot.model.redaction import redact
from bot.model.results import Seed
from bot.model.sent_fields import MAX_ID, MAX_NAMED, MAX_TEXT
from bot.model.trials import Request
from bot.runner import seeds
from bot.runner.changes import DEPEND_ON_SPEED, NEED_THE_MACHINE, kind_named
from bot.runner.drivers.base import Driver
from bot.runner.forced_runs import paused_lines, run_forced
from bot.runner.repeating import redacted_texts, runs_to_see, signature_of
from bot.runner.values import COMMAND, Execution, RunPlan
from bot.triage.signatures import BLANK
from bot.triage.statistics import fisher_tail

FEWEST_PAIRS = 5
MOST_PAIRS = 60
PATIENT_PAIRS = 12  # that a lead gets, once every experiment has had a turn
BY_CHANCE = 0.005  # five of five against none of five is just below it
BY_CHANCE_IF_UNSTEADY = 0.0001  # a test that fails by itself gives many false leads
HANG_SECONDS = 1.5  # more than the pauses of a run can add up to
SLOW = 2  # seconds a run; from there on, every run that can is made beside others

# An experiment yields after each small step, so that the budget can be shared out. With LATER it
# says that the rest is slow or unlikely, and can wait until the others have had a turn.
LATER: Final = "later"
Steps = Generator[Weakness | Literal["later"] | None, None, None]


@dataclass(frozen=True)
class Conditions:
    """The seeds, forced changes and earlier tests of a run."""

    seeds: tuple[Seed, ...]
    changes: tuple[str, ...] = ()
    earlier: tuple[str, ...] = ()

    def plus(self, *changes: object) -> "Conditions":
        """Return these conditions with the changes added, each in place of any of its kind.

        The order of one call's listing leaves that of the other calls.
        """
        added = [str(change) for change in changes]
        kinds = {kind_named(new) for new in added if not (new.startswith("listing") and "," in new)}
        kept = [change for change in self.changes if kind_named(change) not in kinds]
        return replace(self, changes=(*kept, *added))

    def seeded(self, name: str, value: object) -> "Conditions":
        values = {seed.name: seed.value for seed in self.seeds} | {name: str(value)}
        return replace(self, seeds=seeds.as_seeds(values))


@dataclass(eq=False)
class Lead:
    """A failure under forced conditions that is not confirmed, and whose control has not failed."""

    forced: Conditions
    failure: Execution
    failed: int = 1
    runs: int = 1
    cause: FlakeCause | None = None  # with the next two, all that it takes to try it again
    control: Conditions | None = None
    how: dict[str, Any] = field(default_factory=dict)


@dataclass
class Lab:
    driver: Driver
    signatures: frozenset[str] = frozenset()  # of CI's failures
    recorded_seeds: Sequence[tuple[Seed, ...]] = ()  # also CI's, as are the order and the error
    recorded_order: Sequence[str] = ()
    recorded_error: str = ""  # with its traceback
    progress: Callable[["Lab"], object] = lambda _: None

    control: Conditions = Conditions(())  # under which it passes
    seen: dict[str, Any] = field(default_factory=dict)  # in its runs; see plugin/forcing.py
    seconds_a_run: float = 0
    lanes: int = 1  # how many runs may overlap
    patience: float | None = None
    trying: FlakeCause | None = None
    runs: Counter[FlakeCause | None] = field(default_factory=Counter)
    details: dict[FlakeCause, str] = field(default_factory=dict)  # what each experiment varied
    unfinished: set[FlakeCause] = field(default_factory=set)  # experiments
    unforced_runs: int = 0
    unforced: list[Execution] = field(default_factory=list)  # the failures among those
    is_unsteady: bool = False  # the control itself has failed
    are_failures_ours: bool = False  # plain runs do not have those unforced failures
    leads: list[Lead] = field(default_factory=list)
    is_confirming: bool = False
    explained: set[tuple[FlakeCause | None, str]] = field(default_factory=set)  # with signatures
    _has_hung: bool = False
    suspected: Sequence[FlakeCause] = ()  # tried first

    def __post_init__(self) -> None:
        self.signatures -= {BLANK}  # CI gave no reason, so any failure may be the one

    def informed_by(self, request: Request) -> "Lab":
        """Return a lab that knows what the server's request says of CI's failures."""
        return replace(
            self,
            signatures=frozenset(request.signatures),
            recorded_seeds=request.replay,
            recorded_order=request.earlier,
            recorded_error=request.error,
        )

    @property
    def is_pytest(self) -> bool:
        return self.driver.runner == "pytest"

    @property
    def is_python(self) -> bool:
        return self.driver.runner in ("pytest", "django", "unittest")

    @property
    def varies_hashes(self) -> bool:
        may_be_python = self.is_python or self.driver.runner == COMMAND
        return may_be_python and not seeds.own_hash_seed(self.driver.setup)

    @property
    def is_slow(self) -> bool:
        return self.seconds_a_run >= SLOW

    @property
    def wanted(self) -> frozenset[str]:
        """Return the signatures to explain: CI's, or else those of unforced runs. Empty for any."""
        unforced = [] if self.are_failures_ours else self.unforced[:20]
        return self.signatures or frozenset(map(signature_of, unforced))

    def can_force(self, kind: str) -> bool:
        return kind in self.driver.can_force

    def has_time_for(self, runs: int) -> bool:
        """Return whether the budget holds these runs, one by one, and a confirmation after them."""
        processes, lanes = self.driver.processes, self.lanes if self.is_slow else 1
        rounds = runs + math.ceil(FEWEST_PAIRS / max(lanes // 2, 0.5)) + 1
        return processes.seconds + rounds * self.seconds_a_run < processes.budget

    def run(self, conditions: Conditions, **how: Any) -> Execution:
        self.progress(self)
        plan = RunPlan(conditions.seeds, conditions.earlier, True, changes=conditions.changes)
        patience = self.patience if how.get("fresh") else self._patience_for(conditions)
        run = run_forced(self.driver, replace(plan, patience=patience, **how))
        self._has_hung |= run.outcome == "timeout"
        self.runs[self.trying] += run.seen.get("swept", 1)
        if run.failed and run.seen.get("our_fault"):
            error = redacted_texts(run)[0].strip().partition("\n")[0][:200]
            self.driver.notes["fault"] = (
                f"An error came from flakybot's own code, and was not counted: {error}"
            )
            return replace(run, outcome="skipped", message="flakybot's own code failed")
        is_unforced = (conditions.changes, conditions.earlier) == (self.control.changes, ())
        if is_unforced and not run.seen.get("swept") and "sites" not in how.get("observe", ()):
            self.unforced_runs += 1
            self.unforced += [run] * run.failed
            self.is_unsteady |= run.failed and conditions == self.control
        return run

    def _patience_for(self, conditions: Conditions) -> float | None:
        """Once a test has hung for its full time, give up on it sooner, or hangs eat the budget.

        A cause is still confirmed in a new process with the full time.
        """
        if not (self._has_hung and self.patience and self.seconds_a_run):
            return self.patience
        paused = sum(pause.seconds for pause in pauses_in(conditions.changes))
        return min(self.patience, HANG_SECONDS + 10 * self.seconds_a_run + paused)

    def run_all(self, each: Sequence[Conditions], **how: Any) -> list[Execution]:
        """Make several runs, side by side as far as they may be."""
        if min(self.lanes, len(each)) == 1:
            return [self.run(conditions, **how) for conditions in each]
        with ThreadPoolExecutor(self.lanes) as pool:
            return list(pool.map(lambda conditions: self.run(conditions, **how), each))

    def say(self, detail: str) -> None:
        assert self.trying
        self.details[self.trying] = detail

    def is_news(self, run: Execution) -> bool:
        """Return whether the run failed in a way that is worth explaining.

        One weakness with another error than the wanted one is enough.
        """
        if not run.failed or (self.trying, signature := signature_of(run)) in self.explained:
            return False
        return not self.explained or not self.wanted or signature in self.wanted

    def attempt(
        self, forced: Conditions, control: Conditions | None = None, **how: Any
    ) -> Weakness | None:
        run = self.run(forced, **how)
        return self.confirm(forced, run, control, **how) if self.is_news(run) else None

    def pursue(self, lead: Lead) -> Weakness | None:
        """Try longer to confirm a failure that its change brings only now and then."""
        self.leads.remove(lead)
        self.trying = lead.cause
        return self.confirm(lead.forced, lead.failure, lead.control, PATIENT_PAIRS, **lead.how)

    def confirm(
        self,
        forced: Conditions,
        first: Execution,
        control: Conditions | None = None,
        fewest_tries: int = 3,
        **how: Any,
    ) -> Weakness | None:
        """Alternate forced and control runs, and return a weakness if chance is ruled out.

        The control must have every hook that the forced run has, set to change nothing.
        """
        control, wanted = control or self.control, signature_of(first)
        # Not with earlier tests, which have no limit on their time.
        cause = self.trying if fewest_tries < PATIENT_PAIRS and not forced.earlier else None
        self.leads.append(lead := Lead(forced, first, cause=cause, control=control, how=how))
        self.is_confirming = True

        def is_same(run: Execution) -> bool:
            """Return whether it failed; if the control has too, require the same signature.

            Otherwise any failure counts, since an error with random words has a new signature each
            time.
            """
            return run.failed and (not self.is_unsteady or signature_of(run) == wanted)

        failed = control_failed = 0
        found = None
        for pairs, (run, control_run) in enumerate(self._pairs(forced, control, how), 1):
            failed += is_same(run)
            lead.failed, lead.runs = failed + 1, pairs + 1
            if is_same(control_run) and (control_failed := control_failed + 1) == 1:
                self.leads.remove(lead)
            is_level = failed <= control_failed + pairs // 8 - (fewest_tries >= PATIENT_PAIRS)
            if pairs >= fewest_tries and is_level and (failed < pairs or pairs >= 6):
                break
            risk = BY_CHANCE_IF_UNSTEADY if self.is_unsteady or control_failed else BY_CHANCE
            if pairs >= FEWEST_PAIRS and fisher_tail(failed, pairs, control_failed, pairs) < risk:
                found = self._as_the_command_will(forced, first, failed, pairs)
                found = found and replace(found, control_failed=control_failed, control_runs=pairs)
                self.leads = [other for other in self.leads if other is not lead]
                break
        self.is_confirming = False
        return found

    def _pairs(
        self, forced: Conditions, control: Conditions, how: dict[str, Any]
    ) -> Iterator[tuple[Execution, Execution]]:
        is_alone = NEED_THE_MACHINE & set(map(kind_named, forced.changes))
        at_once = 0 if is_alone or not self.is_slow else self.lanes // 2
        for _ in range(0, MOST_PAIRS, at_once or 1):
            if at_once:
                runs = self.run_all([forced, control] * at_once, **how)
                yield from zip(runs[::2], runs[1::2], strict=True)
            else:
                yield self.run(forced, **how), self.run(control, **how)

    def _as_the_command_will(
        self, forced: Conditions, first: Execution, failed: int, runs: int
    ) -> Weakness | None:
        """Return the weakness if it also shows in a new process, which rules out our forks."""
        fewest = 3 if DEPEND_ON_SPEED & set(map(kind_named, forced.changes)) else 1
        enough = max(fewest, runs_to_see(failed, runs + (failed < runs)))
        again = (self.run(forced, fresh=True) for _ in range(enough))
        if not (last := next((run for run in again if run.failed), None)):
            return None
        failure = last if first.outcome == "timeout" else first  # which may have had less time
        return self.weakness(forced, failure, failed, runs, enough)

    def weakness(
        self, forced: Conditions, failure: Execution, failed: int, runs: int, enough: int = 1
    ) -> Weakness:
        assert self.trying
        signature = signature_of(failure)
        self.explained.add((self.trying, signature))
        trigger = Trigger(
            self.trying,
            signature,
            forced.seeds,
            forced.changes,
            paused_lines(forced.changes, self.driver.setup.folder),
            bounded(forced.earlier),
            enough,
            self._timeout_of(failure),
        )
        return Weakness(
            trigger,
            failed,
            runs,
            matches_ci=signature in self.signatures if self.signatures else None,
            where=bounded([failure.seen.get("failed_at", "")]),
            message=redacted_texts(failure)[0],
            reproduce=self.command(forced, failure, enough),
        )

    def command(self, forced: Conditions, failure: Execution, runs: int) -> str:
        """Return the command that makes so many runs under these conditions; "" if too long."""
        setup = self.driver.setup
        timeout = self._timeout_of(failure) or setup.timeout
        setup = replace(setup, changes=forced.changes, timeout=timeout)
        command = self.driver.command_for(setup, runs, forced.seeds, forced.earlier)
        return command if len(command) <= MAX_TEXT else ""

    def _timeout_of(self, failure: Execution) -> int:
        return round(self.patience or 0) if failure.outcome == "timeout" else 0


def bounded(names: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct names, cut to the number and length that an answer may hold."""
    return tuple(name[:MAX_ID] for name in dict.fromkeys(filter(None, names)))[:MAX_NAMED]


def located(found: Weakness, where: Sequence[str], state: Sequence[str] = ()) -> Weakness:
    return replace(found, where=bounded(where) or found.where, state=bounded([*map(redact, state)]))
