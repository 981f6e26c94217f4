"""Probe skipped tests: run each daily with its skip removed, and count the results."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session

from bot.config.repository import Config
from bot.jobs.context import Bot
from bot.jobs.skips.drafts import can_probe
from bot.jobs.skips.due import is_probed, is_urgent
from bot.jobs.skips.green_runs import count_greens, end_streak, finish_if_done, heard, stall
from bot.jobs.skips.scope import respelt
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import apply_event, mark_stale
from bot.jobs.trials.plan import Code, Experiment, has_failed, is_plain, job_today, order_trial
from bot.lifecycle import streaks
from bot.lifecycle.probe_budget import SHORTEST, Turn, share_out
from bot.lifecycle.streaks import TriggerState
from bot.model.frameworks import framework_named
from bot.model.standing import Event
from bot.model.trials import Answer, Company, TrialState
from bot.store.skips import live_probing, probings_of
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.tests import Test
from bot.store.tables.trials import ForFix, ForProbe, Trial
from bot.store.trials import minutes_today, trials_of

KEPT_BACK = 0.1  # of a day's minutes, for a test that someone says is fixed
PATIENCE = timedelta(days=7)  # without a green or a failure, before the issue is told
TRIGGER_RUNS = 20  # a trigger fails four runs in five or more
MISSES = 2  # probes without a result, before the issue is told


def skipped_tests(snapshot: Snapshot) -> object:
    return [
        (
            test.standing,
            probing.streak,
            probing.trial_id,
            probing.trouble,
            _is_due(test, probing, snapshot.now),
            _obstacle(snapshot.markers[test.id], probing, test, snapshot.config),
        )
        for test, probing in snapshot.probings
    ]


def start_probes(bot: Bot, repository: Repository) -> None:
    now, config = bot.now(), repository.config
    with bot.change(repository) as (session, _):
        if not _shares(session, repository, now):
            _check_progress(session, repository, now)
            return
    possible = can_probe(bot, repository)
    head = bot.repo(repository).git.head(repository.default_branch) if possible else None
    with bot.history(repository) as history, bot.change(repository) as (session, repository):
        for test_id, seconds in _shares(session, repository, now).items():
            test, probing = session.get_one(Test, test_id), session.get_one(Probing, test_id)
            probing.probed_at, probing.again = now, False
            if head and not config.dry_run:
                usual = Experiment(job=job_today(history, test), minutes=seconds / 60)
                probing.trial_id = _order(session, test, probing, config, Code(head), usual, now)
            elif not possible and not session.get_one(Marker, test_id).xfail:
                stall(session, test, probing, now, "no-workflow")
        _check_progress(session, repository, now)


def _check_progress(session: Session, repository: Repository, now: datetime) -> None:
    """Finish, reset or stall streaks as the config, people and time require, without a probe."""
    config = repository.config
    for test, probing in probings_of(session, repository.id):
        streak, marker = probing.streak, session.get_one(Marker, test.id)
        if test.standing.keep_disabled and streak.greens:  # the next offer needs new evidence
            probing.streak = streaks.ended(streak, 0, 0)
        if not is_probed(test):
            continue
        finish_if_done(session, test, probing, config, now)
        obstacle = _obstacle(marker, probing, test, config)
        if obstacle and not marker.xfail:
            stall(session, test, probing, now, obstacle, marker.refusal)
        elif not probing.trouble and _is_forgotten(marker, probing, now):
            stall(session, test, probing, now, "quiet-ci" if marker.xfail else "starved")
        # Someone says that it is fixed and nothing can check, so CI itself will have to.
        has_tried = obstacle or not (probing.trial_id or is_urgent(test, probing))
        if probing.trouble and test.standing.closed and has_tried:
            apply_event(session, test, Event.STREAK_DONE, now, greens=streak.greens)


def _is_forgotten(marker: Marker, probing: Probing, now: datetime) -> bool:
    """Return whether `PATIENCE` passed with no probe or xfail result.

    `_miss` reports failed probes.
    """
    last = probing.heard_at if marker.xfail else probing.probed_at or probing.since
    return now - last > PATIENCE and not probing.trial_id


def _obstacle(marker: Marker, probing: Probing, test: Test, config: Config) -> str:
    if marker.refusal:
        return "cannot-lift"
    if not config.probes.minutes_per_day:
        return "no-budget"
    is_placed = test.record.jobs or probing.failing.platform or probing.failing.cases or marker.ours
    return "no-job" if marker.conditional and not is_placed else ""


def _is_due(test: Test, probing: Probing, now: datetime) -> bool:
    is_new_day = probing.probed_at is None or probing.probed_at.date() != now.date()
    return is_new_day or probing.again or is_urgent(test, probing)


def _shares(session: Session, repository: Repository, now: datetime) -> dict[int, float]:
    """Return the seconds of probing that each due test gets now, by test id."""
    config, probings = repository.config, probings_of(session, repository.id)
    # What a probe's set-up costs is known only when it ends, so the others wait for that.
    is_busy = any(probing.trial_id for _, probing in probings)
    turns = [
        Turn(
            test=test.id,
            last=probing.probed_at,
            urgent=is_urgent(test, probing),
            seconds=probing.pace and probing.pace * _batch(probing, config, now),
            setup=min(probing.setup, config.probes.minutes_per_day * 60 / 2),
        )
        for test, probing in probings
        if is_probed(test) and not probing.trial_id and _is_due(test, probing, now)
        if not streaks.is_done(probing.streak, config)
        if not _obstacle(session.get_one(Marker, test.id), probing, test, config)
        if not is_busy or is_urgent(test, probing)
    ]
    if not turns:
        return {}
    budget = config.probes.minutes_per_day * 60.0
    if not any(turn.urgent for turn in turns):
        budget = max(budget * (1 - KEPT_BACK), SHORTEST)
    left = budget - minutes_today(session, repository.id, now) * 60
    return share_out(turns, left, config.rerun.minutes * config.rerun.max_shards * 60)


def _batch(probing: Probing, config: Config, now: datetime) -> int:
    return streaks.next_batch(probing.streak, config, now.date())


def _order(
    session: Session,
    test: Test,
    probing: Probing,
    config: Config,
    code: Code,
    usual: Experiment,
    now: datetime,
) -> int:
    past = trials_of(session, test)
    key = f"probe:{test.id}:{len(past)}:{now:%Y-%m-%dT%H:%M}"
    if test.weakness and probing.streak.trigger is TriggerState.DUE:
        forced = replace(
            usual, runs=TRIGGER_RUNS, company=Company.ALONE, trigger=test.weakness.trigger
        )
        return order_probe(session, test, ForProbe(), key, code, forced, now).id
    # Running its whole file each time is costly, so a first probe, the scout, tries it alone.
    always_alone = framework_named(test.framework).runs_programs
    is_scout = not always_alone and not any(
        has_failed(trial)
        or (trial.answer and trial.answer.runs and _is_scout(trial) and not trial.fault)
        for trial in filter(is_plain, past)
    )
    runs = (
        streaks.greens_needed(probing.streak, config) if is_scout else _batch(probing, config, now)
    )
    plain = replace(usual, runs=runs, company=Company.ALONE if is_scout or always_alone else None)
    trial = order_probe(session, test, ForProbe(scout=is_scout), key, code, plain, now)
    owed_first = sorted(trial.request.replay, key=lambda seeds: seeds in probing.streak.passed)
    trial.request = replace(trial.request, replay=tuple(owed_first))
    return trial.id


def _is_scout(trial: Trial) -> bool:
    return trial.kind == ForProbe(scout=True)


def order_probe(
    session: Session,
    test: Test,
    kind: ForProbe | ForFix,
    key: str,
    code: Code,
    experiment: Experiment,
    now: datetime,
) -> Trial:
    """Order a probe of the case and platform that failed: a pass of any other does not count."""
    probing = live_probing(session, test)
    cases, platform = (probing.failing.cases, probing.failing.platform) if probing else ((), None)
    is_narrow = probing and session.get_one(Marker, test.id).conditional
    case = respelt(cases[0], test) if is_narrow and len(cases) == 1 else None
    trial = order_trial(session, test, kind, key, code, replace(experiment, case=case), now)
    if not (trial.labels or trial.on_jenkins) and platform in ("windows", "macos"):
        trial.labels = (f"{platform}-latest",)
    return trial


def ended_probes(snapshot: Snapshot) -> list[int]:
    return [trial.id for _, _, trial in _ended(snapshot.session, snapshot.probings)]


def read_probes(bot: Bot, repository: Repository) -> None:
    """Count the green runs, or the failure, of each probe that has ended."""
    now = bot.now()
    with bot.change(repository) as (session, repository):
        for test, probing, trial in _ended(session, probings_of(session, repository.id)):
            answer, probing.trial_id = trial.answer, None
            mark_stale(session, test)
            if trial.fault and not has_failed(trial):
                stall(session, test, probing, now, trial.fault, _fault_detail(trial), trial.url)
            elif answer and not answer.problem and (answer.runs or has_failed(trial)):
                _count(session, test, probing, trial, answer, repository.config, now)
            else:
                _miss(session, test, probing, trial, now)


def _ended(
    session: Session, probings: Sequence[tuple[Test, Probing]]
) -> list[tuple[Test, Probing, Trial]]:
    return [
        (test, probing, trial)
        for test, probing in probings
        if probing.trial_id
        and (trial := session.get(Trial, probing.trial_id))
        and trial.finished_at
    ]


def _fault_detail(trial: Trial) -> str:
    if trial.fault != "set-up" or not trial.answer:
        return trial.detail
    error = trial.answer.causes[0].message.partition("\n")[0]
    return f"{error} (it seems to lack {trial.detail})" if trial.detail else error


def _count(
    session: Session,
    test: Test,
    probing: Probing,
    trial: Trial,
    answer: Answer,
    config: Config,
    now: datetime,
) -> None:
    probing.setup = max(0, trial.seconds - answer.seconds)
    if trial.request.trigger:
        _count_trigger(session, test, probing, trial, answer, now)
    elif has_failed(trial):
        probing.pace = answer.seconds / answer.runs if answer.runs else probing.pace
        where = {"url": trial.url, "at": trial.commit}
        end_streak(
            session, test, probing, trial.ordered_at, now, answer.failed, answer.runs, **where
        )
    elif _is_scout(trial):
        probing.again = True
        heard(probing, now)
    else:
        probing.pace = answer.seconds / answer.runs
        probing.greens_a_day = answer.runs if answer.partial else None
        passed = [one.seeds for one in answer.replays if one.recorded]
        probing.streak = streaks.replayed(probing.streak, trial.request.replay, passed)
        greens = min(answer.runs, trial.request.runs)
        count_greens(session, test, probing, greens, trial.ordered_at.date(), config, now)


def _count_trigger(
    session: Session, test: Test, probing: Probing, trial: Trial, answer: Answer, now: datetime
) -> None:
    """Record the result of a probe that forced the test's known trigger.

    Forced runs say whether the known fault is still there, and nothing of the test's rate.
    """
    if answer.failed and answer.triggered:
        where: dict[str, Any] = {"url": trial.url, "at": trial.commit, "trigger": True}
        end_streak(session, test, probing, trial.ordered_at, now, **where)
        return
    is_proof = (
        answer.triggered and not answer.partial and test.weakness and test.weakness.matches_ci
    )
    state = TriggerState.CLEARED if is_proof else TriggerState.NONE
    probing.streak, probing.again = replace(probing.streak, trigger=state), True
    heard(probing, now)


def _miss(session: Session, test: Test, probing: Probing, trial: Trial, now: datetime) -> None:
    probing.misses, probing.pace = probing.misses + 1, None
    answer = trial.answer
    if trial.state == TrialState.NO_WORKFLOW:
        stall(session, test, probing, now, "no-workflow", trial.detail)
    elif trial.state in (TrialState.NO_COPY, TrialState.OLD_RUNNER):
        stall(session, test, probing, now, "no-answer", trial.detail)
    elif probing.misses >= MISSES:
        trouble = "no-answer" if answer is None else "cannot-run" if answer.problem else "too-slow"
        detail = (answer.detail if answer else trial.detail) or trial.state.replace("-", " ")
        stall(
            session, test, probing, now, trouble, "" if trouble == "too-slow" else detail, trial.url
        )
