"""Combine a trial's shards into one redacted answer, and turn that into the test's history."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from bot.jobs.context import Bot
from bot.model.diagnoses import Weakness
from bot.model.redaction import redact, redact_command, redact_id
from bot.model.redaction.credentials import without_credentials
from bot.model.runs import Failure, Repeats
from bot.model.trials import Answer, Bisected, Cause, Request, combine
from bot.runner.seeds import read_seeds
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.trials import latest_by_job, stored_failures
from bot.triage.trial_faults import (
    Machine,
    is_set_up_fault,
    places_of_failure,
    what_is_missing,
    why_elsewhere,
    why_unverified,
)


def accepted(request: Request, answers: Sequence[Answer]) -> tuple[Answer | None, list[str]]:
    """Combine the answers that match `request`. Also returns why any other was left out."""
    kept, problems = [], []
    for answer in answers:
        if answer.nonce != request.nonce or not 1 <= answer.shard <= request.shards:
            problems.append("an answer was to another request")
        elif answer.commit and not answer.commit.startswith(request.commit):
            problems.append(f"it tested {answer.commit[:12]}, not {request.commit[:12]}")
        else:
            kept.append(replace(answer, commit=request.commit))
    return (_redacted(combine(kept, request.shards)) if kept else None), problems


def fault_of(
    bot: Bot, repository: Repository, trial: Trial, answer: Answer, machine: Machine | None
) -> tuple[str, str]:
    """Return why the answer proves nothing about the test, as `Trial.fault` and a detail.

    Both are empty if the answer is valid.
    """
    with bot.history(repository) as history, bot.db.read() as session:
        if trial.test_id is None:  # a rehearsal
            rows = latest_by_job(session, repository.id, pulls_too=True)
            wanted = [row.facts.origin for row in rows if row.job == trial.job]
            detail = why_elsewhere(history, wanted, answer.ran_in, machine)
            return ("elsewhere", detail) if detail else ("", "")
        test = session.get_one(Test, trial.test_id)
        in_ci = {one.failure.signature for one in stored_failures(session, test)}
        in_ci.update(test.record.signatures)
        if trial.request.trigger:
            in_ci.add(trial.request.trigger.signature)
        has_run_in_ci = in_ci or history.tally(test.key)
        if has_run_in_ci and not trial.request.seed and is_set_up_fault(answer, in_ci):
            return "set-up", what_is_missing(answer)
        is_probe = trial.purpose == "probe"
        jobs = (test.record.jobs if is_probe else ()) or [trial.job]
        wanted = places_of_failure(history, test.key, jobs)
        if detail := why_elsewhere(history, wanted, answer.ran_in, machine):
            return "elsewhere", detail
        job = why_unverified(history, test.key, wanted, answer.ran_in) if is_probe else ""
    return ("unverified", job) if job else ("", "")


def _redacted(answer: Answer) -> Answer:
    """Redact secrets again after the runner: the code under test could have written the answer."""
    causes = (
        replace(
            cause,
            message=redact(cause.message),
            excerpt=redact(cause.excerpt),
            reproduce=redact_command(cause.reproduce),
        )
        for cause in answer.causes
    )
    return replace(
        answer,
        test=redact_id(answer.test),
        detail=redact(answer.detail),
        candidates=tuple(map(redact_id, answer.candidates)),
        causes=tuple(causes),
        polluters=tuple(map(redact_id, answer.polluters)),
        reproduce=redact_command(answer.reproduce),
        notes=tuple(map(redact, answer.notes)),
        explanation=answer.explanation
        and replace(
            answer.explanation,
            found=_redacted_weakness(answer.explanation.found),
            second=_redacted_weakness(answer.explanation.second),
            unexplained=(failure := answer.explanation.unexplained)
            and replace(
                failure,
                message=redact(failure.message),
                reproduce=redact_command(failure.reproduce),
            ),
            waits=tuple(
                replace(wait, place=without_credentials(wait.place))
                for wait in answer.explanation.waits
            ),
            tried=tuple(
                replace(one, detail=redact(one.detail)) for one in answer.explanation.tried
            ),
        ),
        verified=tuple(
            replace(
                one,
                test=redact_id(one.test),
                message=redact(one.message),
                reproduce=redact_command(one.reproduce),
                weakness=_redacted_weakness(one.weakness),
            )
            for one in answer.verified
        ),
        ran_in=answer.ran_in and replace(answer.ran_in, job=without_credentials(answer.ran_in.job)),
        fix=answer.fix
        and replace(
            answer.fix,
            weakness=_redacted_weakness(answer.fix.weakness),
            why=redact(answer.fix.why),
            proof=answer.fix.proof and answer.fix.proof.reworded(redact),
        ),
        proof=answer.proof and answer.proof.reworded(redact),
    )


def _redacted_weakness(found: Weakness | None) -> Weakness | None:
    return found and replace(
        found,
        trigger=replace(found.trigger, earlier=tuple(map(redact_id, found.trigger.earlier))),
        where=tuple(map(without_credentials, found.where)),
        state=tuple(map(redact, found.state)),
        message=redact(found.message),
        reproduce=redact_command(found.reproduce),
        tolerance=redact(found.tolerance),
    )


def as_repeats(trial: Trial, answer: Answer, test: Test, now: datetime) -> Repeats:
    repeats = Repeats(
        id=trial.id,
        test=test.key,
        commit=trial.commit,
        job=trial.job,
        trust=trial.trust,
        finished_at=now,
        company=trial.request.company.value,
        runs=answer.runs,
        failed=answer.failed,
        failures=tuple(_as_failure(cause, answer, test) for cause in answer.causes),
        replays=tuple((one.seeds, one.failed, one.runs) for one in answer.replays),
        polluters=answer.polluters if answer.finding is Bisected.POLLUTERS else (),
        cumulative=answer.finding is Bisected.CUMULATIVE,
        url=trial.url,
    )
    if not trial.request.seed:
        return repeats
    # Runs under one seed say nothing of the test's rate.
    pinned = (read_seeds([trial.request.seed]), answer.failed, answer.runs)
    return replace(repeats, runs=0, failed=0, replays=(pinned,))


def _as_failure(cause: Cause, answer: Answer, test: Test) -> Failure:
    return Failure(
        test=test.key,
        case=answer.test or test.name,
        signature=cause.signature,
        kind=cause.kind,
        message=cause.message,
        excerpt=cause.excerpt,
        seeds=cause.seeds[0] if cause.seeds else (),
        died=cause.outcome != "failed",
        file=test.path,
        framework=test.framework or answer.framework,
        command=cause.reproduce,
    )
