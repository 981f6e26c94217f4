"""Convert a test's failures, run history, trials and timeline to JSON, for the API and pages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from bot.jobs.issues.reproducing import reproduction
from bot.jobs.issues.subject import Subject
from bot.lifecycle.current_episode import window_start
from bot.model.diagnoses import Diagnosed, Weakness
from bot.model.names import parameter_of
from bot.model.runs import Origin
from bot.model.standing import CurrentEpisode
from bot.store.strips import Cell
from bot.store.tables.tests import Change
from bot.store.tables.trials import Trial
from bot.store.trials import StoredFailure
from bot.templates import weaknesses
from handlers.pages.rendering import sentence, web_address

Json = dict[str, Any]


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


def of_failure(test: Subject, failed: StoredFailure, repeat: bool = False) -> Json:
    failure, origin = failed.failure, failed.run.origin
    steps = reproduction(test, failure, failed.seeds, origin, repeat)
    return of_run(origin) | {
        "case": failure.case,
        "parameter": parameter_of(failure.case),
        "kind": failure.kind,
        "signature": failure.signature,
        "message": failure.message,
        "excerpt": failure.excerpt,
        "recovered": failure.recovered,
        "seeds": [asdict(seed) for seed in failed.seeds],
        "reproduce": steps.command,
        "reproduce_at": steps.commits,
    }


def of_episode(episode: CurrentEpisode | None, now: datetime) -> Json | None:
    if episode is None:
        return None
    is_in_window = episode.since is not None and episode.since > window_start(now)
    return {
        "kind": "breakage" if episode.is_breakage else "flake",
        "counted_from": episode.since if is_in_window else None,
        "first_at": episode.first_at,
        "last_at": episode.last_at,
        "parameters": [{"parameter": name, "failures": runs} for name, runs in episode.parameters],
    }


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


def of_diagnosis(diagnosed: Diagnosed | None) -> Json | None:
    if diagnosed is None:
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


def of_change(change: Change, issues: Mapping[int, int], github_url: str, dry_run: bool) -> Json:
    issue = issues.get(change.issue_id or 0)
    entry = {
        "at": change.at,
        "event": change.event,
        "before": change.before,
        "after": change.after,
        "issue": issue,
        "details": change.details,
    }
    return entry | {
        "text": sentence("timeline", "told", change=entry, github=github_url, dry_run=dry_run)
    }
