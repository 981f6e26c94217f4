"""Start each ordered trial in CI once, poll it, and store its result."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlmodel import Session, col, select

from bot.ci.provider import CannotGoOn, Ended, Provider, Started
from bot.errors import BadInput, RetryLater
from bot.github.errors import REFUSALS
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.once import record_try, wait_for_last_try
from bot.jobs.schedules import QUARTER_HOUR
from bot.jobs.snapshot import Snapshot
from bot.jobs.standing import mark_stale
from bot.jobs.trials.answers import accepted, as_repeats, fault_of
from bot.jobs.trials.fixes import offer_fix
from bot.jobs.trials.plan import has_failed, is_plain
from bot.lifecycle.streaks import TriggerState
from bot.model.diagnoses import Diagnosed
from bot.model.redaction import redact
from bot.model.runs import Trust
from bot.model.trials import Answer, Problem, TrialState
from bot.store.posts import lasting_nonce
from bot.store.runs import add_repeats
from bot.store.skips import live_probing
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.trials import open_trials

log = logging.getLogger(__name__)

GRACE = timedelta(hours=3)  # for a free machine and the project's set-up
LISTING_LAG = 120  # seconds after which a dispatch that is not listed counts as lost
MOST_TRIES = 3
POLL = 60  # seconds


def unfinished_trials(snapshot: Snapshot) -> list[int]:
    return [trial.id for trial in open_trials(snapshot.session, snapshot.repository.id)]


def queue_trials(bot: Bot, repository: Repository) -> None:
    """Queue each new trial. Look at the others every quarter hour, in case of a lost event."""
    with bot.db.read() as session:
        trials = open_trials(session, repository.id)
    for trial in trials:
        once = f"trial:{trial.request.nonce}:{(bot.now() - trial.ordered_at) // QUARTER_HOUR}"
        bot.enqueue(catalog.update_trial(trial=trial.id), repository, id=once)


def collect_trials(bot: Bot, repository: Repository, run: int) -> None:
    with bot.db.read() as session:
        trials = open_trials(session, repository.id)
    for trial in trials:
        if trial.run in (run, None):
            bot.enqueue(catalog.update_trial(trial=trial.id), repository)


def advance(bot: Bot, repository: Repository, trial: Trial) -> None:
    """Start the trial, or check on it and store how it has ended."""
    waited = bot.now() - (trial.sent_at or trial.ordered_at)
    overdue = waited > timedelta(seconds=trial.request.seconds) + GRACE
    try:
        ci = bot.ci(repository, "jenkins" if trial.on_jenkins else "actions")
        ended = _look(bot, repository, trial, ci, overdue)
    except CannotGoOn as error:
        _finish(bot, repository, trial, error.state, problems=[str(error)])
    except (BadInput, *REFUSALS) as error:
        state = TrialState.UNANSWERED if trial.state == TrialState.RUNNING else TrialState.REFUSED
        _finish(bot, repository, trial, state, problems=[str(error)])
    except RetryLater as error:
        if waited < timedelta(seconds=trial.request.seconds) + 2 * GRACE:
            raise
        _finish(bot, repository, trial, TrialState.TIMED_OUT, problems=[str(error)])
    else:
        if ended is None:
            return
        answer, problems = accepted(trial.request, ended.answers)
        unanswered = TrialState.TIMED_OUT if ended.given_up else TrialState.UNANSWERED
        state = TrialState.CANCELLED if ended.cancelled else unanswered
        if answer and not (ended.cancelled and _is_empty(answer)):
            state = TrialState.ANSWERED
        fault, problems = "", problems + ended.problems
        if answer and _is_from_an_old_runner(answer):
            state = TrialState.OLD_RUNNER
            problems = ["the runner is too old; run `flakybot init --update`"]
        if (
            not trial.request.verify
            and answer
            and state is TrialState.ANSWERED
            and not answer.problem
        ):
            fault, detail = fault_of(bot, repository, trial, answer, ended.machine)
            problems = [detail] if fault else problems
        _finish(bot, repository, trial, state, answer, ended.seconds, problems, fault)


def _is_empty(answer: Answer) -> bool:
    return answer.partial and not (answer.runs or answer.replays or answer.problem)


def _look(
    bot: Bot, repository: Repository, trial: Trial, ci: Provider, overdue: bool
) -> Ended | None:
    if bot.polls and trial.state == TrialState.ORDERED:
        _derive_nonce(bot, repository, trial)
    may_have_run = bot.polls or trial.state != TrialState.ORDERED
    if may_have_run and not trial.url and (found := ci.find_trial(trial)):
        _note_start(bot, repository, trial, found)
    if trial.state != TrialState.RUNNING:
        _note_start(bot, repository, trial, _dispatch(bot, repository, trial, ci))
    elif trial.run and (ended := ci.end_of_trial(trial, trial.run, give_up=overdue)):
        return ended
    elif overdue:
        raise CannotGoOn(TrialState.TIMED_OUT, "its run never appeared")
    is_new = bot.now() - (trial.sent_at or trial.ordered_at) < QUARTER_HOUR
    if not ci.announces_trials or (is_new and not trial.url):
        _poll(bot, repository, trial)
    return None


def _derive_nonce(bot: Bot, repository: Repository, trial: Trial) -> None:
    """Give a trial the nonce that a killed `sync` gave the same order, so that its run is found.

    The nonce of the test's previous trial goes into it, so no two trials share a run.
    """
    earlier = select(Trial).filter_by(repository_id=repository.id, test_id=trial.test_id)
    earlier = earlier.where(Trial.id < trial.id).order_by(col(Trial.id).desc())
    with bot.change(repository) as (session, _):
        previous = session.exec(earlier.limit(1)).first()
        order = replace(trial.request, nonce=previous.request.nonce if previous else "")
        nonce = lasting_nonce(repository.id, repr((order, trial.job)))
        trial.request = session.get_one(Trial, trial.id).request = replace(order, nonce=nonce)


def _poll(bot: Bot, repository: Repository, trial: Trial) -> None:
    """Queue the next look at the trial. Its id holds the time, so all waiters share one task."""
    turn, past = divmod(bot.now().timestamp(), POLL)
    key = f"update_trial:{trial.id}:{turn:.0f}"
    bot.enqueue(catalog.update_trial(trial=trial.id), repository, id=key, delay=POLL - past + 1)


def _dispatch(bot: Bot, repository: Repository, trial: Trial, ci: Provider) -> Started:
    if repository.config.dry_run:
        log.info("dry run: would start a %s trial of %s", trial.purpose, trial.request.test)
        raise CannotGoOn(TrialState.REFUSED, "dry_run is on")
    wait_for_last_try(bot, trial, at_least=LISTING_LAG)
    if trial.tries >= MOST_TRIES:
        raise CannotGoOn(TrialState.REFUSED, f"{MOST_TRIES} tries to start it all failed")
    record = partial(record_try, bot, repository, trial, "state", state=TrialState.SENT)
    return ci.start_trial(trial, record)


def _note_start(bot: Bot, repository: Repository, trial: Trial, started: Started) -> None:
    with bot.change(repository) as (session, _):
        row = session.get_one(Trial, trial.id)
        if row.finished_at is None:
            row.state, row.queue_item = TrialState.RUNNING, row.queue_item or started.queue_item
            if row.run in (None, started.run):
                row.run, row.url = started.run, row.url or started.url
    trial.state, trial.run, trial.url = TrialState.RUNNING, row.run, row.url


def _finish(
    bot: Bot,
    repository: Repository,
    trial: Trial,
    state: TrialState,
    answer: Answer | None = None,
    seconds: float = 0,
    problems: Sequence[str] = (),
    fault: str = "",
) -> None:
    with bot.change(repository) as (session, repository):
        row = session.get_one(Trial, trial.id)
        if row.finished_at:
            return
        row.state, row.finished_at, row.fault = state, bot.now(), fault
        row.seconds = max(seconds, answer.seconds if answer else 0)
        row.detail = redact("; ".join(dict.fromkeys(problems)))[:1000]
        row.answer = answer if state is TrialState.ANSWERED else None
        if row.test_id is None:
            return
        test = session.get_one(Test, row.test_id)
        if row.answer and row.answer.explanation and row.trust is Trust.DEFAULT:
            _keep_diagnosis(session, test, Diagnosed(row.answer.explanation, row.commit, row.url))
        elif (
            row.answer
            and not row.answer.problem
            and is_plain(row)
            and (not fault or has_failed(row))
        ):
            add_repeats(session, repository, as_repeats(row, row.answer, test, bot.now()))
            mark_stale(session, test)
        if row.request.fix:
            offer_fix(session, repository, test, row, bot.now())


def _is_from_an_old_runner(answer: Answer) -> bool:
    """Today's says where it ran, unless it was killed, and gives only causes that it can prove."""
    has_causes = answer.explanation or any(test.weakness for test in answer.verified)
    says_nowhere = answer.ran_in is None and answer.problem is not Problem.ERROR
    return says_nowhere or bool(has_causes and not answer.controlled)


def _keep_diagnosis(session: Session, test: Test, diagnosed: Diagnosed) -> None:
    """Store a diagnosis, unless it found nothing and a cause is already known.

    Once a cause is found, a skipped test must pass under its trigger.
    """
    if diagnosed.explanation.found or not test.weakness:
        test.diagnosed = diagnosed
        mark_stale(session, test)
    if diagnosed.explanation.found and (probing := live_probing(session, test)):
        probing.streak = replace(probing.streak, trigger=TriggerState.DUE)
