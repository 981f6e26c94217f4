"""Group a test's failures by error, for its page: those of its current episode, then others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from sqlmodel import Session

from bot.jobs.issues.subject import Subject
from bot.jobs.trials.answers import as_repeats
from bot.lifecycle.current_episode import MOST_KEPT
from bot.model.names import parameter_of
from bot.model.runs import Run, Trust
from bot.model.standing import SeenError
from bot.model.trials import Cause
from bot.store.pages import example_of
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.trials import StoredFailure
from handlers.pages.evidence import Json, of_failure


def causes_of(
    session: Session,
    test: Test,
    subject: Subject,
    failures: Sequence[StoredFailure],
    trials: Sequence[Trial],
) -> list[Json]:
    """Return the errors of the test's current episode, and then the others in these failures."""
    episode = test.record.episode
    in_ci: dict[str, list[StoredFailure]] = defaultdict(list)
    for failed in failures:
        in_ci[failed.failure.signature].append(failed)
    in_trials: dict[str, list[tuple[StoredFailure, Cause]]] = defaultdict(list)
    for failed, cause in _failures_in(trials, test):
        in_trials[cause.signature].append((failed, cause))
    current = {
        error.signature: _current(subject, error, example, in_trials[error.signature])
        for error in (episode.errors if episode else ())
        if (example := example_of(session, test, error))
    }
    others = [
        _other(subject, in_ci[signature], in_trials[signature])
        for signature in {**in_ci, **in_trials}
        if signature not in current and (in_ci[signature] or in_trials[signature])
    ]
    others.sort(key=lambda cause: cause["last_at"], reverse=True)
    return [*current.values(), *others][:MOST_KEPT]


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


def _current(
    test: Subject,
    error: SeenError,
    example: StoredFailure,
    in_trials: Sequence[tuple[StoredFailure, Cause]],
) -> Json:
    since = test.record.episode and test.record.episode.since
    tried = [pair for pair in in_trials if not since or pair[0].run.origin.finished_at >= since]
    seeds = [
        *error.seeds,
        *(
            seeds
            for failed, cause in tried
            if parameter_of(failed.failure.case) == parameter_of(error.case)
            for seeds in filter(None, cause.seeds)
        ),
    ]
    return {
        "current": True,
        "flake": error.signature in test.record.signatures and not test.record.is_breakage,
        "failures": error.runs,
        "in_trials": sum(cause.count for _, cause in tried),
        "jobs": error.jobs,
        "last_at": error.last_at,
        "seeds": [list(map(asdict, together)) for together in dict.fromkeys(seeds)][:MOST_KEPT],
        "example": of_failure(test, example, repeat=True),
    }


def _other(
    test: Subject, in_ci: Sequence[StoredFailure], in_trials: Sequence[tuple[StoredFailure, Cause]]
) -> Json:
    every = [*in_ci, *(failed for failed, _ in in_trials)]
    latest = max(every, key=lambda failed: failed.run.origin.finished_at)
    return {
        "current": False,
        "flake": latest.failure.signature in test.record.signatures,
        "failures": len({failed.run.origin.identity[:3] for failed in in_ci}),
        "in_trials": sum(cause.count for _, cause in in_trials),
        "jobs": sorted({failed.run.origin.job for failed in every} - {""}),
        "last_at": latest.run.origin.finished_at,
        "seeds": [list(map(asdict, latest.seeds))] if latest.seeds else [],
        "example": of_failure(test, latest),
    }
