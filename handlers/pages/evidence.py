"""A test's failures, strips, trials and timeline, for the JSON and the page alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bot.jobs.issues.text import reproduce_command
from bot.jobs.issues.updates import subject_of
from bot.model.runs import Origin, Trust
from bot.store.strips import Cell
from bot.store.tables.tests import Change, Test
from bot.store.tables.trials import Trial
from bot.store.trials import StoredFailure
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
    failure, seeds = failed.failure, failed.seeds
    return of_run(failed.run.origin) | {
        "case": failure.case,
        "kind": failure.kind,
        "signature": failure.signature,
        "message": failure.message,
        "excerpt": failure.excerpt,
        "recovered": failure.recovered,
        "seeds": [asdict(seed) for seed in seeds],
        "reproduce": reproduce_command(subject_of(test), failure, seeds),
    }


def causes_of(test: Test, failures: Sequence[StoredFailure]) -> list[Json]:
    """Those that triage holds against the test lead, the commonest first."""
    alike: dict[str, list[StoredFailure]] = defaultdict(list)
    for failed in failures:
        alike[failed.failure.signature].append(failed)
    causes = [_cause(test, group) for group in alike.values()]
    return sorted(causes, key=lambda one: (not one["flake"], -one["failures"]))[:MOST_CAUSES]


def _cause(test: Test, group: Sequence[StoredFailure]) -> Json:
    origins = [failed.run.origin for failed in group]
    seeds = list(dict.fromkeys(filter(None, (one.seeds for one in group))))[:MOST_SEEDS]
    return {
        "flake": group[0].failure.signature in test.record.signatures,
        "failures": len({origin.identity for origin in origins}),
        "jobs": sorted({origin.job for origin in origins}),
        "last_at": max(origin.finished_at for origin in origins),
        "seeds": [[asdict(seed) for seed in together] for together in seeds],
        "example": of_failure(test, max(group, key=_how_telling)),
    }


def _how_telling(failed: StoredFailure) -> tuple[bool, ...]:
    trusted = failed.run.origin.trust != Trust.FORK
    return trusted, bool(failed.seeds), bool(failed.failure.excerpt)


def of_strips(strips: Mapping[str, Sequence[Cell]]) -> list[Json]:
    return [
        {"job": job, "runs": [of_run(cell.origin) | {"outcome": cell.mark} for cell in cells]}
        for job, cells in strips.items()
    ]


def of_trial(trial: Trial) -> Json:
    answer = trial.answer
    return {
        "purpose": trial.purpose,
        "mode": trial.request.mode,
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
