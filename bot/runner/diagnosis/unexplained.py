"""Describe a failure that a diagnosis saw but could not explain: its error, rate and command."""

from collections import Counter

from bot.model.diagnoses import Unexplained
from bot.runner.diagnosis.lab import Conditions, Lab, Lead
from bot.runner.repeating import redacted_texts, runs_to_see, signature_of
from bot.runner.values import RunPlan
from bot.templates.words import count
from bot.triage.statistics import fisher_tail

MOST_PLAIN_RUNS = 12
PLAIN_SHARE = 0.15  # of the budget
OURS_BY_CHANCE = 0.01


def compare_with_plain_runs(lab: Lab) -> None:
    """Check that a test which fails with nothing forced also does so without flakybot's hooks.

    If it clearly does not, those failures are flakybot's doing, and are forgotten.
    """
    processes, runs = lab.driver.processes, 0
    until = processes.seconds + PLAIN_SHARE * processes.budget
    while runs < MOST_PLAIN_RUNS and processes.seconds < until:
        runs += 1
        if lab.driver.run(RunPlan(plain=True)).failed:
            return
    passed = f"passed {count(runs, 'plain run')}, without flakybot's hooks, forks and seeds"
    if fisher_tail(len(lab.unforced), lab.unforced_runs, 0, runs) < OURS_BY_CHANCE:
        failed = f"{len(lab.unforced):,} of {count(lab.unforced_runs, 'run')}"
        lab.driver.notes["plain"] = f"It {passed}. So {failed} that failed are not counted."
        lab.are_failures_ours = True
    else:
        lab.driver.notes["plain"] = f"It {passed}: too few to tell whether those matter."


def unexplained(lab: Lab) -> Unexplained | None:
    """Return the best failure to start from: CI's error before another, unforced before forced."""
    if lab.are_failures_ours:  # and so may the forced ones be
        return None
    leads = sorted(lab.leads, key=lambda lead: -lead.failed / lead.runs)
    if lab.unforced:
        signatures = Counter(map(signature_of, lab.unforced))
        commonest = max(signatures, key=lambda error: (error in lab.signatures, signatures[error]))
        failure = next(run for run in lab.unforced if signature_of(run) == commonest)
        # Seeds are left free, as they were in those runs.
        unforced = Conditions((), tuple(c for c in lab.control.changes if c.startswith("offline")))
        leads.insert(0, Lead(unforced, failure, signatures[commonest], lab.unforced_runs))
    if not leads:
        return None
    lead = max(leads, key=lambda lead: signature_of(lead.failure) in lab.signatures)
    enough = runs_to_see(lead.failed, lead.runs + (lead.runs < 5))
    return Unexplained(
        message=redacted_texts(lead.failure)[0],
        failed=lead.failed,
        runs=lead.runs,
        is_forced=bool(lead.forced.seeds),
        matches_ci=signature_of(lead.failure) in lab.signatures if lab.signatures else None,
        reproduce=lab.command(lead.forced, lead.failure, enough),
    )
