"""Render an issue's title, labels and body from plain values, for the server and `scan`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from bot.config.repository import Config
from bot.jobs.issues.reproducing import diagnose_command, reproduction
from bot.jobs.issues.subject import Subject
from bot.lifecycle.current_episode import best_example, failures_at_hand, seeds_of
from bot.lifecycle.decide import passes_since, why_no_passes
from bot.lifecycle.evidence import matches, quiet_since, wait_for
from bot.lifecycle.machine import SKIPPED, wants_open_issue
from bot.lifecycle.rare_flakes import earlier_alike
from bot.lifecycle.when_to_skip import may_skip, why_harmless
from bot.model.frameworks import framework_named
from bot.model.names import short_name, without_case
from bot.model.results import Kind
from bot.model.runs import Trust
from bot.model.standing import State
from bot.model.verdicts import Incident, Role, Sighting
from bot.templates import render, say
from bot.templates.markdown import Markdown, inert
from bot.triage.diagnosis import diagnose
from bot.triage.error_text import error_with_place
from bot.triage.history import History

ROWS = 10
TITLE_LIMIT = 200
MOST_OTHER_ERRORS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class IssueLinks:
    """What an issue can point to. Offline, none of it is known."""

    repo_url: str = ""
    branch: str = ""
    page_url: str = ""
    owners: Sequence[str] = ()
    earlier: int | None = None  # the number of the issue that this one follows
    earlier_is_deleted: bool = False


def title_of(kind: str, tests: Sequence[Subject], ambiguous: bool = False) -> str:
    name = tests[0].name if ambiguous else short_name(tests[0].name)
    if framework_named(tests[0].framework).needs_suite_in_title:
        name = tests[0].name.replace("::", ".")
    name = inert(" ".join(name.split()))
    name = name if len(name) <= TITLE_LIMIT else "…" + name[1 - TITLE_LIMIT :]
    others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
    return f"{kind.capitalize()} test: {name}{others}"


def labels_of(kind: str, tests: Sequence[Subject], config: Config) -> list[str]:
    labels = list(config.labels if kind == "flaky" else config.broken_labels)
    if any(test.standing.state == State.BROKEN for test in tests):
        labels += config.broken_labels
    if any(test.standing.marked for test in tests):
        labels.append(config.disabled_label)
    if config.kind_labels:
        labels += [f"failure: {name}" for name in tests[0].record.kinds if name != Kind.ERROR]
    return labels


def evidence_of(
    history: History, tests: Sequence[Subject], links: IssueLinks, now: datetime
) -> Markdown | None:
    """Render the issue's evidence section. None if the history has nothing new."""
    lead, episode = tests[0], tests[0].record.episode
    at_hand = failures_at_hand(history, lead.key, lead.standing, episode, now)
    if at_hand.breakage is None and (
        lead.standing.state == State.BROKEN or not lead.standing.flaky
    ):
        return None  # keep the text written during the breakage, which says more
    if not (episode and (sightings := at_hand.sightings)):
        return None
    shown = best_example(at_hand.recent)
    # A run is one row, however many of the test's cases failed in it.
    runs = list({sighting.origin.identity: sighting for sighting in sightings}.values())
    repeats = (batch for batch in history.repeats_of(lead.key) if batch.trust == Trust.DEFAULT)
    return render(
        "evidence",
        tests=tests,
        links=links,
        breakage=at_hand.breakage,
        since=at_hand.since if at_hand.since == at_hand.start else None,
        jobs=[job for job, _ in Counter(run.origin.job for run in runs).most_common()],
        same_commit=all(_has_passed_too(history, s) for s in sightings if s.role == Role.RETRIED),
        repeats=[batch for batch in repeats if batch.finished_at >= at_hand.start],
        shown=shown,
        error=error_with_place(shown.failure),
        earlier=earlier_alike(lead.record, sightings),
        steps=reproduction(lead, shown.failure, seeds_of(history, shown), shown.origin),
        diagnose=diagnose_command(lead.name, lead.framework, lead.record.package),
        other_errors=[error for error in episode.errors[1:] if error.line][:MOST_OTHER_ERRORS],
        diagnosis=diagnose(history, at_hand.verdict, at_hand.start),
        rows=[(run, seeds_of(history, run)) for run in reversed(runs[-ROWS:])],
        has_more=len(runs) > ROWS,
    )


def _has_passed_too(history: History, sighting: Sighting) -> bool:
    """Return whether the test also passed on this very commit, not only on the same tree."""
    failed = history.index.records[sighting.origin.identity]
    others = history.index.commit[sighting.origin.commit]
    return any(other.passed(sighting.failure.test, failed) for other in others)


def outlook_of(history: History, test: Subject, config: Config) -> dict[str, Any]:
    """Return the values that templates/next.md needs. The server adds to `back`."""
    standing, record = test.standing, test.record
    days, needed = wait_for(standing, record, config.fixed)[0]
    running = standing.state not in SKIPPED
    return {
        "test": test,
        "state": standing.state,
        "back": {},
        "days": days,
        "needed": needed,
        "passes": passes_since(history, test.key, standing, record) if running else 0,
        "no_passes": why_no_passes(history, test.key) if running else "",
        "harmless": why_harmless(history.judge(test.key, standing.cutoff).flakes, config),
        "since": quiet_since(standing, record),
        "is_held": standing.held or bool(standing.deleted_at and running),
        "listed": matches(test.name, config.ignore),
        "may_skip": may_skip(test.name, config) and not standing.keep_enabled,
    }


def body_of(
    evidence: str, outlooks: Sequence[dict[str, Any]], config: Config, links: IssueLinks
) -> Markdown:
    return render(
        "issue",
        evidence=Markdown(evidence),
        outlooks=outlooks,
        is_open=any(wants_open_issue(outlook["test"].standing) for outlook in outlooks),
        config=config,
        links=links,
    )


def incident_text(incident: Incident, links: IssueLinks) -> tuple[str, str]:
    """Return the title and body of an incident's issue."""
    jobs = [job for job, _ in Counter(origin.job for origin in incident.runs).most_common()]
    cause = " ".join(incident.message.partition("\n")[0].split())[:120]
    if incident.kind == "dying-suite":
        where = " ".join(jobs[0].split())[:120] if len(jobs) == 1 else "one test after another"
        cause = f"the suite dies in {where}"
    struck = Counter(without_case(sighting.failure.case) for sighting in incident.struck)
    body = say(
        "incident",
        "body",
        incident=incident,
        jobs=jobs,
        struck=struck.most_common(),
        links=links,
        most=ROWS,
    )
    return f"CI incident: {inert(cause)[:TITLE_LIMIT] or 'many tests fail at once'}", body
