"""Count a skipped test's streak of green runs. Call these inside `Bot.change`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from sqlmodel import Session

from bot.config.repository import Config
from bot.jobs.skips.scope import common_to, covers, is_among
from bot.jobs.standing import add_to_timeline, apply_event, mark_stale
from bot.lifecycle import streaks
from bot.lifecycle.streaks import TriggerState
from bot.model.names import key_of
from bot.model.results import Outcome, Report, Result
from bot.model.runs import Run, Trust
from bot.model.standing import Event, State
from bot.model.verdicts import Role, Sighting
from bot.store.skips import live_probing, xfailed_tests
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import Marker, Probing
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.trials import stored_failures
from bot.triage.dots import Dots, counts_passes
from bot.triage.records import began

StandsFor = Callable[[str, Collection[str]], bool]  # as `History.stands_for`


def sync_streak(session: Session, test: Test, now: datetime) -> None:
    """Start a streak when the test becomes skipped, and mark it over when it no longer is."""
    last = session.get(Probing, test.id)
    if not test.standing.marked:
        if last:
            last.over = True
    elif last is None or last.over:
        record, number = test.record, last.streak.number + 1 if last else 1
        failures = [
            (stored.run.origin, stored.failure)
            for stored in stored_failures(session, test)
            if stored.run.origin.trust != Trust.FORK
            and (stored.failure.signature in record.signatures or not record.signatures)
        ]
        trigger = TriggerState.DUE if test.weakness else TriggerState.NONE
        if last:
            session.delete(last)
            session.flush()
        session.add(
            Probing(
                test_id=test.id,
                repository_id=test.repository_id,
                since=now,
                heard_at=now,
                failing=common_to(test, failures),
                streak=replace(streaks.begun(number, *record.while_flaking), trigger=trigger),
            )
        )
        mark_stale(session, test)


def count_greens(
    session: Session,
    test: Test,
    probing: Probing,
    greens: int,
    day: date,
    config: Config,
    now: datetime,
) -> None:
    probing.streak = streaks.extended(probing.streak, greens, day)
    heard(probing, now)
    finish_if_done(session, test, probing, config, now)


def finish_if_done(
    session: Session, test: Test, probing: Probing, config: Config, now: datetime
) -> None:
    if streaks.is_done(probing.streak, config):
        apply_event(session, test, Event.STREAK_DONE, now, greens=probing.streak.greens)


def end_streak(
    session: Session,
    test: Test,
    probing: Probing,
    started: datetime,
    now: datetime,
    failed: int = 0,
    runs: int = 0,
    **details: Any,
) -> None:
    """Reset the streak after a failure, and record the failure.

    `failed` and `runs` count fresh runs. A run that started before a fix does not refute the fix.
    """
    cutoff = test.standing.cutoff
    is_news = bool(cutoff and cutoff > (probing.failed_at or probing.since))
    details |= {"failed": failed, "runs": runs, "greens": probing.streak.greens}
    details["refutes"] = is_news or test.standing.closed
    probing.streak = streaks.ended(probing.streak, failed, runs)
    heard(probing, now)
    mark_stale(session, test)
    if cutoff and started < cutoff:
        return
    probing.failed_at, probing.failed_url = now, details.get("url", "")
    if not apply_event(session, test, Event.PROBE_FAILED, now, **details):
        add_to_timeline(session, test, Event.PROBE_FAILED, now, **details)


def heard(probing: Probing, now: datetime) -> None:
    """Record that a result came in, and clear the probes' misses and trouble."""
    probing.heard_at, probing.misses, probing.trouble = now, 0, ""


def stall(
    session: Session,
    test: Test,
    probing: Probing,
    now: datetime,
    trouble: str,
    detail: str = "",
    url: str = "",
) -> None:
    """Record why probes give no green runs, for the issue's text and for one comment."""
    if trouble != probing.trouble:
        add_to_timeline(session, test, "stalled", now, trouble=trouble, detail=detail, url=url)
    probing.trouble, probing.detail, probing.trouble_url = trouble, detail, url


def count_xfails(
    session: Session,
    repository: Repository,
    run: Run,
    report: Report,
    stands_for: StandsFor,
    now: datetime,
) -> None:
    """Count an ordinary CI run as a probe of the xfailed tests. Call it once for each new run."""
    origin = run.origin
    if origin.trust == Trust.FORK or origin.cancelled:
        return
    for test, probing in xfailed_tests(session, repository.id):
        if began(origin) < probing.since or not stands_for(
            origin.job, test.record.jobs or [origin.job]
        ):
            continue
        keys, cases = {test.key, key_of(test.name)}, probing.failing.cases
        own = [result for result in report.results if key_of(result.test) in keys]
        if not own and counts_passes(run):
            own = _from_dots(session, test, probing, run, now)
        # A plain failure off the default branch is of code from before the marker.
        if any(
            (result.outcome is Outcome.SKIPPED and result.message.startswith("xfail"))
            or (result.outcome is Outcome.FAILED and origin.trust == Trust.DEFAULT)
            for result in own
            if not cases or is_among(result.test, cases, test)
        ):
            where = {"url": origin.url, "at": origin.commit}
            end_streak(session, test, probing, began(origin), now, 1, 1, **where)
            continue
        passed = [result.test for result in own if result.outcome is Outcome.PASSED]
        is_clean = passed and all(result.outcome is not Outcome.FAILED for result in own)
        if is_clean and all(is_among(case, passed, test) for case in cases):
            # A green run makes no write, so the issue shows this with its daily update.
            count_greens(session, test, probing, 1, now.date(), repository.config, now)


def _from_dots(
    session: Session, test: Test, probing: Probing, run: Run, now: datetime
) -> list[Result]:
    """Infer an xfailed test's results from pytest's progress marks: X passed, x failed."""
    dots = Dots.of(run)
    file = dots.file_of(key_of(test.name))
    marks, cases = set(dots.marks_of(file)), probing.failing.cases or (test.name,)
    if "X" in marks and marks.isdisjoint("xsFE"):
        return [Result(case, Outcome.PASSED) for case in cases]
    if dots.marks_of(file).replace(".", "") == "x" and run.origin.trust == Trust.DEFAULT:
        return [Result(cases[0], Outcome.SKIPPED, "xfail")]
    # Other tests may have printed those. Without an x or X, this code is from before the marker.
    if (not dots.files or marks & {"x", "X"}) and not probing.streak.greens:
        stall(session, test, probing, now, "only-dots")
    return []


def act_on_flakes(session: Session, test: Test, flakes: Sequence[Sighting], now: datetime) -> None:
    """Recheck a deleted test that flaked; end a streak on a flake in a rerun or despite a skip."""
    marker = session.get(Marker, test.id) if test.state == State.GONE else None
    on_default = [seen for seen in flakes if seen.origin.trust == Trust.DEFAULT]
    if marker and any(began(seen.origin) > marker.looked_at for seen in on_default):
        marker.commit = ""
    if not (test.standing.marked and (probing := live_probing(session, test))):
        return
    marker = session.get_one(Marker, test.id)
    for flake in on_default:
        origin = flake.origin
        if began(origin) <= probing.since:
            continue
        if flake.role == Role.RERUN:
            trial = session.get(Trial, int(origin.run))
            is_new = origin.finished_at > (probing.failed_at or probing.since)
            cutoff = test.standing.cutoff or probing.since
            if is_new and trial and trial.purpose != "probe" and trial.ordered_at >= cutoff:
                end_streak(session, test, probing, trial.ordered_at, now, url=origin.url)
        elif not marker.widening and _slipped_past(marker, test, flake):
            marker.widening = "due"
            end_streak(session, test, probing, began(origin), now, url=origin.url)


def _slipped_past(marker: Marker, test: Test, flake: Sighting) -> bool:
    if marker.xfail and flake.failure.died:
        return True
    reach = marker.reach if marker.ours else None
    return marker.conditional and not (reach and covers(reach, test, flake.origin, flake.failure))
