"""Diagnose a flaky test, try the rules and then an agent, and return the first proven patch."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bot.errors import BadInput
from bot.model.diagnoses import Explanation, Weakness
from bot.model.fixes import Proof
from bot.runner.diagnosis.diagnosing import diagnose
from bot.runner.diagnosis.lab import Conditions, Lab
from bot.runner.fixing.agent import Agent
from bot.runner.fixing.checkout import Checkout
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.fixing.proof.proving import Prover
from bot.runner.fixing.rules import RULES
from bot.runner.fixing.rules.case import Candidate, Case
from bot.runner.fixing.rules.formatting import formatted
from bot.runner.values import Stopped
from bot.templates import briefs

DIAGNOSIS_SECONDS, DIAGNOSIS_SHARE = 120, 0.45  # the first diagnosis takes no more than either
FRESH_SECONDS, FRESH_SHARE = 30, 0.1  # a fresh one takes the lesser, or twice as long as the first
RULES_SHARE = 0.4  # of the time that is left, if an agent is to have its turn
MOST_CAUSES = 3  # that rules fix in one patch
MOST_ATTEMPTS = 5  # by an agent


@dataclass(frozen=True)
class Attempt:
    patch: Patch
    does: str
    by_rule: bool
    proof: Proof = field(default_factory=Proof)
    refusal: str = ""  # of one that did not get as far as the proof

    @property
    def why_not(self) -> str:
        objection = self.proof.objection
        return briefs.verdict(objection) if objection else self.refusal


@dataclass
class Outcome:
    explanation: Explanation
    runner: str
    attempts: list[Attempt] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why nothing more was tried
    notes: list[str] = field(default_factory=list)

    @property
    def proven(self) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.proof.holds), None)

    @property
    def best(self) -> Attempt | None:
        """Return the agent's last attempt, or else the rule's patch that got furthest."""
        by_agent = [attempt for attempt in self.attempts if not attempt.by_rule]
        furthest = max(self.attempts, key=lambda attempt: len(attempt.proof.parts), default=None)
        return self.proven or next(reversed(by_agent), furthest)

    @property
    def why(self) -> str:
        if self.proven:
            return self.proven.does
        refused = ""
        if self.best:
            whose = "A rule's patch" if self.best.by_rule else "The command's patch"
            refused = f"{whose} was refused. {self.best.why_not}"
        return " ".join(filter(None, [*dict.fromkeys(self.reasons), refused]))


def fix(checkout: Checkout, inform: Callable[[Lab], Lab], agent: Agent | None = None) -> Outcome:
    """Return what was tried, with the old code on the disk. `inform` adds what CI saw to a lab."""
    processes = checkout.processes
    checkout.doing = "Diagnosing"
    seconds = min(DIAGNOSIS_SECONDS, DIAGNOSIS_SHARE * processes.budget)
    with checkout.new_lab(UNPATCHED, seconds) as bare:
        checkout.test = bare.driver.test
        if agent and not bare.is_python:
            raise BadInput(
                f"a fix can be proven only for Python's tests, not {bare.driver.runner}'s"
            )
        explanation = diagnose(lab := inform(bare))
    outcome = Outcome(explanation, lab.driver.runner, notes=list(lab.driver.notes.values()))
    if not (found := explanation.found):
        stopped = "It was interrupted." if processes.stopped == "interrupted" else ""
        outcome.reasons.append(
            stopped
            or "No cause was found, and without a way to make the test fail there is no proof."
        )
        return outcome
    checkout.test_files |= {t.partition("::")[0] for t in (checkout.test, *found.trigger.earlier)}
    seconds = max(
        min(FRESH_SECONDS, FRESH_SHARE * processes.budget), 2 * lab.driver.processes.seconds
    )
    control = lab.control if lab.control.seeds else Conditions(found.trigger.seeds)
    prover = Prover(checkout, found.trigger, control, seconds, bool(found.matches_ci))
    try:
        if lab.is_pytest:
            is_late = checkout.deadline(RULES_SHARE if agent else 1)
            _by_rule(Case(checkout, UNPATCHED, found, control), prover, outcome, is_late)
        if not outcome.attempts and not outcome.reasons and not agent:
            outcome.reasons.append(
                "No rule fits this test." if lab.is_pytest else "The rules are for pytest only."
            )
        if agent and not outcome.proven:
            _by_agent(agent, found, prover, outcome, reserve=2 * seconds)
        processes.check()
    except Stopped as reason:
        if not outcome.proven:
            outcome.reasons.append(f"It was stopped: {reason}.")
    checkout.use(UNPATCHED)
    return outcome


def _by_rule(
    case: Case,
    prover: Prover,
    outcome: Outcome,
    is_late: Callable[[], bool],
    done: str = "",
    causes: int = 1,
) -> None:
    """Prove each rule's patches in turn. One that uncovers another weakness is built upon."""
    unfinished: list[tuple[Candidate, Weakness]] = []
    for patch, does in ((c.patch, f"{done} {c.does}".strip()) for c in candidates(case)):
        if not patch.paths or any(patch == attempt.patch for attempt in outcome.attempts):
            continue
        outcome.attempts.append(Attempt(patch, does, True, prover.prove(patch)))
        if outcome.proven or is_late():
            return
        case.checkout.processes.check()
        if prover.still_found and causes < MOST_CAUSES:
            unfinished.append((Candidate(patch, does), prover.still_found))
            if prover.still_found.cause is not case.weakness.cause:
                break
    outcome.reasons += case.reasons
    for candidate, weakness in unfinished[-1:]:
        further = Case(case.checkout, candidate.patch, weakness, case.control)
        _by_rule(further, prover, outcome, is_late, candidate.does, causes + 1)


def candidates(case: Case) -> Iterator[Candidate]:
    """Yield the patches of each rule for the cause, provided that they edit only tests."""
    folder = case.checkout.setup.folder
    for rule in RULES.get(case.weakness.cause, ()):
        with suppress(BadInput):  # such as a file that a tool writes
            case.checkout.doing = "Writing a patch"
            for candidate in rule(case):
                if all(map(case.checkout.is_test_code, candidate.patch.paths)):
                    yield replace(candidate, patch=formatted(candidate.patch, folder))


def _by_agent(
    agent: Agent, found: Weakness, prover: Prover, outcome: Outcome, reserve: float
) -> None:
    checkout, refused = prover.checkout, list[tuple[str, str]]()
    hints = "".join(f"\n{reason}\n" for reason in outcome.reasons)
    for _ in range(MOST_ATTEMPTS):
        checkout.progress("Waiting for the command")
        brief = briefs.brief(checkout.test, found) + hints + briefs.refusals(refused)
        left = checkout.seconds_left
        work = agent.work(brief, max(left - reserve, left / 2))
        ending = {0: "", None: " Its time ran out."}.get(work.code, f" It exited with {work.code}.")
        if not work.patch.paths:
            outcome.reasons.append(f"The command changed nothing.{ending}")
            return
        if any(work.patch == old.patch for old in outcome.attempts if not old.by_rule):
            return
        attempt = Attempt(work.patch, "The command wrote the patch.", False)
        if work.undone:
            attempt = replace(attempt, refusal=f"It undoes uncommitted work in {work.undone[0]}.")
        else:
            prover.triggered.runs = 0  # it may have changed what no patch shows, such as a library
            attempt = replace(attempt, proof=prover.prove(work.patch))
        outcome.attempts.append(attempt)
        if outcome.proven or work.code is None:
            return
        checkout.processes.check()
        refused.append((work.patch.diff()[: briefs.LONGEST_DIFF], attempt.why_not))
