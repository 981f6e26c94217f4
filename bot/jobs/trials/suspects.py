"""Rerun suspected flaky tests: alone, then in CI's order, then bisecting for a polluter.

A newly flaky test gets the same and then a diagnosis, so that its issue can say why. For a pytest
test, that trial also tries the rules that write a fix. All this happens once, and once more each
time that the test fails again after a fix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session

from bot.config.repository import Config
from bot.jobs.context import Bot
from bot.jobs.schedules import DAY
from bot.jobs.snapshot import Snapshot
from bot.jobs.trials.plan import Code, Experiment, has_failed, order_trial
from bot.lifecycle.machine import wants_open_issue
from bot.model.frameworks import framework_named, is_named
from bot.model.runs import Trust
from bot.model.standing import State
from bot.model.trials import Company, Mode
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tables.trials import ForSuspect, Trial
from bot.store.tests import tests_in
from bot.store.trials import last_ended, minutes_today, stored_failures, trials_of, where_it_runs

PURPOSE = ForSuspect.purpose
SHARE = 0.25  # of the day's minutes; the rest is for probes
MOST_MINUTES = 10  # for one trial
FEWEST_MINUTES = 3
RUNS = {Company.ALONE: 300, Company.ORDER: 10}
TOO_NEW = timedelta(minutes=10)
STILL_NEW = timedelta(days=14)
NOT_AGAIN_FOR = timedelta(days=30)  # even if it is cleared and suspected again meanwhile
AGAIN_AFTER = timedelta(days=7)  # for a stored cause that could not be confirmed
MOST_UNANSWERED = 2
DIAGNOSED = (State.FLAKY, State.DISABLING, State.DISABLED)
STATES = (State.SUSPECT, *DIAGNOSED)


@dataclass(frozen=True)
class NextTrial:
    test: Test
    mode: Mode
    company: Company
    after: Trial | None  # the trial whose commit and job to reuse, so that results compare
    number: int
    diagnose: bool = False


def recent_suspects(snapshot: Snapshot) -> object:
    if snapshot.config.dry_run or not snapshot.config.probes.suspects:
        return None
    tests = _recent(snapshot.tests(STATES), snapshot.now)
    last = last_ended(snapshot.session, snapshot.repository.id) if tests else None
    return tests and ([(test.id, test.state) for test in tests], last and last.id)


def _recent(tests: Sequence[Test], now: datetime) -> list[Test]:
    """Return the tests that are new, and those whose stored cause must be found again."""
    return [
        test
        for test in tests
        if now - (test.standing.since or now) <= STILL_NEW or _awaits_confirmation(test)
    ]


def _awaits_confirmation(test: Test) -> bool:
    return test.state in DIAGNOSED and test.diagnosed is not None and not test.diagnosed.confirmed


def rerun_suspects(bot: Bot, repository: Repository) -> None:
    """Order each suspect's next trial, within the day's budget."""
    now = bot.now()
    with bot.db.read() as session:
        steps = _steps_due(session, repository, now)
        if (
            not steps
            or not minutes_left(session, repository, now)
            or _last_trial_went_unanswered(session, repository, now)
        ):
            return
    if not bot.ci(repository).can_run_trials():
        return
    if (head := bot.repo(repository).git.head(repository.default_branch)) is None:
        return
    for step in steps:
        with bot.change(repository) as (session, repository):
            if not (minutes := minutes_left(session, repository, now)):
                return
            fix = step.diagnose and _may_be_fixed(step.test, repository.config)
            experiment = Experiment(
                mode=step.mode,
                runs=1 if step.diagnose else RUNS[step.company],
                company=step.company,
                job=step.after.job if step.after else None,
                diagnose=step.diagnose,
                fix=fix,
                minutes=minutes,
            )
            key = f"{PURPOSE}:{step.test.id}:{step.number}"
            code = Code(step.after.commit if step.after and not fix else head)
            order_trial(session, step.test, ForSuspect(), key, code, experiment, now)


def minutes_left(session: Session, repository: Repository, now: datetime) -> float:
    """Return the minutes that the next trial may take; 0 if too few are left to learn anything."""
    budget = repository.config.probes.minutes_per_day
    left = min(
        budget * SHARE - minutes_today(session, repository.id, now, [PURPOSE]),
        budget - minutes_today(session, repository.id, now),
    )
    return min(left, MOST_MINUTES) if left >= FEWEST_MINUTES else 0


def _last_trial_went_unanswered(session: Session, repository: Repository, now: datetime) -> bool:
    """Return whether the last trial recently ended with no answer, as the next likely would."""
    last = last_ended(session, repository.id)
    return bool(last and last.finished_at and not last.answer and now - last.finished_at < DAY / 2)


def _steps_due(session: Session, repository: Repository, now: datetime) -> list[NextTrial]:
    """Return the trials to order: for tests already begun, then suspects, then the newest."""
    tests = _recent(tests_in(session, repository.id, STATES), now)
    tests = [test for test in tests if _has_waited(session, test, now)]
    tests.sort(key=lambda test: (test.state != State.SUSPECT, now - (test.standing.since or now)))
    config = repository.config
    steps = filter(None, (_next_step(session, test, config, now) for test in tests))
    runnable = (due for due in steps if due.after or _can_run(session, due.test, config))
    return sorted(runnable, key=lambda step: step.after is None)


def _has_waited(session: Session, test: Test, now: datetime) -> bool:
    """Return whether a retry in CI has had its chance, or the test's trials have begun anyway."""
    is_new = now - (test.standing.since or now) < TOO_NEW
    return not is_new or bool(_since_its_fix(test, trials_of(session, test, PURPOSE)))


def _since_its_fix(test: Test, trials: Sequence[Trial]) -> list[Trial]:
    """Leave out the trials from before a fix after which the test has failed again."""
    fixed_at = test.record.fixed_at
    return [trial for trial in trials if not fixed_at or trial.ordered_at >= fixed_at]


def _may_be_fixed(test: Test, config: Config) -> bool:
    """Return whether the bot tries its rules unasked. A held test has no issue to fix."""
    is_due = config.fix.auto and wants_open_issue(test.standing) and not test.standing.offer
    return is_due and test.framework == "pytest"


def _next_step(session: Session, test: Test, config: Config, now: datetime) -> NextTrial | None:
    trials = trials_of(session, test)
    past = [trial for trial in trials if trial.purpose == PURPOSE]
    if _awaits_confirmation(test):
        # Any answer with a diagnosis ends this, so only attempts that failed need holding back.
        tries = (trial for trial in past if not (trial.answer and trial.answer.explanation))
        has_tried = any(
            tried.request.diagnose and now - tried.ordered_at < AGAIN_AFTER for tried in tries
        )
        again = NextTrial(test, Mode.RERUN, Company.ALONE, None, len(past), diagnose=True)
        return None if has_tried else again
    since, trials = test.standing.since, _since_its_fix(test, trials)
    own = _since_its_fix(test, past)
    recent = [trial for trial in own if since is None or trial.ordered_at > since - NOT_AGAIN_FOR]
    answered = [trial for trial in recent if trial.answer]
    is_waiting = any(trial.finished_at is None for trial in past)
    if is_waiting or len(recent) - len(answered) >= MOST_UNANSWERED:
        return None
    if test.weakness and _may_be_fixed(test, config) and not any(t.request.fix for t in trials):
        return NextTrial(test, Mode.RERUN, Company.ALONE, None, len(past), diagnose=True)
    last = answered[-1] if answered else None
    if last and (last.fault or last.request.diagnose or (last.answer and last.answer.problem)):
        return None
    if test.state != State.DISABLED and (rerun := _next_rerun(last)):
        return NextTrial(test, *rerun, last, len(past))
    is_new = test.state in DIAGNOSED and test.standing.flaky and not _is_diagnosed(test, trials)
    if is_new and not any(trial.request.diagnose and trial.answer for trial in own):
        return NextTrial(test, Mode.RERUN, Company.ALONE, last, len(past), diagnose=True)
    return None


def _is_diagnosed(test: Test, since_its_fix: Sequence[Trial]) -> bool:
    """A diagnosis from before a fix does not count, since the fix may have cured that cause."""
    answers = (trial.answer for trial in since_its_fix if trial.trust is Trust.DEFAULT)
    is_fresh = not test.record.fixed_at or any(one and one.explanation for one in answers)
    return test.diagnosed is not None and is_fresh


def _next_rerun(last: Trial | None) -> tuple[Mode, Company] | None:
    if last is None:
        return Mode.RERUN, Company.ALONE
    if last.request.company is Company.ALONE:
        return None if has_failed(last) else (Mode.RERUN, Company.ORDER)
    is_polluted = last.request.mode is Mode.RERUN and has_failed(last)
    return (Mode.BISECT, Company.ORDER) if is_polluted else None


def _can_run(session: Session, test: Test, config: Config) -> bool:
    """Return whether a trial can run the test: not if only a fork has it, or it has no driver."""
    has_no_driver = is_named(test.framework) and not framework_named(test.framework).driver
    if has_no_driver and not config.rerun.command:
        return False
    trusts = {stored.run.origin.trust for stored in stored_failures(session, test)}
    return Trust.DEFAULT in trusts or bool(where_it_runs(session, test))
