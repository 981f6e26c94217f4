"""Run a test under forced conditions, and confirm against a control that they make it fail.

Every diagnosis experiment makes its runs through the `Lab` defined here.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from bot.model.diagnoses import FlakeCause, Trigger, Weakness
from bot.model.redaction import redact
from bot.model.redaction.credentials import without_credentials
from bot.model.results import Seed
from bot.model.sent_fields import MAX_ID, MAX_NAMED, MAX_TEXT
from bot.runner import seeds
from bot.runner.changes import kind_named
from bot.runner.drivers.base import Driver
from bot.runner.forced_runs import paused_line, run_forced
from bot.runner.repeating import redacted_texts, runs_to_see, signature_of
from bot.runner.values import COMMAND, Execution, RunPlan
from bot.triage.signatures import BLANK
from bot.triage.statistics import fisher_tail

FEWEST_PAIRS = 5
MOST_PAIRS = 30
BY_CHANCE = 0.005  # five of five against none of five is just below it
BY_CHANCE_IF_UNSTEADY = 0.0001  # a test that fails by itself gives many false leads
_DEPEND_ON_SPEED = ("pause=", "cross=", "copies=", "busy=", "race=")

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

    def plus(self, *changes: str) -> "Conditions":
        """Return these conditions with the changes added.

        A change takes the place of one of its kind, unless it names a line.
        """
        kinds = {kind_named(change) for change in changes if ".py:" not in change}
        kept = [change for change in self.changes if kind_named(change) not in kinds]
        return replace(self, changes=(*kept, *changes))

    def seeded(self, name: str, value: object) -> "Conditions":
        values = {seed.name: seed.value for seed in self.seeds} | {name: str(value)}
        return replace(self, seeds=seeds.as_seeds(values))


@dataclass
class Lab:
    driver: Driver
    signatures: frozenset[str] = frozenset()  # of CI's failures
    recorded_seeds: Sequence[tuple[Seed, ...]] = ()  # also CI's, as is the order
    recorded_order: Sequence[str] = ()
    progress: Callable[["Lab"], object] = lambda _: None

    control: Conditions = Conditions(())  # under which it passes
    seen: dict[str, Any] = field(default_factory=dict)  # in its runs; see plugin/forcing.py
    patience: float | None = None
    trying: FlakeCause | None = None
    runs: Counter[FlakeCause | None] = field(default_factory=Counter)
    details: dict[FlakeCause, str] = field(default_factory=dict)  # what each experiment varied
    unforced_runs: int = 0
    unforced: list[Execution] = field(default_factory=list)  # the failures among those
    is_unsteady: bool = False  # the control itself has failed
    lead: str = ""  # the failure that is being confirmed
    _settled: set[tuple[FlakeCause | None, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.signatures -= {BLANK}  # CI gave no reason, so any failure may be the one

    @property
    def sees_inside(self) -> bool:
        return self.driver.runner == "pytest"

    @property
    def varies_hashes(self) -> bool:
        is_python = self.driver.runner in ("pytest", "django", "unittest", COMMAND)
        return is_python and not seeds.own_hash_seed(self.driver.setup)

    def run(self, conditions: Conditions, **how: Any) -> Execution:
        self.progress(self)
        plan = RunPlan(conditions.seeds, conditions.earlier, True, changes=conditions.changes)
        run = run_forced(self.driver, replace(plan, patience=self.patience, **how))
        self.runs[self.trying] += run.seen.get("swept", 1)
        is_unforced = (conditions.changes, conditions.earlier) == (self.control.changes, ())
        if is_unforced and not run.seen.get("swept"):
            self.unforced_runs += 1
            self.unforced += [run] * run.failed
            self.is_unsteady |= run.failed and conditions == self.control
        return run

    def say(self, detail: str) -> None:
        assert self.trying
        self.details[self.trying] = detail

    def is_news(self, run: Execution) -> bool:
        """Return whether the run failed in a way that this experiment has not explained yet."""
        return run.failed and (self.trying, signature_of(run)) not in self._settled

    def attempt(
        self, forced: Conditions, control: Conditions | None = None, **how: Any
    ) -> Weakness | None:
        run = self.run(forced, **how)
        return self.confirm(forced, run, control, **how) if self.is_news(run) else None

    def confirm(
        self, forced: Conditions, first: Execution, control: Conditions | None = None, **how: Any
    ) -> Weakness | None:
        """Alternate forced and control runs, and return a weakness if chance is ruled out."""
        control, wanted = control or self.control, signature_of(first)
        self.lead = first.message

        def is_same(run: Execution) -> bool:
            """Return whether it failed; if the control has too, require the same signature.

            Otherwise any failure counts, since an error with random words has a new signature each
            time.
            """
            return run.failed and (not self.is_unsteady or signature_of(run) == wanted)

        failed = control_failed = 0
        found = None
        for pairs in range(1, MOST_PAIRS + 1):
            failed += is_same(self.run(forced, **how))
            control_failed += is_same(self.run(control, **how))
            if pairs >= 3 and failed <= control_failed + pairs // 8:
                break
            risk = BY_CHANCE_IF_UNSTEADY if self.is_unsteady or control_failed else BY_CHANCE
            if pairs >= FEWEST_PAIRS and fisher_tail(failed, pairs, control_failed, pairs) < risk:
                found = self._as_the_command_will(forced, first, failed, pairs)
                found = found and replace(found, control_failed=control_failed, control_runs=pairs)
                break
        self.lead = ""
        return found

    def _as_the_command_will(
        self, forced: Conditions, first: Execution, failed: int, runs: int
    ) -> Weakness | None:
        """Return the weakness if it also shows in a new process, which rules out our forks."""
        fewest = 3 if any(one.startswith(_DEPEND_ON_SPEED) for one in forced.changes) else 1
        enough = max(fewest, runs_to_see(failed, runs + (failed < runs)))
        if not any(self.run(forced, fresh=True).failed for _ in range(enough)):
            return None
        return self.weakness(forced, first, failed, runs, enough)

    def weakness(
        self, forced: Conditions, failure: Execution, failed: int, runs: int, enough: int = 1
    ) -> Weakness:
        assert self.trying
        driver, signature = self.driver, signature_of(failure)
        self._settled.add((self.trying, signature))
        pauses = [change for change in forced.changes if change.startswith("pause=")]
        timeout = round(self.patience or 0) if failure.outcome == "timeout" else 0
        trigger = Trigger(
            self.trying,
            signature,
            forced.seeds,
            forced.changes,
            tuple(without_credentials(paused_line(pause, driver.setup.folder)) for pause in pauses),
            bounded(forced.earlier),
            enough,
            timeout,
        )
        setup = replace(
            driver.setup, changes=forced.changes, timeout=timeout or driver.setup.timeout
        )
        command = driver.command_for(setup, enough, forced.seeds, forced.earlier)
        return Weakness(
            trigger,
            failed,
            runs,
            matches_ci=signature in self.signatures if self.signatures else None,
            where=bounded([failure.seen["failed_at"]] if failure.seen.get("failed_at") else []),
            message=redacted_texts(failure)[0],
            reproduce=command if len(command) <= MAX_TEXT else "",
        )


def bounded(names: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct names, cut to the number and length that an answer may hold."""
    return tuple(name[:MAX_ID] for name in dict.fromkeys(filter(None, names)))[:MAX_NAMED]


def located(found: Weakness, where: Sequence[str], state: Sequence[str] = ()) -> Weakness:
    return replace(found, where=bounded(where) or found.where, state=bounded([*map(redact, state)]))
