"""Convert a test's failures, run history, trials and timeline to JSON, for the API and pages."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bot.jobs.issues.reproducing import commits_of, in_a_clone
from bot.jobs.issues.text import reproduce_command
from bot.jobs.issues.updates import subject_of
from bot.jobs.trials.answers import as_repeats
from bot.model.diagnoses import Weakness
from bot.model.frameworks import framework_named
from bot.model.runs import Origin, Run, Trust
from bot.model.trials import Cause
from bot.store.strips import Cell
from bot.store.tables.tests import Change, Test
from bot.store.tables.trials import Trial
from bot.store.trials import StoredFailure
from bot.templates import weaknesses
from bot.triage.packages import within
from handlers.pages.rendering import sentence, web_address

Json = dict[str, Any]

MOST_CAUSES = 10
MOST_SEEDS = 10


def of_run(origin: Origin) -> Json:
    return {
        "provider": origin.provider,
        "run": origin.run,
        "attempt": origin.attempt,
        "job": origin.job,
        "commit": origin.commit,
        "branch": origin.branch,
        "pull_request": origin.pull_request,
        "trust": origin.trust,
        "finished_at": origin.finished_at,
        "url": web_address(origin.url),
    }


def of_failure(test: Test, failed: StoredFailure) -> Json:
    failure, origin = failed.failure, failed.run.origin
    command = reproduce_command(subject_of(test), failure, failed.seeds)
    return of_run(origin) | {
        "case": failure.case,
        "kind": failure.kind,
        "signature": failure.signature,
        "message": failure.message,
        "excerpt": failure.excerpt,
        "recovered": failure.recovered,
        "seeds": [asdict(seed) for seed in failed.seeds],
        "reproduce": in_a_clone(command, origin),
        "reproduce_at": commits_of(origin),
    }


def causes_of(test: Test, failures: Sequence[StoredFailure], trials: Sequence[Trial]) -> list[Json]:
    """Group a test's failures in CI and in trials by error signature.

    Those that count as flakes come first, then the commonest.
    """
    in_ci: dict[str, list[StoredFailure]] = defaultdict(list)
    for failed in failures:
        in_ci[failed.failure.signature].append(failed)
    in_trials: dict[str, list[tuple[StoredFailure, Cause]]] = defaultdict(list)
    for failed, cause in _failures_in(trials, test):
        in_trials[cause.signature].append((failed, cause))
    causes = [_cause(test, in_ci[one], in_trials[one]) for one in {**in_ci, **in_trials}]
    return sorted(causes, key=lambda one: (not one["flake"], -one["failures"]))[:MOST_CAUSES]


def _failures_in(trials: Sequence[Trial], test: Test) -> Iterator[tuple[StoredFailure, Cause]]:
    """Yield the failures in trials of the default branch.

    Other trials are left out, since the code under test writes the answer and its command.
    """
    for trial in trials:
        if (
            trial.answer
            and trial.finished_at
            and trial.trust == Trust.DEFAULT
            and trial.fault != "set-up"
        ):
            repeats = as_repeats(trial, trial.answer, test, trial.finished_at)
            for failure, cause in zip(repeats.failures, trial.answer.causes, strict=True):
                yield StoredFailure(failure, Run(origin=repeats.origin), None), cause


def _cause(
    test: Test, in_ci: Sequence[StoredFailure], in_trials: Sequence[tuple[StoredFailure, Cause]]
) -> Json:
    every = [*in_ci, *(failed for failed, _ in in_trials)]
    origins = [failed.run.origin for failed in every]
    seeds = [*(one.seeds for one in in_ci), *(s for _, cause in in_trials for s in cause.seeds)]
    shown = max(every, key=_how_telling)
    return {
        "flake": shown.failure.signature in test.record.signatures,
        "failures": len({failed.run.origin.identity for failed in in_ci}),
        "in_trials": sum(cause.count for _, cause in in_trials),
        "jobs": sorted({origin.job for origin in origins} - {""}),
        "last_at": max(origin.finished_at for origin in origins),
        "seeds": [
            [asdict(seed) for seed in together]
            for together in list(dict.fromkeys(filter(None, seeds)))[:MOST_SEEDS]
        ],
        "example": of_failure(test, shown),
    }


def _how_telling(failed: StoredFailure) -> tuple[bool, ...]:
    origin = failed.run.origin
    return (
        origin.trust != Trust.FORK,
        bool(failed.seeds),
        origin.provider != "rerun",
        bool(failed.failure.excerpt),
        origin.trust == Trust.DEFAULT,
    )


def of_weakness(found: Weakness | None) -> Json | None:
    if found is None:
        return None
    return {
        "name": found.cause,
        "summary": weaknesses.summary(found, lambda text: f"`{text.replace('`', chr(39))}`"),
        "evidence": weaknesses.evidence(found),
        "where": found.where,
        "state": found.state,
        "message": found.message,
        "tolerance": found.tolerance or None,
        "reproduce": found.reproduce or None,
        "usual_fix": weaknesses.usual_fix(found),
    }


def of_diagnosis(test: Test) -> Json | None:
    if (diagnosed := test.diagnosis) is None:
        return None
    explanation, failure = diagnosed.explanation, diagnosed.explanation.unexplained
    return {
        "commit": diagnosed.commit,
        "url": web_address(diagnosed.url),
        "second": of_weakness(explanation.second),
        "unexplained": failure
        and {
            "evidence": weaknesses.unexplained(failure),
            "message": failure.message,
            "reproduce": failure.reproduce or None,
        },
        "tried": {one.cause: weaknesses.tried(one) for one in explanation.tried},
    }


def diagnose_command(test: Test) -> str | None:
    """Return the `flakybot diagnose` command to run in a checkout.

    None where flakybot cannot run a test of its framework.
    """
    if not framework_named(test.framework).driver or test.name.startswith("-"):
        return None
    package = test.record.package
    command = shlex.join(["flakybot", "diagnose", within(package, test.name)])
    return f"cd {shlex.quote(package)} && {command}" if package else command


def of_strips(strips: Mapping[str, Sequence[Cell]]) -> list[Json]:
    return [
        {"job": job, "runs": [of_run(cell.origin) | {"outcome": cell.mark} for cell in cells]}
        for job, cells in strips.items()
    ]


def of_trial(trial: Trial) -> Json:
    answer = trial.answer
    found = answer.explanation.found if answer and answer.explanation else None
    return {
        "purpose": trial.purpose,
        "mode": trial.request.mode,
        "diagnose": trial.request.diagnose,
        "cause": found.cause if found else None,
        "state": trial.state,
        "commit": trial.commit,
        "job": trial.job,
        "ordered_at": trial.ordered_at,
        "finished_at": trial.finished_at,
        "url": web_address(trial.url),
        "runs": answer.runs if answer else None,
        "failed": answer.failed if answer else None,
        "polluters": answer.polluters if answer else (),
        "problem": (answer.detail or answer.problem) if answer and answer.problem else trial.detail,
    }


def of_change(change: Change, issues: Mapping[int, int], github_url: str) -> Json:
    issue = issues.get(change.issue_id or 0)
    entry = {
        "at": change.at,
        "event": change.event,
        "before": change.before,
        "after": change.after,
        "issue": issue,
        "details": change.details,
    }
    return entry | {"text": sentence("timeline", "told", change=entry, github=github_url)}
