"""Catch up after downtime. GitHub never sends a failed delivery again by itself."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy.exc import IntegrityError

from bot.ci.actions.runs import ended_attempts
from bot.errors import RetryLater
from bot.github.actions_values import WorkflowRun
from bot.github.app_values import Delivery
from bot.github.errors import REFUSALS, NotFound, Rejected
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.schedules import DAY
from bot.store.recovery import attempts_read, forget_deliveries, unsettled_deliveries
from bot.store.tables.deliveries import DeliveryLog, MissedDelivery
from bot.store.tables.repositories import Repository
from bot.store.tables.survey import Backfill

log = logging.getLogger(__name__)

REDELIVERABLE = 3 * DAY
LOG_LAG = timedelta(minutes=10)  # of GitHub's log, or of our clock
REFUSED = (400, 413)  # the same body would get the same answer
MOST_TRIES = 10
FIRST_WAIT = timedelta(minutes=10)  # doubles with each try
BATCH = 50  # a minute: GitHub limits the rate of POSTs

RETRYABLE = 30 * DAY
MOST_RUNS = 5000


def recover_deliveries(bot: Bot, restarted: bool = False) -> None:
    """Have failed deliveries resent. A restart skips the back-off: downtime likely caused them."""
    if not bot.settings.registered:
        return
    _read_log(bot)
    now = bot.now()
    with bot.db.read() as session:
        missed = unsettled_deliveries(session, now - REDELIVERABLE)
    due = [
        delivery
        for delivery in missed
        if delivery.tries < MOST_TRIES and (restarted or _is_due(delivery, now))
    ]
    for delivery in sorted(due, key=lambda delivery: delivery.tries)[:BATCH]:
        _redeliver(bot, delivery)
    if len(due) > BATCH:
        # The id is made from the time, so that a backlog has one such job however many find it.
        key = f"recover_deliveries:more:{now:%Y-%m-%dT%H:%M}"
        bot.enqueue(catalog.recover_deliveries(), id=key, delay=60)


def _read_log(bot: Bot) -> None:
    """Store failures from GitHub's delivery log. Read each span twice: a cut list looks whole."""
    began, app_id = bot.now(), bot.settings.app_id or 0
    oldest = began - REDELIVERABLE
    with bot.db.read() as session:
        mark = session.get(DeliveryLog, app_id)
    since = max(oldest, min(mark.read_twice_at, began) - LOG_LAG) if mark else oldest
    try:
        attempts = bot.github.deliveries(since)
    except NotFound:  # the App has no webhook
        return
    try:
        with bot.db.write() as session:
            forget_deliveries(session, oldest)
            known = {delivery.guid: delivery for delivery in unsettled_deliveries(session, oldest)}
            for delivery in _first_failures(attempts):
                if delivery.guid not in known and not session.get(MissedDelivery, delivery.guid):
                    row = MissedDelivery(
                        guid=delivery.guid, delivery_id=delivery.id, at=delivery.delivered_at
                    )
                    session.add(known.setdefault(delivery.guid, row))
            for guid in known.keys() & {
                delivery.guid for delivery in attempts if _is_final(delivery)
            }:
                known[guid].settled = True
            before = mark.read_at if mark else oldest
            session.merge(DeliveryLog(app_id=app_id, read_at=began, read_twice_at=before))
    except IntegrityError:
        raise RetryLater("another worker is reading the delivery log") from None


def _first_failures(attempts: Sequence[Delivery]) -> list[Delivery]:
    """The failed deliveries, without redeliveries: each of those would cause yet another."""
    return [attempt for attempt in attempts if not attempt.redelivery and not _is_final(attempt)]


def _is_final(attempt: Delivery) -> bool:
    return attempt.succeeded or attempt.status_code in REFUSED


def _is_due(missed: MissedDelivery, now: datetime) -> bool:
    return missed.asked_at is None or now - missed.asked_at >= FIRST_WAIT * (1 << missed.tries) / 2


def _redeliver(bot: Bot, missed: MissedDelivery) -> None:
    """Ask GitHub to resend a delivery. Twice is harmless: the queue drops duplicates."""
    log.info("Asking GitHub for the missed delivery %s", missed.guid)
    with suppress(NotFound, Rejected):  # it has left the log
        bot.github.redeliver(missed.delivery_id)
    with bot.db.write() as session:
        if row := session.get(MissedDelivery, missed.guid):
            row.tries, row.asked_at = missed.tries + 1, bot.now()


def recover_runs(bot: Bot, repository: Repository) -> None:
    """Queue the workflow runs whose delivery never came."""
    queue_unread_runs(bot, repository)


def queue_unread_runs(
    bot: Bot, repository: Repository, all_retryable: bool = False
) -> list[WorkflowRun]:
    """List the recent runs, queue the unread attempts, and return the list.

    Runs from before the installation are left to the backfill.
    """
    began = bot.now()
    with bot.db.read() as session:
        backfill = session.get(Backfill, repository.id)
    start = max(repository.enrolled_at, backfill.began_at) if backfill else repository.enrolled_at
    last = min(repository.runs_read_at or start, began)
    # Runs are listed by when they were created, so a re-run hides among the old ones. That takes
    # a long listing, which is made only once the deliveries may be gone.
    all_retryable |= began - last > REDELIVERABLE - DAY
    since = began - RETRYABLE if all_retryable else last - DAY
    try:
        runs = bot.repo(repository).actions.runs(since, limit=MOST_RUNS)
    except REFUSALS as error:  # the next look starts from the same time
        log.warning("The runs of %s cannot be listed: %s", repository.full_name, error)
        return []
    if any(run.repo_id != repository.id for run in runs):
        return []  # another repository has taken the name
    ended = [(run, attempt) for run in runs for attempt in _attempts_since(run, start)]
    with bot.db.read() as session:
        read = attempts_read(session, repository.id, {run.id for run, _ in ended})
    missed = [(run, attempt) for run, attempt in ended if (run.id, attempt) not in read]
    for run, attempt in sorted(missed, key=lambda pair: (pair[0].id, pair[1])):
        queue_attempt(bot, repository, run.id, attempt, run.event)
    with bot.change(repository) as (_, repository):
        repository.runs_read_at = began
    return runs


def queue_attempt(bot: Bot, repository: Repository, run: int, attempt: int, event: str) -> None:
    task = catalog.read_workflow_run(run=run, attempt=attempt, event=event)
    bot.enqueue(task, repository, id=f"recovered:{repository.id}:{run}:{attempt}")


def _attempts_since(run: WorkflowRun, start: datetime) -> range:
    """The attempts of `run` that ended after `start`, and have something to read."""
    if run.started_at < start and run.updated_at <= start:
        return range(0)
    return ended_attempts(run)[0 if run.created_at >= start else run.attempt - 1 :]
